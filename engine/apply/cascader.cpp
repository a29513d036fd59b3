// A child that has no children of its own takes one set statement. Otherwise the rows concerned are read first, a page
// at a time, and their keys become the next level's cascade.
#include "apply/cascader.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "apply/row_change.hpp"

namespace tailrace::apply {
namespace {

using Verb = Statement::Verb;
using Expect = Statement::Expect;

constexpr size_t kPageRows = 5000;
/// InnoDB refuses a statement that cascades deeper than 15 levels.
constexpr size_t kMaxDepth = 16;

/// Puts a key's values in their columns of an otherwise absent row.
Values spread(std::vector<Value>& row, const BoundTable& table, const Columns& columns, RowView key) {
    row.assign(table.width(), Value::absent());
    ByteReader values(key);
    for (const size_t column : columns) row[column] = values.empty() ? Value::null() : read_value(values);
    return row;
}

std::string encode(Values row, const Columns& columns) {
    ByteWriter key;
    for (const size_t column : columns) write_value(key, row[column]);
    return std::string(key.view());
}

}  // namespace

void Cascader::run(Attached::Link link, std::vector<KeyChange> keys, size_t depth) {
    const Columns columns = constraint_columns(*link.child, link.constraint->columns);
    std::vector<Value> row;
    std::erase_if(keys, [&](const KeyChange& key) {
        read_row(key.old_key, row);
        if (!std::ranges::all_of(row, &Value::known)) {
            session_.fail({Failure::Kind::unfit,
                           fmt::format("the log leaves out the key that {} cascades from", link.constraint->name),
                           kLogFullRows});
        }
        return std::ranges::any_of(row, &Value::is_null);
    });
    if (keys.empty() || depth > kMaxDepth || session_.failed()) return;

    const bool deleted = keys.front().new_key.empty();
    const ForeignKey::Action action = deleted ? link.constraint->on_delete : link.constraint->on_update;
    if (action == ForeignKey::Action::none) return;
    keys = as_the_child_spells(link, std::move(keys));
    if (deleted && action == ForeignKey::Action::cascade) {
        remove_children(*link.child, columns, keys, depth);
        return;
    }
    if (action == ForeignKey::Action::set_null) {
        for (KeyChange& key : keys) key.new_key.clear();
    }
    update_children(link, columns, keys, depth);
}

/// At the source 'ABC' may refer to 'abc'. Where the target lacks that collation no index can help, so the child's
/// values are read through.
std::vector<KeyChange> Cascader::as_the_child_spells(Attached::Link link, std::vector<KeyChange> keys) {
    if (KeyEquality(*link.child, *link.constraint).target_agrees() || !session_.settle()) return keys;

    // Only the text is compared: the target prints other types in its own way.
    const BoundTable& child = *link.child;
    const Columns columns = child.find_columns(link.constraint->columns);
    Columns places;
    std::vector<const ColumnType*> types;
    for (size_t place = 0; place < columns.size(); ++place) {
        if (child.source_type(columns[place]).kind != TypeKind::text) continue;
        places.push_back(place);
        types.push_back(&child.source_type(columns[place]));
    }
    std::vector<Value> old_key;
    std::vector<Value> new_key;
    std::vector<std::string> wanted;
    for (const KeyChange& key : keys) {
        read_row(key.old_key, old_key);
        wanted.push_back(encode(old_key, places));
    }
    // Many keys may share their text.
    std::vector<std::string> distinct = wanted;
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());

    Spellings spellings(std::move(types), distinct, tables_.writer());
    std::vector<Value> texts(places.size());
    const std::string names = join_columns(places, ", ", [&](size_t place, size_t) {
        return dialect_.as_bytes(dialect_.quote(child.columns[columns[place]].name));
    });
    session_.query(fmt::format("SELECT DISTINCT {} FROM {}", names, child.sql_name), [&](Values found) {
        for (size_t part = 0; part < places.size(); ++part) {
            texts[part] = found[part].is_null() ? found[part] : Value::text(found[part].data);
        }
        spellings.offer(texts);
    });
    const std::vector<std::vector<std::string>> others = std::move(spellings).finish();

    Columns every_place(columns.size());
    std::iota(every_place.begin(), every_place.end(), 0);
    std::vector<KeyChange> spelled;
    for (size_t number = 0; number < keys.size(); ++number) {
        const KeyChange& key = keys[number];
        // The parent's own spelling always stays: the target's constraint may have moved the children already.
        spelled.push_back(key);
        for (const std::string& spelling :
             others[std::ranges::lower_bound(distinct, wanted[number]) - distinct.begin()]) {
            read_row(key.old_key, old_key);
            read_row(key.new_key, new_key);
            ByteReader parts(spelling);
            for (const size_t place : places) {
                const Value text = read_value(parts);
                if (!new_key.empty() && new_key[place] == old_key[place]) new_key[place] = text;
                old_key[place] = text;
            }
            spelled.push_back({encode(old_key, every_place), new_key.empty() ? "" : encode(new_key, every_place)});
        }
    }
    return spelled;
}

