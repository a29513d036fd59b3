// Messages and the ledger's updates go out in one Kafka transaction, so a read_committed consumer sees each change
// once.
//
// The broker ends a transaction that takes too long, so work that runs late is committed in parts, with a note in the
// ledger. For the stream the note says how much of which source transaction is out, and a replay passes over that much.
// A copy cannot be replayed, since the next snapshot has other rows: the next writer truncates the table and starts it
// again. Without transactions nothing can be taken back, so every range of a copy is noted in that way from its start.
#include "connectors/kafka/channel.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <set>
#include <thread>

#include "connectors/feed/entries.hpp"
#include "connectors/kafka/consumer.hpp"
#include "model/json.hpp"
#include "model/log.hpp"
#include "model/stored_format.hpp"
#include "model/time_text.hpp"

namespace tailrace::kafka {
namespace {

using feed::Ledger;
using feed::LedgerUpdates;
using formats::Event;
using Use = feed::Outlet::Use;

constexpr const char* kOwnerEntry = "owner";
constexpr const char* kFormatEntry = "format";
constexpr const char* kSentEntry = "sent";
constexpr std::string_view kPartCopyEntry = "part_copy:";
/// Without transactions, several updates are first written as one, so that they count all or not at all.
constexpr const char* kJournalEntry = "journal";
constexpr std::string_view kLedgerName = "the ledger in Kafka";

/// The first events of one table in a source transaction.
struct Tally {
    std::string table;
    uint64_t count = 0;
    /// Of their kinds and keys, by which a replay is known to be the same.
    uint32_t checksum = 0;
};

/// A source transaction that is out in part, as all before it are in whole.
struct Sent {
    Position transaction;
    std::string id;
    std::vector<Tally> tallies;
};

struct JournalLine {
    std::string name;
    std::optional<std::string> text;
};

void fields(auto visit, const Tally* /*unused*/) {
    visit("table", &Tally::table);
    visit("count", &Tally::count);
    visit("checksum", &Tally::checksum);
}

void fields(auto visit, const Sent* /*unused*/) {
    visit("transaction", &Sent::transaction);
    visit("id", &Sent::id);
    visit("tallies", &Sent::tallies);
}

void fields(auto visit, const JournalLine* /*unused*/) {
    visit("name", &JournalLine::name);
    visit("text", &JournalLine::text);
}

LedgerUpdates journal_in(const Ledger& ledger) {
    LedgerUpdates updates;
    const auto journal = ledger.find(kJournalEntry);
    if (journal == ledger.end()) return updates;
    for (auto& [name, text] : json::read<std::vector<JournalLine>>(journal->second, kLedgerName)) updates[name] = text;
    return updates;
}

/// Commits them with the messages so far.
void commit_updates(const Writing& writing, Producer& producer, const LedgerUpdates& updates) {
    Producer::Route& route = producer.route(writing.name);
    const bool needs_journal = !producer.is_transactional() && updates.size() > 1;
    if (!producer.is_transactional()) producer.flush();
    if (needs_journal) {
        std::vector<JournalLine> lines;
        for (const auto& [name, text] : updates) lines.push_back({name, text});
        producer.send(route, 0, {kJournalEntry, json::write(lines)});
    }
    for (const auto& [name, text] : updates) producer.send(route, 0, {name, text.value_or("")});
    if (needs_journal) producer.send(route, 0, {kJournalEntry});
    producer.commit();
}

/// What both uses of a channel share: naming events, and telling a fenced writer from a slow one.
class KafkaChannel : public feed::Channel {
public:
    KafkaChannel(Writing& writing, std::unique_ptr<Producer> producer)
        : writing_(writing),
          producer_(std::move(producer)),
          publisher_(*producer_, writing.spreads, writing.database) {}

    void prepare() final {
        guarded([&] { producer_->flush(); });
    }

protected:
    /// Events are named by the position, what `extend_stem` adds, and their number.
    void start_events(const Begin& begin, const std::function<void(ByteWriter&)>& extend_stem = {}) {
        position_ = begin.position.empty() ? "" : writing_.history.describe(begin.position);
        transaction_ = begin.id;
        time_ = begin.time;
        number_ = 0;
        id_.clear();
        id_.append(position_);
        if (extend_stem) extend_stem(id_);
        id_.push('#');
        stem_size_ = id_.size();
    }

