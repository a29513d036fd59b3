#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "apply/dialect.hpp"

namespace tailrace::apply {

/// The tables that changes may come for, and the source's foreign keys between them.
class Attached {
public:
    struct Link {
        const BoundTable* child;
        const ForeignKey* constraint;
    };

    explicit Attached(const Writer& writer) : writer_(writer) {}

    [[nodiscard]] const Writer& writer() const { return writer_; }
    /// Replaces an earlier version of the same table, to which nothing may refer any more.
    const BoundTable& add(std::unique_ptr<BoundTable> table);
    /// Nothing may refer to it any more.
    void remove(const TargetTable& table);
    [[nodiscard]] const BoundTable* find(const TargetTable& table) const;

    [[nodiscard]] std::vector<const BoundTable*> all() const;
    /// Their names at the target.
    [[nodiscard]] std::vector<TableName> names() const;
    /// Looks up again which of the target's foreign keys are live.
    void relink(Session& session);

    /// The constraints that cascade from `parent`.
    [[nodiscard]] std::vector<Link> links_from(const TableName& parent) const;
    /// Adds `child`, and every table that a cascade into it can go on to.
    void add_reach(const BoundTable& child, std::set<const BoundTable*>& reach) const;

private:
    const Writer& writer_;
    std::map<const TargetTable*, std::unique_ptr<BoundTable>> tables_;
    std::map<std::pair<TableName, TableName>, const BoundTable*> by_names_;
    std::multimap<TableName, Link> links_;
};

}  // namespace tailrace::apply
