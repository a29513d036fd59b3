#pragma once

#include <chrono>

#include "pipeline/junction.hpp"

namespace tailrace {

/// Says of each transaction of the trail whether the target has it from elsewhere: it has been there, or gets there by
/// a direct route.
class Passage {
public:
    /// With `exact_times`, transactions that the target will pass on are not committed together.
    Passage(Junction& junction, bool exact_times) : junction_(junction), exact_times_(exact_times) {}

    /// Takes the next transaction, and adds the source to its path. The views last until the next call.
    /// `version_time` is given where rules go by that. Throws Error if it has gone round.
    void begin(Begin& transaction, std::optional<int64_t> version_time);
    [[nodiscard]] bool is_echo(const ReplicatedTable& table) const {
        return (has_been_there_ || !direct_.empty() || precedes_takeover_) && judge(table);
    }
    /// Of an echo: it has not been at the target, and may yet have to get there.
    [[nodiscard]] bool comes_another_way() const { return !has_been_there_; }
    [[nodiscard]] bool has_rival(const ReplicatedTable& table) {
        junction_.read_neighbours();
        return junction_.has_rival(table.mapping);
    }
    /// Whether this transaction must not join those before it in one target transaction.
    [[nodiscard]] bool stands_apart() const;
    /// The target has been given some of this transaction.
    void note_applied() {
        applied_path_ = path_;
        applied_time_ = time_;
    }
    /// Whether a route has changed upstream since the last call.
    bool take_news() { return std::exchange(has_news_, false); }
    [[nodiscard]] bool has_news() const { return has_news_; }
    /// Whether what we write comes back in the source's log.
    [[nodiscard]] bool is_in_loop() const { return has_met_echo_ || junction_.has_way_back(); }

private:
    [[nodiscard]] bool judge(const ReplicatedTable& table) const;
    void find_direct_routes();

    Junction& junction_;
    bool exact_times_;
    bool has_news_ = false;
    bool has_met_echo_ = false;
    std::string path_;
    std::string applied_path_;
    /// At the site where an application wrote it; 0 for a copy.
    int64_t time_ = 0;
    int64_t applied_time_ = 0;
    bool precedes_takeover_ = false;
    bool has_been_there_ = false;
    /// The target's tables that a site of the path writes directly, and since when.
    std::map<TableName, int64_t> direct_;
    /// What `direct_` was worked out for.
    std::string direct_path_;
    uint64_t direct_revision_ = 0;
    std::chrono::steady_clock::time_point looked_at_;
    /// By first site, the second up to which every takeover is known.
    std::map<std::string, int64_t, std::less<>> known_until_;
};

}  // namespace tailrace
