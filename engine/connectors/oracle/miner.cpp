// The stream goes by windows of SCNs, each one LogMiner session over the files that hold it. LogMiner is asked for
// every record as it was written, not for committed data only: it would hold whole transactions in the server's memory,
// and forget those that are open when its window ends.
//
// A rollback to a savepoint, or of one statement, logs the opposite of each change, last first, with ROLLBACK = 1 and
// little more than the row's address. Each of those takes a held record away.
//
// An XID is an undo segment, a slot in it and a sequence number. Where a transaction began before the window, its undo,
// its rollback and its commit may have FFFFFFFF for the last. A slot has one transaction at a time, in each container.
//
// Parallel DML is done by child transactions, whose PXID is their parent's XID. Their records are held as the parent's.
// All commit or none does, so the first commit of any of them stands for all.
#include "connectors/oracle/miner.hpp"

#include <algorithm>

#include "connectors/oracle/logs.hpp"
#include "connectors/oracle/row_builder.hpp"
#include "connectors/oracle/schema_changes.hpp"
#include "connectors/polled/clock.hpp"
#include "connectors/polled/held_transactions.hpp"
#include "model/ascii.hpp"

namespace tailrace::oracle {
namespace {

using polled::HeldTransaction;
using polled::Mark;

enum Selected : uint8_t {
    kScn,
    kOperation,
    kXid,
    kParent,
    kUndoes,
    kContinues,
    kStatus,
    kOwner,
    kTable,
    kRowId,
    kTime,
    kInfo,
    kSql
};

// Codes 0 and 25 are internal changes and SELECT FOR UPDATE. There is no ORDER BY: the view's order is the log's.
constexpr const char* kContents = R"(
    SELECT TO_CHAR(SCN), TO_CHAR(OPERATION_CODE), RAWTOHEX(XID), RAWTOHEX(PXID), TO_CHAR("ROLLBACK"), TO_CHAR(CSF),
           TO_CHAR(STATUS), SEG_OWNER, TABLE_NAME, ROW_ID, TO_CHAR("TIMESTAMP" + {}), INFO, SQL_REDO
    FROM V$LOGMNR_CONTENTS
    WHERE SCN >= ? AND SCN <= ? AND (OPERATION_CODE = 34 OR OPERATION_CODE IN (7, 36{}) {} OR ({}
          (OPERATION_CODE = 5 AND SEG_OWNER NOT IN ('SYS', 'SYSTEM') OR OPERATION_CODE NOT IN (0, 25) AND {} AND {}))))";

// Another container may have the same XID. A start or an end that is put down to the root is still read, if it is
// exact.
constexpr const char* kEndsHere = R"(
    AND (SRC_CON_NAME IS NULL OR {} OR SRC_CON_NAME = 'CDB$ROOT' AND RAWTOHEX(XID) NOT LIKE '%FFFFFFFF'))";

constexpr const char* kStart = R"(BEGIN DBMS_LOGMNR.START_LOGMNR(STARTSCN => ?, ENDSCN => ?,
    OPTIONS => DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG + DBMS_LOGMNR.NO_ROWID_IN_STMT); END;)";

// An empty transaction that has an id, so that its commit is logged.
constexpr const char* kWriteRedo =
    "BEGIN IF DBMS_TRANSACTION.LOCAL_TRANSACTION_ID(TRUE) IS NOT NULL THEN COMMIT WRITE IMMEDIATE WAIT; END IF; END;";

uint64_t number_of(const Value& digits) {
    return static_cast<uint64_t>(polled::parse_mark(digits.data, 10).value_or(0));
}

Value scn_value(Scn scn) { return Value::integer(static_cast<int64_t>(scn)); }

constexpr std::string_view kNoSequence = "FFFFFFFF";

std::string slot_of(std::string_view xid) { return std::string(xid.substr(0, xid.size() / 2)); }

bool is_undone_by(Operation done, Operation undo) {
    using enum Operation;
    return undo == remove ? done == insert : undo == insert ? done == remove : done == undo;
}

class Miner {
public:
    Miner(polled::Server& server, polled::Database& root, polled::Feed& feed, const std::string& spill_folder)
        : server_(server),
          root_(root),
          feed_(feed),
          start_(feed.point()),
          held_(server, spill_folder),
          rows_(server, feed),
          next_(static_cast<Scn>(std::min(start_.restart, start_.mark + 1))) {
        feed.restart_at = [this](Mark commit) {
            return held_.oldest_or(commit < start_.doubtful_until ? start_.restart : commit);
        };
    }
    Miner(const Miner&) = delete;
    Miner& operator=(const Miner&) = delete;
    ~Miner() { feed_.restart_at = nullptr; }

