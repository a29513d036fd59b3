#include "trail/plan.hpp"

#include <algorithm>
#include <boost/json/stream_parser.hpp>

#include "model/definition.hpp"
#include "model/schema_json.hpp"

namespace tailrace::trail {

void fields(auto visit, const Need* /*unused*/) {
    visit("definition", &Need::definition);
    visit("columns", &Need::columns);
    visit("later_columns", &Need::later_columns);
    visit("unwanted_origin", &Need::unwanted_origin);
}

void fields(auto visit, const Plan::Entry* /*unused*/) {
    visit("reader", &Plan::Entry::reader);
    visit("need", &Plan::Entry::need);
    visit("since", &Plan::Entry::since);
}

namespace {

const TableName& name_of(const Plan::Entry& entry) { return entry.need.definition.table->name; }

bool same_definition(const Definition& left, const Definition& right) {
    const auto equal = [](const TablePtr& one, const TablePtr& other) { return *one == *other; };
    return equal(left.table, right.table) && std::ranges::is_permutation(left.parents, right.parents, equal);
}

}  // namespace

// The text is one JSON array. It goes an entry at a time, since a tree takes ten times the memory of its text.

Plan::Plan(std::string_view text) {
    try {
        if (!text.starts_with('[')) throw Error("it is no list");
        text.remove_prefix(1);
        for (boost::json::stream_parser parser; text != "]"; parser.reset()) {
            if (!entries_.empty() && text.starts_with(',')) text.remove_prefix(1);
            text.remove_prefix(parser.write_some(text.data(), text.size()));
            json::decode(parser.release(), entries_.emplace_back());
        }
    } catch (const std::exception& error) {
        throw Error(fmt::format("the trail's list of tables is damaged: {}", error.what()));
    }
}

std::string Plan::text() const {
    std::string text = "[";
    for (const Entry& entry : entries_) text.append(text.size() > 1 ? "," : "").append(json::write(entry));
    text += ']';
    return text;
}

const Plan::Entry* Plan::find_cover(const History& history, const std::string& reader, const Need& need) const {
    const Entry* cover = nullptr;
    for (const Entry& entry : std::ranges::equal_range(entries_, need.definition.table->name, {}, name_of)) {
        const Definition& held = entry.need.definition;
        // DDL that the reader has yet to reach may have renamed or dropped a column of its own entry.
        const bool is_ahead = entry.reader == reader && !history.contains(need.definition.as_of, held.as_of);
        const auto is_held = [&](const std::string& column) {
            return std::ranges::count(entry.need.columns, column) > 0 || (is_ahead && !held.table->find_column(column));
        };
        const auto is_followed = [&](const TablePtr& parent) {
            return is_ahead || std::ranges::count(held.parents, parent->name, &TableSchema::name) > 0;
        };
        const std::string& lacking = entry.need.unwanted_origin;
        if (!lacking.empty() && lacking != need.unwanted_origin && entry.reader != reader) continue;
        if ((cover == nullptr || entry.reader == reader) && std::ranges::all_of(need.columns, is_held) &&
            std::ranges::all_of(need.definition.parents, is_followed) &&
            history.contains(need.definition.as_of, entry.since)) {
            cover = &entry;
        }
    }
    return cover;
}

bool Plan::set_needs(const History& history, const std::string& reader, std::span<const Need> needs,
                     const Position& end) {
    std::vector<Entry> added;
    for (const Need& need : needs) {
        const Entry* cover = find_cover(history, reader, need);
        const bool still_to_come = history.contains(need.definition.as_of, end);
        // A definition that a reader brings fresh from the source outranks one that was followed through the log.
        if (cover != nullptr && same_definition(cover->need.definition, need.definition)) {
            added.push_back({reader, {cover->need.definition, need.columns, need.later_columns}, cover->since});
        } else if (cover != nullptr && !still_to_come) {
            added.push_back({reader, cover->need, cover->since});
        } else if (still_to_come) {
            added.push_back({reader, need, need.definition.as_of});
        } else {
            return false;
        }
        added.back().need.unwanted_origin = need.unwanted_origin;
        // Until the trail gets to a table's new definition, its children need the cascades through the old one.
        if (history.contains(end, need.definition.as_of)) continue;
        const Position since = added.back().since;
        for (const Entry& old : std::ranges::equal_range(entries_, need.definition.table->name, {}, name_of)) {
            if (old.reader == reader && !old.need.definition.parents.empty() && !history.contains(old.since, since))
                added.push_back(old);
        }
    }
    std::erase_if(entries_, [&](const Entry& entry) { return entry.reader == reader; });
    std::ranges::move(added, std::back_inserter(entries_));
    sort(history);
    return true;
}

void Plan::sort(const History& history) {
    std::ranges::sort(entries_, [&](const Entry& left, const Entry& right) {
        if (name_of(left) != name_of(right)) return name_of(left) < name_of(right);
        const bool later = history.contains(left.since, right.since);
        return later == history.contains(right.since, left.since) ? left.reader < right.reader : !later;
    });
}

void Plan::keep_readers(std::span<const std::string> readers) {
    std::erase_if(entries_,
                  [&](const Entry& entry) { return std::ranges::find(readers, entry.reader) == readers.end(); });
}

void Plan::follow(const History& history, std::span<const Ddl> statements, std::string_view commit_position) {
    bool has_renamed = false;
    for (Entry& entry : entries_) {
        Definition& current = entry.need.definition;
        Definition next{current.table, current.parents};
        std::optional<std::vector<std::string>> columns;
        const auto on_change = [&](const TableSchema& before, const TableSchema& after) {
            columns = follow_columns(before, after, columns ? *columns : entry.need.columns, entry.need.later_columns);
        };
        if (follow_ddl(next, statements, std::ref(on_change)) && !history.contains(current.as_of, commit_position)) {
            has_renamed = has_renamed || next.table->name != current.table->name;
            next.as_of = commit_position;
            current = std::move(next);
            if (columns) entry.need.columns = std::move(*columns);
        }
    }
    if (has_renamed) sort(history);
}

std::vector<CapturedTable> Plan::captured_tables() const {
    std::vector<CapturedTable> tables;
    for (const Entry& entry : entries_) {
        const Definition& definition = entry.need.definition;
        for (const TablePtr& parent : definition.parents) tables.push_back({parent, definition.as_of, {}});
        tables.push_back({definition.table, definition.as_of, entry.need.columns, entry.need.later_columns,
                          entry.need.unwanted_origin});
    }
    return tables;
}

bool Plan::has_reader(const std::string& reader) const {
    return std::ranges::find(entries_, reader, &Entry::reader) != entries_.end();
}

std::vector<Need> Plan::needs_of(const std::string& reader) const {
    std::vector<Need> needs;
    for (const Entry& entry : entries_) {
        if (entry.reader == reader) needs.push_back(entry.need);
    }
    return needs;
}

}  // namespace tailrace::trail
