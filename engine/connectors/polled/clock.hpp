// These servers keep commit times by their own clock, and tell only how far that is from UTC today.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "model/parameters.hpp"

namespace tailrace::polled {

/// What the server's clock showed at `time`, in microseconds of UTC. Throws Error if that depends on a zone that
/// `source_time_zone` does not name, or if the clock showed it twice.
std::string clock_reading(const Parameters& parameters, int64_t time, int64_t minutes_ahead_today);

class Zone;

/// Mends commit times for a change of daylight saving since.
class CommitClock {
public:
    using Instant = std::chrono::system_clock::time_point;

    /// Throws UsageError if `source_time_zone` names no zone.
    CommitClock(const Parameters& parameters, int64_t minutes_ahead, Instant now = std::chrono::system_clock::now());
    CommitClock(const CommitClock&) = delete;
    CommitClock& operator=(const CommitClock&) = delete;
    ~CommitClock();

    /// `time` is a clock's reading less the offset that it has `now`. Throws Error if the answer depends on a zone
    /// that `source_time_zone` does not name.
    int64_t mend(int64_t time, Instant now = std::chrono::system_clock::now());
    /// Whether `mend` may come to throw.
    [[nodiscard]] bool may_need_zone();

private:
    /// All that the server may be in.
    const std::vector<Zone>& possible_zones();

    std::unique_ptr<Zone> named_;
    /// In milliseconds: the server's offset, and when it had that.
    int64_t offset_;
    int64_t seen_at_;
    std::vector<Zone> possible_;
    /// The last minute that was found to be beyond doubt.
    int64_t certain_minute_ = 0;
};

inline constexpr const char* kGiveZone =
    "give its endpoint the zone of the server's machine, such as  -source_time_zone Europe/Paris  or UTC";

}  // namespace tailrace::polled
