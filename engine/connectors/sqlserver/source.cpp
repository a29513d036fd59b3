#include "connectors/sqlserver/source.hpp"

#include <algorithm>

#include "connectors/polled/clock.hpp"
#include "connectors/sqlserver/catalog.hpp"
#include "connectors/sqlserver/changes.hpp"
#include "connectors/sqlserver/check.hpp"
#include "connectors/sqlserver/schema_changes.hpp"

namespace tailrace::sqlserver {
namespace {

using polled::ChangeTable;
using polled::Database;
using polled::Mark;
using polled::Point;

constexpr const char* kTables = R"(
    SELECT s.name, t.name FROM sys.tables t JOIN sys.schemas s ON s.schema_id = t.schema_id
    WHERE t.is_ms_shipped = 0 AND s.name <> 'cdc' AND t.name <> 'sysdiagrams')";

constexpr const char* kCounters = R"(
    SELECT s.name, t.name, c.name,
           COALESCE(CAST(c.last_value AS decimal(38,0)) + CAST(c.increment_value AS bigint),
                    CAST(c.seed_value AS decimal(38,0))),
           CAST(c.increment_value AS bigint)
    FROM sys.identity_columns c
    JOIN sys.tables t ON t.object_id = c.object_id JOIN sys.schemas s ON s.schema_id = t.schema_id
    UNION ALL
    SELECT s.name, q.name, NULL, CAST(q.current_value AS decimal(38,0)) + CAST(q.increment AS bigint),
           CAST(q.increment AS bigint)
    FROM sys.sequences q JOIN sys.schemas s ON s.schema_id = q.schema_id)";

constexpr const char* kLeftovers = R"(
    SELECT s.name,
           CASE o.type WHEN 'V' THEN 'view' WHEN 'TR' THEN 'trigger' WHEN 'C' THEN 'check' WHEN 'P' THEN 'procedure'
                       ELSE 'function' END,
           o.name, ''
    FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
    WHERE o.is_ms_shipped = 0 AND o.type IN ('V', 'TR', 'C', 'P', 'FN', 'IF', 'TF')
    UNION ALL
    SELECT s.name, 'column', CONCAT(t.name, '.', c.name), 'is in no capture instance'
    FROM sys.columns c JOIN sys.tables t ON t.object_id = c.object_id JOIN sys.schemas s ON s.schema_id = t.schema_id
    WHERE t.is_tracked_by_cdc = 1 AND NOT EXISTS (
        SELECT 1 FROM cdc.change_tables i JOIN cdc.captured_columns k ON k.object_id = i.object_id
        WHERE i.source_object_id = c.object_id AND k.column_id = c.column_id))";

constexpr const char* kEstimate = R"(
    SELECT SUM(p.rows) FROM sys.partitions p
    JOIN sys.tables t ON t.object_id = p.object_id JOIN sys.schemas s ON s.schema_id = t.schema_id
    WHERE s.name = ? AND t.name = ? AND p.index_id IN (0, 1))";

constexpr const char* kRecovery = R"(
    SELECT CAST(family_guid AS char(36)), CAST(recovery_fork_guid AS char(36)),
           CAST(first_recovery_fork_guid AS char(36)), fork_point_lsn
    FROM sys.database_recovery_status WHERE database_id = DB_ID())";

/// Commit times are kept in the server's own zone.
constexpr const char* kUtc = "DATEADD(minute, -DATEPART(tzoffset, SYSDATETIMEOFFSET()), tran_end_time)";

/// The file, block and slot of an LSN.
std::array<uint64_t, 3> parts_of(Mark lsn) {
    return {static_cast<uint32_t>(lsn >> 48), static_cast<uint32_t>(lsn >> 16), static_cast<uint16_t>(lsn)};
}

std::string show_lsn(Mark lsn) {
    const auto [file, block, slot] = parts_of(lsn);
    return fmt::format("{:08x}:{:08x}:{:04x}", file, block, slot);
}

/// 0000002d:00000f38:0003, or 0x0000002D00000F380003.
std::optional<Mark> read_lsn(std::string_view text) {
    std::string digits(text.starts_with("0x") ? text.substr(2) : text);
    std::erase(digits, ':');
    return digits.size() == 2 * kLsnSize ? polled::parse_mark(digits, 16) : std::nullopt;
}

