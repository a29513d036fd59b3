// The Applier's part in schema changes.
//
// Statements are gathered until something else follows, so that a swap of tables is seen whole. A change whose effect
// on the rows is known is made at the target, in order with the rows. Anything else marks the table stale, and it is
// copied again while the others stream. Where DDL commits by itself, a table is marked stale for the length of the
// statement too, so that a crash costs a copy and never leaves a shape that we do not know. A copy would leave a gap in
// an audit table or a history, so where the target can, such a table goes on streaming with only `reshape` set, and the
// next run, which starts at the same statement, has the target finish it.
#include <algorithm>

#include "model/definition.hpp"
#include "model/log.hpp"
#include "model/mode.hpp"
#include "model/resumable_editor.hpp"
#include "model/unseen_ddl.hpp"
#include "pipeline/applier.hpp"
#include "pipeline/column_origins.hpp"
#include "pipeline/statement_text.hpp"
#include "transform/renames.hpp"

namespace tailrace {
namespace {

using Origins = std::vector<Alteration::Origin>;

std::optional<size_t> find_by_id(const TableSchema& table, uint32_t id) {
    const auto found = std::ranges::find(table.columns, id, &Column::id);
    return found == table.columns.end() ? std::nullopt : std::optional<size_t>(found - table.columns.begin());
}

/// Hooks made the rows that are there from the old columns, and know columns by name.
bool hooks_still_hold(const TableMapping& before, const TableMapping& after, const Origins& origins) {
    if (before.hook_fingerprint != after.hook_fingerprint || after.rules->hooks.route_table) return false;
    for (size_t column = 0; column < origins.size(); ++column) {
        if (!hooks_outlast(before, origins[column].column, after, column)) return false;
    }
    return true;
}

}  // namespace

std::optional<Origins> target_origins(const TableMapping& before, const TableMapping& after, const Origins& origins) {
    if (!hooks_still_hold(before, after, origins)) return std::nullopt;
    Origins mapped;
    for (const Column& column : after.target->schema.columns) {
        const auto source = find_by_id(*after.source, column.id);
        Alteration::Origin origin = source ? origins[*source] : Alteration::Origin();
        if (source && !origin.column) {
            const Column& added = after.source->columns[*source];
            const bool is_converted = added.type != column.type || added.default_value != column.default_value;
            if (is_converted && !origin.fill.empty()) return std::nullopt;
        } else {
            origin.column = origin.column ? find_by_id(before.target->schema, before.source->columns[*origin.column].id)
                                          : before.target->schema.find_column(column.name);
            if (!origin.column) return std::nullopt;
        }
        mapped.push_back(std::move(origin));
    }
    return mapped;
}

struct Applier::Edit {
    Feed* feed;
    const Lineage* lineage;
    /// The table as it is to be.
    ReplicatedTable next;
    /// Of the source's columns; none if the target's table is left as it is.
    std::optional<Origins> origins;
    bool ignored = false;
};

void Applier::ddl(const Ddl& ddl) {
    if (skipping_) return;
    // It is not worth the new copy that a statement between the copies of a table's ranges costs.
    Feed* noted = ddl.effect == Ddl::Effect::noted ? find(ddl.table) : nullptr;
    if (noted == nullptr || gate_.lack(noted->table) != Gate::Lack::some) statements_.push_back(ddl);
}

void Applier::take_statements() {
    const std::vector<Ddl> statements = std::exchange(statements_, {});
    takes_unseen_ = std::ranges::count(statements, kUnseen, &Ddl::statement) > 0;
    const std::vector<Lineage> lineages = trace_lineages(statements, [&](const TableName& name) {
        Feed* feed = find(name);
        return feed != nullptr && takes_whole(*feed, "a schema change");
    });
    std::vector<DdlAction> actions;
    actions.reserve(lineages.size());
    for (const Lineage& lineage : lineages) actions.push_back(choose_action(*find(lineage.first_name), lineage));
    // What follows commits on its own there, so all before this transaction goes first.
    const bool may_edit = lineages.empty() || target_.editor().is_transactional() || !announced_;
    if (!lineages.empty() && !target_.editor().is_transactional() && may_edit) flush();
    // A feed tells its readers which transaction changed the table.
    if (!lineages.empty() && target_.editor().is_transactional()) open_target_transaction();
    if (!lineages.empty() && !announced_ && !transaction_.destination.empty()) {
        // The edits name this transaction's path.
        enter_path();
        target_.begin(transaction_);
    }

    std::vector<Edit> edits;
    for (size_t i = 0; i < lineages.size(); ++i) plan_edit(lineages[i], actions[i], statements, may_edit, edits);
    map_edits(edits);
    make_edits(edits);
    takes_unseen_ = false;

    for (auto& [name, feed] : feeds_) {
        const auto names_it = [&name = name](const Ddl& ddl) { return ddl.table == name || ddl.renamed_from == name; };
        const Definition& known = feed.table.state.definition;
        if (known.table->foreign_keys.empty() && known.parents.empty() && std::ranges::none_of(statements, names_it))
            continue;
        Definition followed = known;
        if (find(name) == nullptr || gate_.lack(feed.table) == Gate::Lack::none) continue;
        const auto is_edited = [&name = name](const Edit& edit) { return edit.next.name() == name; };
        if (std::ranges::any_of(edits, is_edited) || !follow_ddl(followed, statements)) continue;
        feed.table.state.definition.parents = std::move(followed.parents);
        open_target_transaction();
        feed.table.save(target_);
    }
    for (const Ddl& ddl : statements) {
        const auto& horizon = limits_.new_tables_until;
        wants_intake_ =
            wants_intake_ || (ddl.effect == Ddl::Effect::created && find(ddl.table) == nullptr &&
                              roster_.selection().selects(ddl.table) && !limits_.held_back.contains(ddl.table) &&
                              (!horizon || history_.contains(*horizon, transaction_.position)));
    }
}

DdlAction Applier::choose_action(Feed& feed, const Lineage& lineage) {
    if (!lineage.matters()) return DdlAction::apply;
    if (passing_ != nullptr || is_echo(feed.table)) return DdlAction::ignore;
    const DdlRule& rule = feed.table.mapping.rules->ddl;
    const std::string name = lineage.first_name.text();
    const std::string& statement = lineage.statement();
    const char* effect = lineage.fate == Lineage::Fate::dropped    ? "dropped"
                         : lineage.fate == Lineage::Fate::replaced ? "replaced"
                         : lineage.last_name != lineage.first_name ? "renamed"
                                                                   : "altered";
    const DdlAction action =
        rule.script ? hooks_.judge_ddl(*rule.script, {{"table", name}, {"effect", effect}, {"statement", statement}},
                                       transaction_)
                    : rule.action;
    if (action == DdlAction::stop) {
        stop(fmt::format("{} was {} by DDL, and the script says to stop:\n  {}", name, effect, head_of_ddl(statement)),
             "to go on, change that to `ddl apply` or `ddl ignore`, or " + tailrace::copy_again(lineage.first_name));
    }
    return action;
}

void Applier::retire(Feed& feed, bool drop) {
    const std::string name = feed.table.name().text();
    const std::string target = feed.table.target_name.text();
    drop = drop && !feed.table.state.shared && feed.table.state.layout.empty() && !feed.table.mapping.target->share &&
           !has_rival(feed.table);
    log::info("{} is gone from the source; the target's {} is {}", name, target, drop ? "dropped" : "kept");
    progress_.set_table_phase(feed.table.name(), "gone");
    retired_.push_back(&feed.table);
    feed.table.state.lapsed = true;
    if (is_echo(feed.table)) feed.table.state.course = TableState::Course::adopt;
    if (drop) target_.editor().drop(*feed.table.mapping.target);
    feed.table.state.phase = TableState::Phase::stale;
}

void Applier::plan_edit(const Lineage& lineage, DdlAction action, std::span<const Ddl> statements, bool may_edit,
                        std::vector<Edit>& edits) {
    Feed& feed = *find(lineage.first_name);
    const bool renamed = lineage.last_name != lineage.first_name;
    const bool echoes = is_echo(feed.table);
    const auto give_up = [&](std::string_view reason) {
        give_up_on(feed, renamed && lineage.fate != Lineage::Fate::replaced, reason, action == DdlAction::resync);
    };
    if (lineage.fate == Lineage::Fate::replaced) return give_up("another table has taken its name");
    if (lineage.fate == Lineage::Fate::dropped) {
        return retire(feed, action == DdlAction::apply && may_edit && feed.table.mapping.rules->ddl.drops);
    }
    if (renamed && ((action == DdlAction::ignore && !echoes) || !roster_.selection().selects(lineage.last_name) ||
                    roster_.is_in_use(lineage.last_name))) {
        return retire(feed, false);
    }
    if (action == DdlAction::resync) return give_up("its definition changed");
    if (limits_.refused_edits.contains(lineage.first_name) && lineage.matters())
        return give_up("the target refuses its new definition");

    Edit edit{&feed, &lineage, feed.table, std::nullopt, action == DdlAction::ignore};
    edit.next.state.reshape = false;
    edit.next.state.old_indexes.clear();
    Definition& definition = edit.next.state.definition;
    follow_ddl(definition, statements);
    if (definition.table->columns.empty()) return give_up("its new definition is not known from the log");
    roster_.add_known_parents(definition);
    if (lineage.matters() && !edit.ignored) {
        const bool is_log = mode_of(*feed.table.mapping.target).kind == Mode::Kind::audit;
        edit.origins = trace_columns(*feed.table.mapping.source, lineage, is_log ? OldRows::stay : OldRows::follow);
        if (!edit.origins) return give_up("the log does not tell what a schema change did to its rows");
        if (!may_edit) return give_up("its definition changed in the middle of a transaction");
    }
    std::erase_if(edit.next.state.left_out,
                  [&](const std::string& name) { return !definition.table->find_column(name); });
    edits.push_back(std::move(edit));
}

void Applier::give_up_on(Feed& feed, bool name_is_gone, std::string_view reason, bool is_asked) {
    if (mode_of(*feed.table.mapping.target).audited && !name_is_gone && !is_asked) {
        stop(fmt::format("{} must be copied again ({}), and its audit table would lack the changes until that copy",
                         feed.table.name().text(), reason),
             "to accept that each time, say `ddl resync`; this once, " + tailrace::copy_again(feed.table.name()));
    }
    if (const auto line = keeps_history_by(feed.table.mapping); !line.empty() && !name_is_gone && !is_asked) {
        stop(fmt::format("{} must be copied again ({}), which would lose the rows that `{}` has kept in {}",
                         feed.table.name().text(), reason, line, feed.table.target_name.text()),
             "save those rows if you need them; then " + tailrace::copy_again(feed.table.name()));
    }
    feed.table.state.reshape = true;
    // The target has made this change itself, and knows best what became of its rows.
    if (is_echo(feed.table)) feed.table.state.course = TableState::Course::adopt;
    if (name_is_gone) return retire(feed, false);
    note_copy_again(feed, reason);
    retired_.push_back(&feed.table);
    feed.table.state.phase = TableState::Phase::stale;
}

void Applier::map_edits(std::vector<Edit>& edits) {
    if (edits.empty()) return;
    const auto map = [&] {
        std::vector<std::pair<const ReplicatedTable*, ReplicatedTable*>> changes;
        changes.reserve(edits.size());
        for (Edit& edit : edits) changes.emplace_back(&edit.feed->table, &edit.next);
        roster_.map_changed(changes, target_.name_rules());
    };
    try {
        map();
        bool leaves_out_more = false;
        for (Edit& edit : edits) {
            if (!edit.ignored) continue;
            const TableMapping& mapping = edit.next.mapping;
            if (is_echo(edit.feed->table) && target_.presence(mapping.target->schema.name) == Presence::missing)
                continue;
            for (const size_t column : target_.editor().missing_columns(*mapping.target)) {
                const auto source = find_by_id(*mapping.source, mapping.target->schema.columns[column].id);
                if (source && is_echo(edit.feed->table) && limits_.passage->comes_another_way()) {
                    const std::string& name = mapping.source->columns[*source].name;
                    stop(fmt::format("{} has the new column {}, which another replication has yet to add to {}",
                                     mapping.source->name.text(), name, mapping.target->schema.name.text()),
                         "let that one catch up, and run again; or, if the target is to do without it:  omit " + name);
                }
                if (source) edit.next.state.left_out.push_back(mapping.source->columns[*source].name);
                leaves_out_more = true;
            }
        }
        if (leaves_out_more) map();
    } catch (const UsageError& error) {
        // A copy sees the source's whole catalog. If the script is at fault, it will stop with the same words.
        for (const Edit& edit : std::exchange(edits, {})) {
            give_up_on(*edit.feed, edit.next.name() != edit.feed->table.name(), error.what());
        }
    }
}

bool Applier::alter(Edit& edit) {
    ReplicatedTable& table = edit.feed->table;
    const TableName& new_name = edit.next.mapping.target->schema.name;
    Alteration alteration{table.reshaping(edit.next.mapping.target), table.mapping.target};
    auto origins = target_origins(table.mapping, edit.next.mapping, edit.origins.value_or(Origins()));
    ResumableEditor* resumable = ResumableEditor::of(target_);
    const bool resumes = table.state.reshape && resumable != nullptr;
    if (!origins || (!resumes && new_name != table.target_name && target_.presence(new_name) != Presence::missing))
        return false;
    alteration.origins = std::move(*origins);
    for (const Ddl* step : edit.lineage->steps) {
        if (alteration.statement.ends_with(step->statement)) continue;
        alteration.statement += (alteration.statement.empty() ? "" : ";\n") + step->statement;
    }

    if (!target_.editor().is_transactional() && !resumes) {
        edit.next.target_name = new_name;
        const bool can_resume = resumable != nullptr && resumable->note_shapes(alteration);
        for (ReplicatedTable marked : {table, edit.next}) {
            marked.state.reshape = true;
            marked.state.old_indexes = alteration.old_indexes;
            if (can_resume) {
                marked.save(target_);
                break;
            }
            marked.mark_stale(target_);
        }
        roster_.commit(target_, roster_.position());
        // The statements name this transaction's time too, which says whose they are to pass on.
        if (!transaction_.destination.empty()) target_.begin(transaction_);
    }
    try {
        if (resumes) return resumable->resume(alteration);
        // The tables that `emit` made have the same shape.
        for (const TableName& name : roster_.routed().names_of(table.name())) {
            Alteration routed = alteration;
            routed.table = routed_definition(edit.next.mapping, name);
            routed.before = routed_definition(table.mapping, name);
            routed.ours = roster_.routed().is_ours(name);
            if (target_.presence(name) == Presence::missing) continue;
            if (!target_.editor().alter(routed)) return false;
            roster_.routed().note_altered(edit.next.mapping, routed.table);
        }
        return target_.editor().alter(alteration);
    } catch (const TransientError&) {
        throw;
    } catch (const TransactionError&) {
        // Of the rows that waited in the batch, which may be any table's.
        throw;
    } catch (const Error& error) {
        throw RefusedEdit(error.what(), table.name());
    }
}

void Applier::make_edits(std::vector<Edit>& edits) {
    std::erase_if(edits, [&](Edit& edit) {
        if (!edit.origins || alter(edit)) return false;
        give_up_on(*edit.feed, edit.next.name() != edit.feed->table.name(),
                   "the target cannot work out its rows after a schema change");
        return true;
    });
    if (edits.empty() && retired_.empty()) return;

    open_target_transaction();
    for (ReplicatedTable* table : std::exchange(retired_, {})) table->mark_stale(target_);
    std::vector<TargetTablePtr> reshaped;
    for (Edit& edit : edits) {
        if (edit.lineage->matters() && !is_echo(edit.feed->table)) {
            log::info("{}: {} {}", edit.lineage->first_name.text(), edit.ignored ? "ignored" : "applied",
                      head_of_ddl(edit.lineage->statement()));
        }
        const std::array counts = edit.feed->counts;
        ReplicatedTable& old = edit.feed->table;
        feeds_.erase(old.name());
        if (old.name() != edit.next.name()) progress_.set_table_phase(old.name(), "gone");
        ReplicatedTable& table = roster_.replace(old, edit.next, target_);
        feeds_.try_emplace(table.name(), table, target_, roster_.routed()).first->second.counts = counts;
        progress_.set_table_phase(table.name(), "streaming");
        if (is_attachable(*table.mapping.target)) reshaped.push_back(table.mapping.target);
    }
    target_.attach(reshaped);
    has_edited_ = true;
    by_definition_.clear();
    cascade_links_ = cascade_links(roster_);
}

}  // namespace tailrace
