#include "connectors/postgres/source/publication.hpp"

#include <algorithm>

#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/source/definitions.hpp"
#include "model/log.hpp"

namespace tailrace::postgres {
namespace {

/// Before this, only its partitions can be published, each by itself.
constexpr int kPublishesPartitioned = 130000;
/// From this on, a table whose replica identity has an unpublished generated column cannot be updated.
constexpr int kPublishesGenerated = 180000;

// The memberships that the comment on the publication $1 vouches for. As a set, it is read and hashed only once.
constexpr const char* kVouchedFor = R"(
    (SELECT unnest(string_to_array(obj_description(oid, 'pg_publication'), ' ')) FROM pg_publication WHERE pubname = $1))";

// For each table: its name, whether it is a member, and whether by our doing.
constexpr const char* kMembership = R"(
    SELECT c.oid::regclass, r.oid IS NOT NULL, r.oid::text IN {}
    FROM pg_class c JOIN pg_publication p ON pubname = $1
    LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = c.oid
    WHERE c.oid = ANY ($2::oid[]) AND (c.relkind = 'r' OR current_setting('server_version_num')::int >= 130000))";

// The view has the partitions, and columns only from version 15 on.
constexpr const char* kUnpublished = R"(
    SELECT c.oid FROM pg_class c WHERE c.oid = ANY ($2::oid[]) AND c.relkind = 'r' AND c.oid NOT IN (
        SELECT t.oid FROM pg_publication_tables JOIN pg_namespace n ON nspname = schemaname
        JOIN pg_class t ON relname = tablename AND relnamespace = n.oid WHERE pubname = $1
        EXCEPT ALL
        SELECT coalesce(relid, prrelid) FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
        LEFT JOIN pg_partition_tree(prrelid) ON true
        WHERE pubname = $1 AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL))";

constexpr const char* kNotOursToVouch = R"(
    SELECT prrelid FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
    WHERE pubname = $1 AND r.oid::text NOT IN {})";

// Adds the members {1} to the comment on the publication {0}.
constexpr const char* kRecordMembers = R"(DO $$
DECLARE own oid; words text[]; renewed text;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext({0}), 0);
    SELECT oid, string_to_array(obj_description(oid, 'pg_publication'), ' ') INTO own, words
    FROM pg_publication WHERE pubname = {0};
    SELECT concat('Made by Tailrace; members ', string_agg(oid::text, ' ' ORDER BY oid)) INTO renewed
    FROM pg_publication_rel WHERE prpubid = own AND (prrelid = ANY ('{1}'::oid[]) OR oid::text IN (SELECT unnest(words)));
    IF own IS NOT NULL AND renewed IS DISTINCT FROM array_to_string(words, ' ') THEN
        EXECUTE format('COMMENT ON PUBLICATION %I IS %L', {0}, renewed);
    END IF;
END $$)";

}  // namespace

const char* const kUnwritableMembers = R"(
    SELECT DISTINCT format('ALTER TABLE %s REPLICA IDENTITY FULL', c.oid::regclass)
    FROM pg_class c JOIN pg_publication_rel ON prrelid IN (c.oid, pg_partition_root(c.oid))
    JOIN pg_publication p ON p.oid = prpubid
    WHERE pubname ~ '^tailrace_[0-9a-f]+$' AND c.relkind = 'r' AND c.relreplident <> 'f' AND NOT EXISTS (
        SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate
           AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END))";

std::string chosen_publication(const Endpoint& endpoint) {
    const std::string& name = endpoint.parameters.text("publication");
    return name == "auto" ? "" : name;
}

Publication::Publication(Server& server, const std::string& slot)
    : server_(server),
      ours_(chosen_publication(server.endpoint()).empty()),
      name_(ours_ ? slot : chosen_publication(server.endpoint())) {}

bool Publication::covers_partitions() { return server_.version() >= kPublishesPartitioned; }

void Publication::create() {
    if (!ours_) return;
    server_.connection().query(
        fmt::format("CREATE PUBLICATION {}{}", quote_name(name_),
                    server_.version() >= kPublishesGenerated ? " WITH (publish_generated_columns = stored)" : ""));
}

std::vector<uint32_t> Publication::members_for(std::span<const TablePtr> tables) {
    const bool with_partitions = !covers_partitions();
    std::vector<uint32_t> oids;
    for (const TablePtr& table : tables) {
        const size_t count = with_partitions ? table->relations.size() : std::min<size_t>(table->relations.size(), 1);
        std::copy_n(table->relations.begin(), count, std::back_inserter(oids));
    }
    return oids;
}

void Publication::record_members(std::span<const uint32_t> members) {
    server_.connection().query(fmt::format(kRecordMembers, apply::enclose(name_, '\''), array_text(members)));
}

void Publication::add(std::span<const TablePtr> tables) {
    if (!ours_ || tables.empty()) return;
    Connection& connection = server_.connection();
    const std::vector<uint32_t> oids = members_for(tables);
    std::vector<std::string> missing;
    bool all_ours = true;
    for (const auto& row : connection.query(fmt::format(kMembership, kVouchedFor), {name_, array_text(oids)})) {
        if (row[1] != "t") missing.push_back("ONLY " + row[0]);
        all_ours = all_ours && row[2] == "t";
    }
    if (all_ours) return;
    const std::string alter = "ALTER PUBLICATION " + quote_name(name_);
    connection.query("BEGIN");
    if (!missing.empty()) {
        server_.await_transactions(connection, fmt::format("{} ADD TABLE {}", alter, fmt::join(missing, ", ")));
    }
    const std::string transaction = connection.value("SELECT txid_current()");
    connection.query("COMMIT");

    // A transaction that overlaps the ALTER can leave a decoder believing for good that the table is not published
    // (servers before May 2025). Once those have ended, any change to the publication makes it look again.
    if (server_.slot_state(name_)) {
        server_.await_transactions(
            connection, fmt::format("DO $$ BEGIN WHILE txid_snapshot_xmin(txid_current_snapshot()) <= {} LOOP "
                                    "PERFORM pg_sleep(0.02); END LOOP; END $$",
                                    transaction));
        connection.query(alter + " SET (publish = 'insert, update, delete, truncate')");
    }
    record_members(oids);
}