    Event next_event(Event::Kind kind, const Change& change = {}) {
        id_.truncate(stem_size_);
        append_plain(id_, Value::unsigned_integer(number_));
        return {kind, change.before, change.after, {position_, transaction_, time_, id_.view()}, number_++};
    }

    void save(LedgerUpdates updates) {
        updates.merge(publisher_.take_updates());
        commit_updates(writing_, *producer_, updates);
    }

    template <typename Work>
    void guarded(const Work& work) {
        try {
            work();
        } catch (const Fenced&) {
            // A new writer enters its name a moment after it has fenced us.
            const auto deadline = std::chrono::steady_clock::now() + writing_.settings.timeout();
            while (writing_.read_ledger()[kOwnerEntry] == writing_.token) {
                if (producer_->is_running_late() || std::chrono::steady_clock::now() >= deadline) throw;
                std::this_thread::sleep_for(std::chrono::milliseconds(100));
            }
            throw Error("another process has taken over writing to these topics, and the broker has fenced this one",
                        "run only one; the other goes on from the last commit");
        }
    }

    Writing& writing_;
    std::unique_ptr<Producer> producer_;
    Publisher publisher_;

private:
    std::string position_;
    std::string transaction_;
    int64_t time_ = 0;
    uint64_t number_ = 0;
    ByteWriter id_;
    size_t stem_size_ = 0;
};

class CopyChannel final : public KafkaChannel {
public:
    using KafkaChannel::KafkaChannel;

    void begin_range(const std::string& record_key, size_t range) override {
        entry_ = std::string(kPartCopyEntry) + record_key;
        range_ = range;
        tables_.clear();
        is_noted_ = false;
    }
    void begin(const Begin& begin) override {
        start_events(begin, [&](ByteWriter& stem) {
            fmt::format_to(stem.out(), "#copy.{:08x}.{}", libdeflate_crc32(0, entry_.data(), entry_.size()), range_);
        });
    }
    void change(const TargetTablePtr& table, const Change& change) override {
        guarded([&] {
            const bool is_new = tables_.insert(table).second;
            if (producer_->is_transactional() ? producer_->is_running_late() : is_new) commit_part();
            publisher_.send_row(table, next_event(Event::Kind::copy, change));
        });
    }
    void truncate(const TargetTablePtr& /*table*/) override { throw Error("a copy cannot truncate"); }
    void commit(const LedgerUpdates& updates, const Ledger& /*ledger*/) override {
        LedgerUpdates all = updates;
        if (is_noted_) all[entry_] = std::nullopt;
        guarded([&] { save(all); });
    }

private:
    void commit_part() {
        std::vector<std::string> texts;
        texts.reserve(tables_.size());
        for (const TargetTablePtr& table : tables_) texts.push_back(feed::table_text(*table));
        save({{entry_, json::write(texts)}});
        is_noted_ = true;
    }

    std::string entry_;
    size_t range_ = 0;
    std::set<TargetTablePtr> tables_;
    bool is_noted_ = false;
};

class StreamChannel final : public KafkaChannel {
public:
    StreamChannel(Writing& writing, std::unique_ptr<Producer> producer, const Ledger& ledger)
        : KafkaChannel(writing, std::move(producer)), committed_(feed::position_in(ledger)) {
        const auto sent = ledger.find(kSentEntry);
        if (sent != ledger.end()) sent_ = json::read<Sent>(sent->second, kLedgerName);
    }

    void expect(std::span<const TargetTablePtr> tables) override {
        guarded([&] {
            for (const TargetTablePtr& table : tables) {
                expected_.insert(table->schema.name);
                publisher_.prepare(table);
            }
            // Or an idle stream would leave their definitions in an open transaction.
            if (!has_events_) save({});
        });
    }

    void begin(const Begin& begin) override {
        end_transaction();
        current_ = {std::string(begin.position), std::string(begin.id)};
        is_own_ = begin.position == committed_;
        if (is_own_) {
            start_events(begin, [&](ByteWriter& stem) { fmt::format_to(stem.out(), "#{}", begin.time); });
            return;
        }
        start_events(begin);
        if (!sent_) return;
        const bool is_the_one = begin.position == sent_->transaction || (!begin.id.empty() && begin.id == sent_->id);
        replay_ = is_the_one                                                      ? Replay::part
                  : writing_.history.contains(sent_->transaction, begin.position) ? Replay::whole
                                                                                  : Replay::none;
    }

