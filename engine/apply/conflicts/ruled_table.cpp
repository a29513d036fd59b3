#include "apply/conflicts/ruled_table.hpp"

#include <sodium/crypto_shorthash_siphash24.h>

#include <algorithm>
#include <charconv>

#include "apply/collation.hpp"
#include "apply/table_ddl.hpp"
#include "transform/builtins/decimal.hpp"

namespace tailrace::apply {
namespace {

using Kind = ConflictKind;

bool has(const Columns& columns, size_t column) { return std::ranges::count(columns, column) > 0; }
bool is_real(TypeKind kind) { return kind == TypeKind::float32 || kind == TypeKind::float64; }

/// That of a table in a cycle with no rule.
ConflictPolicy default_policy(const BoundTable& table) {
    ConflictPolicy policy{.compared = table.written};
    for (const auto& expression : table.definition->expressions) std::erase(policy.compared, expression.column);
    return policy;
}

std::string plain(const Value& value) {
    ByteWriter text;
    append_plain(text, value);
    return value.tag > Tag::null ? std::string(text.view()) : "0";
}

double real(const Value& value) {
    if (value.tag == Tag::float32) return value.as_float32();
    const std::string text = plain(value);
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number;
}

/// -838:59:59.5 as seconds.
double seconds(std::string_view text) {
    const bool negative = text.starts_with('-');
    double total = 0;
    for (const char* next = text.begin() + (negative ? 1 : 0); next < text.end(); ++next) {
        double part = 0;
        next = std::from_chars(next, text.end(), part).ptr;
        total = (total * 60) + part;
    }
    return negative ? -total : total;
}

int order(double one, double other) { return one < other ? -1 : one > other ? 1 : 0; }

}  // namespace

bool touches(const Columns& columns, Values before, Values after) {
    return std::ranges::any_of(columns,
                               [&](size_t column) { return after[column].known() && after[column] != before[column]; });
}

RuledTable::RuledTable(const BoundTable& table, std::string_view default_schema)
    : table_(table),
      policy_(table.definition->conflicts ? *table.definition->conflicts : default_policy(table)),
      has_versions_(policy_.uses(Strategy::latest)) {
    const TableName& name = table.schema().name;
    name_ = fmt::format("{}{}{}{}", name.schema.empty() ? default_schema : name.schema, '\0', name.table, '\0');
    for (const size_t column : table.all) forms_.emplace_back(table.source_type(column), table.columns[column]);

    // By the target's names and types alone: each of its sources, and its own log, must come to the same ids.
    Columns key = table.key();
    std::ranges::sort(key, {}, [&](size_t column) { return table.columns[column].name; });
    for (const size_t column : key) {
        const ExistingColumn& existing = table.columns[column];
        const bool is_uuid = existing.kind == TypeKind::uuid || existing.base_type == "uuid";
        const ColumnType type{.kind = is_uuid ? TypeKind::binary : existing.kind.value_or(TypeKind::text)};
        const bool collates = existing.kind == TypeKind::text && !existing.charset.empty();
        key_.push_back({column, ValueForm(type, existing), collates ? &Collation::named(existing.collation) : nullptr});
    }
    plan_parts();
}

void RuledTable::plan_parts() {
    const ConflictAction& on_insert = on(Kind::insert_exists);
    Part rest{.columns = table_.written, .on_insert = on_insert, .on_update = on(Kind::update_differs)};
    for (const ConflictPolicy::Group& group : policy_.groups) {
        Part part{.on_insert = group.on_insert, .on_update = group.on_update.given ? group.on_update : rest.on_update};
        // Updates that follow two inserts of one key end alike only if those are settled as the updates will be.
        const bool as_updates = in_cycle() && group.on_update.given && on_insert.strategy != Strategy::stop;
        if (!part.on_insert.given) part.on_insert = as_updates ? group.on_update : on_insert;
        for (const size_t column : group.columns) {
            if (std::erase(rest.columns, column) > 0) part.columns.push_back(column);
            part.salt += stable_hash({table_.columns[column].name});
        }
        parts_.push_back(std::move(part));
    }
    rest.salt = parts_.empty() ? 0 : stable_hash({});
    parts_.push_back(std::move(rest));

    const bool compares = table_.keyed() && (in_cycle() || policy_.has_rule_for_differing());
    for (Part& part : parts_) {
        std::ranges::copy_if(part.columns, std::back_inserter(part.compared), [&](size_t column) {
            return compares && has(policy_.compared, column) && !has(table_.key(), column);
        });
        compared_.insert(compared_.end(), part.compared.begin(), part.compared.end());
    }
}

RowId RuledTable::row_id(Values row) const {
    key_text_ = name_;
    for (const KeyPart& part : key_) {
        one_.clear();
        part.form.write(row[part.column], one_);
        ByteReader encoded(one_.view());
        other_.clear();
        append_plain(other_, read_value(encoded));
        const size_t start = key_text_.size();
        if (part.collation != nullptr) {
            part.collation->append_key(key_text_, other_.view());
        } else {
            key_text_ += other_.view();
        }
        const auto size = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(key_text_.size() - start));
        key_text_.append(size.data(), size.size());
    }
    constexpr std::array<unsigned char, crypto_shorthash_siphashx24_KEYBYTES> kNoSecret{};
    std::array<unsigned char, crypto_shorthash_siphashx24_BYTES> hash{};
    crypto_shorthash_siphashx24(hash.data(), reinterpret_cast<const unsigned char*>(key_text_.data()), key_text_.size(),
                                kNoSecret.data());
    return std::bit_cast<RowId>(hash);
}

