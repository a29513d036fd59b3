// Compaction takes a delete away, and `delete.retention.ms` later its tombstone too. Nothing shows that but a gap in
// the offsets, which other things leave as well. So a gap counts once the reader has been behind for that long.
#pragma once

#include <chrono>

#include "connectors/kafka/client.hpp"
#include "connectors/kafka/offsets.hpp"

namespace tailrace::kafka {

/// How long the topic keeps a tombstone that compaction has met; none if it is not compacted, and was not.
std::optional<std::chrono::milliseconds> tombstone_life(Client& client, const std::string& topic, const Mark& mark);

/// For one partition. What it is given must outlive it.
class TombstoneWatch {
public:
    TombstoneWatch(Client& client, const Partition& partition, Mark& mark, std::chrono::milliseconds life);

    /// Moves the mark's `whole_at` on, as far as what has been read allows. To be called now and then.
    void renew();
    /// Throws Error if a delete may be missing between the mark and `offset`.
    void require_whole(int64_t offset) const;

private:
    /// The partition had no more than this at that time.
    struct Sighting {
        int64_t time = 0;
        int64_t end = 0;
    };

    Client& client_;
    const Partition& partition_;
    Mark& mark_;
    int64_t life_;
    std::optional<Sighting> sighting_;
};

}  // namespace tailrace::kafka
