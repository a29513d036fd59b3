#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/change.hpp"
#include "model/error.hpp"

namespace tailrace {

class Queries;
struct Mode;

struct ConflictPolicy;
class ConflictKeeper;

/// A table as the target is to hold it. Rows given to the target have exactly these columns.
struct TargetTable {
    /// Target names with the source's types. Its foreign keys, in target names too, are not created: they say what a
    /// Cascade does, and how it goes on into other attached tables.
    TableSchema schema;
    /// For messages.
    TableName source;

    enum class KeyKind : uint8_t {
        unique,       ///< `key` is the primary key or a unique index of `schema`.
        virtual_key,  ///< `key` only narrows the search, through a plain index: rows may share it.
        whole_row,    ///< `key` is empty, and equal rows may repeat.
    };
    KeyKind key_kind = KeyKind::whole_row;
    std::vector<size_t> key;
    /// Columns whose values, and the source's, must appear in no message.
    std::vector<size_t> secret_columns;

    /// SQL over the row's columns, which the target evaluates into `column` once each time it has written the row.
    struct Expression {
        size_t column = 0;
        std::string sql;
    };
    std::vector<Expression> expressions;
    /// See model/mode.hpp. Null for a mirror that is written in the target's usual way.
    std::shared_ptr<const Mode> mode;

    /// Null where the script has no conflict rule for it.
    std::shared_ptr<const ConflictPolicy> conflicts;
    /// What is written to it flows back to the source, by this script or by another.
    bool in_cycle = false;
    /// Other sources write it too: our rows are those that have `value` in `column`.
    struct Share {
        size_t column = 0;
        std::string value;
    };
    std::optional<Share> share;
};

using TargetTablePtr = std::shared_ptr<const TargetTable>;

/// Whose recovery row, table records and lock these are.
struct Writer {
    std::string replication;
    std::string source;
    uint32_t lane = 0;
    /// Connects to a source that is a server, which alone knows some of its collations.
    std::function<std::unique_ptr<Queries>()> ask_source;
};

/// What the target remembers of one source table.
struct TableRecord {
    /// The name of the target table, by which other writers of it are found.
    TableName target;
    /// Text that belongs to initial sync.
    std::string state;
    /// The Sync Points of the ranges copied so far, by range number. Only a Loader adds one.
    std::map<size_t, Position> copied_ranges;
};

struct Recovery {
    /// Empty until the first commit.
    Position position;
    /// By a key that initial sync chooses, of at most 255 characters.
    std::map<std::string, TableRecord> tables;
};

enum class Presence : uint8_t { missing, empty, has_rows };

/// Makes a table in the middle of a transaction, when a hook first sends a row to it.
class TableProvider {
public:
    virtual ~TableProvider() = default;

    struct Record {
        /// Saved as by Target::save_record, unless `state` is empty.
        std::string key;
        std::string state;
        /// We made the table or are about to, so it is to have its indexes.
        bool ours = false;
    };
    /// Is told what is there, and may throw.
    using Claim = std::function<Record(Presence)>;
    /// Saves the record, and then makes the table if it is missing. Neither is durable later than the table's rows.
    virtual void provide_table(const TargetTable& table, const Claim& claim) = 0;
};

/// Copies one range in one target transaction, on a connection of its own. Destroying it rolls an open one back.
class Loader : public TableProvider {
public:
    /// Records the range first, and throws TransientError if another process already has.
    virtual void begin(const std::string& record_key, size_t range, const Position& point) = 0;
    /// Rows of one table come together, unless a script routes them.
    virtual void add(const TargetTablePtr& table, RowView row) = 0;
    virtual void commit() = 0;

    enum class Indexes : uint8_t {
        all,
        /// Leaves out the unique indexes other than the table's key, which ranges of different ages may violate.
        non_unique,
    };
    /// Builds those of the table's indexes that Target::create_table left out and that do not exist yet.
    virtual void build_indexes(const TargetTable& table, Indexes which) = 0;
};

class SchemaEditor;

/// One writer's access to a target. After any exception, nothing uncommitted remains, and a new one must be opened.
class Target : public TableProvider {
public:
    // These change nothing, and need no lock.

