// The Junction's part in how a direct route takes over from an indirect way, while the source is written.
//
// The two divide the source's transactions by commit time, which is all that they both know of one. The direct route
// first fixes its place in the log, and only then records a whole second that is still to come: it leaves out what is
// older, and the indirect way leaves out the rest. A target transaction has one time for all that it holds, so the
// links of the indirect way never commit writes of two seconds together while a takeover could fall between them.
//
// The second may have passed by the time that it is recorded. So the direct route says beforehand that it is choosing
// one, and the indirect way passes nothing on from then until it can read which.
#include <algorithm>

#include "model/origin.hpp"
#include "pipeline/junction.hpp"

namespace tailrace {
namespace {

/// A copy brings all that came before.
int64_t brings_from(const auto& table) { return table.seeded ? 0 : table.since; }

}  // namespace

bool Junction::has_indirect_way(const TableName& source, const TableName& target) const {
    const Node from = source_node(source);
    const auto avoids_target = [&](const RouteGraph::Edge& edge) { return !is_target(edge.from_site); };
    return std::ranges::any_of(neighbours_, [&](const Route& route) {
        return std::ranges::any_of(route.tables, [&, into = target_node(target)](const Route::Table& table) {
            const Node last_stop(route.from, table.source);
            if (table.target != into.table || table.shared || last_stop == from) return false;
            return graph_.walk_up(last_stop, avoids_target).contains(from) ||
                   beyond_neighbours_.walk_up(last_stop, avoids_target).contains(from);
        });
    });
}

bool Junction::can_overtake() const {
    const std::set<std::string> upstream = graph_.sites_upstream_of(own_.from);
    return std::ranges::any_of(neighbours_, [&](const Route& route) {
        return route.from != own_.from && !is_target(route.from) &&
               (upstream.contains(route.from) || beyond_neighbours_.sites_upstream_of(route.from).contains(own_.from));
    });
}

bool Junction::take_over(Roster& roster, Target& target) {
    const auto is_due = [&](const Route::Table& table) {
        const ReplicatedTable* known = roster.find(table.source);
        return table.since >= kBeingChosen && known != nullptr && known->in_phase(TableState::Phase::streaming);
    };
    if (std::ranges::none_of(own_.tables, is_due)) return false;
    const auto record = [&](int64_t since) {
        for (Route::Table& table : own_.tables) {
            if (is_due(table)) table.since = since;
        }
        publish(roster, target);
    };
    record(kBeingChosen);
    read_source();
    record(source_facts_.now + std::chrono::microseconds(kHandoverNotice).count());
    return true;
}

int64_t Junction::takeover_of(const TableName& table) const {
    const auto found = takeovers_.find(table);
    return found == takeovers_.end() ? 0 : found->second;
}

void Junction::find_takeovers() {
    takeovers_.clear();
    last_takeover_ = 0;
    for (const Route::Table& table : own_.tables) {
        if (table.takes_over) last_takeover_ = std::max(last_takeover_, takeovers_[table.source] = table.since);
    }

    target_relays_until_ = 0;
    std::set<std::string> known;
    for (const Route& route : upstream_) {
        if (route.from != own_.from || is_target(route.to)) continue;
        known.insert(route.name);
        std::map<TableName, int64_t> starts;
        for (const Route::Table& table : route.tables) starts[table.source] = table.takes_over ? table.since : 0;
        for (const Route::Table& table : own_.tables) {
            const auto start = starts.find(table.source);
            target_relays_until_ = std::max(target_relays_until_, start == starts.end() ? kNever : start->second);
        }
    }

    const std::vector<Link> links = links_of(link_.topology);
    target_may_relay_ = std::ranges::any_of(links, [&](const Link& direct) {
        const auto is_beside = [&](const Link& onward) {
            return feeds(link_, onward) && onward.target.name == direct.target.name;
        };
        return direct.replication.source.name == link_.replication.source.name &&
               !known.contains(direct.replication.name) && std::ranges::any_of(links, is_beside);
    });
}

std::map<TableName, int64_t> Junction::left_to_others(std::string_view path) const {
    std::map<TableName, int64_t> left;
    const auto leave = [&](const TableName& table, int64_t from) {
        int64_t& earliest = left.try_emplace(table, from).first->second;
        earliest = std::min(earliest, from);
    };
    const auto is_direct = [&](const Route& route) {
        return any_site(path, [&](std::string_view site) { return route.starts_at(site); });
    };
    for (const Route& route : neighbours_) {
        for (const Route::Table& table : is_direct(route) ? route.tables : std::span<const Route::Table>())
            leave(table.target, brings_from(table));
    }
    if (std::ranges::none_of(neighbours_, is_direct)) return left;

    // Until a direct route has taken over, several ways may stand in for it. Only the oldest does.
    std::map<TableName, int64_t> ours;
    for (const Route::Table& table : own_.tables) ours[table.target] = brings_from(table);
    for (const Route& route : neighbours_) {
        for (const Route::Table& table : is_direct(route) ? std::span<const Route::Table>() : route.tables) {
            const auto own = ours.find(table.target);
            if (own == ours.end() || std::pair(brings_from(table), route.from) >= std::pair(own->second, own_.from))
                continue;
            for (const RouteGraph::Edge& edge : beyond_neighbours_.into({route.from, table.source})) {
                if (edge.from_site == first_site(path))
                    leave(table.target, std::max(brings_from(table), brings_from(edge)));
            }
        }
    }
    return left;
}

}  // namespace tailrace
