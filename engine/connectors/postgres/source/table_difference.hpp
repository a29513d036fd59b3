// What the difference between two definitions of one table means for the rows that it already had.
#pragma once

#include "connectors/postgres/source/definitions.hpp"

namespace tailrace::postgres {

bool uses_enumerations(const TableSchema& table);

/// `table`, with the present form of its columns' enumerations, domains and composites as `newer` has them.
TableSchema with_types_of(const TableSchema& table, const TableSchema& newer);

/// `after`, with each column that `before` lacks defaulting to what the earlier rows hold.
TableSchema with_earlier_rows(const TableSchema& before, const Description& after);

/// False if a change inside a type, such as a renamed label, makes stored values print differently.
bool values_keep_their_text(const TableSchema& before, const TableSchema& after);

/// Whether a statement that rewrote the table is sure to have done no more than widen numbers.
bool only_widens(const TableSchema& before, const TableSchema& after, std::string_view statement);

/// Whether the columns, the key and the partitions are the same, whatever became of indexes and defaults.
bool same_rows(const TableSchema& before, const TableSchema& after);

/// Whether ALTER COLUMN may have rewritten the rows with no word from the event trigger: both files and columns are
/// new. TRUNCATE and VACUUM FULL change only the files, and the other changes to a column only the columns.
/// New files are enough for what a publication does not list by name: it may have been UNLOGGED, or detached.
bool may_hide_rewrite(const TableSchema& table, const StorageStamp& after, std::string_view publication,
                      bool hears_trigger);
/// Whether the user's publication may have left out changes to the table in between, if only for a moment.
bool has_left(const StorageStamp& before, const StorageStamp& after, std::string_view publication);

}  // namespace tailrace::postgres
