# MariaDB 10.5 and later, through MariaDB Connector/ODBC.

option title MariaDB
# OPTION=2 counts the rows that an update finds, and not only those that it changes.
option attributes {OPTION 2 CHARSET utf8mb4}
option text_remedy "take CHARSET out of the connection string, or make it utf8mb4"
option reader_attributes {STREAMRS 1}
option secure_attributes {FORCETLS 1 SSLVERIFY 1}

sql settings {
    SET time_zone = '+00:00', foreign_key_checks = 0, completion_type = 0, sql_safe_updates = 0, sql_auto_is_null = 0,
        sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
        sql_big_selects = 1, max_statement_time = 0, wait_timeout = 2147483
}
sql writer_settings {SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED}
sql read_only {SET SESSION TRANSACTION READ ONLY}
# The lock tells our sessions from others, whose numbers they may have had before a failover.
sql own_session {SELECT CONNECTION_ID() FROM DUAL WHERE GET_LOCK(CONCAT('tailrace_session_', CONNECTION_ID()), 0)}
sql sessions {
    SELECT id, command = 'Sleep' OR COALESCE(state, '') IN ('Reading from net', 'Writing to net')
    FROM information_schema.processlist WHERE IS_USED_LOCK(CONCAT('tailrace_session_', id)) = id
}
sql end_session {KILL ?}
errors duplicate #1062 #1586
errors null #1048
errors invalid #1064 #1142 #1193
errors transient #1205 #1213 #1053 #1927 #2006 #2013

option quotes ``
option longest_name 64
option names_in_bytes no
option ignore_case columns
option backslash_escapes yes
option takes {empty nul zero_date}
sql typed_null NULL
sql now {CURRENT_TIMESTAMP(<scale>)}
sql exact_text {CAST(CONVERT(<value> USING utf8mb4) AS BINARY)}

type integer tinyint -most 8
type integer smallint -most 16
type integer int -most 32
type integer bigint -most 64
type decimal decimal(<size>,<scale>) -most 65 -scale 38
type float32 float
type float64 double
# A row has 65,535 bytes for all its short columns.
type text varchar(<size>) -most 768
type text longtext -key varchar(700)
type binary varbinary(<size>) -most 3000
type binary longblob -key varbinary(1000)
type date date
type datetime datetime(<scale>) -scale 6
type duration time(<scale>) -scale 6

set as_text {CAST(<column> AS CHAR)}
set same_text {CAST(CONVERT(<column> USING utf8mb4) AS BINARY) = CAST(CONVERT(<value> USING utf8mb4) AS BINARY)}
stored * other -read $as_text
stored {tinyint smallint mediumint int bigint} integer -read <column>
stored year integer
stored bit bit -write {CAST(<value> AS UNSIGNED)} -read {CAST(<column> + 0 AS CHAR)}
# Text would be compared with a decimal as a double.
stored decimal decimal -write {CAST(<value> AS DECIMAL(<size>,<scale>))}
stored float float32 -read {CAST(<column> AS DOUBLE)} -write {CAST(<value> AS FLOAT)}
stored double float64 -read <column>
# The driver would end wide text at a NUL.
set as_bytes {CAST(CONVERT(<column> USING utf8mb4) AS BINARY)}
stored {varchar tinytext text mediumtext longtext enum set} text -read $as_bytes -same $same_text
stored char text -read $as_bytes -same $same_text -quirk padded
stored {varbinary tinyblob blob mediumblob longblob} binary -read <column>
stored binary binary -read <column> -quirk padded
stored {geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection} binary \
    -read {CAST(<column> AS BINARY)}
stored date date
stored datetime datetime
stored timestamp timestamp
stored time duration

set this_table {table_schema = <schema_text> AND table_name = <name_text>}
sql default_schema DATABASE()
sql columns "
    SELECT column_name, data_type, CONCAT(column_type, COALESCE(CONCAT(' COLLATE ', collation_name), '')),
        CASE WHEN data_type IN ('longtext', 'longblob') THEN 0
            ELSE COALESCE(character_maximum_length, numeric_precision) END,
        COALESCE(numeric_scale, datetime_precision), is_nullable = 'NO',
        column_default IS NOT NULL OR extra LIKE '%auto_increment%',
        CASE WHEN extra LIKE '%VIRTUAL%' OR extra LIKE '%STORED%' THEN 'generated'
            WHEN extra LIKE '%on update%' THEN 'updated' END
    FROM information_schema.columns WHERE $this_table ORDER BY ordinal_position"
sql indexes "
    SELECT index_name, non_unique = 0, index_name = 'PRIMARY', column_name FROM information_schema.statistics
    WHERE $this_table ORDER BY index_name, seq_in_index"
sql hazards {
    SELECT 'problem', CONCAT('has a trigger, ', trigger_name, ', that would fire on our changes'),
        CONCAT('DROP TRIGGER ', trigger_name)
    FROM information_schema.triggers WHERE event_object_schema = <schema_text> AND event_object_table = <name_text>
} "
    SELECT 'problem', CONCAT('uses ', engine, ', which cannot roll back'),
        CONCAT('ALTER TABLE ', <table_text>, ' ENGINE = InnoDB')
    FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE $this_table AND transactions <> 'YES'"
sql server_hazards {SELECT 'problem', 'the server is read-only', 'connect to the primary' FROM DUAL WHERE @@read_only}

sql before_snapshot {SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ}
option lock named
sql try_lock {SELECT GET_LOCK(CONCAT(<name_text>, MD5(DATABASE())), 0)}
sql is_locked {SELECT IS_USED_LOCK(CONCAT(<name_text>, MD5(DATABASE()))) IS NOT NULL}

sql limited {SELECT <select> LIMIT <rows>}
sql update_one {UPDATE <table> SET <assignments> WHERE <condition> LIMIT 1}
sql delete_one {DELETE FROM <table> WHERE <condition> LIMIT 1}
sql merge_update {UPDATE <table> JOIN <source> s ON <condition> SET <qualified_assignments>}
sql merge_delete {DELETE <table> FROM <table> JOIN <source> s ON <condition>}

option indexes local
option unique_indexes all
option widest_index 3072
# Texts that differ at the source stay different.
foreach name {table_options keyed_table_options} {
    sql $name {ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_nopad_bin}
}
sql drop_table {DROP TABLE IF EXISTS <table>}
# CREATE INDEX would need a privilege of its own.
sql create_index {ALTER TABLE <table> ADD <unique>INDEX <index> <columns>}
sql drop_index {ALTER TABLE <table> DROP INDEX <index>}
sql rename_table {ALTER TABLE <table> RENAME TO <new_table>}
sql move_table {ALTER TABLE <table> RENAME TO <new_table>}
sql drop_key {ALTER TABLE <table> DROP PRIMARY KEY}
sql allow_null {ALTER TABLE <table> MODIFY <column> <declared> NULL}
sql redefine_column {ALTER TABLE <table> MODIFY <column> <definition>}
sql forbid_null
sql drop_default

option origin mysql
sql site_facts {
    SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id), DATABASE(), DATABASE(), UNIX_TIMESTAMP(),
        IF(@@log_bin AND @@binlog_format = 'ROW', '', 'it does not log rows'),
        'start the server with log_bin and binlog_format=ROW'
}

sql counter "SELECT auto_increment FROM information_schema.tables WHERE $this_table AND auto_increment IS NOT NULL"
sql set_counter {ALTER TABLE <table> AUTO_INCREMENT = <next>}
sql add_foreign_key {ALTER TABLE <table> ADD <clause>}
