#include "connectors/postgres/source/definitions.hpp"

#include <fmt/ranges.h>
#include <libpq-fe.h>

#include <algorithm>

#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/source/values.hpp"
#include "model/schema_json.hpp"
#include "model/stall_watch.hpp"

namespace tailrace::postgres {

const char* const kIsUserTable = R"(c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
    AND c.oid >= 16384 AND c.relnamespace::regnamespace::text NOT IN ('information_schema', 'tailrace')
    AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))";

namespace {

// Objects from 16384 on are the user's. Of a domain's checks, those are kept that need none of them, that all
// rows are known to pass, and that call only immutable functions: a target runs them on every row, as its own user.
constexpr const char* kUserTypes = R"((
    WITH RECURSIVE used (oid, depth) AS (
        SELECT a.atttypid, 0 WHERE a.atttypid >= 16384
        UNION
        SELECT part, depth + 1 FROM used JOIN pg_type t USING (oid), LATERAL (
            VALUES (t.typbasetype), (t.typelem)
            UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
            UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
            UNION ALL SELECT rngtypid FROM pg_range r
                      WHERE t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
        ) parts (part) WHERE part >= 16384)
    SELECT jsonb_agg(jsonb_build_object(
        'name', name, 'schema', nspname, 'create', statement,
        'labels', (SELECT jsonb_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
        'numbered_labels', (SELECT jsonb_agg(e.oid || ' ' || enumlabel ORDER BY e.oid) FROM pg_enum e WHERE enumtypid = t.oid))
        ORDER BY depth DESC, t.oid)
    FROM (SELECT oid, max(depth) AS depth FROM used GROUP BY oid) u JOIN pg_type t USING (oid)
    JOIN pg_namespace n ON n.oid = t.typnamespace, format_type(t.oid, NULL) name, coalesce(
        (SELECT format('CREATE EXTENSION %I SCHEMA %I CASCADE', extname, nspname)
         FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
         WHERE d.classid = 'pg_type'::regclass AND d.objid = t.oid AND d.deptype = 'e'),
        CASE t.typtype
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM ()', name)
        WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', name,
            (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))
        WHEN 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s%s)', name, format_type(rngsubtype, NULL),
                           ', multirange_type_name = ' || format_type((to_jsonb(r) ->> 'rngmultitypid')::oid, NULL))
                       FROM pg_range r WHERE rngtypid = t.oid)
        WHEN 'd' THEN format('CREATE DOMAIN %s AS %s%s', name, format_type(t.typbasetype, t.typtypmod),
            (SELECT string_agg(' ' || pg_get_constraintdef(k.oid), '' ORDER BY conname) FROM pg_constraint k
             WHERE contypid = t.oid AND contype = 'c' AND convalidated AND conbin::text !~ 'SQLVALUEFUNCTION'
               AND NOT EXISTS (SELECT FROM regexp_matches(conbin::text, 'funcid ([0-9]+)', 'g') used
                               JOIN pg_proc ON pg_proc.oid = used[1]::oid WHERE provolatile <> 'i')
               AND NOT EXISTS (
                 SELECT FROM pg_depend WHERE classid = 'pg_constraint'::regclass AND objid = k.oid
                                         AND refobjid >= 16384 AND refobjid <> t.oid)))
        END) statement
    WHERE statement IS NOT NULL AND NOT (t.typtype = 'b' AND t.typelem >= 16384)))";

// Of the column `a`.
constexpr const char* kNameAndType = R"(
    'id', a.attnum, 'name', a.attname, 'type', a.atttypid::int8, 'modifier', a.atttypmod,
    'native', format_type(a.atttypid, a.atttypmod), 'base', base.type::int8, 'base_modifier', base.modifier,
    'is_enum', (SELECT typtype = 'e' FROM pg_type WHERE oid = base.type), 'user_types', {})";

constexpr const char* kBaseType = R"(LATERAL (
    WITH RECURSIVE chain (type, modifier, depth) AS (
        SELECT a.atttypid, a.atttypmod, 0
        UNION ALL
        SELECT t.typbasetype, t.typtypmod, depth + 1 FROM chain JOIN pg_type t ON t.oid = type AND t.typtype = 'd')
    SELECT * FROM chain ORDER BY depth DESC LIMIT 1) base)";

