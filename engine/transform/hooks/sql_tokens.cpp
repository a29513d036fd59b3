#include "transform/hooks/sql_tokens.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "model/error.hpp"

namespace tailrace {
namespace {

using Kind = SqlToken::Kind;
constexpr size_t kNone = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_word(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0; }

size_t word_end(std::string_view text, size_t from) {
    while (from < text.size() && (starts_word(text[from]) || is_digit(text[from]))) ++from;
    return from;
}

size_t name_end(std::string_view text) {
    size_t end = word_end(text, 0);
    while (text.substr(end).starts_with('$')) end = word_end(text, end + 1);
    return end;
}

size_t after(std::string_view text, std::string_view closing, size_t from) {
    const size_t found = text.find(closing, from);
    return found == kNone ? text.size() : found + closing.size();
}

size_t quote_end(std::string_view text, size_t opening, bool backslash_escapes) {
    const char quote = text[opening] == '[' ? ']' : text[opening];
    for (size_t at = opening + 1; at < text.size(); ++at) {
        const bool doubled = text[at] == quote && at + 1 < text.size() && text[at + 1] == quote;
        if (doubled || (backslash_escapes && text[at] == '\\')) {
            ++at;
        } else if (text[at] == quote) {
            return at + 1;
        }
    }
    throw UsageError("a quote in this SQL is not closed");
}

size_t number_end(std::string_view text) {
    size_t at = word_end(text, 0);
    if (at < text.size() && text[at] == '.') at = word_end(text, at + 1);
    const bool signed_exponent = at < text.size() && (text[at] == '-' || text[at] == '+') &&
                                 std::tolower(text[at - 1]) == 'e' && !text.starts_with("0x");
    return signed_exponent ? word_end(text, at + 1) : at;
}

size_t blank_size(std::string_view text, std::string_view scheme) {
    if (text.starts_with("--") || (scheme == "mysql" && text.starts_with('#'))) return after(text, "\n", 0);
    if (text.starts_with("/*")) return after(text, "*/", 2);
    return std::isspace(static_cast<unsigned char>(text[0])) != 0 ? 1 : 0;
}

SqlToken read_token(std::string_view text, std::string_view scheme) {
    const auto token = [&](Kind kind, size_t size) { return SqlToken{kind, text.substr(0, size)}; };
    const char first = text[0];
    const char second = text.size() > 1 ? text[1] : ' ';
    const bool is_mysql = scheme == "mysql";
    if (first == '\'') return token(Kind::string, quote_end(text, 0, is_mysql));
    if (starts_word(first) && second == '\'') {
        return token(Kind::string, quote_end(text, 1, is_mysql || std::tolower(first) == 'e'));
    }
    if (first == '"' || first == '`' || (first == '[' && scheme == "sqlite")) {
        return token(Kind::quoted_name, quote_end(text, 0, is_mysql && first == '"'));
    }
    // Where dollars quote, or may, one within a name does not.
    const bool has_dollar_quotes = scheme == "postgresql" || scheme == "odbc";
    if (has_dollar_quotes && starts_word(first)) return token(Kind::word, name_end(text));
    if (const size_t tag = word_end(text, 1); first == '$' && has_dollar_quotes && text.substr(tag).starts_with('$')) {
        return token(Kind::string, after(text, text.substr(0, tag + 1), tag + 1));
    }
    if (is_digit(first) || (first == '.' && is_digit(second))) return token(Kind::number, number_end(text));
    if (starts_word(first)) return token(Kind::word, word_end(text, 0));
    if (first == ':' && starts_word(second)) return token(Kind::parameter, word_end(text, 1));
    for (const std::string_view symbol : {"->>", "->", "||", "<=", ">=", "<>", "!=", "==", "<<", ">>", "::"}) {
        if (text.starts_with(symbol)) return token(Kind::symbol, symbol.size());
    }
    return token(Kind::symbol, 1);
}

/// The rows and the recovery row must commit together.
void refuse_ending_transaction(const SqlToken& verb, std::string_view scheme) {
    const auto is_among = [&](std::initializer_list<std::string_view> verbs) {
        return std::ranges::any_of(verbs, [&](std::string_view other) { return verb.is(other); });
    };
    if (is_among({"begin", "start", "commit", "end", "rollback", "abort"}) ||
        ((scheme == "mysql" || scheme == "odbc") &&
         is_among({"create", "alter", "drop", "rename", "truncate", "lock", "analyze", "optimize"}))) {
        throw Error(fmt::format("{} would end the target's transaction", verb.text),
                    "run it on a connection of its own, from a hook in Tcl:  sql ENDPOINT {...}");
    }
}

}  // namespace

bool equal_ignoring_case(std::string_view left, std::string_view right) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(left, right, {}, lower, lower);
}

bool SqlToken::is(std::string_view spelling) const {
    return (kind == Kind::word || kind == Kind::symbol) && equal_ignoring_case(text, spelling);
}

std::string SqlToken::name() const {
    if (kind != Kind::quoted_name) return std::string(text.substr(kind == Kind::parameter ? 1 : 0));
    std::string name;
    for (size_t at = 1; at + 1 < text.size(); at += text[at] == text.back() ? 2 : 1) name += text[at];
    return name;
}

std::vector<SqlToken> tokenize_sql(std::string_view sql, std::string_view scheme) {
    std::vector<SqlToken> tokens;
    while (!sql.empty()) {
        const size_t blank = blank_size(sql, scheme);
        sql.remove_prefix(blank > 0 ? blank : tokens.emplace_back(read_token(sql, scheme)).text.size());
    }
    tokens.push_back({Kind::end, sql});
    return tokens;
}

ParameterizedSql split_at_parameters(std::string_view sql, std::string_view scheme) {
    ParameterizedSql split;
    const char* piece = sql.begin();
    for (const SqlToken& token : tokenize_sql(sql, scheme)) {
        if (token.kind != Kind::parameter) continue;
        split.pieces.emplace_back(piece, token.text.begin());
        split.names.push_back(token.name());
        piece = token.text.end();
    }
    split.pieces.emplace_back(piece, sql.end());
    return split;
}

std::vector<ParameterizedSql> target_statements(std::string_view sql, std::string_view scheme) {
    std::vector<ParameterizedSql> statements;
    const SqlToken* first = nullptr;
    for (const SqlToken& token : tokenize_sql(sql, scheme)) {
        if (!token.is(";") && token.kind != Kind::end) {
            if (first == nullptr) first = &token;
        } else if (first != nullptr) {
            refuse_ending_transaction(*first, scheme);
            statements.push_back(
                split_at_parameters({std::exchange(first, nullptr)->text.begin(), token.text.begin()}, scheme));
        }
    }
    return statements;
}

}  // namespace tailrace
