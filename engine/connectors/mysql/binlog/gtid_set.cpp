#include "connectors/mysql/binlog/gtid_set.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <utility>

#include "model/take_until.hpp"

namespace tailrace::mysql {
namespace {

constexpr size_t kUuidLength = 36;

bool is_uuid(std::string_view text) {
    return text.size() == kUuidLength && text.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

bool is_tag(std::string_view text) {
    return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

}  // namespace

std::optional<uint64_t> parse_number(std::string_view text) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) return std::nullopt;
    return number;
}

void append_number(ByteWriter& out, uint64_t number) {
    const fmt::format_int digits(number);
    out.append({digits.data(), digits.size()});
}

void Gtid::write(ByteWriter& out) const {
    out.append(source);
    if (server) {
        out.push('-');
        append_number(out, *server);
    }
    out.push(server ? '-' : ':');
    append_number(out, number);
}

std::optional<GtidSet> GtidSet::parse(std::string_view text) {
    std::string plain;
    for (const unsigned char letter : text) {
        if (std::isspace(letter) == 0) plain.push_back(static_cast<char>(std::tolower(letter)));
    }
    GtidSet set;
    for (std::string_view rest = plain; !rest.empty();) {
        const auto item = take_until(rest, ',');
        if (!set.parse_mariadb(item) && !set.parse_mysql(item)) return std::nullopt;
    }
    return set;
}

bool GtidSet::parse_mariadb(std::string_view item) {
    const auto domain = parse_number(take_until(item, '-'));
    const auto server = parse_number(take_until(item, '-'));
    const auto number = parse_number(item);
    if (!domain || !server || !number || *server > std::numeric_limits<uint32_t>::max()) return false;
    add({std::to_string(*domain), *number, static_cast<uint32_t>(*server)});
    return true;
}

bool GtidSet::parse_mysql(std::string_view item) {
    const auto uuid = take_until(item, ':');
    if (!is_uuid(uuid) || item.empty()) return false;
    std::string source(uuid);
    while (!item.empty()) {
        auto part = take_until(item, ':');
        if (is_tag(part) && !item.empty()) {
            source = fmt::format("{}:{}", uuid, part);
            continue;
        }
        const bool is_range = part.find('-') != std::string_view::npos;
        const auto first = parse_number(take_until(part, '-'));
        const auto last = is_range ? parse_number(part) : first;
        if (!first || !last || *first == 0 || *last < *first) return false;
        add_range(source, *first, *last);
    }
    return true;
}

const GtidSet::Entry* GtidSet::find(std::string_view source) const {
    const auto found = std::ranges::find(entries_, source, &Entry::source);
    return found == entries_.end() ? nullptr : &*found;
}

GtidSet::Entry& GtidSet::entry_for(std::string_view source) {
    auto place = std::ranges::lower_bound(entries_, source, std::less<>(), &Entry::source);
    if (place == entries_.end() || place->source != source) place = entries_.insert(place, {std::string(source)});
    growing_ = static_cast<size_t>(place - entries_.begin());
    rendered_ = false;
    return *place;
}

void GtidSet::add(const Gtid& gtid) {
    if (!empty()) {
        auto& entry = entries_[growing_];
        auto& range = entry.ranges.back();
        if (range.last + 1 == gtid.number && range.first < range.last && entry.server == gtid.server &&
            entry.source == gtid.source) {
            ++range.last;
            return;
        }
    }
    if (!gtid.server) return add_range(gtid.source, gtid.number, gtid.number);
    auto& entry = entry_for(gtid.source);
    entry.server = gtid.server;
    entry.ranges = {{1, gtid.number}};
}

void GtidSet::add_range(std::string_view source, uint64_t first, uint64_t last) {
    auto& ranges = entry_for(source).ranges;
    const auto from = std::ranges::find_if(ranges, [&](const Range& range) { return range.last >= first - 1; });
    auto to = from;
    for (; to != ranges.end() && to->first - 1 <= last; ++to) {
        first = std::min(first, to->first);
        last = std::max(last, to->last);
    }
    ranges.insert(ranges.erase(from, to), {first, last});
}

void GtidSet::merge(const GtidSet& other) {
    for (const auto& entry : other.entries_) {
        if (!entry.server) {
            for (const auto& range : entry.ranges) add_range(entry.source, range.first, range.last);
        } else if (const auto ours = last_of(entry.source); !ours || ours->number < entry.ranges.back().last) {
            add({entry.source, entry.ranges.back().last, entry.server});
        }
    }
}

bool GtidSet::contains(const Gtid& gtid) const {
    const auto* entry = find(gtid.source);
    if (entry == nullptr) return false;
    if (gtid.server && gtid.number == entry->ranges.back().last) return gtid.server == entry->server;
    return std::ranges::any_of(
        entry->ranges, [&](const Range& range) { return range.first <= gtid.number && gtid.number <= range.last; });
}

bool GtidSet::contains(const GtidSet& other) const {
    return std::ranges::all_of(other.entries_, [&](const Entry& theirs) {
        if (theirs.server) return contains(Gtid{theirs.source, theirs.ranges.back().last, theirs.server});
        const auto* ours = find(theirs.source);
        return ours != nullptr && std::ranges::all_of(theirs.ranges, [&](const Range& inner) {
                   return std::ranges::any_of(ours->ranges, [&](const Range& outer) {
                       return outer.first <= inner.first && inner.last <= outer.last;
                   });
               });
    });
}

uint64_t GtidSet::count() const {
    uint64_t total = 0;
    for (const auto& entry : entries_) {
        for (const auto& range : entry.ranges) total += range.last - range.first + 1;
    }
    return total;
}

std::optional<Gtid> GtidSet::last_of(std::string_view source) const {
    const auto* entry = find(source);
    if (entry == nullptr) return std::nullopt;
    return Gtid{entry->source, entry->ranges.back().last, entry->server};
}

std::optional<Gtid> GtidSet::single() const {
    if (entries_.size() != 1 || (!entries_[0].server && count() != 1)) return std::nullopt;
    return last_of(entries_[0].source);
}

void GtidSet::render() const {
    std::string text;
    for (const auto& entry : entries_) {
        if (&entry != entries_.data()) text += ',';
        text += entry.source;
        for (const auto& range : entry.ranges) {
            if (entry.server) {
                text += fmt::format("-{}-", *entry.server);
            } else {
                text += range.first == range.last ? ":" : fmt::format(":{}-", range.first);
            }
            if (&range == &entries_[growing_].ranges.back()) {
                before_number_ = std::exchange(text, {});
            } else {
                text += std::to_string(range.last);
            }
        }
    }
    after_number_ = std::move(text);
    rendered_ = true;
}

void GtidSet::write(ByteWriter& out) const {
    if (empty()) return;
    if (!rendered_) render();
    out.append(before_number_);
    append_number(out, entries_[growing_].ranges.back().last);
    out.append(after_number_);
}

std::string GtidSet::text() const {
    ByteWriter out;
    write(out);
    return std::string(out.view());
}

}  // namespace tailrace::mysql
