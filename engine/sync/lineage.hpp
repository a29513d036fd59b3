#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/schema_editor.hpp"
#include "sync/table_state.hpp"

namespace tailrace {

/// What a run of DDL, with no rows in between, did to one table in all.
struct Lineage {
    enum class Fate : uint8_t {
        kept,      ///< It is there, under its old name or a new one.
        dropped,   ///< It is gone, and so is its name.
        replaced,  ///< Another table has its name, as after an online schema change.
    };
    TableName first_name;
    TableName last_name;
    Fate fate = Fate::kept;
    /// Those that touched it, in order.
    std::vector<const Ddl*> steps;

    /// More than what its foreign keys refer to has changed.
    [[nodiscard]] bool matters() const;
    /// The last that matters, of a lineage that does.
    [[nodiscard]] const std::string& statement() const;
};

/// One for each table that the statements touch, of those for which `is_followed` holds of their first name.
std::vector<Lineage> trace_lineages(std::span<const Ddl> statements,
                                    const std::function<bool(const TableName&)>& is_followed);

/// Whether the rows that a table has must become what the source's do. Those of a log stay as they were.
enum class OldRows : uint8_t { follow, stay };

/// For each column of a kept table's last definition, the column of `first` that it was, or the value that existing
/// rows got in it. None if the definitions do not tell what became of the rows.
std::optional<std::vector<Alteration::Origin>> trace_columns(const TableSchema& first, const Lineage& lineage,
                                                             OldRows old_rows);

}  // namespace tailrace
