#include "connectors/postgres/source/source_check.hpp"

#include <libpq-fe.h>

#include <set>

#include "connectors/postgres/origin.hpp"
#include "connectors/postgres/source/definitions.hpp"
#include "connectors/postgres/source/event_trigger.hpp"
#include "connectors/postgres/source/publication.hpp"

namespace tailrace::postgres {
namespace {

using Level = Finding::Level;

constexpr const char* kServer = R"(
    SELECT current_setting('server_version'), quote_ident(current_user), quote_ident(current_database()),
           pg_is_in_recovery(), current_setting('wal_level'), rolsuper OR rolreplication,
           (SELECT bool_or(pg_has_role(oid, 'member')) FROM pg_roles WHERE rolname = 'rds_replication'),
           has_database_privilege(current_database(), 'CREATE'),
           current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
           current_setting('max_wal_senders')::int, current_setting('server_encoding')
    FROM pg_roles WHERE rolname = current_user)";

constexpr const char* kTables = R"(
    SELECT c.oid::regclass, c.relnamespace::regnamespace, has_schema_privilege(c.relnamespace, 'USAGE'),
           has_any_column_privilege(c.oid, 'SELECT'), row_security_active(c.oid), c.relowner::regrole,
           pg_has_role(c.relowner, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE (nspname, relname) IN (SELECT * FROM unnest($1::name[], $2::name[])) ORDER BY nspname, relname)";

// For each relation that holds rows: whether its replica identity has the columns of the table's key (see
// TableSchema::identifying_index), and an index of its own that is that key. The last field is `will_be_tended`.
constexpr const char* kIdentities = R"(
    WITH RECURSIVE parts (root, oid) AS (
        SELECT c.oid, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE (nspname, relname) IN (SELECT * FROM unnest($1::name[], $2::name[]))
        UNION ALL
        SELECT root, inhrelid FROM parts JOIN pg_inherits ON inhparent = parts.oid
        JOIN pg_class c ON c.oid = inhrelid AND c.relispartition
    ), keys AS (
        SELECT indrelid, x.relname, indisprimary, indisreplident AND c.relreplident = 'i' AS chosen,
               indisprimary AND c.relreplident = 'd' AS usual, columns, generated
        FROM pg_index JOIN pg_class x ON x.oid = indexrelid JOIN pg_class c ON c.oid = indrelid, LATERAL (
            SELECT array_agg(attname), bool_or(attgenerated <> '') FROM pg_attribute
            WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) AND attnotnull
        ) a (columns, generated)
        WHERE indrelid IN (SELECT oid FROM parts) AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
          AND cardinality(columns) = indnkeyatts
    ), table_keys AS (
        SELECT DISTINCT ON (indrelid) * FROM keys ORDER BY indrelid, NOT chosen, NOT indisprimary, relname
    ), own_keys AS (
        SELECT root, parts.oid, bool_or((keys.chosen OR keys.usual) AND keys.columns @> k.columns) AS identifies,
               quote_ident(min(keys.relname::text) FILTER (WHERE keys.columns = k.columns)) AS name
        FROM parts LEFT JOIN keys ON keys.indrelid = parts.oid LEFT JOIN table_keys k ON k.indrelid = root GROUP BY 1, 2
    )
    SELECT c.oid::regclass, c.relkind = 'r', c.relpersistence = 'p', c.relreplident = 'f' OR own.identifies, own.name,
           k.generated AND current_setting('server_version_num')::int < 180000,
           (c.relreplident = 'f' OR k.columns IS NULL)
               AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v'),
           {}
    FROM own_keys own JOIN pg_class c USING (oid) LEFT JOIN table_keys k ON k.indrelid = root
    WHERE c.relkind <> 'p' ORDER BY c.oid)";

/// A condition on the relation `c`: it is published with no replica identity, and a stream will give it FULL. Until
/// then the source refuses its updates and deletes, so the log lacks nothing and a copy need not wait.
std::string will_be_tended(const Server& server) {
    if (!chosen_publication(server.endpoint()).empty()) return "false";
    return fmt::format("format('ALTER TABLE %s REPLICA IDENTITY FULL', c.oid::regclass) IN ({} AND {})",
                       kUnwritableMembers, "pg_has_role(c.relowner, 'USAGE')");
}

