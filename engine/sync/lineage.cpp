#include "sync/lineage.hpp"

#include <algorithm>
#include <map>

#include "model/definition.hpp"
#include "sync/column_effects.hpp"

namespace tailrace {

bool Lineage::matters() const { return std::ranges::any_of(steps, &Ddl::changes_table); }

const std::string& Lineage::statement() const {
    return (*std::ranges::find_if(steps.rbegin(), steps.rend(), &Ddl::changes_table))->statement;
}

std::vector<Lineage> trace_lineages(std::span<const Ddl> statements,
                                    const std::function<bool(const TableName&)>& is_followed) {
    std::vector<Lineage> lineages;
    // For each name that has been touched and is in use: the lineage that has it, if any.
    std::map<TableName, std::optional<size_t>> holders;
    std::map<TableName, std::optional<size_t>> just_dropped;
    for (const Ddl& ddl : statements) {
        const bool is_first_sight = !holders.contains(ddl.table) && !just_dropped.contains(ddl.table);
        if (is_first_sight && is_followed(ddl.table)) {
            holders[ddl.table] = lineages.size();
            lineages.push_back({ddl.table, ddl.table});
        }
        std::optional<size_t>& holder = holders[ddl.table];
        if (holder) lineages[*holder].steps.push_back(&ddl);
        if (ddl.effect == Ddl::Effect::created || ddl.effect == Ddl::Effect::dropped) {
            if (holder) lineages[*holder].fate = Lineage::Fate::dropped;
        }
        if (ddl.effect == Ddl::Effect::dropped) {
            just_dropped[ddl.table] = holder;
            holders.erase(ddl.table);
        } else if (ddl.effect == Ddl::Effect::created) {
            holder = ddl.renamed_from ? std::exchange(just_dropped[*ddl.renamed_from], std::nullopt) : std::nullopt;
            if (!holder) continue;
            Lineage& renamed = lineages[*holder];
            renamed.last_name = ddl.table;
            renamed.fate = Lineage::Fate::kept;
            renamed.steps.push_back(&ddl);
        }
    }
    for (size_t number = 0; number < lineages.size(); ++number) {
        const auto holder = holders.find(lineages[number].first_name);
        if (holder != holders.end() && holder->second != number) lineages[number].fate = Lineage::Fate::replaced;
    }
    return lineages;
}

std::optional<std::vector<Alteration::Origin>> trace_columns(const TableSchema& first, const Lineage& lineage,
                                                             OldRows old_rows) {
    std::vector<Alteration::Origin> origins(first.columns.size());
    for (size_t column = 0; column < origins.size(); ++column) origins[column].column = column;

    const TableSchema* current = &first;
    for (const Ddl* step : lineage.steps) {
        if (step->effect == Ddl::Effect::dropped) continue;
        if (!step->after || step->rows_changed) return std::nullopt;
        if (step->before && !same_layout(*step->before, *current)) return std::nullopt;
        const std::vector<Column>& before = step->before ? step->before->columns : current->columns;

        std::vector<Alteration::Origin> next;
        for (const Column& column : step->after->columns) {
            const auto old = std::ranges::find(before, column.id, &Column::id);
            if (old != before.end()) {
                const bool keeps = keeps_values(*old, column);
                if (!keeps && old_rows == OldRows::follow) return std::nullopt;
                next.push_back(keeps || old->type == column.type ? origins[old - before.begin()]
                                                                 : Alteration::Origin());
            } else if (old_rows == OldRows::stay) {
                next.emplace_back();
            } else if (auto fill = fill_of(column)) {
                next.push_back({std::nullopt, std::move(*fill)});
            } else {
                return std::nullopt;
            }
        }
        origins = std::move(next);
        current = step->after.get();
    }
    return origins;
}

}  // namespace tailrace
