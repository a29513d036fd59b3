// Tables are independent of each other, so each is folded alone, with two exceptions.
//
// A cascade must see the tables that it reaches as they were in source order. Cascades wait in groups, behind the
// folds of those tables, until one of the tables changes again.
//
// Where the target's own foreign keys link tables and cannot be switched off, inserts go out first, parents before
// children; then updates, and the tables that nothing refers to; and last the parents' deletes, children first. The
// target checks each set, so an order that its rows do not allow fails and does no harm. Only a constraint's action
// would go unnoticed: no delete is sent while it has children to act on, and an update of a key that may be referred
// to keeps its place in source order.
#include "apply/planner.hpp"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "apply/cascader.hpp"
#include "apply/fold.hpp"
#include "apply/modes/folds.hpp"
#include "apply/row_change.hpp"
#include "apply/share.hpp"
#include "apply/unique_moves.hpp"

namespace tailrace::apply {
namespace {

using Entry = Batch::Entry;
using Entries = std::span<const Entry>;
using Verb = Statement::Verb;
using Expect = Statement::Expect;

Failure unwanted_cascade(const Reference& reference) {
    return {Failure::Kind::unfit,
            fmt::format("the target's foreign key {} would change rows of {} that the source left alone",
                        reference.name, reference.child),
            kMendForeignKey,
            {},
            Failure::Barrier::foreign_key_action};
}

/// Bytes that are the same for keys that the target may take for equal.
std::string loose_key(const BoundTable& table, Values row) {
    ByteWriter encoded;
    for (const size_t column : table.key()) append_plain(encoded, row[column]);
    std::string key(encoded.view());
    std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return key;
}

/// Each table after those that refer to it. A cycle is cut where a reference may be NULL, as an application does.
std::vector<const BoundTable*> children_first(std::vector<const BoundTable*> tables) {
    std::multiset<std::string_view> unplaced;
    for (const BoundTable* table : tables) unplaced.insert(table->schema().name.table);
    const auto need = [&](const BoundTable* table) {
        int most = 0;
        for (const Reference& reference : table->existing.references) {
            if (reference.from_itself || !unplaced.contains(reference.child)) continue;
            most = std::max(most, reference.may_be_null ? 1 : 2);
        }
        return most;
    };
    for (auto place = tables.begin(); place != tables.end(); ++place) {
        if (need(*place) > 0) std::iter_swap(place, std::ranges::min_element(place, tables.end(), {}, need));
        unplaced.erase(unplaced.find((*place)->schema().name.table));
    }
    return tables;
}

template <typename Map>
std::vector<const BoundTable*> tables_of(const Map& map) {
    const auto keys = std::views::keys(map);
    return {keys.begin(), keys.end()};
}

class Planner {
public:
    Planner(const Dialect& dialect, Session& session, const Attached& tables, const Batch& batch, LinkedOrder order,
            const OrdersFor& orders)
        : dialect_(dialect), session_(session), tables_(tables), batch_(batch), order_(order), orders_(orders) {}

