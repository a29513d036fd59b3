#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/bytes.hpp"

namespace tailrace::mysql {

/// One transaction's name, in either flavour.
struct Gtid {
    /// Who numbers it. MySQL: "uuid" or "uuid:tag", in lower case. MariaDB: the domain, in decimal.
    std::string source;
    uint64_t number = 0;
    /// MariaDB only.
    std::optional<uint32_t> server;

    void write(ByteWriter& out) const;
};

/// The transactions up to some point. A MariaDB GTID stands for itself and all before it in its domain.
class GtidSet {
public:
    /// Reads either flavour's text. Nothing if that is not what it is.
    static std::optional<GtidSet> parse(std::string_view text);

    /// A MariaDB GTID replaces its domain's, as in the server's own gtid_binlog_pos.
    void add(const Gtid& gtid);
    void add_range(std::string_view source, uint64_t first, uint64_t last);
    /// The union: of two GTIDs in one MariaDB domain, the higher stays.
    void merge(const GtidSet& other);

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] bool contains(const Gtid& gtid) const;
    [[nodiscard]] bool contains(const GtidSet& other) const;
    [[nodiscard]] uint64_t count() const;
    /// The highest GTID that `source` has numbered.
    [[nodiscard]] std::optional<Gtid> last_of(std::string_view source) const;
    /// The GTID, if the set was written as exactly one.
    [[nodiscard]] std::optional<Gtid> single() const;

    /// Cheap while each `add` continues the last one.
    void write(ByteWriter& out) const;
    [[nodiscard]] std::string text() const;

private:
    struct Range {
        uint64_t first;
        uint64_t last;
    };
    struct Entry {
        std::string source;
        std::optional<uint32_t> server;
        std::vector<Range> ranges;
    };

    [[nodiscard]] const Entry* find(std::string_view source) const;
    Entry& entry_for(std::string_view source);
    bool parse_mysql(std::string_view item);
    bool parse_mariadb(std::string_view item);
    void render() const;

    /// Sorted by source.
    std::vector<Entry> entries_;
    /// The entry that was last added to. Its final number is all that differs between one text and the next.
    size_t growing_ = 0;
    mutable bool rendered_ = false;
    mutable std::string before_number_;
    mutable std::string after_number_;
};

/// All of `text` as a decimal number.
std::optional<uint64_t> parse_number(std::string_view text);
void append_number(ByteWriter& out, uint64_t number);

}  // namespace tailrace::mysql
