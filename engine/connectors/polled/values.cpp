#include "connectors/polled/values.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "model/ascii.hpp"
#include "model/error.hpp"
#include "transform/builtins/dates.hpp"
#include "transform/builtins/decimal.hpp"

namespace tailrace::polled {
namespace {

constexpr uint32_t kMostDigits = Moment::kMostDigits;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kDateShape = "0000-00-00";
constexpr std::string_view kMomentShape = "0000-00-00 00:00:00";

[[noreturn]] void throw_not(std::string_view what) { throw Error(fmt::format("is not {}", what)); }

bool take(std::string_view& text, char sign) {
    if (!text.starts_with(sign)) return false;
    text.remove_prefix(1);
    return true;
}

/// True for a minus.
bool take_sign(std::string_view& text) { return !take(text, '+') && take(text, '-'); }

std::string_view take_digits(std::string_view& text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    return digits;
}

int64_t take_number(std::string_view& text, std::string_view what) {
    const std::string_view digits = take_digits(text);
    int64_t number = 0;
    if (std::from_chars(digits.begin(), digits.end(), number).ec != std::errc()) throw_not(what);
    return number;
}

bool starts_like(std::string_view text, std::string_view shape) {
    return text.size() >= shape.size() && std::equal(shape.begin(), shape.end(), text.begin(), [](char model, char is) {
               return model == '0' ? is >= '0' && is <= '9' : is == model;
           });
}

void write_integer(std::string_view text, ByteWriter& row) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) throw_not("an integer");
    write_value(row, Value::integer(number));
}

bool read_boolean(std::string_view text) {
    const std::string word = ascii::lower(text);
    if (word == "1" || word == "t" || word == "true") return true;
    if (word != "0" && word != "f" && word != "false") throw_not("true or false");
    return false;
}

template <typename Float>
Float read_float(const Value& raw) {
    if (raw.tag == Tag::float64) return static_cast<Float>(raw.as_float64());
    if (raw.tag == Tag::float32) return raw.as_float32();
    if (raw.tag == Tag::integer) return static_cast<Float>(raw.as_integer());
    const std::string_view text = ascii::trimmed(raw.data);
    Float number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc() || end != text.end()) throw_not("a number");
    return number;
}

void write_decimal(const ColumnType& type, std::string_view text, ByteWriter& row) {
    const ValueInPlace value(row, Tag::text);
    if (text == "NaN" || text == "Infinity" || text == "-Infinity") return row.append(text);
    if (type.size != 0) {
        if (!append_decimal(row, text, type.scale)) throw Error("has more digits than the column");
        return;
    }
    // Zeros that end a fraction are one printer's habit, and no part of such a number.
    const size_t start = row.size();
    append_decimal(row, text, std::nullopt);
    if (row.view().find('.', start) == std::string_view::npos) return;
    row.truncate(row.view().find_last_not_of('0') + 1);
    if (row.view().ends_with('.')) row.truncate(row.size() - 1);
}

/// With or without braces.
void write_uuid(std::string_view text, ByteWriter& row) {
    constexpr size_t kSize = 36;
    if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
    if (text.size() != kSize) throw_not("a GUID");
    const ValueInPlace value(row, Tag::text);
    std::ranges::transform(text, row.extend(kSize), [](unsigned char letter) { return std::tolower(letter); });
}

void write_printed(const ColumnType& type, std::string_view text, ByteWriter& row) {
    const ValueInPlace value(row, Tag::text);
    if (!type.native.starts_with("interval year") || text.find('-', 1) == std::string_view::npos)
        return row.append(text);
    const bool negative = take_sign(text);
    const int64_t years = take_number(text, "an interval");
    take(text, '-');
    fmt::format_to(row.out(), "{}{}-{:02}", negative ? "-" : "", years, take_number(text, "an interval"));
}

/// What is left of (1)+(2) is no literal, which is all that matters here.
std::string_view without_parentheses(std::string_view sql) {
    while (sql.starts_with('(') && sql.ends_with(')')) sql = ascii::trimmed(sql.substr(1, sql.size() - 2));
    return sql;
}

