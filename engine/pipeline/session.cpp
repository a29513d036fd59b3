// How a session begins: what the target remembers, which tables are to be copied, and what the trail must hold.
#include "pipeline/session.hpp"

#include <fcntl.h>

#include <algorithm>

#include "connectors/connectors.hpp"
#include "model/definition.hpp"
#include "model/existing_schema.hpp"
#include "model/log.hpp"
#include "pipeline/handover.hpp"
#include "pipeline/lanes_ahead.hpp"
#include "pipeline/resync.hpp"
#include "pipeline/skip.hpp"
#include "pipeline/subscriptions.hpp"
#include "sync/intake.hpp"
#include "trail/aside.hpp"
#include "trail/reader.hpp"
#include "transform/conflict_rules.hpp"

namespace tailrace {
namespace {

using namespace std::chrono_literals;
using Phase = TableState::Phase;

std::string start_capture(const Link& link) {
    return fmt::format("start, or restart:  tailrace run {} --only capture", link.topology.call);
}

}  // namespace

void LinkContext::announce(RunEvent::Kind kind, std::string detail) const {
    log_subscription_event(link, kind, detail);
    if (options.on_event) options.on_event({kind, link.replication.name, link.target.name, std::move(detail)});
}

Session::Session(LinkContext& context, std::stop_token stop)
    : context_(context),
      link_(context.link),
      stop_(std::move(stop)),
      history_(history_of(link_.replication.source)),
      parameters_(link_.target.parameters),
      selection_(link_.replication.rules, link_.replication.source.only_schema()),
      hooks_(link_.hook_context()),
      passage_(junction_, uses_latest(link_.replication.rules)) {}

Session::~Session() {
    if (!copier_) return;
    copier_.reset();
    // Or a long copy would be given up at its second lost connection.
    if (count_copied_ranges() > ranges_at_start_) context_.has_progressed = true;
}

size_t Session::count_copied_ranges() const {
    size_t count = 0;
    for (const ReplicatedTable* table : copying_) count += table->copied_ranges.size();
    return count;
}

Source& Session::source() {
    if (!source_) {
        source_ = open_source(link_.replication.source);
        source_->interrupt_on(stop_);
    }
    return *source_;
}

Session::Outcome Session::run() {
    const std::stop_callback on_stop(stop_, [this] { context_.head.wake(); });
    const Stage only = context_.options.only;
    if (context_.options.until && !context_.until && !(only == Stage::apply && is_once())) {
        context_.until = source().locate(*context_.options.until);
    }
    open_target();
    require_conflict_keeper(link_, *target_);
    if (const Position furthest = furthest_lane(link_, *target_);
        !furthest.empty() && context_.until && !is_once() && !history_.contains(*context_.until, furthest)) {
        refuse_within_lanes(link_, *target_, furthest, "an earlier --until");
    }
    roster_->retire_unselected(*target_);
    plan();
    // An idle connection would only time out.
    source_.reset();
    context_.has_connected = context_.has_contact = true;
    if (snapshot_ && (context_.turn != nullptr || !context_.options.until) && only == Stage::all) {
        seeding_.await_way_back(*roster_, *target_, context_.turn, stop_);
        roster_->mark_cycles();
    }
    junction_.disconnect();
    if (seeding_.has_deferred()) next_look_at_routes_ = Clock::now();
    // The way back is following the new tables already, and what it takes from them must have versions here too.
    if (snapshot_ && junction_.has_way_back()) desk_.open(*roster_, *target_);
    if (snapshot_) start_copy();

    for (;;) {
        // A chain of cascades is followed through the target's rows, so none of its tables may run ahead of another.
        const auto spans_the_copy = [](const CascadeLink& link) {
            return link.from->state.phase != link.to->state.phase;
        };
        const bool streams_meanwhile = only != Stage::sync && !roster_->in_phase(Phase::streaming).empty() &&
                                       std::ranges::none_of(cascade_links(*roster_), spans_the_copy);
        while (copier_ && !streams_meanwhile) {
            const uint32_t ticket = context_.head.ticket();
            if (stop_.stop_requested()) return Outcome::done;
            if (copier_->finished()) {
                join_copied();
            } else if (desk_.is_due()) {
                desk_.tend(false);
            } else {
                // Capture wakes the head all the time, and has nothing for us yet.
                if (context_.head.wait(ticket, kLongestWait)) std::this_thread::sleep_for(5ms);
            }
        }
        desk_.open(*roster_, *target_);
        if (only == Stage::sync) {
            if (roster_->sync_points().empty() && is_in_step()) throw_problems(restore_constraints(*target_));
            holdback_.throw_if_any();
            return Outcome::done;
        }
        if (wants_intake_ && !copier_) return Outcome::again;
        if (const auto outcome = stream()) return *outcome;
        join_copied();
    }
}

void Session::open_target() {
    target_.reset();
    target_ = link_.open_target();
    try {
        target_->lock();
    } catch (const Error& error) {
        // The server may not have noticed yet that our own earlier connection is gone.
        if (context_.has_connected) throw TransientError(error.what(), error.remedy());
        throw;
    }
    const Recovery recovery = target_->read_recovery();
    roster_ = std::make_unique<Roster>(recovery, selection_, history_);
    skips_ = SkipRecord::read(recovery);
    junction_.read_target();
    roster_->in_cycle = [this](const auto&... tables) { return junction_.in_cycle(tables...); };
}

bool Session::awaits_renames(std::span<const TableName> selected, std::span<const TableName> newcomers) {
    if (newcomers.empty() || context_.capture == nullptr || !roster_->in_phase(Phase::copying).empty()) return false;
    const size_t still_there = selected.size() - newcomers.size();
    if (std::exchange(context_.has_awaited_renames, false) ||
        still_there == roster_->in_phase(Phase::streaming).size()) {
        return false;
    }
    intake_at_ = context_.until ? *context_.until : source().locate("now");
    return true;
}

bool Session::awaits_lanes(std::span<const TableName> newcomers) {
    const auto starts_anew = [&](const TableName& name) { return has_new_start(*roster_, name); };
    if (std::ranges::none_of(newcomers, starts_anew) || roster_->in_phase(Phase::streaming).empty()) return false;
    intake_at_ = furthest_lane(link_, *target_);
    return !intake_at_.empty();
}

void Session::report_holdback() {
    const std::string report = holdback_.report();
    for (const TableName& name : holdback_.tables()) context_.progress.set_table_phase(name, "held_back");
    context_.progress.with([&](Progress::State& state) { state.status.last_error = report; });
    // A run that ends says so then.
    if (std::exchange(context_.holdback_report, report) != report && !report.empty() && !context_.options.until)
        log::warning("{}: {}", link_.label(), report);
}

bool Session::take_aside() {
    for (const std::string& aside : trail::list_asides(link_.trail_folder(), link_.id())) {
        const std::vector<uint64_t> segments = trail::list_segments(aside);
        if (!context_.trail_is_damaged && !roster_->in_phase(Phase::streaming).empty() &&
            trail::reaches_back_to(aside, history_, roster_->position())) {
            roster_->map_known(target_->name_rules());
            trail::Segment last(trail::segment_path(aside, segments.back()), O_RDONLY);
            const trail::SegmentEnd end = trail::find_end(last, history_);
            const auto is_held = [&](const trail::Need& need) {
                return !roster_->find(need.definition.table->name)->in_phase(Phase::streaming) ||
                       end.plan.find_cover(history_, link_.id(), need) != nullptr;
            };
            if (!history_.contains(roster_->position(), end.position) &&
                std::ranges::all_of(roster_->needs(), is_held)) {
                aside_head_.emplace(aside_ = aside);
                next_survey_ = Clock::time_point::max();
                context_.capture->excuse(link_.id());
                return true;
            }
        }
        trail::remove_aside(aside);
    }
    return false;
}

void Session::start_tables(std::span<const TableName> newcomers, std::optional<Capture::Pause>& pause) {
    const bool is_shared = context_.capture != nullptr && context_.trail_readers.size() > 1;
    if (context_.capture != nullptr && !is_shared) pause.emplace(*context_.capture, stop_);
    hold_.take(source(), roster_->needs(), roster_->position(), newcomers);
    try {
        if (is_shared && !newcomers.empty()) reserve(newcomers);
        snapshot_ = take_in(newcomers, *roster_, source(), *target_, history_, link_.replication.source, seeding_,
                            is_once() ? std::nullopt : context_.until);
    } catch (...) {
        seeding_.abandon_intake();
        if (is_shared && roster_->needs().empty()) trail::drop_hold(link_.trail_folder(), link_.id());
        throw;
    }
    seeding_.end_intake();
    junction_.publish(*roster_, *target_);
    if (junction_.take_over(*roster_, *target_)) context_.direct_from = Clock::now() + Junction::kHandoverNotice;
    if (context_.turn == nullptr) return;
    if (!newcomers.empty()) context_.turn->has_written = context_.turn->has_started = true;
    context_.turn->is_waiting = seeding_.has_deferred();
}

void Session::reserve(std::span<const TableName> newcomers) {
    Capture::Pause pause(*context_.capture, stop_);
    const std::vector<Definition> definitions = definitions_at_start(*roster_, source(), newcomers);
    const std::vector<TableMapping> mappings = roster_->map(definitions, target_->name_rules());
    std::vector<trail::Need> needs = roster_->needs();
    std::erase_if(needs, [](const trail::Need& need) { return need.columns.empty(); });
    for (size_t i = 0; i < definitions.size(); ++i)
        needs.push_back({definitions[i], mappings[i].columns, !mappings[i].rules->columns});
    demand(pause, std::move(needs));
}

void Session::plan() {
    if (context_.capture != nullptr && take_aside()) return;
    const auto requests = context_.doom ? std::vector<std::string>() : take_resync_requests(link_, *roster_, *target_);
    std::optional<Capture::Pause> pause;
    std::vector<TableName> newcomers;
    bool surveyed = false;
    const bool starts_afresh = roster_->in_phase(Phase::streaming).empty();
    try {
        if (context_.options.only != Stage::apply && !context_.doom) {
            junction_.read_source();
            const std::vector<TableName> selected = seeding_.selected_at(*roster_, source(), *target_);
            context_.has_contact = true;
            require_own_tables(link_, selected);
            holdback_.survey(source(), *roster_, selected);
            require_lanes_in_history(link_, *roster_, *target_, source(), !context_.trail_is_damaged, stop_);
            newcomers = roster_->newcomers(selected);
            give_up_older_children(*roster_, *target_, history_, selected, newcomers, [&](const Position& start) {
                return !context_.trail_is_damaged && trail::reaches_back_to(link_.trail_folder(), history_, start);
            });
            // A new name beside a vanished one may be a rename, which the stream will make in its turn.
            if (awaits_renames(selected, newcomers) || awaits_lanes(newcomers)) newcomers.clear();
            holdback_.leave_out(newcomers);
            give_up_lost_children(*roster_, *target_, selected, newcomers);
            start_tables(newcomers, pause);
            backlog_end_ = context_.until ? *context_.until : source().locate("now");
            surveyed = true;
        }
    } catch (const NotYet&) {
        // Whoever we wait for may wait to hear of us.
        junction_.publish(*roster_, *target_);
        throw;
    } catch (const TransientError& error) {
        if (context_.options.until || context_.capture == nullptr || roster_->in_phase(Phase::streaming).empty()) throw;
        // The tables that stream need neither the source nor a snapshot to take what the trail has.
        log::warning("{}: {}; going on with the tables that are already copied", link_.label(), error.what());
        next_survey_ = Clock::now() + link_.replication.source.parameters.duration("retry_max_delay");
        open_target();
    }
    if (!surveyed) roster_->map_known(target_->name_rules());
    if (!next_survey_ && intake_at_.empty()) clear_resync_requests(requests);
    for (const Finding& finding : context_.has_connected ? std::vector<Finding>() : roster_->hook_warnings()) {
        log::warning("{}: {}\n  {}", link_.label(), finding.message, link_.with_command(finding.fix));
    }

    if (roster_->needs().empty() && surveyed) {
        if (context_.options.until && (context_.turn == nullptr || !context_.turn->patient))
            log::warning("{}: no table of the source is selected", link_.label());
        roster_->commit(*target_, source().locate("now"));
    }
    if (surveyed && starts_afresh && !context_.options.until) {
        // The stream begins after the tables were listed, and would never show one that was created in between.
        std::vector<TableName> selected = seeding_.selected_at(*roster_, source(), *target_);
        holdback_.leave_out(selected);
        wants_intake_ = std::ranges::any_of(selected, [&](const TableName& name) { return !roster_->is_in_use(name); });
    }
    context_.progress.with([&](Progress::State& state) {
        std::map<std::string, TableStatus> tables;
        for (const auto& [name, table] : roster_->tables()) {
            if (table.mapping.source) tables[name.text()] = state.tables[name.text()];
        }
        state.tables = std::move(tables);
        state.position = roster_->position();
        state.synced = false;
    });
    report_holdback();

    if (context_.capture != nullptr) {
        if (!pause) pause.emplace(*context_.capture, stop_);
        demand(*pause, roster_->needs());
    } else if (context_.options.only == Stage::apply) {
        await_trail();
    }
}

void Session::demand(Capture::Pause& pause, std::vector<trail::Need> needs) {
    for (trail::Need& need : needs) need.unwanted_origin = junction_.unwanted_origin();
    Capture::Demand demand{.needs = std::move(needs), .anew = std::exchange(context_.trail_is_damaged, false)};
    const bool position_counts = demand.needs.empty() || !roster_->in_phase(Phase::streaming).empty();
    std::vector<Position> starts{position_counts ? roster_->position() : Position()};
    for (const trail::Need& need : demand.needs) starts.push_back(need.definition.as_of);
    demand.from = earliest(history_, starts);

    if (context_.until) {
        std::vector<Position> ends{*context_.until};
        if (is_once()) {
            // A target is equal to the source only once the stream has passed every Sync Point.
            ends = roster_->sync_points();
            if (snapshot_) ends.push_back(snapshot_->definitions().front().as_of);
            std::erase_if(ends, [&](const Position& point) { return !history_.contains(point, *context_.until); });
            ends.push_back(*context_.until);
        }
        goal_ = demand.goal = latest(history_, ends);
    }
    // A log that is gone must stop this link alone, and before it has cost the others their trail.
    if (!demand.from.empty() && history_.hold_of(demand.from).empty() && pause.would_discard(link_.id(), demand)) {
        const std::string folder = link_.trail_folder();
        if (!trail::reaches_back_to(folder, history_, demand.from)) trail::drop_hold(folder, link_.id());
        require_log_from(source(), demand.from, stop_);
    }
    pause.require(link_.id(), std::move(demand));
}

void Session::await_trail() {
    if (roster_->in_phase(Phase::streaming).empty()) {
        throw Error("no table has been copied yet, so there is nothing to apply changes to",
                    fmt::format("first run:  tailrace run {} --only sync", link_.topology.call));
    }
    for (const Phase phase : {Phase::stale, Phase::copying}) {
        for (const ReplicatedTable* table : roster_->in_phase(phase)) {
            log::warning("{}: {} is left out until it has been copied", link_.label(), table->name().text());
        }
    }
    const std::string folder = link_.trail_folder();
    while (context_.head.end().segment == 0 || trail::list_segments(folder).empty()) {
        if (context_.options.until) throw Error(fmt::format("there is no trail in {}", folder), start_capture(link_));
        if (stop_.stop_requested()) throw Stopped();
        context_.head.wait(context_.head.ticket(), kQuiet);
    }
    trail::hold_segments(folder, link_.id(), 0);
    const trail::Place end = context_.head.end();
    const trail::Plan plan(trail::Segment(trail::segment_path(folder, end.segment), O_RDONLY).header().plan);
    for (const trail::Need& need : roster_->needs()) {
        require_in_trail(plan, need);
    }
    if (is_once()) last_place_ = end;
}

void Session::require_in_trail(const trail::Plan& plan, const trail::Need& need) const {
    const TableName& name = need.definition.table->name;
    if (roster_->find(name)->in_phase(Phase::streaming) && plan.find_cover(history_, link_.id(), need) == nullptr) {
        throw Error(fmt::format("the trail in {} does not have the changes to {}", link_.trail_folder(), name.text()),
                    start_capture(link_));
    }
}

/// The capturing process may have been restarted with a script that leaves a table out.
void Session::check_segment(const trail::SegmentHeader& header) {
    const trail::Plan plan(header.plan);
    for (const trail::Need& need : roster_->needs()) {
        if (!history_.contains(header.start, need.definition.as_of)) continue;
        require_in_trail(plan, {{.table = need.definition.table, .as_of = header.start}});
    }
}

void Session::start_copy() {
    copying_ = roster_->in_phase(Phase::copying);
    ranges_at_start_ = count_copied_ranges();
    Progress& progress = context_.progress;
    progress.with([&](Progress::State& state) {
        state.status.phase = "syncing";
        for (const ReplicatedTable* table : copying_) {
            const Split& split = table->state.split;
            state.tables[table->name().text()] = {
                .phase = "waiting",
                .copied = split.estimated_rows * table->copied_ranges.size() / split.range_count(),
                .estimated_rows = split.estimated_rows};
        }
    });
    log::info("{}: copying {} as of {}", link_.label(),
              copying_.size() == 1 ? copying_[0]->name().text() : fmt::format("{} tables", copying_.size()),
              history_.describe(snapshot_->definitions().front().as_of));
    context_.announce(RunEvent::Kind::sync_started);
    copy_started_ = Clock::now();
    fire(Event::before_sync);
    if (link_.replication.rules.events.contains(Event::before_sync)) roster_->commit(*target_, roster_->position());

    Copier::Listener listener{.on_rows =
                                  [&](const TableName& name, uint64_t rows, uint64_t converted) {
                                      progress.with([&](Progress::State& state) {
                                          TableStatus& table = state.tables[name.text()];
                                          table.phase = "copying";
                                          table.copied += rows;
                                          table.converted += converted;
                                      });
                                  },
                              .on_indexing = [&](const TableName& name) { progress.set_table_phase(name, "indexing"); },
                              .on_copied =
                                  [&](const TableName& name) {
                                      progress.set_table_phase(name, "catching_up");
                                      context_.announce(RunEvent::Kind::table_copied, name.text());
                                  },
                              .on_end = [&] { context_.head.wake(); }};
    copier_ =
        std::make_unique<Copier>(std::move(snapshot_), *target_, copying_, link_.hook_context(), roster_->routed(),
                                 link_.replication.source.parameters.number("sync_rate"), std::move(listener));
}

void Session::fire(Event sync_event) {
    EventFacts facts;
    for (const ReplicatedTable* table : copying_) facts.tables.push_back(table->name().text());
    hooks_.fire(sync_event, facts);
    hooks_.fire_in_target(sync_event, facts, *target_);
}

void Session::join_copied() {
    copier_.reset();
    fire(Event::after_sync);
    // What replaces a table's rows comes from the source itself, whatever came through it last.
    if (const Route& route = junction_.own(); junction_.is_known() && !route.to.empty())
        target_->begin({.position = roster_->position(),
                        .time = junction_.source_facts().now,
                        .origin = route.from,
                        .destination = route.to});
    roster_->join(*target_, copying_);
    junction_.publish(*roster_, *target_);
    context_.has_progressed = true;
    const uint64_t rows = context_.progress.with([&](Progress::State& state) {
        state.position = roster_->position();
        uint64_t total = 0;
        for (const ReplicatedTable* table : copying_) total += state.tables[table->name().text()].copied;
        return total;
    });
    log::info("{}: copied {} rows in {:.1f} s", link_.label(), rows,
              std::chrono::duration<double>(Clock::now() - copy_started_).count());
}

}  // namespace tailrace
