// Finding the rows that a table refuses takes one look-up of the whole set in each unique index, and no statement for
// any single row. We match what comes back by its bytes, so a row is diverted unasked only where there is no doubt.
// One that a collation may take for equal is tried alone, and whatever else the target refuses (an index over a prefix,
// another writer's row) is found by halving the set under a savepoint.
#include <algorithm>
#include <deque>
#include <memory_resource>
#include <numeric>
#include <unordered_map>

#include "apply/bulk_catalog.hpp"
#include "apply/collation.hpp"
#include "apply/fold.hpp"
#include "apply/modes/relay.hpp"
#include "apply/modes/rows.hpp"
#include "model/log.hpp"
#include "model/time_text.hpp"

namespace tailrace::apply {
namespace {

using Verb = Statement::Verb;
/// Places in a set.
using Places = std::vector<size_t>;

/// The values of one index that the table has, as far as a set concerns them.
class TakenValues {
public:
    enum class Match : uint8_t { none, perhaps, surely };

    TakenValues(const BoundTable& table, Columns indexed, std::string index_name)
        : columns(std::move(indexed)), name(std::move(index_name)) {
        for (const size_t column : columns) {
            const ExistingColumn& existing = table.columns[column];
            collations_.push_back(existing.kind == TypeKind::text ? &Collation::named(existing.collation) : nullptr);
            kinds_.push_back(existing.kind.value_or(TypeKind::text));
        }
    }

    [[nodiscard]] bool is_comparable(Values row) const {
        return std::ranges::all_of(columns, [&](size_t column) { return row[column].tag > Tag::null; });
    }
    Match find(Values row) {
        is_spelled_ = spell(row);
        const auto found = is_spelled_ ? taken_.find(loose_) : taken_.end();
        return found == taken_.end() ? Match::none : found->second == exact_.view() ? Match::surely : Match::perhaps;
    }
    /// Adds the row that was last looked for.
    void add_last() {
        if (is_spelled_) taken_.emplace(keep(loose_), keep(exact_.view()));
    }
    [[nodiscard]] size_t size() const { return taken_.size(); }

    Columns columns;
    std::string name;

private:
    /// Targets print times and decimals with or without the zeros at their end.
    static std::string_view without_padding(std::string_view text, TypeKind kind) {
        if (kind == TypeKind::timestamp && text.ends_with("+00")) text.remove_suffix(3);
        const bool has_scale = kind == TypeKind::decimal || kind == TypeKind::datetime || kind == TypeKind::timestamp;
        if (!has_scale || text.find('.') == std::string_view::npos) return text;
        text = text.substr(0, text.find_last_not_of('0') + 1);
        return text.substr(0, text.size() - (text.ends_with('.') ? 1 : 0));
    }

    std::string_view keep(std::string_view bytes) {
        auto* kept = static_cast<char*>(arena_.allocate(bytes.size() + 1, 1));
        return {kept, bytes.copy(kept, bytes.size())};
    }

    /// A guess, and a cheap one for ASCII: the target has the last word on what this takes for equal, or misses.
    void append_loosely(std::string_view text, const Collation* collation) {
        if (collation == nullptr || collation->is_exact()) {
            loose_ += text;
        } else if (std::ranges::all_of(text, [](char letter) { return (letter & 0x80) == 0; })) {
            const size_t start = loose_.size();
            loose_ += text.substr(0, text.find_last_not_of(' ') + 1);
            for (char& letter : std::span(loose_).subspan(start))
                letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
        } else {
            collation->append_key(loose_, text);
        }
    }

    bool spell(Values row) {
        if (!is_comparable(row)) return false;
        exact_.clear();
        loose_.clear();
        for (size_t part = 0; part < columns.size(); ++part) {
            plain_.clear();
            append_plain(plain_, row[columns[part]]);
            const std::string_view text = without_padding(plain_.view(), kinds_[part]);
            exact_.counted(text);
            append_loosely(text, collations_[part]);
            loose_ += '\0';
        }
        return true;
    }

    std::vector<const Collation*> collations_;
    std::vector<TypeKind> kinds_;
    std::pmr::monotonic_buffer_resource arena_;
    /// The first spelling of each, by what the collations make of it.
    std::pmr::unordered_map<std::string_view, std::string_view> taken_{&arena_};
    bool is_spelled_ = false;
    ByteWriter plain_;
    ByteWriter exact_;
    std::string loose_;
};

class Diverter final : public Relay {
public:
    Diverter(const Dialect& dialect, Session& next, const BoundTable& table)
        : Relay(next), dialect_(dialect), table_(table) {}

private:
    /// Where one lies in `bytes_`.
    struct Row {
        size_t start = 0;
        size_t before_size = 0;
        size_t after_size = 0;
        size_t copies = 1;
    };
    struct Refused {
        size_t place;
        std::string reason;
    };

