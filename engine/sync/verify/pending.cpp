#include "sync/verify/pending.hpp"

#include <algorithm>

#include "model/definition.hpp"

namespace tailrace::verify {

PendingChanges::PendingChanges(ComparedTables& tables, HookWorker& hooks, const History& history, Position from,
                               Position until, Keep keep)
    : tables_(tables),
      hooks_(hooks),
      history_(history),
      position_(std::move(from)),
      until_(std::move(until)),
      keep_(keep),
      steps_({"CREATE TABLE steps (number INTEGER PRIMARY KEY, action, part, key, old, new)"}),
      touched_(kTouchedBits) {}

void PendingChanges::begin(const Begin& begin) {
    transaction_ = begin.position;
    time_ = begin.time;
    in_transaction_ = true;
    skipping_ = history_.contains(position_, transaction_) ||
                (!until_.empty() && !history_.contains(until_, transaction_)) || (is_echo && is_echo(begin.origin));
    writes_ = false;
    steps_at_begin_ = step_count_;
}

void PendingChanges::commit(std::string_view position) {
    in_transaction_ = false;
    if (history_.contains(position, position_)) position_ = position;
    if (writes_) last_write_ = position;
}

void PendingChanges::abort() {
    in_transaction_ = false;
    roll_back_to(steps_at_begin_);
}

void PendingChanges::roll_back_to(uint64_t savepoint) {
    steps_.run("DELETE FROM steps WHERE number >= ?", {number(savepoint)});
}

ComparedTable* PendingChanges::find(const TableName& name) {
    ComparedTable* table = skipping_ ? nullptr : tables_.find(name);
    if (table == nullptr) return nullptr;
    const Position& sync_point = table->replicated->state.definition.as_of;
    if (!sync_point.empty() && history_.contains(sync_point, transaction_)) return nullptr;
    writes_ = true;
    return table;
}

void PendingChanges::lose_track(ComparedTable& table, const std::string& reason) {
    table.give_up_for_now(reason);
    scope_.add_whole(table.name());
}

RowTransform* PendingChanges::transform_for(ComparedTable& table, const TableSchema& logged) {
    const TableMapping& mapping = table.replicated->mapping;
    if (&logged != mapping.source.get() && !same_layout(logged, *mapping.source)) {
        lose_track(table, "the target has yet to apply a change to its definition");
    }
    if (!table.is_compared()) return nullptr;
    std::unique_ptr<RowTransform>& transform = transforms_[&table];
    if (!transform) transform = make_transform(mapping, hooks_);
    return transform.get();
}

void PendingChanges::change(const TablePtr& logged, const Change& change) {
    ComparedTable* table = find(logged->name);
    if (table == nullptr || table->replicated->mapping.rules->hooks.skip.has(change.op)) return;
    RowTransform* transform = transform_for(*table, *logged);
    if (transform == nullptr) return;
    const Begin transaction{.position = transaction_, .time = time_};
    PartSink sink(tables_, *table, [this](const Part& part, const Change& made) { note_change(part, made); });
    try {
        transform->transform(change, &transaction, sink);
    } catch (const TransientError&) {
        throw;
    } catch (const Error& error) {
        lose_track(*table, fmt::format("a change that the target has yet to apply fails: {}", error.what()));
    }
}

void PendingChanges::note_change(const Part& part, const Change& change) {
    if (lanes != nullptr && lanes->has(part.definition, change, transaction_, history_)) return;
    ComparedTable& table = *part.table;
    read_row(change.before, before_values_);
    read_row(change.after, after_values_);
    for (size_t column = 0; change.op == Op::update && column < after_values_.size(); ++column) {
        if (!after_values_[column].known()) after_values_[column] = before_values_[column];
    }
    for (const auto& [values, image] : {std::pair{&before_values_, &before_}, {&after_values_, &after_}}) {
        if (values->empty()) continue;
        for (const size_t column : part.keyed() ? part.bound->key() : part.bound->all) {
            if ((*values)[column].known() || !part.forms[column].is_compared()) continue;
            return lose_track(table, "the log does not show which rows the changes that are still to come are about");
        }
        image->set(part, *values);
        touched_[key_hash(part, image->key()) % kTouchedBits] = true;
        if (table.source_key.empty()) {
            scope_.add_whole(table.name());
        } else {
            scope_.add(table.name(), image->key());
        }
    }
    ++table.pending_changes;
    note_step(Step::Action::change, part, 0, change.op == Op::insert ? "" : before_.row(),
              change.op == Op::remove ? "" : after_.row());
}

void PendingChanges::cascade(const TablePtr& child, const Cascade& cascade) {
    ComparedTable* table = find(child->name);
    if (table == nullptr) return;
    const TableMapping& mapping = table->replicated->mapping;
    if (mapping.rules->cascade == CascadeRule::ignore || mapping.skips(cascade)) return;
    if (mapping.rules->cascade == CascadeRule::resync) lose_track(*table, "a cascade will have it copied again");
    note_cascade_into(*table);

    const std::vector<ForeignKey>& constraints = mapping.target->schema.foreign_keys;
    const auto constraint = std::ranges::find(constraints, cascade.constraint, &ForeignKey::name);
    RowTransform* transform = transform_for(*table, *child);
    if (transform == nullptr || constraint == constraints.end()) return;
    const Cascade mapped = transform->transform(cascade);
    note_step(Step::Action::cascade, *table->parts.front(), constraint - constraints.begin(), mapped.old_key,
              mapped.new_key);
}

// NOLINTNEXTLINE(misc-no-recursion): each table is entered once
void PendingChanges::note_cascade_into(ComparedTable& table) {
    if (std::exchange(table.cascaded, true)) return;
    scope_.add_whole(table.name());
    for (const ComparedTables::Link& link : tables_.links_from(table)) note_cascade_into(*link.child);
}

void PendingChanges::truncate(const TableName& name) {
    ComparedTable* table = find(name);
    if (table == nullptr || table->replicated->mapping.rules->hooks.skip.truncate) return;
    table->truncated = true;
    scope_.add_whole(name);
    for (const Part* part : table->parts) note_step(Step::Action::truncate, *part, 0, {}, {});
}

void PendingChanges::ddl(const Ddl& ddl) {
    ComparedTable* table = ddl.changes_table() ? find(ddl.table) : nullptr;
    if (table != nullptr) lose_track(*table, "the target has yet to apply a change to its definition");
}

void PendingChanges::obstacle(const Obstacle& obstacle) {
    for (auto& [name, table] : tables_.all()) {
        if ((obstacle.tables.empty() || std::ranges::count(obstacle.tables, name) > 0) && find(name) != nullptr) {
            lose_track(table, "the log has a write to it whose rows it does not show");
        }
    }
}

void PendingChanges::note_step(Step::Action action, const Part& part, size_t constraint, RowView before,
                               RowView after) {
    if (keep_ != Keep::steps) return;
    steps_.run("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?)",
               {number(step_count_++), number(static_cast<uint64_t>(action)), number(part.number), number(constraint),
                Value::bytes(before), Value::bytes(after)});
}

void PendingChanges::for_steps(const std::function<void(const Step&)>& consume) {
    steps_.run("SELECT action, part, key, old, new FROM steps ORDER BY number", {}, [&](const Scratch::Row& row) {
        Step step{static_cast<Step::Action>(row.column(0).bits), &tables_.part(row.column(1).bits), nullptr,
                  row.column(3).data, row.column(4).data};
        if (step.action == Step::Action::cascade) {
            step.constraint = &step.part->definition->schema.foreign_keys.at(row.column(2).bits);
        }
        consume(step);
    });
}

}  // namespace tailrace::verify
