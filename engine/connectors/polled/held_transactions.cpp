#include "connectors/polled/held_transactions.hpp"

#include <fcntl.h>

#include <sstream>

#include "model/log.hpp"
#include "model/time_text.hpp"

namespace tailrace::polled {
namespace {

using std::chrono::microseconds;

/// A line for each: its id, time and place.
std::string list_path(const std::string& folder) { return folder + "/open-transactions"; }

}  // namespace

HeldTransaction* HeldTransactions::find(std::string_view id) {
    const auto found = held_.find(id);
    return found == held_.end() ? nullptr : &found->second;
}

std::string_view HeldTransactions::newest_with(std::string_view prefix) const {
    auto newest = held_.end();
    for (auto held = held_.lower_bound(prefix); held != held_.end() && held->first.starts_with(prefix); ++held) {
        if (newest == held_.end() || held->second.first > newest->second.first) newest = held;
    }
    return newest == held_.end() ? std::string_view() : newest->first;
}

HeldTransaction& HeldTransactions::open(std::string_view id, Mark mark, int64_t time) {
    if (HeldTransaction* known = find(id)) return *known;
    firsts_.insert(mark);
    return held_.try_emplace(std::string(id), mark, time, file_).first->second;
}

void HeldTransactions::end(std::string_view id) {
    const auto found = held_.find(id);
    if (found == held_.end()) return;
    firsts_.erase(firsts_.find(found->second.first));
    held_.erase(found);
}

void HeldTransactions::publish(int64_t time) {
    // Most transactions are gone by the next poll, and not worth a write.
    constexpr auto kWorthListing = std::chrono::seconds(10);
    const auto patience = server_.parameters().duration("long_transaction");
    std::multimap<Mark, std::string> lines;
    for (auto& [id, held] : held_) {
        const microseconds age(time - held.time);
        if (age < kWorthListing) continue;
        lines.emplace(held.first, fmt::format("{} {} {}\n", id, held.time, server_.show(held.first)));
        if (age < patience || std::exchange(held.was_reported, true)) continue;
        log::warning("the source's transaction {} has been open since {} UTC; a restart needs the log from {} on", id,
                     time_text(held.time).substr(0, std::size("2024-02-03 04:05:06") - 1), server_.show(held.first));
    }
    std::string list;
    for (const auto& [first, line] : lines) list += line;
    if (!folder_.empty() && list != published_) replace_file(list_path(folder_), list);
    published_ = std::move(list);
}

std::vector<OpenTransaction> open_transactions(const std::string& folder) {
    const auto file = File::open_existing(list_path(folder), O_RDONLY);
    std::istringstream list(file ? file->read_all() : "");
    std::vector<OpenTransaction> transactions;
    std::string id;
    std::string place;
    for (int64_t time = 0; list >> id >> time >> place;) {
        const std::chrono::duration<double> age =
            std::chrono::system_clock::now().time_since_epoch() - microseconds(time);
        transactions.push_back({id, "open", age.count(), "from " + place});
    }
    return transactions;
}

void throw_began_earlier(const Server& server, const Point& point, std::string_view id) {
    throw Error(fmt::format("the transaction {} commits after {}, and began before the log was read from", id,
                            server.show(point.mark)),
                "say where to read from, as in  start POSITION/EARLIER-POSITION  then delete the state folder, and run "
                "`tailrace resync`");
}

}  // namespace tailrace::polled
