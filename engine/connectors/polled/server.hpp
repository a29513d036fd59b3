#pragma once

#include <chrono>

#include "connectors/polled/feed.hpp"
#include "connectors/polled/snapshot.hpp"
#include "sync/cutover.hpp"

namespace tailrace::polled {

/// The part of a Source that is the same for all the systems that are read through ODBC.
class Server : public Source, public SourceInventory {
public:
    Server(Endpoint endpoint, const Notation& notation);

    std::vector<Finding> check(std::span<const TableName> tables) final;
    void execute(const std::string& statement) override { database().run(statement); }
    void interrupt_on(const std::stop_token& stop) final { stop_ = stop; }
    std::vector<TableName> list_tables() final;
    Position locate(std::string_view point) final;
    std::vector<Definition> definitions_at(const Position& position, std::span<const TableName> tables) final;
    std::vector<Definition> current_definitions(std::span<const TableName> tables) final;
    [[nodiscard]] bool has_rows() const final { return true; }
    std::unique_ptr<Snapshot> open_snapshot(std::span<const TableName> tables, size_t readers) final;
    size_t find_range(const TableSchema& table, const Split& split, const Value& value) final;
    void stream(const StreamRequest& request, ChangeSink& sink, std::stop_token stop) final;

    std::vector<Counter> counters(std::span<const TablePtr> tables) final;
    std::vector<Leftover> leftovers(std::span<const TablePtr> tables) final;

    // For the connector's own files.

    [[nodiscard]] const Parameters& parameters() const { return endpoint_.parameters; }
    [[nodiscard]] const ValueForms& forms() const { return forms_; }
    [[nodiscard]] std::string show(Mark mark) const { return notation_.show(mark); }
    [[nodiscard]] bool is_stopping() const { return stop_.stop_requested(); }
    /// Waits for `poll_interval`, or for a stop.
    void pause() const;
    /// Ends a round of a stream: passes on what the sink holds, and now and then makes sure that nothing leads back.
    void end_round(Feed& feed);
    /// Connects when first needed.
    Database& database();
    /// Null if there is no such table.
    virtual TablePtr describe(const TableName& name) = 0;
    /// Contains all that was committed before the call, and nothing that is committed after it has returned.
    virtual Point now() = 0;
    /// How far the clock that commits are timed by is ahead of UTC today; none if they are timed in UTC.
    virtual std::optional<int64_t> minutes_ahead() { return std::nullopt; }

protected:
    /// Queries over the whole database.
    struct Listings {
        /// Schema and name.
        std::string tables;
        /// Schema, table or sequence, column or NULL, the next value, and the step.
        std::string counters;
        /// Schema, kind, name and detail.
        std::string leftovers;
    };

    /// With the session's settings pinned.
    virtual std::unique_ptr<Database> connect() = 0;
    /// The system's own part of `check`.
    virtual std::vector<Finding> examine(std::span<const TableName> tables) = 0;
    virtual Listings listings() = 0;
    /// Which database this is, with a mark that no position is beyond. Changes nothing.
    virtual Point identify() = 0;
    /// Whether what was committed at `from`, which is of another epoch, is still part of the history.
    virtual bool survives(const Point& /*from*/) { return false; }
    /// The point just before the oldest change that is kept.
    virtual Mark earliest() = 0;
    /// The last before a time in UTC.
    virtual Mark before(int64_t time);
    /// Fills in the rest of a point whose mark a user gave. Its `restart` is the user's too, or 0.
    virtual void complete(Point& point) { point.restart = point.mark; }
    /// The first point, from `mark` on, at which the table can be followed with this definition. Throws Error.
    virtual Mark first_mark(const TableSchema& /*table*/, Mark mark) { return mark; }
    virtual FrozenTables freeze(std::span<const TableName> tables, size_t readers) = 0;
    /// Until the feed is done, or a stop is requested. Throws Error if the log from the feed's point on is not whole.
    virtual void follow(Feed& feed, const std::string& spill_folder) = 0;

    [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
    [[nodiscard]] const std::stop_token& stop() const { return stop_; }
    /// Throws Error for one that is missing.
    std::vector<TablePtr> describe_all(std::span<const TableName> names);
    /// A number that no other marker has.
    static int64_t new_token();

private:
    /// These logs do not show which transactions are ours, and what writes the database may be fed by this stream.
    std::optional<Finding> find_possible_loop();
    void refuse_possible_loop();

    Endpoint endpoint_;
    const Notation& notation_;
    ValueForms forms_;
    std::stop_token stop_;
    std::unique_ptr<Database> database_;
    /// What `earliest` last stood for.
    Position earliest_;
    std::chrono::steady_clock::time_point next_loop_search_;
};

/// A problem that these statements mend.
Finding lack(std::string message, std::vector<std::string> statements, Finding::Level level = Finding::Level::problem);

}  // namespace tailrace::polled
