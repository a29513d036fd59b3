# PostgreSQL 12 and later, through psqlODBC's Unicode driver.

option title PostgreSQL
# Without these the driver wraps each statement in a savepoint, rewrites line ends, and reports false sizes.
option attributes {
    Protocol 7.4-0 UseServerSidePrepare 1 LFConversion 0 BoolsAsChar 0 ByteaAsLongVarBinary 1 TextAsLongVarchar 1
    UnknownsAsLongVarchar 1 UnknownSizes 1 CommLog 0 Debug 0
}
option reader_attributes {UseDeclareFetch 1 Fetch 2000}
option secure_attributes {SSLmode verify-full}

sql settings {
    SET TimeZone = 'UTC'; SET DateStyle = 'ISO, YMD'; SET IntervalStyle = 'postgres'; SET extra_float_digits = 3;
    SET standard_conforming_strings = on; SET client_min_messages = error; SET row_security = off; SET jit = off;
    SET array_nulls = on; SET statement_timeout = 0; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = 0;
    SET default_transaction_isolation = 'read committed'; SET plan_cache_mode = force_custom_plan
}
sql optional_settings {SET session_replication_role = replica} {SET client_connection_check_interval = '1s'}
sql writer_settings {
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
}
sql read_only {SET default_transaction_read_only = on}
# With its start, so that after a failover the number is no one else's.
set session {CAST(floor(extract(epoch FROM backend_start)) AS bigint) * 4194304 + pid}
sql own_session "SELECT $session FROM pg_stat_activity WHERE pid = pg_backend_pid()"
sql sessions "
    SELECT $session, CASE WHEN wait_event IN ('ClientRead', 'ClientWrite') THEN 1 ELSE 0 END FROM pg_stat_activity
    WHERE usename = session_user"
sql end_session "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE $session = CAST(? AS bigint)"
errors transient 53300 55P03 57014
errors missing 42P01

option longest_name 63
option keeps_schemas_of postgresql
option takes {empty out_of_range}
sql bytes {'\x<hex>'}
sql exact_text {CAST(<value> AS text)}

type boolean boolean -literal '<value>'
type decimal numeric(<size>,<scale>) -most 1000
type decimal numeric
type text varchar(<size>) -most 16383
type text text
type binary bytea
type json jsonb
type uuid uuid
type duration interval
type timestamp timestamptz(<scale>) -scale 6

# Every value goes as text. Those for which the driver has types of its own are read as text too.
stored * other -bind text -write {CAST(<value> AS <type>)} -read {CAST(<column> AS text)} \
    -same {CAST(<column> AS text) = CAST(CAST(<value> AS <declared>) AS text)}
stored {smallint integer bigint} integer -read <column>
stored boolean boolean -read {CAST(<column> AS integer)}
stored {{"bit"}} bit -write {CAST(CAST(<value> AS bigint) AS <declared>)} -read {CAST(<column> AS bigint)}
stored numeric decimal
stored real float32
stored {{double precision}} float64
stored {text {character varying}} text
stored bpchar text -quirk padded
stored bytea binary -read <column>
stored {json jsonb} json
stored uuid uuid
stored date date
stored {{timestamp without time zone}} datetime
stored {{timestamp with time zone}} timestamp
stored {interval {time without time zone}} duration

sql columns {
    SELECT a.attname, format_type(base.type, -1), format_type(a.atttypid, a.atttypmod),
        information_schema._pg_char_max_length(base.type, base.modifier),
        COALESCE(information_schema._pg_numeric_scale(base.type, base.modifier),
            information_schema._pg_datetime_precision(base.type, base.modifier)),
        CAST(a.attnotnull AS integer), CAST(a.atthasdef OR a.attidentity <> '' AS integer),
        CASE WHEN a.attgenerated <> '' THEN 'generated' WHEN a.attidentity = 'a' THEN 'identity' END
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid, LATERAL (
        SELECT CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END AS type,
            CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END AS modifier) base
    WHERE a.attrelid = to_regclass(<table_text>) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
}
sql indexes {
    SELECT c.relname, CAST(i.indisunique AND i.indimmediate AS integer), CAST(i.indisprimary AS integer), a.attname
    FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid CROSS JOIN generate_series(0, i.indnkeyatts - 1) part
    LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[part]
    WHERE i.indrelid = to_regclass(<table_text>) AND i.indisvalid AND i.indpred IS NULL ORDER BY 1, part
}
sql grants {
    SELECT 'GRANT', (given).privilege_type, attname, COALESCE(quote_ident(r.rolname), 'PUBLIC'),
        CASE WHEN (given).is_grantable THEN 'WITH GRANT OPTION' END
    FROM (
        SELECT CAST(NULL AS name) AS attname, aclexplode(COALESCE(relacl, acldefault('r', relowner))) AS given
        FROM pg_class WHERE oid = to_regclass(<table_text>)
        UNION ALL
        SELECT attname, aclexplode(attacl) FROM pg_attribute
        WHERE attrelid = to_regclass(<table_text>) AND NOT attisdropped
    ) g LEFT JOIN pg_roles r ON r.oid = (given).grantee WHERE r.rolname IS DISTINCT FROM current_user
}
# Greenplum 6 has no such column.
sql guards {
    SELECT 'its row security' FROM pg_class c
    WHERE oid = to_regclass(<table_text>) AND row_to_json(c) ->> 'relrowsecurity' = 'true'
}
sql hazards {
    SELECT 'problem', 'has a trigger, ' || tgname || ', that would fire on our changes',
        format('ALTER TABLE %s DISABLE TRIGGER %I', CAST(tgrelid AS regclass), tgname)
    FROM pg_trigger WHERE tgrelid = to_regclass(<table_text>) AND NOT tgisinternal AND CAST(tgenabled AS text) IN
        ('A', CASE current_setting('session_replication_role') WHEN 'replica' THEN 'R' ELSE 'O' END)
    UNION ALL
    SELECT CASE WHEN confdeltype IN ('a', 'r') AND confupdtype IN ('a', 'r') THEN 'warning' ELSE 'problem' END,
        'is referred to by a foreign key, ' || conname || ', that acts on our changes',
        format('GRANT SET ON PARAMETER session_replication_role TO %I', current_user)
    FROM pg_constraint
    WHERE confrelid = to_regclass(<table_text>) AND current_setting('session_replication_role') <> 'replica'
    UNION ALL
    SELECT 'problem', 'is unlogged, so a crash would lose rows that count as applied',
        format('ALTER TABLE %s SET LOGGED', CAST(oid AS regclass))
    FROM pg_class WHERE oid = to_regclass(<table_text>) AND relpersistence = 'u'
    UNION ALL
    SELECT 'problem', 'denies us ' || needed, format('GRANT %s ON %s TO %I', needed, <table_text>, current_user)
    FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed
    WHERE NOT has_table_privilege(to_regclass(<table_text>), needed)
}
sql server_hazards {
    SELECT 'problem', 'the server is read-only', 'connect to the primary'
    WHERE current_setting('transaction_read_only') = 'on'
}
sql create_hazards {
    SELECT 'problem', current_user || ' may not create tables in the schema ' || current_schema,
        format('GRANT USAGE, CREATE ON SCHEMA %I TO %I', current_schema, current_user)
    WHERE NOT has_schema_privilege(current_schema, 'CREATE')
}
sql mark_table {COMMENT ON TABLE <table> IS 'Replicated by Tailrace'}
sql is_marked {SELECT 1 WHERE obj_description(to_regclass(<table_text>), 'pg_class') = 'Replicated by Tailrace'}
sql unmarkings {
    SELECT format('COMMENT ON TABLE %s IS NULL', CAST(oid AS regclass)) FROM pg_class
    WHERE relkind = 'r' AND obj_description(oid, 'pg_class') = 'Replicated by Tailrace'
        AND pg_has_role(relowner, 'USAGE') AND NOT EXISTS (SELECT 1 FROM pg_class WHERE relname = 'tailrace_recovery')
}

