#include "connectors/db2/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "connectors/db2/catalog.hpp"
#include "connectors/db2/check.hpp"
#include "connectors/db2/uncaptured.hpp"
#include "connectors/polled/clock.hpp"
#include "model/log.hpp"

namespace tailrace::db2 {
namespace {

using polled::ChangeTable;
using polled::Database;
using polled::Mark;
using polled::Point;
using polled::quote_name;

constexpr const char* kSignOfLife = "SELECT 1 FROM SYSIBM.SYSDUMMY1";

constexpr const char* kTables = R"(
    SELECT t.TABSCHEMA, t.TABNAME FROM SYSCAT.TABLES t
    WHERE t.TYPE = 'T' AND t.TABSCHEMA NOT LIKE 'SYS%' AND t.TABNAME NOT LIKE 'IBMSNAP%'
        AND t.TABNAME NOT LIKE 'IBMQREP%'
      AND NOT EXISTS (SELECT 1 FROM SYSCAT.COLUMNS c
                      WHERE c.TABSCHEMA = t.TABSCHEMA AND c.TABNAME = t.TABNAME AND c.COLNAME = 'IBMSNAP_COMMITSEQ'))";

// The first value that no cache has been given.
constexpr const char* kCounters = R"(
    SELECT TABSCHEMA, TABNAME, COLNAME, COALESCE(NEXTCACHEFIRSTVALUE, MAXVALUE), INCREMENT
        FROM SYSCAT.COLIDENTATTRIBUTES
    UNION ALL
    SELECT SEQSCHEMA, SEQNAME, CAST(NULL AS VARCHAR(128)), COALESCE(NEXTCACHEFIRSTVALUE, MAXVALUE), INCREMENT
    FROM SYSCAT.SEQUENCES WHERE SEQTYPE = 'S')";

constexpr const char* kLeftovers = R"(
    SELECT VIEWSCHEMA, 'view', VIEWNAME, '' FROM SYSCAT.VIEWS
    UNION ALL SELECT TABSCHEMA, 'trigger', TRIGNAME, '' FROM SYSCAT.TRIGGERS
    UNION ALL SELECT TABSCHEMA, 'check', CONSTNAME, '' FROM SYSCAT.CHECKS WHERE TYPE = 'C'
    UNION ALL SELECT ROUTINESCHEMA, 'routine', ROUTINENAME, '' FROM SYSCAT.ROUTINES WHERE ORIGIN IN ('E', 'Q'))";

/// As Capture's messages have it: 0000:0000:0000:1f3a:0000:0000:0004:2b10.
std::string show_lsn(Mark lsn) {
    std::vector<std::string> groups;
    for (int shift = 112; shift >= 0; shift -= 16)
        groups.push_back(fmt::format("{:04x}", static_cast<uint16_t>(lsn >> shift)));
    return fmt::to_string(fmt::join(groups, ":"));
}

/// Of 16 bytes, or of the 10 of older versions.
std::optional<Mark> read_lsn(std::string_view text) {
    std::string digits(text);
    std::erase(digits, ':');
    return digits.size() == 32 || digits.size() == 20 ? polled::parse_mark(digits, 16) : std::nullopt;
}

class Db2 final : public polled::ChangeTableServer {
public:
    explicit Db2(const Endpoint& endpoint) : ChangeTableServer(endpoint, notation()) {}

    std::vector<Finding> examine(std::span<const TableName> tables) override { return check_source(*this, tables); }
    std::vector<Finding> undo_preparation(std::span<const TableName> tables) override {
        return end_registrations(*this, tables);
    }

    TablePtr describe(const TableName& name) override {
        const auto found = has_control_tables(*this) ? read_registrations(*this, &name) : std::vector<Registration>();
        const TablePtr table = read_table(*this, name, found.empty() ? nullptr : &found.front());
        return table && !found.empty() ? uncaptured_.with_history(*table) : table;
    }

private:
    [[nodiscard]] std::string control(std::string_view name) const { return control_table(*this, name); }

