#include "connectors/oracle/source.hpp"

#include <algorithm>

#include "connectors/oracle/catalog.hpp"
#include "connectors/oracle/check.hpp"
#include "connectors/oracle/logs.hpp"
#include "connectors/oracle/miner.hpp"
#include "connectors/polled/clock.hpp"

namespace tailrace::oracle {
namespace {

using polled::Database;
using polled::Mark;
using polled::Point;

// LogMiner prints values in the session's formats, and so does TO_CHAR.
constexpr const char* kFormats = R"(ALTER SESSION SET NLS_CALENDAR = 'GREGORIAN' NLS_NUMERIC_CHARACTERS = '.,'
    NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS' NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9'
    NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM' NLS_COMP = 'BINARY' NLS_SORT = 'BINARY'
    TIME_ZONE = '+00:00')";

// DROPPED is not asked: it is NULL for a partitioned table, and the view has none of the recycle bin.
constexpr const char* kTables = R"(
    SELECT t.OWNER, t.TABLE_NAME FROM DBA_TABLES t JOIN DBA_USERS u ON u.USERNAME = t.OWNER
    WHERE u.ORACLE_MAINTAINED = 'N' AND t.TEMPORARY = 'N' AND t.NESTED = 'NO' AND t.SECONDARY = 'N'
      AND (t.IOT_TYPE IS NULL OR t.IOT_TYPE = 'IOT') AND t.TABLE_NAME NOT LIKE 'MLOG$%'
      AND NOT EXISTS (SELECT 1 FROM DBA_EXTERNAL_TABLES e WHERE e.OWNER = t.OWNER AND e.TABLE_NAME = t.TABLE_NAME))";

// LAST_NUMBER is the first value that no cache has been given.
constexpr const char* kCounters = R"(
    SELECT s.SEQUENCE_OWNER, COALESCE(i.TABLE_NAME, s.SEQUENCE_NAME), i.COLUMN_NAME, TO_CHAR(s.LAST_NUMBER),
           TO_CHAR(s.INCREMENT_BY)
    FROM DBA_SEQUENCES s
    LEFT JOIN DBA_TAB_IDENTITY_COLS i ON i.OWNER = s.SEQUENCE_OWNER AND i.SEQUENCE_NAME = s.SEQUENCE_NAME)";

constexpr const char* kLeftovers = R"(
    SELECT o.OWNER, o.OBJECT_TYPE, o.OBJECT_NAME, '' FROM DBA_OBJECTS o
    WHERE o.OBJECT_TYPE IN ('VIEW', 'MATERIALIZED VIEW', 'TRIGGER', 'PROCEDURE', 'FUNCTION', 'PACKAGE', 'SYNONYM',
        'TYPE')
      AND o.ORACLE_MAINTAINED = 'N')";

std::string show_scn(Mark scn) { return fmt::to_string(scn); }

std::optional<Mark> read_scn(std::string_view text) {
    constexpr size_t kMostDigits = 18;
    return text.size() > kMostDigits ? std::nullopt : polled::parse_mark(text, 10);
}

class Oracle final : public polled::Server {
public:
    explicit Oracle(const Endpoint& endpoint) : Server(endpoint, notation()) {}

    std::vector<Finding> examine(std::span<const TableName> tables) override {
        return check_source(*this, root(), tables);
    }
    void execute(const std::string& statement) override {
        (is_for_root(statement) ? root() : database()).run(statement);
    }
    std::vector<Finding> undo_preparation(std::span<const TableName> tables) override {
        return drop_log_groups(*this, tables);
    }
    TablePtr describe(const TableName& name) override { return read_table(*this, name); }

    /// A transaction that is open at the second SCN began after the first, or was open in between.
    Point now() override {
        const Mark first = identify().mark;
        const Mark oldest = oldest_transaction_or(first);
        Point point = identify();
        point.restart = oldest;
        return point;
    }

private:
    std::unique_ptr<Database> connect_to_root(std::vector<int64_t> transient = {}) {
        // A log that was overwritten or moved as we read it, and instances that come and go.
        transient.insert(transient.end(), {28, 310, 334, 1012, 1033, 1034, 1089, 1092, 1284, 1291, 1368, 3113, 3114,
                                           3135, 25401, 25402, 25408});
        auto connection = std::make_unique<Database>(endpoint(), stop(), std::move(transient));
        connection->run(kFormats);
        return connection;
    }

    std::unique_ptr<Database> connect() override { return connect_to_tables({}); }

