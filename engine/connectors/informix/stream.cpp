// The API has no record for DDL, and the server refuses to alter a table while it is captured. So the catalog is
// compared with the definitions once, when a session begins.
#include "connectors/informix/stream.hpp"

#include <algorithm>

#include "connectors/informix/types.hpp"
#include "connectors/polled/catalog.hpp"
#include "connectors/polled/held_transactions.hpp"
#include "model/log.hpp"

namespace tailrace::informix {
namespace {

using polled::Followed;
using polled::HeldTransaction;
using polled::Mark;
using Clock = std::chrono::steady_clock;

class LogReader {
public:
    LogReader(polled::Server& server, const Site& site, const std::function<std::unique_ptr<Session>()>& open_session,
              polled::Feed& feed, const std::string& spill_folder)
        : server_(server),
          open_session_(open_session),
          feed_(feed),
          start_(feed.point()),
          held_(server, spill_folder),
          code_set_(site.locale),
          last_record_(start_.restart) {
        feed.restart_at = [this](Mark mark) {
            return held_.oldest_or(mark < start_.doubtful_until ? start_.restart : std::min(mark, last_record_));
        };
    }
    LogReader(const LogReader&) = delete;
    LogReader& operator=(const LogReader&) = delete;
    ~LogReader() { feed_.restart_at = nullptr; }

    void run() {
        session_ = open_session_();
        // Its commits move the position while nothing else does.
        session_->capture(server_.describe(marker_table()));
        for (const TableName& name : feed_.all_names()) {
            const TablePtr table = today_[name] = server_.describe(name);
            if (!table || session_->try_capture(table).empty()) continue;
            // It may just have been dropped.
            if (const TablePtr again = today_[name] = server_.describe(name)) session_->capture(again);
        }
        compare();
        known_ = server_.list_tables();
        session_->activate(static_cast<uint64_t>(start_.restart));
        for (auto next_survey = Clock::now(); !feed_.is_done() && !server_.is_stopping();) {
            session_->read([this](const Record& record) { take(record); });
            server_.end_round(feed_);
            if (Clock::now() < next_survey) continue;
            next_survey = Clock::now() + server_.parameters().duration("heartbeat_interval");
            held_.publish(time_);
            if (feed_.has_end()) continue;
            survey_tables();
            if (feed_.has_news()) server_.now();
        }
    }

private:
    /// Of the definitions that have been taken up since the last call.
    void compare() {
        for (const TableName& name : feed_.followed()) {
            Followed& followed = *feed_.find(name);
            if (!std::exchange(followed.stamp, "compared").empty()) continue;
            const TablePtr& today = today_.at(name);
            if (!today || today->relations != followed.table->relations || !has_same_layout(*today, *followed.table)) {
                if (today && today->relations.at(0) == followed.table->relations.at(0))
                    log::warning("{} may have been written while its full-row logging was off", name.text());
                feed_.lose(followed, today ? Ddl::Effect::altered : Ddl::Effect::dropped);
            } else if (*today != *followed.table) {
                feed_.revise(followed, today, server_.now().mark);
            }
        }
    }

    /// Older rows in the log have the older layout, which nothing describes.
    static bool has_same_layout(const TableSchema& one, const TableSchema& other) {
        return std::ranges::equal(one.columns, other.columns, {}, &Column::type, &Column::type);
    }

    /// A new one counts from when it can be captured.
    void survey_tables() {
        const std::vector<TableName> present = server_.list_tables();
        const auto is_gone = [&](const TableName& name) { return !std::ranges::binary_search(present, name); };
        std::erase_if(known_, is_gone);
        for (const TableName& name : feed_.followed()) {
            if (is_gone(name)) feed_.lose(*feed_.find(name), Ddl::Effect::dropped);
        }
        for (const TableName& name : present) {
            if (std::ranges::count(known_, name) > 0) continue;
            const TablePtr table = server_.describe(name);
            if (!table || !open_session_()->try_capture(table).empty()) continue;
            known_.push_back(name);
            feed_.report_new(name);
        }
    }

