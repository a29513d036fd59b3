#include "connectors/postgres/source/table_difference.hpp"

#include <algorithm>
#include <cctype>

#include "model/definition.hpp"

namespace tailrace::postgres {
namespace {

const Column* column_with_id(const TableSchema& table, uint32_t id) {
    const auto found = std::ranges::find(table.columns, id, &Column::id);
    return found == table.columns.end() ? nullptr : &*found;
}

/// Labels may be added, and a domain's checks may change. A composite's fields, or a type's name, may not.
bool prints_alike(const UserType& before, const UserType& after) {
    const auto is_kept = [&](const std::string& label) { return std::ranges::count(after.numbered_labels, label) > 0; };
    return before.name == after.name && std::ranges::all_of(before.numbered_labels, is_kept) &&
           (before.create == after.create || before.create.starts_with("CREATE DOMAIN"));
}

bool is_wider(const ColumnType& before, const ColumnType& after) {
    return before.kind == after.kind && (before.kind == TypeKind::integer || before.kind == TypeKind::decimal) &&
           before.size > 0 && after.size >= before.size && after.scale == before.scale;
}

std::string_view publication_of(std::string_view membership) { return membership.substr(membership.find(' ') + 1); }

}  // namespace

bool uses_enumerations(const TableSchema& table) {
    return std::ranges::any_of(table.columns, [](const Column& column) {
        return std::ranges::any_of(column.type.user_types,
                                   [](const UserType& type) { return type.create.ends_with("ENUM ()"); });
    });
}

TableSchema with_types_of(const TableSchema& table, const TableSchema& newer) {
    TableSchema merged = table;
    for (Column& column : merged.columns) {
        const Column* other = column_with_id(newer, column.id);
        if (other != nullptr && other->type.native_id == column.type.native_id) column.type = other->type;
    }
    return merged;
}

TableSchema with_earlier_rows(const TableSchema& before, const Description& after) {
    TableSchema filled = *after.table;
    for (Column& column : filled.columns) {
        if (column.unlogged || column_with_id(before, column.id) != nullptr) continue;
        const auto held = after.earlier_rows.find(column.id);
        column.default_value = held == after.earlier_rows.end() ? ColumnDefault() : held->second;
    }
    return filled;
}

bool values_keep_their_text(const TableSchema& before, const TableSchema& after) {
    return std::ranges::all_of(before.columns, [&](const Column& column) {
        const Column* other = column_with_id(after, column.id);
        if (other == nullptr) return true;
        // A cast that keeps the bytes needs no rewrite, yet they may print differently, as an integer's do as an oid.
        if (other->type.native_id != column.type.native_id) return other->type.kind == column.type.kind;
        return std::ranges::equal(column.type.user_types, other->type.user_types, prints_alike);
    });
}

bool only_widens(const TableSchema& before, const TableSchema& after, std::string_view statement) {
    // The text is that of the client's whole query, which may have been cut short, or may only call a function.
    constexpr size_t kSurelyWhole = 3000;
    std::string words(statement.substr(std::min(statement.size(), statement.find_first_not_of(" \t\r\n"))));
    std::ranges::transform(words, words.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const size_t end = words.find_last_not_of("; \t\r\n");
    if (words.size() > kSurelyWhole || !words.starts_with("alter table ") || words.find(';') < end ||
        words.find("using") != std::string::npos) {
        return false;
    }
    return !same_but_for_stamp(before, after) &&
           std::ranges::equal(before.columns, after.columns, [](const Column& one, const Column& other) {
               return one.id == other.id && !one.unlogged && (one.type == other.type || is_wider(one.type, other.type));
           });
}

bool may_hide_rewrite(const TableSchema& table, const StorageStamp& after, std::string_view publication,
                      bool hears_trigger) {
    const StorageStamp& before = table.stamp;
    if (before.columns == 0 || (hears_trigger && before.watch != 0 && before.watch == after.watch)) return false;
    const auto allows_unlogged = [&](const std::string& membership) {
        return publication_of(membership) == publication && membership.find('*') < membership.find(' ');
    };
    return before.files != after.files && (before.columns != after.columns || table.relations.size() > 1 ||
                                           std::ranges::any_of(before.memberships, allows_unlogged));
}

bool has_left(const StorageStamp& before, const StorageStamp& after, std::string_view publication) {
    return std::ranges::any_of(before.memberships, [&](const std::string& membership) {
        return publication_of(membership) == publication && std::ranges::count(after.memberships, membership) == 0;
    });
}

bool same_rows(const TableSchema& before, const TableSchema& after) {
    const auto key_of = [](const TableSchema& table) {
        const Index* key = table.identifying_index();
        return key == nullptr ? std::vector<IndexPart>() : key->parts;
    };
    const auto same_column = [](const Column& one, const Column& other) {
        return one.id == other.id && one.name == other.name && one.type.native_id == other.type.native_id &&
               one.unlogged == other.unlogged && (!one.unlogged || one.default_value == other.default_value);
    };
    return before.relations == after.relations && key_of(before) == key_of(after) &&
           std::ranges::equal(before.columns, after.columns, same_column) && values_keep_their_text(before, after);
}

}  // namespace tailrace::postgres