    /// Connection, privileges and settings; that missing tables can be made, and that existing ones can take the rows.
    virtual std::vector<Finding> check(std::span<const TargetTablePtr> tables) = 0;
    /// The statements that make the tables, their indexes and our own tables.
    virtual std::vector<std::string> ddl(std::span<const TargetTablePtr> tables) = 0;
    /// Empty if we have never written here.
    virtual Recovery read_recovery() = 0;
    using Presence = tailrace::Presence;
    virtual Presence presence(const TableName& table) = 0;
    /// The longest name in bytes or characters, and whether names that differ only in case collide.
    struct NameRules {
        size_t max_length = 0;
        bool length_in_bytes = false;
        bool tables_ignore_case = false;
        bool columns_ignore_case = false;
        /// Tables from a source of this system keep their schemas.
        std::string keeps_schemas_of;
        /// A name that is too long is shortened, and not refused.
        bool shortens = false;
        /// A name cannot hold a $.
        bool lacks_dollars = false;
    };
    virtual NameRules name_rules() = 0;

    /// Takes the writer's lock until destruction, waiting `lock_timeout` for it, and makes our own tables.
    virtual void lock() = 0;
    /// The replication, if any, that now holds its lock and has a record of one of these tables from our source.
    virtual std::optional<std::string> other_writer(std::span<const TableName> tables) = 0;

    // Each of these takes effect at once, between transactions.

    /// Makes the table, and its schema if need be, without the indexes that are better built after a copy.
    virtual void create_table(const TargetTable& table) = 0;
    virtual void drop_table(const TableName& table) = 0;
    virtual void empty_table(const TableName& table) = 0;
    /// Removes the writer's rows from our own tables, and those tables if no other writer has any. It needs no lock
    /// where there are none. Returns what was removed, for messages.
    virtual std::vector<std::string> erase_writer() { return {}; }
    /// May be called from, and its result used on, any thread, while this target applies changes to other tables.
    virtual std::unique_ptr<Loader> open_loader() = 0;
    /// How many loaders can usefully work at once.
    [[nodiscard]] virtual size_t max_loaders() const = 0;

    // These make up one transaction, which `commit` ends. Work may be put off until then, so the TransactionError
    // for a conflict, or for a value that does not fit, may come from any later call.

    /// Names the tables that changes will come for, beside those attached before. Throws Error if one cannot take them.
    virtual void attach(std::span<const TargetTablePtr> tables) = 0;
    /// The source transaction that the following changes belong to.
    virtual void begin(const Begin& begin) = 0;
    /// Changes come unfolded, in source order. An absent value takes the column's default in an insert, and is left
    /// alone in an update.
    virtual void apply(const TargetTablePtr& table, const Change& change) = 0;
    /// Goes on into the attached tables that cascade from `child`, other than those in `except`.
    virtual void cascade(const TargetTablePtr& child, const Cascade& cascade, std::span<const TableName> except) = 0;
    virtual void truncate(const TargetTablePtr& table) = 0;
    /// Runs a script's statement after the changes so far. One of `values`, text or NULL, is between each two `pieces`.
    virtual void execute(std::span<const std::string> pieces, std::span<const Value> values) = 0;
    virtual SchemaEditor& editor() = 0;
    /// Null for a target that cannot settle conflicts.
    virtual ConflictKeeper* conflict_keeper() { return nullptr; }
    /// Keeps the record's copied ranges.
    virtual void save_record(const std::string& key, const TableName& target, const std::string& state) = 0;
    virtual void forget_ranges(const std::string& key) = 0;
    /// Whether it has as many changes as it sends at once, so that a commit now costs next to nothing.
    [[nodiscard]] virtual bool has_full_batch() const { return false; }
    /// Moves the recovery row to `position`, by compare-and-set, and commits durably.
    virtual void commit(const Position& position) = 0;
};

}  // namespace tailrace
