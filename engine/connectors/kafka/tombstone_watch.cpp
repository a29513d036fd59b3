#include "connectors/kafka/tombstone_watch.hpp"

#include <algorithm>

#include "model/error.hpp"

namespace tailrace::kafka {
namespace {

/// Each renewal is a write to the target.
constexpr int64_t kRenewalsPerLife = 16;
/// Keeps sums within range where a topic keeps its tombstones for ever.
constexpr std::chrono::milliseconds kLongestLife = std::chrono::years(100);

int64_t now() {
    const auto time = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(time).count();
}

}  // namespace

std::optional<std::chrono::milliseconds> tombstone_life(Client& client, const std::string& topic, const Mark& mark) {
    Properties settings = client.settings_of(topic);
    const std::string& life = settings["delete.retention.ms"];
    if (life.empty() || (!is_compacted(settings) && mark.whole_at == 0)) return std::nullopt;
    return std::min(std::chrono::milliseconds(std::stoll(life)), kLongestLife);
}

TombstoneWatch::TombstoneWatch(Client& client, const Partition& partition, Mark& mark, std::chrono::milliseconds life)
    : client_(client), partition_(partition), mark_(mark), life_(life.count()) {
    // A first reading meets no row whose tombstone compaction has met before.
    if (mark.next == 0 || mark.whole_at == 0) {
        mark.whole_at = mark.last < 0 ? now() : mark.last_time;
        mark.tombstone_life = life_;
    }
    mark.tombstone_life = std::min(mark.tombstone_life, life_);
    renew();
}

void TombstoneWatch::renew() {
    const int64_t time = now();
    if (!sighting_ && time > mark_.whole_at + (mark_.tombstone_life / kRenewalsPerLife))
        sighting_ = {time, client_.extent(partition_.topic, partition_.number).end};
    if (!sighting_ || mark_.next < sighting_->end) return;
    mark_.whole_at = sighting_->time;
    mark_.tombstone_life = life_;
    sighting_.reset();
}

void TombstoneWatch::require_whole(int64_t offset) const {
    // A delete and its tombstone are two; the end of a transaction is one.
    if (mark_.next == 0 || offset - mark_.next < 2 || now() <= mark_.whole_at + mark_.tombstone_life) return;
    throw Error(fmt::format("deletes may have been compacted away unread: {} is next, it is gone, and this replication "
                            "has been behind for longer than the topic's delete.retention.ms",
                            partition_.at(mark_.next)),
                "raise that setting; then give the replication a new name, `existing truncate` and `start earliest`");
}

}  // namespace tailrace::kafka
