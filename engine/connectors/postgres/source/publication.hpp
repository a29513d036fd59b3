#pragma once

#include "connectors/postgres/source/server.hpp"
#include "model/source.hpp"

namespace tailrace::postgres {

/// The publication that a slot is read through: our own, which has the slot's name, or the one that the endpoint names.
///
/// Our own has a comment that lists the memberships that we made. A table that was taken out and put back has another,
/// which is how we know that changes to it are missing.
class Publication {
public:
    Publication(Server& server, const std::string& slot);

    [[nodiscard]] const std::string& name() const { return name_; }

    /// Whether a partitioned table can be a member, and so brings its later partitions in.
    bool covers_partitions();

    void create();
    /// Returns once every later change to the tables will be published.
    void add(std::span<const TablePtr> tables);
    /// Takes out all other tables, but those that are in use just now.
    void keep_only(std::span<const TablePtr> tables);
    /// Throws Error if a table that still exists is not published in full, or was not for a time.
    void require(std::span<const TablePtr> tables);
    /// The source refuses to update a published table that has no replica identity. So a member of our own that has
    /// lost its key, or a new partition with none, gets FULL.
    void keep_members_writable();
    /// Whether the event trigger's records come through it.
    bool carries_schema_changes();
    bool drop();

private:
    /// The oids by which the tables are members.
    std::vector<uint32_t> members_for(std::span<const TablePtr> tables);
    void record_members(std::span<const uint32_t> members);

    Server& server_;
    bool ours_;
    std::string name_;
};

/// A query for the relations `c` that hold rows, have no replica identity, and are in a publication of ours, `p`.
/// Each row is the statement that gives it one. More conditions may follow.
extern const char* const kUnwritableMembers;

/// The endpoint's `publication`; empty if we make our own.
std::string chosen_publication(const Endpoint& endpoint);

}  // namespace tailrace::postgres