    void send(Entries entries) {
        // Where nothing ties tables, each is folded only in its turn, while the target works on the one before.
        const bool only_changes =
            std::ranges::all_of(entries, [](const Entry& entry) { return entry.kind == Entry::Kind::change; });
        std::map<const BoundTable*, std::vector<const Entry*>> unfolded;
        while (!entries.empty() && !session_.failed()) {
            const Entry& entry = entries.front();
            size_t taken = 1;
            if (entry.kind == Entry::Kind::cascade) {
                add_cascade(entry);
            } else if (entry.kind == Entry::Kind::truncate) {
                drain_linked();
                fold(*entry.table).drain();
                if (entry.table->definition->share) {
                    remove_share(session_, *entry.table);
                } else {
                    send_truncate(session_, entry.table->sql_name, entry.table->existing);
                }
            } else if (only_changes && !entry.table->existing.linked && entry.table->existing.references.empty()) {
                unfolded[entry.table].push_back(&entry);
            } else if (needs_own_fold(*entry.table)) {
                add_to_fold(entry);
            } else if (order_ == LinkedOrder::source ? entry.table->existing.linked
                                                     : !entry.table->existing.references.empty()) {
                taken = add_to_parent(entries);
            } else {
                add_to_fold(entry);
            }
            entries = entries.subspan(taken);
        }
        drain_linked();
        // By name, so that two writers take their locks in the same order.
        for (const auto& [table, its_fold] : folds_) unfolded.try_emplace(table);
        std::vector<const BoundTable*> tables = tables_of(unfolded);
        std::ranges::sort(tables, {}, &BoundTable::sql_name);
        for (const BoundTable* table : tables) {
            Fold& its_fold = fold(*table);
            add_all(its_fold, unfolded[table]);
            its_fold.drain();
        }
    }

private:
    struct CascadeGroup {
        const Entry* first;
        KeyEquality equality;
        std::vector<KeyChange> keys;
        /// Of updates: the keys given up or taken so far.
        std::unordered_set<std::string> mentioned;
    };

    struct WaitingDeletes {
        std::vector<RowView> rows;
        std::unordered_set<std::string> keys;
    };

    void add_all(Fold& into, std::span<const Entry* const> entries) {
        constexpr size_t kAhead = 4;
        for (; !entries.empty() && !session_.failed(); entries = entries.subspan(1)) {
            if (entries.size() > 2 * kAhead) {
                __builtin_prefetch(entries[2 * kAhead]);
                prefetch(entries[kAhead]->before);
                prefetch(entries[kAhead]->after);
            }
            into.add(Batch::change(*entries.front()));
        }
    }

    void add_to_fold(const Entry& entry) {
        if (must_follow_cascades(entry)) drain_cascades();
        if (entry.table->existing.linked) linked_.insert(entry.table);
        fold(*entry.table).add(Batch::change(entry));
    }

    /// Apart from the table's updates, which may refer to rows that come later.
    void add_new_parent(const Entry& entry) {
        if (must_follow_cascades(entry)) drain_cascades();
        auto& fold = new_parents_[entry.table];
        if (!fold) fold = fold_by_key(*entry.table, session_);
        fold->add(Batch::change(entry));
    }

    Fold& fold(const BoundTable& table) {
        auto& fold = folds_[&table];
        if (fold) return *fold;
        const FoldOrders orders = orders_ ? orders_(table) : FoldOrders();
        fold = fold_by_mode(dialect_, table, session_, orders);
        if (!fold && takes_moves(table)) fold = fold_with_moves(table, session_);
        if (!fold) fold = table.keyed() ? fold_by_key(table, session_, orders) : fold_by_whole_row(table, session_);
        return *fold;
    }

    [[nodiscard]] bool takes_moves(const BoundTable& table) const {
        return order_ == LinkedOrder::sets && !orders_ && is_written_directly(table) && UniqueMoves::suit(table);
    }

    /// Whether the update at hand must keep its place in source order.
    [[nodiscard]] bool moves_parent(const BoundTable& table) const {
        if (change_.changes_any(table.key())) return true;
        if (!change_.changes_any(table.unique)) return false;
        const auto moves_referred = [&](const Reference& reference) {
            return change_.changes_any(table.find_columns(reference.parent_columns));
        };
        // A delete that waits may hold the value that it takes.
        return !takes_moves(table) || waiting_.contains(&table) ||
               std::ranges::any_of(table.existing.references, moves_referred);
    }

    /// A row that the log deletes by key outlived the waiting deletes, so it may as well go before them.
    [[nodiscard]] bool must_follow_cascades(const Entry& entry) const {
        if (!reached_.contains(entry.table)) return false;
        return entry.op != Op::remove || !entry.table->keyed() || groups_.front().first->op != Op::remove;
    }

