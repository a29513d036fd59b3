#pragma once

#include <functional>
#include <span>

#include "model/source.hpp"

namespace tailrace {

/// Brings a definition past DDL, renames included, and returns whether that touched it. A table that is gone, or whose
/// definition is lost, keeps its name and has no columns, so that no later row of it can be decoded.
/// `on_change` is told of each new version of the table, with the old one that shares its column ids.
bool follow_ddl(Definition& definition, std::span<const Ddl> statements,
                const std::function<void(const TableSchema& before, const TableSchema& after)>& on_change = {});

/// The names in `after` of the `wanted` columns of `before`, and with `later_columns`, of those that are new.
std::vector<std::string> follow_columns(const TableSchema& before, const TableSchema& after,
                                        std::span<const std::string> wanted, bool later_columns);

/// Whether rows of one can be read as rows of the other.
bool same_layout(const TableSchema& left, const TableSchema& right);
bool same_but_for_stamp(TableSchema left, const TableSchema& right);

/// The position that all the others contain, or that contains all the others. Empty ones are passed over.
/// Throws Error if they do not lie in one history.
Position earliest(const History& history, std::span<const Position> positions);
Position latest(const History& history, std::span<const Position> positions);

}  // namespace tailrace
