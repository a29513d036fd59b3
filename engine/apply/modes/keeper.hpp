// Stands between a SQL target's callers, to whom every table is a mirror, and its applier, to which every table is
// what the target has. All that a mode writes is in the applier's transaction, and so is written exactly once.
#pragma once

#include <chrono>
#include <map>
#include <optional>

#include "apply/applier.hpp"
#include "apply/cascader.hpp"
#include "apply/modes/rows.hpp"
#include "apply/modes/tables.hpp"

namespace tailrace::apply {

/// See Target, SchemaEditor, ResumableEditor and ModalTarget for what the calls mean.
class Keeper {
public:
    /// All of these must outlive it.
    struct Parts {
        const Dialect& dialect;
        Session& session;
        Applier& applier;
        RecoveryTables& recovery;
        const History& history;
        const Writer& writer;
    };
    Keeper(Parts parts, size_t merge_size, std::chrono::milliseconds merge_interval);

    [[nodiscard]] ModeTables& tables() { return tables_; }

    void attach(std::span<const TargetTablePtr> tables);
    void begin(const Begin& begin);
    void apply(const TargetTablePtr& table, const Change& change);
    void cascade(const TargetTablePtr& child, const Cascade& cascade, std::span<const TableName> except);
    void truncate(const TargetTablePtr& table);
    void release(const TargetTable& table);
    void commit(const Position& position);
    /// A merge is not due yet.
    [[nodiscard]] bool is_gathering() const;

    /// See ModeTables for `shapes`.
    [[nodiscard]] bool alter(const Alteration& alteration, std::string_view shapes = {});
    [[nodiscard]] bool note_shapes(const Alteration& alteration);
    [[nodiscard]] bool resume(const Alteration& alteration);
    TargetTablePtr stage(const Reshaping& reshaping);
    void replace_rows(const Reshaping& reshaping, const TargetTable& staged, bool reshape);
    void note_copy(const TargetTablePtr& table, const Position& point);

private:
    struct Kept {
        TargetTablePtr table;
        const Mode* mode = nullptr;
        /// What the applier is given; null where there is only an audit table.
        TargetTablePtr written;
        bool merges = false;
        std::optional<AuditRows> audit;
        /// The last one in the audit table, once it has been asked.
        std::optional<int64_t> seq;
        std::string clock_key;
    };
    /// The time of a history's latest version.
    struct Clock {
        int64_t time = 0;
        std::string text;
        uint64_t transaction = 0;
        bool has_moved = false;
    };
    struct Link {
        Kept* child;
        const ForeignKey* constraint;
    };

    Kept& add(const TargetTablePtr& table, TableName staging);
    Kept& find(const TargetTablePtr& table);
    void forget(const TargetTable& table);

    /// Of the source transaction.
    const AuditFacts& facts();
    int64_t next_seq(Kept& kept);
    void record(Kept& kept, std::string_view op, RowView before, RowView after);
    static std::string clock_key(const TableName& table);
    Clock& clock(const std::string& key);
    /// When the source transaction's changes to the table count as made.
    const std::string& time_for(const Kept& kept);
    void save_clocks();
    /// The UPDATE that ends the current rows of which `condition` is true.
    [[nodiscard]] std::string end_rows(const Mode& mode, const BoundTable& table, const std::string& time,
                                       const std::string& condition) const;
    void run(const std::string& sql, const BoundTable& table);

    // In keeper_cascades.cpp.
    [[nodiscard]] std::vector<Link> links_from(const Kept& parent, std::span<const TableName> except);
    [[nodiscard]] bool needs_each_row(Kept& child);
    void expand(Link link, std::vector<KeyChange> keys, std::span<const TableName> except, size_t depth);
    void change_children(Link link, std::span<const KeyChange> keys, bool deletes, std::span<const TableName> except,
                         size_t depth);

    // In keeper_copies.cpp.
    void take_differences(const TargetTablePtr& table, const TargetTable& staged);

    const Dialect& dialect_;
    Session& session_;
    Applier& applier_;
    RecoveryTables& recovery_;
    const History& history_;
    const Writer& writer_;
    ModeTables tables_;
    size_t merge_size_;
    std::chrono::milliseconds merge_interval_;

    std::map<const TargetTable*, Kept> kept_;
    std::map<std::pair<TableName, TableName>, const TargetTable*> by_names_;
    std::map<const Kept*, bool> needs_each_row_;
    std::optional<std::map<std::string, Clock>> clocks_;
    Widener widener_;

    uint64_t transaction_ = 0;
    std::string position_;
    int64_t time_ = 0;
    /// `time_`, and a microsecond for each earlier transaction of the same instant.
    int64_t tick_ = 0;
    AuditFacts facts_;
    bool has_facts_ = false;

    bool has_merged_changes_ = false;
    std::chrono::steady_clock::time_point next_merge_;

    /// Of the copies that are under way, by table: when each began, and once it is whole, where it is.
    std::map<TableName, int64_t> copy_times_;
    std::map<TableName, TargetTablePtr> whole_copies_;
};

/// Gives the rows of a copy the columns of their tables' modes.
std::unique_ptr<Loader> with_modes(std::unique_ptr<Loader> loader, const History& history, const Writer& writer);

}  // namespace tailrace::apply