    void run() {
        if (feed_.is_done()) choose(read_threads(root_), next_);
        while (!feed_.is_done() && !server_.is_stopping()) {
            const std::vector<RedoThread> threads = read_threads(root_);
            const auto written = static_cast<Scn>(feed_.within_request(written_scn(threads)));
            if (written >= next_) {
                const LogChoice choice = choose(threads, written);
                compare_with_catalog(server_, feed_);
                read_window(choice);
                if (server_.is_stopping()) return;
                feed_.reach(choice.last);
                next_ = choice.last + 1;
                held_.publish(time_);
                server_.end_round(feed_);
                if (choice.last < written || feed_.is_done()) continue;
            }
            // An idle instance writes no redo, so nothing would show that none is still to come.
            if (feed_.has_news() || feed_.has_end()) root_.run(kWriteRedo);
            server_.pause();
        }
    }

private:
    /// A transaction that does a share of its parent's parallel DML.
    struct Child {
        std::string xid;
        std::string parent;
        std::set<TableName> tables;
    };

    LogChoice choose(std::span<const RedoThread> threads, Scn last) {
        const Parameters& parameters = server_.parameters();
        return choose_logs(threads, read_logs(root_, next_, parameters.text("oracle_log_files")), next_, last,
                           parameters.number("oracle_logs_at_once"));
    }

    [[nodiscard]] std::string contents_sql() const {
        std::set<std::string> owners;
        std::set<std::string> tables;
        for (const TableName& name : names_) {
            owners.insert(name.schema);
            tables.insert(name.table);
        }
        const std::string container = container_of(server_.parameters());
        const std::string is_ours = "SRC_CON_NAME = " + polled::quote_text(container);
        return fmt::format(kContents, kToUtc, next_ <= start_.doubtful_until ? ", 6" : "",
                           container.empty() ? "" : fmt::format(kEndsHere, is_ours),
                           container.empty() ? "" : is_ours + " AND", is_among("SEG_OWNER", owners),
                           is_among("TABLE_NAME", tables));
    }

    void read_window(const LogChoice& choice) {
        names_ = feed_.all_names();
        const std::array window{scn_value(next_), scn_value(choice.last)};
        for (const std::string& file : choice.files) {
            root_.run(fmt::format("BEGIN DBMS_LOGMNR.ADD_LOGFILE(LOGFILENAME => ?, OPTIONS => DBMS_LOGMNR.{}); END;",
                                  &file == choice.files.data() ? "NEW" : "ADDFILE"),
                      {Value::text(file)});
        }
        root_.execute(kStart, window);
        odbc::Statement contents(root_, contents_sql());
        for (contents.open(window); !server_.is_stopping() && contents.next();) take(contents.row());
        contents.close();
        if (server_.is_stopping()) return;
        if (is_continued_) throw TransientError("LogMiner ended in the middle of a statement");
        root_.run("BEGIN DBMS_LOGMNR.END_LOGMNR; END;");
    }

    /// The id under which the transaction is held, or is to be. It lasts until the next call.
    std::string_view held_id(std::string_view xid) {
        if (held_.find(xid) != nullptr) return xid;
        id_ = held_.newest_with(xid.ends_with(kNoSequence) ? slot_of(xid) : slot_of(xid).append(kNoSequence));
        return id_.empty() ? xid : id_;
    }

    /// Null for an ordinary transaction. A later session may no longer know the parent, so it is remembered.
    Child* child_of(std::string_view xid, std::string_view parent) {
        const std::string slot = slot_of(xid);
        const std::string parent_slot = slot_of(parent);
        const bool has_parent = parent_slot != slot && parent_slot != kNoSequence &&
                                parent_slot.find_first_not_of('0') != std::string::npos;
        if (const auto known = children_.find(slot); known != children_.end()) {
            const std::string& own = known->second.xid;
            if (own == xid || own.ends_with(kNoSequence) || xid.ends_with(kNoSequence)) return &known->second;
            children_.erase(known);
        }
        return has_parent ? &(children_[slot] = {std::string(xid), std::string(parent)}) : nullptr;
    }

    [[nodiscard]] std::set<std::string>::const_iterator start_of(std::string_view xid) const {
        if (begun_.empty()) return begun_.end();
        const std::string known = xid.ends_with(kNoSequence) ? slot_of(xid) : std::string(xid);
        const auto found = begun_.lower_bound(known);
        return found != begun_.end() && found->starts_with(known) ? found : begun_.end();
    }

