// A truncation or a schema change is a barrier: it is in every partition of its topic. A lane that comes to it commits,
// with a mark that says so, and leaves that topic alone. Whichever lane finds that all are there makes the change.
#include "pipeline/group/lane.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>

#include "connectors/kafka/tombstone_watch.hpp"
#include "model/log.hpp"
#include "model/mode.hpp"
#include "model/paced_target.hpp"
#include "model/scheme_options.hpp"
#include "pipeline/backoff.hpp"
#include "pipeline/conflict_desk.hpp"
#include "pipeline/group/shared_tables.hpp"
#include "transform/conflict_rules.hpp"

namespace tailrace::group {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using formats::Event;
using kafka::Mark;
using kafka::Message;

uint32_t hash_of(const kafka::Barrier& barrier) {
    return crc32_z(0, reinterpret_cast<const unsigned char*>(barrier.id.data()), barrier.id.size()) | 1U;
}

/// One connection's worth of a lane's work.
class LaneSession final : private MappedSink, private Witness {
public:
    /// `doom` is the failure of a message, before which all is to be committed.
    LaneSession(Commons& commons, int number, std::stop_token stop, const std::optional<TransactionError>& doom)
        : commons_(commons),
          link_(commons.context.link),
          number_(number),
          stop_(std::move(stop)),
          doom_(doom),
          hooks_(link_.hook_context()),
          tables_(link_, stop_),
          consumer_(commons.settings, kafka::Consumer::Isolation::committed, 100ms),
          reader_(commons.settings),
          target_(lock_lane(link_, number, stop_)),
          committed_(target_->read_recovery().position),
          offsets_(kafka::Offsets::parse(committed_)),
          writing_(commons.writing, std::defer_lock) {
        const std::string cluster = consumer_.cluster_id();
        if (!offsets_.cluster.empty() && offsets_.cluster != cluster) {
            throw Error("the target's offsets are those of another Kafka cluster",
                        "correct the URL, or give the replication a new name and `existing truncate`");
        }
        offsets_.cluster = cluster;
        follow_conflict_rules();
        // The script may have come to select them.
        for (auto& [partition, mark] : offsets_.marks) mark.ignored = false;
        commons_.note_applied(offsets_);
    }

    void run(Backoff& backoff) {
        constexpr auto kLook = 100ms;
        const auto interval = link_.target.parameters.duration("commit_interval");
        for (Clock::time_point next_look; !stop_.stop_requested();) {
            const bool is_paused = commons_.context.paused;
            if (is_paused) sleep_unless_stopped(kLook, stop_);
            const Message message = is_paused ? Message() : consumer_.next(has_changes_ ? 2ms : kLook);
            if (message) take(message);
            const auto now = Clock::now();
            const bool is_due = !message || (has_changes_ && (now - opened_ >= interval || target_->has_full_batch()));
            if (is_due && (commons_.context.until || !is_gathering(*target_)) && commit()) backoff.succeeded();
            if (now < next_look) continue;
            next_look = now + kLook;
            start_new_topics();
            look_at_barriers();
            renew_watches();
        }
        renew_watches();
        commit();
    }

private:
    /// One partition of one topic.
    struct Stream {
        kafka::Partition partition;
        Mark* mark = nullptr;
        bool is_reading = false;
        kafka::ShapePtr shape;
        TableMapping mapping;
        std::unique_ptr<RowTransform> transform;
        /// By Op, since the last commit.
        std::array<uint64_t, 3> counts{};
        /// The key of the last delete, until its tombstone.
        std::string deleted;
        std::optional<kafka::TombstoneWatch> tombstones;

        struct Wait {
            kafka::Barrier barrier;
            kafka::ShapePtr shape;
            int64_t time = 0;
        };
        std::optional<Wait> wait;
    };

    void follow_conflict_rules() {
        const Rules& rules = link_.replication.rules;
        if (!has_conflict_rules(rules)) return;
        require_conflict_keeper(link_, *target_);
        if (uses_latest(rules)) {
            throw UsageError("`conflict ... latest` does not work with a Kafka source",
                             "settle by a column of the rows:  conflict all maximum COLUMN");
        }
        target_->conflict_keeper()->join(
            {.hooks = &hooks_, .witness = this, .has_rules = true, .has_other_lanes = true});
    }

