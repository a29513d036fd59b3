#include "connectors/mysql/binlog/transaction_writer.hpp"

#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "model/decomposer.hpp"

namespace tailrace::mysql {
namespace {

/// The server quotes a savepoint's name as the session likes, and compares it without regard to case or accents.
std::string savepoint_key(std::string_view name) {
    std::string bare;
    const char quote = name.starts_with('`') || name.starts_with('"') ? name[0] : '\0';
    for (size_t i = quote == 0 ? 0 : 1; i < name.size(); ++i) {
        if (name[i] == quote) ++i;
        if (i < name.size()) bare.push_back(name[i]);
    }
    UErrorCode status = U_ZERO_ERROR;
    const auto letters = decomposer().normalize(icu::UnicodeString::fromUTF8(bare).foldCase(), status);
    icu::UnicodeString plain;
    for (int32_t i = 0; i < letters.length(); ++i) {
        if (ublock_getCode(letters[i]) != UBLOCK_COMBINING_DIACRITICAL_MARKS) plain.append(letters[i]);
    }
    std::string key;
    return plain.toUTF8String(key);
}

}  // namespace

void TransactionWriter::begin(const OriginMark& mark) {
    begun_ = true;
    Begin begin = scanner_.begin();
    begin.origin = mark.path;
    begin.origin_time = mark.time;
    sink_.begin(begin);
}

void TransactionWriter::obstacle(Obstacle obstacle, bool each) {
    const bool is_new = std::ranges::find(obstacles_, obstacle.tables, &Obstacle::tables) == obstacles_.end();
    if (is_new || each) sink().obstacle(obstacle);
    if (is_new) obstacles_.push_back(std::move(obstacle));
}

void TransactionWriter::savepoint(std::string_view name) {
    savepoints_[savepoint_key(name)] = {begun_ ? std::optional(sink_.savepoint()) : std::nullopt, obstacles_.size()};
}

void TransactionWriter::roll_back_to(std::string_view name) {
    if (const auto found = savepoints_.find(savepoint_key(name)); found != savepoints_.end())
        return undo(found->second);
    if (!begun_) return;
    obstacle({Obstacle::Kind::unreadable, {}, fmt::format("the log rolls back to {}, a savepoint that it lacks", name)},
             false);
}

void TransactionWriter::roll_back() { undo({}); }

void TransactionWriter::undo(const Savepoint& savepoint) {
    if (!begun_) return;
    if (savepoint.mark) {
        sink_.roll_back_to(*savepoint.mark);
    } else {
        sink_.abort();
        begun_ = false;
    }
    for (size_t i = savepoint.obstacles; i < obstacles_.size(); ++i) sink().obstacle(obstacles_[i]);
    if (untransactional_.empty()) return;
    obstacle({Obstacle::Kind::unreadable,
              {untransactional_.begin(), untransactional_.end()},
              "a rollback follows rows of a table whose engine has no transactions",
              "use InnoDB for the table"},
             false);
}

bool TransactionWriter::commit() {
    scanner_.advance();
    const bool heard = begun_;
    forget();
    if (heard) sink_.commit(scanner_.position_text());
    return heard;
}

void TransactionWriter::abort() {
    const bool heard = begun_;
    forget();
    if (heard) sink_.abort();
}

void TransactionWriter::forget() {
    begun_ = false;
    if (!savepoints_.empty()) savepoints_.clear();
    if (!untransactional_.empty()) untransactional_.clear();
    obstacles_.clear();
}

}  // namespace tailrace::mysql
