#include "connectors/postgres/origin.hpp"

#include <algorithm>

#include "connectors/postgres/catalog.hpp"
#include "connectors/postgres/source/definitions.hpp"

namespace tailrace::postgres {
namespace {

// A server that was restored from another's backup keeps its system identifier, and takes a new timeline.
constexpr const char* kFacts = R"(
    SELECT concat_ws(' ', system_identifier, timeline_id, current_setting('port'), current_database()),
        current_schema(), floor(extract(epoch FROM now()))::bigint,
        current_setting('wal_level') = 'logical' AND current_setting('server_version_num')::int >= {},
        (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc
         WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype)
    FROM pg_control_system(), pg_control_checkpoint())";

// As in the event trigger, the transaction's locks name the tables that it has changed.
constexpr const char* kDescribeChanged = R"(
#variable_conflict use_column
DECLARE
    own_path text := current_setting('search_path');
    own_scans text := current_setting('enable_seqscan');
    changed oid[];
BEGIN
    IF EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'tailrace_ddl' AND evtenabled <> 'D')
        OR NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()) THEN
        RETURN;
    END IF;
    {3}
    PERFORM set_config('search_path', 'pg_catalog, pg_temp', true), set_config('enable_seqscan', 'on', true);
    changed := ARRAY(SELECT DISTINCT coalesce(pg_partition_root(relation)::oid, relation) FROM pg_locks
        WHERE pid = pg_backend_pid() AND locktype = 'relation' AND mode !~ '^(AccessShare|Row)');
    PERFORM pg_logical_emit_message(true, '{2}', gone::text) FROM unnest(changed) gone
        WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = gone);
    PERFORM pg_logical_emit_message(true, '{2}', c.oid || ' ' || ({0})::text) FROM pg_class c
        WHERE c.oid = ANY (changed) AND c.relname NOT LIKE 'tailrace%' AND {1};
    PERFORM set_config('search_path', own_path, true), set_config('enable_seqscan', own_scans, true);
END)";

std::string describing(std::string_view first) {
    static const std::string kDescription = description_sql();
    return "DO " +
           apply::enclose(fmt::format(kDescribeChanged, kDescription, kIsUserTable, kDefinitionPrefix, first), '\'');
}

}  // namespace

SiteFacts read_site_facts(Connection& connection) {
    const std::vector<std::string> row = connection.query(fmt::format(kFacts, kSendsMessages)).at(0);
    SiteFacts facts{row[0], {}, row[1], std::stoll(row[2]) * 1'000'000};
    if (row[3] != "t") {
        facts.unmarked = "it does not log messages";
        facts.remedy = "use PostgreSQL 14 or later, with wal_level = logical";
    } else if (row[4] != "t") {
        facts.unmarked = "the user may not write messages to its log";
        facts.remedy = "GRANT EXECUTE ON FUNCTION pg_logical_emit_message to the user";
    }
    return facts;
}

std::string mark_statement(const OriginMark& mark) {
    return fmt::format("SELECT pg_logical_emit_message(true, '{}', '{}'::text)", kMarkPrefix, mark.text());
}

const std::string& describe_changed_statement() {
    static const std::string kSql = describing("");
    return kSql;
}

std::optional<std::string> describe_before(std::string_view sql) {
    constexpr std::string_view kAlter = "ALTER TABLE ";
    // Ours quote the name. A script's own may have words before it.
    if (!sql.starts_with(kAlter) || !sql.substr(kAlter.size()).starts_with('"')) return std::nullopt;
    sql.remove_prefix(kAlter.size());
    const auto name_end = std::ranges::find_if(sql, [quoted = false](unsigned char letter) mutable {
        quoted = quoted != (letter == '"');
        return letter <= ' ' && !quoted;
    });
    return describing(
        fmt::format("LOCK TABLE {} IN SHARE UPDATE EXCLUSIVE MODE;", std::string_view(sql.begin(), name_end)));
}

bool heeds_messages(Connection& connection) {
    return !connection.query("SELECT 1 FROM pg_class WHERE relname = 'tailrace_recovery' AND relpersistence = 'p'")
                .empty();
}

}  // namespace tailrace::postgres
