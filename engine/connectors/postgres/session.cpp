// Queued statements go down libpq's pipeline, so the server works on one while we build the next. A bulk insert leaves
// the pipeline for COPY.
#include "connectors/postgres/session.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "apply/bulk_catalog.hpp"
#include "apply/distant_session.hpp"
#include "apply/eager_session.hpp"
#include "apply/hasty_session.hpp"
#include "apply/modes/mode_sql.hpp"
#include "apply/site_tables.hpp"
#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/constraints.hpp"
#include "connectors/postgres/copy_in.hpp"
#include "connectors/postgres/copy_out.hpp"
#include "connectors/postgres/origin.hpp"
#include "connectors/postgres/statements.hpp"
#include "connectors/postgres/user_types.hpp"
#include "model/stall_watch.hpp"

namespace tailrace::postgres {
namespace {

using apply::Failure;
using apply::Values;
using Verb = apply::Statement::Verb;

constexpr int kOldestServer = 120000;
constexpr size_t kStatementBytes = 256 << 10;
/// COPY takes three round trips, which from afar only a long set makes up for.
constexpr size_t kRowsBeforeFarCopy = 30000;
constexpr size_t kMaxPending = 4096;
constexpr size_t kMaxPrepared = 512;
/// A plan made for a small table does not suit what it grows into, and autovacuum sees only committed rows.
constexpr size_t kInsertsBetweenPlans = 2000;
constexpr uint32_t kInt8 = 20;
constexpr uint32_t kInt8Array = 1016;

/// Lets the planner scan and hash, or holds it to index look-ups.
std::string planner_sql(bool free, bool for_transaction) {
    return fmt::format(
        "SELECT set_config('enable_seqscan', '{0}', {1}), set_config('enable_hashjoin', '{0}', {1}), "
        "set_config('enable_mergejoin', '{0}', {1}), set_config('enable_material', '{0}', {1}), "
        "set_config('enable_indexonlyscan', '{0}', {1})",
        free ? "on" : "off", for_transaction);
}

Failure failure_of(Refusal refusal) {
    Failure failure{refusal.state == "23505" ? Failure::Kind::duplicate : Failure::Kind::refused,
                    std::move(refusal.message)};
    if (refusal.state == "23503") {
        failure.remedy = apply::kMendForeignKey;
        failure.barrier = Failure::Barrier::foreign_key;
    } else if (refusal.state == "23001") {
        failure.barrier = Failure::Barrier::foreign_key_action;
    } else if (refusal.state == "428C9") {
        failure.barrier = Failure::Barrier::identity;
    } else if (refusal.state == "23502") {
        failure.remedy = "allow NULL in the target's column";
    } else if (refusal.state == "42501") {
        failure.remedy = "tailrace check prints the GRANT that is missing";
    } else if (refusal.state.starts_with("22")) {
        failure.remedy = apply::kWidenColumn;
    }
    return failure;
}

class Session final : public apply::Session,
                      public apply::BulkCatalog,
                      public apply::SiteSession,
                      public apply::CountingSession,
                      public apply::EagerSession,
                      public apply::SelfCheckingSession,
                      public apply::HastySession {
public:
    explicit Session(const Endpoint& endpoint) : endpoint_(endpoint), connection_(endpoint) {
        if (PQserverVersion(handle()) < kOldestServer)
            throw Error("a PostgreSQL target must be of version 12 or later");
        // Starting workers costs more than they save on the index of a table that is built in a second or two.
        const std::string settings = planner_sql(false, false) +
                                     ", set_config('plan_cache_mode', 'force_generic_plan', false), "
                                     "set_config('min_parallel_table_scan_size', '256MB', false)";
        if (!connection_.try_execute(settings + "; SET session_replication_role = replica"))
            connection_.query(settings);
    }

    void execute(const std::string& sql) override {
        std::string all;
        with_mark(sql, [&](std::string_view each) { all.append(each).append("\n;"); });
        connection_.query(all);
    }

    void commit_hastily() override { connection_.query("SET synchronous_commit = off"); }
    SiteFacts site_facts() override { return read_site_facts(connection_); }
    void log_whole_rows(const TableName& table) override {
        execute(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", quote_name(table)));
    }
    void set_mark(const OriginMark& mark) override {
        if (!logs_marks_) logs_marks_ = site_facts().unmarked.empty();
        if (*logs_marks_) mark_ = mark;
    }

    void query(const std::string& sql, const apply::RowConsumer& consume) override {
        expect_sent(
            PQsendQuery(handle(), fmt::format("SET enable_seqscan = on; {}; SET enable_seqscan = off", sql).c_str()));
        PQsetSingleRowMode(handle());
        const stall_watch::Waiting waiting(handle());
        while (const Result result{PQgetResult(handle())}) {
            if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) connection_.raise(result.get());
            waiting.aside([&] { for_each_row(result.get(), consume); });
        }
    }

    std::optional<apply::ExistingTable> describe(const TableName& table) override {
        return std::move(describe_all({&table, 1}).front());
    }
    apply::Descriptions describe_all(std::span<const TableName> tables) override {
        // The table may have been altered, and a prepared statement keeps the types of its parameters.
        if (!std::exchange(prepared_, {}).empty()) execute("DEALLOCATE ALL");
        return describe_tables(connection_, tables);
    }
    bool has_table(const TableName& table) override {
        return !connection_.query("SELECT FROM pg_class WHERE oid = to_regclass($1)", {quote_name(table)}).empty();
    }
    std::vector<Finding> check(std::span<const TableName> missing) override {
        return check_server(connection_, missing);
    }

    void create_schema(const std::string& name) override {
        // IF NOT EXISTS would ask for the privilege even so.
        if (connection_.query("SELECT 1 FROM pg_namespace WHERE nspname = $1", {name}).empty()) {
            execute("CREATE SCHEMA IF NOT EXISTS " + quote_name(name));
        }
    }

    void provide_types(const TableSchema& table, bool create) override {
        if (std::ranges::all_of(table.columns, [](const Column& column) { return column.type.user_types.empty(); }))
            return;
        if (PQtransactionStatus(handle()) == PQTRANS_IDLE) return postgres::provide_types(connection_, table, create);
        // A transaction cannot use a label that it has added itself.
        Connection apart(endpoint_);
        postgres::provide_types(apart, table, create);
    }

    bool try_lock(uint64_t number) override {
        return connection_.value("SELECT pg_try_advisory_lock($1::bigint)", {std::to_string(number >> 1)}) == "t";
    }

    bool is_locked(uint64_t number) override {
        constexpr const char* kHolders = R"(
            SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
            WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = $1::bigint)";
        return !connection_.query(kHolders, {std::to_string(number >> 1)}).empty();
    }