std::optional<std::string> string_literal(std::string_view sql) {
    if (sql.starts_with("N'")) sql.remove_prefix(1);
    if (!take(sql, '\'')) return std::nullopt;
    std::string text;
    while (!sql.empty()) {
        if (take(sql, '\'') && !sql.starts_with('\'')) return sql.empty() ? std::optional(text) : std::nullopt;
        text += sql.front();
        sql.remove_prefix(1);
    }
    return std::nullopt;
}

}  // namespace

ColumnType text_type(uint64_t characters, std::string charset) {
    return {.kind = TypeKind::text, .size = characters, .charset = std::move(charset)};
}

int64_t microseconds_of(std::string_view time) {
    return Moment::parse(ascii::trimmed(time).substr(0, kMomentShape.size() + 1 + kMostDigits))
        .time.time_since_epoch()
        .count();
}

const std::string& choice_of(const Parameters& parameters, std::string_view name,
                             std::initializer_list<std::string_view> choices) {
    const std::string& choice = parameters.text(name);
    if (std::ranges::count(choices, choice) > 0) return choice;
    throw UsageError(fmt::format("\"{}\" is no value for {}", choice, name),
                     fmt::format("give one of: {}", fmt::join(choices, ", ")));
}

ValueForms::ValueForms(const Parameters& parameters)
    : fine_as_text_(choice_of(parameters, "submicroseconds", {"stop", "truncate", "text"}) == "text"),
      truncates_(parameters.text("submicroseconds") == "truncate") {}

ColumnType ValueForms::time_type(TypeKind kind, uint32_t digits) const {
    constexpr uint64_t kLongestTime = 48;
    if (digits > kMostDigits && fine_as_text_) return text_type(kLongestTime, "");
    return {.kind = kind, .scale = std::min(digits, kMostDigits)};
}

void ValueForms::write(const TableSchema& table, const Column& column, const Value& raw, ByteWriter& row) const {
    if (raw.tag <= Tag::null) return write_value(row, raw);
    try {
        write_known(column.type, raw, row);
    } catch (const Error& error) {
        throw Error(
            fmt::format("{}.{}, of type {}, holds {}, which {}", table.name.text(), column.name, column.type.native,
                        describe(raw), error.what()),
            error.remedy().empty() ? "change the row at the source, or add:  omit " + column.name : error.remedy());
    }
}

void ValueForms::write_known(const ColumnType& type, const Value& raw, ByteWriter& row) const {
    if (type.kind == TypeKind::integer && raw.tag == Tag::integer) return write_value(row, raw);
    if (type.kind == TypeKind::float32) return write_value(row, Value::float32(read_float<float>(raw)));
    if (type.kind == TypeKind::float64) return write_value(row, Value::float64(read_float<double>(raw)));
    if ((type.kind == TypeKind::binary) != (raw.tag == Tag::bytes)) throw_not("of that type");
    if (raw.tag >= Tag::text && (type.kind == TypeKind::binary || !type.charset.empty())) return write_value(row, raw);
    if (raw.tag == Tag::float32 || raw.tag == Tag::float64) throw Error("the driver gave as a float");

    ByteWriter digits;
    if (raw.tag < Tag::text) append_plain(digits, raw);
    const std::string_view text = raw.tag < Tag::text ? digits.view() : ascii::trimmed(raw.data);
    switch (type.kind) {
    case TypeKind::boolean:
        return write_value(row, Value::integer(read_boolean(text) ? 1 : 0));
    case TypeKind::integer:
        return write_integer(text, row);
    case TypeKind::decimal:
        return write_decimal(type, text, row);
    case TypeKind::uuid:
        return write_uuid(text, row);
    case TypeKind::date:
    case TypeKind::datetime:
    case TypeKind::timestamp:
        return write_moment(type, text, row);
    case TypeKind::duration:
        return write_duration(type, text, row);
    default:
        return write_printed(type, text, row);
    }
}

