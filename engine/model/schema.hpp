#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/value.hpp"

namespace tailrace {

/// Stored by number in the trail and in targets: only append. model/value.hpp gives each kind's value form.
enum class TypeKind : uint8_t {
    boolean,
    integer,
    year,
    bit,
    decimal,
    float32,
    float64,
    text,
    binary,
    enumeration,
    set,
    json,
    uuid,
    date,
    datetime,
    timestamp,
    duration,
    geometry,
    vector,
};

/// A type that is an object of the source's, and that a target of the same system must have too.
struct UserType {
    /// Qualified and quoted, as SQL.
    std::string name;
    std::string schema;
    /// The statement that makes it; for an enumeration, with no labels.
    std::string create;
    std::vector<std::string> labels;
    /// Each label with the id that rows hold for it, since a name can pass from one to another.
    std::vector<std::string> numbered_labels;

    bool operator==(const UserType&) const = default;
};

struct ColumnType {
    TypeKind kind = TypeKind::text;
    /// Integer and Bit: bits. Decimal: digits. Text: most characters. Binary: most bytes. Vector: dimensions.
    /// 0 is no stated limit.
    uint64_t size = 0;
    /// Digits after the point, of a decimal or of seconds.
    uint32_t scale = 0;
    bool is_unsigned = false;
    bool fixed_length = false;
    std::vector<std::string> labels;
    /// The source's names, always resolved for text.
    std::string charset;
    std::string collation;
    /// The system that declared the type ("mysql", "mariadb", "postgresql") and its own spelling without character
    /// set, such as "mediumint unsigned", so that a target of the same system keeps it. Empty for a script's type.
    std::string system;
    std::string native;
    /// The number by which the source's log names the type, where it does.
    uint64_t native_id = 0;
    /// The types that `native` is made of, each after its own parts.
    std::vector<UserType> user_types;

    bool operator==(const ColumnType&) const = default;
};

struct ColumnDefault {
    enum class Kind : uint8_t { none, literal, current_time, expression };
    Kind kind = Kind::none;
    /// A literal as one encoded value, or an expression in the source's SQL.
    std::string text;

    bool operator==(const ColumnDefault&) const = default;
};

struct Column {
    /// Stays the same when the column is renamed, retyped or moved.
    uint32_t id = 0;
    std::string name;
    ColumnType type;
    bool nullable = true;
    ColumnDefault default_value;
    bool auto_increment = false;
    bool invisible = false;
    enum class Generated : uint8_t { no, stored, on_read };
    Generated generated = Generated::no;
    /// Generated, and never in the log: a target must compute it, by the expression in `default_value` if it is there.
    bool unlogged = false;

    bool operator==(const Column&) const = default;
};

struct IndexPart {
    /// Empty for an expression.
    std::string column;
    /// Only this many leading characters are indexed; 0 is all.
    uint32_t prefix = 0;
    bool descending = false;

    bool operator==(const IndexPart&) const = default;
};

struct Index {
    enum class Kind : uint8_t { primary, unique, plain, fulltext, spatial };
    std::string name;
    Kind kind = Kind::plain;
    std::vector<IndexPart> parts;
    /// MariaDB enforces a long unique index through a hidden hash column, which its log includes.
    bool hashed = false;

    [[nodiscard]] bool unique() const { return kind == Kind::primary || kind == Kind::unique; }
    bool operator==(const Index&) const = default;
};

struct TableName {
    /// MySQL's database. At a target, empty means the default one.
    std::string schema;
    std::string table;

    /// For messages: schema.table, unquoted.
    [[nodiscard]] std::string text() const { return schema.empty() ? table : schema + "." + table; }
    auto operator<=>(const TableName&) const = default;
};

struct ForeignKey {
    enum class Action : uint8_t { none, cascade, set_null };
    std::string name;
    std::vector<std::string> columns;
    TableName parent;
    std::vector<std::string> parent_columns;
    Action on_delete = Action::none;
    Action on_update = Action::none;
    /// The source logs what the actions do as ordinary changes.
    bool logged = false;

    /// Whether it changes rows behind the log's back.
    [[nodiscard]] bool cascades() const { return !logged && (on_delete != Action::none || on_update != Action::none); }
    bool operator==(const ForeignKey&) const = default;
};

/// What a catalog says of a table's storage, for a source whose log does not show every rewrite of the rows.
struct StorageStamp {
    /// One changes whenever the table's files do, or one is attached; the other, with any column. 0 is not known.
    uint64_t files = 0;
    uint64_t columns = 0;
    /// Names the spell for which rewrites have been put into the log; 0 while they are not.
    uint64_t watch = 0;
    /// For each of the user's publications of the table: a word that is new at each joining or setting, and its name.
    std::vector<std::string> memberships;

    bool operator==(const StorageStamp&) const = default;
};

struct TableSchema {
    TableName name;
    std::vector<Column> columns;
    std::vector<Index> indexes;
    std::vector<ForeignKey> foreign_keys;
    /// The source's default for new text columns, and its storage engine; that of PostgreSQL is "postgresql".
    std::string collation;
    std::string engine;
    /// For a table that keeps its old rows (MariaDB's system versioning), the column that says until when a row held.
    /// It is not among `columns` if the server hides it. Only current rows are replicated.
    std::string row_end;
    /// The unique index by which the log names rows, where the source lets that be other than the primary key.
    std::string identity;
    /// The numbers by which the log names the table and then its partitions, where they last.
    std::vector<uint32_t> relations;
    StorageStamp stamp;

    /// Exact match.
    [[nodiscard]] std::optional<size_t> find_column(std::string_view column) const;
    /// The `identity`, else the primary key, else the first unique index over columns that are NOT NULL, else null.
    [[nodiscard]] const Index* identifying_index() const;
    bool operator==(const TableSchema&) const = default;
};

/// One version of a table. It is never changed, so the pointer identifies the version.
using TablePtr = std::shared_ptr<const TableSchema>;

/// The end of a remedy that needs a new copy of a table. The pipeline turns it into the command that makes one.
inline std::string copy_again(const TableName& table) { return "copy the table again: " + table.text(); }

/// Whether it is NaN, infinite, or a date outside the years 1 to 9999: what few systems but PostgreSQL can hold.
bool is_out_of_range(TypeKind kind, const Value& value);

/// For messages: "id=7, name='x'", over the given columns or, with none given, all.
std::string describe_row(const TableSchema& table, RowView row, std::span<const size_t> columns = {});

}  // namespace tailrace