    void change(const TargetTablePtr& table, const Change& change) override {
        const Event event = next_event(static_cast<Event::Kind>(change.op), change);
        publish(table, event, [&] { publisher_.send_row(table, event); });
    }
    void truncate(const TargetTablePtr& table) override {
        const Event event = next_event(Event::Kind::truncate);
        publish(table, event, [&] { publisher_.send_truncate(table, event, is_own_); });
    }
    void alter(const Alteration& alteration) override {
        const Event event = next_event(Event::Kind::ddl);
        publish(alteration.before, event, [&] { publisher_.send_alteration(alteration, event); });
    }

    void commit(const LedgerUpdates& updates, const Ledger& ledger) override {
        end_transaction();
        committed_ = feed::position_in(ledger);
        LedgerUpdates all = updates;
        if (sent_ && !committed_.empty() && writing_.history.contains(committed_, sent_->transaction)) {
            sent_.reset();
            all[kSentEntry] = std::nullopt;
        }
        guarded([&] { save(all); });
        has_events_ = false;
        written_.clear();
    }

private:
    enum class Replay : uint8_t { none, whole, part };

    struct Progress {
        TargetTablePtr table;
        Tally tally;
        /// What an earlier run has sent.
        Tally out;
    };

    template <typename Send>
    void publish(const TargetTablePtr& table, const Event& event, const Send& send) {
        if (replay_ == Replay::whole) return;
        Progress& progress = progress_of(table);
        // A repeat must not carry rows across a truncation or a schema change, in either direction.
        const bool stands_alone = !is_own_ && event.kind >= Event::Kind::truncate && !producer_->is_transactional();
        if (stands_alone) commit_part();
        add(progress, event);
        if (progress.tally.count <= progress.out.count) {
            if (progress.tally.count == progress.out.count && progress.tally.checksum != progress.out.checksum) {
                refuse_replay(progress);
            }
            return;
        }
        has_events_ = true;
        try {
            guarded(send);
        } catch (const TransientError&) {
            throw;
        } catch (const UsageError&) {
            throw;
        } catch (const Error& error) {
            if (is_own_ || producer_->has_failed()) throw;
            throw TransactionError(
                fmt::format("{}\n  at {}; nothing from there on was applied", error.what(), event.stamp.position),
                error.remedy(), current_.transaction);
        }
        if (stands_alone) commit_part();
        if (is_own_ || !producer_->is_running_late()) return;
        if (!sent_ || sent_->transaction != current_.transaction) {
            log::warning("the transaction at {} takes longer than the broker allows, and is published in parts",
                         event.stamp.position);
        }
        guarded([&] { commit_part(); });
    }

    Progress& progress_of(const TargetTablePtr& table) {
        for (Progress& progress : progress_) {
            if (progress.table == table || progress.table->schema.name == table->schema.name) {
                if (progress.table != table) progress.table = table;
                return progress;
            }
        }
        Progress& progress = progress_.emplace_back(table);
        if (std::ranges::find(written_, table) == written_.end()) written_.push_back(table);
        if (replay_ == Replay::part) {
            const auto out = std::ranges::find(sent_->tallies, feed::table_entry(table->schema.name), &Tally::table);
            if (out != sent_->tallies.end()) progress.out = *out;
        }
        return progress;
    }

    static void add(Progress& progress, const Event& event) {
        Tally& tally = progress.tally;
        ++tally.count;
        tally.checksum = libdeflate_crc32(tally.checksum, &event.kind, sizeof event.kind);
        const std::vector<size_t>& key = progress.table->key;
        if (key.empty()) return;
        ByteReader row(event.before.empty() ? event.after : event.before);
        for (size_t column = 0; column < key.front() && !row.empty(); ++column) read_value(row);
        if (row.empty()) return;
        const std::string_view start = row.rest();
        read_value(row);
        tally.checksum = libdeflate_crc32(tally.checksum, start.data(), start.size() - row.remaining());
    }

