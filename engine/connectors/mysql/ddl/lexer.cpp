#include "connectors/mysql/ddl/lexer.hpp"

#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>

#include "connectors/mysql/rows/charset.hpp"
#include "model/take_until.hpp"

namespace tailrace::mysql::ddl {
namespace {

using Kind = Token::Kind;
using Mode = StatementContext::Mode;
constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_ascii_byte(char byte) { return static_cast<unsigned char>(byte) < 0x80; }
bool is_blank(char byte) { return static_cast<unsigned char>(byte) <= ' '; }
char lower(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte - 'A' + 'a') : byte; }
bool is_name_part(char byte) {
    return is_digit(byte) || (lower(byte) >= 'a' && lower(byte) <= 'z') || byte == '_' || byte == '$' ||
           !is_ascii_byte(byte);
}
bool equal_ascii(std::string_view left, std::string_view right) {
    return std::ranges::equal(left, right, {}, lower, lower);
}

size_t end_of_digits(std::string_view text, size_t from) {
    return std::min(text.size(), text.find_first_not_of(kDigits, from));
}

void append_escaped(std::string& text, char letter) {
    constexpr std::string_view kLetters = "0bnrtZ";
    constexpr std::string_view kMeanings{"\0\b\n\r\t\x1a", kLetters.size()};
    if (letter == '%' || letter == '_') text += '\\';
    const size_t known = kLetters.find(letter);
    text += known == kNone ? letter : kMeanings[known];
}

/// The bytes of x'4a', 0x4a, b'101' or 0b101.
std::string bytes_of_digits(std::string_view literal, int base) {
    std::string_view digits = literal.substr(2, literal.size() - (literal.back() == '\'' ? 3 : 2));
    const size_t per_byte = base == 2 ? 8 : 2;
    std::string bytes;
    while (!digits.empty()) {
        const size_t count = ((digits.size() - 1) % per_byte) + 1;
        unsigned byte = 0;
        std::from_chars(digits.data(), digits.data() + count, byte, base);
        bytes += static_cast<char>(byte);
        digits.remove_prefix(count);
    }
    return bytes;
}

}  // namespace

std::string lower_case(std::string_view name) {
    std::string folded;
    if (is_ascii(name)) {
        std::ranges::transform(name, std::back_inserter(folded), lower);
        return folded;
    }
    auto text = icu::UnicodeString::fromUTF8(icu::StringPiece(name.data(), static_cast<int32_t>(name.size())));
    for (int32_t i = 0; i < text.length(); ++i) text.setCharAt(i, static_cast<char16_t>(u_tolower(text[i])));
    return text.toUTF8String(folded);
}

bool same_name(std::string_view left, std::string_view right) {
    return equal_ascii(left, right) || (!is_ascii(left) && lower_case(left) == lower_case(right));
}

Lexer::Lexer(std::string_view sql, const StatementContext& context)
    : context_(&context), rest_(sql), consumed_(sql.data()), token_{Kind::end, sql.substr(0, 0)} {
    next();
}

Token Lexer::next() {
    consumed_ = token_.text.data() + token_.text.size();
    skip_blanks_and_comments();
    const Token following = scan();
    return std::exchange(token_, following);
}

/// Each flavour runs the comments that are meant for its version. MariaDB never runs those for MySQL 5.7 and later.
bool Lexer::enter_version_comment() {
    const ServerVersion& server = context_->version;
    const bool for_mariadb = server.mariadb && rest_.starts_with("/*M!");
    if (!for_mariadb && !rest_.starts_with("/*!")) return false;
    const size_t start = rest_.find('!') + 1;
    size_t digits = std::min<size_t>(end_of_digits(rest_, start) - start, 6);
    if (digits < 5) digits = 0;
    uint32_t version = 0;
    std::from_chars(rest_.data() + start, rest_.data() + start + digits, version);
    if (version > server.number || (server.mariadb && !for_mariadb && version >= 50700 && version <= 99999)) {
        return false;
    }
    rest_.remove_prefix(start + digits);
    in_version_comment_ = true;
    return true;
}

void Lexer::skip_blanks_and_comments() {
    while (!rest_.empty()) {
        if (is_blank(rest_[0])) {
            rest_.remove_prefix(1);
        } else if (rest_[0] == '#' || (rest_.starts_with("--") && (rest_.size() == 2 || is_blank(rest_[2])))) {
            take_until(rest_, '\n');
        } else if (in_version_comment_ && rest_.starts_with("*/")) {
            rest_.remove_prefix(2);
            in_version_comment_ = false;
        } else if (!rest_.starts_with("/*")) {
            return;
        } else if (!enter_version_comment()) {
            size_t end = rest_.find("*/", 2);
            const bool holds_comment = rest_.starts_with("/*!") && rest_.substr(0, end).find("/*", 2) != kNone;
            if (end != kNone && holds_comment) end = rest_.find("*/", end + 2);
            if (end == kNone) return;
            rest_.remove_prefix(end + 2);
        }
    }
}

Token Lexer::take(Kind kind, size_t size) {
    const Token token{kind, rest_.substr(0, size)};
    rest_.remove_prefix(token.text.size());
    return token;
}