void ValueForms::write_fraction(std::string_view digits, uint32_t scale, ByteWriter& row) const {
    if (digits.find_first_not_of('0', scale) != std::string_view::npos) {
        if (scale < kMostDigits) throw Error("has more digits than the column");
        if (!truncates_) {
            throw Error("is finer than a microsecond",
                        "to drop the further digits, add to the script:  parameter submicroseconds truncate\n"
                        "to keep them in a text column, add  parameter submicroseconds text  and copy the table again");
        }
    }
    if (scale > 0) fmt::format_to(row.out(), ".{:0<{}}", digits.substr(0, scale), scale);
}

void ValueForms::write_moment(const ColumnType& type, std::string_view text, ByteWriter& row) const {
    const std::string_view shape = type.kind == TypeKind::date ? kDateShape : kMomentShape;
    if (!starts_like(text, shape)) throw_not("a date of the years 1 to 9999");
    const ValueInPlace value(row, Tag::text);
    const std::string_view whole = text.substr(0, shape.size());
    if (type.kind == TypeKind::date) return row.append(whole);

    text.remove_prefix(shape.size());
    const std::string_view fraction = take(text, '.') ? take_digits(text) : std::string_view();
    std::chrono::minutes shift{};
    if (text = ascii::trimmed(text); !text.empty()) {
        const bool west = take_sign(text);
        shift = std::chrono::hours(take_number(text, "a time with an offset such as +02:00"));
        if (take(text, ':')) shift += std::chrono::minutes(take_number(text, "a time"));
        if (!text.empty()) throw_not("a time");
        if (!west) shift = -shift;
    }
    // Db2 has an hour 24.
    const bool ends_day = whole.ends_with(" 24:00:00");
    if (shift.count() == 0 && !ends_day) {
        row.append(whole);
    } else {
        const Moment::Time local = Moment::parse(ends_day ? whole.substr(0, kDateShape.size()) : whole).time;
        Moment{local + shift + std::chrono::days(ends_day ? 1 : 0)}.write(row);
    }
    write_fraction(fraction, type.scale, row);
}

/// From [+-][DAYS ]HH:MM[:SS[.FRACTION]].
void ValueForms::write_duration(const ColumnType& type, std::string_view text, ByteWriter& row) const {
    constexpr std::string_view kWhat = "a time";
    const bool negative = take_sign(text) && text.find_first_of("123456789") != std::string_view::npos;
    int64_t hours = take_number(text, kWhat);
    if (take(text, ' ')) hours = (hours * 24) + take_number(text, kWhat);
    if (!take(text, ':')) throw_not(kWhat);
    const int64_t minutes = take_number(text, kWhat);
    const int64_t seconds = take(text, ':') ? take_number(text, kWhat) : 0;
    const std::string_view fraction = take(text, '.') ? take_digits(text) : std::string_view();
    if (!text.empty()) throw_not(kWhat);
    const ValueInPlace value(row, Tag::text);
    fmt::format_to(row.out(), "{}{:02}:{:02}:{:02}", negative ? "-" : "", hours, minutes, seconds);
    write_fraction(fraction, type.scale, row);
}

ColumnDefault ValueForms::default_of(const ColumnType& type, std::string_view sql) const {
    using Kind = ColumnDefault::Kind;
    constexpr std::array<std::string_view, 8> kNow{"getdate()", "sysdatetime()",    "sysdatetimeoffset()",
                                                   "sysdate",   "systimestamp",     "current_timestamp",
                                                   "current",   "current timestamp"};
    const std::string_view bare = without_parentheses(ascii::trimmed(sql));
    const std::string word = ascii::lower(bare);
    if (word.empty() || word == "null") return {};
    if (std::ranges::count(kNow, word) > 0) return {Kind::current_time};

    ColumnDefault expression{Kind::expression, std::string(ascii::trimmed(sql))};
    const std::optional<std::string> text = string_literal(bare);
    // The server pads a CHAR's default, and reads a date's by the settings of the session.
    const bool is_plain_text = !type.charset.empty() && type.native.find("varchar") != std::string::npos;
    const bool is_number = type.kind <= TypeKind::float64;
    if (!is_number && !(is_plain_text && text)) return expression;
    try {
        ByteWriter value;
        write_known(type, Value::text(text ? *text : bare), value);
        return {Kind::literal, std::string(value.view())};
    } catch (const Error&) {
        return expression;
    }
}

}  // namespace tailrace::polled