    std::unique_ptr<Database> connect() override {
        // A deadlock or a lock's time-out, a forced or a stopping server, and a rerouted connection.
        return std::make_unique<Database>(endpoint(), stop(),
                                          std::vector<int64_t>{-911, -913, -1032, -1224, -30081, -30108},
                                          // A decimal point, whatever the client's territory.
                                          std::vector<std::pair<std::string, std::string>>{{"PATCH2", "15"}});
    }

    Listings listings() override { return {kTables, kCounters, kLeftovers}; }

    /// A cold start of Capture empties the change-data tables, and gives it a new first position.
    Point identify() override {
        if (!has_control_tables(*this)) throw_problems(check({}));
        const polled::Row created =
            database().row("SELECT CREATE_TIME FROM SYSCAT.SCHEMATA WHERE SCHEMANAME = 'SYSIBM'");
        const polled::Rows first = database().rows("SELECT CAPTURE_FIRST_SEQ FROM " + control("IBMSNAP_RESTART"));
        return {.mark = captured(),
                .database = fmt::format("{:x}", polled::microseconds_of(created.raw(0))),
                .epoch = first.empty() ? "" : fmt::format("{:x}", polled::mark_of(first.front().raw(0)))};
    }

    std::optional<int64_t> minutes_ahead() override {
        const int64_t ahead = database().row("SELECT INTEGER(CURRENT TIMEZONE) FROM SYSIBM.SYSDUMMY1").number(0) / 100;
        return (ahead / 100 * 60) + (ahead % 100);
    }

    Mark before(int64_t time) override {
        // Its digits are hours, minutes and seconds.
        const polled::Row found = database().row(
            fmt::format("SELECT MAX(IBMSNAP_COMMITSEQ) FROM {} WHERE IBMSNAP_LOGMARKER < CAST(? AS TIMESTAMP)",
                        control("IBMSNAP_UOW")),
            {Value::text(polled::clock_reading(parameters(), time, minutes_ahead().value_or(0)))});
        if (found.is_null(0))
            throw Error("the source keeps no changes from so early", "give a later time, or `earliest`");
        return polled::mark_of(found.raw(0));
    }

    /// Db2 has no snapshots. Under the locks nothing is uncommitted, so the readers need none of their own.
    polled::FrozenTables freeze(std::span<const TableName> tables, size_t readers) override {
        polled::FrozenTables frozen{.guard = connect(),
                                    .sign_of_life = kSignOfLife,
                                    .after_query = " WITH UR",
                                    .expression = [](const Column& column) { return quote_name(column.name); },
                                    .estimate = "SELECT CARD FROM SYSCAT.TABLES WHERE TABSCHEMA = ? AND TABNAME = ?"};
        while (frozen.readers.size() < readers) frozen.readers.push_back(connect());
        // No writer waits for a Capture program that is down, or far behind.
        now();
        const auto patience = std::chrono::ceil<std::chrono::seconds>(parameters().duration("sync_lock_wait"));
        frozen.guard->run(fmt::format("SET CURRENT LOCK TIMEOUT {}", patience.count()));
        frozen.guard->begin();
        for (const TableName& table : tables)
            frozen.guard->run(fmt::format("LOCK TABLE {} IN SHARE MODE", quote_name(table)));
        uncaptured_.forget_history();
        frozen.tables = describe_all(tables);
        for (TablePtr& table : frozen.tables) table = uncaptured_.with_witness(*table);
        frozen.point = now();
        for (const TablePtr& table : frozen.tables) {
            if (first_mark(*table, frozen.point.mark) != frozen.point.mark) {
                throw TransientError("the capture of " + table->name.text() + " began after its snapshot");
            }
        }
        return frozen;
    }

