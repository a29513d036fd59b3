#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/mysql/ddl/context.hpp"

namespace tailrace::mysql::ddl {

/// A statement that we cannot read, or that does not fit the table as we know it.
class NotUnderstood : public Error {
public:
    using Error::Error;
};

/// As the server folds the names of columns and indexes.
std::string lower_case(std::string_view name);
bool same_name(std::string_view left, std::string_view right);

struct Token {
    enum class Kind : uint8_t { end, word, quoted_name, string, number, hex, bits, symbol, unterminated };
    Kind kind = Kind::end;
    /// As written, quotes included.
    std::string_view text;
};

/// A cursor over one statement's tokens. It reads on demand, so it holds no memory and a copy is a bookmark.
///
/// A `phrase` is keywords in lower case, or symbols, with spaces between them. `choices` are phrases between bars.
class Lexer {
public:
    /// Both must outlive this.
    Lexer(std::string_view sql, const StatementContext& context);

    [[nodiscard]] const StatementContext& context() const { return *context_; }
    [[nodiscard]] const Token& peek() const { return token_; }
    [[nodiscard]] bool at(Token::Kind kind) const { return token_.kind == kind; }
    [[nodiscard]] bool at(std::string_view choices) const { return Lexer(*this).accept(choices); }
    [[nodiscard]] bool at_name() const { return at(Token::Kind::word) || at(Token::Kind::quoted_name); }
    [[nodiscard]] bool at_end() const { return at(Token::Kind::end) || token_.text == ";"; }
    /// The statement's text from `first` to the last token that was consumed.
    [[nodiscard]] std::string_view since(const Token& first) const { return {first.text.data(), consumed_}; }

    Token next();
    /// Consumes the first of the choices that comes next.
    bool accept(std::string_view choices);

    // These throw NotUnderstood if something else comes next.
    void expect(std::string_view choices);
    std::string name();
    /// A name or a string.
    std::string name_or_text();
    TableName table_name();
    std::string database_name();
    /// The bytes of a string, hexadecimal or bit literal.
    std::string bytes();
    uint64_t number();
    /// One token, or a whole group in parentheses.
    void skip();
    [[noreturn]] void fail(std::string_view expected) const;

private:
    bool accept_phrase(std::string_view phrase);
    void skip_blanks_and_comments();
    bool enter_version_comment();
    Token scan();
    Token scan_quoted(Token::Kind kind, size_t opening);
    Token scan_word_or_number();
    Token take(Token::Kind kind, size_t size);
    [[nodiscard]] std::string unquoted(const Token& token) const;

    const StatementContext* context_;
    std::string_view rest_;
    const char* consumed_;
    bool in_version_comment_ = false;
    Token token_;
};

}  // namespace tailrace::mysql::ddl
