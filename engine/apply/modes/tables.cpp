#include "apply/modes/tables.hpp"

#include <algorithm>

#include "apply/bulk_catalog.hpp"
#include "apply/modes/folds.hpp"
#include "apply/modes/mode_sql.hpp"
#include "apply/modes/relay.hpp"
#include "apply/modes/rows.hpp"
#include "apply/table_ddl.hpp"
#include "apply/table_editor.hpp"
#include "model/time_text.hpp"
#include "model/utf8.hpp"

namespace tailrace::apply {
namespace {

using Kind = Mode::Kind;
using Origins = std::vector<Alteration::Origin>;

TargetTablePtr shared(TargetTable table) { return std::make_shared<TargetTable>(std::move(table)); }

const ExistingColumn* find_column(const ExistingTable& table, std::string_view name) {
    const auto exact = std::ranges::find(table.columns, name, &ExistingColumn::name);
    if (exact != table.columns.end()) return &*exact;
    const auto alike =
        std::ranges::find_if(table.columns, [&](auto& each) { return same_name(each.name, name, true); });
    return alike == table.columns.end() ? nullptr : &*alike;
}

TableName staging_for(const Dialect& dialect, const Writer& writer, const TableName& table) {
    constexpr size_t kLongest = 63;
    const auto hash = static_cast<uint32_t>(
        stable_hash({table.text(), writer.replication, writer.source, std::to_string(writer.lane)}));
    const std::string name = "tailrace_stage_" + table.table;
    const size_t readable = std::min(kLongest, dialect.name_rules().max_length) - 9;
    const bool is_temporary = ModeSql::of(dialect).has_temporary_staging();
    // PostgreSQL has a schema of its own for those; MySQL needs some database.
    return {is_temporary && dialect.traits().transactional_ddl ? "" : table.schema,
            fmt::format("{}_{:08x}", leading_text(name, readable), hash)};
}

/// Whether the target can turn one into the other with no value changed.
bool widens(const ExistingColumn& old, const ExistingColumn& wanted) {
    const bool same_kind = old.kind && old.kind == wanted.kind && old.kind != TypeKind::enumeration &&
                           old.kind != TypeKind::set && !wanted.fixed_length;
    return same_kind && (wanted.size == 0 || (old.size != 0 && wanted.size >= old.size)) &&
           (!wanted.scale || (old.scale && *wanted.scale >= *old.scale));
}

/// The origins of a stored table's columns: `leading` of our own, `images` times the table's, and the rest our own.
Origins spread(const Alteration& alteration, const TargetTable& stored, size_t leading, size_t images, bool fills) {
    const size_t old_width = alteration.before->schema.columns.size();
    Origins origins;
    for (size_t column = 0; column < leading; ++column) origins.push_back({column});
    for (size_t image = 0; image < images; ++image) {
        for (Alteration::Origin origin : alteration.origins) {
            if (origin.column) *origin.column += leading + (image * old_width);
            if (!fills) origin.fill.clear();
            origins.push_back(std::move(origin));
        }
    }
    for (size_t old = leading + (images * old_width); origins.size() < stored.schema.columns.size(); ++old)
        origins.push_back({old});
    return origins;
}

}  // namespace

TableName staging_name(const Dialect& dialect, const Writer& writer, const TargetTable& table) {
    const Kind kind = mode_of(table).kind;
    const bool merges = kind == Kind::merge || (kind == Kind::usual && ModeSql::of(dialect).merges_by_default());
    // With no key there is nothing to merge by, and new rows are loaded in bulk as it is.
    if (!merges || table.key_kind != TargetTable::KeyKind::unique) return {};
    return staging_for(dialect, writer, table.schema.name);
}

std::vector<std::string> staging_ddl(const Dialect& dialect, const Writer& writer,
                                     std::span<const TargetTablePtr> tables) {
    std::vector<std::string> statements;
    for (const TargetTablePtr& table : tables) {
        const TableName name = staging_name(dialect, writer, *table);
        if (name.table.empty()) continue;
        std::vector<ExistingColumn> columns;
        for (const Column& column : table->schema.columns) {
            if (!column.unlogged) columns.push_back({.name = column.name, .declared = type_of(dialect, column)});
        }
        statements.push_back(
            ModeSql::of(dialect).create_staging(dialect.table_name(name), staging_columns(dialect, columns)));
    }
    return statements;
}

std::vector<TargetTablePtr> as_stored(std::span<const TargetTablePtr> tables) {
    std::vector<TargetTablePtr> all;
    for (const TargetTablePtr& table : tables) {
        for (TargetTable& stored : stored_tables(*table)) all.push_back(shared(std::move(stored)));
    }
    return all;
}

std::vector<TargetTable> ModeTables::logs_of(const TargetTable& table) {
    std::vector<TargetTable> logs;
    if (mode_of(table).audited) logs.push_back(audit_table(table));
    if (mode_of(table).error_prefix) logs.push_back(error_table(table));
    return logs;
}

std::optional<ExistingTable> ModeTables::describe_log(const TargetTable& log) {
    auto existing = session_.describe(log.schema.name);
    for (const Column& column : existing ? log.schema.columns : std::vector<Column>()) {
        if (column.nullable || find_column(*existing, column.name) != nullptr) continue;
        throw Error(fmt::format("{} is to log the changes of {}, but the target's table of that name has no column {}",
                                log.schema.name.text(), log.source.text(), column.name),
                    "rename that table, or choose another name:  mode audit -suffix TEXT,  error_table -prefix TEXT");
    }
    return existing;
}

std::vector<TargetTablePtr> ModeTables::to_check(std::span<const TargetTablePtr> tables) {
    std::vector<TargetTablePtr> checked;
    for (const TargetTablePtr& table : tables) {
        if (mode_of(*table).kind != Kind::audit)
            checked.push_back(mode_of(*table).keeps_past() ? shared(stored_table(*table)) : table);
        for (TargetTable& log : logs_of(*table)) {
            if (!describe_log(log)) checked.push_back(shared(std::move(log)));
        }
    }
    return checked;
}

void ModeTables::provide_log(const TargetTable& log, Types types) {
    auto existing = describe_log(log);
    if (!existing) {
        if (!log.schema.name.schema.empty()) session_.create_schema(log.schema.name.schema);
        session_.provide_types(log.schema, true);
        session_.execute(create_table_statement(dialect_, log));
        existing = describe_log(log);
    }
    const auto is_there = [&](const Column& column) { return find_column(*existing, column.name) != nullptr; };
    if (types == Types::compared || !std::ranges::all_of(log.schema.columns, is_there))
        return conform({.table = shared(log), .ours = true}, existing.value(), types, {});
    for (const std::string& sql : later_index_statements(dialect_, log, Loader::Indexes::all, &existing.value()))
        session_.execute(sql);
}

void ModeTables::provide_staging(const TargetTable& table) {
    const ModeSql& sql = ModeSql::of(dialect_);
    const TableName name = staging_name(dialect_, writer_, table);
    if (name.table.empty() || sql.has_temporary_staging()) return;
    const auto bound = bind_table(dialect_, session_, shared(table));
    if (!bound) return;
    std::vector<ExistingColumn> columns;
    for (const size_t column : bound->written) columns.push_back(bound->columns[column]);
    const std::string wanted = staging_columns(dialect_, columns);
    if (auto existing = session_.describe(name)) {
        existing->columns.pop_back();
        if (staging_columns(dialect_, existing->columns) == wanted) return;
        session_.execute("DROP TABLE IF EXISTS " + dialect_.table_name(name));
    }
    session_.execute(sql.create_staging(dialect_.table_name(name), wanted));
}

std::optional<TableName> ModeTables::drop_staging(const TableName& table) {
    if (ModeSql::of(dialect_).has_temporary_staging()) return std::nullopt;
    TableName name = staging_for(dialect_, writer_, table);
    if (!session_.describe(name)) return std::nullopt;
    session_.execute("DROP TABLE IF EXISTS " + dialect_.table_name(name));
    return name;
}

std::vector<std::string> ModeTables::drop_staging(const Recovery& recovery) {
    std::vector<std::string> dropped;
    for (const auto& [key, record] : recovery.tables) {
        if (const auto name = drop_staging(record.target)) dropped.push_back("table " + name->text());
    }
    return dropped;
}

void ModeTables::provide(const TargetTable& table) {
    for (const TargetTable& log : logs_of(table)) provide_log(log, Types::trusted);
    provide_staging(table);
}

void ModeTables::prepare_start(const Reshaping& reshaping) {
    const TargetTable& table = *reshaping.table;
    for (const TargetTable& log : logs_of(table))
        provide_log(log, session_.describe(log.schema.name) ? Types::compared : Types::trusted);
    const Mode& mode = mode_of(table);
    if (!mode.keeps_past() || mode.kind == Kind::audit || !reshaping.ours) return;

    Reshaping stored = reshaping;
    stored.table = shared(stored_table(table));
    stored.old_indexes.insert(stored.old_indexes.end(), {"tailrace_current", "tailrace_primary"});
    const ExistingTable existing = session_.describe(table.schema.name).value();
    // A mirror's rows become the first versions.
    const std::string beginning = time_text(0);
    const std::vector<Value> fills = mode.kind == Kind::history
                                         ? std::vector{Value::text(beginning), Value::null(), Value::integer(1)}
                                         : std::vector{Value::integer(0), Value::null()};
    conform(stored, existing, Types::compared, fills);
}

// The editor is told of a table that differs from the wanted one just where the target's does.
void ModeTables::conform(const Reshaping& wanted, const ExistingTable& existing, Types types,
                         std::span<const Value> fills) {
    const TableSchema& schema = wanted.table->schema;
    TableEditor editor(dialect_, session_);
    ExistingTable model = existing;
    if (types == Types::compared) {
        // Only the target can tell how it spells our types.
        const TableName scratch = editor.stage(wanted)->schema.name;
        model = session_.describe(scratch).value();
        session_.execute("DROP TABLE IF EXISTS " + dialect_.table_name(scratch));
    }
    const bool was_mirror = !fills.empty() && find_column(existing, schema.columns.back().name) == nullptr;
    TargetTable before{.schema = {.name = schema.name}};
    Alteration alteration{wanted};
    alteration.drops = false;
    for (size_t number = 0; number < schema.columns.size(); ++number) {
        Column column = schema.columns[number];
        Alteration::Origin& origin = alteration.origins.emplace_back();
        const ExistingColumn* old = find_column(existing, column.name);
        if (old == nullptr) {
            const size_t from_end = schema.columns.size() - number;
            if (from_end <= fills.size() && !fills[fills.size() - from_end].is_null())
                origin.fill = encode_row(fills.last(from_end).first(1));
            continue;
        }
        const ExistingColumn& now = *find_column(model, column.name);
        const bool same = old->declared == now.declared && old->collation == now.collation;
        if (same || widens(*old, now)) origin.column = before.schema.columns.size();
        if (!same) column.type = {.kind = column.type.kind == TypeKind::binary ? TypeKind::text : TypeKind::binary};
        if (was_mirror || (column.nullable && (old->required || old->not_null))) column.nullable = !column.nullable;
        before.schema.columns.push_back(std::move(column));
    }
    for (const ExistingColumn& column : existing.columns) {
        if (column.required && !schema.find_column(column.name)) before.schema.columns.push_back({.name = column.name});
    }
    alteration.before = shared(std::move(before));
    const bool is_atomic = dialect_.traits().transactional_ddl && types == Types::compared;
    try {
        if (is_atomic) session_.execute(dialect_.traits().begin);
        if (!editor.alter(alteration)) throw Error("the target cannot fill our own columns");
        if (is_atomic) session_.execute("COMMIT");
    } catch (const TransientError&) {
        throw;
    } catch (const Error& error) {
        const std::string_view reason = error.what();
        throw Error(fmt::format("{} cannot take the new shape of {} and keep its rows: {}", schema.name.text(),
                                wanted.table->source.text(),
                                safe_message({Failure::Kind::refused, std::string(reason.substr(0, reason.find('\n')))},
                                             *wanted.table)),
                    "rename the target's table, which keeps its rows, and run again: a new one is then made");
    }
}

std::vector<size_t> ModeTables::missing_columns(const TargetTable& table) {
    TableEditor editor(dialect_, session_);
    if (mode_of(table).kind != Kind::audit) return editor.missing_columns(table);
    TargetTable after_values = audit_table(table);
    auto& columns = after_values.schema.columns;
    columns.erase(columns.begin(), columns.end() - std::ssize(table.schema.columns));
    return editor.missing_columns(after_values);
}

std::string ModeTables::shape_of(const TableName& table) {
    std::string columns;
    const ExistingTable existing = session_.describe(table).value_or(ExistingTable());
    for (const ExistingColumn& column : existing.columns)
        columns += fmt::format("{} {} {},", dialect_.quote(column.name), column.declared, column.collation);
    return fmt::format("{:016x} ", stable_hash({table.text(), columns}));
}

std::string ModeTables::shapes_of(const TargetTable& table) {
    std::string shapes;
    for (const TargetTable& stored : stored_tables(table)) shapes += shape_of(stored.schema.name);
    return shapes;
}

bool ModeTables::alter(const Alteration& alteration, std::string_view shapes) {
    const TargetTable& table = *alteration.table;
    const Mode& mode = mode_of(table);
    const auto make = [&](const Alteration& one) {
        TableEditor editor(dialect_, session_);
        if (shapes.empty() || shapes.find(shape_of(one.before->schema.name)) != std::string_view::npos)
            return editor.alter(one);
        editor.finish(one);
        return true;
    };
    const auto alter_as = [&](TargetTable (*stored)(const TargetTable&), size_t images, bool is_log) {
        Alteration derived = alteration;
        derived.table = shared(stored(table));
        derived.before = shared(stored(*alteration.before));
        derived.drops = false;
        derived.ours = alteration.ours || is_log;
        derived.old_indexes.insert(derived.old_indexes.end(), {"tailrace_seq", "tailrace_current", "tailrace_primary"});
        const size_t own = derived.table->schema.columns.size() - (images * table.schema.columns.size());
        derived.origins = spread(alteration, *derived.table, images == 2 ? own : 0, images, !is_log);
        return make(derived);
    };
    if (mode.kind != Kind::audit && !(mode.keeps_past() ? alter_as(stored_table, 1, false) : make(alteration)))
        return false;
    if (mode.audited && !alter_as(audit_table, 2, true)) return false;
    if (mode.error_prefix && !alter_as(error_table, 1, true)) return false;
    // A routed table has none.
    if (drop_staging(alteration.before->schema.name)) provide_staging(table);
    return true;
}

void ModeTables::drop(const TargetTable& table) {
    drop_staging(table.schema.name);
    session_.execute("DROP TABLE IF EXISTS " + dialect_.table_name(table.schema.name));
}

}  // namespace tailrace::apply
