// A first copy goes straight into its table. A later one gathers aside, and a table that keeps the past then takes only
// the differences, as if one transaction had made them when the copy began.
#include <fmt/ranges.h>

#include <algorithm>

#include "apply/bulk_catalog.hpp"
#include "apply/modes/keeper.hpp"
#include "apply/modes/mode_sql.hpp"
#include "apply/table_ddl.hpp"
#include "apply/table_editor.hpp"
#include "model/time_text.hpp"

namespace tailrace::apply {
namespace {

using Kind = Mode::Kind;

std::string constant(const Dialect& dialect, const Column& column, const Value& value) {
    if (value.is_null()) return dialect.null_of(column);
    if (column.type.kind == TypeKind::integer) return std::to_string(value.as_integer());
    return ModeSql::of(dialect).literal(dialect, column.type.kind,
                                        value.tag == Tag::text ? value.data : std::to_string(value.bits));
}

/// An INSERT that takes each column's value from a query.
class InsertText {
public:
    InsertText(const Dialect& dialect, const BoundTable& table) : dialect_(dialect), table_(table) {}

    void take(size_t column, const std::string& from) {
        names_.push_back(dialect_.quote(table_.columns[column].name));
        values_.push_back(from);
    }
    void set(size_t column, const Value& value) {
        if (!value.is_null()) take(column, constant(dialect_, table_.schema().columns[column], value));
    }
    [[nodiscard]] std::string from(const std::string& source, const std::string& condition) const {
        return fmt::format("INSERT INTO {} ({}){} SELECT {} FROM {} s{}{}", table_.sql_name, fmt::join(names_, ", "),
                           dialect_.traits().overriding, fmt::join(values_, ", "), source,
                           condition.empty() ? "" : " WHERE ", condition);
    }

private:
    const Dialect& dialect_;
    const BoundTable& table_;
    std::vector<std::string> names_;
    std::vector<std::string> values_;
};

class ModeLoader final : public Loader {
public:
    ModeLoader(std::unique_ptr<Loader> loader, const History& history, const Writer& writer)
        : loader_(std::move(loader)), history_(history), facts_{.source = writer.source} {}

    void begin(const std::string& record_key, size_t range, const Position& point) override {
        loader_->begin(record_key, range, point);
        point_ = point;
        table_ = nullptr;
    }

    void add(const TargetTablePtr& table, RowView row) override {
        if (!table->mode || !table->mode->keeps_past()) return loader_->add(table, row);
        if (table != table_) turn_to(table);
        if (!audit_) {
            loader_->add(stored_, widener_.widen(table->mode->kind, {.after = row}, beginning_).after);
        } else if (!table->mode->changes_only) {
            loader_->add(stored_, audit_->row(facts_, kCopiedOp, {}, row));
        }
    }

    void provide_table(const TargetTable& table, const Claim& claim) override { loader_->provide_table(table, claim); }
    void commit() override { loader_->commit(); }
    void build_indexes(const TargetTable& table, Indexes which) override {
        loader_->build_indexes(stored_table(table), which);
    }

private:
    void turn_to(const TargetTablePtr& table) {
        table_ = table;
        stored_ = std::make_shared<TargetTable>(stored_table(*table));
        audit_.reset();
        if (table->mode->kind != Kind::audit) return;
        audit_.emplace(table);
        facts_.position = history_.describe(point_);
        facts_.time = time_text(microseconds_now());
    }

