#include "pipeline/junction.hpp"

#include <algorithm>

#include "connectors/connectors.hpp"
#include "model/log.hpp"
#include "model/origin.hpp"
#include "transform/conflict_rules.hpp"

namespace tailrace {
namespace {

using Phase = TableState::Phase;

SiteTarget* as_site(const std::unique_ptr<Target>& target) { return dynamic_cast<SiteTarget*>(target.get()); }

/// Marks that name a site as it was before a failover may still be on their way.
void rename_site(std::string& site, std::string& earlier, const std::string& now) {
    constexpr size_t kMostEarlier = 8;
    if (!site.empty() && site != now && !has_passed(earlier, site)) {
        if (std::ranges::count(earlier, ',') >= std::ptrdiff_t{kMostEarlier}) earlier.erase(0, earlier.find(',') + 1);
        earlier += (earlier.empty() ? "" : ",") + site;
    }
    site = now;
}

}  // namespace

RouteRecord Junction::read_target_records() {
    if (!target_side_) target_side_ = link_.open_target();
    const Writer writer = link_.writer();
    RouteRecord own;
    std::set<std::string> others;
    for (const auto& [its, text] : as_site(target_side_)->route_records()) {
        if (its.replication == writer.replication && its.source == writer.source) {
            own = RouteRecord::parse(text);
        } else {
            others.insert(text);
        }
    }
    neighbours_text_.clear();
    neighbours_.clear();
    beyond_neighbours_ = {};
    for (const std::string& text : others) {
        neighbours_text_ += text;
        RouteRecord record = RouteRecord::parse(text);
        for (const Route& route : record.upstream) beyond_neighbours_.add(route);
        neighbours_.push_back(std::move(record.own));
    }
    return own;
}

void Junction::read_target() {
    target_side_ = link_.open_target();
    keeps_records_ = as_site(target_side_) != nullptr;
    if (!keeps_records_) return;
    starting_.clear();
    RouteRecord record = read_target_records();
    published_ = record.text();
    own_ = std::move(record.own);
    upstream_ = std::move(record.upstream);
    own_.name = link_.replication.name;
    if (const auto facts = as_site(target_side_)->site_facts()) {
        target_facts_ = *facts;
        rename_site(own_.to, own_.earlier_to, site_of(link_.target, target_facts_));
    }
    for (const Route::Table& table : own_.tables) {
        if (!table.ready) making_.insert(table.target);
    }
    rebuild();
}

void Junction::read_neighbours() {
    if (!is_known()) return;
    const std::string before = neighbours_text_;
    read_target_records();
    if (neighbours_text_ != before) rebuild();
}

void Junction::read_source() {
    const Endpoint& source = link_.replication.source;
    if (!keeps_records_ || (source.scheme != "mysql" && source.scheme != "postgresql")) return;
    if (!source_side_) source_side_ = open_target(source, link_.writer(), history_of(source));
    source_facts_ = as_site(source_side_)->site_facts().value_or(SiteFacts());
    rename_site(own_.from, own_.earlier_from, site_of(source, source_facts_));
    std::vector<RouteRecord> records;
    try {
        for (const auto& record : as_site(source_side_)->route_records())
            records.push_back(RouteRecord::parse(record.text));
    } catch (const TransientError&) {
        throw;
    } catch (const Error& error) {
        if (!std::exchange(has_warned_, true)) {
            log::warning("{}: {}\n  to tell which replications write {}, its user needs SELECT on tailrace_tables",
                         link_.label(), error.what(), source.name);
        }
    }
    upstream_ = routes_to_pass_on(records, own_);
    rebuild();
}

void Junction::rebuild() {
    ++revision_;
    graph_ = {};
    for (const Route& route : upstream_) graph_.add(route);
    for (const Route& route : neighbours_) graph_.add(route);
    has_way_back_ = !is_same_site(own_.from, own_.to) &&
                    std::ranges::any_of(graph_.sites_upstream_of(own_.from),
                                        [&](const std::string& site) { return is_target(site); });
    target_relays_ = find_relay();
    find_takeovers();
}

bool Junction::find_relay() const {
    // The routes show what other scripts do upstream, and this script what happens downstream.
    using Hops = std::set<std::pair<std::string, std::string>>;
    const auto has_relay = [](const Hops& hops, const std::string& source, const std::string& target) {
        return std::ranges::any_of(hops, [&](const auto& hop) {
            return hop.first == target && hop.second != source && !hops.contains({source, hop.second});
        });
    };
    Hops sites;
    for (const auto* routes : {&upstream_, &neighbours_}) {
        for (const Route& route : *routes) sites.emplace(route.from, route.to);
    }
    Hops endpoints;
    for (const Link& link : links_of(link_.topology)) {
        if (uses_latest(link.replication.rules)) endpoints.emplace(link.replication.source.name, link.target.name);
    }
    return has_relay(sites, own_.from, own_.to) ||
           has_relay(endpoints, link_.replication.source.name, link_.target.name);
}

Junction::Node Junction::target_node(TableName table) const {
    if (table.schema.empty()) table.schema = target_facts_.default_schema;
    return {own_.to, std::move(table)};
}

bool Junction::in_cycle(const TableName& source, const TableName& target) const {
    return graph_.upstream_of(source_node(source)).contains(target_node(target));
}

bool Junction::has_rival(const TableMapping& mapping) const {
    if (!is_known() || mapping.target->share || mapping.rules->existing == Existing::truncate) return false;
    const Node into = target_node(mapping.target->schema.name);
    std::set<Node> ours = graph_.upstream_of(source_node(mapping.source->name));
    ours.insert({source_node(mapping.source->name), into});
    return std::ranges::any_of(graph_.into(into), [&](const RouteGraph::Edge& edge) {
        const std::set<Node> theirs = graph_.upstream_of(edge.from);
        return !ours.contains(edge.from) && std::ranges::find_first_of(theirs, ours) == theirs.end();
    });
}

void Junction::refuse_second_way(const TableName& source, const TableName& target) const {
    // What has been through a site that writes the target itself is passed on by no other.
    const auto is_passed_on = [&](const RouteGraph::Edge& edge) {
        const auto starts_there = [&](const Route& route) { return route.starts_at(edge.from_site); };
        return !is_target(edge.from_site) && !starts_there(own_) && std::ranges::none_of(neighbours_, starts_there);
    };
    const Node from = source_node(source);
    const Node into = target_node(target);
    const std::set<Node> ours = graph_.walk_up(from, is_passed_on);
    for (const Route& other : ours.empty() ? std::span<const Route>() : neighbours_) {
        for (const Route::Table& table : other.tables) {
            if (table.target != into.table || table.shared) continue;
            const std::set<Node> theirs = beyond_neighbours_.walk_up({other.from, table.source}, is_passed_on);
            const auto common = std::ranges::find_first_of(ours, theirs);
            if (common == ours.end()) continue;
            throw Error(fmt::format("each change to {} would reach {} twice: through {}, and by the replication {}",
                                    common->table.text(), link_.target.name, link_.replication.source.name, other.name),
                        fmt::format("add a replication from that table's site straight to {}, which then alone "
                                    "brings its changes; or leave the table out of one of the two ways",
                                    link_.target.name));
        }
    }
}

bool Junction::source_is_empty(const TableName& table) {
    return source_side_ && source_side_->presence(table) == Presence::empty;
}

std::optional<std::string> Junction::own_source_schema() const {
    if (!is_known() || server_of(own_.from) != server_of(own_.to)) return std::nullopt;
    return target_facts_.default_schema;
}

void Junction::disconnect() {
    source_side_.reset();
    target_side_.reset();
}

void Junction::start_table(Route::Table table) {
    table.target = target_node(table.target).table;
    if (!table.ready) making_.insert(table.target);
    starting_[table.source] = std::move(table);
}

void Junction::publish(Roster& roster, Target& target) {
    if (!is_known()) return;
    std::map<TableName, Route::Table> tables = std::exchange(starting_, {});
    std::map<TableName, const Route::Table*> known;
    for (const Route::Table& table : own_.tables) known[table.source] = &table;
    for (const auto& [name, table] : roster.tables()) {
        const TableName into = target_node(table.target_name).table;
        if (table.in_phase(Phase::streaming)) making_.erase(into);
        if (table.state.retired || into.table.empty() || tables.contains(name)) continue;
        Route::Table& entry = tables[name] = known.contains(name) ? *known[name] : Route::Table{name};
        entry.target = into;
        entry.filling = table.in_phase(Phase::copying);
    }
    own_.tables.clear();
    for (auto& [name, table] : tables) {
        if (!table.shared) refuse_second_way(table.source, table.target);
        table.ready = !making_.contains(table.target);
        own_.tables.push_back(std::move(table));
    }
    find_takeovers();
    const std::string text = RouteRecord{own_, upstream_}.text();
    if (text == published_) return;
    target.save_record(kRouteKey, {own_.from, kRouteKey}, text);
    target.commit(roster.position());
    published_ = text;
}

void introduce(const Link& link) {
    Junction junction(link);
    junction.read_target();
    if (junction.is_known()) return;
    junction.read_source();
    if (!junction.is_known()) return;
    const std::unique_ptr<Target> target = link.open_target();
    target->lock();
    const Selection selection(link.replication.rules, link.replication.source.only_schema());
    Roster roster(target->read_recovery(), selection, history_of(link.replication.source));
    junction.publish(roster, *target);
}

}  // namespace tailrace
