#include "sync/intake.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

#include "model/definition.hpp"
#include "model/existing_schema.hpp"
#include "model/log.hpp"
#include "model/mode.hpp"
#include "model/shared_target.hpp"
#include "sync/ownership.hpp"
#include "transform/renames.hpp"

namespace tailrace {
namespace {

using Phase = TableState::Phase;

struct Newcomer {
    Definition definition;
    TableMapping mapping;
    bool from_snapshot = false;
    Preparation preparation = Preparation::none;
};

bool start_has_changed(const ReplicatedTable& known, const TableRules& rules) {
    return rules.start && *rules.start != known.state.start;
}

/// Whether ranges copied at different times can stand side by side until the stream has evened them out.
bool can_mix_ages(const ReplicatedTable& known, const TableMapping& mapping) {
    if (known.copied_ranges.size() == known.state.split.range_count()) return true;
    const std::string& split_column = mapping.source->columns.at(known.state.split.column).name;
    return mapping.target->key_kind == TargetTable::KeyKind::unique &&
           std::ranges::find(mapping.columns, split_column) != mapping.columns.end() &&
           (known.state.bare || known.state.shared ||
            std::ranges::count_if(mapping.target->schema.indexes, &Index::unique) <= 1);
}

/// Records what must survive a kill half-way through the preparation: whose table and rows these are.
void claim(ReplicatedTable& table, const Newcomer& newcomer, Target& target) {
    const TableName& name = newcomer.mapping.target->schema.name;
    const bool makes = newcomer.preparation == Preparation::create || newcomer.preparation == Preparation::recreate;
    table.state.created = makes || (table.state.created && table.target_name == name);
    table.state.shared = table.state.retired = false;
    if (makes) table.state.fingerprint.clear();
    if (!table.state.definition.table) table.state.definition = newcomer.definition;
    if (newcomer.from_snapshot) table.state.start = newcomer.mapping.rules->start.value_or("");
    table.target_name = name;
    table.mark_stale(target);
}

void prepare(const Newcomer& newcomer, Target& target, const Position& position) {
    const TargetTable& table = *newcomer.mapping.target;
    if (newcomer.preparation == Preparation::empty && table.share && dynamic_cast<SharedTarget*>(&target) != nullptr) {
        target.begin({.position = newcomer.definition.as_of});
        target.truncate(newcomer.mapping.target);
        target.commit(position);
        return;
    }
    if (newcomer.preparation == Preparation::empty) {
        target.empty_table(table.schema.name);
        return;
    }
    if (newcomer.preparation == Preparation::recreate) target.drop_table(table.schema.name);
    target.create_table(table);
}

void prepare_mode(const ReplicatedTable& table, Target& target) {
    ModalTarget* modal = ModalTarget::of(target);
    if (modal == nullptr || !table.mapping.target->mode) return;
    Reshaping reshaping = table.reshaping(table.mapping.target);
    // One that was made for this copy has its shape.
    reshaping.ours = reshaping.ours && !table.state.bare;
    modal->prepare_start(reshaping);
}

/// A table at whose first update the run would stop is not started.
void require_row_images(const TableMapping& mapping, Source& source) {
    const std::string& need = mapping.needs_whole_rows;
    if (const auto minimal = need.empty() ? std::nullopt : source.minimal_rows(*mapping.source))
        throw Error(fmt::format("{}, which the log leaves out while {}", need, minimal->message), minimal->fix);
}

bool changes_target(const Newcomer& newcomer) { return newcomer.preparation <= Preparation::empty; }

bool has_same_shape(const TableState& state, const Definition& definition, const TableMapping& mapping) {
    return !state.reshape && state.fingerprint == mapping.fingerprint &&
           same_but_for_stamp(*state.definition.table, *definition.table);
}

void begin_afresh(ReplicatedTable& table, const Newcomer& newcomer) {
    const TableName& name = newcomer.mapping.target->schema.name;
    const bool staged = newcomer.preparation == Preparation::replace;
    table.state = {.phase = Phase::copying,
                   .definition = newcomer.definition,
                   .fingerprint = newcomer.mapping.fingerprint,
                   .hook_fingerprint = newcomer.mapping.hook_fingerprint,
                   .start = newcomer.mapping.rules->start.value_or(""),
                   .created = table.state.created && table.target_name == name,
                   .bare = newcomer.preparation <= Preparation::recreate,
                   .shared = newcomer.preparation == Preparation::append,
                   .staged = staged,
                   .reshape = staged && (!has_same_shape(table.state, newcomer.definition, newcomer.mapping) ||
                                         table.state.hook_fingerprint != newcomer.mapping.hook_fingerprint),
                   .old_indexes = staged && table.state.definition.table ? table.reshaping(nullptr).old_indexes
                                                                         : std::vector<std::string>()};
    table.state.layout = mode_of(*newcomer.mapping.target).layout();
    table.state.copied_at = newcomer.definition.as_of;
    table.target_name = name;
}

/// Rows of the past are in the table, or are to be, and no copy may delete those. Empty where that makes no difference.
std::optional<Preparation> preparation_by_mode(const ReplicatedTable* known, const TableMapping& mapping,
                                               Target::Presence presence, bool is_copied) {
    const Mode& mode = mode_of(*mapping.target);
    const TableName& name = mapping.target->schema.name;
    if (known != nullptr && known->target_name != name) known = nullptr;
    const bool holds_only_a_copy = known != nullptr && known->in_phase(Phase::copying) && !known->state.staged;
    if (holds_only_a_copy) return std::nullopt;
    if (presence == Target::Presence::empty) {
        if (known == nullptr || (!mode.keeps_past() && known->state.layout.empty())) return std::nullopt;
        const bool is_other = known->state.fingerprint != mapping.fingerprint || known->state.layout != mode.layout();
        return known->state.created && is_other ? Preparation::recreate : Preparation::none;
    }
    if (known != nullptr && !known->state.layout.empty() && known->state.layout != mode.layout()) {
        throw Error(fmt::format("{} holds the past of {} in mode {}, which a copy in another mode would lose",
                                name.text(), known->name().text(), known->state.layout),
                    "rename or drop the target's table, or give the new one another name:  table NAME -as OTHER");
    }
    if (!mode.keeps_past()) return std::nullopt;
    if (mode.kind != Mode::Kind::audit) {
        if (known == nullptr && mapping.rules->existing != Existing::truncate) return std::nullopt;
        if (known != nullptr) refuse_shared(*known, *mapping.rules);
    }
    return is_copied ? Preparation::replace : Preparation::adopt;
}

auto address_of(const Endpoint& server) {
    constexpr uint16_t kMysqlPort = 3306;
    constexpr uint16_t kPostgresPort = 5432;
    const bool is_mysql = server.scheme == "mysql";
    const bool is_local = server.host == "localhost" || server.host == "127.0.0.1" || server.host == "::1";
    const uint16_t usual_port = is_mysql ? kMysqlPort : kPostgresPort;
    return std::tuple(server.scheme, server.path, is_local ? "" : server.host,
                      server.port == 0 ? usual_port : server.port,
                      server.scheme == "odbc" ? server.url() : server.socket, is_mysql ? "" : server.database);
}

}  // namespace

void refuse_own_source(const Endpoint& from, const Endpoint& to, std::span<const TableMapping> mappings,
                       const std::optional<std::string>& schema) {
    std::error_code missing;
    const bool is_one_file = !from.path.empty() && std::filesystem::equivalent(from.path, to.path, missing);
    if (!schema && !(is_one_file && from.scheme == to.scheme) && address_of(from) != address_of(to)) return;
    std::set<TableName> sources;
    for (const TableMapping& mapping : mappings) sources.insert(mapping.source->name);
    for (const TableMapping& mapping : mappings) {
        TableName name = mapping.target->schema.name;
        if (name.schema.empty()) name.schema = schema.value_or(to.only_schema());
        if (!sources.contains(name)) continue;
        throw UsageError(fmt::format("{} and {} are one server, so the copy of {} would overwrite the source's own {}",
                                     from.name, to.name, mapping.source->name.text(), name.text()),
                         "correct the target's URL, or send the tables elsewhere with:  schema NAME -as OTHER\n"
                         "if the target is a clone of the source, give its endpoint a name of its own:  -site NAME");
    }
}

Preparation choose_preparation(const ReplicatedTable* known, const Definition& definition, const TableMapping& mapping,
                               Target::Presence presence, bool is_copied) {
    if (presence == Target::Presence::missing) return Preparation::create;
    if (const auto preparation = preparation_by_mode(known, mapping, presence, is_copied)) return *preparation;
    const std::string name = mapping.target->schema.name.text();
    const Existing existing = mapping.rules->existing;

    if (known != nullptr && known->target_name == mapping.target->schema.name) {
        const TableState& state = known->state;
        const bool same =
            has_same_shape(state, definition, mapping) && state.hook_fingerprint == mapping.hook_fingerprint;
        if (known->in_phase(Phase::copying) && same && !state.staged && presence == Target::Presence::has_rows &&
            (known->copied_ranges.empty() ? state.shared : can_mix_ages(*known, mapping))) {
            return Preparation::resume;
        }
        if (known->in_phase(Phase::stale) && !state.fingerprint.empty() && start_has_changed(*known, *mapping.rules)) {
            return state.shared ? Preparation::append : Preparation::adopt;
        }
        if (presence == Target::Presence::has_rows) refuse_shared(*known, *mapping.rules);
        const std::string_view history_line = state.lapsed ? keeps_history_by(mapping) : std::string_view();
        if (!history_line.empty() && presence == Target::Presence::has_rows && existing != Existing::truncate) {
            throw Error(fmt::format("{} is back, and a new copy would lose the rows that `{}` has kept in {}",
                                    known->name().text(), history_line, name),
                        "save those rows if you need them; then " + copy_again(known->name()));
        }
        const bool has_readers = state.staged || (known->in_phase(Phase::stale) && !state.fingerprint.empty());
        // Rows are diverted, as they are routed, on their way into the table itself.
        const bool goes_straight = mapping.rules->hooks.route_table || mode_of(*mapping.target).error_prefix;
        if (has_readers && is_copied && !goes_straight) return Preparation::replace;
        if (state.created && !mapping.target->share && (!same || known->in_phase(Phase::copying)))
            return Preparation::recreate;
        return Preparation::empty;
    }
    if (presence == Target::Presence::empty) return Preparation::none;
    switch (existing) {
    case Existing::truncate:
        return Preparation::empty;
    case Existing::append:
        return Preparation::append;
    case Existing::adopt:
        return Preparation::adopt;
    case Existing::refuse:
        break;
    }
    throw Error(fmt::format("the target's table {} already has rows", name),
                "say in the script what becomes of them:  existing truncate  (replace them),  existing append  "
                "(add to them), or  existing adopt  (they are the source's: only follow its changes)");
}

std::optional<std::string> start_without_copy(Roster& roster, const Source& source, const TableName& table) {
    const TableRules& rules = roster.selection().rules_for(table);
    const ReplicatedTable* known = roster.find(table);
    // The replication's Start Point is spent at its first run: `now` would lose the first rows of a later table.
    const bool applies = known != nullptr
                             ? start_has_changed(*known, rules)
                             : roster.position().empty() || rules.start != roster.selection().rules().defaults.start;
    if (rules.start && applies) return rules.start;
    if (source.has_rows()) return std::nullopt;
    return rules.start && rules.start != "now" ? *rules.start : "earliest";
}

std::vector<Definition> definitions_at_start(Roster& roster, Source& source, std::span<const TableName> tables) {
    std::map<std::string, std::vector<TableName>> by_start;
    for (const TableName& table : tables) {
        by_start[start_without_copy(roster, source, table).value_or("")].push_back(table);
    }
    std::vector<Definition> definitions;
    for (const auto& [start, group] : by_start) {
        // Only `check` asks about a table that is to be copied.
        std::ranges::move(
            start.empty() ? source.current_definitions(group) : source.definitions_at(source.locate(start), group),
            std::back_inserter(definitions));
    }
    return definitions;
}

std::unique_ptr<Snapshot> take_in(std::span<const TableName> newcomers, Roster& roster, Source& source, Target& target,
                                  const History& history, const Endpoint& from, IntakeAdvisor& advisor,
                                  const std::optional<Position>& limit) {
    const Parameters& parameters = from.parameters;
    std::vector<TableName> from_log;
    std::vector<TableName> from_snapshot;
    for (const TableName& name : newcomers) {
        (start_without_copy(roster, source, name) ? from_log : from_snapshot).push_back(name);
    }
    std::vector<Definition> definitions = definitions_at_start(roster, source, from_log);
    std::unique_ptr<Snapshot> snapshot;
    if (!from_snapshot.empty()) {
        snapshot =
            source.open_snapshot(from_snapshot, std::min(parameters.number("sync_readers"), target.max_loaders()));
        const Definition& first = snapshot->definitions().front();
        if (limit && !history.contains(*limit, first.as_of)) {
            throw Error(fmt::format("{} has yet to be copied, and a copy made now, at {}, is already past --until",
                                    first.table->name.text(), history.describe(first.as_of)),
                        "run once without --until, or give the table a Start Point:  start POSITION");
        }
        std::ranges::copy(snapshot->definitions(), std::back_inserter(definitions));
    }

    // Everything that can be refused is refused before anything is changed.
    if (!definitions.empty()) advisor.begin_intake();
    std::vector<TableMapping> mappings = roster.map(definitions, target.name_rules());
    advisor.refuse_loops(mappings);
    std::vector<Newcomer> plans;
    std::vector<TableName> all_targets;
    std::vector<TargetTablePtr> to_check;
    for (const ReplicatedTable* table : roster.in_phase(Phase::streaming)) all_targets.push_back(table->target_name);
    for (const TableMapping& mapping : mappings) all_targets.push_back(mapping.target->schema.name);
    refuse_second_writer(target, all_targets);
    for (size_t i = 0; i < definitions.size(); ++i) {
        Newcomer& plan = plans.emplace_back(definitions[i], mappings[i], i >= from_log.size());
        if (plan.from_snapshot) require_row_images(plan.mapping, source);
        const ReplicatedTable* known = roster.find(plan.definition.table->name);
        const Presence presence = presence_for(target, *plan.mapping.target);
        const auto advised = advisor.choose(known, plan.mapping, presence);
        plan.preparation =
            advised ? *advised : choose_preparation(known, plan.definition, plan.mapping, presence, plan.from_snapshot);
        if (!gets_new_shape(plan.preparation)) to_check.push_back(plan.mapping.target);
    }
    if (!to_check.empty()) throw_problems(target.check(to_check));

    take_over(target, history, definitions, mappings);

    for (const Newcomer& plan : plans) advisor.announce(plan.mapping, plan.preparation);
    advisor.publish(roster, target);

    // A half-copied table that the source no longer has is given up.
    for (ReplicatedTable* table : roster.in_phase(Phase::copying)) {
        if (std::ranges::find(newcomers, table->name()) == newcomers.end()) table->mark_stale(target);
    }
    if (plans.empty()) return nullptr;

    const auto table_of = [&](const Newcomer& plan) -> auto& { return roster.tables()[plan.definition.table->name]; };
    std::vector<TableName> out_of_step;
    const bool joins_others = !roster.in_phase(Phase::streaming).empty();
    for (const Newcomer& plan : plans) {
        if (changes_target(plan)) claim(table_of(plan), plan, target);
        if (plan.preparation != Preparation::create && (plan.preparation != Preparation::adopt || joins_others)) {
            out_of_step.push_back(plan.mapping.target->schema.name);
        }
    }
    suspend_constraints(target, out_of_step);
    target.commit(roster.position());
    refuse_second_writer(target, all_targets);
    for (const Newcomer& plan : plans) {
        if (plan.preparation <= Preparation::none || plan.preparation == Preparation::replace)
            roster.routed().clear(plan.definition.table->name, target, roster.position());
        if (changes_target(plan)) prepare(plan, target, roster.position());
    }

    std::vector<ReplicatedTable*> ready;
    std::unique_ptr<Loader> indexer;
    for (const Newcomer& plan : plans) {
        ReplicatedTable& table = table_of(plan);
        table.mapping = plan.mapping;
        if (plan.preparation == Preparation::resume && plan.from_snapshot) {
            if (table.copied_ranges.empty()) table.state.definition = plan.definition;
            prepare_mode(table, target);
            log::info("{}: {} of {} ranges are already copied", table.name().text(), table.copied_ranges.size(),
                      table.state.split.range_count());
            continue;
        }
        if (plan.preparation == Preparation::replace && mode_of(*plan.mapping.target).keeps_changes()) {
            log::warning(
                "{}: changes that the target had yet to apply are in the new copy, and not recorded one by one",
                plan.definition.table->name.text());
        }
        begin_afresh(table, plan);
        if (plan.mapping.target->share && table.state.created) {
            // Other sources need its keys at once, and from here on it is not ours alone.
            target.open_loader()->build_indexes(*plan.mapping.target, Loader::Indexes::all);
            table.state.created = table.state.bare = false;
        }
        prepare_mode(table, target);
        if (table.state.staged) table.staging = target.editor().stage(table.reshaping(plan.mapping.target));
        if (plan.from_snapshot && plan.preparation != Preparation::adopt) {
            table.state.split = snapshot->split(0, *plan.definition.table, parameters.number("sync_range_rows"));
            continue;
        }
        if (table.state.created && plan.preparation != Preparation::adopt) {
            if (!indexer) indexer = target.open_loader();
            indexer->build_indexes(*plan.mapping.target, Loader::Indexes::all);
        }
        ready.push_back(&table);
    }
    for (const Newcomer& plan : plans) {
        if (plan.preparation != Preparation::resume) table_of(plan).forget_ranges(target);
        table_of(plan).save(target);
    }
    if (ready.empty()) {
        target.commit(roster.position());
    } else {
        roster.join(target, ready);
    }
    return ready.size() == plans.size() ? nullptr : std::move(snapshot);
}

}  // namespace tailrace