    std::vector<ChangeTable> list_change_tables() override {
        std::vector<ChangeTable> tables;
        for (Registration& registration : read_registrations(*this)) {
            before_prefixes_[registration.change_table.id] =
                registration.splits_updates ? "" : registration.before_prefix;
            tables.push_back(std::move(registration.change_table));
        }
        return tables;
    }

    Mark captured() override {
        const polled::Rows global = database().rows(
            fmt::format("SELECT SYNCHPOINT FROM {} WHERE GLOBAL_RECORD = 'Y'", control("IBMSNAP_REGISTER")));
        if (global.empty() || global.front().is_null(0)) return 0;
        lsn_size_ = global.front().raw(0).size();
        return polled::mark_of(global.front().raw(0));
    }

    [[nodiscard]] std::string lsn(Mark mark) const { return polled::bytes_of(mark, lsn_size_); }

    polled::Rows commits(Mark after, Mark last, uint64_t limit) override {
        return database().rows(
            fmt::format(
                "SELECT IBMSNAP_COMMITSEQ, IBMSNAP_LOGMARKER - CURRENT TIMEZONE FROM {} WHERE IBMSNAP_COMMITSEQ > ? "
                "AND IBMSNAP_COMMITSEQ <= ? ORDER BY IBMSNAP_COMMITSEQ FETCH FIRST {} ROWS ONLY",
                control("IBMSNAP_UOW"), limit),
            {Value::bytes(lsn(after)), Value::bytes(lsn(last))});
    }

    /// Nothing says where in the log a column came or went, so that costs a copy.
    void review(polled::Feed& feed, polled::Followed& followed, std::span<const ChangeTable> tables) override {
        const TableName name = followed.table->name;
        const TablePtr described = describe(name);
        if (!described) throw TransientError(name.text() + " changed while its definition was read");
        if (!tables.front().whole_after || polled::source_id_of(*described) != polled::source_id_of(*followed.table) ||
            polled::change_id_of(*described) != polled::change_id_of(*followed.table)) {
            return;
        }
        // Its history is left to `inspect`.
        const auto today = std::make_shared<TableSchema>(*described);
        today->relations = followed.table->relations;
        if (*today != *followed.table && !feed.revise(followed, today, now().mark)) return;
        std::set<std::string> missing = column_names(database(), name);
        for (const Column& column : today->columns) missing.erase(column.name);
        if (missing.empty()) return;
        log::warning("{}: its change-data table lacks {}, which is not replicated until `tailrace prepare` has run",
                     name.text(), fmt::join(missing, ", "));
    }

    void inspect(polled::Feed& feed, const Survey& survey) override {
        const auto time = std::chrono::steady_clock::now();
        if (time < next_inspection_) return;
        next_inspection_ = time + parameters().duration("db2_inspect_interval");
        uncaptured_.forget_history();
        const Mark reached = captured();
        for (const TableName& name : feed.followed()) {
            polled::Followed& followed = *feed.find(name);
            const ChangeTable& changes = *change_table_of(*followed.table, survey);
            uncaptured_.inspect(feed, followed, {changes.name, before_prefixes_.at(changes.id), reached, lsn_size_});
        }
    }