// A default is portable if it needs nothing of the user's but the table and the column's own type.
constexpr const char* kColumns = R"((
    SELECT jsonb_agg(jsonb_build_object(
        {}, 'not_null', a.attnotnull, 'identity', a.attidentity <> '', 'generated', a.attgenerated::text,
        'default', pg_get_expr(d.adbin, d.adrelid),
        'portable', NOT EXISTS (
            SELECT FROM pg_depend WHERE refobjid >= 16384 AND refobjid NOT IN (c.oid, a.atttypid)
               AND (classid = 'pg_attrdef'::regclass AND objid = d.oid
                    OR classid = 'pg_class'::regclass AND objid = c.oid AND objsubid = a.attnum
                       AND refclassid = 'pg_proc'::regclass)),
        'earlier_rows', (SELECT array_to_string(attmissingval, '') FROM pg_attribute
                         WHERE attrelid = ANY (tree.relations) AND attname = a.attname AND atthasmissing LIMIT 1))
        ORDER BY a.attnum)
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum), {}
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))";

// An index that is partial or deferrable does not hold for every row at every step, so it does not count as unique.
constexpr const char* kIndexes = R"((
    SELECT jsonb_agg(jsonb_build_object(
        'name', x.relname,
        'kind', CASE WHEN NOT (i.indisunique AND i.indimmediate AND i.indpred IS NULL) THEN 2
                     WHEN i.indisprimary THEN 0 ELSE 1 END,
        'parts', (SELECT jsonb_agg(jsonb_build_object('column', attname, 'descending', i.indoption[part] & 1 = 1)
                                   ORDER BY part)
                  FROM generate_series(0, i.indnkeyatts - 1) part
                  LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum = i.indkey[part] AND m.amname = 'btree'))
        ORDER BY NOT i.indisprimary, x.relname)
    FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid JOIN pg_am m ON m.oid = x.relam
    WHERE i.indrelid = c.oid AND i.indisvalid))";

constexpr const char* kForeignKeys = R"((
    SELECT jsonb_agg(jsonb_build_object(
        'name', k.conname, 'parent', jsonb_build_object('schema', n.nspname, 'table', p.relname), 'logged', true,
        'columns', (SELECT jsonb_agg(attname ORDER BY array_position(k.conkey, attnum))
                    FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey)),
        'parent_columns', (SELECT jsonb_agg(attname ORDER BY array_position(k.confkey, attnum))
                           FROM pg_attribute WHERE attrelid = p.oid AND attnum = ANY (k.confkey)),
        'on_delete', strpos('cn', k.confdeltype::text), 'on_update', strpos('cn', k.confupdtype::text))
        ORDER BY k.conname)
    FROM pg_constraint k JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace n ON n.oid = p.relnamespace
    WHERE k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0))";

// A table joins a publication with all others, by name, or with its schema. The catalog of the last is new in version
// 15, so it is read through pg_depend. The publication's own row is new whenever its settings change.
// A star marks a table that is not listed by name.
constexpr const char* kMemberships = R"((
    SELECT jsonb_agg(p.xmin || '.' || joining || ' ' || pubname ORDER BY p.oid, joining)
    FROM pg_publication p, LATERAL (
        SELECT '*' WHERE puballtables
        UNION ALL
        SELECT oid::text FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = ANY (tree.relations)
        UNION ALL
        SELECT listed.id || '.' || home.xmin || '*' FROM pg_depend home JOIN (
            SELECT objid, array_agg(refobjid) FROM pg_depend WHERE classid = to_regclass('pg_publication_namespace')
            GROUP BY objid) listed (id, parties) ON parties @> ARRAY[p.oid, home.refobjid]
        WHERE home.classid = 'pg_class'::regclass AND home.objid = ANY (tree.relations)) joinings (joining)
    WHERE pubname !~ '^tailrace_[0-9a-f]+$'))";

