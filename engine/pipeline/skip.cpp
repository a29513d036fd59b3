#include "pipeline/skip.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "connectors/connectors.hpp"
#include "connectors/odbc_sources.hpp"
#include "model/log.hpp"
#include "model/nearest.hpp"
#include "pipeline/applier.hpp"
#include "pipeline/handover.hpp"
#include "pipeline/lanes_ahead.hpp"
#include "pipeline/progress.hpp"
#include "trail/excerpt.hpp"
#include "trail/reader.hpp"

namespace tailrace {
namespace {

using State = SkipRecord::State;

const History& history_of(const Link& link) { return tailrace::history_of(link.replication.source); }
std::string folder_of(const Link& link) { return fmt::format("{}/skipped/{}", link.topology.state_folder, link.id()); }

std::string path_of(const Link& link, const SkipRecord& record) {
    return fmt::format("{}/{}.skipped", folder_of(link), file_name_for(record.name()));
}

Skip report(const Link& link, const SkipRecord& record) {
    const std::string path = path_of(link, record);
    return {link.replication.name, link.target.name, record, std::filesystem::exists(path) ? path : ""};
}

std::vector<Link> links_named(const Topology& topology, std::span<const std::string> names) {
    std::vector<Link> chosen;
    std::vector<std::string> known;
    for (const Link& link : links_of(topology)) {
        const std::array own{link.replication.name, link.target.name};
        known.insert(known.end(), own.begin(), own.end());
        const auto is_own = [&](const std::string& name) { return std::ranges::count(own, name) > 0; };
        if (std::ranges::all_of(names, is_own)) chosen.push_back(link);
    }
    for (const std::string& name : names) {
        if (std::ranges::count(known, name) > 0) continue;
        throw UsageError(fmt::format("there is no replication or target \"{}\"", name), suggest(name, known));
    }
    return chosen;
}

bool is_called(const SkipRecord& record, const std::string& point) {
    return record.position == point || (!record.id.empty() && record.id == point);
}

/// Counts what a transaction holds.
class Summary final : public IgnoringSink {
public:
    explicit Summary(const History& history) : history_(history) {}

    void begin(const Begin& begin) override {
        record = {.position = history_.describe(begin.position), .id = std::string(begin.id), .time = begin.time};
    }
    void change(const TablePtr& table, const Change& /*change*/) override { note(table->name, record.changes); }
    void cascade(const TablePtr& child, const Cascade& /*cascade*/) override { note(child->name, record.changes); }
    void truncate(const TableName& table) override { note(table, record.changes); }
    void ddl(const Ddl& ddl) override {
        if (ddl.effect != Ddl::Effect::noted) note(ddl.table, record.statements);
    }
    void obstacle(const Obstacle& obstacle) override {
        ++record.statements;
        for (const TableName& table : obstacle.tables) note(table);
    }
    void commit(std::string_view position) override { record.commit = position; }

    SkipRecord record;

private:
    void note(const TableName& table, uint64_t& count) {
        ++count;
        note(table);
    }
    void note(const TableName& table) {
        if (std::ranges::count(record.tables, table) == 0) record.tables.push_back(table);
    }