    [[nodiscard]] bool takes(const Statement& set) const override {
        return set.verb == Verb::insert || (set.expect == Statement::Expect::one_each && !set.consume);
    }
    [[nodiscard]] bool is_full() const override { return bytes_.size() >= size_t{4} << 20; }

    void keep(std::span<Set> /*sets*/, Values before, Values after, size_t copies) override {
        Row row{.start = bytes_.size(), .copies = copies};
        // A fold gives one row as both, of which only the key counts as `before`.
        const bool is_same = before.data() == after.data();
        if (statement().verb != Statement::Verb::insert) {
            for (size_t column = 0; column < before.size(); ++column) {
                const bool counts = !is_same || std::ranges::count(statement().match, column) > 0;
                write_value(bytes_, counts ? before[column] : Value::absent());
            }
        }
        row.before_size = bytes_.size() - row.start;
        for (const Value& value : after) write_value(bytes_, value);
        row.after_size = bytes_.size() - row.start - row.before_size;
        rows_.push_back(row);
    }

    void forget_rows() override {
        bytes_.clear();
        rows_.clear();
    }

    /// Fills `before_` and `after_` with a row of the set at hand.
    void read(size_t place) {
        const Row& row = set_rows_[place];
        read_row(bytes_.view().substr(row.start, row.before_size), before_);
        read_row(bytes_.view().substr(row.start + row.before_size, row.after_size), after_);
    }

    void deliver(std::span<const Set> sets) override {
        std::span<const Row> rest = rows_;
        for (const Set& set : sets) {
            set_ = &set;
            set_rows_ = rest.first(set.count);
            rest = rest.subspan(set.count);
            Places all(set.count);
            std::iota(all.begin(), all.end(), 0);
            const bool inserts = set.statement.verb == Verb::insert;
            // A large load is worth looking ahead for. Any other set will most likely go through.
            if ((inserts && all.size() >= kBulkRows) || attempt(all)) {
                Places doubtful;
                halve(inserts ? without_duplicates(all, doubtful) : without_missing(all));
                for (const size_t place : doubtful) halve({&place, 1});
            }
            record();
        }
    }

    /// Sends all of the rows, or none. Returns why, if that is for an error table to take.
    std::optional<Failure::Kind> attempt(std::span<const size_t> places) {
        next_.queue("SAVEPOINT tailrace_rows");
        if (!next_.settle()) return std::nullopt;
        Statement statement = set_->statement;
        if (statement.verb == Verb::insert) statement.bulk = places.size() >= kBulkRows;
        next_.start(std::move(statement));
        for (const size_t place : places) {
            read(place);
            next_.add(before_, after_, set_rows_[place].copies);
        }
        auto failure = next_.finish();
        if (failure && failure->kind != Failure::Kind::duplicate && failure->kind != Failure::Kind::wrong_count) {
            next_.fail(std::move(*failure));
            return std::nullopt;
        }
        if (failure) next_.queue("ROLLBACK TO SAVEPOINT tailrace_rows");
        next_.queue("RELEASE SAVEPOINT tailrace_rows");
        return failure ? std::optional(failure->kind) : std::nullopt;
    }

    // NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the set
    void halve(std::span<const size_t> places) {
        const auto failure = places.empty() ? std::nullopt : attempt(places);
        if (!failure) return;
        if (places.size() == 1) {
            refused_.push_back({places.front(), failure == Failure::Kind::duplicate ? "duplicate" : "missing"});
            return;
        }
        halve(places.first(places.size() / 2));
        halve(places.subspan(places.size() / 2));
    }

    /// A condition that the rows' values lie within, if they are integers so close together that reading all of those
    /// is less work than looking each up.
    std::string dense_range(const Columns& columns, const Places& places, const std::vector<Value>& image) {
        if (columns.size() != 1 || table_.columns[columns[0]].kind != TypeKind::integer) return {};
        int64_t low = std::numeric_limits<int64_t>::max();
        int64_t high = std::numeric_limits<int64_t>::min();
        for (const size_t place : places) {
            read(place);
            if (image[columns[0]].tag != Tag::integer) return {};
            low = std::min(low, image[columns[0]].as_integer());
            high = std::max(high, image[columns[0]].as_integer());
        }
        if (static_cast<uint64_t>(high) - static_cast<uint64_t>(low) > 2 * places.size()) return {};
        return fmt::format("BETWEEN {} AND {}", low, high);
    }

