// How replications know of each other, though they run in other processes and by other scripts.
//
// Each keeps its own route in a record at its target, and with it all routes that it found recorded at its source. So
// what is known travels downstream, and a cycle shows itself to each of its members. A route is not passed on to a site
// that it has been through, so one that has ended does not go round for ever.
#pragma once

#include <compare>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/endpoint.hpp"
#include "model/site.hpp"

namespace tailrace {

inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kBeingChosen = kNever - 1;

/// One replication into one of its targets.
struct Route {
    struct Table {
        /// Each with its schema.
        TableName source;
        TableName target;
        /// The target's table has its keys, and can be replicated onwards.
        bool ready = true;
        /// It started with a copy, and had no rows of its own.
        bool seeded = false;
        /// When it started, by the source's clock. Until it has said when it takes over, kNever and then kBeingChosen.
        int64_t since = 0;
        /// Its copy is not whole yet.
        bool filling = false;
        /// A source column tells its rows from those of other routes.
        bool shared = false;
        /// It took over from an indirect way, which still brings what was written before `since`.
        bool takes_over = false;
    };

    std::string name;
    /// Sites; `to` is empty for a target that cannot be a source.
    std::string from;
    std::string to;
    /// What they were before a failover, as a path.
    std::string earlier_from;
    std::string earlier_to;
    std::vector<Table> tables;
    /// The sites at which this copy has been recorded, as a path.
    std::string via;

    [[nodiscard]] bool starts_at(std::string_view site) const;
    [[nodiscard]] bool leads_to(std::string_view site) const;
};

struct RouteRecord {
    Route own;
    std::vector<Route> upstream;

    [[nodiscard]] std::string text() const;
    static RouteRecord parse(std::string_view text);
};

/// The identity of an endpoint's database (see model/origin.hpp).
std::string site_of(const Endpoint& endpoint, const SiteFacts& facts);
std::string_view server_of(std::string_view site);
/// A site with no database stands for all those of its server.
bool is_same_site(std::string_view one, std::string_view other);

/// Of the records at a route's source, the routes that it passes on to its target.
std::vector<Route> routes_to_pass_on(const std::vector<RouteRecord>& at_source, const Route& own);

/// Where rows flow, table by table.
class RouteGraph {
public:
    struct Node {
        std::string server;
        TableName table;

        Node(std::string_view site, TableName table) : server(server_of(site)), table(std::move(table)) {}
        auto operator<=>(const Node&) const = default;
    };
    struct Edge {
        Node from;
        std::string from_site;
        bool ready = true;
        bool seeded = false;
        int64_t since = 0;
        bool filling = false;
    };

    void add(const Route& route);

    [[nodiscard]] const std::vector<Edge>& into(const Node& node) const;
    /// All whose rows reach `node`; with `by_seeds`, only by way of copies.
    [[nodiscard]] std::set<Node> upstream_of(const Node& node, bool by_seeds = false) const;
    [[nodiscard]] std::set<Node> walk_up(const Node& node, const std::function<bool(const Edge&)>& follows) const;
    [[nodiscard]] std::set<std::string> sites_upstream_of(const std::string& site) const;

private:
    std::map<Node, std::vector<Edge>> edges_;
    std::multimap<std::string, std::string> feeders_;
};

}  // namespace tailrace
