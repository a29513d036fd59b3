#pragma once

#include <functional>
#include <vector>

#include "sync/roster.hpp"

namespace tailrace {

/// A cascade into `from` can go on into `to`. The log names only the first table of such a chain, and the rest is
/// worked out from that table's rows at the target, so the tables of a chain have to take it together.
struct CascadeLink {
    ReplicatedTable* from;
    ReplicatedTable* to;
};

/// The links among the tables that are streaming or being copied.
std::vector<CascadeLink> cascade_links(Roster& roster);

/// Has the streaming tables copied again whose cascades pass through a parent that is neither streaming nor among the
/// `newcomers`: with those, if there are any, and else with the next.
void give_up_lost_children(Roster& roster, Target& target, std::span<const TableName> selected,
                           std::vector<TableName>& newcomers);

/// A new trail follows each table from that table's own start, so it lacks the cascades through a parent that starts
/// after its child. Adds such children to the `newcomers`, unless they stream and the trail has the log from
/// their start.
void give_up_older_children(Roster& roster, Target& target, const History& history, std::span<const TableName> selected,
                            std::vector<TableName>& newcomers, const std::function<bool(const Position&)>& trail_has);

}  // namespace tailrace
