// A cascade is one statement to a mirror, but the other modes record each row. Where one of those is within a cascade's
// reach, the children are read from the target, and what happens to each becomes a change like any in the log.
#include <algorithm>

#include "apply/modes/folds.hpp"
#include "apply/modes/keeper.hpp"
#include "apply/row_change.hpp"

namespace tailrace::apply {
namespace {

using Action = ForeignKey::Action;

constexpr size_t kPageRows = 5000;
/// InnoDB refuses a statement that cascades deeper than 15 levels.
constexpr size_t kMaxDepth = 16;

Columns columns_named(const TargetTable& table, const std::vector<std::string>& names) {
    Columns columns;
    for (const std::string& name : names) columns.push_back(table.schema.find_column(name).value());
    return columns;
}

/// Puts a key's values, or NULLs for no key, in their columns.
void set_key(std::vector<Value>& row, const Columns& columns, RowView key) {
    ByteReader values(key);
    for (const size_t column : columns) {
        const Value value = key.empty() ? Value::null() : read_value(values);
        if (value.known()) row[column] = value;
    }
}

std::string key_of(RowView row, const Columns& columns) {
    if (row.empty()) return {};
    std::vector<Value> values;
    read_row(row, values);
    std::vector<Value> key;
    for (const size_t column : columns) key.push_back(values[column]);
    return encode_row(key);
}

/// NULL refers to nothing.
bool has_null(const KeyChange& key, const ForeignKey& constraint) {
    std::vector<Value> values;
    read_row(key.old_key, values);
    if (!std::ranges::all_of(values, &Value::known))
        throw Error(fmt::format("the log leaves out the key that {} cascades from", constraint.name), kLogFullRows);
    return std::ranges::any_of(values, &Value::is_null);
}

/// Up to `limit` of the current rows that refer to the old keys, without our own columns.
std::vector<std::string> read_children(Session& session, const TargetTable& table, const BoundTable& bound,
                                       const Columns& columns, std::span<const KeyChange> keys, size_t limit) {
    const size_t width = table.schema.columns.size();
    std::vector<Value> wanted(bound.width());
    Statement select{.table = &bound,
                     .verb = Statement::Verb::select,
                     .match = columns,
                     .expect = Statement::Expect::any,
                     .limit = limit};
    if (const auto [flag, value] = mode_of(table).current_flag(); !flag.empty()) {
        select.match.push_back(bound.schema().find_column(flag).value());
        wanted[select.match.back()] = Value::integer(value);
    }
    std::ranges::copy_if(bound.written, std::back_inserter(select.columns), [&](size_t at) { return at < width; });
    std::vector<std::string> rows;
    std::vector<Value> row(width);
    select.consume = [&](Values found) {
        for (size_t place = 0; place < found.size(); ++place) row[bound.written[place]] = found[place];
        rows.push_back(encode_row(row));
    };
    session.start(std::move(select));
    for (const KeyChange& key : keys) {
        set_key(wanted, columns, key.old_key);
        session.add(wanted, {});
    }
    finish_or_throw(session, "cannot read the rows that a cascade reaches in " + table.schema.name.text());
    // A collation may find one row by two keys.
    if (table.key_kind == TargetTable::KeyKind::unique && keys.size() > 1) {
        std::ranges::sort(rows);
        rows.erase(std::ranges::unique(rows).begin(), rows.end());
    }
    return rows;
}

}  // namespace

std::vector<Keeper::Link> Keeper::links_from(const Kept& parent, std::span<const TableName> except) {
    std::vector<Link> links;
    for (const auto& [names, table] : by_names_) {
        if (std::ranges::count(except, table->schema.name) > 0) continue;
        for (const ForeignKey& constraint : table->schema.foreign_keys) {
            if (constraint.cascades() && constraint.parent == parent.table->schema.name)
                links.push_back({&kept_.at(table), &constraint});
        }
    }
    return links;
}

bool Keeper::needs_each_row(Kept& child) {
    const auto [known, is_new] = needs_each_row_.try_emplace(&child, false);
    std::vector<Kept*> reach{&child};
    for (size_t next = 0; is_new && next < reach.size(); ++next) {
        known->second = known->second || reach[next]->mode->keeps_past() || reach[next]->mode->audited;
        for (const Link& link : links_from(*reach[next], {})) {
            if (std::ranges::count(reach, link.child) == 0) reach.push_back(link.child);
        }
    }
    return known->second;
}

void Keeper::cascade(const TargetTablePtr& child, const Cascade& cascade, std::span<const TableName> except) {
    Kept& kept = find(child);
    if (!needs_each_row(kept)) return applier_.cascade(kept.written, cascade, except);
    const ForeignKey& constraint = constraint_of(*child, cascade);
    if (kept.written) {
        applier_.flush();
        if (applier_.is_overruled(constraint)) return;
    }
    expand({&kept, &constraint}, {{std::string(cascade.old_key), std::string(cascade.new_key)}}, except, 0);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth
void Keeper::expand(Link link, std::vector<KeyChange> keys, std::span<const TableName> except, size_t depth) {
    std::erase_if(keys,
                  [&](const KeyChange& key) { return key.old_key == key.new_key || has_null(key, *link.constraint); });
    if (keys.empty() || depth > kMaxDepth) return;
    const bool deleted = keys.front().new_key.empty();
    const Action action = deleted ? link.constraint->on_delete : link.constraint->on_update;
    const bool deletes = deleted && action == Action::cascade;
    if (action == Action::none) return;

    Kept& child = *link.child;
    if (child.written) {
        keys = Cascader(dialect_, session_, applier_.tables(), {})
                   .as_the_child_spells({&applier_.settled(child.written), link.constraint}, std::move(keys));
    }
    if (action == Action::set_null) {
        for (KeyChange& key : keys) key.new_key.clear();
    }
    if (child.written && keys.front().new_key.empty()) return change_children(link, keys, deletes, except, depth);
    const Columns columns = columns_named(*child.table, link.constraint->columns);
    for (const KeyChange& key : keys) {
        if (child.written) {
            change_children(link, {&key, 1}, false, except, depth);
            continue;
        }
        // No table says which rows there are, so one audit row stands for them all.
        std::vector<Value> row(child.table->schema.columns.size());
        set_key(row, columns, key.old_key);
        const std::string before = encode_row(row);
        set_key(row, columns, key.new_key);
        record(child, deletes ? "cascade_delete" : "cascade_update", before, deletes ? "" : encode_row(row));
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth
void Keeper::change_children(Link link, std::span<const KeyChange> keys, bool deletes,
                             std::span<const TableName> except, size_t depth) {
    const TargetTablePtr& table = link.child->table;
    const Columns columns = columns_named(*table, link.constraint->columns);
    const RowView new_key = keys.front().new_key;
    // A row leaves the pages by being changed, unless its new key is only another spelling of the old.
    const auto is_text = [&](size_t column) { return table->schema.columns[column].type.kind == TypeKind::text; };
    const size_t limit = !new_key.empty() && std::ranges::any_of(columns, is_text) ? 0 : kPageRows;
    std::vector<Value> row;
    for (bool more = true; more;) {
        const auto rows = read_children(session_, *table, applier_.settled(link.child->written), columns, keys, limit);
        std::vector<KeyChange> changed;
        for (const std::string& before : rows) {
            read_row(before, row);
            set_key(row, columns, new_key);
            std::string after = deletes ? "" : encode_row(row);
            if (after == before) continue;
            apply(table, {deletes ? Op::remove : Op::update, before, after});
            changed.push_back({before, std::move(after)});
        }
        more = limit > 0 && !changed.empty() && (keys.size() > 1 || rows.size() >= limit);
        for (const Link& onward : changed.empty() ? std::vector<Link>() : links_from(*link.child, except)) {
            const Columns referenced = columns_named(*table, onward.constraint->parent_columns);
            std::vector<KeyChange> next;
            next.reserve(changed.size());
            for (const auto& [before, after] : changed)
                next.push_back({key_of(before, referenced), key_of(after, referenced)});
            expand(onward, std::move(next), except, depth + 1);
        }
    }
}

}  // namespace tailrace::apply