class Check {
public:
    Check(Server& server, std::span<const TableName> tables)
        : server_(server),
          connection_(server.connection()),
          own_publication_(chosen_publication(server.endpoint()).empty()) {
        std::vector<std::string> schemas;
        std::vector<std::string> names;
        for (const TableName& table : tables) {
            schemas.push_back(table.schema);
            names.push_back(table.table);
        }
        tables_ = {array_text(schemas), array_text(names)};
    }

    std::vector<Finding> run() {
        check_server();
        check_access();
        check_identities();
        check_messages();
        if (has_event_trigger(connection_) && (own_publication_ || Publication(server_, {}).carries_schema_changes())) {
            findings_.push_back({Level::ok, "the event trigger puts schema changes into the log"});
        } else {
            findings_.push_back({Level::warning,
                                 "with no event trigger, a table whose columns or partitions change is copied again",
                                 "to install it, as a superuser:  tailrace prepare",
                                 event_trigger_statements(chosen_publication(server_.endpoint()))});
        }
        return std::move(findings_);
    }

private:
    /// A problem that one statement mends.
    void mend(std::string message, const std::string& statement, std::string_view note = {}) {
        findings_.push_back({Level::problem, std::move(message), statement + std::string(note), {statement}});
    }

    void check_server() {
        const auto facts = connection_.query(kServer).at(0);
        user_ = facts[1];
        findings_.push_back({Level::ok, fmt::format("connected to PostgreSQL {} as {}{}", facts[0], user_,
                                                    PQsslInUse(connection_.handle()) != 0 ? ", over TLS" : "")});
        if (facts[3] == "t") findings_.push_back({Level::problem, "the server is a standby", "connect to the primary"});
        constexpr std::string_view kRestart = "\nthen restart the server";
        if (facts[4] != "logical") {
            mend(fmt::format("wal_level is {}, so the log cannot be decoded", facts[4]),
                 "ALTER SYSTEM SET wal_level = logical", kRestart);
        }
        if (facts[9] == "0") mend("max_wal_senders is 0", "ALTER SYSTEM SET max_wal_senders = 10", kRestart);
        if (facts[5] != "t" && facts[6] != "t") {
            mend(user_ + " may not read the log",
                 fmt::format(
                     fmt::runtime(facts[6].empty() ? "ALTER ROLE {} REPLICATION" : "GRANT rds_replication TO {}"),
                     user_));
        }
        if (own_publication_ && facts[7] != "t") {
            mend(user_ + " may not create a publication",
                 fmt::format("GRANT CREATE ON DATABASE {} TO {}", facts[2], user_));
        }
        if (std::stoi(facts[8]) < 2) {
            findings_.push_back(
                {Level::warning,
                 fmt::format("free replication slots: {}; a run keeps one, and needs another to start a copy",
                             facts[8]),
                 "drop those of pg_replication_slots that are not in use, or raise max_replication_slots"});
        }
        if (facts[10] == "SQL_ASCII") {
            findings_.push_back(
                {Level::warning, "the database's encoding is SQL_ASCII; text that is not UTF-8 will stop the run"});
        }
    }

    /// A logical message marks the log's end. Where we write too, one tells our transactions from an application's.
    void check_messages() {
        const std::string denied = connection_.value(R"(
            SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc WHERE proname = 'pg_logical_emit_message'
               AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE'))");
        if (!denied.empty()) {
            mend(user_ + " may not write messages to the log",
                 fmt::format("GRANT EXECUTE ON FUNCTION {} TO {}", denied, user_));
        }
        constexpr const char* kOpenToAll = R"(
            SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc
            WHERE proname = 'pg_logical_emit_message' AND has_function_privilege('public', oid, 'EXECUTE'))";
        const std::string functions = heeds_messages(connection_) ? connection_.value(kOpenToAll) : "";
        if (functions.empty()) return;
        findings_.push_back({Level::warning,
                             "any user may write logical messages, and so pass changes off as replicated ones",
                             fmt::format("REVOKE EXECUTE ON FUNCTION {0} FROM PUBLIC\nGRANT EXECUTE ON FUNCTION {0} TO "
                                         "{1}, and to each other role that writes them",
                                         functions, user_)});
    }