    [[noreturn]] static void refuse_replay(const Progress& progress) {
        throw Error(fmt::format("a long transaction is published in part, and the script now makes other changes to {} "
                                "of it",
                                progress.table->source.text()),
                    "undo that change to the script, or " + copy_again(progress.table->source));
    }

    void end_transaction() {
        for (const Progress& progress : progress_) {
            if (progress.tally.count < progress.out.count) refuse_replay(progress);
        }
        progress_.clear();
        replay_ = Replay::none;
    }

    void commit_part() {
        Sent sent = current_;
        if (replay_ == Replay::part) sent.tallies = sent_->tallies;
        for (const Progress& progress : progress_) {
            if (progress.tally.count < progress.out.count) continue;
            const std::string table = feed::table_entry(progress.table->schema.name);
            std::erase_if(sent.tallies, [&](const Tally& tally) { return tally.table == table; });
            sent.tallies.push_back({table, progress.tally.count, progress.tally.checksum});
        }
        LedgerUpdates updates{{kSentEntry, json::write(sent)}};
        for (const TargetTablePtr& table : written_) {
            if (expected_.contains(table->schema.name)) updates[feed::rows_entry(table->schema.name)] = "1";
        }
        save(updates);
        sent_ = std::move(sent);
    }

    Position committed_;
    std::optional<Sent> sent_;
    std::set<TableName> expected_;
    std::vector<TargetTablePtr> written_;
    bool has_events_ = false;

    Sent current_;
    /// No source transaction is behind the events.
    bool is_own_ = false;
    Replay replay_ = Replay::none;
    std::vector<Progress> progress_;
};

}  // namespace

std::unique_ptr<Producer> Writing::open_producer(Use use) const {
    const auto given = settings.properties.find("transactional.id");
    const std::string id = given == settings.properties.end() ? name : given->second + "." + name;
    return Producer::open(settings, !settings.exactly_once ? "" : use == Use::copy ? id + ".copy" : id);
}

Ledger Writing::read_ledger() const {
    const Properties records = Consumer(settings).read_records(name);
    Ledger ledger(records.begin(), records.end());
    if (ledger.contains(kFormatEntry)) kKafkaFormat.require_known(ledger[kFormatEntry], "the topic " + name);
    feed::apply_updates(journal_in(ledger), ledger);
    return ledger;
}

void take_over(Writing& writing, Producer& producer, Ledger& ledger) {
    writing.spreads.load(ledger);
    Publisher publisher(producer, writing.spreads, writing.database);
    LedgerUpdates updates = journal_in(ledger);
    if (!updates.empty() && producer.is_transactional()) updates[kJournalEntry] = std::nullopt;
    updates[kOwnerEntry] = writing.token;
    updates[kFormatEntry] = kKafkaFormat.text();
    for (const auto& [name, text] : ledger) {
        if (!name.starts_with(kPartCopyEntry)) continue;
        updates[name] = std::nullopt;
        const std::string ranges = feed::range_entries(name.substr(kPartCopyEntry.size()));
        for (const auto& entry : ledger) {
            if (entry.first.starts_with(ranges)) updates[entry.first] = std::nullopt;
        }
        for (const std::string& definition : json::read<std::vector<std::string>>(text, kLedgerName)) {
            const TargetTablePtr table = feed::table_from(definition);
            log::warning("a copy of {} was cut off with part of a range published, so it starts again after a truncate",
                         table->source.text());
            const int64_t now = microseconds_now();
            const std::string id = fmt::format("#{}#0", now);
            publisher.send_truncate(table, {.stamp = {.time = now, .id = id}}, true);
            updates[feed::rows_entry(table->schema.name)] = std::nullopt;
        }
    }
    updates.merge(publisher.take_updates());
    commit_updates(writing, producer, updates);
    feed::apply_updates(updates, ledger);
}

std::unique_ptr<feed::Channel> make_channel(Writing& writing, std::unique_ptr<Producer> producer, Use use,
                                            const Ledger& ledger) {
    if (use == Use::copy) return std::make_unique<CopyChannel>(writing, std::move(producer));
    return std::make_unique<StreamChannel>(writing, std::move(producer), ledger);
}

}  // namespace tailrace::kafka
