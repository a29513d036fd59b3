#include "connectors/postgres/source/followed_tables.hpp"

#include <algorithm>
#include <limits>

#include "connectors/postgres/source/table_difference.hpp"
#include "model/definition.hpp"
#include "model/unseen_ddl.hpp"

namespace tailrace::postgres {
namespace {

TablePtr share(TableSchema table) { return std::make_shared<const TableSchema>(std::move(table)); }

Ddl alteration(const TableSchema& before, const TablePtr& after, bool rows_changed, std::string_view statement) {
    if (!rows_changed && same_but_for_stamp(before, *after))
        return {.effect = Ddl::Effect::noted, .table = after->name, .after = after};
    return {.table = after->name, .after = after, .statement = std::string(statement), .rows_changed = rows_changed};
}

}  // namespace

FollowedTables::FollowedTables(std::span<const CapturedTable> tables, ChangeSink& sink,
                               std::function<uint32_t(uint32_t)> root_of, bool publishes_new_partitions)
    : sink_(sink), root_of_(std::move(root_of)), publishes_new_partitions_(publishes_new_partitions) {
    for (const CapturedTable& table : tables) {
        if (!table.table->relations.empty()) coming_.emplace(WalPosition::parse(table.as_of).lsn, table);
    }
}

void FollowedTables::advance_to(Lsn lsn) {
    if (coming_.empty() || coming_.begin()->first > lsn) return;
    for (; !coming_.empty() && coming_.begin()->first <= lsn; coming_.erase(coming_.begin())) {
        const CapturedTable& entry = coming_.begin()->second;
        const auto [place, is_new] = followed_.try_emplace(entry.table->relations.front());
        Followed next{entry.table, {}, entry.later_columns || (!is_new && place->second.wants_later_columns)};
        for (const Column& column : entry.table->columns) {
            const bool wanted = std::ranges::count(entry.columns, column.name) > 0 ||
                                (!is_new && !place->second.unwanted.contains(column.id));
            if (!wanted) next.unwanted.insert(column.id);
        }
        if (!is_new && *place->second.table != *entry.table)
            replacements_.emplace_back(place->second.table, entry.table);
        place->second = std::move(next);
    }
    index();
}

Lsn FollowedTables::next_arrival() const {
    return coming_.empty() ? std::numeric_limits<Lsn>::max() : coming_.begin()->first;
}

void FollowedTables::report_replacements() {
    for (const auto& [before, after] : std::exchange(replacements_, {})) {
        const std::string statement(kUnseen);
        if (before->name != after->name) {
            sink_.ddl({.effect = Ddl::Effect::dropped, .table = before->name, .statement = statement});
            sink_.ddl({.effect = Ddl::Effect::created, .table = after->name, .statement = statement});
        } else if (hides_rewrite(*before, *after) || !same_rows(*before, *after)) {
            sink_.ddl({.table = before->name, .statement = statement});
        } else {
            sink_.ddl(alteration(*before, after, false, statement));
        }
    }
}

bool FollowedTables::hides_rewrite(const TableSchema& before, const TableSchema& after) const {
    return may_hide_rewrite(before, after.stamp, publication, hears_trigger) ||
           has_left(before.stamp, after.stamp, publication);
}

void FollowedTables::index() {
    ++version_;
    roots_.clear();
    has_enumerations_ = false;
    for (const auto& [oid, followed] : followed_) {
        // A table that has become a partition belongs to its parent.
        for (const uint32_t relation : followed.table->relations) {
            if (relation != oid || !roots_.contains(oid)) roots_[relation] = oid;
        }
        has_enumerations_ = has_enumerations_ || uses_enumerations(*followed.table);
    }
}

FollowedTables::Followed* FollowedTables::find(uint32_t relation) {
    const auto root = roots_.find(relation);
    return root == roots_.end() ? nullptr : &followed_.at(root->second);
}

TablePtr FollowedTables::table_of(uint32_t oid) {
    const Followed* followed = find(oid);
    return followed != nullptr && followed->table->relations.front() == oid ? followed->table : nullptr;
}

std::vector<TablePtr> FollowedTables::current() const {
    std::vector<TablePtr> tables;
    tables.reserve(followed_.size());
    for (const auto& [oid, followed] : followed_) tables.push_back(followed.table);
    return tables;
}

std::vector<TablePtr> FollowedTables::coming() const {
    std::vector<TablePtr> tables;
    tables.reserve(coming_.size());
    for (const auto& [lsn, entry] : coming_) tables.push_back(entry.table);
    return tables;
}

void FollowedTables::describe(pgoutput::Relation relation) {
    const uint32_t oid = relation.oid;
    described_[oid] = {std::move(relation)};
}

void FollowedTables::bind(Described& described) {
    const pgoutput::Relation& relation = described.relation;
    described.layout.reset();
    if (Followed* followed = find(relation.oid)) {
        if (followed->table->relations.front() == relation.oid && followed->table->name != relation.name) {
            lose(*followed, Ddl::Effect::dropped, kUnseen);
            report_new(relation.oid, relation.name, kUnseen);
        } else {
            described.layout = RowLayout::bind(followed->table, followed->unwanted, relation);
            if (!described.layout && take_added_columns(*followed, &relation))
                described.layout = RowLayout::bind(followed->table, followed->unwanted, relation);
            if (!described.layout) lose(*followed, Ddl::Effect::altered, kUnseen);
        }
    } else if (const Followed* root = is_event_table(relation) ? nullptr : find(root_of_(relation.oid))) {
        // A partition that we have not heard of may have come with rows.
        lose(*root, Ddl::Effect::altered, kUnseen);
    }
    described.version = version_;
}

bool FollowedTables::take_added_columns(Followed& followed, const pgoutput::Relation* logged) {
    const auto description = find_added_columns ? find_added_columns(*followed.table, logged) : std::nullopt;
    if (description) take_definition(followed, *description, {.statement = kUnseen});
    return description.has_value();
}

void FollowedTables::change(const pgoutput::RowChange& change) {
    const auto found = described_.find(change.relation);
    if (found == described_.end()) throw Error("the source sent a row of a table that it has not described");
    Described& described = found->second;
    if (described.version != version_) bind(described);
    if (described.layout) {
        sink_.change(described.layout->table(), described.layout->decode(change, buffers_));
    } else if (change.op == Op::insert && is_event_table(described.relation)) {
        take_event(read_schema_event(change.after));
    }
}

bool FollowedTables::is_event_relation(uint32_t relation) const {
    const auto found = described_.find(relation);
    return found != described_.end() && is_event_table(found->second.relation);
}

void FollowedTables::truncate(std::span<const uint32_t> relations) {
    std::map<uint32_t, size_t> emptied;
    for (const uint32_t relation : relations) {
        if (const auto described = described_.find(relation); described != described_.end()) bind(described->second);
        if (const auto root = roots_.find(relation); root != roots_.end()) {
            emptied[root->second] += root->second == relation ? 0 : 1;
        }
    }
    for (const auto& [oid, partitions] : emptied) {
        Followed* followed = find(oid);
        if (followed == nullptr) continue;
        if (partitions + 1 == followed->table->relations.size()) {
            sink_.truncate(followed->table->name);
        } else {
            alter(*followed, followed->table, true, "TRUNCATE of a partition");
        }
    }
}

void FollowedTables::take_event(const SchemaEvent& event) {
    using Kind = SchemaEvent::Kind;
    Followed* followed = find(event.relation);
    const bool is_root = followed != nullptr && table_of(event.relation);
    switch (event.kind) {
    case Kind::rewritten:
        if (followed != nullptr) followed->rewritten = true;
        return;
    case Kind::dropped:
        if (is_root) lose(*followed, Ddl::Effect::dropped, event.statement);
        return;
    case Kind::types:
        if (is_root) {
            const TableSchema& before = *followed->table;
            TableSchema after = with_types_of(before, *parse_description(event.description).table);
            const bool rows_changed =
                std::exchange(followed->rewritten, false) || !values_keep_their_text(before, after);
            if (rows_changed || after != before)
                alter(*followed, share(std::move(after)), rows_changed, event.statement);
        }
        return;
    case Kind::table:
        take_description(parse_description(event.description), event);
        return;
    }
    throw Error("the event trigger has written a record that this version of Tailrace cannot read");
}

bool FollowedTables::take_description(Description description, const SchemaEvent& event, bool is_ours) {
    const TablePtr known = table_of(event.relation);
    if (!known) {
        report_new(event.relation, description.table->name, event.statement);
        return true;
    }
    if (description.table->stamp.columns == 0) {
        TableSchema stamped = *description.table;
        stamped.stamp = known->stamp;
        description.table = share(std::move(stamped));
    }
    if (!is_ours && hides_rewrite(*known, *description.table)) return false;
    take_definition(*find(event.relation), description, event);
    return true;
}

void FollowedTables::take_definition(Followed& followed, const Description& description, const SchemaEvent& event) {
    const TablePtr before = followed.table;
    const TablePtr& after = description.table;
    const bool rewritten = std::exchange(followed.rewritten, false) && !only_widens(*before, *after, event.statement);
    // Only a partition that CREATE TABLE makes is sure to be empty.
    const bool rows_changed =
        rewritten || !values_keep_their_text(*before, *after) ||
        (before->relations != after->relations && (event.tag != "CREATE TABLE" || !publishes_new_partitions_));
    for (const Column& column : after->columns) {
        const bool is_new = std::ranges::count(before->columns, column.id, &Column::id) == 0;
        if (is_new && !followed.wants_later_columns) followed.unwanted.insert(column.id);
    }
    if (before->name != after->name) {
        sink_.ddl({.effect = Ddl::Effect::dropped, .table = before->name, .statement = std::string(event.statement)});
        sink_.ddl({.effect = Ddl::Effect::created,
                   .table = after->name,
                   .after = after,
                   .statement = std::string(event.statement),
                   .renamed_from = before->name});
        followed.table = after;
        index();
        if (rows_changed) alter(followed, after, true, event.statement);
        return;
    }
    if (!rows_changed) {
        // A target fills a new column with its default, so that is first what the earlier rows hold.
        const TableSchema filled = with_earlier_rows(*before, description);
        if (filled != *after) alter(followed, share(filled), false, event.statement);
    }
    if (rows_changed || *after != *followed.table) alter(followed, after, rows_changed, event.statement);
}

void FollowedTables::alter(Followed& followed, TablePtr after, bool rows_changed, std::string_view statement) {
    sink_.ddl(alteration(*followed.table, after, rows_changed, statement));
    followed.table = std::move(after);
    index();
}

void FollowedTables::lose(const Followed& followed, Ddl::Effect effect, std::string_view statement) {
    const TablePtr table = followed.table;
    sink_.ddl({.effect = effect, .table = table->name, .statement = std::string(statement)});
    followed_.erase(table->relations.front());
    index();
}

void FollowedTables::report_new(uint32_t oid, const TableName& name, std::string_view statement) {
    const auto is_it = [&](const auto& entry) {
        return entry.second.table->relations.front() == oid && entry.second.table->name == name;
    };
    if (followed_.contains(oid) || std::ranges::any_of(coming_, is_it) || !reported_.emplace(oid, name).second) return;
    sink_.ddl({.effect = Ddl::Effect::created, .table = name, .statement = std::string(statement)});
}

void FollowedTables::reconcile(const TablePtr& known, const TablePtr& found) {
    const uint32_t oid = known->relations.front();
    const auto place = followed_.find(oid);
    if (place == followed_.end() || place->second.table != known) return;
    const bool rewritten = found && hides_rewrite(*known, *found);
    if (!found || found->name != known->name) {
        lose(place->second, Ddl::Effect::dropped, kUnseen);
        if (found) report_new(oid, found->name, kUnseen);
    } else if (!rewritten && same_rows(*known, *found)) {
        alter(place->second, found, false, kUnseen);
    } else if (rewritten || !take_added_columns(place->second, nullptr)) {
        lose(place->second, Ddl::Effect::altered, kUnseen);
    }
}

void FollowedTables::add_labels(const TablePtr& found) {
    const auto place = followed_.find(found->relations.front());
    if (place == followed_.end()) return;
    const TableSchema& before = *place->second.table;
    TableSchema after = with_types_of(before, *found);
    if (after == before) return;
    const bool rows_changed = !values_keep_their_text(before, after);
    alter(place->second, share(std::move(after)), rows_changed, kUnseen);
}

}  // namespace tailrace::postgres