    void tell(Reach /*reach*/, const std::function<void(const LocalWrite&)>& /*consume*/) override {}
    std::map<std::string, std::string> take_records() override { return {}; }
    void committed(const std::map<TableName, uint64_t>& conflicts) override {
        commons_.context.progress.with([&](Progress::State& state) {
            for (const auto& [table, count] : conflicts) state.tables[table.text()].conflicts += count;
        });
    }

    void start_new_topics() {
        std::vector<std::string> added;
        {
            const std::scoped_lock lock(commons_.mutex);
            for (const auto& [topic, partitions] : commons_.topics) {
                if (partitions > number_ && !streams_.contains(topic)) added.push_back(topic);
            }
        }
        for (const std::string& topic : added) {
            Stream& stream = streams_[topic];
            stream.partition = {topic, number_};
            stream.mark = &offsets_.marks[stream.partition];
            start(stream);
        }
    }

    void start(Stream& stream) {
        Mark& mark = *stream.mark;
        const auto& [topic, number] = stream.partition;
        const auto [first, end] = consumer_.extent(topic, number);
        if (mark.next < first) {
            kafka::Consumer other(commons_.settings);
            const kafka::ShapePtr shape = reader_.any_shape(other, topic);
            mark.ignored = shape && !tables_.selects(shape->table->name);
            if (mark.ignored) return;
        }
        const Rules& rules = link_.replication.rules;
        if (mark.next == 0 && rules.defaults.start) mark.next = first;
        if (mark.next < first) {
            throw Error(fmt::format("messages were deleted unread: {} is next, and the partition now starts at {}",
                                    stream.partition.at(mark.next), first),
                        mark.next == 0
                            ? "to take only what is left, add to the replication:  start earliest"
                            : "give the topic a longer retention; then give the replication a new name, "
                              "`existing truncate` and `start earliest`, and copy the table again at the publisher");
        }
        if (mark.next > end) refuse_other_topic(stream);
        if (const auto life = kafka::tombstone_life(consumer_, topic, mark))
            stream.tombstones.emplace(consumer_, stream.partition, mark, *life);
        consumer_.start(topic, number, mark.last >= first ? mark.last : mark.next);
        stream.is_reading = true;
    }

    void renew_watches() {
        for (auto& [topic, stream] : streams_) {
            if (stream.tombstones && stream.is_reading) stream.tombstones->renew();
        }
    }

    void stop_reading(Stream& stream) {
        consumer_.stop(stream.partition.topic, number_);
        stream.is_reading = false;
    }

    [[noreturn]] static void refuse_other_topic(const Stream& stream) {
        throw Error(
            fmt::format("{} is not the topic that was applied up to offset {}: it was made anew, or lost messages",
                        stream.partition.topic, stream.mark->next),
            "give the replication a new name and `existing truncate`");
    }

    void take(const Message& message) {
        Stream& stream = streams_.find(message.topic())->second;
        Mark& mark = *stream.mark;
        if (!stream.is_reading) return;
        if (message.is_end() && stream.tombstones) stream.tombstones->require_whole(message.offset());
        if (message.is_end()) {
            mark.next = std::max(mark.next, message.offset());
            return;
        }
        if (message.offset() < mark.next) {
            if (message.offset() == mark.last && message.time() != mark.last_time) refuse_other_topic(stream);
            return;
        }
        // A tombstone comes right after its delete, unless compaction has taken that and left it to stand in.
        const bool stands_in = mark.next != 0 && message.offset() > mark.next && message.key() != stream.deleted;
        if (!message.is_tombstone() || stands_in) {
            if (!take_event(stream, message)) return;
        } else if (stream.tombstones) {
            stream.tombstones->require_whole(message.offset());
        }
        if (message.is_tombstone()) stream.deleted.clear();
        mark.pass(message.offset(), message.time());
    }

    /// Returns whether the message is behind us.
    bool take_event(Stream& stream, const Message& message) {
        position_.clear();
        fmt::format_to(position_.out(), "{}/{}@{}", stream.partition.topic, number_, message.offset() + 1);
        if (doom_ && doom_->transaction() == position_.view()) {
            commit();
            throw Error(doom_->what(), doom_->remedy());
        }
        const kafka::Reader::Reading reading = reader_.read(stream.partition, message);
        if (reading.shape != stream.shape && !tables_.selects(reading.shape->table->name)) {
            stream.mark->ignored = true;
            stop_reading(stream);
            return false;
        }
        if (stream.tombstones) stream.tombstones->require_whole(message.offset());
        if (reading.barrier) {
            arrive(stream, message, {*reading.barrier, reading.shape, reading.event.stamp.time});
            return false;
        }
        if (reading.shape != stream.shape) attach(stream, reading.shape);
        apply_event(stream, reading.event);
        if (reading.event.kind == Event::Kind::remove) {
            stream.deleted = message.key();
        } else if (message.key() == stream.deleted) {
            stream.deleted.clear();
        }
        return true;
    }