    /// SQL of more than 4,000 bytes comes in several rows.
    void take(std::span<const Value> row) {
        if (!std::exchange(is_continued_, row[kContinues].data == "1")) sql_.clear();
        sql_ += row[kSql].data;
        if (is_continued_) return;

        const Scn scn = number_of(row[kScn]);
        Child* child = child_of(row[kXid].data, row[kParent].data);
        const std::string_view id = held_id(child == nullptr ? row[kXid].data : child->parent);
        const std::string_view own = child == nullptr ? id : row[kXid].data;
        const auto operation = static_cast<Operation>(std::min<uint64_t>(number_of(row[kOperation]), UINT8_MAX));
        if (row[kTime].tag == Tag::text && row[kTime].data != time_text_) {
            time_text_ = row[kTime].data;
            time_ = polled::microseconds_of(time_text_);
        }
        switch (operation) {
        case Operation::missing_scn:
            throw Error(fmt::format("there is a gap in the redo log at SCN {}: {}", scn, row[kInfo].data),
                        "restore the archived log with RMAN; if it is lost, copy the tables again");
        case Operation::start:
            if (scn <= start_.doubtful_until) begun_.emplace(own);
            return;
        case Operation::commit:
        case Operation::rollback:
            if (operation == Operation::commit && scn > start_.mark) commit(id, own, scn);
            if (const auto start = start_of(own); start != begun_.end()) begun_.erase(start);
            return operation == Operation::rollback && child != nullptr ? abandon(id, *child) : end(id);
        case Operation::xml_begin:
        case Operation::xml_write:
        case Operation::xml_end:
        case Operation::extended_begin:
        case Operation::extended_write:
        case Operation::extended_end:
            // No column of these types is replicated.
            return;
        default:
            break;
        }
        table_.schema = row[kOwner].data;
        table_.table = row[kTable].data;
        if (operation != Operation::ddl && !names_.contains(table_)) return;
        // The status alone is also set for a row with a type that LogMiner cannot print.
        const bool is_misread =
            number_of(row[kStatus]) != 0 && row[kInfo].data.find("Dictionary") != std::string_view::npos;
        const Record record{operation,        is_misread,
                            table_.schema,    table_.table,
                            row[kRowId].data, operation == Operation::unsupported ? row[kInfo].data : sql_};
        if (child != nullptr) child->tables.insert(table_);
        if (child != nullptr && changes_lob(operation))
            return doubt(held_.open(id, scn, time_), table_, "(pieces of large objects, from parallel DML)");
        if (row[kUndoes].data != "1") return hold(held_.open(id, scn, time_), record);
        if (HeldTransaction* held = held_.find(id)) undo(*held, record);
    }

    void hold(HeldTransaction& held, const Record& record) {
        bytes_.clear();
        record.write(bytes_);
        held.records.add(bytes_.view());
    }

    void doubt(HeldTransaction& held, const TableName& table, std::string_view reason) {
        hold(held, {.operation = Operation::doubt, .owner = table.schema, .table = table.table, .sql = reason});
    }

    void end(std::string_view id) {
        held_.end(id);
        std::erase_if(children_,
                      [slot = slot_of(id)](const auto& entry) { return entry.second.parent.starts_with(slot); });
    }

    /// A parallel statement has failed, and its transaction may go on.
    void abandon(std::string_view parent, const Child& child) {
        if (HeldTransaction* held = held_.find(parent)) {
            for (const TableName& table : child.tables) doubt(*held, table, "(a rollback of parallel DML)");
        }
        children_.erase(slot_of(child.xid));
    }

    void undo(HeldTransaction& held, const Record& undo) {
        // The steps of a large object are undone with its row, and have no undo of their own.
        std::vector<uint64_t> lob_steps;
        for (uint64_t offset = held.records.size(); offset > 0;) {
            const Record done = Record::read(held.records.previous(offset));
            if (held.undone.contains(offset) || done.owner != undo.owner || done.table != undo.table) continue;
            if (done.operation == Operation::doubt) return;
            if (done.row_id != undo.row_id && !is_placeholder(done.row_id) && !is_placeholder(undo.row_id)) continue;
            // So is the update that gives a new row the objects that are stored in it.
            if (changes_lob(done.operation) ||
                (done.operation == Operation::update && undo.operation == Operation::remove)) {
                lob_steps.push_back(offset);
                continue;
            }
            // Whether an update and the steps after it were one statement cannot be told.
            if (!is_undone_by(done.operation, undo.operation) ||
                (!lob_steps.empty() && done.operation != Operation::insert) || may_end_statement(held, offset))
                break;
            held.undone.insert(offset);
            held.undone.insert(lob_steps.begin(), lob_steps.end());
            return drop_undone_tail(held);
        }
        doubt(held, table_, "(a rollback to a savepoint, of a change that is not known)");
    }

