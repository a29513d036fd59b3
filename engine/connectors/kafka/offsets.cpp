// A position is words: `cluster=ID`, and for each partition `topic/number@next`, then `:last:time:barrier:ignored`,
// and for a compacted topic `:whole_at:tombstone_life`.
#include "connectors/kafka/offsets.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "model/error.hpp"

namespace tailrace::kafka {
namespace {

constexpr std::string_view kCluster = "cluster=";

[[noreturn]] void refuse(std::string_view word) {
    throw Error(fmt::format("\"{}\" is not a position in Kafka", word.substr(0, word.find(' '))),
                "if the source was another kind of system before, give the replication a new name");
}

class KafkaHistory final : public History {
public:
    [[nodiscard]] bool contains(std::string_view outer, std::string_view inner) const override {
        const Offsets ours = Offsets::parse(outer);
        return std::ranges::all_of(Offsets::parse(inner).marks,
                                   [&](const auto& mark) { return ours.reaches(mark.first, mark.second.next); });
    }

    [[nodiscard]] std::string describe(std::string_view position) const override {
        constexpr size_t kShown = 3;
        // A message's own position is one past its offset, as a recovery row would have it.
        if (!position.starts_with(kCluster)) {
            const Offsets one = Offsets::parse(position);
            return one.marks.empty() ? "" : one.marks.begin()->first.at(one.marks.begin()->second.next - 1);
        }
        std::vector<std::string> places;
        for (const auto& [partition, mark] : Offsets::parse(position).marks) {
            if (!mark.ignored) places.push_back(partition.at(mark.next));
        }
        if (places.empty()) return "the start";
        if (places.size() <= kShown) return fmt::format("{}", fmt::join(places, " "));
        return fmt::format("{} and {} more partitions", places.front(), places.size() - 1);
    }
};

}  // namespace

std::string Partition::at(int64_t offset) const { return fmt::format("{}/{}@{}", topic, number, offset); }

Offsets Offsets::parse(std::string_view position) {
    Offsets offsets;
    for (const auto part : std::views::split(position, ' ')) {
        const std::string_view word(part.begin(), part.end());
        if (word.starts_with(kCluster)) {
            offsets.cluster = word.substr(kCluster.size());
            continue;
        }
        const size_t slash = word.find('/');
        if (slash == std::string_view::npos || word.find('@') == std::string_view::npos) refuse(word);
        const char* next = word.begin() + slash;
        const auto take = [&](int64_t otherwise) {
            if (next == word.end()) return otherwise;
            const auto [end, error] = std::from_chars(next + 1, word.end(), otherwise);
            if (error != std::errc()) refuse(word);
            next = end;
            return otherwise;
        };
        const Partition partition{std::string(word.substr(0, slash)), static_cast<int>(take(0))};
        offsets.marks[partition] = {take(0),      take(-1), take(0), static_cast<uint32_t>(take(0)),
                                    take(0) != 0, take(0),  take(0)};
    }
    return offsets;
}

Position Offsets::text() const {
    std::string text = std::string(kCluster) + cluster;
    for (const auto& [partition, mark] : marks) {
        text += fmt::format(" {}:{}:{}:{}:{:d}", partition.at(mark.next), mark.last, mark.last_time, mark.barrier,
                            mark.ignored);
        if (mark.whole_at != 0) text += fmt::format(":{}:{}", mark.whole_at, mark.tombstone_life);
    }
    return text;
}

bool Offsets::reaches(const Partition& partition, int64_t offset) const {
    const auto found = marks.find(partition);
    return offset == 0 || (found != marks.end() && (found->second.ignored || found->second.next >= offset));
}

const History& history() {
    static const KafkaHistory instance;
    return instance;
}

}  // namespace tailrace::kafka
