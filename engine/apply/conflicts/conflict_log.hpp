#pragma once

#include "apply/conflicts/keeper.hpp"
#include "apply/dialect.hpp"
#include "model/conflicts.hpp"

namespace tailrace::apply {

/// One writer's rows of tailrace_conflicts.
class ConflictLog {
public:
    ConflictLog(const Dialect& dialect, Session& session, Writer writer)
        : dialect_(dialect), session_(session), writer_(std::move(writer)) {}

    static TargetTablePtr definition(const Dialect& dialect);
    /// All but what was decided. `position` is the transaction's, as users see it.
    static ConflictRecord describe(const Conflict& conflict, Values result, std::string position);

    /// Makes the table if it is missing. Between transactions.
    void prepare(bool has_other_lanes);
    /// Queues the records, and numbers them.
    void add(std::span<ConflictRecord> records);
    /// See ConflictKeeper.
    ConflictPage read(const ConflictFilter& filter);
    /// Between transactions. Returns what was removed, for messages.
    std::vector<std::string> erase();

private:
    [[nodiscard]] std::string own_rows() const;

    const Dialect& dialect_;
    Session& session_;
    Writer writer_;
    std::unique_ptr<BoundTable> table_;
    int64_t last_number_ = 0;
    /// Lanes stay apart by taking only the numbers that leave their own as a remainder.
    int64_t stride_ = 1;
};

}  // namespace tailrace::apply