constexpr const char* kTable = R"((
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'name', jsonb_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace),
                                   'table', c.relname),
        'relations', tree.relations::int8[],
        'identity', (SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
                     WHERE indrelid = c.oid AND indisreplident AND c.relreplident = 'i'),
        'stamp', jsonb_build_object(
            'files', tree.files,
            'columns', (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
            'watch', (SELECT sum(xmin::text::int8) FROM pg_event_trigger
                      WHERE evtname IN ('tailrace_ddl', 'tailrace_rewrite') AND evtenabled <> 'D' HAVING count(*) = 2)
                   + (SELECT coalesce(sum(r.oid::int8), 0) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
                      WHERE pubname !~ '^tailrace_[0-9a-f]+$'
                        AND prrelid IN (SELECT oid FROM pg_class WHERE relname = 'tailrace_ddl')),
            'memberships', {}),
        'columns', {}, 'indexes', {}, 'foreign_keys', {}))
    FROM (WITH RECURSIVE parts (oid, joined) AS (
              SELECT c.oid, 0::int8
              UNION ALL
              SELECT inhrelid, joined + pg_inherits.xmin::text::int8
              FROM parts JOIN pg_inherits ON inhparent = parts.oid WHERE c.relkind = 'p')
          SELECT array_agg(oid ORDER BY oid <> c.oid, oid), sum(p.relfilenode::int8 + joined)
          FROM parts JOIN pg_class p USING (oid) WHERE oid = c.oid OR p.relkind <> 'p') tree (relations, files)))";

struct CatalogColumn {
    uint32_t id = 0;
    std::string name;
    uint32_t type = 0;
    int32_t modifier = -1;
    std::string native;
    uint32_t base = 0;
    int32_t base_modifier = -1;
    bool is_enum = false;
    std::vector<UserType> user_types;
    bool not_null = false;
    bool identity = false;
    std::string generated;
    std::string default_sql;
    bool portable = false;
    std::optional<std::string> earlier_rows;
};

struct CatalogTable {
    TableName name;
    std::vector<uint32_t> relations;
    StorageStamp stamp;
    std::string identity;
    std::vector<CatalogColumn> columns;
    std::vector<Index> indexes;
    std::vector<ForeignKey> foreign_keys;
};

void fields(auto visit, const CatalogColumn* /*unused*/) {
    visit("id", &CatalogColumn::id);
    visit("name", &CatalogColumn::name);
    visit("type", &CatalogColumn::type);
    visit("modifier", &CatalogColumn::modifier);
    visit("native", &CatalogColumn::native);
    visit("base", &CatalogColumn::base);
    visit("base_modifier", &CatalogColumn::base_modifier);
    visit("is_enum", &CatalogColumn::is_enum);
    visit("user_types", &CatalogColumn::user_types);
    visit("not_null", &CatalogColumn::not_null);
    visit("identity", &CatalogColumn::identity);
    visit("generated", &CatalogColumn::generated);
    visit("default", &CatalogColumn::default_sql);
    visit("portable", &CatalogColumn::portable);
    visit("earlier_rows", &CatalogColumn::earlier_rows);
}

void fields(auto visit, const CatalogTable* /*unused*/) {
    visit("name", &CatalogTable::name);
    visit("relations", &CatalogTable::relations);
    visit("stamp", &CatalogTable::stamp);
    visit("identity", &CatalogTable::identity);
    visit("columns", &CatalogTable::columns);
    visit("indexes", &CatalogTable::indexes);
    visit("foreign_keys", &CatalogTable::foreign_keys);
}

Column model_column(const CatalogColumn& found) {
    Column column{.id = found.id,
                  .name = found.name,
                  .type = model_type(found.base, found.base_modifier),
                  .nullable = !found.not_null,
                  .auto_increment = found.identity};
    ColumnType& type = column.type;
    type.system = kSystem;
    type.native = found.native;
    type.native_id = type_identity(found.type, found.modifier);
    type.user_types = found.user_types;
    if (found.is_enum) {
        type.kind = TypeKind::enumeration;
        type.labels = found.user_types.at(0).labels;
    }
    if (!found.generated.empty()) {
        column.generated = found.generated == "s" ? Column::Generated::stored : Column::Generated::on_read;
        column.unlogged = true;
    }
    read_default(column, found.default_sql, found.portable);
    return column;
}

}  // namespace

std::string description_sql() {
    return fmt::format(kTable, kMemberships, fmt::format(kColumns, fmt::format(kNameAndType, kUserTypes), kBaseType),
                       kIndexes, kForeignKeys);
}