    void add_cascade(const Entry& entry) {
        if (!groups_.empty() &&
            (groups_.front().first->op != entry.op || groups_.front().first->except != entry.except)) {
            drain_cascades();
        }
        const KeyChange key{std::string(entry.before), std::string(entry.after)};
        CascadeGroup* group = &group_of(entry);
        if (entry.op == Op::update) {
            const std::string old_key = group->equality.outline(key.old_key);
            const std::string new_key = group->equality.outline(key.new_key);
            if (group->mentioned.contains(old_key)) {
                drain_cascades();
                group = &group_of(entry);
            }
            group->mentioned.insert({old_key, new_key});
        }
        group->keys.push_back(key);
    }

    CascadeGroup& group_of(const Entry& entry) {
        for (CascadeGroup& group : groups_) {
            if (group.first->constraint == entry.constraint) return group;
        }
        tables_.add_reach(*entry.table, reached_);
        return groups_.emplace_back(CascadeGroup{&entry, KeyEquality(*entry.table, *entry.constraint)});
    }

    void drain_linked_folds() {
        const std::vector<const BoundTable*> order = children_first(tables_of(new_parents_));
        for (const BoundTable* table : order | std::views::reverse) new_parents_[table]->drain();
        new_parents_.clear();
        for (const BoundTable* table : std::exchange(linked_, {})) fold(*table).drain();
    }

    void drain_linked() {
        drain_linked_folds();
        drain_cascades();
        std::vector<Value> row;
        for (const BoundTable* table : children_first(tables_of(waiting_))) {
            const auto send_set = [&](Statement statement) {
                session_.start(std::move(statement));
                for (const RowView deleted : waiting_[table].rows) {
                    read_row(deleted, row);
                    session_.add(row, {});
                }
            };
            const Statement remove{.table = table, .verb = Verb::remove, .match = table->key()};
            for (const Reference& reference : table->existing.references) {
                if (reference.acts_on_delete) send_set(without_children(remove, reference));
            }
            send_set(remove);
        }
        waiting_.clear();
    }

    void drain_cascades() {
        if (!groups_.empty()) drain_linked_folds();
        for (const BoundTable* table : reached_) fold(*table).drain();
        for (CascadeGroup& group : groups_) {
            Cascader(dialect_, session_, tables_, batch_.except(*group.first))
                .run({group.first->table, group.first->constraint}, std::move(group.keys));
        }
        groups_.clear();
        reached_.clear();
    }

    /// Takes the first entry, a change of a table that others refer to, and returns how many entries that took care of.
    size_t add_to_parent(Entries entries) {
        const BoundTable& table = *entries.front().table;
        if (!change_.read(table, Batch::change(entries.front()), session_)) return 1;
        const auto is_other = [&](const Entry& entry) {
            return entry.kind != Entry::Kind::cascade || entry.op != change_.op ||
                   entry.constraint->parent != table.schema().name;
        };
        const Entries cascades(entries.begin() + 1, std::find_if(entries.begin() + 1, entries.end(), is_other));
        const bool may_wait = table.key_enforced && order_ == LinkedOrder::sets;
        if (may_wait && change_.op == Op::remove && postpone_delete(entries.front(), cascades)) {
            return 1 + cascades.size();
        }
        const bool moves = change_.op == Op::update && moves_parent(table);
        if (may_wait && change_.op != Op::remove && !moves) {
            if (waits_to_be_deleted(table, change_.after)) drain_linked();
            if (change_.op == Op::insert) {
                add_new_parent(entries.front());
            } else {
                add_to_fold(entries.front());
            }
            return 1;
        }
        drain_linked();
        return send_in_order(table, cascades);
    }

    [[nodiscard]] bool waits_to_be_deleted(const BoundTable& table, Values row) const {
        const auto waiting = waiting_.find(&table);
        return waiting != waiting_.end() && waiting->second.keys.contains(loose_key(table, row));
    }

