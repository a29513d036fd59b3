#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "apply/collation.hpp"
#include "apply/dialect.hpp"
#include "model/queries.hpp"

namespace tailrace::apply {

/// Throws Error if the target does not get one of them.
Columns constraint_columns(const BoundTable& table, const std::vector<std::string>& names);

/// Tells which values of a foreign key's columns are equal at the source.
class KeyEquality {
public:
    KeyEquality(const BoundTable& child, const ForeignKey& constraint);

    /// Whether the target's own comparison finds every equal key.
    [[nodiscard]] bool target_agrees() const { return target_agrees_; }
    /// Bytes that are the same for all equal keys, and for some others.
    [[nodiscard]] std::string outline(RowView key) const;

private:
    std::vector<const Collation*> collations_;
    bool target_agrees_ = true;
};

/// Finds, among many rows of texts, those that the source takes for one of some others. Where our own comparison is
/// not certain, it asks the source.
class Spellings {
public:
    /// A row has one text of each type. Those that are `wanted` are encoded, and must outlive this.
    Spellings(std::vector<const ColumnType*> types, std::span<const std::string> wanted, const Writer& writer);

    void offer(Values texts);
    /// For each wanted row, the offered ones that are equal to it and not the same, encoded.
    std::vector<std::vector<std::string>> finish() &&;

private:
    using Groups = std::unordered_map<std::string, std::vector<size_t>>;

    void note(size_t wanted, const std::string& spelling);
    void ask_source();
    void ask_source(std::span<const size_t> wanted);

    std::vector<const ColumnType*> types_;
    std::vector<const Collation*> collations_;
    std::span<const std::string> wanted_;
    const Writer& writer_;
    /// The wanted rows' numbers: those that are certain, by key and by outline, and the others by outline.
    Groups by_key_;
    Groups certain_;
    Groups uncertain_;
    /// To be asked about: offered rows, and the groups of wanted ones that they may be equal to.
    std::vector<std::string> doubted_;
    std::set<const std::vector<size_t>*> doubted_groups_;
    std::unique_ptr<Queries> source_;
    std::vector<std::vector<std::string>> found_;
};

}  // namespace tailrace::apply
