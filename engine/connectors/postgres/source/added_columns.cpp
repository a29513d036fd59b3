#include "connectors/postgres/source/added_columns.hpp"

#include <algorithm>

#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/source/table_difference.hpp"

namespace tailrace::postgres {

std::optional<Description> with_added_columns(Connection& connection, const TableSchema& known,
                                              const pgoutput::Relation* logged) {
    if (known.relations.size() != 1) return std::nullopt;
    // A table keeps its first file until it is rewritten or truncated.
    const Rows found = connection.query(
        fmt::format("SELECT {}, relfilenode = c.oid FROM pg_class c WHERE c.oid = $1", description_sql()),
        {std::to_string(known.relations.front())});
    if (found.empty()) return std::nullopt;
    Description description = parse_description(found[0][0]);
    TableSchema old_part = *description.table;
    if (old_part.name != known.name || old_part.columns.size() <= known.columns.size()) return std::nullopt;
    old_part.columns.resize(known.columns.size());
    if (!same_rows(known, old_part)) return std::nullopt;

    TableSchema grown = logged != nullptr ? known : *description.table;
    grown.columns.resize(known.columns.size());
    // Whether it was also rewritten is for the next look at the catalog to judge.
    grown.stamp = known.stamp;
    for (const Column& column : std::span(description.table->columns).subspan(known.columns.size())) {
        if (logged != nullptr &&
            std::ranges::count(logged->columns, column.name, &pgoutput::Relation::Column::name) == 0)
            break;
        const bool is_certain = description.earlier_rows.contains(column.id) || found[0][1] == "t" ||
                                connection
                                    .query(fmt::format("SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1",
                                                       quote_name(known.name), quote_name(column.name)))
                                    .empty();
        if (column.unlogged || !is_certain) return std::nullopt;
        grown.columns.push_back(column);
    }
    description.table = std::make_shared<const TableSchema>(std::move(grown));
    return description;
}

}  // namespace tailrace::postgres
