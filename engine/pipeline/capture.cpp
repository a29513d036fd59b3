#include "pipeline/capture.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "connectors/connectors.hpp"
#include "connectors/odbc_sources.hpp"
#include "model/definition.hpp"
#include "model/log.hpp"
#include "pipeline/backoff.hpp"
#include "pipeline/log_hold.hpp"
#include "trail/aside.hpp"

namespace tailrace {
namespace {

using namespace std::chrono_literals;

/// How long a round waits for readers that have not spoken. One that is later only costs another round.
constexpr auto kRoundPatience = 2s;
/// A full trail is worth a warning once no reader has made room for this long.
constexpr auto kFullPatience = 5s;
/// Past this share of the disk limit a target is far behind, and the source may purge what only the trail has.
constexpr uint64_t kFarBehindShare = 16;

Position start_of(const History& history, const Capture::Demand& demand) {
    std::vector<Position> positions{demand.from};
    for (const trail::Need& need : demand.needs) {
        if (demand.from.empty()) positions.push_back(need.definition.as_of);
    }
    return earliest(history, positions);
}

}  // namespace

void require_log_from(Source& source, const Position& position, const std::stop_token& stop) {
    // A stream that ends where it starts takes nothing.
    IgnoringSink discard;
    source.stream({position, position}, discard, stop);
    if (stop.stop_requested()) throw Stopped();
}

Capture::Pause::Pause(Capture& capture, const std::stop_token& stop) : capture_(capture), stop_(stop) {
    std::unique_lock lock(capture.mutex_);
    ++capture.pauses_;
    capture.interrupt_.request_stop();
    capture.changed_.notify_all();
    if (!capture.changed_.wait(lock, stop, [&] { return !capture.busy_; }) || !capture.writer_) {
        --capture.pauses_;
        capture.changed_.notify_all();
        if (capture.failure_ && !capture.writer_) std::rethrow_exception(capture.failure_);
        throw Stopped();
    }
    held_ = true;
}

Capture::Pause::~Pause() {
    if (!held_) return;
    const std::scoped_lock lock(capture_.mutex_);
    --capture_.pauses_;
    capture_.changed_.notify_all();
}

std::vector<trail::Need> Capture::Pause::needs_of(const std::string& reader) const {
    return capture_.writer_->plan().needs_of(reader);
}

bool Capture::Pause::would_discard(const std::string& reader, const Demand& demand) const {
    trail::Plan plan = capture_.writer_->plan();
    return capture_.writer_->started() && !capture_.fit(plan, reader, demand);
}

void Capture::Pause::require(const std::string& reader, Demand demand) {
    trail::hold_segments(capture_.settings_.folder, reader, 0);
    std::unique_lock lock(capture_.mutex_);
    capture_.goals_[reader] = demand.goal;
    capture_.demands_[reader] = std::move(demand);
    capture_.awaited_.erase(reader);
    capture_.wanted_ = true;
    held_ = false;
    --capture_.pauses_;
    capture_.changed_.notify_all();
    const uint64_t round = capture_.round_;
    if (!capture_.changed_.wait(lock, stop_, [&] { return capture_.round_ != round; })) throw Stopped();
    if (capture_.failure_ && capture_.trail_withdrawn_) std::rethrow_exception(capture_.failure_);
}

Capture::Capture(Settings settings)
    : settings_(std::move(settings)),
      history_(history_of(settings_.source)),
      head_(settings_.folder),
      running_(settings_.running),
      awaited_(settings_.running),
      thread_([this](const std::stop_token& stop) { work(stop); }) {}

void Capture::excuse(const std::string& reader) {
    const std::scoped_lock lock(mutex_);
    awaited_.erase(reader);
    changed_.notify_all();
}

void Capture::leave(const std::string& reader) {
    const std::scoped_lock lock(mutex_);
    running_.erase(reader);
    awaited_.erase(reader);
    if (running_.empty()) interrupt_.request_stop();
    changed_.notify_all();
}

bool Capture::has_reached(const Position& goal) const {
    const std::scoped_lock lock(mutex_);
    return !reached_.empty() && history_.contains(reached_, goal);
}

std::exception_ptr Capture::failure() const {
    const std::scoped_lock lock(mutex_);
    return failure_;
}

Capture::Status Capture::status() const {
    const std::scoped_lock lock(mutex_);
    return status_;
}

void Capture::open_trail(const std::stop_token& stop) {
    const Parameters& parameters = settings_.source.parameters;
    if (!lock_.emplace(trail::lock_path(settings_.folder), O_RDWR | O_CREAT)
             .lock(parameters.duration("lock_timeout"), stop)) {
        throw Error(fmt::format("another process is already capturing into {}", settings_.folder),
                    "stop it, read its trail with --only apply, or give this run its own --state folder");
    }
    trail::keep_asides_of(settings_.folder, settings_.readers);
    writer_ = std::make_unique<trail::Writer>(
        trail::Writer::Settings{settings_.folder, odbc::kind_of(settings_.source),
                                parameters.number("trail_segment_size"), [this] { on_publish(); }},
        head_, history_);
}

void Capture::work(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] {
        const std::scoped_lock lock(mutex_);
        interrupt_.request_stop();
    });
    std::unique_lock lock(mutex_, std::defer_lock);
    // Runs `action` outside the lock, with readers that want a pause kept waiting.
    const auto while_busy = [&](const auto& action) {
        std::exception_ptr failure;
        try {
            action();
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        busy_ = false;
        failure_ = failure;
        if (writer_) status_.end = writer_->end();
        changed_.notify_all();
        head_.wake();
        return !failure;
    };
    if (!while_busy([&] { open_trail(stop); })) return;

    while (await_round(lock, stop)) {
        std::optional<Position> until;
        failure_ = nullptr;
        try {
            if (!settle_round()) continue;
            std::vector<Position> goals;
            goals.reserve(goals_.size());
            for (const auto& [reader, goal] : goals_) goals.push_back(goal);
            if (settings_.bounded) until = latest(history_, goals);
        } catch (...) {
            failure_ = std::current_exception();
        }
        demands_.clear();
        ++round_;
        changed_.notify_all();
        if (failure_ || !writer_->started() || until == Position()) {
            wanted_ = false;
            continue;
        }

        busy_ = true;
        interrupt_ = {};
        const std::stop_token interrupt = interrupt_.get_token();
        lock.unlock();
        const bool sound = while_busy([&] { stream_with_retries(until, interrupt); });
        wanted_ = sound && interrupt.stop_requested();
        if (sound && !wanted_) reached_ = until.value_or("");
        if (ended_source_) await_readers(lock, stop);
    }
    if (failure_ || !status_.trouble.empty()) return;
    lock.unlock();
    release_at_end();
}