void Cascader::remove_children(const BoundTable& child, const Columns& columns, std::span<const KeyChange> keys,
                               size_t depth) {
    std::vector<Value> row;
    const auto add_keys = [&] {
        for (const KeyChange& key : keys) session_.add(spread(row, child, columns, key.old_key), {});
    };
    const auto remove_all = [&] {
        session_.start({.table = &child, .verb = Verb::remove, .match = columns, .expect = Expect::any});
        add_keys();
    };
    const std::vector<Attached::Link> onward = onward_links(child, Op::remove);
    if (onward.empty()) {
        remove_all();
        return;
    }

    std::set<size_t> needed(child.key().begin(), child.key().end());
    for (const Attached::Link& link : onward) {
        std::ranges::copy(constraint_columns(child, link.constraint->parent_columns),
                          std::inserter(needed, needed.end()));
    }
    const size_t limit = child.keyed() ? kPageRows : 0;
    for (bool more = true; more;) {
        const auto rows = fetch(
            {.table = &child, .match = columns, .columns = {needed.begin(), needed.end()}, .limit = limit}, add_keys);
        if (rows.empty()) return;
        more = limit > 0 && rows.size() >= limit;
        const auto remove_page = [&] {
            if (!more) return remove_all();
            session_.start({.table = &child, .verb = Verb::remove, .match = child.key(), .expect = Expect::any});
            for (const std::string& found : rows) {
                read_row(found, row);
                session_.add(row, {});
            }
        };
        // Parents go first, which ends a cycle of rows, unless the target's own constraints want children first.
        if (!child.existing.linked) remove_page();
        for (const Attached::Link& link : onward) {
            const Columns referenced = child.find_columns(link.constraint->parent_columns);
            std::vector<KeyChange> next;
            for (const std::string& found : rows) {
                read_row(found, row);
                next.push_back({encode(row, referenced)});
            }
            run(link, std::move(next), depth + 1);
        }
        if (child.existing.linked) remove_page();
    }
}

void Cascader::update_children(Attached::Link link, const Columns& columns, std::span<const KeyChange> keys,
                               size_t depth) {
    const BoundTable& child = *link.child;
    const auto follows_these = [&](const Attached::Link& onward) {
        const Columns referenced = child.find_columns(onward.constraint->parent_columns);
        return std::ranges::find_first_of(referenced, columns) != referenced.end();
    };
    const bool goes_on = std::ranges::any_of(onward_links(child, Op::update), follows_these);

    Statement update{.table = &child, .verb = Verb::update, .match = columns, .expect = Expect::any};
    std::vector<Value> before;
    std::vector<Value> after;
    for (const KeyChange& key : keys) {
        spread(before, child, columns, key.old_key);
        spread(after, child, columns, key.new_key);
        // SET NULL does not change whose row it is.
        if (const auto& share = child.definition->share) after[share->column] = before[share->column];
        Columns changed;
        std::ranges::copy_if(columns, std::back_inserter(changed),
                             [&](size_t column) { return after[column].known() && after[column] != before[column]; });
        if (changed.empty()) continue;
        const bool same_set = changed == update.columns && !goes_on;
        update.columns = std::move(changed);
        if (!same_set) session_.start(update);
        if (!goes_on) {
            session_.add(before, after);
        } else if (child.existing.linked) {
            // The target's own constraints need the parent first, and may have changed it already.
            session_.add(before, after);
            update_descendants(update, before, after, depth);
        } else {
            update_descendants(update, before, after, depth);
            session_.start(update);
            session_.add(before, after);
        }
    }
}

void Cascader::update_descendants(const Statement& update, Values before, Values after, size_t depth) {
    const BoundTable& child = *update.table;
    std::vector<Value> row;
    for (const Attached::Link& link : onward_links(child, Op::update)) {
        const Columns referenced = constraint_columns(child, link.constraint->parent_columns);
        if (std::ranges::find_first_of(referenced, update.columns) == referenced.end()) continue;
        const auto key_with = [&](Values values) {
            for (const size_t column : update.columns) row[column] = values[column];
            return encode(row, referenced);
        };
        for (size_t offset = 0;; offset += kPageRows) {
            const auto rows = fetch(
                {.table = &child, .match = update.match, .columns = referenced, .limit = kPageRows, .offset = offset},
                [&] { session_.add(child.existing.linked ? after : before, {}); });
            std::vector<KeyChange> next;
            for (const std::string& found : std::set(rows.begin(), rows.end())) {
                read_row(found, row);
                next.push_back({key_with(before), key_with(after)});
            }
            run(link, std::move(next), depth + 1);
            if (rows.size() < kPageRows) break;
        }
    }
}

std::vector<Attached::Link> Cascader::onward_links(const BoundTable& parent, Op op) const {
    std::vector<Attached::Link> links = tables_.links_from(parent.schema().name);
    std::erase_if(links, [&](const Attached::Link& link) {
        const ForeignKey::Action action = op == Op::remove ? link.constraint->on_delete : link.constraint->on_update;
        return action == ForeignKey::Action::none || std::ranges::count(except_, link.child->schema().name) > 0;
    });
    return links;
}

std::vector<std::string> Cascader::fetch(Statement select, const std::function<void()>& add_wanted) {
    std::vector<std::string> rows;
    const BoundTable& table = *select.table;
    std::vector<Value> row(table.width());
    select.verb = Verb::select;
    select.expect = Expect::any;
    select.consume = [&, columns = select.columns](Values found) {
        for (size_t place = 0; place < columns.size(); ++place) row[columns[place]] = found[place];
        rows.push_back(encode(row, table.all));
    };
    session_.start(std::move(select));
    add_wanted();
    if (!session_.settle()) rows.clear();
    return rows;
}

}  // namespace tailrace::apply
