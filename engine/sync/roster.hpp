// The tables of one replication at one target, and how they join its stream.
//
// Every table has a Sync Point up to which it already holds the source's changes. A table that is copied while others
// stream ends up behind them. To join it, one transaction moves the recovery row back to its Sync Point and gives the
// others the old recovery position as theirs, so the stream is read again and only the newcomer takes from it.
#pragma once

#include <list>
#include <map>
#include <span>
#include <vector>

#include "sync/routed_tables.hpp"
#include "sync/table_state.hpp"
#include "trail/plan.hpp"

namespace tailrace {

class Roster {
public:
    Roster(const Recovery& recovery, const Selection& selection, const History& history);

    [[nodiscard]] const Selection& selection() const { return selection_; }
    /// The recovery row's; empty before any table has joined.
    [[nodiscard]] const Position& position() const { return position_; }
    /// All that the target has a record of, selected or not. Addresses are stable.
    [[nodiscard]] std::map<TableName, ReplicatedTable>& tables() { return tables_; }
    [[nodiscard]] RoutedTables& routed() { return routed_; }
    [[nodiscard]] ReplicatedTable* find(const TableName& name);
    /// The selected tables in one phase.
    [[nodiscard]] std::vector<ReplicatedTable*> in_phase(TableState::Phase phase);
    /// The selected tables that the source has now. Throws UsageError for a name in the script that is no table.
    [[nodiscard]] std::vector<TableName> selected_at(Source& source);
    /// Those of `tables` that are not streaming.
    [[nodiscard]] std::vector<TableName> newcomers(std::vector<TableName> tables);

    /// Maps the streaming tables together with `others`, and returns the mappings of those. Throws Error if the script
    /// now gives a streaming table another shape.
    std::vector<TableMapping> map(std::span<const Definition> others, const Target::NameRules& names);
    /// Maps each second table, which is the first as a schema change leaves it.
    using Changes = std::span<const std::pair<const ReplicatedTable*, ReplicatedTable*>>;
    void map_changed(Changes changes, const Target::NameRules& names);
    /// Puts `next` in the place of `old`, in the target's open transaction too. A name that it leaves is given up.
    ReplicatedTable& replace(ReplicatedTable& old, const ReplicatedTable& next, Target& target);
    /// Whether a table of that name is streaming or being copied.
    [[nodiscard]] bool is_in_use(const TableName& name);
    /// Adds the cascade parents that a definition lacks, where they stream too.
    void add_known_parents(Definition& definition);
    /// Says of a source table and its target table whether they lie in a cycle; asked for each mapping.
    std::function<bool(const TableName&, const TableName&)> in_cycle;
    /// Asks that again. Returns whether an answer has changed.
    bool mark_cycles();
    /// For a run that does not look at the source.
    void map_known(const Target::NameRules& names);
    /// Of the mapped tables: traps in their hooks, and rows that other hooks made.
    [[nodiscard]] std::vector<Finding> hook_warnings() const;
    /// Marks stale the tables that the script no longer selects, since they are about to miss changes.
    void retire_unselected(Target& target);

    /// Makes tables stream from their Sync Points, and commits.
    void join(Target& target, std::span<ReplicatedTable* const> tables);
    void commit(Target& target, const Position& position);
    /// The distinct Sync Points of streaming tables that the recovery row has not been seen to pass.
    [[nodiscard]] std::vector<Position> sync_points();
    /// Once the stream has passed them all: builds the indexes that had to wait, forgets the points, and commits.
    void end_sync(Target& target);

    /// What the trail must hold for the tables that are streaming or being copied.
    [[nodiscard]] std::vector<trail::Need> needs();
    /// After which the table needs the log.
    [[nodiscard]] Position start_of(const ReplicatedTable& table) const;

private:
    bool mark_cycle(TableMapping& mapping) const;
    std::vector<TableMapping> map_all(std::span<const Definition> others,
                                      std::span<const ReplicatedTable* const> tables, const Target::NameRules& names);

    const Selection& selection_;
    const History& history_;
    Position position_;
    std::map<TableName, ReplicatedTable> tables_;
    /// The rules of tables that have columns left out; mappings point into it.
    std::list<TableRules> narrowed_rules_;
    RoutedTables routed_;
};

}  // namespace tailrace
