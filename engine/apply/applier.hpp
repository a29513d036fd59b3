#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "apply/attached.hpp"
#include "apply/batch.hpp"
#include "apply/conflicts/referee.hpp"
#include "apply/eager_session.hpp"
#include "apply/planner.hpp"
#include "apply/recovery_tables.hpp"
#include "apply/relaxer.hpp"
#include "apply/row_change.hpp"

namespace tailrace::apply {

/// The transactions of one writer, on one session. See Target for what the calls mean.
class Applier {
public:
    Applier(const Dialect& dialect, Session& session, RecoveryTables& recovery, const History& history,
            size_t batch_size);

    void attach(std::span<const TargetTablePtr> tables);
    void begin(const Begin& begin);
    void apply(const TargetTablePtr& table, const Change& change);
    void cascade(const TargetTablePtr& child, const Cascade& cascade, std::span<const TableName> except);
    /// Whether a cascade that comes now would follow a change that has been sent, and that a conflict rule discarded.
    [[nodiscard]] bool is_overruled(const ForeignKey& constraint) const {
        return batch_.entries().empty() && overruled_ == constraint.parent;
    }
    void truncate(const TargetTablePtr& table);
    /// Runs `write`, which queues changes to our own tables, in the transaction.
    void write_own(const std::function<void()>& write);
    void execute(std::span<const std::string> pieces, std::span<const Value> values);
    /// Sends the changes so far, and lets go of a table that is about to be edited.
    void release(const TargetTable& table);
    /// Sends the changes so far, so that the session can be used on the table in their transaction.
    const BoundTable& settled(const TargetTablePtr& table);
    /// Sends the changes so far.
    void flush();
    [[nodiscard]] const Attached& tables() const { return tables_; }
    [[nodiscard]] bool in_transaction() const { return in_transaction_; }
    /// Sends the changes so far if some are on their way: the session can then be used for other work.
    void free_session() {
        if (head_start_) flush();
    }
    /// For merges.
    void gather_up_to(size_t size);
    void open_transaction();
    /// The target has committed by itself, as some do at DDL.
    void note_implicit_commit() { in_transaction_ = false; }
    /// See ExistingSchema.
    void suspend_constraints(const Writer& writer, std::span<const TableName> tables);
    std::vector<Finding> restore_constraints(const Writer& writer);
    [[nodiscard]] bool has_full_batch() const {
        // A transaction's mark has the highest version in it, so no later one may join it.
        return (is_nearly_full() && (gathers_ || !prefers_few_commits_)) ||
               (in_transaction_ && referee_.keeps_versions());
    }
    Referee& referee() { return referee_; }
    void commit(const Position& position);

private:
    using Entries = std::span<const Batch::Entry>;

    /// Rules that read the target first hold its rows, and the outcome, beside every batch.
    [[nodiscard]] size_t room() const {
        return std::max<size_t>(has_rules_ && referee_.reads_first() ? batch_size_ / 2 : batch_size_, 1);
    }
    /// Needs an empty batch.
    const BoundTable& add_table(std::unique_ptr<BoundTable> table);
    const BoundTable& bound(const TargetTablePtr& table);
    [[nodiscard]] bool is_nearly_full() const { return batch_.footprint() >= room() - (room() / 8); }
    [[nodiscard]] bool wants_head_start() const;
    void give_head_start();
    /// Opens the transaction, or a savepoint in it, and says whether it was the latter.
    bool open_attempt();
    void evaluate_expressions(Entries entries);
    /// Applies the batch and commits it in one round trip, or else does nothing.
    bool commit_at_once(const Position& position);
    void commit_in_steps(const Position& position);
    /// Applies `entries` up to the one that cannot be, and throws for that.
    void send(Entries entries);
    /// Applies all of `entries`, and moves the recovery row if a position is given; or else does nothing.
    std::optional<Failure> attempt(Entries entries, const Position* position = nullptr,
                                   LinkedOrder order = LinkedOrder::sets);
    /// One try of that; without `care`, nothing is looked for.
    std::optional<Failure> try_once(Entries entries, const Position* position, LinkedOrder order,
                                    std::optional<Referee::Care> care);
    /// Applies one step that has failed by itself, if the conflict rules allow.
    std::optional<Failure> settle_alone(Entries entries, Failure failure);
    /// Applies `entries`, of which an attempt has failed, up to the one that cannot be.
    void narrow_down(Entries entries, Failure failure);

    const Dialect& dialect_;
    Session& session_;
    EagerSession* eager_ = dynamic_cast<EagerSession*>(&session_);
    RecoveryTables& recovery_;
    const History& history_;
    size_t batch_size_;
    Attached tables_{recovery_.writer()};
    Relaxer relaxer_{session_, tables_};
    Batch batch_;
    Shortener shortener_;
    Referee referee_{{dialect_, session_, recovery_, history_, tables_, batch_, [this] { open_transaction(); }}};
    bool in_transaction_ = false;
    /// Commits to make in steps, since one at once has failed.
    size_t wary_commits_ = 0;
    bool has_rules_ = false;
    /// The table of the last change that was sent, if its cascades are to be left out.
    std::optional<TableName> overruled_;
    /// The first entries of the batch, which are queued but not yet judged: the start of its first attempt.
    struct HeadStart {
        size_t count = 0;
        bool nested = false;
    };
    std::optional<HeadStart> head_start_;
    bool prefers_few_commits_ = dialect_.traits().prefers_few_commits;
    bool gathers_ = false;
    std::chrono::steady_clock::time_point gathering_since_;
};

/// Throws Error if the child has no such constraint.
const ForeignKey& constraint_of(const TargetTable& child, const Cascade& cascade);

}  // namespace tailrace::apply