void Capture::await_readers(std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
    changed_.wait(lock, stop, [&] { return running_.empty() || pauses_ > 0 || wanted_; });
    const bool have_left = running_.empty() && !failure_;
    lock.unlock();
    if (have_left) release_at_end();
    ended_source_.reset();
    lock.lock();
}

bool Capture::await_round(std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
    const auto ready = [&] { return wanted_ && pauses_ == 0 && !running_.empty(); };
    while (changed_.wait(lock, stop, ready)) {
        // With nothing asked yet, streaming could only run into a gap that a reader is about to step over.
        changed_.wait_for(lock, stop, kRoundPatience, [&] { return awaited_.empty() || !ready(); });
        if (stop.stop_requested()) return false;
        if (ready() && (awaited_.empty() || !demands_.empty())) return true;
    }
    return false;
}

bool Capture::fit(trail::Plan& plan, const std::string& reader, const Demand& demand) const {
    return !demand.anew && (demand.from.empty() || writer_->reaches_back_to(demand.from)) &&
           plan.set_needs(history_, reader, demand.needs, writer_->end());
}

bool Capture::settle_round() {
    if (demands_.empty()) return true;
    trail::Plan plan = writer_->plan();
    plan.keep_readers(settings_.readers);
    bool fits = writer_->started() && !trail_withdrawn_;
    // If every reader is past the trail's end, the log in between is not needed, and may be gone.
    bool outrun = std::ranges::all_of(settings_.readers, [&](const std::string& reader) {
        return demands_.contains(reader) || !plan.has_reader(reader);
    });
    for (const auto& [reader, demand] : demands_) {
        fits = fits && fit(plan, reader, demand);
        outrun = outrun && fits && !demand.from.empty() && !history_.contains(writer_->end(), demand.from);
    }
    if (fits && !outrun) {
        writer_->set_plan(std::move(plan));
        return true;
    }

    const bool others_are_reading = round_ > 0 && writer_->started() && running_.size() > demands_.size();
    if (!std::exchange(trail_withdrawn_, true) && others_are_reading) {
        awaited_ = running_;
        std::erase_if(awaited_, [&](const std::string& reader) { return demands_.contains(reader); });
        head_.next_generation();
        return false;
    }
    std::vector<Position> starts;
    starts.reserve(demands_.size());
    for (const auto& [reader, demand] : demands_) starts.push_back(start_of(history_, demand));
    plan = {};
    const Position start = provide_for_absent(earliest(history_, starts), plan);
    for (const auto& [reader, demand] : demands_) plan.set_needs(history_, reader, demand.needs, start);
    for (const std::string& reader : settings_.readers) {
        if (!demands_.contains(reader) && !plan.has_reader(reader)) trail::drop_hold(settings_.folder, reader);
    }
    if (!start.empty()) writer_->start_anew(start, std::move(plan));
    trail_withdrawn_ = false;
    reached_.clear();
    synced_.clear();
    status_.end = start;
    return true;
}

