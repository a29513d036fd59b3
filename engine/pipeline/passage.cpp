#include "pipeline/passage.hpp"

#include <algorithm>
#include <thread>

#include "model/origin.hpp"
#include "pipeline/seeding.hpp"

namespace tailrace {
namespace {

constexpr std::chrono::seconds kLookInterval{1};
/// More than two sites' clocks are taken to differ by.
constexpr std::chrono::minutes kSurelyPast{1};

int64_t second_of(int64_t time) { return time / std::micro::den; }

/// Throws NotYet if a route that has a bearing on `path` is slow to say when it takes over.
void await_takeovers(Junction& junction, std::string_view path) {
    constexpr std::chrono::milliseconds kPoll{20};
    const auto is_choosing = [](const Route& route) {
        return std::ranges::count(route.tables, kBeingChosen, &Route::Table::since) > 0;
    };
    const auto deadline = std::chrono::steady_clock::now() + kLookInterval;
    for (;; junction.read_neighbours()) {
        const auto choosing = std::ranges::find_if(junction.neighbours(), is_choosing);
        if (choosing == junction.neighbours().end() || junction.left_to_others(path).empty()) return;
        if (std::chrono::steady_clock::now() >= deadline) {
            not_yet(
                fmt::format("the replication {} has begun to take over, and has not said from when", choosing->name),
                "run it again; or, if it is given up, tailrace clean its script");
        }
        std::this_thread::sleep_for(kPoll);
    }
}

}  // namespace

void Passage::begin(Begin& transaction, std::optional<int64_t> version_time) {
    const Route& own = junction_.own();
    has_news_ = has_news_ || transaction.origin_time == kRouteNews;
    if (!junction_.is_known()) {
        transaction.origin_time = version_time.value_or(transaction.origin_time);
        return;
    }
    path_ = transaction.origin;
    time_ = transaction.origin_time;
    has_been_there_ = any_site(path_, [&](std::string_view site) { return junction_.is_target(site); });
    has_met_echo_ = has_met_echo_ || has_been_there_;
    if (path_.empty() || has_been_there_ || time_ < 0) {
        direct_.clear();
        direct_path_.clear();
    } else {
        if (has_passed(path_, own.from) && !path_.ends_with(own.from)) {
            throw Error("a change has come back to the source, by a replication that takes its target for another site",
                        "give the endpoints through which that database is read and written one name:  -site NAME");
        }
        find_direct_routes();
    }
    if (path_.empty()) time_ = version_time.value_or(transaction.time);
    precedes_takeover_ = time_ > 0 && time_ < junction_.last_takeover();
    // All that is written for it is our own records, which must not seem to have gone round.
    if (has_been_there_ && !is_same_site(own.from, own.to)) path_.clear();
    path_.append(path_.empty() ? "" : ",").append(own.from);
    transaction.origin = path_;
    transaction.origin_time = std::max<int64_t>(time_, 0);
    transaction.destination = own.to;
}

void Passage::find_direct_routes() {
    const auto now = std::chrono::steady_clock::now();
    int64_t& known_until = known_until_[std::string(first_site(path_))];
    // A copy may be the first that we hear of a direct route's table. A takeover shows before its second comes.
    if (time_ == 0 || now - looked_at_ >= kLookInterval || second_of(time_) > known_until) {
        looked_at_ = now;
        const auto past = std::chrono::system_clock::now().time_since_epoch() - kSurelyPast;
        known_until = std::max<int64_t>(second_of(time_), std::chrono::floor<std::chrono::seconds>(past).count());
        junction_.read_neighbours();
    }
    if (direct_path_ == path_ && direct_revision_ == junction_.revision()) return;
    await_takeovers(junction_, path_);
    direct_path_ = path_;
    direct_revision_ = junction_.revision();
    direct_ = junction_.left_to_others(path_);
}

bool Passage::judge(const ReplicatedTable& table) const {
    const Route& own = junction_.own();
    // Within one site, each table is a place of its own.
    if (has_been_there_) return !is_same_site(own.from, own.to) || table.mapping.target->in_cycle;
    if (precedes_takeover_ && time_ < junction_.takeover_of(table.name())) return true;
    const auto direct = direct_.find(junction_.target_node(table.target_name).table);
    // A direct route that adopted its table has not brought what was written before.
    return direct != direct_.end() && !table.mapping.target->share && (time_ == 0 || time_ >= direct->second);
}

bool Passage::stands_apart() const {
    if (junction_.own().to.empty() || !junction_.target_facts().unmarked.empty()) return false;
    if (applied_path_ != path_) return true;
    const bool is_relayed =
        junction_.target_relays() || std::min(time_, applied_time_) < junction_.target_relays_until();
    if (is_relayed && exact_times_) return true;
    return (is_relayed || junction_.target_may_relay()) && second_of(time_) != second_of(applied_time_);
}

}  // namespace tailrace
