// For a system whose own capture process writes committed changes into a table for each source table.
//
// The stream goes by windows of commits. Each table's part of a window is read into a spool. Only if the catalog is
// then still as it was, and clean-up has not reached the window, are the spools merged into commit order and passed on.
//
// The capture process lags the log, so `now` is found by writing a marker, and waiting for it to come through.
#pragma once

#include "connectors/polled/clock.hpp"
#include "connectors/polled/server.hpp"
#include "model/spool.hpp"

namespace tailrace::polled {

/// Where a change stands among those of all tables.
struct Place {
    Mark commit = 0;
    uint64_t command = 0;
    Mark sequence = 0;

    auto operator<=>(const Place&) const = default;
};

/// One table's part of a window, in order.
class TableChanges {
public:
    TableChanges(TablePtr table, SpillFile& file) : table_(std::move(table)), spool_(file) {}

    void add(const Place& place, const Change& change);
    /// The change there cannot be read. That is thrown in its turn, so that all before it is committed.
    void fail(const Place& place, const Error& error);
    [[nodiscard]] bool has_failed() const { return failure_.has_value(); }

    /// Moves to the next change, if there is one.
    bool next();
    [[nodiscard]] const Place& place() const { return place_; }
    void send(ChangeSink& sink) const;

private:
    TablePtr table_;
    RecordSpool spool_;
    ByteWriter record_;
    std::optional<std::pair<Place, Error>> failure_;
    uint64_t offset_ = 0;
    Place place_;
    std::optional<Change> change_;
};

/// A change table, and the source table that it is of.
struct ChangeTable {
    TableName source;
    uint64_t source_id = 0;
    uint64_t id = 0;
    TableName name;
    /// It has every change after this; none while it is not being written.
    std::optional<Mark> whole_after;
    /// Changes with the definition of either table.
    std::string stamp;
};

/// A definition's `relations` are the halves of its table's id, and of that of the change table it was made for.
inline std::vector<uint32_t> relations_of(uint64_t source_id, uint64_t change_id) {
    return {static_cast<uint32_t>(source_id >> 32), static_cast<uint32_t>(source_id),
            static_cast<uint32_t>(change_id >> 32), static_cast<uint32_t>(change_id)};
}
inline uint64_t source_id_of(const TableSchema& table) {
    return (uint64_t{table.relations.at(0)} << 32) | table.relations.at(1);
}
inline uint64_t change_id_of(const TableSchema& table) {
    return (uint64_t{table.relations.at(2)} << 32) | table.relations.at(3);
}

class ChangeTableServer : public Server {
public:
    using Server::Server;

    Point now() final { return await_marker(write_marker()); }

protected:
    /// Each source table's change tables, oldest first.
    using Survey = std::map<uint64_t, std::vector<ChangeTable>>;

    virtual std::vector<ChangeTable> list_change_tables() = 0;
    /// All that committed up to here is in the change tables.
    virtual Mark captured() = 0;
    /// Rows of mark and time in UTC, in order: at most `limit` of those in (after, last].
    virtual Rows commits(Mark after, Mark last, uint64_t limit) = 0;
    /// Brings a table in line with the catalog, whose stamp has changed. It has `change_tables`.
    virtual void review(Feed& feed, Followed& followed, std::span<const ChangeTable> change_tables) = 0;
    /// Looks for changes to the followed tables that leave no rows in their change tables.
    virtual void inspect(Feed& /*feed*/, const Survey& /*survey*/) {}
    virtual void read(const Followed& followed, const ChangeTable& table, Mark after, Mark last,
                      TableChanges& changes) = 0;
    /// Commits a change that only we look for, and returns its token.
    virtual int64_t write_marker() = 0;
    /// The mark of that commit, once it is captured.
    virtual std::optional<Mark> find_marker(int64_t token) = 0;
    /// What to do about a capture process that stands still.
    [[nodiscard]] virtual std::string how_to_capture() const = 0;

    Point await_marker(int64_t token);
    Survey survey();
    /// The one that a definition was made for, or null.
    static const ChangeTable* change_table_of(const TableSchema& table, const Survey& survey);

    Mark earliest() final;
    Mark first_mark(const TableSchema& table, Mark mark) override;

private:
    void follow(Feed& feed, const std::string& spill_folder) final;
    void compare(Feed& feed, const TableName& name, const Survey& survey);
    void require_whole(Feed& feed, const Survey& survey);
    bool is_unchanged(Feed& feed, const Survey& before);
    void pass_window(Feed& feed, const Survey& survey, Mark last, SpillFile& file, CommitClock& clock);
};

}  // namespace tailrace::polled
