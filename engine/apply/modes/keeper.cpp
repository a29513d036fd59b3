#include "apply/modes/keeper.hpp"

#include <algorithm>

#include "apply/modes/mode_sql.hpp"
#include "apply/table_ddl.hpp"
#include "model/time_text.hpp"

namespace tailrace::apply {
namespace {

using Kind = Mode::Kind;

constexpr std::string_view kClockPrefix = "clock:";

std::string shapes_key(const Alteration& alteration) {
    const TableName& table = alteration.before->schema.name;
    return fmt::format("shapes:{:016x}", stable_hash({table.schema, table.table}));
}

/// Columns take each other's names, so the table may look the same before and after.
bool trades_names(const Alteration& alteration) {
    const std::vector<Column>& before = alteration.before->schema.columns;
    const std::vector<Column>& after = alteration.table->schema.columns;
    const auto keeps_name = [&](const Column& column, const Alteration::Origin& origin) {
        return !origin.column || before[*origin.column].name == column.name;
    };
    return std::ranges::is_permutation(before, after, {}, &Column::name, &Column::name) &&
           !std::ranges::equal(after, alteration.origins, keeps_name);
}

TargetTablePtr written_table(const TargetTablePtr& table, TableName staging) {
    const Mode& mode = mode_of(*table);
    if (mode.kind == Kind::audit) return nullptr;
    if (!mode.keeps_past() && staging.table.empty()) return table;
    auto written = std::make_shared<TargetTable>(stored_table(*table));
    auto own = std::make_shared<Mode>(mode);
    own->staging = std::move(staging);
    written->mode = std::move(own);
    if (mode.kind != Kind::history) return written;

    std::vector<Column>& columns = written->schema.columns;
    if (table->key_kind == TargetTable::KeyKind::unique) written->key.back() = columns.size() - 1;
    // When a version began plays no part in finding it.
    columns[table->schema.columns.size()].generated = Column::Generated::stored;
    return written;
}

}  // namespace

Keeper::Keeper(Parts parts, size_t merge_size, std::chrono::milliseconds merge_interval)
    : dialect_(parts.dialect),
      session_(parts.session),
      applier_(parts.applier),
      recovery_(parts.recovery),
      history_(parts.history),
      writer_(parts.writer),
      tables_(dialect_, session_, writer_),
      merge_size_(merge_size),
      merge_interval_(merge_interval) {
    facts_.source = writer_.source;
}

void Keeper::forget(const TargetTable& table) {
    if (const auto known = by_names_.extract({table.source, table.schema.name})) kept_.erase(known.mapped());
    needs_each_row_.clear();
}

Keeper::Kept& Keeper::add(const TargetTablePtr& table, TableName staging) {
    Kept kept{.table = table, .mode = &mode_of(*table), .merges = !staging.table.empty()};
    kept.written = written_table(table, std::move(staging));
    if (kept.mode->audited) kept.audit.emplace(table);
    if (kept.mode->kind == Kind::history) kept.clock_key = clock_key(table->schema.name);
    forget(*table);
    by_names_[{table->source, table->schema.name}] = table.get();
    return kept_.emplace(table.get(), std::move(kept)).first->second;
}

Keeper::Kept& Keeper::find(const TargetTablePtr& table) {
    const auto found = kept_.find(table.get());
    // One that turns up in the middle of a transaction cannot be given a staging table.
    return found != kept_.end() ? found->second : add(table, {});
}

void Keeper::attach(std::span<const TargetTablePtr> tables) {
    std::vector<TargetTablePtr> written;
    for (const TargetTablePtr& table : tables) {
        tables_.provide(*table);
        const Kept& kept = add(table, staging_name(dialect_, writer_, *table));
        if (kept.written) written.push_back(kept.written);
        if (kept.audit) written.push_back(kept.audit->definition());
        if (kept.merges) applier_.gather_up_to(merge_size_);
    }
    applier_.attach(written);
}

void Keeper::begin(const Begin& begin) {
    applier_.begin(begin);
    ++transaction_;
    position_ = begin.position;
    facts_.transaction = begin.id;
    has_facts_ = false;
    // A repair is no transaction of the source's.
    const int64_t time = begin.time != 0 ? begin.time : microseconds_now();
    tick_ = time == std::exchange(time_, time) ? tick_ + 1 : time;
}

const AuditFacts& Keeper::facts() {
    if (std::exchange(has_facts_, true)) return facts_;
    facts_.position = history_.describe(position_);
    if (facts_.transaction.empty()) facts_.transaction = facts_.position;
    facts_.time = time_text(time_);
    return facts_;
}

int64_t Keeper::next_seq(Kept& kept) {
    if (!kept.seq) {
        // Rows of an earlier version of the table may still wait in the batch.
        const BoundTable& audit = applier_.settled(kept.audit.value().definition());
        session_.query(fmt::format("SELECT MAX({}) FROM {}", dialect_.quote(audit.columns[0].name), audit.sql_name),
                       [&](Values row) { kept.seq = whole_number(row[0]); });
    }
    return ++kept.seq.value();
}

void Keeper::record(Kept& kept, std::string_view op, RowView before, RowView after) {
    if (!kept.audit) return;
    facts_.seq = next_seq(kept);
    applier_.apply(kept.audit->definition(), {.op = Op::insert, .after = kept.audit->row(facts(), op, before, after)});
}

std::string Keeper::clock_key(const TableName& table) {
    return fmt::format("{}{:016x}", kClockPrefix, stable_hash({table.schema, table.table}));
}

Keeper::Clock& Keeper::clock(const std::string& key) {
    if (!clocks_) {
        applier_.free_session();
        clocks_.emplace();
        for (const auto& [name, record] : recovery_.read().tables) {
            if (name.starts_with(kClockPrefix)) (*clocks_)[name].time = whole_number(Value::text(record.state));
        }
    }
    return (*clocks_)[key];
}

const std::string& Keeper::time_for(const Kept& kept) {
    if (kept.mode->kind != Kind::history) return facts().time;
    // Commit times repeat, and may even go back, where versions must follow each other.
    Clock& own = clock(kept.clock_key);
    if (own.transaction != transaction_) {
        const int64_t time = std::max(tick_, own.time + 1);
        own = {time, time_text(time), transaction_, true};
    }
    return own.text;
}

void Keeper::save_clocks() {
    if (!clocks_ || std::ranges::none_of(*clocks_, [](const auto& each) { return each.second.has_moved; })) return;
    applier_.write_own([&] {
        for (auto& [key, each] : *clocks_) {
            if (std::exchange(each.has_moved, false)) recovery_.save_record(key, {}, std::to_string(each.time));
        }
    });
}

void Keeper::apply(const TargetTablePtr& table, const Change& change) {
    constexpr std::array<std::string_view, 3> kOps{"insert", "update", "delete"};
    Kept& kept = find(table);
    has_merged_changes_ = has_merged_changes_ || kept.merges;
    // First, so that nothing comes between a parent's change and its cascades.
    record(kept, kOps.at(static_cast<size_t>(change.op)), change.before, change.after);
    if (!kept.written) return;
    applier_.apply(kept.written,
                   kept.mode->keeps_past() ? widener_.widen(kept.mode->kind, change, time_for(kept)) : change);
}

std::string Keeper::end_rows(const Mode& mode, const BoundTable& table, const std::string& time,
                             const std::string& condition) const {
    const ModeSql& sql = ModeSql::of(dialect_);
    const bool is_history = mode.kind == Kind::history;
    const std::string flag = dialect_.quote(table.columns[table.width() - (is_history ? 1 : 2)].name);
    const std::string end = dialect_.quote(table.columns[table.width() - (is_history ? 2 : 1)].name);
    const auto truth = [&](bool value) { return sql.literal(dialect_, TypeKind::boolean, value ? "1" : "0"); };
    return fmt::format("UPDATE {0} SET {1} = {2}, {3} = {4} WHERE {1} = {5}{6}{7}", table.sql_name, flag,
                       truth(!is_history), end, sql.literal(dialect_, TypeKind::timestamp, time), truth(is_history),
                       condition.empty() ? "" : " AND ", condition);
}

void Keeper::run(const std::string& sql, const BoundTable& table) {
    session_.queue(with_distinct_alias(sql, table.schema().name));
    if (const auto failure = session_.finish()) {
        throw Error(fmt::format("the target refuses a change of {}: {}", table.schema().name.text(),
                                safe_message(*failure, *table.definition)),
                    failure->remedy);
    }
}

void Keeper::truncate(const TargetTablePtr& table) {
    Kept& kept = find(table);
    record(kept, "truncate", {}, {});
    if (!kept.written) return;
    if (!kept.mode->keeps_past()) return applier_.truncate(kept.written);
    const BoundTable& bound = applier_.settled(kept.written);
    const std::string& time = time_for(kept);
    if (kept.mode->kind == Kind::history) {
        run(fmt::format("DELETE FROM {} WHERE {} = {}", bound.sql_name,
                        dialect_.quote(bound.columns[table->schema.columns.size()].name),
                        ModeSql::of(dialect_).literal(dialect_, TypeKind::timestamp, time)),
            bound);
    }
    run(end_rows(*kept.mode, bound, time, {}), bound);
}

void Keeper::release(const TargetTable& table) {
    applier_.release(table);
    if (mode_of(table).audited) applier_.release(audit_table(table));
    forget(table);
}

bool Keeper::note_shapes(const Alteration& alteration) {
    const TargetTable& table = *alteration.before;
    const Mode& mode = mode_of(table);
    if (!ModeSql::of(dialect_).alters_at_once() || !(mode.audited || mode.keeps_past()) || table.share ||
        trades_names(alteration)) {
        return false;
    }
    const std::string shapes = tables_.shapes_of(table);
    applier_.write_own([&] { recovery_.save_record(shapes_key(alteration), {}, shapes); });
    return true;
}

bool Keeper::resume(const Alteration& alteration) {
    const std::string shapes = recovery_.read().tables[shapes_key(alteration)].state;
    return !shapes.empty() && alter(alteration, shapes);
}

bool Keeper::alter(const Alteration& alteration, std::string_view shapes) {
    const TableName& old_name = alteration.before->schema.name;
    const TableName& name = alteration.table->schema.name;
    if (name != old_name && mode_of(*alteration.table).kind == Kind::history)
        clock(clock_key(name)) = {.time = clock(clock_key(old_name)).time, .has_moved = true};
    return tables_.alter(alteration, shapes);
}

void Keeper::commit(const Position& position) {
    save_clocks();
    applier_.commit(position);
    if (std::exchange(has_merged_changes_, false)) next_merge_ = std::chrono::steady_clock::now() + merge_interval_;
    for (const auto& [name, staged] : std::exchange(whole_copies_, {}))
        session_.execute("DROP TABLE IF EXISTS " + dialect_.table_name(staged->schema.name));
}

bool Keeper::is_gathering() const {
    // An open transaction holds locks, and may have had a batch already.
    return has_merged_changes_ && !applier_.in_transaction() && !applier_.has_full_batch() &&
           std::chrono::steady_clock::now() < next_merge_;
}

}  // namespace tailrace::apply
