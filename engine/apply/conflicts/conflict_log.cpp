#include "apply/conflicts/conflict_log.hpp"

#include <deque>

#include "apply/bulk_catalog.hpp"
#include "apply/modes/mode_sql.hpp"
#include "apply/modes/rows.hpp"
#include "apply/own_tables.hpp"
#include "model/json_lines.hpp"
#include "model/time_text.hpp"
#include "transform/builtins/dates.hpp"

namespace tailrace::apply {
namespace {

struct Field {
    const char* name;
    std::string ConflictRecord::* member;
    /// 0 is no limit.
    uint64_t size = 0;
};

/// The columns after the key.
constexpr auto kFields = std::to_array<Field>({
    {"settled_at", &ConflictRecord::settled_at, 32},
    {"table_name", &ConflictRecord::table, 600},
    {"row_key", &ConflictRecord::key},
    {"kind", &ConflictRecord::kind, 32},
    {"strategy", &ConflictRecord::strategy, 200},
    {"verdict", &ConflictRecord::verdict, 32},
    {"written_at", &ConflictRecord::written_at, 32},
    {"source_position", &ConflictRecord::position},
    {"before_row", &ConflictRecord::before},
    {"incoming_row", &ConflictRecord::incoming},
    {"current_row", &ConflictRecord::current},
    {"result_row", &ConflictRecord::result},
});
constexpr size_t kNumber = 2;

std::string json_of(const TargetTable& table, Values row, const Columns* only = nullptr) {
    if (row.empty()) return "null";
    ByteWriter json;
    json.push('{');
    for (size_t column = 0; column < row.size(); ++column) {
        if (!row[column].known() || (only != nullptr && std::ranges::count(*only, column) == 0)) continue;
        if (json.size() > 1) json.push(',');
        append_json_string(json, table.schema.columns[column].name);
        json.push(':');
        append_json_value(json,
                          std::ranges::count(table.secret_columns, column) > 0 ? Value::text("(hidden)") : row[column]);
    }
    json.push('}');
    return std::string(json.view());
}

}  // namespace

TargetTablePtr ConflictLog::definition(const Dialect& dialect) {
    std::vector<Column> columns{own_text("replication", 200), own_text("source", 200), own_number("id")};
    for (const Field& field : kFields) columns.push_back(own_text(field.name, field.size));
    return own_table({dialect.traits().own_schema, "tailrace_conflicts"}, kNumber + 1, std::move(columns));
}

ConflictRecord ConflictLog::describe(const Conflict& conflict, Values result, std::string position) {
    const TargetTable& table = *conflict.table;
    return {.table = table.schema.name.text(),
            .key = json_of(table, conflict.before.empty() ? conflict.incoming : conflict.before,
                           table.key.empty() ? nullptr : &table.key),
            .kind = std::string(name_of(conflict.kind)),
            .written_at = time_text(conflict.transaction.time),
            .position = std::move(position),
            .before = json_of(table, conflict.before),
            .incoming = json_of(table, conflict.incoming),
            .current = json_of(table, conflict.current),
            .result = json_of(table, result)};
}

std::string ConflictLog::own_rows() const {
    return fmt::format("{} WHERE {} = {} AND {} = {}", table_->sql_name, dialect_.quote("replication"),
                       dialect_.text_literal(writer_.replication), dialect_.quote("source"),
                       dialect_.text_literal(writer_.source));
}

void ConflictLog::prepare(bool has_other_lanes) {
    constexpr int64_t kMostLanes = 256;
    stride_ = has_other_lanes ? kMostLanes : 1;
    table_ = provide_own_table(dialect_, session_, definition(dialect_));
    // This host's clock may be behind that of the last one to write.
    session_.query(fmt::format("SELECT MAX({}) FROM {}", dialect_.quote("id"), own_rows()),
                   [&](Values row) { last_number_ = whole_number(row[0]); });
}

void ConflictLog::add(std::span<ConflictRecord> records) {
    const int64_t now = microseconds_now();
    for (ConflictRecord& record : records) {
        const int64_t least = std::max(now, last_number_ + 1);
        record.number = last_number_ = least + ((writer_.lane + stride_ - (least % stride_)) % stride_);
        record.settled_at = time_text(now);
        std::vector<Value> row{Value::text(writer_.replication), Value::text(writer_.source),
                               Value::integer(record.number)};
        for (const Field& field : kFields) row.push_back(Value::text(record.*field.member));
        session_.start({.table = table_.get(), .verb = Statement::Verb::insert, .columns = table_->all});
        session_.add({}, row);
    }
}

ConflictPage ConflictLog::read(const ConflictFilter& filter) {
    table_ = bind_table(dialect_, session_, definition(dialect_));
    if (!table_) return {};
    const auto name = [&](size_t column, size_t) { return dialect_.quote(table_->columns[column].name); };
    std::deque<ConflictRecord> records;
    uint64_t total = 0;
    const auto take = [&](Values row) {
        ConflictRecord record{whole_number(row[kNumber])};
        for (size_t place = kNumber; const Field& field : kFields) record.*field.member = row[++place].data;
        if (!filter.table.empty() && record.table != filter.table && !record.table.ends_with("." + filter.table))
            return;
        records.push_back(std::move(record));
        if (++total > filter.limit) records.pop_front();
    };
    session_.query(fmt::format("SELECT {0} FROM {1} AND {2} > {3} ORDER BY {2}", join_columns(table_->all, ", ", name),
                               own_rows(), name(kNumber, 0), filter.after),
                   take);
    return {{records.begin(), records.end()}, total};
}

std::vector<std::string> ConflictLog::erase() {
    table_ = bind_table(dialect_, session_, definition(dialect_));
    if (!table_) return {};
    for (const std::string& sql :
         {std::string(dialect_.traits().begin), "DELETE FROM " + own_rows(), std::string("COMMIT")})
        session_.execute(sql);
    return {"the conflict records of " + writer_.replication};
}

}  // namespace tailrace::apply
