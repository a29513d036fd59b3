#include "connectors/postgres/source/event_trigger.hpp"

#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/source/definitions.hpp"
#include "connectors/postgres/source/publication.hpp"
#include "model/stored_format.hpp"

namespace tailrace::postgres {
namespace {

constexpr StoredFormat kEventFormat{"event trigger", 1};

// Every version must keep `format` as the seventh column: it is how an older program knows to stop.
constexpr const char* kTable = R"(CREATE TABLE IF NOT EXISTS tailrace.tailrace_ddl (
    id bigserial PRIMARY KEY, kind text, relation oid, tag text, statement text, description text,
    format int NOT NULL DEFAULT 1))";

// The locks that a statement holds name all the tables that it changed: partitions, children, and those that lost a
// column or an index to a cascade. A rewrite's reasons 1, 2 and 4 are SET [UN]LOGGED, a default and a type.
// A table of our publications that is left with no replica identity gets one, or the source would refuse its updates.
// That fires the trigger again, which must leave the other partitions to the first call: it would nest once for each.
constexpr const char* kFunction = R"(CREATE OR REPLACE FUNCTION tailrace.record_ddl() RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET TimeZone = UTC SET DateStyle = 'ISO, YMD'
SET IntervalStyle = postgres SET extra_float_digits = 3 SET bytea_output = hex SET lc_monetary = 'C'
SET standard_conforming_strings = on SET quote_all_identifiers = off SET jit = off AS $body$
#variable_conflict use_column
DECLARE
    said text := CASE WHEN current_query() ~* 'password' THEN tg_tag ELSE left(current_query(), 4000) END;
    changed oid[];
    what text;
    publication name;
    written bigint[];
    mending text;
BEGIN
    IF tg_event = 'table_rewrite' THEN
        what := 'r';
        changed := ARRAY(SELECT pg_event_trigger_table_rewrite_oid()
            WHERE pg_event_trigger_table_rewrite_reason() & 7 <> 0);
    ELSIF tg_event = 'sql_drop' THEN
        what := 'd';
        changed := ARRAY(SELECT objid FROM pg_event_trigger_dropped_objects()
            WHERE object_type = 'table' AND NOT is_temporary);
    ELSIF tg_tag = 'CREATE PUBLICATION' THEN
        FOR publication IN SELECT pubname FROM pg_publication p JOIN pg_event_trigger_ddl_commands() ON objid = p.oid
                           WHERE classid = 'pg_publication'::regclass AND pubname ~ '^tailrace_[0-9a-f]{{16}}$' LOOP
            EXECUTE format('ALTER PUBLICATION %I ADD TABLE tailrace.tailrace_ddl', publication);
        END LOOP;
        RETURN;
    ELSIF (SELECT bool_and(schema_name IS NOT DISTINCT FROM 'pg_temp') FROM pg_event_trigger_ddl_commands()) THEN
        RETURN;
    ELSIF tg_tag IN ('ALTER TYPE', 'ALTER DOMAIN') THEN
        what := 'y';
        changed := ARRAY(SELECT DISTINCT attrelid FROM pg_attribute WHERE atttypid >= 16384 AND attnum > 0);
    ELSIF tg_tag ~ '^(CREATE (TABLE|INDEX|SCHEMA)|ALTER (TABLE|INDEX)|DROP |SELECT INTO)' THEN
        what := 't';
        changed := ARRAY(
            SELECT coalesce(pg_partition_root(relation)::oid, relation) FROM pg_locks
            WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode !~ '^(AccessShare|Row)'
            UNION SELECT indrelid FROM pg_event_trigger_ddl_commands() JOIN pg_index ON indexrelid = objid);
    END IF;

    IF what IN ('r', 'd') THEN
        WITH rows AS (INSERT INTO tailrace.tailrace_ddl (kind, relation, tag, statement)
                      SELECT what, unnest(changed), tg_tag, said RETURNING id)
        SELECT array_agg(id) INTO written FROM rows;
    ELSIF EXISTS (SELECT FROM pg_class c WHERE c.oid = ANY (changed) AND {1}) THEN
        WITH rows AS (INSERT INTO tailrace.tailrace_ddl (kind, relation, tag, statement, description)
                      SELECT what, c.oid, tg_tag, said, {0}
                      FROM pg_class c WHERE c.oid = ANY (changed) AND {1} ORDER BY c.oid RETURNING id)
        SELECT array_agg(id) INTO written FROM rows;
    END IF;
    DELETE FROM tailrace.tailrace_ddl WHERE id = ANY (written);
    IF what = 't' AND tg_tag <> 'CREATE INDEX' AND current_setting('tailrace.mending', true) IS DISTINCT FROM 'on' THEN
        FOR mending IN {2} AND coalesce(pg_partition_root(c.oid)::oid, c.oid) = ANY (changed) LOOP
            PERFORM set_config('tailrace.mending', 'on', true);
            EXECUTE mending;
            PERFORM set_config('tailrace.mending', 'off', true);
        END LOOP;
    END IF;
