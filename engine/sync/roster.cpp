#include "sync/roster.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "model/definition.hpp"
#include "model/log.hpp"
#include "model/mode.hpp"
#include "transform/renames.hpp"

namespace tailrace {

using Phase = TableState::Phase;

namespace {

/// Mappings bear on each other through foreign keys, and through the names that they take. The second is of no concern
/// to a table that keeps its name, and whose hooks make up no others.
bool is_local(const Roster::Changes::value_type& change) {
    const auto& [old, next] = change;
    const TableHooks& hooks = old->mapping.rules->hooks;
    return old->name() == next->name() && !hooks.route_table && !hooks.on_row;
}

/// The first `count` of `tables`, then those that refer to them, and all that any of these refer to, however remotely.
/// The others must be in the order of their names.
std::vector<const ReplicatedTable*> relatives(std::span<const ReplicatedTable* const> tables, size_t count) {
    const auto first = tables.first(count);
    std::vector<const ReplicatedTable*> found(first.begin(), first.end());
    const auto keys_of = [](const ReplicatedTable* table) -> auto& {
        return table->state.definition.table->foreign_keys;
    };
    const auto leads_to_first = [&](const ForeignKey& key) {
        return std::ranges::count(first, key.parent, &ReplicatedTable::name) > 0;
    };
    const auto others = tables.subspan(count);
    std::ranges::copy_if(others, std::back_inserter(found), [&](const ReplicatedTable* table) {
        return std::ranges::any_of(keys_of(table), leads_to_first);
    });
    std::set<const ReplicatedTable*> seen(found.begin(), found.end());
    for (size_t next = 0; next < found.size(); ++next) {
        for (const ForeignKey& key : keys_of(found[next])) {
            const auto parent = std::ranges::lower_bound(others, key.parent, {}, &ReplicatedTable::name);
            if (parent != others.end() && (*parent)->name() == key.parent && seen.insert(*parent).second)
                found.push_back(*parent);
        }
    }
    return found;
}

}  // namespace

Roster::Roster(const Recovery& recovery, const Selection& selection, const History& history)
    : selection_(selection), history_(history), position_(recovery.position), routed_(recovery) {
    for (const auto& [key, record] : recovery.tables) {
        if (!ReplicatedTable::owns_record(key)) continue;
        ReplicatedTable table = ReplicatedTable::from_record(record);
        tables_.emplace(TableName(table.name()), std::move(table));
    }
}

ReplicatedTable* Roster::find(const TableName& name) {
    const auto found = tables_.find(name);
    return found == tables_.end() ? nullptr : &found->second;
}

std::vector<ReplicatedTable*> Roster::in_phase(Phase phase) {
    std::vector<ReplicatedTable*> found;
    for (auto& [name, table] : tables_) {
        if (table.in_phase(phase) && selection_.selects(name)) found.push_back(&table);
    }
    return found;
}

std::vector<TableName> Roster::selected_at(Source& source) {
    std::vector<TableName> known;
    known.reserve(tables_.size());
    for (const auto& [name, table] : tables_) known.push_back(name);
    return selection_.select(source.list_tables(), known);
}

std::vector<TableName> Roster::newcomers(std::vector<TableName> tables) {
    std::erase_if(tables, [&](const TableName& name) {
        const ReplicatedTable* table = find(name);
        return table != nullptr && table->in_phase(Phase::streaming);
    });
    return tables;
}

bool Roster::is_in_use(const TableName& name) {
    const ReplicatedTable* table = find(name);
    return table != nullptr && !table->in_phase(Phase::stale);
}

void Roster::add_known_parents(Definition& definition) {
    for (const ForeignKey& key : definition.table->foreign_keys) {
        const ReplicatedTable* parent = find(key.parent);
        if (!key.cascades() || std::ranges::count(definition.parents, key.parent, &TableSchema::name) > 0) continue;
        if (key.parent == definition.table->name) {
            definition.parents.push_back(definition.table);
        } else if (parent != nullptr && parent->in_phase(Phase::streaming) && parent->state.definition.as_of.empty()) {
            definition.parents.push_back(parent->state.definition.table);
        }
    }
}

std::vector<TableMapping> Roster::map_all(std::span<const Definition> others,
                                          std::span<const ReplicatedTable* const> tables,
                                          const Target::NameRules& names) {
    Selection selection = selection_;
    std::vector<Definition> definitions(others.begin(), others.end());
    for (const ReplicatedTable* table : tables) {
        definitions.push_back(table->state.definition);
        if (table->state.left_out.empty()) continue;
        TableRules& rules = narrowed_rules_.emplace_back(selection_.rules_for(table->name()));
        std::ranges::copy(table->state.left_out, std::back_inserter(rules.omit));
        selection.override_rules(table->name(), rules);
    }
    std::vector<TableMapping> mappings = map_tables(selection, definitions, names);
    for (TableMapping& mapping : mappings) mark_cycle(mapping);
    return mappings;
}

bool Roster::mark_cycle(TableMapping& mapping) const {
    if (!in_cycle || !mapping.target) return false;
    if (in_cycle(mapping.source->name, mapping.target->schema.name) == mapping.target->in_cycle) return false;
    auto marked = std::make_shared<TargetTable>(*mapping.target);
    marked->in_cycle = !marked->in_cycle;
    mapping.target = std::move(marked);
    return true;
}

bool Roster::mark_cycles() {
    bool has_changed = false;
    for (auto& [name, table] : tables_) has_changed = mark_cycle(table.mapping) || has_changed;
    return has_changed;
}

void Roster::map_changed(Changes changes, const Target::NameRules& names) {
    std::vector<const ReplicatedTable*> tables;
    for (const auto& [old, next] : changes) tables.push_back(next);
    for (const auto& [name, table] : tables_) {
        const bool is_changed = std::ranges::count(changes, &table, &Changes::value_type::first) > 0;
        if (table.mapping.source && !table.in_phase(Phase::stale) && !is_changed) tables.push_back(&table);
    }
    std::vector<TableMapping> mappings;
    try {
        if (std::ranges::all_of(changes, is_local)) mappings = map_all({}, relatives(tables, changes.size()), names);
    } catch (const UsageError&) {  // NOLINT(bugprone-empty-catch): a line for all tables may fit only others
    }
    if (mappings.empty()) mappings = map_all({}, tables, names);
    for (size_t i = 0; i < changes.size(); ++i) {
        refuse_renamed_secrets(selection_, *changes[i].first->state.definition.table, mappings[i]);
        changes[i].second->mapping = std::move(mappings[i]);
    }
}

ReplicatedTable& Roster::replace(ReplicatedTable& old, const ReplicatedTable& next, Target& target) {
    if (old.name() != next.name()) {
        // Its table has gone with it, so nothing under the old name is ours any more.
        old.target_name = {};
        old.mapping = {};
        old.mark_stale(target);
    }
    ReplicatedTable& table = tables_[next.name()] = next;
    table.target_name = table.mapping.target->schema.name;
    table.state.fingerprint = table.mapping.fingerprint;
    table.state.split = {};
    table.save(target);
    table.forget_ranges(target);
    return table;
}

std::vector<TableMapping> Roster::map(std::span<const Definition> others, const Target::NameRules& names) {
    const std::vector<ReplicatedTable*> streaming = in_phase(Phase::streaming);
    std::vector<TableMapping> mappings = map_all(others, streaming, names);
    for (size_t i = 0; i < streaming.size(); ++i) {
        ReplicatedTable& table = *streaming[i];
        table.mapping = std::move(mappings[others.size() + i]);
        if (table.mapping.fingerprint != table.state.fingerprint ||
            table.mapping.target->schema.name != table.target_name) {
            throw Error(fmt::format("the script now maps {} differently from the rows that {} holds",
                                    table.name().text(), table.target_name.text()),
                        "undo that change to the script, or " + copy_again(table.name()));
        }
    }
    mappings.resize(others.size());
    for (const TableMapping& mapping : mappings) {
        const ReplicatedTable* known = find(mapping.source->name);
        if (known != nullptr) refuse_renamed_secrets(selection_, *known->state.definition.table, mapping);
        if (known != nullptr || position_.empty()) continue;
        for (const auto& [name, table] : tables_) {
            refuse_unguarded_copy(selection_, *table.state.definition.table, table.in_phase(Phase::stale), mapping);
        }
    }
    return mappings;
}

void Roster::map_known(const Target::NameRules& names) {
    std::vector<Definition> others;
    for (const ReplicatedTable* table : in_phase(Phase::copying)) others.push_back(table->state.definition);
    std::vector<TableMapping> mappings = map(others, names);
    for (TableMapping& mapping : mappings) tables_.at(mapping.source->name).mapping = std::move(mapping);
}

std::vector<Finding> Roster::hook_warnings() const {
    std::vector<Finding> warnings;
    for (const auto& [name, table] : tables_) {
        if (!table.mapping.source) continue;
        std::ranges::copy(table.mapping.warnings, std::back_inserter(warnings));
        if (table.mapping.hook_fingerprint == table.state.hook_fingerprint) continue;
        warnings.push_back({Finding::Level::warning,
                            fmt::format("the hooks of {} have changed, and {} holds rows made by the old ones",
                                        name.text(), table.target_name.text()),
                            "to make all its rows anew, " + copy_again(name)});
    }
    return warnings;
}

void Roster::retire_unselected(Target& target) {
    bool changed = false;
    for (auto& [name, table] : tables_) {
        if (table.in_phase(Phase::stale) || selection_.selects(name)) continue;
        log::info("{} is no longer replicated; {} keeps its rows", name.text(), table.target_name.text());
        table.state.retired = table.state.lapsed = true;
        table.mark_stale(target);
        changed = true;
    }
    if (changed) target.commit(position_);
}

void Roster::join(Target& target, std::span<ReplicatedTable* const> tables) {
    for (ReplicatedTable* table : tables) {
        if (const TargetTablePtr staging = std::exchange(table->staging, nullptr)) {
            target.editor().replace_rows(table->reshaping(table->mapping.target), *staging, table->state.reshape);
        }
    }
    for (const ReplicatedTable* table : tables) {
        ModalTarget* modal = ModalTarget::of(target);
        if (modal != nullptr && mode_of(*table->mapping.target).audited && !table->copied_ranges.empty())
            modal->note_copy(table->mapping.target, table->state.definition.as_of);
    }
    const std::vector<ReplicatedTable*> streaming = in_phase(Phase::streaming);
    std::vector<Position> points{streaming.empty() ? Position() : position_};
    for (const ReplicatedTable* table : tables) points.push_back(table->state.definition.as_of);
    const Position restart = earliest(history_, points);

    for (ReplicatedTable* table : streaming) {
        if (restart == position_) break;
        Position& point = table->state.definition.as_of;
        point = latest(history_, std::array{point, position_});
        table->save(target);
    }
    for (ReplicatedTable* table : tables) {
        Position& point = table->state.definition.as_of;
        if (std::ranges::all_of(table->copied_ranges, [&](const auto& range) { return range.second == point; })) {
            table->forget_ranges(target);
            table->state.split.bounds.clear();
        }
        if (point == restart) point.clear();
        table->state.phase = Phase::streaming;
        table->state.staged = table->state.reshape = false;
        table->state.old_indexes.clear();
        table->save(target);
    }
    commit(target, restart);
}

void Roster::commit(Target& target, const Position& position) {
    target.commit(position);
    position_ = position;
}

std::vector<Position> Roster::sync_points() {
    std::set<Position> points;
    for (const ReplicatedTable* table : in_phase(Phase::streaming)) {
        points.insert(table->state.definition.as_of);
        for (const auto& [range, point] : table->copied_ranges) points.insert(point);
    }
    points.erase(Position());
    return {points.begin(), points.end()};
}

void Roster::end_sync(Target& target) {
    const std::vector<ReplicatedTable*> streaming = in_phase(Phase::streaming);
    for (const ReplicatedTable* table : streaming) {
        if (!table->copied_ranges.empty() && table->state.created) {
            target.open_loader()->build_indexes(*table->mapping.target, Loader::Indexes::all);
        }
    }
    for (ReplicatedTable* table : streaming) {
        if (table->state.definition.as_of.empty() && table->copied_ranges.empty()) continue;
        table->state.definition.as_of.clear();
        table->state.split.bounds.clear();
        table->save(target);
        table->forget_ranges(target);
    }
    target.commit(position_);
}

Position Roster::start_of(const ReplicatedTable& table) const {
    const Position& own = table.state.definition.as_of;
    return table.in_phase(Phase::streaming) && (own.empty() || history_.contains(position_, own)) ? position_ : own;
}

std::vector<trail::Need> Roster::needs() {
    std::vector<trail::Need> needs;
    for (const Phase phase : {Phase::streaming, Phase::copying}) {
        for (const ReplicatedTable* table : in_phase(phase)) {
            needs
                .emplace_back(table->state.definition, table->mapping.columns,
                              !selection_.rules_for(table->name()).columns)
                .definition.as_of = start_of(*table);
        }
    }
    return needs;
}

}  // namespace tailrace