class SqlServer final : public polled::ChangeTableServer {
public:
    explicit SqlServer(const Endpoint& endpoint) : ChangeTableServer(endpoint, notation()) {}

    std::vector<Finding> examine(std::span<const TableName> tables) override { return check_source(*this, tables); }
    std::vector<Finding> undo_preparation(std::span<const TableName> tables) override {
        return disable_capture(*this, tables);
    }

    TablePtr describe(const TableName& name) override {
        const char* newest = R"(
            SELECT TOP (1) c.object_id FROM cdc.change_tables c
            JOIN sys.tables t ON t.object_id = c.source_object_id JOIN sys.schemas s ON s.schema_id = t.schema_id
            WHERE s.name = ? AND t.name = ? ORDER BY c.create_date DESC, c.object_id DESC)";
        const polled::Rows instance = has_capture(database()) ? database().rows_about(name, newest) : polled::Rows();
        return read_table(*this, name, instance.empty() ? 0 : instance.front().number(0));
    }

private:
    std::unique_ptr<Database> connect() override {
        // A deadlock, a lock's time-out, DDL under a snapshot, and what a failover or a restart brings.
        auto connection = std::make_unique<Database>(
            endpoint(), stop(),
            std::vector<int64_t>{1205, 1222, 3961, 596, 904, 913, 921, 922, 927, 952, 976, 978, 983, 988, 6005, 40613});
        for (const char* setting : {"QUOTED_IDENTIFIER ON", "DATEFORMAT ymd", "TEXTSIZE 2147483647",
                                    "DEADLOCK_PRIORITY LOW", "TRANSACTION ISOLATION LEVEL READ COMMITTED"}) {
            connection->run(fmt::format("SET {}", setting));
        }
        return connection;
    }

    Listings listings() override { return {kTables, kCounters, kLeftovers}; }

    Point identify() override {
        const polled::Row recovery = database().row(kRecovery);
        return {.mark = captured(), .database = recovery.text(0), .epoch = recovery.text(1)};
    }

    /// A restore or a forced failover forks the log. What was committed before the fork is on both branches.
    bool survives(const Point& from) override {
        constexpr Mark kPerBlock = 100'000;
        constexpr Mark kPerFile = kPerBlock * 10'000'000'000;
        const polled::Row recovery = database().row(kRecovery);
        const auto [file, block, slot] = parts_of(from.mark);
        const std::optional<Mark> fork = polled::parse_mark(recovery.raw(3), 10);
        return recovery.text(2) == from.epoch && fork && (file * kPerFile) + (block * kPerBlock) + slot < *fork;
    }

    std::optional<int64_t> minutes_ahead() override {
        return database().row("SELECT DATEPART(tzoffset, SYSDATETIMEOFFSET())").number(0);
    }

    Mark before(int64_t time) override {
        const polled::Rows found = database().rows(
            "SELECT TOP (1) start_lsn FROM cdc.lsn_time_mapping WHERE tran_end_time < CAST(? AS datetime2) "
            "ORDER BY start_lsn DESC",
            {Value::text(polled::clock_reading(parameters(), time, minutes_ahead().value_or(0)))});
        if (found.empty()) throw Error("the source keeps no changes from so early", "give a later time, or `earliest`");
        return polled::mark_of(found.front().raw(0));
    }

    Mark first_mark(const TableSchema& table, Mark mark) override {
        mark = ChangeTableServer::first_mark(table, mark);
        const std::vector<Statement> later = read_ddl(database(), polled::source_id_of(table), mark);
        return later.empty() ? mark : later.back().commit;
    }

    /// Writers are held up only while the readers open their snapshots and the marker is written.
    polled::FrozenTables freeze(std::span<const TableName> tables, size_t readers) override {
        const bool has_versions = has_snapshot_isolation(database());
        polled::FrozenTables frozen{
            .guard = connect(), .sign_of_life = "SELECT 1", .expression = expression_of, .estimate = kEstimate};
        while (frozen.readers.size() < readers) {
            frozen.readers.emplace_back(connect())->run(
                fmt::format("SET TRANSACTION ISOLATION LEVEL {}", has_versions ? "SNAPSHOT" : "READ UNCOMMITTED"));
        }
        frozen.tables = describe_all(tables);
        frozen.guard->run(fmt::format("SET LOCK_TIMEOUT {}", parameters().duration("sync_lock_wait").count()));
        frozen.guard->begin();
        for (const TableName& table : tables) {
            frozen.guard->rows(
                fmt::format("SELECT TOP (1) 1 FROM {} WITH (TABLOCK, HOLDLOCK)", polled::quote_name(table)));
        }
        for (size_t reader = 0; has_versions && reader < readers; ++reader) {
            frozen.readers[reader]->begin();
            // A snapshot dates from its first read.
            frozen.readers[reader]->rows(fmt::format("SELECT COUNT(*) FROM dbo.{}", kMarker));
        }
        const int64_t token = write_marker();
        frozen.guard->row(frozen.sign_of_life);
        if (has_versions) frozen.guard.reset();
        frozen.point = await_marker(token);
        for (const TablePtr& table : frozen.tables) {
            const TablePtr today = describe(table->name);
            if (!today || *today != *table)
                throw TransientError(table->name.text() + " changed as its snapshot was taken");
        }
        return frozen;
    }

    std::vector<ChangeTable> list_change_tables() override { return read_instances(database()); }

    Mark captured() override {
        if (!std::exchange(has_capture_, true) && !has_capture(database())) {
            has_capture_ = false;
            throw Error("change data capture is not enabled for the source's database",
                        "run `tailrace prepare`; if a restore without KEEP_CDC ended it, then copy the tables again");
        }
        return polled::mark_of(database().row("SELECT sys.fn_cdc_get_max_lsn()").raw(0));
    }

    polled::Rows commits(Mark after, Mark last, uint64_t limit) override {
        return database().rows(
            fmt::format("SELECT TOP ({}) start_lsn, CONVERT(varchar(40), {}, 121) FROM cdc.lsn_time_mapping "
                        "WHERE start_lsn > ? AND start_lsn <= ? ORDER BY start_lsn",
                        limit, kUtc),
            {Value::bytes(polled::bytes_of(after, kLsnSize)), Value::bytes(polled::bytes_of(last, kLsnSize))});
    }

    void review(polled::Feed& feed, polled::Followed& followed, std::span<const ChangeTable> instances) override {
        review_table(*this, feed, followed, instances);
    }

    void read(const polled::Followed& followed, const ChangeTable& instance, Mark after, Mark last,
              polled::TableChanges& changes) override {
        read_changes(*this, followed, instance, after, last, changes);
    }

    int64_t write_marker() override {
        const int64_t token = new_token();
        try {
            database().run(fmt::format("INSERT INTO dbo.{} (token) VALUES (?)", kMarker), {Value::integer(token)});
            database().run(fmt::format("DELETE FROM dbo.{} WHERE token = ?", kMarker), {Value::integer(token)});
        } catch (const odbc::Refusal& refusal) {
            throw_problems(check({}));
            throw Error(fmt::format("cannot write to dbo.{}: {}", kMarker, refusal.what()), "run `tailrace prepare`");
        }
        return token;
    }

    std::optional<Mark> find_marker(int64_t token) override {
        const polled::Rows found = database().rows(
            fmt::format("SELECT __$start_lsn FROM cdc.\"{}_CT\" WHERE token = ? AND __$operation = 2", kMarker),
            {Value::integer(token)});
        return found.empty() ? std::nullopt : std::optional(polled::mark_of(found.front().raw(0)));
    }

    [[nodiscard]] std::string how_to_capture() const override {
        return "see that SQL Server Agent runs the capture job, which a new Always On primary needs too "
               "(EXEC sys.sp_cdc_add_job 'capture'), and look at sys.dm_cdc_errors";
    }

    bool has_capture_ = false;
};

}  // namespace

const polled::Notation& notation() {
    static const polled::Notation kNotation(show_lsn, read_lsn);
    return kNotation;
}

std::unique_ptr<polled::Server> open_server(const Endpoint& endpoint) { return std::make_unique<SqlServer>(endpoint); }

}  // namespace tailrace::sqlserver
