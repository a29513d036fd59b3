#include "pipeline/setup.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "connectors/connectors.hpp"
#include "connectors/table_marks.hpp"
#include "model/connection_string.hpp"
#include "model/existing_schema.hpp"
#include "model/log.hpp"
#include "pipeline/conflict_desk.hpp"
#include "pipeline/group/member.hpp"
#include "pipeline/holdback.hpp"
#include "pipeline/load.hpp"
#include "pipeline/log_hold.hpp"
#include "sync/roster.hpp"
#include "trail/folder.hpp"

namespace tailrace {
namespace {

bool same_server(const Endpoint& one, const Endpoint& other) {
    return one.scheme == other.scheme && one.host == other.host && one.port == other.port;
}

void require_source_of(const Topology& topology, const std::optional<Endpoint>& admin) {
    const auto is_its = [&](const Replication& replication) { return same_server(replication.source, *admin); };
    if (admin && std::ranges::none_of(topology.replications, is_its)) {
        throw UsageError(fmt::format("--admin names {}, which is the server of no source", admin->url()),
                         "write the host and the port as the source's URL has them");
    }
}

std::unique_ptr<Source> open_as(Endpoint source, const std::optional<Endpoint>& admin) {
    if (admin && same_server(source, *admin)) {
        source.user = admin->user;
        source.password = admin->password;
        if (source.scheme == "odbc") {
            const ConnectionString attributes = ConnectionString::of(*admin);
            if (const std::string* user = attributes.find("UID")) source.user = *user;
            if (const std::string* password = attributes.find("PWD")) source.password = *password;
        }
    }
    return open_source(source);
}

/// Returns whether anything was done.
bool prepare_once(const Replication& replication, const std::optional<Endpoint>& admin, const SetupOptions& options,
                  std::vector<SetupStep>& steps) {
    const Endpoint& from = replication.source;
    const Selection selection(replication.rules, from.only_schema());
    std::vector<TableName> tables = open_as(from, admin)->list_tables();
    std::erase_if(tables, [&](const TableName& table) { return !selection.selects(table); });

    bool acted = false;
    std::unique_ptr<Source> executor;
    for (const Finding& finding : options.undo ? open_as(from, admin)->undo_preparation(tables)
                                               : lacks_of(*open_source(from), selection, tables)) {
        const auto is_same = [&](const SetupStep& step) {
            return step.source == from.name && step.finding.statements == finding.statements &&
                   (!finding.statements.empty() || step.finding.message == finding.message);
        };
        const bool matters = !finding.statements.empty() || finding.level == Finding::Level::problem;
        if (!matters || finding.message.find(options.about) == std::string::npos || std::ranges::any_of(steps, is_same))
            continue;
        SetupStep& step = steps.emplace_back(SetupStep{from.name, finding});
        if (!options.execute || finding.statements.empty()) continue;
        try {
            if (!executor) executor = open_as(from, admin);
            for (const std::string& statement : finding.statements) executor->execute(statement);
            acted = step.done = true;
        } catch (const Error& error) {
            executor.reset();
            step.error = error.what();
        }
    }
    return acted;
}

/// The holds of the source's `changes` cursors.
std::set<std::string> cursor_holds(const std::string& state_folder, const Endpoint& source) {
    std::set<std::string> names;
    std::error_code no_folder;
    const std::string folder = fmt::format("{}/cursors/{}", state_folder, file_name_for(source.name));
    for (const auto& entry : std::filesystem::directory_iterator(folder, no_folder)) {
        if (entry.path().extension() == ".hold") names.insert(File(entry.path(), O_RDONLY).read_all());
    }
    return names;
}

/// Only what we put there: the folder may be one that the user named, with other things in it.
void remove_state(const std::string& folder, std::vector<std::string>& removed) {
    namespace fs = std::filesystem;
    uintmax_t count = 0;
    for (const char* part : {"trail", "status", "cursors", "skipped", "watch", "loads", "tailrace-format"})
        count += fs::remove_all(fs::path(folder) / part);
    std::error_code not_empty;
    if (fs::remove(folder, not_empty) || count > 0) removed.push_back("the state in " + folder);
}

}  // namespace

std::vector<SetupStep> prepare(const Topology& topology, const std::optional<Endpoint>& admin,
                               const SetupOptions& options) {
    require_source_of(topology, admin);
    std::vector<SetupStep> steps;
    for (const Replication& replication : topology.replications) {
        // One grant can bring to light the need for another.
        while (prepare_once(replication, admin, options, steps)) {
        }
    }
    return steps;
}

std::vector<std::string> clean(const Topology& topology, const std::optional<Endpoint>& admin) {
    require_source_of(topology, admin);
    const std::vector<Link> links = links_of(topology);
    std::vector<std::unique_ptr<Target>> targets;
    std::vector<std::set<std::string>> holds;
    std::vector<Finding> unvalidated;
    for (const Link& link : links) {
        if (File::is_locked(link.lock_path()) || File::is_locked(trail::lock_path(link.trail_folder()))) {
            throw Error(fmt::format("{} is running", link.label()), "stop it first");
        }
        const History& history = history_of(link.replication.source);
        Target& target = *targets.emplace_back(link.open_target());
        Recovery recovery = target.read_recovery();
        if (!recovery.position.empty() || !recovery.tables.empty()) target.lock();
        std::ranges::move(restore_constraints(target), std::back_inserter(unvalidated));
        auto& names =
            holds.emplace_back(std::set{history.hold_of(recovery.position), recorded_hold(link.trail_folder())});
        for (const auto& [key, record] : recovery.tables) {
            if (!ReplicatedTable::owns_record(key)) continue;
            names.insert(history.hold_of(ReplicatedTable::from_record(record).state.definition.as_of));
        }
        names.merge(cursor_holds(topology.state_folder, link.replication.source));
        names.erase("");
    }

    // The sources first, since the targets and the state are how their holds are found.
    std::vector<std::string> removed;
    const auto note = [&](const Endpoint& endpoint, const std::vector<std::string>& things) {
        for (const std::string& thing : things) removed.push_back(fmt::format("{} at {}", thing, endpoint.name));
    };
    for (size_t i = 0; i < links.size(); ++i) note(links[i].target, drop_watch(links[i], targets[i]->read_recovery()));
    for (size_t i = 0; i < links.size(); ++i) {
        const Endpoint& from = links[i].replication.source;
        const std::unique_ptr<Source> source = open_as(from, admin);
        LogKeeper* keeper = source->keeper();
        if (keeper == nullptr) continue;
        for (const std::string& name : holds[i]) {
            const auto dropped = keeper->drop_hold(name);
            if (!dropped) throw Error(fmt::format("{}: {} is being read", from.name, name), "stop that process first");
            note(from, *dropped);
        }
        try {
            note(from, keeper->uninstall());
        } catch (const Error& error) {
            log::warning("{}\n  to remove what `prepare` installed, run this again with:  --admin URL", error.what());
        }
    }
    for (size_t i = 0; i < links.size(); ++i) {
        if (group::is_member(links[i])) targets[i].reset();
        note(links[i].target, targets[i] ? targets[i]->erase_writer() : group::erase_lanes(links[i]));
    }
    std::ranges::move(clean_load_tasks(topology), std::back_inserter(removed));
    const auto unmark = [&](const Endpoint& target) {
        if (remove_table_marks(target) > 0) note(target, {"our comments on the tables"});
    };
    for (const Link& link : links) unmark(link.target);
    for (const Replication& task : topology.load_tasks) std::ranges::for_each(task.targets, unmark);
    remove_state(topology.state_folder, removed);
    if (!unvalidated.empty()) {
        throw Error("all else is removed, but " + unvalidated.front().message,
                    "mend the target's rows, and run this again");
    }
    return removed;
}

}  // namespace tailrace