Token Lexer::scan() {
    if (rest_.empty()) return take(Kind::end, 0);
    const char first = lower(rest_[0]);
    const char second = rest_.size() > 1 ? rest_[1] : '\0';
    const bool touches_name = at_name() && consumed_ == rest_.data();
    const bool follows_dot = token_.text == "." && consumed_ == rest_.data();

    if (first == '\'') return scan_quoted(Kind::string, 0);
    if (first == '"') return scan_quoted(context_->has(Mode::ansi_quotes) ? Kind::quoted_name : Kind::string, 0);
    if (first == '`' || (first == '[' && context_->has(Mode::mssql))) return scan_quoted(Kind::quoted_name, 0);
    if (second == '\'' && first == 'x') return scan_quoted(Kind::hex, 1);
    if (second == '\'' && first == 'b') return scan_quoted(Kind::bits, 1);
    if (second == '\'' && first == 'n') return scan_quoted(Kind::string, 1);
    if (first == '/' && second == '*') return take(Kind::unterminated, kNone);
    if (follows_dot && is_name_part(first)) {
        return take(Kind::word, std::ranges::find_if_not(rest_, is_name_part) - rest_.begin());
    }
    if (is_name_part(first) || (first == '.' && is_digit(second) && !touches_name)) return scan_word_or_number();
    return take(Kind::symbol, 1);
}

Token Lexer::scan_quoted(Kind kind, size_t opening) {
    const char closing = rest_[opening] == '[' ? ']' : rest_[opening];
    const bool escapes = kind == Kind::string && !context_->has(Mode::no_backslash_escapes);
    for (size_t i = opening + 1; i < rest_.size(); ++i) {
        const bool doubled = rest_[i] == closing && i + 1 < rest_.size() && rest_[i + 1] == closing;
        if (doubled || (escapes && rest_[i] == '\\')) {
            ++i;
        } else if (rest_[i] == closing) {
            return take(kind, i + 1);
        }
    }
    return take(Kind::unterminated, kNone);
}

/// A name may start with digits: 1st is a name, and 1e5 a number.
Token Lexer::scan_word_or_number() {
    const std::string_view word = rest_.substr(0, std::ranges::find_if_not(rest_, is_name_part) - rest_.begin());
    const auto only = [&](std::string_view digits) {
        return word.size() > 2 && word.find_first_not_of(digits, 2) == kNone;
    };
    if (word.starts_with("0x") && only("0123456789abcdefABCDEF")) return take(Kind::hex, word.size());
    if (word.starts_with("0b") && only("01")) return take(Kind::bits, word.size());

    const auto byte = [&](size_t index) { return index < rest_.size() ? lower(rest_[index]) : '\0'; };
    size_t end = end_of_digits(rest_, 0);
    if (byte(end) == '.') end = end_of_digits(rest_, end + 1);
    const size_t exponent = end + (byte(end + 1) == '+' || byte(end + 1) == '-' ? 2 : 1);
    if (end > 0 && byte(end) == 'e' && is_digit(byte(exponent)))
        return take(Kind::number, end_of_digits(rest_, exponent));
    return end >= word.size() ? take(Kind::number, end) : take(Kind::word, word.size());
}

bool Lexer::accept_phrase(std::string_view phrase) {
    // A quoted token keeps its quotes, so it never equals a keyword.
    if (!equal_ascii(token_.text, take_until(phrase, ' '))) return false;
    Lexer ahead = *this;
    ahead.next();
    if (!phrase.empty() && !ahead.accept_phrase(phrase)) return false;
    *this = ahead;
    return true;
}

bool Lexer::accept(std::string_view choices) {
    while (!choices.empty()) {
        if (accept_phrase(take_until(choices, '|'))) return true;
    }
    return false;
}

void Lexer::expect(std::string_view choices) {
    if (!accept(choices)) fail(fmt::format("\"{}\"", choices));
}

void Lexer::fail(std::string_view expected) const {
    const bool ended = at(Kind::end) || at(Kind::unterminated);
    throw NotUnderstood(fmt::format("expected {}, but found {}", expected,
                                    ended ? "the end of the statement" : describe(Value::text(token_.text))));
}

std::string Lexer::unquoted(const Token& token) const {
    if (token.kind == Kind::word) return std::string(token.text);
    const std::string_view quoted = token.text.substr(lower(token.text[0]) == 'n' ? 1 : 0);
    const bool escapes = token.kind == Kind::string && !context_->has(Mode::no_backslash_escapes);
    std::string text;
    for (size_t i = 1; i + 1 < quoted.size(); ++i) {
        if (escapes && quoted[i] == '\\') {
            append_escaped(text, quoted[++i]);
        } else {
            text += quoted[i];
            if (quoted[i] == quoted.back()) ++i;
        }
    }
    return text;
}

std::string Lexer::name() {
    if (!at_name()) fail("a name");
    return unquoted(next());
}

std::string Lexer::name_or_text() { return at(Kind::string) ? unquoted(next()) : name(); }

std::string Lexer::database_name() { return context_->lower_case_table_names == 1 ? lower_case(name()) : name(); }

TableName Lexer::table_name() {
    accept(".");
    TableName table{context_->database, name()};
    if (accept(".")) table.schema = std::exchange(table.table, name());
    if (context_->lower_case_table_names == 1) return {lower_case(table.schema), lower_case(table.table)};
    return table;
}

std::string Lexer::bytes() {
    if (at(Kind::hex)) return bytes_of_digits(next().text, 16);
    if (at(Kind::bits)) return bytes_of_digits(next().text, 2);
    if (!at(Kind::string)) fail("a string");
    std::string text;
    while (at(Kind::string)) text += unquoted(next());
    return text;
}

uint64_t Lexer::number() {
    uint64_t value = 0;
    if (!at(Kind::number) || std::from_chars(token_.text.begin(), token_.text.end(), value).ec != std::errc()) {
        fail("a number");
    }
    next();
    return value;
}

void Lexer::skip() {
    size_t depth = 0;
    for (bool first = true; first || depth > 0; first = false) {
        if (at(Kind::end) || at(Kind::unterminated) || (first && token_.text == ")")) fail("more");
        const std::string_view text = next().text;
        if (text == "(") ++depth;
        if (text == ")") --depth;
    }
}

}  // namespace tailrace::mysql::ddl