    void begin_snapshot() override { execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); }

    void require_unreplaced(const apply::BoundTable& table) override {
        // TRUNCATE and a rewrite leave an older snapshot an empty table. pg_class is read as of the snapshot.
        constexpr const char* kIsAsItWas = R"(
            SELECT bool_and(coalesce(c.relfilenode = coalesce(pg_relation_filenode(part), 0), false))
            FROM (SELECT relid FROM pg_partition_tree($1::regclass) UNION SELECT $1::regclass) parts (part)
            LEFT JOIN pg_class c ON c.oid = part)";
        execute(fmt::format("LOCK {} IN ACCESS SHARE MODE", table.sql_name));
        if (connection_.value(kIsAsItWas, {table.sql_name}) != "t") {
            throw TransientError(fmt::format("the target's {} has been replaced", table.schema().name.text()));
        }
    }

    void scan(const std::string& sql, const apply::RowConsumer& consume) override {
        execute(planner_sql(true, true));
        const stall_watch::Waiting waiting(handle());
        const Result shape(PQexec(handle(), (sql + " LIMIT 0").c_str()));
        if (PQresultStatus(shape.get()) != PGRES_TUPLES_OK) connection_.raise(shape.get());
        std::vector<std::string> scratch(PQnfields(shape.get()));
        copy_out(connection_, sql, [&](std::span<Value> fields) {
            for (int field = 0; Value& value : fields) {
                if (!value.is_null()) value = read_field(PQftype(shape.get(), field), value.data, scratch[field]);
                ++field;
            }
            consume(fields);
        });
    }

    std::optional<std::string> stored_form(const apply::BoundTable& table, size_t column, const Value& value) override {
        const apply::ExistingColumn& target = table.columns[column];
        if (value.tag != Tag::text || !Wire::choose(table.source_type(column), target).needs_cast ||
            value.data.find('\0') != std::string_view::npos) {
            return std::nullopt;
        }
        const std::string sql = fmt::format("SELECT {}::text::{}", apply::enclose(value.data, '\''), target.base_type);
        const stall_watch::Waiting waiting(handle());
        const Result result(PQexec(handle(), sql.c_str()));
        if (PQresultStatus(result.get()) != PGRES_TUPLES_OK) connection_.raise(result.get());
        ByteWriter stored;
        for_each_row(result.get(), [&](Values row) { write_value(stored, row[0]); });
        return std::string(stored.view());
    }
    [[nodiscard]] bool can_guard(const apply::BoundTable& /*table*/, size_t /*column*/) const override { return true; }
    apply::Constraints* constraints() override { return constraints_.get(); }

    void send_ahead(const std::function<void()>& queue_work) override {
        queue_work();
        end_set();
        if (PQflush(handle()) != 0) connection_.raise(nullptr);
    }

    void queue_counted(std::string_view sql, uint64_t count) override {
        // It is planned for the rows that it meets.
        queue(planner_sql(true, true) + ", set_config('work_mem', '64MB', true)");
        queue(sql);
        if (!failed()) pending_.back().count = count;
        queue(planner_sql(false, true));
        // So short a statement would lie in libpq's buffer until we wait for it.
        if (PQflush(handle()) != 0) connection_.raise(nullptr);
    }

    void begin_self_checks() override { checks_itself_ = true; }
    void commit_if_passed() override {
        end_set();
        checks_itself_ = false;
        // After an error the server skips the rest of the pipeline.
        if (std::ranges::any_of(pending_, [](const Pending& each) { return each.count || each.consume; })) wait();
        queue("COMMIT");
    }

