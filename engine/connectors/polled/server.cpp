#include "connectors/polled/server.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <condition_variable>
#include <random>

#include "connectors/described/profile.hpp"
#include "connectors/polled/clock.hpp"
#include "model/ascii.hpp"
#include "transform/builtins/dates.hpp"

namespace tailrace::polled {
namespace {

constexpr const char* kCopyAgain = "if the source was restored, replaced or started afresh, copy the tables again";

std::optional<int64_t> read_time(std::string_view text) {
    try {
        return Moment::parse(text).time.time_since_epoch().count();
    } catch (const Error&) {
        return std::nullopt;
    }
}

bool has_schema(std::span<const TablePtr> tables, const std::string& schema) {
    return std::ranges::any_of(tables, [&](const TablePtr& table) { return table->name.schema == schema; });
}

bool is_ours(const std::string& name) { return ascii::lower(name).starts_with("tailrace"); }

}  // namespace

Server::Server(Endpoint endpoint, const Notation& notation)
    : endpoint_(std::move(endpoint)), notation_(notation), forms_(endpoint_.parameters) {}

Database& Server::database() {
    if (!database_) database_ = connect();
    return *database_;
}

void Server::pause() const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop_, parameters().duration("poll_interval"), [] { return false; });
}

int64_t Server::new_token() {
    std::random_device random;
    return std::uniform_int_distribution<int64_t>(1)(random);
}

std::vector<TableName> Server::list_tables() {
    std::vector<TableName> tables;
    for (const Row& row : database().rows(listings().tables)) {
        if (!is_ours(row.text(1))) tables.push_back(row.name(0));
    }
    std::ranges::sort(tables);
    return tables;
}

std::optional<Finding> Server::find_possible_loop() {
    if (choice_of(parameters(), "written_source", {"refuse", "allow"}) == "allow") return std::nullopt;
    for (const Row& row : database().rows(listings().tables)) {
        if (ascii::lower(row.text(1)) != "tailrace_recovery") continue;
        return Finding{Finding::Level::problem,
                       fmt::format("Tailrace also writes {}, as {} shows, and its log does not tell those changes from "
                                   "the application's, so they could go round for ever",
                                   endpoint_.name, row.name(0).text()),
                       "if nothing that is read here leads back here, give the endpoint:  -written_source allow\n"
                       "otherwise replicate in one direction only, and verify what has run"};
    }
    return std::nullopt;
}

void Server::refuse_possible_loop() {
    if (const auto loop = find_possible_loop()) throw Error(loop->message, loop->fix);
    next_loop_search_ = std::chrono::steady_clock::now() + parameters().duration("heartbeat_interval");
}

void Server::end_round(Feed& feed) {
    if (std::chrono::steady_clock::now() >= next_loop_search_) refuse_possible_loop();
    feed.sink().idle();
}

Mark Server::before(int64_t /*time*/) {
    throw UsageError("this source cannot find a time in its log", "write now, earliest, or a position");
}

Position Server::locate(std::string_view point) {
    if (point == "now") return now().text();
    const size_t slash = point.find('/');
    const std::optional<Mark> typed = notation_.read(point.substr(0, slash));
    const std::optional<Mark> restart = slash == std::string_view::npos ? 0 : notation_.read(point.substr(slash + 1));
    const std::optional<int64_t> time = typed ? std::nullopt : read_time(point);
    if (point != "earliest" && !time && (!typed || !restart || *restart > *typed)) {
        constexpr Mark kExample = 0x59016b4048;
        throw UsageError(fmt::format("\"{}\" is no place in the log of {}", point, endpoint_.name),
                         fmt::format("write now, earliest, a time, or a position such as {}", show(kExample)));
    }
    Point found = identify();
    const Mark end = found.mark;
    found.mark = typed ? *typed : time ? before(*time) : earliest();
    if (found.mark > end) {
        throw Error(fmt::format("{} has got no further than {}, which is before {}", endpoint_.name, show(end), point),
                    "give a position that it has passed");
    }
    found.restart = typed ? *restart : 0;
    complete(found);
    if (point == "earliest") earliest_ = found.text();
    return found.text();
}

std::vector<TablePtr> Server::describe_all(std::span<const TableName> names) {
    std::vector<TablePtr> tables;
    for (const TableName& name : names) {
        if (!tables.emplace_back(describe(name))) throw Error("the source has no table " + name.text());
    }
    return tables;
}

