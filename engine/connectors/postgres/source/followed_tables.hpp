// Keeps each followed table's definition in step with the log, and decodes its rows.
//
// Definitions come from the event trigger, in order with the rows. Two things stand in where it is missing: each
// Relation message is compared with the definition, and so is the catalog, now and then. What they find came at an
// unknown moment and by an unknown statement, so unless the rows cannot have changed, the table is given up as `lost`.
// A definition that another reader brings from its later copy is compared in the same way.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "connectors/postgres/source/definitions.hpp"
#include "connectors/postgres/source/event_trigger.hpp"
#include "connectors/postgres/source/row_layout.hpp"
#include "model/source.hpp"

namespace tailrace::postgres {

class FollowedTables {
public:
    /// `root_of` gives the partitioned table that a relation belongs to today, or 0.
    FollowedTables(std::span<const CapturedTable> tables, ChangeSink& sink, std::function<uint32_t(uint32_t)> root_of,
                   bool publishes_new_partitions);

    /// As `with_added_columns`. Without it, an unseen change of columns gives the table up.
    std::function<std::optional<Description>(const TableSchema&, const pgoutput::Relation*)> find_added_columns;

    /// Whether the event trigger's records come in this stream.
    bool hears_trigger = false;
    std::string publication;

    /// Takes up the tables whose definitions hold for a transaction that commits at `lsn`.
    void advance_to(Lsn lsn);
    /// Where the next definition takes effect.
    [[nodiscard]] Lsn next_arrival() const;
    /// Whether one has replaced another that differs from it, which the older one's readers are yet to be told.
    [[nodiscard]] bool has_replacements() const { return !replacements_.empty(); }
    void report_replacements();
    void describe(pgoutput::Relation relation);
    void change(const pgoutput::RowChange& change);
    void truncate(std::span<const uint32_t> relations);
    void take_event(const SchemaEvent& event);
    /// Whether the rows may have changed between two definitions, with nothing of that in the log.
    [[nodiscard]] bool hides_rewrite(const TableSchema& before, const TableSchema& after) const;
    /// An event of the kind `table`, whose description has been read.
    /// Unless it `is_ours`, one that hides a rewrite is passed over, and left for the catalog to show. Returns whether
    /// it was taken.
    bool take_description(Description description, const SchemaEvent& event, bool is_ours = false);
    [[nodiscard]] bool is_event_relation(uint32_t relation) const;

    /// Null unless that is a followed table's own oid.
    TablePtr table_of(uint32_t oid);
    /// Those that are followed now.
    [[nodiscard]] std::vector<TablePtr> current() const;
    /// Those that will be.
    [[nodiscard]] std::vector<TablePtr> coming() const;
    [[nodiscard]] bool has_enumerations() const { return has_enumerations_; }

    /// Reports that a table has come into being, unless it is followed or that has been said.
    void report_new(uint32_t oid, const TableName& name, std::string_view statement = {});
    /// Takes in what the catalog said of a table, unless it has changed since it was `known`. Null: it is gone.
    void reconcile(const TablePtr& known, const TablePtr& found);
    /// Takes in the labels that have been added to the table's enumerations.
    void add_labels(const TablePtr& found);

private:
    struct Followed {
        TablePtr table;
        /// Column ids.
        std::set<uint32_t> unwanted;
        bool wants_later_columns = true;
        bool rewritten = false;
    };
    struct Described {
        pgoutput::Relation relation;
        /// The `version_` for which the rest holds.
        uint64_t version = 0;
        /// None if its rows are of no concern.
        std::optional<RowLayout> layout;
    };

    Followed* find(uint32_t relation);
    void bind(Described& described);
    void index();
    bool take_added_columns(Followed& followed, const pgoutput::Relation* logged);
    void take_definition(Followed& followed, const Description& description, const SchemaEvent& event);
    void alter(Followed& followed, TablePtr after, bool rows_changed, std::string_view statement);
    void lose(const Followed& followed, Ddl::Effect effect, std::string_view statement);

    ChangeSink& sink_;
    std::function<uint32_t(uint32_t)> root_of_;
    bool publishes_new_partitions_;
    std::multimap<Lsn, CapturedTable> coming_;
    /// By the table's own oid.
    std::map<uint32_t, Followed> followed_;
    std::vector<std::pair<TablePtr, TablePtr>> replacements_;
    std::unordered_map<uint32_t, uint32_t> roots_;
    std::unordered_map<uint32_t, Described> described_;
    std::set<std::pair<uint32_t, TableName>> reported_;
    uint64_t version_ = 1;
    bool has_enumerations_ = false;
    RowLayout::Buffers buffers_;
};

}  // namespace tailrace::postgres