void RuledTable::add_stamped(Op op, Values before, Values after, std::vector<RowId>& ids) const {
    const auto add = [&](RowId row, bool is_whole) {
        ids.push_back(row);
        if (!is_split()) return;
        for (const Part& part : parts_) {
            const bool is_timed =
                part.on_update.strategy == Strategy::latest || part.on_insert.strategy == Strategy::latest;
            if (is_timed && (is_whole || touches(part.columns, before, after))) ids.push_back(part.id(row));
        }
    };
    const RowId row = row_id(op == Op::insert ? after : before);
    const RowId moved = op == Op::update && touches(table_.key(), before, after) ? row_id(after) : row;
    add(row, op != Op::update || moved != row);
    if (moved != row) add(moved, true);
}

Value RuledTable::normal(size_t column, const Value& value, ByteWriter& buffer) const {
    buffer.clear();
    forms_[column].write(value, buffer);
    ByteReader encoded(buffer.view());
    return read_value(encoded);
}

bool RuledTable::same(size_t column, const Value& one, const Value& other) const {
    return one == other || normal(column, one, one_) == normal(column, other, other_);
}

bool RuledTable::differ(const Columns& columns, Values one, Values other) const {
    return std::ranges::any_of(columns, [&](size_t column) {
        return one[column].known() && other[column].known() && !same(column, one[column], other[column]);
    });
}

int RuledTable::compare(size_t column, const Value& one, const Value& other) const {
    const TypeKind kind = table_.source_type(column).kind;
    const Value left = normal(column, one, one_);
    const Value right = normal(column, other, other_);
    if (is_real(kind)) return order(real(left), real(right));
    if (kind == TypeKind::duration) return order(seconds(left.data), seconds(right.data));
    const bool is_number = kind == TypeKind::decimal || left.tag < Tag::text || right.tag < Tag::text;
    return is_number ? compare_decimals(plain(left), plain(right)) : left.data.compare(right.data);
}

void RuledTable::write_sum(ByteWriter& row, size_t column, const Value& base, const Value& to,
                           const Value& from) const {
    const TypeKind kind = table_.source_type(column).kind;
    if (is_real(kind)) {
        const double sum = real(base) + (real(to) - real(from));
        return write_value(row,
                           kind == TypeKind::float32 ? Value::float32(static_cast<float>(sum)) : Value::float64(sum));
    }
    const std::string sum = shifted_decimal(plain(base), plain(to), plain(from));
    const auto fits = [&](auto& number) {
        const auto [end, error] = std::from_chars(sum.data(), sum.data() + sum.size(), number);
        return kind == TypeKind::integer && error == std::errc() && end == sum.data() + sum.size();
    };
    if (int64_t number = 0; fits(number)) return write_value(row, Value::integer(number));
    if (uint64_t number = 0; fits(number)) return write_value(row, Value::unsigned_integer(number));
    write_value(row, Value::text(sum));
}

}  // namespace tailrace::apply