sql snapshot {SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY}
option transactional_ddl yes
option temporary_tables yes
option lock named
sql try_lock {SELECT CAST(pg_try_advisory_lock(<number>) AS integer)}
sql is_locked {
    SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = l.database AND d.datname = current_database()
    WHERE locktype = 'advisory' AND objsubid = 1
        AND CAST(classid AS bigint) * 4294967296 + CAST(objid AS bigint) = <number>
}

set one_row {(tableoid, ctid) = (SELECT tableoid, ctid FROM <table> WHERE <condition> LIMIT 1)}
sql update_one "UPDATE <table> SET <assignments> WHERE $one_row"
sql delete_one "DELETE FROM <table> WHERE $one_row"
sql select_locked {SELECT <columns> FROM <from> WHERE <condition> FOR UPDATE OF t}
sql overriding {OVERRIDING SYSTEM VALUE}

# The driver runs a parameter array as one statement a row, which is several times slower.
sql array {unnest(CAST(<value> AS text[]))}
sql look_up {<column> = ANY (ARRAY[<value>])}
sql pin_plan {
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off
}
sql free_plan {RESET enable_seqscan; RESET enable_hashjoin; RESET enable_mergejoin; RESET enable_material}
sql merge_update {UPDATE <table> SET <assignments> FROM <source> s WHERE <condition>}

option keys later
option unique_indexes all
option widest_index 2600
sql has_schema {SELECT 1 FROM pg_namespace WHERE nspname = <schema_text>}
sql drop_table {DROP TABLE IF EXISTS <table>}
sql move_table {ALTER TABLE <table> SET SCHEMA <schema>}
sql retype_column {
    ALTER TABLE <table> ALTER COLUMN <column> TYPE <declared> USING CAST(CAST(<column> AS text) AS <declared>)
}

option origin postgresql
sql site_facts {
    SELECT concat_ws(' ', system_identifier, timeline_id, current_setting('port'), current_database()), '',
        current_schema(), CAST(floor(extract(epoch FROM now())) AS bigint),
        CASE WHEN current_setting('wal_level') <> 'logical'
            OR CAST(current_setting('server_version_num') AS integer) < 140000
            OR EXISTS (SELECT 1 FROM pg_proc
                WHERE proname = 'pg_logical_emit_message' AND NOT has_function_privilege(oid, 'EXECUTE'))
            THEN 'it does not log our messages' END,
        'use PostgreSQL 14 or later with wal_level = logical, and let the user run pg_logical_emit_message'
    FROM pg_control_system(), pg_control_checkpoint()
}
sql log_whole_rows {ALTER TABLE <table> REPLICA IDENTITY FULL}

set sequence {pg_get_serial_sequence(<table_text>, <column_text>)}
sql counter "
    SELECT COALESCE(pg_sequence_last_value(seqrelid) + seqincrement, seqstart) FROM pg_sequence
    WHERE seqrelid = to_regclass($sequence)"
sql set_counter "SELECT setval($sequence, <next>, false)"
sql add_counter {
    ALTER TABLE <table> ALTER COLUMN <column> ADD GENERATED BY DEFAULT AS IDENTITY
        (START WITH <next> INCREMENT BY <step>)
}
sql add_foreign_key {ALTER TABLE <table> ADD <clause> NOT VALID}
sql validate_foreign_key {ALTER TABLE <table> VALIDATE CONSTRAINT <constraint>}