Position Capture::provide_for_absent(const Position& start, trail::Plan& plan) {
    const Position& end = writer_->end();
    std::vector<std::string> absent = settings_.readers;
    std::erase_if(absent, [&](const std::string& reader) {
        return demands_.contains(reader) || !writer_->plan().has_reader(reader) ||
               trail::first_held(settings_.folder, reader) == UINT64_MAX;
    });
    if (absent.empty() || start.empty()) return start;
    const bool starts_earlier = history_.contains(end, start);
    if (!starts_earlier && !history_.contains(start, end)) return start;
    try {
        if (!starts_earlier) require_log_from(*open_source(settings_.source), end, {});
    } catch (const TransientError&) {  // NOLINT(bugprone-empty-catch): the stream will try again
    } catch (const Error&) {
        return start;  // The source no longer has its log from there.
    }

    writer_->sync();
    Position first = starts_earlier ? start : end;
    for (const std::string& reader : absent) {
        std::vector<trail::Need> needs = writer_->plan().needs_of(reader);
        std::erase_if(needs, [](const trail::Need& need) { return need.definition.table->columns.empty(); });
        for (trail::Need& need : needs)
            need.definition.as_of = latest(history_, std::array{need.definition.as_of, end});
        plan.set_needs(history_, reader, needs, first);
        trail::set_aside(settings_.folder, reader, head_.end());
    }
    return first;
}

void Capture::stream_with_retries(const std::optional<Position>& until, const std::stop_token& interrupt) {
    const Parameters& parameters = settings_.source.parameters;
    const auto patience = settings_.bounded ? parameters.duration("retry_timeout") : Backoff::kForEver;
    // What is whole stays, whatever ended the stream.
    const auto keep_committed = [&] {
        writer_->abort();
        writer_->idle();
        if (settings_.alone) writer_->sync();
    };
    for (Backoff backoff(parameters); !interrupt.stop_requested();) {
        const Position from = writer_->end();
        const auto started = Backoff::Clock::now();
        try {
            const StreamRequest request{from, until, writer_->plan().captured_tables(), settings_.folder,
                                        [this](uint64_t held_bytes) { return releasable(held_bytes); }};
            std::unique_ptr<Source> source = open_source(settings_.source);
            source->stream(request, *writer_, interrupt);
            if (may_release_ && !interrupt.stop_requested()) ended_source_ = std::move(source);
            keep_committed();
            return;
        } catch (const TransientError& error) {
            keep_committed();
            const bool was_connected = Backoff::Clock::now() - started > 2 * parameters.duration("connect_timeout");
            if (writer_->end() != from || was_connected) backoff.succeeded();
            const auto delay = backoff.failed(patience);
            if (!delay) throw Error(error.what(), error.remedy());
            log::warning("{}; trying again in {:.1f} s", error.what(), std::chrono::duration<double>(*delay).count());
            std::unique_lock lock(mutex_);
            status_.trouble = error.what();
            changed_.wait_for(lock, interrupt, *delay, [] { return false; });
        } catch (const Error&) {
            keep_committed();
            throw;
        }
    }
}