    void look_up(TakenValues& index, const Places& places, const std::vector<Value>& image) {
        std::vector<Value> row(table_.width());
        const auto note = [&](Values found) {
            for (size_t part = 0; part < found.size(); ++part) row[index.columns[part]] = found[part];
            if (index.find(row) == TakenValues::Match::none) index.add_last();
        };
        const bool inserts = set_->statement.verb == Verb::insert;
        if (const std::string range = inserts ? dense_range(index.columns, places, image) : ""; !range.empty()) {
            const std::string name = dialect_.quote(table_.columns[index.columns[0]].name);
            if (next_.settle())
                next_.query(fmt::format("SELECT {0} FROM {1} WHERE {0} {2}", name, table_.sql_name, range), note);
            return;
        }
        next_.start({.table = &table_,
                     .verb = Verb::select,
                     .match = index.columns,
                     .columns = index.columns,
                     .expect = Statement::Expect::any,
                     .consume = note});
        for (const size_t place : places) {
            read(place);
            if (index.is_comparable(image)) next_.add(image, {});
        }
        next_.settle();
    }

    Places without_duplicates(const Places& places, Places& doubtful) {
        std::deque<TakenValues> indexes;
        for (const ExistingIndex& index : table_.existing.indexes) {
            Columns columns = table_.find_columns(index.columns);
            const auto is_computed = [&](size_t column) { return table_.columns[column].generated; };
            if (!index.unique || columns.size() != index.columns.size() || std::ranges::any_of(columns, is_computed))
                continue;
            look_up(indexes.emplace_back(table_, std::move(columns), index.name), places, after_);
        }
        Places clear;
        for (const size_t place : places) {
            read(place);
            const TakenValues* violated = nullptr;
            bool is_clear = true;
            for (TakenValues& index : indexes) {
                const TakenValues::Match match = index.find(after_);
                is_clear = is_clear && match == TakenValues::Match::none;
                if (match == TakenValues::Match::surely && violated == nullptr) violated = &index;
            }
            if (violated != nullptr) {
                refused_.push_back({place, "duplicate in " + violated->name});
            } else if (!is_clear) {
                doubtful.push_back(place);
            } else {
                clear.push_back(place);
                for (TakenValues& index : indexes) index.add_last();
            }
        }
        return clear;
    }

    Places without_missing(const Places& places) {
        if (!table_.keyed() || set_->statement.match != table_.key()) return places;
        TakenValues keys(table_, table_.key(), {});
        look_up(keys, places, before_);
        Places present;
        Places missing;
        for (const size_t place : places) {
            read(place);
            (keys.find(before_) == TakenValues::Match::none ? missing : present).push_back(place);
        }
        // A row that came back and that we cannot place may be one of those.
        if (present.size() != keys.size()) return places;
        for (const size_t place : missing) refused_.push_back({place, "missing"});
        return present;
    }

    void record() {
        const std::vector<Refused> refused = std::exchange(refused_, {});
        if (refused.empty() || !next_.settle()) return;
        if (!errors_)
            errors_ = bind_writable(dialect_, next_, std::make_shared<TargetTable>(error_table(*table_.definition)));
        const Verb verb = set_->statement.verb;
        const char* op = verb == Verb::insert ? "insert" : verb == Verb::remove ? "delete" : "update";
        const std::string now = time_text(microseconds_now());
        next_.start({.table = errors_.get(),
                     .verb = Verb::insert,
                     .columns = errors_->written,
                     .bulk = refused.size() >= kBulkRows});
        for (const auto& [place, reason] : refused) {
            read(place);
            if (after_.empty()) after_ = before_;
            for (Value& value : after_) value = value.known() ? value : Value::null();
            after_.insert(after_.end(), {Value::text(op), Value::text(reason), Value::text(now)});
            for (size_t copy = 0; copy < set_rows_[place].copies; ++copy) next_.add({}, after_);
        }
        if (!next_.settle() || std::exchange(has_warned_, true)) return;
        log::warning("{} refuses some rows, which go to {}", table_.schema().name.text(),
                     errors_->schema().name.text());
    }

    const Dialect& dialect_;
    const BoundTable& table_;
    std::unique_ptr<BoundTable> errors_;
    bool has_warned_ = false;
    /// Of all sets that are held, in their order.
    ByteWriter bytes_;
    std::vector<Row> rows_;
    const Set* set_ = nullptr;
    std::span<const Row> set_rows_;
    std::vector<Value> before_;
    std::vector<Value> after_;
    std::vector<Refused> refused_;
};

}  // namespace

std::unique_ptr<Relay> make_diverter(const Dialect& dialect, Session& next, const BoundTable& table) {
    return std::make_unique<Diverter>(dialect, next, table);
}

}  // namespace tailrace::apply