std::vector<Definition> Server::current_definitions(std::span<const TableName> tables) {
    std::vector<Definition> definitions;
    for (TablePtr& table : describe_all(tables)) definitions.push_back({std::move(table)});
    return definitions;
}

std::vector<Definition> Server::definitions_at(const Position& position, std::span<const TableName> tables) {
    std::vector<Definition> definitions = current_definitions(tables);
    for (Definition& definition : definitions) {
        Point point = Point::parse(position);
        const Mark first = first_mark(*definition.table, point.mark);
        if (first != point.mark && position != earliest_) {
            throw Error(fmt::format("{} cannot start at {}: the source has its changes only after {}",
                                    definition.table->name.text(), show(point.mark), show(first)),
                        "give a later Start Point, or none, so that the table is copied");
        }
        point.mark = first;
        definition.as_of = point.text();
    }
    return definitions;
}

std::unique_ptr<Snapshot> Server::open_snapshot(std::span<const TableName> tables, size_t readers) {
    try {
        return make_snapshot(freeze(tables, std::max<size_t>(readers, 1)), forms_);
    } catch (const odbc::Refusal& refusal) {
        if (is_stopping()) throw TransientError(refusal.what());
        throw Error(fmt::format("cannot take a snapshot: {}", refusal.what()), "`tailrace check` may say why");
    }
}

size_t Server::find_range(const TableSchema& /*table*/, const Split& split, const Value& value) {
    return polled::find_range(split, value);
}

void Server::stream(const StreamRequest& request, ChangeSink& sink, std::stop_token stop) {
    stop_ = std::move(stop);
    database_.reset();
    try {
        Point from = Point::parse(request.from);
        const Point present = identify();
        const auto changed = [&](std::string_view how) {
            return Error(fmt::format("source history changed: {} {}", show(from.mark), how), kCopyAgain);
        };
        if (from.database != present.database) throw changed("is a position of another database");
        if (from.epoch != present.epoch && !survives(from)) throw changed("is from before the source began a new log");
        if (from.mark > present.mark) throw changed("is beyond the end of the source's log, " + show(present.mark));
        if (!present.epoch.empty()) from.epoch = present.epoch;
        refuse_possible_loop();
        Feed feed(request, std::move(from), sink);
        follow(feed, request.spill_folder);
    } catch (const Error&) {
        // A statement that was interrupted fails.
        if (!is_stopping()) throw;
    }
}

std::vector<Counter> Server::counters(std::span<const TablePtr> tables) {
    std::vector<Counter> counters;
    for (const Row& row : database().rows(listings().counters)) {
        const std::string next(ascii::trimmed(row.raw(3)));
        Counter counter{row.name(0), row.text(2), parse_count(next.substr(0, next.find('.'))), row.number(4)};
        const auto is_its = [&](const TablePtr& table) { return table->name == counter.table; };
        const bool counts =
            counter.column.empty() ? has_schema(tables, counter.table.schema) : std::ranges::any_of(tables, is_its);
        if (counts) counters.push_back(std::move(counter));
    }
    return counters;
}

std::vector<Leftover> Server::leftovers(std::span<const TablePtr> tables) {
    std::vector<Leftover> leftovers;
    for (const Row& row : database().rows(listings().leftovers)) {
        if (!has_schema(tables, row.text(0)) || is_ours(row.text(2))) continue;
        leftovers.push_back({ascii::lower(row.text(1)), row.text(0) + "." + row.text(2), row.text(3)});
    }
    return leftovers;
}

std::vector<Finding> Server::check(std::span<const TableName> tables) {
    std::vector<Finding> findings = examine(tables);
    if (auto loop = find_possible_loop()) findings.push_back(std::move(*loop));
    if (endpoint_.host.empty() ||
        (!endpoint_.is_loopback() && described::Profile(endpoint_).list("secure_attributes").empty())) {
        findings.push_back({Finding::Level::warning,
                            "whether this connection is encrypted is up to the DSN or the driver",
                            "turn on verified TLS there"});
    }
    if (const auto ahead = minutes_ahead(); ahead && CommitClock(parameters(), *ahead).may_need_zone()) {
        findings.push_back({Finding::Level::warning,
                            "the source's time zone is not known, so a change of daylight saving may stop the run",
                            kGiveZone});
    }
    return findings;
}

Finding lack(std::string message, std::vector<std::string> statements, Finding::Level level) {
    std::string fix = fmt::format("`tailrace prepare` runs:\n{};", fmt::join(statements, ";\n"));
    return {level, std::move(message), std::move(fix), std::move(statements)};
}

}  // namespace tailrace::polled