TableSchema describe_result(Connection& connection, const TableName& name, const std::string& select) {
    const stall_watch::Waiting waiting(connection.handle());
    const Result shape(PQexecParams(connection.handle(), select.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0));
    if (PQresultStatus(shape.get()) != PGRES_TUPLES_OK) connection.raise(shape.get());
    std::vector<std::string> names;
    std::vector<uint32_t> types;
    std::vector<std::string> modifiers;
    for (int field = 0; field < PQnfields(shape.get()); ++field) {
        names.emplace_back(PQfname(shape.get(), field));
        types.push_back(PQftype(shape.get(), field));
        modifiers.push_back(std::to_string(PQfmod(shape.get(), field)));
    }
    const std::string sql = fmt::format(
        "SELECT coalesce(jsonb_strip_nulls(jsonb_agg(jsonb_build_object({}) ORDER BY a.attnum)), '[]') FROM "
        "unnest($1::text[], $2::oid[], $3::int[]) WITH ORDINALITY a (attname, atttypid, atttypmod, attnum), {}",
        fmt::format(kNameAndType, kUserTypes), kBaseType);
    connection.query(kCatalogPathOnly);
    const std::string found = connection.value(sql, {array_text(names), array_text(types), array_text(modifiers)});
    TableSchema table{.name = name, .engine = kSystem};
    std::ranges::transform(json::read<std::vector<CatalogColumn>>(found, "a query's description"),
                           std::back_inserter(table.columns), model_column);
    return table;
}

Description parse_description(std::string_view json) {
    auto found = json::read<CatalogTable>(json, "a table's description");
    TableSchema table{.name = std::move(found.name),
                      .indexes = std::move(found.indexes),
                      .foreign_keys = std::move(found.foreign_keys),
                      .engine = kSystem,
                      .identity = std::move(found.identity),
                      .relations = std::move(found.relations),
                      .stamp = found.stamp};
    if (table.relations.empty()) throw Error("a table's description does not say which table it is");
    Description description;
    for (const CatalogColumn& each : found.columns) {
        const Column& column = table.columns.emplace_back(model_column(each));
        if (each.earlier_rows) description.earlier_rows[column.id] = literal_default(column.type, *each.earlier_rows);
    }
    description.table = std::make_shared<const TableSchema>(std::move(table));
    return description;
}

std::map<uint32_t, TableName> read_table_names(Connection& connection) {
    std::map<uint32_t, TableName> names;
    for (const auto& row : connection.query(
             fmt::format("SELECT c.oid, nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
                         "WHERE {}",
                         kIsUserTable))) {
        names[std::stoul(row[0])] = {row[1], row[2]};
    }
    return names;
}

std::map<uint32_t, TablePtr> read_tables(Connection& connection, std::span<const uint32_t> oids) {
    std::map<uint32_t, TablePtr> tables;
    if (oids.empty()) return tables;
    const std::string sql =
        fmt::format("SELECT {} FROM pg_class c WHERE c.oid = ANY ($1::oid[]) AND {}", description_sql(), kIsUserTable);
    for (const auto& row : connection.query(sql, {array_text(oids)})) {
        TablePtr table = parse_description(row[0]).table;
        tables[table->relations.front()] = table;
    }
    return tables;
}

std::vector<TablePtr> read_tables(Connection& connection, std::span<const TableName> names) {
    std::map<TableName, uint32_t> by_name;
    for (const auto& [oid, name] : read_table_names(connection)) by_name[name] = oid;
    std::vector<uint32_t> oids;
    for (const TableName& name : names) oids.push_back(by_name[name]);
    std::map<uint32_t, TablePtr> found = read_tables(connection, oids);
    std::vector<TablePtr> tables;
    for (const TableName& name : names) {
        const TablePtr& table = tables.emplace_back(found[by_name[name]]);
        if (!table || table->name != name) throw TransientError(fmt::format("the source has no table {}", name.text()));
    }
    return tables;
}

std::string array_text(std::span<const uint32_t> oids) { return fmt::format("{{{}}}", fmt::join(oids, ",")); }

std::string array_text(std::span<const std::string> texts) {
    std::string array;
    for (const std::string& text : texts) {
        array += array.empty() ? "\"" : ",\"";
        for (const char letter : text) array.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
        array += '"';
    }
    return "{" + array + "}";
}

std::string array_text(std::span<const TableName> tables) {
    std::vector<std::string> quoted;
    for (const TableName& table : tables) quoted.push_back(quote_name(table));
    return array_text(quoted);
}

}  // namespace tailrace::postgres