    void read(const polled::Followed& followed, const ChangeTable& table, Mark after, Mark last,
              polled::TableChanges& changes) override {
        constexpr size_t kFirstColumn = 3;
        const TableSchema& schema = *followed.table;
        const std::string& prefix = before_prefixes_.at(table.id);
        std::vector<bool> wanted;
        std::string values;
        std::string old_values;
        for (const Column& column : schema.columns) {
            if (!wanted.emplace_back(followed.wants(column))) continue;
            values += ", " + quote_name(column.name);
            if (!prefix.empty()) old_values += ", " + quote_name(prefix + column.name);
        }
        const auto decode = [&](std::span<const Value> fields, ByteWriter& row) {
            row.clear();
            auto field = fields.begin();
            for (size_t i = 0; i < wanted.size(); ++i) {
                forms().write(schema, schema.columns[i], wanted[i] ? *field++ : Value::absent(), row);
            }
            return row.view();
        };
        const size_t width = std::ranges::count(wanted, true);
        ByteWriter row;
        ByteWriter old_row;
        const auto change_of = [&](std::span<const Value> fields) -> Change {
            const std::string_view operation = fields[2].data;
            // A delete has the row where the others have the new one.
            const RowView image = decode(fields.subspan(kFirstColumn), row);
            if (operation == "I") return {Op::insert, {}, image};
            if (operation == "D") return {Op::remove, image};
            if (operation != "U" || prefix.empty()) {
                throw Error(fmt::format("{} has the operation {}, without what is needed to apply it",
                                        table.name.text(), operation),
                            "mend what `tailrace check` finds, and " + copy_again(schema.name));
            }
            return {Op::update, decode(fields.subspan(kFirstColumn + width), old_row), image};
        };
        const std::string sql = fmt::format(
            "SELECT IBMSNAP_COMMITSEQ, IBMSNAP_INTENTSEQ, IBMSNAP_OPERATION{}{} FROM {} WHERE IBMSNAP_COMMITSEQ > ? "
            "AND "
            "IBMSNAP_COMMITSEQ <= ? ORDER BY IBMSNAP_COMMITSEQ, IBMSNAP_INTENTSEQ, IBMSNAP_OPERATION",
            values, old_values, quote_name(table.name));
        const std::string low = lsn(after);
        const std::string high = lsn(last);
        database().query(sql, std::array{Value::bytes(low), Value::bytes(high)}, [&](std::span<const Value> fields) {
            if (changes.has_failed()) return;
            const polled::Place place{polled::mark_of(fields[0].data), 0, polled::mark_of(fields[1].data)};
            try {
                changes.add(place, change_of(fields));
            } catch (const Error& error) {
                changes.fail(place,
                             Error(fmt::format("{}\n  at {}", error.what(), show(place.commit)), error.remedy()));
            }
        });
    }

    int64_t write_marker() override {
        const int64_t token = new_token();
        database().run(signal(*this, "USER", "TAILRACE", "?"), {Value::text(std::to_string(token))});
        return token;
    }

    /// Capture fills in a signal's LSN as it reads its commit, and prunes the signal once that is called complete.
    std::optional<Mark> find_marker(int64_t token) override {
        const std::string text = std::to_string(token);
        const std::string ours = "WHERE SIGNAL_SUBTYPE = 'TAILRACE' AND SIGNAL_INPUT_IN = ?";
        const std::string signals = control("IBMSNAP_SIGNAL");
        const polled::Rows found =
            database().rows(fmt::format("SELECT SIGNAL_LSN FROM {} {}", signals, ours), {Value::text(text)});
        if (found.empty() || found.front().is_null(0)) return std::nullopt;
        const Mark mark = polled::mark_of(found.front().raw(0));
        if (captured() < mark) return std::nullopt;
        database().run(fmt::format("UPDATE {} SET SIGNAL_STATE = 'C' {}", signals, ours), {Value::text(text)});
        return mark;
    }

    [[nodiscard]] std::string how_to_capture() const override {
        return fmt::format("see that asncap is running, and look at {}", control("IBMSNAP_CAPTRACE"));
    }

    UncapturedChanges uncaptured_{*this};
    std::chrono::steady_clock::time_point next_inspection_;
    size_t lsn_size_ = sizeof(Mark);
    /// By change-data table; empty where updates come as a delete and an insert.
    std::map<uint64_t, std::string> before_prefixes_;
};

}  // namespace

const polled::Notation& notation() {
    static const polled::Notation kNotation(show_lsn, read_lsn);
    return kNotation;
}

std::unique_ptr<polled::Server> open_server(const Endpoint& endpoint) { return std::make_unique<Db2>(endpoint); }

}  // namespace tailrace::db2
