// Looks at the source's catalog from beside the stream, for what the log does not show: a table that has left the
// publication, and, with no event trigger, changed and new tables and new labels.
#pragma once

#include "connectors/postgres/source/followed_tables.hpp"
#include "connectors/postgres/source/publication.hpp"

namespace tailrace::postgres {

class CatalogWatch {
public:
    /// Unless it `tends` the publication, it changes nothing.
    CatalogWatch(Server& server, Publication& publication, FollowedTables& tables, bool tends);

    /// Throws Error if the publication no longer serves. What else it finds waits for `report`.
    void look();
    /// Whether `report` may have something to say once the stream has come to `lsn`. At its end, that includes what
    /// the event trigger does not tell of, though it may have come later: nothing shows whether it did.
    [[nodiscard]] bool is_due(Lsn lsn, bool at_end) const;
    /// Within the transaction that ends at `lsn`.
    void report(Lsn lsn);
    /// Before the rows of a transaction: makes sure that the labels they may hold have been reported.
    void report_labels(Lsn commit);
    /// Takes in a message of kDefinitionPrefix, as far as the catalog bears it out: any user can write one.
    void take_claim(std::string_view content, Lsn commit);

    /// The partitioned table that a relation belongs to today, or 0.
    uint32_t root_of(uint32_t relation);

private:
    struct Sighting {
        /// All that it shows was committed before this.
        Lsn lsn = 0;
        /// Each table as it was followed, and as it was found.
        std::vector<std::pair<TablePtr, TablePtr>> changed;
        std::map<uint32_t, TableName> appeared;
    };

    void compare(const std::vector<TablePtr>& followed);

    Server& server_;
    Publication& publication_;
    FollowedTables& tables_;
    bool tends_;
    std::string signature_;
    std::optional<std::map<uint32_t, TableName>> names_;
    std::optional<Sighting> sighting_;
    /// By table: the last transaction of ours that has described it, and so holds a lock on it from there on.
    std::map<uint32_t, Lsn> claimed_in_;
    std::string labels_signature_;
    Lsn labels_known_to_ = 0;
};

}  // namespace tailrace::postgres