    std::unique_ptr<Database> connect_to_tables(std::vector<int64_t> transient) {
        auto connection = connect_to_root(std::move(transient));
        if (const std::string container = container_of(parameters()); !container.empty()) {
            connection->run("ALTER SESSION SET CONTAINER = " + polled::quote_name(container));
            connection->run(kFormats);
        }
        return connection;
    }

    Database& root() {
        if (container_of(parameters()).empty()) return database();
        if (!root_) root_ = connect_to_root();
        return *root_;
    }

    Mark oldest_transaction_or(Mark scn) {
        const polled::Row oldest = root().row("SELECT TO_CHAR(MIN(START_SCN)) FROM GV$TRANSACTION WHERE START_SCN > 0");
        return oldest.is_null(0) ? scn : std::min<Mark>(scn, oldest.number(0));
    }

    Listings listings() override { return {kTables, kCounters, kLeftovers}; }

    Point identify() override {
        const polled::Row row =
            root().row("SELECT TO_CHAR(CURRENT_SCN), TO_CHAR(DBID), TO_CHAR(RESETLOGS_CHANGE#) FROM V$DATABASE");
        return {.mark = static_cast<Mark>(row.number(0)), .database = row.text(1), .epoch = row.text(2)};
    }

    std::vector<LogFile> logs_from(Scn scn) { return read_logs(root(), scn, parameters().text("oracle_log_files")); }

    /// Where each thread's last unbroken run of files has begun.
    Mark earliest() override {
        std::map<int64_t, Scn> firsts;
        const LogFile* previous = nullptr;
        const std::vector<LogFile> logs = logs_from(0);
        for (const LogFile& log : logs) {
            if (previous == nullptr || previous->thread != log.thread || previous->sequence + 1 != log.sequence) {
                firsts[log.thread] = log.first;
            }
            previous = &log;
        }
        if (firsts.empty()) throw Error("no log file matches oracle_log_files");
        return std::ranges::max_element(firsts, {}, [](const auto& entry) { return entry.second; })->second;
    }

    std::optional<int64_t> minutes_ahead() override {
        return root().row(fmt::format("SELECT TO_CHAR(ROUND(-1440 * {})) FROM DUAL", kToUtc)).number(0);
    }

    Mark before(int64_t time) override {
        const std::string second = polled::clock_reading(parameters(), time, minutes_ahead().value_or(0))
                                       .substr(0, std::size("2024-02-03 04:05:06") - 1);
        const char* sql = "SELECT TO_CHAR(TIMESTAMP_TO_SCN(CAST(TO_DATE(?) AS TIMESTAMP))) FROM DUAL";
        return root().row(sql, {Value::text(second)}).number(0);
    }

    /// Which transactions were open then is not known. Most began within the same log file.
    void complete(Point& point) override {
        if (point.restart == 0) {
            point.restart = point.mark;
            for (const LogFile& log : logs_from(static_cast<Scn>(point.mark))) {
                point.restart = std::min<Mark>(point.restart, log.first);
            }
            point.restart = std::min(point.mark, std::max(point.restart, earliest()));
        }
        point.restart = oldest_transaction_or(point.restart);
        point.doubtful_until = identify().mark;
    }

    /// A flashback query takes no lock.
    polled::FrozenTables freeze(std::span<const TableName> tables, size_t readers) override {
        polled::FrozenTables frozen{
            .expression = expression_of,
            .estimate = "SELECT TO_CHAR(NUM_ROWS) FROM DBA_TABLES WHERE OWNER = ? AND TABLE_NAME = ?"};
        while (frozen.readers.size() < readers)
            frozen.readers.push_back(connect_to_tables({kAlteredSince, kSnapshotTooOld}));
        frozen.tables = describe_all(tables);
        frozen.point = now();
        for (const TablePtr& table : frozen.tables) {
            const TablePtr today = describe(table->name);
            if (!today || *today != *table)
                throw TransientError(table->name.text() + " changed as its snapshot was taken");
        }
        frozen.after_table = fmt::format(" AS OF SCN {}", frozen.point.mark);
        return frozen;
    }

    void follow(polled::Feed& feed, const std::string& spill_folder) override {
        mine(*this, *connect_to_root(), feed, spill_folder);
    }

    std::unique_ptr<Database> root_;
};

}  // namespace

const polled::Notation& notation() {
    static const polled::Notation kNotation(show_scn, read_scn);
    return kNotation;
}

std::unique_ptr<polled::Server> open_server(const Endpoint& endpoint) { return std::make_unique<Oracle>(endpoint); }

}  // namespace tailrace::oracle
