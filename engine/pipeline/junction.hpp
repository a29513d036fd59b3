#pragma once

#include <chrono>
#include <memory>

#include "pipeline/link.hpp"
#include "pipeline/routes.hpp"
#include "sync/roster.hpp"

namespace tailrace {

inline constexpr const char* kKeepSourcesApart =
    "keep each source's rows apart with  source_column NAME  and copy anew; or, to replace the rows of all:  "
    "existing truncate";

/// What one link knows of its two sites, and of the other replications that meet there. For one thread.
///
/// It knows nothing, and changes nothing, unless the source is a site and the target keeps route records.
class Junction {
public:
    using Node = RouteGraph::Node;

    /// How far ahead a takeover is announced, at most. Clocks are read in whole seconds, so it may be one less.
    static constexpr std::chrono::seconds kHandoverNotice{2};

    explicit Junction(const Link& link) : link_(link) {}

    /// Reads what the target has recorded, our own record included.
    void read_target();
    /// Reads who the source is, and what is recorded there.
    void read_source();
    /// Reads the target's other records again.
    void read_neighbours();
    /// Brings our record up to date, in a transaction of its own. `target` is locked, and has nothing uncommitted.
    void publish(Roster& roster, Target& target);
    /// The table is about to be started. The next `publish` says so.
    void start_table(Route::Table table);
    void set_ready() { making_.clear(); }
    /// As `publish`, for the tables that stream and have yet to say when they take over. Returns whether there are any.
    bool take_over(Roster& roster, Target& target);

    [[nodiscard]] bool is_known() const { return !own_.from.empty(); }
    [[nodiscard]] const Route& own() const { return own_; }
    [[nodiscard]] const std::vector<Route>& neighbours() const { return neighbours_; }
    /// Grows whenever what is known of the other routes may have changed.
    [[nodiscard]] uint64_t revision() const { return revision_; }
    /// Of all routes but our own.
    [[nodiscard]] const RouteGraph& graph() const { return graph_; }
    [[nodiscard]] Node source_node(const TableName& table) const { return {own_.from, table}; }
    [[nodiscard]] Node target_node(TableName table) const;
    [[nodiscard]] bool is_target(std::string_view site) const { return own_.leads_to(site); }
    /// Whether some replication writes the source; and whether what we write can come back to it.
    [[nodiscard]] bool source_is_fed() const { return !graph_.sites_upstream_of(own_.from).empty(); }
    [[nodiscard]] bool has_way_back() const { return has_way_back_; }
    /// Whether the target passes on what we write to a site that our source does not write itself.
    [[nodiscard]] bool target_relays() const { return target_relays_; }
    /// The same, for what was written before this time: a direct route has taken over then, or is yet to.
    [[nodiscard]] int64_t target_relays_until() const { return target_relays_until_; }
    /// Whether this script has a replication from our source, and one from our target, into one third endpoint that
    /// the routes tell nothing of.
    [[nodiscard]] bool target_may_relay() const { return target_may_relay_; }
    /// When we took a source table over from an indirect way, or 0; and the latest of those times.
    [[nodiscard]] int64_t takeover_of(const TableName& table) const;
    [[nodiscard]] int64_t last_takeover() const { return last_takeover_; }
    /// Whether the changes to the source's table reach the target's without us.
    [[nodiscard]] bool has_indirect_way(const TableName& source, const TableName& target) const;
    /// Whether another replication writes the target from a site that has some of its rows from ours, or ours from it.
    [[nodiscard]] bool can_overtake() const;
    /// The target's tables to which another route brings what came by `path`, each with the time from which it does.
    [[nodiscard]] std::map<TableName, int64_t> left_to_others(std::string_view path) const;
    /// The site whose rows the trail need not hold for us; empty for none.
    [[nodiscard]] std::string unwanted_origin() const { return has_way_back_ ? own_.to : ""; }
    [[nodiscard]] bool in_cycle(const TableName& source, const TableName& target) const;
    /// Whether the target's table holds rows of an unrelated source too, with nothing to tell them from ours.
    [[nodiscard]] bool has_rival(const TableMapping& mapping) const;
    /// Throws Error if some site's changes would reach the target's table both by us and by another indirect way.
    void refuse_second_way(const TableName& source, const TableName& target) const;

    /// As of `read_source` and `read_target`; blank for an end that is no site.
    [[nodiscard]] const SiteFacts& source_facts() const { return source_facts_; }
    [[nodiscard]] const SiteFacts& target_facts() const { return target_facts_; }
    [[nodiscard]] bool source_is_empty(const TableName& table);
    /// Where the two ends are one server, the schema that the target's tables land in.
    [[nodiscard]] std::optional<std::string> own_source_schema() const;
    void disconnect();

private:
    /// Returns our own.
    RouteRecord read_target_records();
    void rebuild();
    [[nodiscard]] bool find_relay() const;
    void find_takeovers();

    const Link& link_;
    /// The two ends, as targets that are only read.
    std::unique_ptr<Target> source_side_;
    std::unique_ptr<Target> target_side_;
    SiteFacts source_facts_;
    SiteFacts target_facts_;
    bool keeps_records_ = false;
    bool has_warned_ = false;

    Route own_;
    std::vector<Route> upstream_;
    std::vector<Route> neighbours_;
    /// Where the neighbours' rows come from.
    RouteGraph beyond_neighbours_;
    std::string published_;
    std::string neighbours_text_;
    std::map<TableName, Route::Table> starting_;
    /// Target tables that we are making, and that lack their keys so far.
    std::set<TableName> making_;
    RouteGraph graph_;
    uint64_t revision_ = 0;
    bool has_way_back_ = false;
    bool target_relays_ = false;
    bool target_may_relay_ = false;
    int64_t target_relays_until_ = 0;
    std::map<TableName, int64_t> takeovers_;
    int64_t last_takeover_ = 0;
};

/// Records a link's route at its target, so that others that start with it know of it from their first step.
void introduce(const Link& link);

}  // namespace tailrace