Position Capture::releasable(uint64_t held_bytes) {
    may_release_ = true;
    const auto now = std::chrono::steady_clock::now();
    const bool far_behind = settings_.alone || held_bytes > settings_.source.parameters.number("source_log_limit");
    if (far_behind && synced_ != writer_->end() && now - synced_at_ >= 1s) {
        writer_->idle();
        writer_->sync();
        synced_ = writer_->end();
        synced_at_ = now;
    }
    return releasable_log(settings_.folder, settings_.readers, history_, synced_, writer_->plan());
}

void Capture::release_at_end() {
    if (!may_release_) return;
    try {
        synced_at_ = {};
        const Position allowed = releasable(0);
        // A hold that was made anew has nothing to do with this trail.
        const bool is_other_hold = !allowed.empty() && !writer_->end().empty() &&
                                   history_.hold_of(allowed) != history_.hold_of(writer_->end());
        if (allowed.empty() || is_other_hold) return;
        may_release_ = false;
        const std::unique_ptr<Source> source = ended_source_ ? std::move(ended_source_) : open_source(settings_.source);
        source->keeper()->release(earliest(history_, std::array{allowed, writer_->end()}));
    } catch (const Error& error) {
        log::warning("{}; the source keeps its log until the next run", error.what());
    }
}

void Capture::on_publish() {
    std::unique_lock lock(mutex_);
    status_.end = writer_->end();
    status_.trouble.clear();
    const std::stop_token interrupt = interrupt_.get_token();
    lock.unlock();
    if (std::exchange(measured_segment_, head_.end().segment) == head_.end().segment) return;

    const uint64_t limit = settings_.source.parameters.number("trail_disk_limit");
    if (settings_.alone || trail::bytes_on_disk(settings_.folder) > limit / kFarBehindShare) writer_->sync();
    wait_for_room(interrupt);
}

void Capture::wait_for_room(const std::stop_token& interrupt) {
    const Parameters& parameters = settings_.source.parameters;
    const auto is_full = [&] {
        return trail::bytes_on_disk(settings_.folder) > parameters.number("trail_disk_limit") &&
               trail::list_segments(settings_.folder).size() > 1;
    };
    const auto started = std::chrono::steady_clock::now();
    for (bool has_warned = false; is_full() && !interrupt.stop_requested(); std::this_thread::sleep_for(25ms)) {
        const std::vector<std::string> slowest = trail::slowest_readers(settings_.folder, settings_.readers);
        const std::string hindrance =
            fmt::format("the trail of {} is at trail_disk_limit, and capture waits for {} to apply it",
                        settings_.source.name, slowest.empty() ? "a target" : slowest.front());
        const auto waited = std::chrono::steady_clock::now() - started;
        const std::scoped_lock lock(mutex_);
        const auto is_elsewhere = [&](const std::string& reader) { return !running_.contains(reader); };
        if (settings_.bounded && waited >= parameters.duration("retry_timeout") &&
            (settings_.alone || std::ranges::any_of(slowest, is_elsewhere))) {
            throw Error(hindrance, "run that replication, take it out of the script, or raise trail_disk_limit");
        }
        if (waited >= kFullPatience && !std::exchange(has_warned, true)) log::warning("{}", hindrance);
        status_.hindrance = hindrance;
    }
    const std::scoped_lock lock(mutex_);
    status_.hindrance.clear();
}

}  // namespace tailrace