private:
    struct Pending {
        std::optional<uint64_t> count;
        apply::RowConsumer consume;
        /// The SQL that this prepares.
        std::string prepares;
    };

    [[nodiscard]] PGconn* handle() const { return connection_.handle(); }

    void expect_sent(int status) {
        if (status != 1) connection_.raise(nullptr);
    }

    /// Passes `send` the statement, with those that tell the log of its origin.
    void with_mark(std::string_view sql, const auto& send) const {
        const bool is_temporary = sql.starts_with("CREATE TEMPORARY ") || sql.starts_with("TRUNCATE pg_temp.");
        const bool defines = !mark_.path.empty() && apply::is_definition(sql) && !is_temporary;
        if (defines) send(mark_statement(mark_));
        if (const auto before = defines ? describe_before(sql) : std::nullopt) send(*before);
        send(sql);
        if (defines) send(describe_changed_statement());
        if (sql == "BEGIN" && !mark_.path.empty()) send(mark_statement(mark_));
    }

    void queue_sql(std::string_view sql) override {
        with_mark(sql, [this](std::string_view each) { send_sql(each); });
    }

    void send_sql(std::string_view sql) {
        expect_sent(PQenterPipelineMode(handle()));
        expect_sent(PQsendQueryParams(handle(), std::string(sql).c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0));
        pending_.emplace_back();
    }

    [[nodiscard]] bool counts_copies() const { return statement().bulk && statement().verb == Verb::remove; }

    void open_set() override {
        const apply::Statement& set = statement();
        if (set.verb != Verb::insert && inserted_ >= kInsertsBetweenPlans) {
            inserted_ = 0;
            queue_sql("DISCARD PLANS");
        }
        parameters_ = parameters_of(set);
        const auto needs_cast = [](const Parameter& parameter) { return parameter.wire.needs_cast; };
        const bool may_copy = set.bulk && set.verb == Verb::insert && std::ranges::none_of(parameters_, needs_cast);
        if (may_copy && !is_far()) return start_copy();
        rows_before_copy_ = may_copy ? kRowsBeforeFarCopy : 0;
        sql_ = set_sql(set, parameters_);
        is_set_checked_ = checks_itself_ && expected_count(1) && !set.consume && !counts_copies();
        if (is_set_checked_) sql_ = with_count_check(set, sql_);
        // With no index to lean on, the whole set shares one pass over the table.
        scans_ = counts_copies() ||
                 (set.verb != Verb::insert && set.exact.empty() && set.table->index_on(set.match) == nullptr);
        start_arrays();
    }

    bool is_far() {
        if (!is_far_) wait();
        if (!is_far_ && !failed()) is_far_ = apply::is_far([this] { connection_.query("SELECT"); });
        return is_far_.value_or(false);
    }

    void start_arrays() {
        arrays_.resize(parameters_.size() + (counts_copies() ? 1 : 0));
        for (size_t place = 0; place < arrays_.size(); ++place) {
            arrays_[place].clear();
            // Dimensions, flags, element type, length and lower bound.
            const uint32_t type = place < parameters_.size() ? parameters_[place].wire.type : kInt8;
            for (const uint32_t field : {1U, 0U, type, 0U, 1U}) append_big_endian<4>(arrays_[place], field);
        }
        rows_ = copies_ = 0;
    }

    void add_row(Values before, Values after, size_t copies) override {
        inserted_ += statement().verb == Verb::insert ? 1 : 0;
        if (copy_.is_open()) return copy_.add(parameters_, after);
        size_t bytes = 0;
        for (size_t place = 0; place < parameters_.size(); ++place) {
            const Parameter& each = parameters_[place];
            each.wire.append(arrays_[place], each.column, (each.from_after ? after : before)[each.column]);
            bytes += arrays_[place].size();
        }
        if (counts_copies()) {
            append_big_endian<4>(arrays_.back(), sizeof(int64_t));
            append_big_endian<8>(arrays_.back(), copies);
        }
        ++rows_;
        copies_ += copies;
        const bool turns_to_copy = rows_before_copy_ == 1;
        if (rows_before_copy_ > 0) --rows_before_copy_;
        if ((bytes >= kStatementBytes && !scans_) || turns_to_copy) {
            send_arrays();
            start_arrays();
        }
        if (turns_to_copy) start_copy();
    }

    void close_set() override {
        if (copy_.is_open()) {
            end_copy();
        } else if (rows_ > 0 && !failed()) {
            send_arrays();
        }
        rows_ = 0;
        if (scans_) arrays_.clear();
    }

    [[nodiscard]] std::vector<Oid> array_types() const {
        std::vector<Oid> types(arrays_.size(), kInt8Array);
        std::ranges::transform(parameters_, types.begin(), [](const Parameter& each) { return each.wire.array_type; });
        return types;
    }

    const std::string& prepared_name() {
        if (const auto found = prepared_.find(sql_); found != prepared_.end()) return found->second;
        if (prepared_.size() >= kMaxPrepared) {
            prepared_.clear();
            queue_sql("DEALLOCATE ALL");
        }
        const std::vector<Oid> types = array_types();
        const std::string& name = prepared_[sql_] = fmt::format("tailrace_{}", ++last_prepared_);
        expect_sent(PQsendPrepare(handle(), name.c_str(), sql_.c_str(), static_cast<int>(types.size()), types.data()));
        pending_.push_back({.prepares = sql_});
        return name;
    }

    void send_arrays() {
        constexpr size_t kLengthOffset = 12;
        std::vector<const char*> values;
        std::vector<int> lengths;
        for (ByteWriter& array : arrays_) {
            const uint32_t length = __builtin_bswap32(static_cast<uint32_t>(rows_));
            std::memcpy(array.data() + kLengthOffset, &length, sizeof length);
            values.push_back(array.data());
            lengths.push_back(static_cast<int>(array.size()));
        }
        const std::vector<int> binary(values.size(), 1);

        expect_sent(PQenterPipelineMode(handle()));
        if (scans_) queue_sql(planner_sql(true, true));
        const auto count = static_cast<int>(values.size());
        if (scans_) {
            // Planned afresh, for this many rows and the table as it is now.
            expect_sent(PQsendQueryParams(handle(), sql_.c_str(), count, array_types().data(), values.data(),
                                          lengths.data(), binary.data(), 0));
        } else {
            expect_sent(PQsendQueryPrepared(handle(), prepared_name().c_str(), count, values.data(), lengths.data(),
                                            binary.data(), 0));
        }
        pending_.push_back({is_set_checked_ ? std::nullopt : expected_count(copies_), statement().consume});
        if (scans_) queue_sql(planner_sql(false, true));
        if (pending_.size() >= kMaxPending) wait();
    }

    void wait() override {
        if (pending_.empty()) return;
        const stall_watch::Waiting waiting(handle());
        expect_sent(PQpipelineSync(handle()));
        for (const Pending& pending : std::exchange(pending_, {})) {
            while (const Result result{PQgetResult(handle())}) {
                if (!judge(result.get(), pending)) prepared_.erase(pending.prepares);
            }
        }
        // An implicit commit can fail here.
        const Result synced(PQgetResult(handle()));
        if (PQresultStatus(synced.get()) != PGRES_PIPELINE_SYNC) connection_.raise(synced.get());
        expect_sent(PQexitPipelineMode(handle()));
    }

    /// Whether the server ran it.
    bool judge(PGresult* result, const Pending& pending) {
        const ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_PIPELINE_ABORTED) return false;
        // libpq carries the single-row mode of `query` over to the next statement of a pipeline.
        const bool one_of_many = status == PGRES_SINGLE_TUPLE;
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && !one_of_many) {
            fail(failure_of(connection_.refusal(result)));
            return false;
        }
        if (pending.count && !one_of_many && std::to_string(*pending.count) != PQcmdTuples(result)) fail({});
        if (pending.consume) for_each_row(result, pending.consume);
        return true;
    }

    void start_copy() {
        wait();
        if (failed()) return;
        if (auto refusal = copy_.open(copy_sql(statement()))) fail(failure_of(std::move(*refusal)));
    }

    void end_copy() {
        if (failed()) return copy_.give_up();
        if (auto refusal = copy_.finish()) fail(failure_of(std::move(*refusal)));
    }

    Endpoint endpoint_;
    Connection connection_;
    std::unique_ptr<apply::Constraints> constraints_ = make_constraints(connection_);
    std::vector<Pending> pending_;
    /// Names, by their SQL.
    std::unordered_map<std::string, std::string> prepared_;
    uint64_t last_prepared_ = 0;
    size_t inserted_ = 0;
    std::optional<bool> logs_marks_;
    OriginMark mark_;
    std::optional<bool> is_far_;
    bool checks_itself_ = false;

    // The open set.
    std::vector<Parameter> parameters_;
    std::string sql_;
    bool scans_ = false;
    bool is_set_checked_ = false;
    size_t rows_before_copy_ = 0;
    std::vector<ByteWriter> arrays_;
    size_t rows_ = 0;
    size_t copies_ = 0;
    CopyIn copy_{connection_};
};

}  // namespace

std::unique_ptr<apply::Session> open_session(const Endpoint& endpoint) { return std::make_unique<Session>(endpoint); }

}  // namespace tailrace::postgres
