#include "connectors/polled/clock.hpp"

#include <unicode/basictz.h>
#include <unicode/strenum.h>

#include <algorithm>
#include <cstdlib>

#include "connectors/polled/values.hpp"
#include "model/error.hpp"
#include "model/time_text.hpp"

namespace tailrace::polled {

/// Times and offsets are in milliseconds.
class Zone {
public:
    explicit Zone(const icu::UnicodeString& name) : zone_(icu::TimeZone::createTimeZone(name)) {}

    [[nodiscard]] bool is_known() const { return *zone_ != icu::TimeZone::getUnknown(); }

    [[nodiscard]] int64_t offset_at(int64_t time) const {
        int32_t standard = 0;
        int32_t summer = 0;
        UErrorCode status = U_ZERO_ERROR;
        zone_->getOffset(static_cast<UDate>(time), 0, standard, summer, status);
        return standard + summer;
    }

    /// When the clock showed `reading`; `which` time, if it did so twice.
    [[nodiscard]] int64_t time_of(int64_t reading, UTimeZoneLocalOption which) const {
        int32_t standard = 0;
        int32_t summer = 0;
        UErrorCode status = U_ZERO_ERROR;
        dynamic_cast<const icu::BasicTimeZone&>(*zone_).getOffsetFromLocal(static_cast<UDate>(reading), which, which,
                                                                           standard, summer, status);
        return reading - standard - summer;
    }

    [[nodiscard]] bool is_shown_twice(int64_t time) const {
        const int64_t reading = time + offset_at(time);
        return time_of(reading, UCAL_TZ_LOCAL_FORMER) != time_of(reading, UCAL_TZ_LOCAL_LATTER);
    }

private:
    std::unique_ptr<icu::TimeZone> zone_;
};

namespace {

constexpr int64_t kMillisecond = 1000;
constexpr int64_t kMillisecondsPerMinute = 60'000;
constexpr const char* kMayHaveMoved =
    "the source keeps times by its own clock, which daylight saving may have moved since ";

int64_t milliseconds_of(CommitClock::Instant instant) {
    return std::chrono::duration_cast<std::chrono::milliseconds>(instant.time_since_epoch()).count();
}

std::vector<Zone> zones_with(int64_t offset, int64_t time) {
    UErrorCode status = U_ZERO_ERROR;
    const std::unique_ptr<icu::StringEnumeration> names(icu::TimeZone::createEnumeration(status));
    if (U_FAILURE(status) != 0) throw Error("ICU cannot list its time zones");
    std::vector<Zone> zones;
    while (const icu::UnicodeString* name = names->snext(status)) {
        if (Zone zone(*name); zone.offset_at(time) == offset) zones.push_back(std::move(zone));
    }
    return zones;
}

}  // namespace

std::string clock_reading(const Parameters& parameters, int64_t time, int64_t minutes_ahead_today) {
    const int64_t now = milliseconds_of(std::chrono::system_clock::now());
    const int64_t then = time / kMillisecond;
    const int64_t offset = minutes_ahead_today * kMillisecondsPerMinute;
    const std::string& name = parameters.text("source_time_zone");
    if (name == "unknown") {
        const auto differs = [&](const Zone& zone) {
            return zone.offset_at(then) != offset || zone.is_shown_twice(then);
        };
        if (std::ranges::none_of(zones_with(offset, now), differs)) return time_text(time + (offset * kMillisecond));
        throw Error(std::string(kMayHaveMoved) + "that time", std::string(kGiveZone) + "; or give a position");
    }
    const Zone zone(icu::UnicodeString::fromUTF8(name));
    if (!zone.is_known() || zone.offset_at(now) != offset) {
        throw UsageError(
            fmt::format("source_time_zone is {}, which is no zone that is {} minutes ahead of UTC, as the source is",
                        name, minutes_ahead_today),
            "name the zone of the server's machine, such as Europe/Paris or UTC");
    }
    if (zone.is_shown_twice(then)) {
        throw Error("the source's clock was put back then, and showed that time twice",
                    "give a position, or a time outside those two hours");
    }
    return time_text(time + (zone.offset_at(then) * kMillisecond));
}

CommitClock::CommitClock(const Parameters& parameters, int64_t minutes_ahead, Instant now)
    : offset_(minutes_ahead * kMillisecondsPerMinute), seen_at_(milliseconds_of(now)) {
    const std::string& name = parameters.text("source_time_zone");
    if (name == "unknown") return;
    named_ = std::make_unique<Zone>(icu::UnicodeString::fromUTF8(name));
    if (!named_->is_known()) {
        throw UsageError(fmt::format("source_time_zone is {}, which is no zone", name),
                         "name one such as Europe/Paris or UTC");
    }
}

CommitClock::~CommitClock() = default;

const std::vector<Zone>& CommitClock::possible_zones() {
    if (possible_.empty()) possible_ = zones_with(offset_, seen_at_);
    return possible_;
}

bool CommitClock::may_need_zone() {
    constexpr int64_t kHalfYear = kMillisecondsPerMinute * 60 * 24 * 182;
    const auto moves = [&](const Zone& zone) {
        return zone.offset_at(seen_at_ + kHalfYear) != offset_ || zone.offset_at(seen_at_ + (kHalfYear / 2)) != offset_;
    };
    return !named_ && std::ranges::any_of(possible_zones(), moves);
}

int64_t CommitClock::mend(int64_t time, Instant now) {
    // A time from before the clock was moved is at least half an hour off.
    constexpr int64_t kFresh = 10 * kMillisecondsPerMinute;
    const int64_t present = milliseconds_of(now);
    const int64_t then = time / kMillisecond;
    if (named_) {
        const int64_t offset = named_->offset_at(present);
        // Of a reading that came twice, the one with today's offset is the nearer to now.
        if (named_->offset_at(then) == offset && then < present + kFresh) return time;
        return time + ((named_->time_of(then + offset, UCAL_TZ_LOCAL_FORMER) - then) * kMillisecond);
    }
    if (std::abs(present - then) < kFresh || then / kMillisecondsPerMinute == certain_minute_) return time;
    const auto differs = [&](const Zone& zone) {
        return zone.offset_at(then) != zone.offset_at(present) || zone.is_shown_twice(then);
    };
    if (std::ranges::any_of(possible_zones(), differs))
        throw Error(std::string(kMayHaveMoved) + "the commit of " + time_text(time), kGiveZone);
    certain_minute_ = then / kMillisecondsPerMinute;
    return time;
}

}  // namespace tailrace::polled
