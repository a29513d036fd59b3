// The stored form of table definitions, in the trail and in targets. Never rename a member here.
#pragma once

#include "model/json.hpp"

namespace tailrace {

void fields(auto visit, const UserType* /*unused*/) {
    visit("name", &UserType::name);
    visit("schema", &UserType::schema);
    visit("create", &UserType::create);
    visit("labels", &UserType::labels);
    visit("numbered_labels", &UserType::numbered_labels);
}

void fields(auto visit, const ColumnType* /*unused*/) {
    visit("kind", &ColumnType::kind);
    visit("size", &ColumnType::size);
    visit("scale", &ColumnType::scale);
    visit("unsigned", &ColumnType::is_unsigned);
    visit("fixed", &ColumnType::fixed_length);
    visit("labels", &ColumnType::labels);
    visit("charset", &ColumnType::charset);
    visit("collation", &ColumnType::collation);
    visit("system", &ColumnType::system);
    visit("native", &ColumnType::native);
    visit("native_id", &ColumnType::native_id);
    visit("user_types", &ColumnType::user_types);
}

void fields(auto visit, const ColumnDefault* /*unused*/) {
    visit("kind", &ColumnDefault::kind);
    visit("text", &ColumnDefault::text, json::kHex);
}

void fields(auto visit, const Column* /*unused*/) {
    visit("id", &Column::id);
    visit("name", &Column::name);
    visit("type", &Column::type);
    visit("nullable", &Column::nullable);
    visit("default", &Column::default_value);
    visit("auto_increment", &Column::auto_increment);
    visit("invisible", &Column::invisible);
    visit("generated", &Column::generated);
    visit("unlogged", &Column::unlogged);
}

void fields(auto visit, const IndexPart* /*unused*/) {
    visit("column", &IndexPart::column);
    visit("prefix", &IndexPart::prefix);
    visit("descending", &IndexPart::descending);
}

void fields(auto visit, const Index* /*unused*/) {
    visit("name", &Index::name);
    visit("kind", &Index::kind);
    visit("parts", &Index::parts);
    visit("hashed", &Index::hashed);
}

void fields(auto visit, const TableName* /*unused*/) {
    visit("schema", &TableName::schema);
    visit("table", &TableName::table);
}

void fields(auto visit, const ForeignKey* /*unused*/) {
    visit("name", &ForeignKey::name);
    visit("columns", &ForeignKey::columns);
    visit("parent", &ForeignKey::parent);
    visit("parent_columns", &ForeignKey::parent_columns);
    visit("on_delete", &ForeignKey::on_delete);
    visit("on_update", &ForeignKey::on_update);
    visit("logged", &ForeignKey::logged);
}

void fields(auto visit, const StorageStamp* /*unused*/) {
    visit("files", &StorageStamp::files);
    visit("columns", &StorageStamp::columns);
    visit("watch", &StorageStamp::watch);
    visit("memberships", &StorageStamp::memberships);
}

void fields(auto visit, const TableSchema* /*unused*/) {
    visit("name", &TableSchema::name);
    visit("columns", &TableSchema::columns);
    visit("indexes", &TableSchema::indexes);
    visit("foreign_keys", &TableSchema::foreign_keys);
    visit("collation", &TableSchema::collation);
    visit("engine", &TableSchema::engine);
    visit("row_end", &TableSchema::row_end);
    visit("identity", &TableSchema::identity);
    visit("relations", &TableSchema::relations);
    visit("stamp", &TableSchema::stamp);
}

void fields(auto visit, const Definition* /*unused*/) {
    visit("table", &Definition::table);
    visit("parents", &Definition::parents);
    visit("as_of", &Definition::as_of);
}

void fields(auto visit, const Split* /*unused*/) {
    visit("column", &Split::column);
    visit("bounds", &Split::bounds, json::kHex);
    visit("estimated_rows", &Split::estimated_rows);
}

void fields(auto visit, const Ddl* /*unused*/) {
    visit("effect", &Ddl::effect);
    visit("table", &Ddl::table);
    visit("after", &Ddl::after);
    visit("statement", &Ddl::statement, json::kHex);
    visit("renamed_from", &Ddl::renamed_from);
    visit("rows_changed", &Ddl::rows_changed);
    visit("before", &Ddl::before);
}

void fields(auto visit, const Obstacle* /*unused*/) {
    visit("kind", &Obstacle::kind);
    visit("tables", &Obstacle::tables);
    visit("text", &Obstacle::text, json::kHex);
    visit("remedy", &Obstacle::remedy);
}

}  // namespace tailrace
