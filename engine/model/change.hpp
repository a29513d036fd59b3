#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/schema.hpp"

namespace tailrace {

/// A place in a source's history, as printable text that only its connector understands. Compare with History.
using Position = std::string;

/// Orders and shows the positions of one kind of source. It needs no connection, and is safe on any thread.
class History {
public:
    virtual ~History() = default;
    /// Whether all that is committed at `inner` is committed at `outer`. Between unrelated histories, neither
    /// contains the other. `inner` may be a Begin::position: then, whether `outer` includes that transaction.
    [[nodiscard]] virtual bool contains(std::string_view outer, std::string_view inner) const = 0;
    /// The short form that users see and can type, such as binlog.000042:1887.
    [[nodiscard]] virtual std::string describe(std::string_view position) const = 0;
    /// The name of the hold (see LogKeeper) that keeps the log from here on; empty if there is none.
    [[nodiscard]] virtual std::string hold_of(std::string_view /*position*/) const { return {}; }
    /// Whether so much log lies between two positions that moving on is worth a write, with nothing to apply.
    [[nodiscard]] virtual bool is_far(std::string_view /*from*/, std::string_view /*to*/) const { return true; }
};

struct Begin {
    /// Identifies this transaction to History. Nothing can resume from it.
    std::string_view position;
    /// The source's own name for the transaction, such as a GTID; may be empty.
    std::string_view id;
    /// Commit time at the source, in microseconds since 1970 UTC.
    int64_t time = 0;
    /// The sites that the transaction has passed through (see model/origin.hpp). From a source it is empty when an
    /// application wrote it there; a target gets it with the source's own site at the end.
    std::string_view origin;
    /// Commit time at the first of those sites, if there is one.
    int64_t origin_time = 0;
    /// The target's own site. Only a target gets it, and only one that can be a source.
    std::string_view destination;
};

enum class Op : uint8_t { insert, update, remove };

struct Change {
    Op op = Op::insert;
    RowView before;
    RowView after;
    /// The source ran it with foreign keys off, so nothing cascaded from it.
    bool unchecked = false;
};

/// What a foreign key did to a child table without the source logging it. It follows the parent's change.
struct Cascade {
    std::string_view constraint;
    /// The values of the constraint's parent columns. `new_key` is empty when the parent row was deleted.
    RowView old_key;
    RowView new_key;
};

/// A statement that changed a table's definition, or changed its rows wholesale without logging them.
struct Ddl {
    enum class Effect : uint8_t {
        created,  ///< The name came into being, by CREATE or by a rename.
        altered,
        dropped,  ///< The name is gone, by DROP or by a rename.
        /// Another table's statement changed what this one's foreign keys refer to. Its columns and rows are the same.
        references_changed,
        /// No statement at all: only the definition's `relations` or `stamp` are new.
        noted,
    };
    Effect effect = Effect::altered;
    /// Empty for a statement about other objects, which only a stream of everything reports.
    TableName table;
    /// The definition from here on; null when it is gone or not known.
    TablePtr after;
    std::string statement;
    /// For `created`: the name that the table had, whose `dropped` came just before.
    std::optional<TableName> renamed_from;
    /// For `altered`: rows may have come, gone or changed, in a way that the definitions do not tell.
    bool rows_changed = false;
    /// For `altered`: the definition that `after` shares its column ids with, where those do not last for ever.
    TablePtr before;

    [[nodiscard]] bool changes_table() const { return effect != Effect::references_changed && effect != Effect::noted; }
};

/// A write whose rows the log does not give us. Whoever replicates one of the tables cannot pass it.
struct Obstacle {
    enum class Kind : uint8_t { statement, unreadable };
    Kind kind = Kind::statement;
    /// Empty when it may have changed any table.
    std::vector<TableName> tables;
    /// The statement, or the reason why the rows cannot be read.
    std::string text;
    /// How to keep it from happening again.
    std::string remedy;
};

/// Receives a source's transactions in commit order. Views last until the call returns.
///
/// Everything comes between `begin` and `commit` or `abort`. A transaction with nothing in it only moves the position.
class ChangeSink {
public:
    virtual ~ChangeSink() = default;

    virtual void begin(const Begin& begin) = 0;
    virtual void change(const TablePtr& table, const Change& change) = 0;
    virtual void cascade(const TablePtr& child, const Cascade& cascade) = 0;
    virtual void truncate(const TableName& table) = 0;
    virtual void ddl(const Ddl& ddl) = 0;
    virtual void obstacle(const Obstacle& obstacle) = 0;
    /// A stream can resume from `position`, with the next transaction.
    virtual void commit(std::string_view position) = 0;

    /// Only a source calls these three: what is read back from the trail is committed.
    virtual void abort() {}
    virtual uint64_t savepoint() { return 0; }
    virtual void roll_back_to(uint64_t /*savepoint*/) {}

    /// Nothing more has arrived, and the caller is about to wait: pass on what is buffered.
    virtual void idle() {}
};

/// For a sink that takes only some kinds of record.
class IgnoringSink : public ChangeSink {
public:
    void begin(const Begin& /*begin*/) override {}
    void change(const TablePtr& /*table*/, const Change& /*change*/) override {}
    void cascade(const TablePtr& /*child*/, const Cascade& /*cascade*/) override {}
    void truncate(const TableName& /*table*/) override {}
    void ddl(const Ddl& /*ddl*/) override {}
    void obstacle(const Obstacle& /*obstacle*/) override {}
    void commit(std::string_view /*position*/) override {}
};

}  // namespace tailrace