    /// An update of a large object and of other columns is logged as several records, of which only the last has the
    /// row's address, and it has one undo. Whether the record at `offset` may be such a last one.
    static bool may_end_statement(HeldTransaction& held, uint64_t offset) {
        uint64_t next = offset;
        const Record last = Record::read(held.records.next(next));
        if (last.operation != Operation::update || is_placeholder(last.row_id)) return false;
        const TableName table{std::string(last.owner), std::string(last.table)};
        while (offset > 0) {
            const Record before = Record::read(held.records.previous(offset));
            if (held.undone.contains(offset)) continue;
            return before.owner == table.schema && before.table == table.table && is_placeholder(before.row_id) &&
                   (before.operation == Operation::update || changes_lob(before.operation));
        }
        return false;
    }

    static void drop_undone_tail(HeldTransaction& held) {
        for (uint64_t offset = held.records.size(); offset > 0 && !held.undone.empty();) {
            held.records.previous(offset);
            if (held.undone.erase(offset) == 0) return;
            held.records.truncate(offset);
        }
    }

    /// `own` is the transaction whose commit this is: `id`, or a child of it.
    void commit(std::string_view id, std::string_view own, Scn scn) {
        HeldTransaction* held = held_.find(id);
        if (scn <= start_.doubtful_until &&
            (start_of(own) == begun_.end() || (held != nullptr && start_of(id) == begun_.end()))) {
            polled::throw_began_earlier(server_, start_, id);
        }
        if (held == nullptr) return;
        feed_.begin(scn, time_ == 0 ? 0 : clock_.mend(time_), id);
        rows_.begin(scn);
        try {
            for (uint64_t offset = 0; offset < held->records.size() && !server_.is_stopping();) {
                const bool is_undone = held->undone.contains(offset);
                const Record record = Record::read(held->records.next(offset));
                if (!is_undone) replay(record);
            }
            rows_.end();
        } catch (const TransientError&) {
            throw;
        } catch (const Error& error) {
            throw Error(fmt::format("{}\n  in {}, at SCN {}", error.what(), table_.text(), scn),
                        error.remedy().empty() ? copy_again(table_) : error.remedy());
        }
    }

    void replay(const Record& record) {
        table_.schema = record.owner;
        table_.table = record.table;
        if (record.operation <= Operation::update || changes_lob(record.operation)) return rows_.add(table_, record);
        rows_.flush();
        if (record.operation == Operation::ddl) return take_ddl(server_, feed_, table_, ascii::trimmed(record.sql));
        const polled::Followed* followed = feed_.find(table_);
        if (followed == nullptr) return;
        if (record.operation == Operation::doubt) return feed_.lose(*followed, Ddl::Effect::altered, record.sql);
        feed_.sink().obstacle(
            {Obstacle::Kind::unreadable,
             {table_},
             record.operation == Operation::unsupported
                 ? fmt::format("LogMiner does not support this change: {}", record.sql)
                 : fmt::format("LogMiner's operation {} is not known", fmt::underlying(record.operation)),
             "see that the table has no type, storage or name over 30 characters that LogMiner lacks"});
    }

    polled::Server& server_;
    polled::Database& root_;
    polled::Feed& feed_;
    const polled::Point start_;
    polled::HeldTransactions held_;
    RowBuilder rows_;
    /// The first SCN that has not been read.
    Scn next_;
    std::set<TableName> names_;
    /// Transactions whose start has been seen, while the Start Point's is in doubt.
    std::set<std::string> begun_;
    /// By slot.
    std::map<std::string, Child> children_;

    bool is_continued_ = false;
    std::string sql_;
    std::string id_;
    TableName table_;
    polled::CommitClock clock_{server_.parameters(), server_.minutes_ahead().value_or(0)};
    std::string time_text_;
    int64_t time_ = 0;
    ByteWriter bytes_;
};

}  // namespace

std::string container_of(const Parameters& parameters) {
    const std::string& name = parameters.text("oracle_container");
    return name == "none" ? "" : name;
}

void mine(polled::Server& server, polled::Database& root, polled::Feed& feed, const std::string& spill_folder) {
    Miner(server, root, feed, spill_folder).run();
}

}  // namespace tailrace::oracle