    void take(const Record& record) {
        if (feed_.is_done() || server_.is_stopping()) return;
        // The API promises an order only among commits, among beginnings, and within a transaction.
        if (record.type == RecordType::commit || record.type == RecordType::timeout) {
            const Mark unread = Mark{record.lsn} + (record.type == RecordType::timeout ? 1 : 0);
            if (const Mark end = feed_.within_request(unread); end < unread) return feed_.reach(end);
        }
        if (record.type == RecordType::timeout) return;
        if (record.type == RecordType::begin || record.type == RecordType::commit) {
            last_record_ = record.lsn;
            time_ = record.time;
            if (time_ > latest_) feed_.set_epoch(epoch_of(latest_ = time_));
        }

        const std::string id = std::to_string(record.transaction);
        HeldTransaction* held = held_.find(id);
        switch (record.type) {
        case RecordType::begin:
            held_.end(id);
            held_.open(id, record.lsn, record.time);
            return;
        case RecordType::commit:
            if (record.lsn > start_.mark) commit(record, id, held);
            held_.end(id);
            headless_.erase(id);
            if (record.lsn > start_.mark && !server_.is_stopping()) feed_.reach(record.lsn);
            return;
        case RecordType::rollback:
            held_.end(id);
            headless_.erase(id);
            return;
        case RecordType::discard:
            if (held != nullptr) discard(held->records, record.lsn);
            return;
        default:
            if (record.table == 0) return;
            if (held == nullptr) headless_.insert(id);
            if (held != nullptr) held->records.add(record.whole);
        }
    }

    /// A rollback to a savepoint.
    static void discard(RecordSpool& records, uint64_t from) {
        for (uint64_t offset = records.size(); offset > 0;) {
            if (Record::read(records.previous(offset))->lsn < from) return;
            records.truncate(offset);
        }
    }

    void commit(const Record& commit, const std::string& id, HeldTransaction* held) {
        if (held == nullptr && (headless_.contains(id) || commit.lsn <= start_.doubtful_until)) {
            polled::throw_began_earlier(server_, start_, id);
        }
        const bool takes_up_tables = feed_.comes_before(commit.lsn);
        feed_.begin(commit.lsn, commit.time, id);
        if (takes_up_tables) compare();
        bool is_updating = false;
        for (uint64_t offset = 0; held != nullptr && offset < held->records.size() && !server_.is_stopping();) {
            const Record record = Record::read(held->records.next(offset)).value();
            const Layout& layout = session_->layout(record.table);
            const TableName& name = layout.table()->name;
            const Followed* followed = feed_.find(name);
            if (followed == nullptr) continue;
            try {
                if (std::exchange(is_updating, record.type == RecordType::update_before) !=
                    (record.type == RecordType::update_after)) {
                    throw Error("the log has half an update");
                }
                replay(record, layout, *followed);
            } catch (const Error& error) {
                throw Error(fmt::format("{}\n  in {}, at {}", error.what(), name.text(), server_.show(record.lsn)),
                            error.remedy().empty() ? copy_again(name) : error.remedy());
            }
        }
        if (is_updating && !server_.is_stopping())
            throw Error("the log has half an update at " + server_.show(commit.lsn));
    }

    void replay(const Record& record, const Layout& layout, const Followed& followed) {
        const TableSchema& table = *followed.table;
        if (record.type == RecordType::truncate) return feed_.sink().truncate(table.name);
        ByteWriter& row =
            record.type == RecordType::remove || record.type == RecordType::update_before ? before_ : after_;
        row.clear();
        layout.split(record, stored_);
        for (size_t i = 0; i < table.columns.size(); ++i) {
            const Column& column = table.columns[i];
            Value value = followed.wants(column) ? read_stored(column.type, stored_[i], scratch_) : Value::absent();
            if (value.tag == Tag::text && !column.type.charset.empty()) value.data = code_set_.to_utf8(value.data);
            server_.forms().write(table, column, value, row);
        }
        ChangeSink& sink = feed_.sink();
        if (record.type == RecordType::insert) sink.change(followed.table, {Op::insert, {}, after_.view()});
        if (record.type == RecordType::remove) sink.change(followed.table, {Op::remove, before_.view()});
        if (record.type == RecordType::update_after)
            sink.change(followed.table, {Op::update, before_.view(), after_.view()});
    }

    polled::Server& server_;
    const std::function<std::unique_ptr<Session>()>& open_session_;
    polled::Feed& feed_;
    const polled::Point start_;
    polled::HeldTransactions held_;
    CodeSet code_set_;
    std::unique_ptr<Session> session_;
    /// Null for one that is gone.
    std::map<TableName, TablePtr> today_;
    std::vector<TableName> known_;
    /// Transactions with rows whose beginning is before the place that the session began at.
    std::set<std::string> headless_;
    /// A session can begin only where a transaction begins or commits.
    Mark last_record_;
    int64_t time_ = 0;
    int64_t latest_ = time_of(start_.epoch);

    std::vector<std::string_view> stored_;
    ByteWriter scratch_;
    ByteWriter before_;
    ByteWriter after_;
};

}  // namespace

void read_log(polled::Server& server, const Site& site, const std::function<std::unique_ptr<Session>()>& open_session,
              polled::Feed& feed, const std::string& spill_folder) {
    LogReader(server, site, open_session, feed, spill_folder).run();
}

}  // namespace tailrace::informix
