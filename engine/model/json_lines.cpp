#include "model/json_lines.hpp"

#include <fmt/chrono.h>
#include <sodium/utils.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace tailrace {
namespace {

constexpr size_t kOutputSize = 256 << 10;
constexpr int64_t kMicroseconds = 1'000'000;

bool needs_escape(unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; }

/// How many leading bytes need no escape, found eight at a time.
size_t plain_length(std::string_view text) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const auto any_below = [](uint64_t word, uint64_t limit) {
        return (word - (kOnes * limit)) & ~word & (kOnes << 7);
    };
    ByteReader reader(text);
    size_t length = 0;
    for (; reader.remaining() >= 8; length += 8) {
        const uint64_t word = reader.uint_le<8>();
        if ((any_below(word, ' ') | any_below(word ^ (kOnes * '"'), 1) | any_below(word ^ (kOnes * '\\'), 1)) != 0)
            break;
    }
    while (length < text.size() && !needs_escape(text[length])) ++length;
    return length;
}

std::string as_member(std::string_view name) {
    ByteWriter out;
    append_json_string(out, name);
    out.push(':');
    return std::string(out.view());
}

}  // namespace

void append_json_string(ByteWriter& out, std::string_view text) {
    out.push('"');
    for (;;) {
        const size_t plain = plain_length(text);
        out.append(text.substr(0, plain));
        if (plain == text.size()) break;
        const char byte = text[plain];
        text.remove_prefix(plain + 1);
        if (byte == '"' || byte == '\\' || byte == '\n') {
            out.push('\\');
            out.push(byte == '\n' ? 'n' : byte);
        } else {
            fmt::format_to(out.out(), "\\u{:04x}", static_cast<int>(byte));
        }
    }
    out.push('"');
}

void append_json_base64(ByteWriter& out, std::string_view bytes) {
    const size_t with_terminator = sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL);
    out.push('"');
    sodium_bin2base64(out.extend(with_terminator), with_terminator,
                      reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                      sodium_base64_VARIANT_ORIGINAL);
    out.data()[out.size() - 1] = '"';
}

void append_json_value(ByteWriter& out, const Value& value) {
    const bool not_a_json_number = (value.tag == Tag::float32 && !std::isfinite(value.as_float32())) ||
                                   (value.tag == Tag::float64 && !std::isfinite(value.as_float64()));
    if (value.tag == Tag::text) {
        append_json_string(out, value.data);
    } else if (value.tag == Tag::bytes) {
        append_json_base64(out, value.data);
    } else if (value.is_null()) {
        out.append("null");
    } else if (not_a_json_number) {
        append_json_string(out, describe(value));
    } else {
        append_plain(out, value);
    }
}

void JsonLines::begin(const Begin& begin) {
    lines_at_begin_ = lines_;
    ending_.clear();
    ending_.append(",\"position\":");
    append_json_string(ending_, history_.describe(begin.position));
    if (!begin.id.empty()) {
        ending_.append(",\"transaction\":");
        append_json_string(ending_, begin.id);
    }
    if (begin.time / kMicroseconds != second_) {
        second_ = begin.time / kMicroseconds;
        second_text_ = fmt::format(",\"time\":\"{:%FT%T}.", fmt::gmtime(static_cast<std::time_t>(second_)));
    }
    ending_.append(second_text_);
    ending_.append({fmt::format_int(kMicroseconds + (begin.time % kMicroseconds)).data() + 1, 6});
    ending_.append("Z\"}\n");
}

const JsonLines::Names& JsonLines::names_of(const TablePtr& table) {
    const auto [found, added] = names_.try_emplace(table);
    if (added) {
        ByteWriter name;
        append_json_string(name, table->name.text());
        found->second.table = name.view();
        for (const Column& column : table->columns) found->second.columns.push_back(as_member(column.name));
    }
    return found->second;
}

void JsonLines::change(const TablePtr& table, const Change& change) {
    constexpr std::array<std::string_view, 3> kStarts{R"({"op":"insert","table":)", R"({"op":"update","table":)",
                                                      R"({"op":"delete","table":)"};
    const Names& names = names_of(table);
    out_.append(kStarts.at(static_cast<size_t>(change.op)));
    out_.append(names.table);
    add_row(",\"before\":", names.columns, change.before);
    add_row(",\"after\":", names.columns, change.after);
    end_line();
}

void JsonLines::cascade(const TablePtr& child, const Cascade& cascade) {
    std::vector<std::string> columns;
    for (const ForeignKey& key : child->foreign_keys) {
        if (key.name == cascade.constraint) std::ranges::transform(key.columns, std::back_inserter(columns), as_member);
    }
    start_line("cascade", child->name);
    add_text("constraint", cascade.constraint);
    add_row(",\"before\":", columns, cascade.old_key);
    add_row(",\"after\":", columns, cascade.new_key);
    end_line();
}

void JsonLines::truncate(const TableName& table) {
    start_line("truncate", table);
    end_line();
}

void JsonLines::ddl(const Ddl& ddl) {
    if (ddl.effect == Ddl::Effect::noted) return;
    // Holding old versions of tables would grow without bound.
    names_.clear();
    start_line("ddl", ddl.table);
    add_text("sql", ddl.statement);
    end_line();
}

void JsonLines::obstacle(const Obstacle& obstacle) {
    const bool statement = obstacle.kind == Obstacle::Kind::statement;
    start_line(statement ? "statement" : "unreadable", obstacle.tables.empty() ? TableName() : obstacle.tables.front());
    add_text(statement ? "sql" : "reason", obstacle.text);
    end_line();
}

void JsonLines::abort() { roll_back_to(lines_at_begin_); }

void JsonLines::roll_back_to(uint64_t savepoint) {
    if (savepoint == lines_) return;
    start_line("rollback", {});
    fmt::format_to(out_.out(), ",\"lines\":{}", lines_ - savepoint);
    end_line();
}

void JsonLines::idle() {
    if (!out_.empty()) output_(out_.view());
    out_.clear();
}

void JsonLines::start_line(std::string_view op, const TableName& table) {
    fmt::format_to(out_.out(), R"({{"op":"{}")", op);
    if (table.table.empty()) {
        out_.append(",\"table\":null");
    } else {
        add_text("table", table.text());
    }
}

void JsonLines::add_text(std::string_view member, std::string_view text) {
    fmt::format_to(out_.out(), ",\"{}\":", member);
    append_json_string(out_, text);
}

void JsonLines::add_row(std::string_view member, std::span<const std::string> columns, RowView row) {
    out_.append(member);
    if (row.empty()) {
        out_.append("null");
        return;
    }
    char separator = '{';
    ByteReader reader(row);
    for (const std::string& column : columns) {
        const Value value = read_value(reader);
        if (!value.known()) continue;
        out_.push(std::exchange(separator, ','));
        out_.append(column);
        append_json_value(out_, value);
    }
    out_.append(separator == '{' ? "{}" : "}");
}

void JsonLines::end_line() {
    out_.append(ending_.view());
    ++lines_;
    if (out_.size() >= kOutputSize) idle();
}

}  // namespace tailrace
