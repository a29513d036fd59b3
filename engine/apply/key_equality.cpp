#include "apply/key_equality.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "apply/table_ddl.hpp"

namespace tailrace::apply {
namespace {

/// Of each side, in one question to the source.
constexpr size_t kAskedAtOnce = 500;

using Append = void (Collation::*)(std::string&, std::string_view) const;

std::string fold(std::span<const Collation* const> collations, Values key, Append append) {
    std::string folded;
    ByteWriter plain;
    for (size_t part = 0; part < key.size() && part < collations.size(); ++part) {
        plain.clear();
        append_plain(plain, key[part]);
        (collations[part]->*append)(folded, plain.view());
        folded += key[part].is_null() ? "\xff" : fmt::format("\xfe{}", folded.size());
    }
    return folded;
}

bool is_certain(std::span<const Collation* const> collations, Values texts) {
    return std::ranges::equal(collations, texts, [](const Collation* collation, const Value& text) {
        return collation->is_certain(text.data);
    });
}

}  // namespace

Columns constraint_columns(const BoundTable& table, const std::vector<std::string>& names) {
    Columns columns = table.find_columns(names);
    if (columns.size() != names.size()) {
        throw Error(fmt::format("a foreign key cascades through {} of {}, which the target does not get",
                                fmt::join(names, ", "), table.definition->source.text()),
                    "replicate those columns, or say in the child's table:  cascade ignore");
    }
    return columns;
}

KeyEquality::KeyEquality(const BoundTable& child, const ForeignKey& constraint) {
    for (const size_t column : constraint_columns(child, constraint.columns)) {
        const ColumnType& type = child.source_type(column);
        const Collation& collation = Collation::named(type.kind == TypeKind::text ? type.collation : "", type.system);
        collations_.push_back(&collation);
        target_agrees_ &= collation.is_exact() || child.columns[column].collation == type.collation;
    }
}

std::string KeyEquality::outline(RowView key) const {
    std::vector<Value> values;
    read_row(key, values);
    return fold(collations_, values, &Collation::append_outline);
}

Spellings::Spellings(std::vector<const ColumnType*> types, std::span<const std::string> wanted, const Writer& writer)
    : types_(std::move(types)), wanted_(wanted), writer_(writer), found_(wanted.size()) {
    for (const ColumnType* type : types_) collations_.push_back(&Collation::named(type->collation, type->system));
    std::vector<Value> texts;
    for (size_t number = 0; number < wanted.size(); ++number) {
        read_row(wanted[number], texts);
        const bool certain = is_certain(collations_, texts);
        if (certain) by_key_[fold(collations_, texts, &Collation::append_key)].push_back(number);
        (certain ? certain_ : uncertain_)[fold(collations_, texts, &Collation::append_outline)].push_back(number);
    }
}

void Spellings::offer(Values texts) {
    if (std::ranges::any_of(texts, &Value::is_null)) return;
    const auto encoded = [&] {
        ByteWriter row;
        for (const Value& text : texts) write_value(row, text);
        return std::string(row.view());
    };
    const bool certain = is_certain(collations_, texts);
    if (certain) {
        if (const auto equal = by_key_.find(fold(collations_, texts, &Collation::append_key)); equal != by_key_.end()) {
            for (const size_t wanted : equal->second) note(wanted, encoded());
        }
        if (uncertain_.empty()) return;
    }
    const std::string outline = fold(collations_, texts, &Collation::append_outline);
    const std::string row = encoded();
    bool is_doubted = false;
    const auto doubt = [&](const Groups& groups) {
        const auto like = groups.find(outline);
        if (like == groups.end() || (like->second.size() == 1 && wanted_[like->second.front()] == row)) return;
        doubted_groups_.insert(&like->second);
        is_doubted = true;
    };
    doubt(uncertain_);
    if (!certain) doubt(certain_);
    if (is_doubted) doubted_.push_back(row);
    if (doubted_.size() == kAskedAtOnce) ask_source();
}

std::vector<std::vector<std::string>> Spellings::finish() && {
    if (!doubted_.empty()) ask_source();
    return std::move(found_);
}

void Spellings::note(size_t wanted, const std::string& spelling) {
    if (spelling != wanted_[wanted] && std::ranges::count(found_[wanted], spelling) == 0)
        found_[wanted].push_back(spelling);
}

void Spellings::ask_source() {
    if (!writer_.ask_source) {
        throw Error(fmt::format("a foreign key cascades through text, and only the source's server can tell which of "
                                "its values are equal under {}",
                                types_.front()->collation),
                    "read the log through that server, or give the target's column that collation");
    }
    if (!source_) source_ = writer_.ask_source();
    std::vector<size_t> wanted;
    for (const auto* group : std::exchange(doubted_groups_, {}))
        wanted.insert(wanted.end(), group->begin(), group->end());
    for (size_t first = 0; first < wanted.size(); first += kAskedAtOnce)
        ask_source(std::span(wanted).subspan(first, std::min(kAskedAtOnce, wanted.size() - first)));
    doubted_.clear();
}

void Spellings::ask_source(std::span<const size_t> wanted) {
    std::vector<std::string> pieces{"SELECT a.n, b.n FROM ("};
    std::vector<Value> values;
    const auto add_row = [&](bool is_first, size_t number, RowView row) {
        pieces.back() += fmt::format("{}SELECT {} n", is_first ? "" : " UNION ALL ", number);
        ByteReader texts(row);
        for (size_t part = 0; part < types_.size(); ++part) {
            pieces.back() += ", CONVERT(";
            values.push_back(read_value(texts));
            pieces.push_back(fmt::format(" USING {}) COLLATE {} t{}", enclose(types_[part]->charset, '`'),
                                         enclose(types_[part]->collation, '`'), part));
        }
    };
    for (const size_t number : wanted) add_row(number == wanted.front(), number, wanted_[number]);
    pieces.back() += ") a JOIN (";
    for (size_t number = 0; number < doubted_.size(); ++number) add_row(number == 0, number, doubted_[number]);
    pieces.back() += ") b ON TRUE";
    // For `=` the servers make an index, and cut what they look up in it to the other side's length.
    for (size_t part = 0; part < types_.size(); ++part)
        pieces.back() += fmt::format(" AND STRCMP(a.t{0}, b.t{0}) = 0", part);
    source_->run(pieces, values, [&](std::span<const std::string> /*names*/, Values pair) {
        note(std::stoul(std::string(pair[0].data)), doubted_.at(std::stoul(std::string(pair[1].data))));
    });
}

}  // namespace tailrace::apply