END $body$)";

constexpr const char* kJoinPublications = R"(DO $$ DECLARE publication name; BEGIN
    FOR publication IN SELECT pubname FROM pg_publication p
        WHERE (pubname ~ '^tailrace_[0-9a-f]{{16}}$' OR pubname = convert_from('\x{}', 'UTF8'))
            AND NOT puballtables AND NOT EXISTS (
            SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = 'tailrace.tailrace_ddl'::regclass) LOOP
        EXECUTE format('ALTER PUBLICATION %I ADD TABLE tailrace.tailrace_ddl', publication);
    END LOOP;
END $$)";

}  // namespace

bool is_event_table(const pgoutput::Relation& relation) {
    return relation.name.schema == "tailrace" && relation.name.table == "tailrace_ddl";
}

SchemaEvent read_schema_event(std::span<const pgoutput::Field> row) {
    constexpr size_t kFormatColumn = 6;
    if (row.size() > kFormatColumn) kEventFormat.require_known(row[kFormatColumn].text, "tailrace.tailrace_ddl");
    if (row.size() < kFormatColumn || row[1].text.size() != 1) {
        throw Error("the log has a row of tailrace.tailrace_ddl that this version of Tailrace cannot read");
    }
    return {static_cast<SchemaEvent::Kind>(row[1].text[0]), static_cast<uint32_t>(std::stoul(std::string(row[2].text))),
            row[3].text, row[4].text, row[5].text};
}

bool has_event_trigger(Connection& connection) {
    return connection.value(
               "SELECT count(*) FROM pg_event_trigger WHERE evtenabled <> 'D' "
               "AND evtname IN ('tailrace_ddl', 'tailrace_drop', 'tailrace_rewrite')") == "3";
}

std::vector<std::string> event_trigger_statements(const std::string& publication) {
    // The function runs as a superuser, so it must not find a table that someone else has put there.
    constexpr const char* kOwnSchema = R"(DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_namespace WHERE nspname = 'tailrace'
        AND nspowner::regrole::text <> quote_ident(current_user)) THEN
        RAISE 'the schema tailrace belongs to another role';
    END IF;
    CREATE SCHEMA IF NOT EXISTS tailrace;
    REVOKE ALL ON SCHEMA tailrace FROM PUBLIC;
END $$)";
    ByteWriter name;
    append_hex(name, publication);
    std::vector<std::string> statements{"BEGIN", kOwnSchema, kTable, fmt::format(kJoinPublications, name.view()),
                                        fmt::format(kFunction, description_sql(), kIsUserTable, kUnwritableMembers)};
    for (const auto& [trigger, event] : {std::pair{"tailrace_rewrite", "table_rewrite"},
                                         {"tailrace_drop", "sql_drop"},
                                         {"tailrace_ddl", "ddl_command_end"}}) {
        statements.push_back(fmt::format("DROP EVENT TRIGGER IF EXISTS {}", trigger));
        statements.push_back(
            fmt::format("CREATE EVENT TRIGGER {} ON {} EXECUTE FUNCTION tailrace.record_ddl()", trigger, event));
        statements.push_back(fmt::format("ALTER EVENT TRIGGER {} ENABLE ALWAYS", trigger));
    }
    statements.emplace_back("COMMIT");
    return statements;
}

std::vector<std::string> remove_event_trigger(Connection& connection) {
    constexpr const char* kUnused = R"(
        SELECT 1 FROM pg_proc WHERE proname = 'record_ddl' AND pronamespace::regnamespace::text = 'tailrace'
            AND NOT EXISTS (
            SELECT FROM pg_replication_slots WHERE database = current_database()
                AND slot_name ~ '^tailrace_[0-9a-f]{16}$'))";
    if (connection.query(kUnused).empty()) return {};
    connection.query(
        "DROP EVENT TRIGGER IF EXISTS tailrace_ddl, tailrace_drop, tailrace_rewrite; "
        "DROP FUNCTION tailrace.record_ddl(); DROP TABLE IF EXISTS tailrace.tailrace_ddl");
    // Not if it holds anything else.
    connection.try_execute("DROP SCHEMA tailrace");
    return {"the event trigger and its table"};
}

}  // namespace tailrace::postgres