    void check_access() {
        std::set<std::string> told;
        for (const auto& row : connection_.query(kTables, tables_)) {
            const std::string& table = row[0];
            if (row[2] != "t" && told.insert("schema " + row[1]).second) {
                mend(fmt::format("{} may not use the schema {}", user_, row[1]),
                     fmt::format("GRANT USAGE ON SCHEMA {} TO {}", row[1], user_));
            }
            if (row[3] != "t") {
                mend(fmt::format("{} may not read {}", user_, table),
                     fmt::format("GRANT SELECT ON {} TO {}", table, user_));
            }
            if (row[4] == "t") {
                mend(fmt::format("row-level security would hide rows of {} from a copy", table),
                     fmt::format("ALTER ROLE {} BYPASSRLS", user_));
            }
            // That much power is for a person to give.
            if (own_publication_ && row[6] != "t" && told.insert("owner " + row[5]).second) {
                findings_.push_back(
                    {Level::problem, fmt::format("only its owner, {}, may publish {}", row[5], table),
                     fmt::format("GRANT {} TO {}\nor have the owner run  CREATE PUBLICATION NAME FOR TABLE ...  "
                                 "and give the endpoint  -publication NAME",
                                 row[5], user_)});
            }
        }
    }

    void check_identities() {
        for (const auto& row : connection_.query(fmt::format(kIdentities, will_be_tended(server_)), tables_)) {
            const std::string& table = row[0];
            const std::string identify = fmt::format("ALTER TABLE {} REPLICA IDENTITY {}", table,
                                                     row[4].empty() ? "FULL" : "USING INDEX " + row[4]);
            if (row[1] != "t") {
                findings_.push_back(
                    {Level::problem,
                     fmt::format("the partition {} is a foreign table, whose rows are not in the log", table),
                     "detach it, or leave its table out with:  tables * -except NAME"});
            } else if (row[2] != "t") {
                findings_.push_back(
                    {Level::problem, fmt::format("{} is unlogged", table),
                     fmt::format("ALTER TABLE {} SET LOGGED\nor leave it out with:  tables * -except NAME", table)});
            } else if (row[5] == "t" || row[6] == "t") {
                findings_.push_back(
                    {Level::problem,
                     fmt::format("a generated column that is not in the log identifies the rows of {}", table),
                     fmt::format("ALTER TABLE {} REPLICA IDENTITY USING INDEX, with a unique index over other columns",
                                 table)});
            } else if (row[7] == "t") {
                findings_.push_back(
                    {Level::warning,
                     fmt::format("{} is published with no replica identity: the source refuses to update or delete its "
                                 "rows until a run gives it FULL",
                                 table),
                     identify,
                     {identify}});
            } else if (row[3] != "t") {
                mend(
                    fmt::format(
                        "{} has no replica identity that finds its rows; once it is published, the source could refuse "
                        "to update or delete them",
                        table),
                    identify);
            }
        }
    }

    Server& server_;
    Connection& connection_;
    bool own_publication_;
    /// Schemas and names, as two parameters.
    std::vector<std::string> tables_;
    std::string user_;
    std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_source(Server& server, std::span<const TableName> tables) {
    return Check(server, tables).run();
}

std::optional<Finding> check_whole_rows(Server& server, const TableSchema& table) {
    constexpr const char* kStatements = R"(
        SELECT format('ALTER TABLE %s REPLICA IDENTITY FULL', oid::regclass) FROM pg_class c
        WHERE oid = ANY ($1::oid[]) AND relkind = 'r' AND relreplident <> 'f' AND NOT {} ORDER BY oid)";
    Finding finding{Level::problem, "its replica identity is not FULL"};
    for (const auto& row :
         server.connection().query(fmt::format(kStatements, will_be_tended(server)), {array_text(table.relations)})) {
        finding.statements.push_back(row[0]);
        finding.fix += (finding.fix.empty() ? "" : "\n") + row[0];
    }
    return finding.statements.empty() ? std::nullopt : std::optional(finding);
}

}  // namespace tailrace::postgres
