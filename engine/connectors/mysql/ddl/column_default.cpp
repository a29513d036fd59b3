#include "connectors/mysql/ddl/column_default.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "connectors/mysql/ddl/collation.hpp"
#include "connectors/mysql/rows/charset.hpp"

namespace tailrace::mysql::ddl {
namespace {

using Kind = DeclaredDefault::Kind;
/// One encoded value, or nothing where the literal is not converted.
using Encoded = std::optional<std::string>;
constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

std::string encode(const Value& value) {
    ByteWriter out;
    write_value(out, value);
    return std::string(out.view());
}

Encoded encode_text(const std::optional<std::string>& text) { return text ? encode(Value::text(*text)) : Encoded(); }

template <typename Number>
std::optional<Number> to_number(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view without_padding(std::string_view text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

bool accept_current_time(Lexer& lexer) {
    if (!lexer.at("now (") && !lexer.at("current_timestamp|localtimestamp|localtime")) return false;
    lexer.next();
    if (lexer.at("(")) lexer.skip();
    return true;
}

/// Reads a literal or the current time. The lexer's place means nothing if this fails.
bool accept_simple(DeclaredDefault& out, Lexer& lexer) {
    const bool negative = lexer.accept("-");
    if (negative || lexer.accept("+") || lexer.at(Token::Kind::number)) {
        const Token number = lexer.next();
        out = {Kind::number, fmt::format("{}{}", negative ? "-" : "", number.text)};
        return number.kind == Token::Kind::number;
    }
    if (lexer.at("true|false")) {
        out = {Kind::number, same_name(lexer.next().text, "true") ? "1" : "0"};
    } else if (lexer.accept("null")) {
        out = {Kind::null};
    } else if (accept_current_time(lexer)) {
        out = {Kind::current_time};
    } else {
        std::string introducer;
        if (lexer.peek().text.starts_with('_')) introducer = lower_case(lexer.next().text);
        lexer.accept("date|timestamp|time");
        const bool string = lexer.at(Token::Kind::string);
        if (!string && !lexer.at(Token::Kind::hex) && !lexer.at(Token::Kind::bits)) return false;
        out = {string ? Kind::string : Kind::bytes, lexer.bytes()};
        return introducer.empty() || introducer.starts_with("_utf8") || introducer == "_binary" ||
               (is_ascii(out.value) && !introducer.starts_with("_u"));
    }
    return true;
}

/// Decimal text with exactly `scale` digits after the point, halves rounded away from zero.
std::optional<std::string> rounded(std::string_view text, size_t scale) {
    constexpr int kLargestExponent = 400;
    const bool negative = text.starts_with('-');
    if (negative || text.starts_with('+')) text.remove_prefix(1);
    const size_t mark = text.find_first_of("eE");
    const auto exponent = mark == kNone ? 0 : to_number<int>(text.substr(mark + 1));
    std::string digits(text.substr(0, mark));
    const size_t point = std::min(digits.find('.'), digits.size());
    digits.erase(point, 1);
    if (!exponent || *exponent > kLargestExponent || *exponent < -kLargestExponent || digits.empty() ||
        digits.find_first_not_of(kDigits) != kNone) {
        return std::nullopt;
    }
    // The leading zeros give room for a carry and for any exponent.
    digits.insert(0, kLargestExponent + 1, '0');
    const size_t kept = point + static_cast<size_t>(kLargestExponent + 1 + *exponent) + scale;
    bool carry = kept < digits.size() && digits[kept] >= '5';
    digits.resize(kept, '0');
    for (auto digit = digits.rbegin(); carry; ++digit) {
        carry = *digit == '9';
        *digit = carry ? '0' : static_cast<char>(*digit + 1);
    }
    const size_t first = digits.find_first_not_of('0');
    digits.erase(0, std::min(first, digits.size() - scale - 1));
    if (scale > 0) digits.insert(digits.size() - scale, ".");
    return negative && first != kNone ? '-' + digits : digits;
}

std::optional<uint64_t> big_endian(std::string_view bytes) {
    if (bytes.size() > sizeof(uint64_t)) return std::nullopt;
    uint64_t number = 0;
    for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
}

std::string number_text(const DeclaredDefault& given) {
    if (given.kind != Kind::bytes) return std::string(without_padding(given.value));
    const auto number = big_endian(given.value);
    return number ? std::to_string(*number) : "";
}

Encoded integer_value(std::string_view text) {
    const std::string whole = rounded(text, 0).value_or("");
    if (const auto number = to_number<uint64_t>(whole)) return encode(Value::unsigned_integer(*number));
    if (const auto number = to_number<int64_t>(whole)) return encode(Value::integer(*number));
    return std::nullopt;
}

int64_t full_year(int64_t year) { return year + (year < 70 ? 2000 : 1900); }

Encoded year_value(const DeclaredDefault& given) {
    const auto year = to_number<int64_t>(number_text(given));
    if (!year) return std::nullopt;
    const bool zero = *year == 0 && (given.kind != Kind::string || given.value.size() == 4);
    return encode(Value::integer(zero || *year > 99 ? *year : full_year(*year)));
}

Encoded float_value(std::string_view text, const ColumnType& type) {
    auto number = to_number<double>(text);
    if (!number) return std::nullopt;
    if (type.size != 0) {
        const double unit = std::pow(10.0, type.scale);
        number = std::floor(*number) + (std::rint((*number - std::floor(*number)) * unit) / unit);
    }
    return encode(type.kind == TypeKind::float32 ? Value::float32(static_cast<float>(*number))
                                                 : Value::float64(*number));
}

std::optional<std::string> characters(const DeclaredDefault& given, const ColumnType& type) {
    if (given.kind == Kind::number) {
        if (given.value.find_first_of("eE") != kNone) return std::nullopt;
        const size_t point = given.value.find('.');
        return rounded(given.value, point == kNone ? 0 : given.value.size() - point - 1);
    }
    const bool in_utf8 = given.kind == Kind::string || type.kind == TypeKind::binary ||
                         type.charset.starts_with("utf8") ||
                         (is_ascii(given.value) && character_width(type.charset).least == 1);
    return in_utf8 ? std::optional(given.value) : std::nullopt;
}

std::optional<std::string> address_text(const std::string& text, int family) {
    in6_addr address{};
    std::array<char, INET6_ADDRSTRLEN> shortest{};
    if (inet_pton(family, text.c_str(), &address) != 1) return std::nullopt;
    return inet_ntop(family, &address, shortest.data(), shortest.size());
}

std::optional<std::string> uuid_text(std::string_view text) {
    std::string digits = lower_case(text);
    std::erase(digits, '-');
    if (digits.size() != 32) return std::nullopt;
    for (const size_t place : {20, 16, 12, 8}) digits.insert(place, "-");
    return digits;
}

std::optional<size_t> find_label(const ColumnType& type, std::string_view text) {
    if (type.collation != "binary") text = without_padding(text);
    auto found = std::ranges::find(type.labels, text);
    if (found == type.labels.end()) {
        found = std::ranges::find_if(type.labels, [&](const std::string& label) { return same_name(label, text); });
    }
    return found == type.labels.end() ? std::nullopt : std::optional<size_t>(found - type.labels.begin());
}

std::optional<std::string> label_text(const DeclaredDefault& given, const ColumnType& type) {
    if (given.kind == Kind::number) return std::nullopt;
    if (type.kind == TypeKind::enumeration) {
        const auto index = find_label(type, given.value);
        return index ? std::optional(type.labels[*index]) : std::nullopt;
    }
    std::map<size_t, std::string_view> members;
    for (std::string_view rest = given.value; !rest.empty();) {
        const std::string_view member = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(rest.size(), member.size() + 1));
        const auto index = find_label(type, member);
        if (!index) return std::nullopt;
        members[*index] = type.labels[*index];
    }
    std::string text;
    for (const auto& [index, label] : members) text += fmt::format("{}{}", text.empty() ? "" : ",", label);
    return text;
}

/// The runs of digits of a date or a time, and those after the point that follows its seconds.
struct ClockFields {
    std::vector<std::string_view> whole;
    std::string_view fraction;

    explicit ClockFields(std::string_view text) {
        const size_t point = text.rfind('.');
        if (point != kNone && (text.find(':') < point || text.find_first_not_of(kDigits) == text.find('.')) &&
            std::ranges::count(text, '.') == 1) {
            fraction = text.substr(point + 1);
            text = text.substr(0, point);
        }
        for (size_t start = text.find_first_of(kDigits); start != kNone; start = text.find_first_of(kDigits)) {
            whole.push_back(text.substr(start, text.find_first_not_of(kDigits, start) - start));
            text.remove_prefix(start + whole.back().size());
        }
    }
    [[nodiscard]] int64_t field(size_t index) const {
        return index < whole.size() ? to_number<int32_t>(whole[index]).value_or(0) : 0;
    }
    /// Nothing if digits would be lost, since one flavour rounds them and the other does not.
    [[nodiscard]] std::optional<std::string> with_fraction(const std::string& text, size_t scale) const {
        if (fraction.find_first_not_of('0', scale) != kNone || fraction.find_first_not_of(kDigits) != kNone) {
            return std::nullopt;
        }
        return scale == 0 ? text : fmt::format("{}.{:0<{}}", text, fraction.substr(0, scale), scale);
    }
};

std::optional<std::string> date_text(std::string_view text, const ColumnType& type, const StatementContext& context) {
    ClockFields clock(text == "0" ? "0000-00-00" : text);
    if (clock.whole.size() == 1) {
        const std::string_view packed = clock.whole[0];
        if (packed.size() != 6 && packed.size() != 8 && packed.size() != 12 && packed.size() != 14) return std::nullopt;
        clock.whole[0] = packed.substr(0, packed.size() == 8 || packed.size() == 14 ? 4 : 2);
        for (size_t i = clock.whole[0].size(); i < packed.size(); i += 2) clock.whole.push_back(packed.substr(i, 2));
    }
    if (clock.whole.size() < 3 || clock.whole.size() > 6) return std::nullopt;
    const bool zero = clock.field(0) + clock.field(1) + clock.field(2) == 0;
    const bool utc = context.time_zone == "+00:00" || context.time_zone == "UTC";
    if (type.kind == TypeKind::timestamp && !zero && !utc) return std::nullopt;
    const int64_t year = clock.whole[0].size() == 2 && !zero ? full_year(clock.field(0)) : clock.field(0);
    std::string date = fmt::format("{:04}-{:02}-{:02}", year, clock.field(1), clock.field(2));
    if (type.kind == TypeKind::date) return date;
    return clock.with_fraction(
        fmt::format("{} {:02}:{:02}:{:02}", date, clock.field(3), clock.field(4), clock.field(5)), type.scale);
}

std::optional<std::string> duration_text(std::string_view text, size_t scale) {
    const bool negative = text.starts_with('-');
    if (negative) text.remove_prefix(1);
    const ClockFields clock(text);
    const size_t first = text.find(' ') == kNone ? 0 : 1;
    if (clock.whole.size() <= first || clock.whole.size() > first + 3) return std::nullopt;
    // As HHMMSS, which is also what a bare number means.
    const int64_t hours = clock.field(first) + (first == 0 ? 0 : 24 * clock.field(0));
    const int64_t packed = clock.whole.size() == 1
                               ? clock.field(0)
                               : (hours * 10000) + (clock.field(first + 1) * 100) + clock.field(first + 2);
    const bool zero = packed == 0 && clock.fraction.find_first_not_of('0') == kNone;
    return clock.with_fraction(fmt::format("{}{:02}:{:02}:{:02}", negative && !zero ? "-" : "", packed / 10000,
                                           packed / 100 % 100, packed % 100),
                               scale);
}

Encoded literal_value(const DeclaredDefault& given, const ColumnType& type, const StatementContext& context) {
    switch (type.kind) {
    case TypeKind::integer:
        return integer_value(number_text(given));
    case TypeKind::year:
        return year_value(given);
    case TypeKind::bit:
        return integer_value(given.kind == Kind::number ? given.value : number_text({Kind::bytes, given.value}));
    case TypeKind::decimal:
        return encode_text(rounded(number_text(given), type.scale));
    case TypeKind::float32:
    case TypeKind::float64:
        return float_value(number_text(given), type);
    case TypeKind::text: {
        if (type.native.starts_with("inet")) {
            return encode_text(address_text(given.value, type.native == "inet4" ? AF_INET : AF_INET6));
        }
        const auto text = characters(given, type);
        return text && type.fixed_length ? encode(Value::text(without_padding(*text))) : encode_text(text);
    }
    case TypeKind::binary: {
        auto bytes = characters(given, type);
        if (bytes && type.fixed_length) bytes->resize(std::min<uint64_t>(type.size, UINT8_MAX), '\0');
        return bytes ? encode(Value::bytes(*bytes)) : Encoded();
    }
    case TypeKind::enumeration:
    case TypeKind::set:
        return encode_text(label_text(given, type));
    case TypeKind::uuid:
        return encode_text(uuid_text(given.value));
    case TypeKind::date:
    case TypeKind::datetime:
    case TypeKind::timestamp:
        return encode_text(date_text(given.value, type, context));
    case TypeKind::duration:
        return encode_text(duration_text(given.value, type.scale));
    default:
        return std::nullopt;
    }
}

}  // namespace

DeclaredDefault DeclaredDefault::parse(Lexer& lexer) {
    const Token first = lexer.peek();
    DeclaredDefault declared;
    Lexer ahead = lexer;
    size_t depth = 0;
    while (ahead.accept("(")) ++depth;
    const bool simple = accept_simple(declared, ahead);
    while (depth > 0 && ahead.accept(")")) --depth;

    if (simple && depth == 0) {
        lexer = ahead;
    } else {
        declared = {Kind::expression};
        while (lexer.accept("-|+|next value for|previous value for")) continue;
        const bool called = lexer.at_name();
        lexer.skip();
        while (lexer.accept(".")) lexer.skip();
        if (called && (lexer.at("(") || lexer.at(Token::Kind::string) || lexer.at(Token::Kind::hex))) lexer.skip();
    }
    declared.sql = lexer.since(first);
    return declared;
}

ColumnDefault DeclaredDefault::resolve(const ColumnType& type, const StatementContext& context) const {
    if (kind == Kind::null) return {};
    if (kind == Kind::current_time) {
        if (type.kind == TypeKind::datetime || type.kind == TypeKind::timestamp)
            return {ColumnDefault::Kind::current_time};
    } else if (kind != Kind::expression) {
        if (auto encoded = literal_value(*this, type, context))
            return {ColumnDefault::Kind::literal, std::move(*encoded)};
    }
    return {ColumnDefault::Kind::expression, sql};
}

}  // namespace tailrace::mysql::ddl