    /// Cascades go before the waiting deletes, so none may reach a table that has any.
    bool postpone_delete(const Entry& entry, Entries cascades) {
        std::set<const BoundTable*> reach;
        for (const Entry& cascade : cascades) tables_.add_reach(*cascade.table, reach);
        if (reach.contains(entry.table)) return false;
        const auto has_waiting = [&](const BoundTable* table) { return waiting_.contains(table); };
        if (reached_.contains(entry.table) || std::ranges::any_of(reach, has_waiting)) drain_linked();
        for (const Entry& cascade : cascades) add_cascade(cascade);
        WaitingDeletes& waiting = waiting_[entry.table];
        waiting.rows.push_back(entry.before);
        waiting.keys.insert(loose_key(*entry.table, change_.before));
        return true;
    }

    size_t send_in_order(const BoundTable& table, Entries cascades) {
        if (change_.op != Op::remove || cascades.empty()) {
            if (change_.op != Op::insert) forbid_own_cascades(table, cascades);
            change_.send(table, session_);
            return 1;
        }

        // Children go first, whatever the target's constraints would do. Their cascade may come back to this row.
        session_.start(find_row(table, Verb::select, change_.before));
        session_.add(change_.before, {});
        for (const Entry& cascade : cascades) add_cascade(cascade);
        drain_cascades();
        forbid_own_cascades(table, {});
        Statement remove = find_row(table, Verb::remove, change_.before);
        remove.expect = Expect::any;
        session_.start(std::move(remove));
        session_.add(change_.before, {});
        return 1 + cascades.size();
    }

    /// Fails if the change would set off a constraint of the target that is not among the source's `cascades`.
    void forbid_own_cascades(const BoundTable& table, Entries cascades) {
        for (const Reference& reference : table.existing.references) {
            const bool acts =
                change_.op == Op::remove
                    ? reference.acts_on_delete
                    : reference.acts_on_update && change_.changes_any(table.find_columns(reference.parent_columns));
            const auto does_the_same = [&](const Entry& cascade) {
                return cascade.table->schema().name.table == reference.child &&
                       cascade.constraint->parent_columns == reference.parent_columns;
            };
            if (!acts || std::ranges::any_of(cascades, does_the_same)) continue;
            session_.start(without_children(find_row(table, Verb::select, change_.before), reference));
            session_.add(change_.before, {});
        }
    }

    /// Makes a statement one that only fails, if a row that it finds has children.
    Statement without_children(Statement statement, const Reference& reference) {
        statement.verb = Verb::select;
        statement.expect = Expect::any;
        statement.condition = reference.has_children;
        statement.consume = [&session = session_, &reference](Values) { session.fail(unwanted_cascade(reference)); };
        return statement;
    }

    const Dialect& dialect_;
    Session& session_;
    const Attached& tables_;
    const Batch& batch_;
    LinkedOrder order_;
    const OrdersFor& orders_;
    std::map<const BoundTable*, std::unique_ptr<Fold>> folds_;
    /// All of deletes, or all of updates.
    std::vector<CascadeGroup> groups_;
    std::set<const BoundTable*> reached_;
    /// The linked tables whose folds may hold something.
    std::set<const BoundTable*> linked_;
    std::map<const BoundTable*, std::unique_ptr<Fold>> new_parents_;
    std::map<const BoundTable*, WaitingDeletes> waiting_;
    RowChange change_;
};

}  // namespace

void send_plan(const Dialect& dialect, Session& session, const Attached& tables, const Batch& batch, Entries entries,
               LinkedOrder order, const OrdersFor& orders) {
    Planner(dialect, session, tables, batch, order, orders).send(entries);
}

void send_truncate(Session& session, const std::string& sql_name, const ExistingTable& table) {
    for (const Reference& reference : table.references) {
        if (!reference.acts_on_delete || reference.from_itself || !session.settle()) continue;
        session.query(fmt::format("SELECT 1 FROM {} t WHERE {} LIMIT 1", sql_name, reference.has_children),
                      [&](Values) { session.fail(unwanted_cascade(reference)); });
    }
    session.queue((table.truncates ? "TRUNCATE " : "DELETE FROM ") + sql_name);
}

}  // namespace tailrace::apply