    void attach(Stream& stream, const kafka::ShapePtr& shape) {
        commit();
        stream.transform.reset();
        stream.shape = shape;
        stream.mapping = tables_.map(*shape);
        const Mode& mode = mode_of(*stream.mapping.target);
        if ((mode.keeps_changes() || mode.error_prefix) && consumer_.partition_count(stream.partition.topic) > 1) {
            throw UsageError(
                fmt::format("the mode of {} numbers its changes in one sequence, and its topic has several "
                            "partitions",
                            shape->table->name.text()),
                "publish it to a topic of one partition");
        }
        tables_.provide(stream.partition.topic, *shape);
        stream.transform = make_transform(stream.mapping, hooks_);
        target_->attach({&stream.mapping.target, 1});
        commons_.context.progress.set_table_phase(shape->table->name, "streaming");
    }

    void apply_event(Stream& stream, const Event& event) {
        const Op op = event.kind == Event::Kind::copy ? Op::insert : static_cast<Op>(event.kind);
        if (stream.mapping.rules->hooks.skip.has(op)) return;
        std::swap(position_, transaction_position_);
        transaction_id_ = event.stamp.transaction;
        transaction_ = {transaction_position_.view(), transaction_id_, event.stamp.time};
        if (!std::exchange(has_changes_, true)) {
            if (link_.target.scheme == "sqlite") writing_.lock();
            opened_ = Clock::now();
            commons_.context.progress.with([&](Progress::State& state) { state.behind_since = transaction_.time; });
            fire(tailrace::Event::before_batch);
        }
        target_->begin(transaction_);
        fire(tailrace::Event::before_transaction);
        current_ = &stream;
        stream.transform->transform({op, event.before, event.after}, &transaction_, *this);
        fire(tailrace::Event::after_transaction);
        ++messages_;
    }

    void apply(const TargetTablePtr& table, const Change& change) override {
        ++current_->counts.at(static_cast<size_t>(change.op));
        target_->apply(table, change);
    }

    TargetTablePtr routed_table(const TableMapping& mapping, const TableName& name) override {
        throw UsageError(fmt::format("a hook of {} sends rows to {}, which does not work with a Kafka source",
                                     mapping.source->name.text(), name.text()),
                         "do that in the replication that publishes the topics");
    }

    void fire(tailrace::Event event) {
        hooks_.fire(event, {&transaction_});
        hooks_.fire_in_target(event, {&transaction_}, *target_);
    }

    /// Returns whether there was anything to commit.
    bool commit() {
        const Position position = offsets_.text();
        if (!has_changes_ && position == committed_) return false;
        if (has_changes_) hooks_.fire_in_target(tailrace::Event::after_batch, {&transaction_}, *target_);
        if (link_.target.scheme == "sqlite" && !writing_) writing_.lock();
        target_->commit(position);
        if (writing_) writing_.unlock();
        committed_ = position;
        commons_.context.progress.with([&](Progress::State& state) {
            state.status.transactions += std::exchange(messages_, 0);
            for (auto& [topic, stream] : streams_) {
                if (!stream.transform) continue;
                TableStatus& table = state.tables[stream.mapping.source->name.text()];
                const auto [inserts, updates, deletes] = std::exchange(stream.counts, {});
                table.inserts += inserts;
                table.updates += updates;
                table.deletes += deletes;
                table.converted += stream.transform->take_converted_count();
            }
        });
        commons_.note_applied(offsets_);
        if (std::exchange(has_changes_, false)) hooks_.fire(tailrace::Event::after_batch, {&transaction_});
        return true;
    }

    void arrive(Stream& stream, const Message& message, Stream::Wait wait) {
        if (wait.barrier.id.empty()) {
            wait.barrier.id = stream.partition.at(message.offset());
            if (consumer_.partition_count(stream.partition.topic) > 1 &&
                !tables_.map(*wait.shape).rules->hooks.skip.truncate) {
                commit();
                throw Error(fmt::format("{} is a truncation that only this partition has, so its place among the "
                                        "messages of the others is not known",
                                        wait.barrier.id),
                            "to pass over it, add to the table:  skip truncate");
            }
        }
        stream.mark->next = message.offset();
        stream.mark->barrier = hash_of(wait.barrier);
        stream.wait = std::move(wait);
        stop_reading(stream);
        commit();
    }

