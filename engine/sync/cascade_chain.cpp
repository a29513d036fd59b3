#include "sync/cascade_chain.hpp"

#include <algorithm>

#include "model/log.hpp"
#include "transform/foreign_keys.hpp"

namespace tailrace {
namespace {

using Phase = TableState::Phase;

/// The selected parents through which cascades from further up reach the table.
std::vector<TableName> chain_parents(const ReplicatedTable& table, Roster& roster) {
    const Definition& definition = table.state.definition;
    std::vector<TableName> names;
    if (roster.selection().rules_for(table.name()).cascade == CascadeRule::ignore) return names;
    for (const TablePtr& parent : definition.parents) {
        const auto leads_to_it = [&](const ForeignKey& key) { return key.cascades() && key.parent == parent->name; };
        if (std::ranges::any_of(definition.table->foreign_keys, leads_to_it) &&
            std::ranges::any_of(parent->foreign_keys, &ForeignKey::cascades) &&
            roster.selection().selects(parent->name)) {
            names.push_back(parent->name);
        }
    }
    return names;
}

/// Whether such a parent neither streams nor is about to start, as when it was renamed while it waited for a new copy.
bool has_lost_parent(const ReplicatedTable& table, Roster& roster, std::span<const TableName> newcomers) {
    return std::ranges::any_of(chain_parents(table, roster), [&](const TableName& parent) {
        const ReplicatedTable* known = roster.find(parent);
        return (known == nullptr || !known->in_phase(Phase::streaming)) && std::ranges::count(newcomers, parent) == 0;
    });
}

void give_up(ReplicatedTable& child, Target& target) {
    log::info("{} will be copied again: cascades through its parent cannot be followed", child.name().text());
    child.mark_stale(target);
}

}  // namespace

std::vector<CascadeLink> cascade_links(Roster& roster) {
    std::vector<CascadeLink> links;
    for (auto& [name, child] : roster.tables()) {
        if (!child.mapping.source || child.mapping.rules->cascade == CascadeRule::ignore) continue;
        for (const ForeignKey& outgoing : child.mapping.source->foreign_keys) {
            ReplicatedTable* parent = roster.find(outgoing.parent);
            if (parent != nullptr && parent->mapping.source &&
                std::ranges::any_of(parent->mapping.source->foreign_keys,
                                    [&](const ForeignKey& incoming) { return sets_off(incoming, outgoing); })) {
                links.push_back({parent, &child});
            }
        }
    }
    return links;
}

void give_up_lost_children(Roster& roster, Target& target, std::span<const TableName> selected,
                           std::vector<TableName>& newcomers) {
    for (bool has_found = true; std::exchange(has_found, false);) {
        for (ReplicatedTable* table : roster.in_phase(Phase::streaming)) {
            if (!has_lost_parent(*table, roster, newcomers)) continue;
            give_up(*table, target);
            if (!newcomers.empty() && std::ranges::count(selected, table->name()) > 0)
                newcomers.push_back(table->name());
            has_found = true;
        }
    }
}

void give_up_older_children(Roster& roster, Target& target, const History& history, std::span<const TableName> selected,
                            std::vector<TableName>& newcomers, const std::function<bool(const Position&)>& trail_has) {
    const auto is_older = [&](const ReplicatedTable& table) {
        const Position start = roster.start_of(table);
        const auto starts_later = [&](const TableName& name) {
            const ReplicatedTable* parent = roster.find(name);
            return name != table.name() && (std::ranges::count(newcomers, name) > 0 ||
                                            (parent != nullptr && parent->in_phase(Phase::streaming) &&
                                             !history.contains(start, roster.start_of(*parent))));
        };
        return !start.empty() && std::ranges::any_of(chain_parents(table, roster), starts_later) &&
               (table.in_phase(Phase::copying) || !trail_has(start));
    };
    for (bool has_found = true; std::exchange(has_found, false);) {
        for (const TableName& name : selected) {
            ReplicatedTable* table = roster.find(name);
            const bool keeps_rows =
                table != nullptr && (table->in_phase(Phase::streaming) ||
                                     (table->in_phase(Phase::copying) && !table->copied_ranges.empty()));
            if (!keeps_rows || !is_older(*table)) continue;
            give_up(*table, target);
            if (std::ranges::count(newcomers, name) == 0) newcomers.push_back(name);
            has_found = true;
        }
    }
}

}  // namespace tailrace