void Publication::keep_only(std::span<const TablePtr> tables) {
    constexpr const char* kOthers = R"(
        SELECT prrelid::regclass FROM pg_publication p JOIN pg_publication_rel ON prpubid = p.oid
        WHERE pubname = $1 AND prrelid <> ALL ($2::oid[]) AND prrelid::regclass::text NOT LIKE 'tailrace.%')";
    if (!ours_) return;
    Connection& connection = server_.connection();
    for (const auto& row : connection.query(kOthers, {name_, array_text(members_for(tables))})) {
        try {
            connection.query(fmt::format("SET LOCAL lock_timeout = '100ms'; ALTER PUBLICATION {} DROP TABLE ONLY {}",
                                         quote_name(name_), row[0]));
        } catch (const Error& error) {
            log::info("{} stays in the publication until the next run: {}", row[0], error.what());
        }
    }
}

void Publication::require(std::span<const TablePtr> tables) {
    constexpr const char* kActions = R"(
        SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, to_jsonb(p) ->> 'pubviaroot'
        FROM pg_publication p WHERE pubname = $1)";
    Connection& connection = server_.connection();
    const Rows found = connection.query(kActions, {name_});
    if (found.empty()) {
        throw Error(fmt::format("the source has no publication {}", name_),
                    ours_ ? "the changes since it was dropped cannot be had; copy the tables again"
                          : fmt::format("CREATE PUBLICATION {} FOR TABLE ...", quote_name(name_)));
    }
    const bool has_partitions =
        std::ranges::any_of(tables, [](const TablePtr& table) { return table->relations.size() > 1; });
    if (found[0][0] != "t" || (found[0][1] == "true" && has_partitions)) {
        throw Error(
            fmt::format("the publication {} leaves out some kinds of change", name_),
            fmt::format("ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate'{}); then, if it "
                        "has been in use, copy the tables again",
                        quote_name(name_), found[0][1] == "true" ? ", publish_via_partition_root = false" : ""));
    }

    std::vector<uint32_t> oids;
    std::map<std::string, const TableSchema*> owners;
    for (const TablePtr& table : tables) {
        std::ranges::copy(table->relations, std::back_inserter(oids));
        for (const uint32_t oid : table->relations) owners[std::to_string(oid)] = table.get();
    }
    const auto refuse = [&](const Rows& faulty, std::string_view fault) {
        for (const auto& row : faulty) {
            if (!owners.contains(row[0])) continue;
            const TableName& table = owners[row[0]]->name;
            const std::string add =
                fmt::format("ALTER PUBLICATION {} ADD TABLE {}, with no row filter or column list; then ",
                            quote_name(name_), quote_name(table));
            throw Error(
                fmt::format("{} {} the publication {}, so the log lacks changes to it", table.text(), fault, name_),
                (ours_ ? "" : add) + copy_again(table));
        }
    };
    if (!ours_) return refuse(connection.query(kUnpublished, {name_, array_text(oids)}), "is not wholly in");
    refuse(connection.query(
               fmt::format("SELECT c.oid FROM ({}) m (name, member) JOIN pg_class c ON c.oid = name WHERE NOT member",
                           fmt::format(kMembership, kVouchedFor)),
               {name_, array_text(members_for(tables))}),
           "has been taken out of");
    refuse(connection.query(fmt::format(kNotOursToVouch, kVouchedFor), {name_}), "was for a time out of");
}

void Publication::keep_members_writable() {
    if (!ours_) return;
    Connection& connection = server_.connection();
    for (const auto& row : connection.query(fmt::format("{} AND pubname = $1", kUnwritableMembers), {name_})) {
        try {
            connection.query(row[0]);
            log::info("{}: so that a table with no key can be updated, ran {}", server_.endpoint().name, row[0]);
        } catch (const TransientError&) {
            throw;
        } catch (const Error& error) {
            // The log lacks nothing for that, so the stream goes on.
            log::warning("{}: a table with no key cannot be updated while it is published: {}\n  as its owner:  {}",
                         server_.endpoint().name, error.what(), row[0]);
        }
    }
}

bool Publication::carries_schema_changes() {
    constexpr const char* kCarries = R"(
        SELECT 1 FROM pg_publication p WHERE pubname = $1
           AND (puballtables OR EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid
               AND prrelid::regclass::text LIKE 'tailrace.%'))
           AND EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'tailrace_ddl' AND evtenabled <> 'D'))";
    return !server_.connection().query(kCarries, {name_}).empty();
}

bool Publication::drop() {
    Connection& connection = server_.connection();
    if (!ours_ || connection.query("SELECT 1 FROM pg_publication WHERE pubname = $1", {name_}).empty()) return false;
    connection.query("DROP PUBLICATION IF EXISTS " + quote_name(name_));
    return true;
}

}  // namespace tailrace::postgres