    bool have_all_arrived(const Stream& stream) {
        const kafka::Barrier& barrier = stream.wait->barrier;
        for (int other = 0; other < barrier.partitions && barrier.partitions > 1; ++other) {
            const kafka::Partition partition{stream.partition.topic, other};
            if (other != number_ && read_lane(link_, other).marks[partition].barrier != hash_of(barrier)) return false;
        }
        return true;
    }

    void truncate_own_files(const kafka::Shape& shape, const Begin& begin) {
        const TableMapping mapping = tables_.map(shape);
        if (mapping.rules->hooks.skip.truncate) return;
        target_->begin(begin);
        target_->truncate(mapping.target);
    }

    void look_at_barriers() {
        for (auto& [topic, stream] : streams_) {
            if (!stream.wait) continue;
            commit();
            const auto& [barrier, shape, time] = *stream.wait;
            const std::string position = stream.partition.at(stream.mark->next + 1);
            const Begin begin{.position = position, .time = time};
            if (!tables_.has_passed(topic, barrier.id)) {
                if (!have_all_arrived(stream)) continue;
                const kafka::ShapePtr next = barrier.next_shape.empty() ? nullptr : reader_.shape(barrier.next_shape);
                tables_.pass(topic, *shape, barrier, next.get(), begin);
            }
            if (barrier.next_shape.empty() && is_file_endpoint(link_.target)) truncate_own_files(*shape, begin);
            stream.mark->pass(stream.mark->next, 0);
            stream.mark->last = -1;
            stream.wait.reset();
            stream.shape = nullptr;
            commit();
            start(stream);
        }
    }

    Commons& commons_;
    const Link& link_;
    int number_;
    std::stop_token stop_;
    const std::optional<TransactionError>& doom_;
    HookWorker hooks_;
    SharedTables tables_;
    kafka::Consumer consumer_;
    kafka::Reader reader_;
    std::unique_ptr<Target> target_;
    Position committed_;
    kafka::Offsets offsets_;
    std::map<std::string, Stream, std::less<>> streams_;
    std::unique_lock<std::mutex> writing_;

    bool has_changes_ = false;
    Clock::time_point opened_;
    uint64_t messages_ = 0;
    Stream* current_ = nullptr;
    /// Of the message at hand, and of the last that was applied.
    ByteWriter position_;
    ByteWriter transaction_position_;
    std::string transaction_id_;
    Begin transaction_;
};

void run_lane(Commons& commons, int number, const std::stop_token& stop) {
    const Link& link = commons.context.link;
    Backoff backoff(link.target.parameters);
    std::optional<TransactionError> doom;
    while (!stop.stop_requested()) {
        try {
            LaneSession(commons, number, stop, doom).run(backoff);
        } catch (const Stopped&) {
            return;
        } catch (const TransactionError& error) {
            if (doom && doom->transaction() == error.transaction()) throw Error(error.what(), error.remedy());
            doom = error;
        } catch (const TransientError& error) {
            // A lane that cannot work here may work on another host, so in the end the process leaves the group.
            const auto delay = backoff.failed(link.target.parameters.duration("retry_timeout"));
            if (!delay) throw;
            log::warning("{}: lane {}: {}; trying again in {:.1f} s", link.label(), number, error.what(),
                         std::chrono::duration<double>(*delay).count());
            sleep_unless_stopped(*delay, stop);
        }
    }
}

}  // namespace

void Commons::note_applied(const kafka::Offsets& offsets) {
    const std::scoped_lock lock(mutex);
    applied.cluster = offsets.cluster;
    for (const auto& [partition, mark] : offsets.marks) applied.marks[partition] = mark;
}

Lane::Lane(Commons& commons, int number)
    : thread_([this, &commons, number](const std::stop_token& stop) {
          try {
              run_lane(commons, number, stop);
          } catch (...) {
              failure_ = std::current_exception();
              has_failed_ = true;
          }
      }) {}

void Lane::throw_if_failed() const {
    if (has_failed_) std::rethrow_exception(failure_);
}

kafka::Offsets read_lane(const Link& link, int number) {
    return kafka::Offsets::parse(open_lane(link, number)->read_recovery().position);
}

}  // namespace tailrace::group