    std::unique_ptr<Loader> loader_;
    const History& history_;
    AuditFacts facts_;
    /// Since when a row of the first copy has held is not known.
    std::string beginning_ = time_text(0);
    Position point_;
    TargetTablePtr table_;
    TargetTablePtr stored_;
    std::optional<AuditRows> audit_;
    Widener widener_;
};

}  // namespace

TargetTablePtr Keeper::stage(const Reshaping& reshaping) {
    Reshaping plain = reshaping;
    plain.ours = plain.ours || mode_of(*reshaping.table).kind == Kind::audit;
    auto staged = std::make_shared<TargetTable>(*TableEditor(dialect_, session_).stage(plain));
    staged->mode = nullptr;
    copy_times_[reshaping.table->schema.name] = microseconds_now();
    return staged;
}

void Keeper::replace_rows(const Reshaping& reshaping, const TargetTable& staged, bool reshape) {
    const Mode& mode = mode_of(*reshaping.table);
    if (!mode.keeps_past()) {
        TableEditor(dialect_, session_).replace_rows(reshaping, staged, reshape, [&] { applier_.open_transaction(); });
    } else if (mode.kind == Kind::audit) {
        // Adding it twice would show, so it waits for the transaction that records the copy.
        whole_copies_[reshaping.table->schema.name] = std::make_shared<TargetTable>(staged);
    } else {
        for (const std::string& sql : later_index_statements(dialect_, staged, Loader::Indexes::all, nullptr))
            session_.execute(sql);
        take_differences(reshaping.table, staged);
        save_clocks();
        session_.execute("DROP TABLE " + dialect_.table_name(staged.schema.name));
    }
}

void Keeper::take_differences(const TargetTablePtr& table, const TargetTable& staged) {
    const Kept& kept = find(table);
    const BoundTable& bound = applier_.settled(kept.written);
    const ModeSql& sql = ModeSql::of(dialect_);
    const bool is_history = kept.mode->kind == Kind::history;
    const size_t width = table->schema.columns.size();
    const std::string& name = bound.sql_name;
    const std::string from = dialect_.table_name(staged.schema.name);
    const auto quoted = [&](size_t column) { return dialect_.quote(bound.columns[column].name); };

    int64_t began = copy_times_.at(table->schema.name);
    if (is_history) {
        Clock& own = clock(kept.clock_key);
        began = std::max(began, own.time + 1);
        own = {.time = began, .has_moved = true};
    }
    const std::string time = time_text(began);
    InsertText insert(dialect_, bound);
    std::vector<std::string> columns;
    std::vector<std::string> identical;
    for (const size_t column : bound.written) {
        if (column >= width) break;
        const std::string& each = columns.emplace_back(quoted(column));
        insert.take(column, "s." + each);
        identical.push_back(sql.identical(dialect_, bound.columns[column], name + "." + each, "s." + each));
    }
    if (is_history) insert.set(width, Value::text(time));
    const size_t flag = is_history ? width + 2 : width;
    const Value current = Value::integer(is_history ? 1 : 0);
    insert.set(flag, current);
    if (!bound.keyed()) {
        run(end_rows(*kept.mode, bound, time, {}), bound);
        return run(insert.from(from, {}), bound);
    }

    std::vector<std::string> key;
    for (const size_t column : table->key) key.push_back(quoted(column));
    std::string same_key;
    for (const std::string& each : key)
        same_key += fmt::format("{0}{1}.{2} = s.{2}", same_key.empty() ? "" : " AND ", name, each);
    const std::string same_values = fmt::format("{}", fmt::join(identical, " AND "));
    const std::string is_current =
        fmt::format("{}.{} = {}", name, quoted(flag), constant(dialect_, bound.schema().columns[flag], current));
    run(end_rows(*kept.mode, bound, time,
                 fmt::format("NOT EXISTS (SELECT 1 FROM {} s WHERE {}{})", from, same_key,
                             is_history ? " AND " + same_values : "")),
        bound);
    if (!is_history) {
        run(fmt::format("DELETE FROM {} WHERE NOT ({}) AND EXISTS (SELECT 1 FROM {} s WHERE {})", name, is_current,
                        from, same_key),
            bound);
        run(dialect_.update_from(name, from, columns,
                                 fmt::format("{} AND CASE WHEN {} THEN 0 ELSE 1 END = 1", same_key, same_values)),
            bound);
    }
    run(insert.from(
            from, fmt::format("NOT EXISTS (SELECT 1 FROM {} WHERE {} AND {})", name, sql.finds(name, key), is_current)),
        bound);
}

void Keeper::note_copy(const TargetTablePtr& table, const Position& point) {
    const Mode& mode = mode_of(*table);
    const auto whole = whole_copies_.find(table->schema.name);
    const bool is_again = copy_times_.erase(table->schema.name) > 0;
    if (!mode.audited || (!is_again && (mode.changes_only || mode.kind == Kind::audit))) return;
    Kept& kept = find(table);
    AuditRows& rows = kept.audit.value();
    const AuditFacts copy{.seq = next_seq(kept),
                          .position = history_.describe(point),
                          .time = time_text(microseconds_now()),
                          .source = writer_.source};
    // It marks where changes may be missing, even if no row follows.
    if (is_again) applier_.apply(rows.definition(), {.after = rows.row(copy, "resync", {}, {})});
    const BoundTable& audit = applier_.settled(rows.definition());
    if (mode.changes_only) return;
    const auto source = bind_table(dialect_, session_, mode.kind == Kind::audit ? whole->second : table);
    if (!source) throw Error("the target has no table " + table->schema.name.text(), copy_again(table->source));

    InsertText insert(dialect_, audit);
    for (size_t column = 0; const Value& value : rows.own_values(copy, kCopiedOp)) insert.set(column++, value);
    for (const size_t column : source->all)
        insert.take(audit.width() - source->width() + column, "s." + dialect_.quote(source->columns[column].name));
    std::string condition;
    if (const auto [flag, value] = mode.current_flag(); !flag.empty()) {
        condition = fmt::format("s.{} = {}", dialect_.quote(flag),
                                constant(dialect_, {.type = {.kind = TypeKind::boolean}}, Value::integer(value)));
    } else if (table->share) {
        condition = fmt::format("s.{} = {}", dialect_.quote(source->columns[table->share->column].name),
                                dialect_.text_literal(table->share->value));
    }
    run(insert.from(source->sql_name, condition), audit);
}

std::unique_ptr<Loader> with_modes(std::unique_ptr<Loader> loader, const History& history, const Writer& writer) {
    return std::make_unique<ModeLoader>(std::move(loader), history, writer);
}

}  // namespace tailrace::apply
