#include "model/definition.hpp"

#include <algorithm>

namespace tailrace {
namespace {

/// The table after the statements, or `table` itself if none names it.
TablePtr after(std::span<const Ddl> statements, const TableName& name, TablePtr table) {
    for (const Ddl& ddl : statements) {
        if (ddl.table == name) table = ddl.after ? ddl.after : std::make_shared<const TableSchema>(TableSchema{name});
    }
    return table;
}

Position extreme(const History& history, std::span<const Position> positions, bool want_latest) {
    Position best;
    for (const Position& position : positions) {
        if (position.empty() || position == best) continue;
        if (best.empty()) {
            best = position;
            continue;
        }
        const bool later = history.contains(position, best);
        if (!later && !history.contains(best, position)) {
            throw Error(fmt::format("source history changed: {} and {} do not lie in one history",
                                    history.describe(best), history.describe(position)),
                        "if the source was reset, restored or replaced, copy the tables again");
        }
        if (later == want_latest) best = position;
    }
    return best;
}

}  // namespace

std::vector<std::string> follow_columns(const TableSchema& before, const TableSchema& after,
                                        std::span<const std::string> wanted, bool later_columns) {
    std::vector<std::string> names;
    for (const Column& column : after.columns) {
        const auto old = std::ranges::find(before.columns, column.id, &Column::id);
        if (old == before.columns.end() ? later_columns : std::ranges::count(wanted, old->name) > 0) {
            names.push_back(column.name);
        }
    }
    return names;
}

bool follow_ddl(Definition& definition, std::span<const Ddl> statements,
                const std::function<void(const TableSchema& before, const TableSchema& after)>& on_change) {
    TablePtr table = definition.table;
    TablePtr last_known = table;
    for (const Ddl& ddl : statements) {
        const bool follows_rename = ddl.renamed_from == table->name && table->columns.empty();
        if (ddl.table != table->name && !follows_rename) continue;
        table = after({&ddl, 1}, ddl.table, nullptr);
        if (!ddl.after) continue;
        if (on_change) on_change(ddl.before ? *ddl.before : *last_known, *table);
        last_known = table;
    }
    std::vector<TablePtr> parents;
    for (const ForeignKey& key : table->foreign_keys) {
        const auto is_parent = [&](const TablePtr& candidate) { return candidate->name == key.parent; };
        if (!key.cascades() || std::ranges::any_of(parents, is_parent)) continue;
        const auto known = std::ranges::find_if(definition.parents, is_parent);
        if (auto parent = after(statements, key.parent, known == definition.parents.end() ? nullptr : *known)) {
            parents.push_back(std::move(parent));
        }
    }
    if (table == definition.table && std::ranges::is_permutation(parents, definition.parents)) return false;
    definition.table = table;
    definition.parents = std::move(parents);
    return true;
}

bool same_but_for_stamp(TableSchema left, const TableSchema& right) {
    left.stamp = right.stamp;
    return left == right;
}

bool same_layout(const TableSchema& left, const TableSchema& right) {
    return std::ranges::equal(left.columns, right.columns, [](const Column& one, const Column& other) {
        return one.name == other.name && one.type.kind == other.type.kind;
    });
}

Position earliest(const History& history, std::span<const Position> positions) {
    return extreme(history, positions, false);
}

Position latest(const History& history, std::span<const Position> positions) {
    return extreme(history, positions, true);
}

}  // namespace tailrace