    const History& history_;
};

/// Copies the transaction out of the trail. None if it is not among those that follow `from`.
std::optional<SkipRecord> keep_transaction(const Link& link, const Position& from, const std::string& point) {
    if (trail::list_segments(link.trail_folder()).empty()) return std::nullopt;
    const History& history = history_of(link);
    make_private_folder(folder_of(link));
    const std::string draft = folder_of(link) + "/draft";
    const auto is_wanted = [&](const Begin& begin) {
        return (begin.id == point || history.describe(begin.position) == point) &&
               !history.contains(from, begin.position);
    };
    const trail::Head head(link.trail_folder());
    trail::Reader reader(link.trail_folder(), head, history, from);
    if (!trail::write_excerpt(reader, is_wanted, draft, odbc::kind_of(link.replication.source))) return std::nullopt;

    Summary summary(history);
    trail::Segment segment(draft, O_RDONLY);
    trail::replay(segment, summary);
    std::filesystem::rename(draft, path_of(link, summary.record));
    for (const std::string& folder : {folder_of(link), folder_of(link) + "/..", link.topology.state_folder}) {
        File(folder, O_RDONLY).sync();
    }
    return summary.record;
}

void apply_skipped(const Link& link, const std::string& name) {
    const History& history = history_of(link);
    Handover handover(link);
    Target& target = handover.target();
    const Recovery recovery = target.read_recovery();
    const std::vector<SkipRecord> records = SkipRecord::read(recovery);
    const auto found = std::ranges::find(records, name, &SkipRecord::name);
    if (found == records.end() || found->state == State::retried) throw Error("it has been retried already");
    SkipRecord record = *found;
    const bool was_passed = std::exchange(record.state, State::retried) == State::skipped;
    // The lanes may have passed it already, as they were asked to.
    if (!was_passed) refuse_within_lanes(link, target, record.commit, "the retry");

    const Selection selection(link.replication.rules, link.replication.source.only_schema());
    Roster roster(recovery, selection, history);
    roster.map_known(target.name_rules());
    // The applier leaves out what a table's Sync Point contains. These points are never committed.
    size_t owed = 0;
    for (auto& [table_name, table] : roster.tables()) {
        const auto debt = std::ranges::find(record.debts, table_name, &SkipRecord::Debt::table);
        const bool is_owed = debt != record.debts.end() && debt->copied_at == table.state.copied_at &&
                             table.in_phase(TableState::Phase::streaming);
        if (!is_owed && debt != record.debts.end()) {
            log::info("{} is left out: it has been copied again or truncated since, or is about to be",
                      table_name.text());
        }
        owed += is_owed ? 1 : 0;
        table.state.definition.as_of = is_owed ? Position() : record.commit;
        table.copied_ranges.clear();
    }
    for (const SkipRecord::Debt& debt : record.debts) {
        if (roster.find(debt.table) != nullptr) continue;
        throw Error(fmt::format("{} has been renamed since", debt.table.text()), "copy the table again");
    }

    if (was_passed && record.statements > 0 && (owed > 0 || record.tables.empty())) {
        throw Error(fmt::format("{} holds DDL or a statement, which cannot be applied later", record.position),
                    record.tables.size() == 1 ? copy_again(record.tables[0]) : "copy the tables again");
    }
    if (owed > 0) {
        if (!std::filesystem::exists(path_of(link, record))) {
            throw Error(fmt::format("its changes were in {}, which is gone", path_of(link, record)),
                        "copy the tables again");
        }
        trail::Segment segment(path_of(link, record), O_RDONLY);
        if (segment.committed_size() != segment.file().size()) segment.throw_damaged(segment.committed_size());
        Progress progress(link);
        HookWorker hooks(link.hook_context());
        Applier applier(roster, target, history, progress, hooks, {}, {.out_of_order = true});
        trail::replay(segment, applier);
    }
    record.save(target);
    target.commit(recovery.position);
}

}  // namespace

std::vector<Skip> skip(const Topology& topology, const std::string& point, std::span<const std::string> names) {
    const std::vector<Link> named = links_named(topology, names);
    std::vector<Link> links;
    std::ranges::copy_if(named, std::back_inserter(links), [&](const Link& link) {
        return named.size() == 1 || read_status_file(link).phase == "failed";
    });
    if (named.size() > 1) {
        if (links.size() != 1) {
            throw UsageError("the script has several replications or targets, and not just one of them has failed",
                             fmt::format("say which:  tailrace skip {} {} REPLICATION ?TARGET?", topology.call, point));
        }
    }
    if (links.empty()) throw UsageError("no replication has all of those names");
    const Link& link = links.front();
    if (link.open_target()->read_recovery().position.empty()) {
        throw Error(fmt::format("{}: no transaction at {} waits to be applied: nothing is replicated yet", link.label(),
                                point));
    }

    Handover handover(link);
    Target& target = handover.target();
    const Recovery recovery = target.read_recovery();
    const auto record = keep_transaction(link, recovery.position, point);
    if (!record) {
        throw Error(fmt::format("{}: no transaction at {} waits to be applied; the target is at {}", link.label(),
                                point, history_of(link).describe(recovery.position)),
                    "run until it stops, and give the position that its message shows");
    }
    try {
        refuse_within_lanes(link, target, record->commit, link.label() + ": the skip");
    } catch (const Error&) {
        const auto is_same = [&](const SkipRecord& earlier) { return earlier.name() == record->name(); };
        if (std::ranges::none_of(SkipRecord::read(recovery), is_same)) std::filesystem::remove(path_of(link, *record));
        throw;
    }
    record->save(target);
    target.commit(recovery.position);
    return {report(link, *record)};
}

std::vector<Skip> list_skips(const Topology& topology, std::span<const std::string> names) {
    std::vector<Skip> skips;
    for (const Link& link : links_named(topology, names)) {
        for (const SkipRecord& record : SkipRecord::read(link.open_target()->read_recovery())) {
            skips.push_back(report(link, record));
        }
    }
    return skips;
}

std::vector<Skip> retry_skip(const Topology& topology, const std::string& point, std::span<const std::string> names) {
    std::vector<Skip> retried;
    bool is_known = false;
    for (const Link& link : links_named(topology, names)) {
        for (SkipRecord& record : SkipRecord::read(link.open_target()->read_recovery())) {
            if (!is_called(record, point)) continue;
            is_known = true;
            if (record.state == State::retried) continue;
            try {
                apply_skipped(link, record.name());
            } catch (const Error& error) {
                throw Error(fmt::format("{}: {}", link.label(), error.what()), link.with_command(error.remedy()));
            }
            record.state = State::retried;
            retried.push_back(report(link, record));
        }
    }
    if (retried.empty()) {
        throw Error(is_known ? fmt::format("the transaction at {} has been retried already", point)
                             : fmt::format("no transaction at {} has been skipped", point),
                    fmt::format("see them all with:  tailrace skip {} --list", topology.call));
    }
    return retried;
}

std::string give_up_transaction(const Topology& topology, const std::string& id, std::span<const std::string> names,
                                bool roll_back) {
    std::map<std::string, std::pair<const Link*, OpenTransaction>> by_source;
    const std::vector<Link> links = links_named(topology, names);
    for (const Link& link : links) {
        for (const OpenTransaction& open : open_transactions(link.replication.source, link.trail_folder())) {
            if (open.id == id) by_source.try_emplace(link.replication.source.name, &link, open);
        }
    }
    if (by_source.empty()) {
        throw Error(fmt::format("no transaction {} holds a source's log back", id),
                    "see those that do with:  tailrace status " + topology.call);
    }
    if (by_source.size() > 1) throw UsageError("several sources have a transaction " + id, "name the replication too");
    const auto& [link, open] = by_source.begin()->second;
    return give_up(link->replication.source, link->trail_folder(), open, roll_back);
}

std::string skip_remedy(const Link& link, std::string_view transaction) {
    const std::string names =
        links_of(link.topology).size() == 1
            ? ""
            : fmt::format(" {} {}", shell_word(link.replication.name), shell_word(link.target.name));
    return fmt::format("to pass this transaction, and keep it for later:  tailrace skip {} {}{}", link.topology.call,
                       history_of(link).describe(transaction), names);
}

}  // namespace tailrace
