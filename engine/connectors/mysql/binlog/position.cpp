#include "connectors/mysql/binlog/position.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/take_until.hpp"

namespace tailrace::mysql {
namespace {

constexpr char kBeginMark = '+';
constexpr char kAheadMark = '~';
constexpr size_t kMostEarlierSeries = 4;

[[noreturn]] void throw_malformed(std::string_view text) {
    throw Error(fmt::format("\"{}\" is not a position in a binary log", text),
                "if the source is now another kind of database, copy the tables again");
}

/// The part of a position that settles nearly every comparison, read without allocating.
struct Front {
    std::string_view file;
    uint64_t offset = 0;
    char mark = 0;
    /// The server id and the creation time.
    std::string_view stamp;
    /// All after the place.
    std::string_view fields;

    explicit Front(std::string_view text) : fields(text) {
        auto place = take_until(fields, '/');
        if (place.ends_with(kBeginMark) || place.ends_with(kAheadMark)) {
            mark = place.back();
            place.remove_suffix(1);
        }
        const size_t colon = place.rfind(':');
        const auto number = parse_number(place.substr(colon + 1));
        if (colon == std::string_view::npos || !number || fields.empty()) throw_malformed(text);
        file = place.substr(0, colon);
        offset = *number;
        stamp = fields.substr(0, fields.find('/', fields.find('/') + 1));
    }
};

struct Fields {
    LogFileId id;
    std::string_view gtids;
    std::string_view restart;
    std::string_view earlier;

    explicit Fields(std::string_view text) : earlier(text) {
        const auto number = [&] {
            const auto value = parse_number(take_until(earlier, '/'));
            if (!value) throw_malformed(text);
            return *value;
        };
        id.server_id = static_cast<uint32_t>(number());
        id.created = static_cast<uint32_t>(number());
        id.server = take_until(earlier, '/');
        id.seen = number();
        id.floor = number();
        gtids = take_until(earlier, '/');
        restart = take_until(earlier, '/');
    }

    [[nodiscard]] GtidSet gtid_set() const {
        auto set = GtidSet::parse(gtids);
        if (!set) throw_malformed(gtids);
        return std::move(*set);
    }

    [[nodiscard]] bool follows(const FileName& file) const {
        for (auto rest = earlier; !rest.empty();) {
            const FileName last(take_until(rest, '/'));
            if (last.series == file.series && last.number >= file.number) return true;
        }
        return false;
    }
};

void write_place(ByteWriter& out, const Place& place) {
    out.append(place.file);
    out.push(':');
    append_number(out, place.offset);
}

}  // namespace

std::optional<Place> Place::parse(std::string_view text) {
    const size_t colon = text.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    const auto offset = parse_number(text.substr(colon + 1));
    if (!offset) return std::nullopt;
    return Place{std::string(text.substr(0, colon)), *offset};
}

std::string Place::text() const { return fmt::format("{}:{}", file, offset); }

FileName::FileName(std::string_view name) : series(name) {
    const size_t dot = name.rfind('.');
    if (dot == std::string_view::npos) return;
    if (const auto suffix = parse_number(name.substr(dot + 1))) {
        series = name.substr(0, dot);
        number = *suffix;
    }
}

bool LogFileId::same_server(const LogFileId& other) const {
    return server.empty() || other.server.empty() ? server_id == other.server_id : server == other.server;
}

std::string LogFileId::text() const { return fmt::format("/{}/{}/{}/{}/{}/", server_id, created, server, seen, floor); }

LogPosition LogPosition::parse(std::string_view text) {
    const Front front(text);
    Fields fields(front.fields);
    if (front.mark == kBeginMark) throw_malformed(text);
    LogPosition position{{std::string(front.file), front.offset},
                         fields.id,
                         fields.gtid_set(),
                         front.mark == kAheadMark,
                         Place::parse(fields.restart)};
    while (!fields.earlier.empty()) position.earlier.emplace_back(take_until(fields.earlier, '/'));
    return position;
}

Position LogPosition::text() const {
    ByteWriter out;
    write(out, id.text(), true);
    return Position(out.view());
}

void LogPosition::write(ByteWriter& out, std::string_view id_text, bool with_gtids) const {
    write_place(out, place);
    if (ahead) out.push(kAheadMark);
    out.append(id_text);
    if (with_gtids) gtids.write(out);
    write_rest(out);
}

void LogPosition::write_rest(ByteWriter& out) const {
    if (!restart && earlier.empty()) return;
    out.push('/');
    if (restart) write_place(out, *restart);
    for (const auto& file : earlier) {
        out.push('/');
        out.append(file);
    }
}

void LogPosition::write_begin(ByteWriter& out, std::string_view id_text, std::string_view gtid) const {
    write_place(out, place);
    out.push(kBeginMark);
    out.append(id_text);
    out.append(gtid);
    write_rest(out);
}

void LogPosition::follow_series(std::string last_file) {
    if (earlier.size() == kMostEarlierSeries) earlier.erase(earlier.begin());
    earlier.push_back(std::move(last_file));
}

bool position_contains(std::string_view outer, std::string_view inner) {
    const Front ours(outer);
    const Front theirs(inner);
    const bool by_place = ours.mark != kAheadMark && theirs.mark != kAheadMark;
    if (by_place && ours.file == theirs.file && ours.stamp == theirs.stamp) {
        const bool needs_more = theirs.mark == kBeginMark && ours.mark != kBeginMark;
        return needs_more ? ours.offset > theirs.offset : ours.offset >= theirs.offset;
    }

    const Fields our(ours.fields);
    const Fields their(theirs.fields);
    const bool same_server = by_place && our.id.same_server(their.id);
    const bool could_be_older = our.id.seen == 0 || their.id.created <= our.id.seen;
    const bool have_gtids = !our.gtids.empty() && !their.gtids.empty();
    // The order of files outranks that of GTIDs, which MariaDB starts anew with a new base name.
    const FileName our_file(ours.file);
    const FileName their_file(theirs.file);
    if (by_place && could_be_older && our.follows(their_file)) return true;
    if (by_place && their.follows(our_file)) return false;
    // Files on disk are one series by their names, also where the server's id was changed on the way.
    const bool on_disk = by_place && our.id.seen == 0 && their.id.seen == 0;
    if ((same_server || on_disk) && our_file.series == their_file.series) {
        if (our_file.number < their_file.number && our.id.created < their.id.created) return false;
        if (our_file.number > their_file.number && could_be_older) {
            // But a server that loses its files numbers those anew, while its GTIDs go on.
            const bool surely_older = their.id.created < our.id.created || their.id.floor < our.id.floor;
            return surely_older || !have_gtids || our.gtid_set().contains(their.gtid_set());
        }
    }

    if (!have_gtids || (same_server && our.id.floor < their.id.floor)) return false;
    const auto their_gtids = their.gtid_set();
    // One server's files divide its GTIDs between them. Two that claim the same ones lie on either side of a reset.
    if (same_server) {
        const uint64_t through_theirs = theirs.mark == kBeginMark ? their.id.floor + 1 : their_gtids.count();
        if (!could_be_older || our.id.floor < through_theirs) return false;
    }
    return our.gtid_set().contains(their_gtids);
}

std::string describe_position(std::string_view position) {
    if (position.find('/') == std::string_view::npos) return std::string(position);
    const Front front(position);
    if (front.mark == kAheadMark) return std::string(Fields(front.fields).gtids);
    return fmt::format("{}:{}", front.file, front.offset);
}

}  // namespace tailrace::mysql
