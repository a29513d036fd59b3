#pragma once

#include <map>
#include <string>

#include "model/change.hpp"

namespace tailrace::kafka {

struct Partition {
    std::string topic;
    int number = 0;

    /// topic/number@offset
    [[nodiscard]] std::string at(int64_t offset) const;
    auto operator<=>(const Partition&) const = default;
};

/// How far one partition has been applied.
struct Mark {
    /// Of the first message that has not been.
    int64_t next = 0;
    /// The offset and the time of the last message, by which a topic that was made anew is known.
    int64_t last = -1;
    int64_t last_time = 0;
    /// A hash of the id of the barrier that is next, and waits for the other partitions; or 0.
    uint32_t barrier = 0;
    /// The script leaves the topic's table out.
    bool ignored = false;
    /// In a compacted topic: compaction had met no tombstone that is still to be applied before this time, and kept
    /// those that it met for so long then. In milliseconds.
    int64_t whole_at = 0;
    int64_t tombstone_life = 0;

    void pass(int64_t offset, int64_t time) { *this = {offset + 1, offset, time, 0, false, whole_at, tombstone_life}; }
    bool operator==(const Mark&) const = default;
};

/// A position in a Kafka source.
struct Offsets {
    std::string cluster;
    std::map<Partition, Mark> marks;

    static Offsets parse(std::string_view position);
    [[nodiscard]] Position text() const;
    [[nodiscard]] bool reaches(const Partition& partition, int64_t offset) const;
};

const History& history();

}  // namespace tailrace::kafka
