#pragma once

#include <span>
#include <string>
#include <vector>

#include "apply/attached.hpp"
#include "apply/key_equality.hpp"

namespace tailrace::apply {

/// A parent's key before and after, encoded. `new_key` is empty when the parent was deleted.
struct KeyChange {
    std::string old_key;
    std::string new_key;
};

/// Does to child tables what the source's foreign keys did without logging it.
class Cascader {
public:
    Cascader(const Dialect& dialect, Session& session, const Attached& tables, std::span<const TableName> except)
        : dialect_(dialect), session_(session), tables_(tables), except_(except) {}

    /// The keys are all deleted or all updated, and none is changed twice.
    void run(Attached::Link link, std::vector<KeyChange> keys, size_t depth = 0);
    /// The keys, and each other spelling of them that the child has.
    std::vector<KeyChange> as_the_child_spells(Attached::Link link, std::vector<KeyChange> keys);

private:
    void remove_children(const BoundTable& child, const Columns& columns, std::span<const KeyChange> keys,
                         size_t depth);
    void update_children(Attached::Link link, const Columns& columns, std::span<const KeyChange> keys, size_t depth);
    void update_descendants(const Statement& update, Values before, Values after, size_t depth);
    [[nodiscard]] std::vector<Attached::Link> onward_links(const BoundTable& parent, Op op) const;
    /// Runs a select over `wanted` rows, and returns the rows found with all other columns absent.
    std::vector<std::string> fetch(Statement select, const std::function<void()>& add_wanted);

    const Dialect& dialect_;
    Session& session_;
    const Attached& tables_;
    std::span<const TableName> except_;
};

}  // namespace tailrace::apply
