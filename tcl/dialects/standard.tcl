# Standard SQL. Every dialect starts from this file, which names all the options and statements that one may set.
#
#   like DIALECT                    starts from another dialect too
#   option NAME VALUE
#   sql NAME ?STATEMENT...?         with none, the system has no such statement; <blanks> are filled in
#   errors CLASS ?CODE...?          a code is an SQLSTATE, #NUMBER for the server's own, or *a pattern* for its message
#   type KIND ?DECLARATION? ...     what to declare for a source's column
#   stored TYPES KIND ...           how to treat a column of a type that the catalog names

## The connection

option title "standard SQL"
# The URL's scheme: odbc, postgresql or mysql.
option protocol odbc
# Added to the connection string where the user has not given them: always; for a connection that only reads; and
# for a server that is not on this machine, or as the endpoint's -tls says.
option attributes {}
option reader_attributes {}
option secure_attributes {}
# Whether text goes to the driver as UTF-16, and not as UTF-8.
option wide yes
# What `check` advises where text does not come back as it was sent.
option text_remedy "give the driver, the connection and the database a character set for all of Unicode"
option block_fetch yes
option parameter_arrays yes
# How many connections may copy rows at once.
option loaders 64

# Run on each connection; the same, but they may fail; on each that writes; and on one that a hook only reads with.
sql settings
sql optional_settings
sql writer_settings
sql read_only

# For an ODBC connection that has gone silent. The first gives a number for its own session. The second has a row for
# each of our sessions: that number, and 1 if the server waits for its client. The third ends the one numbered ?.
sql own_session
sql sessions
sql end_session

errors duplicate 23505
errors null 23502
errors missing 42S02
# Beside lost connections, 40001 and time-outs.
errors transient
# Bad syntax or a missing privilege, where the SQLSTATE does not start with 42.
errors invalid

## Names and constants

option quotes {""}
option longest_name 128
option names_in_bytes yes
# Any of: tables columns.
option ignore_case {}
# Tables from a source of this system keep their schemas.
option keeps_schemas_of {}
option text_prefix {}
option backslash_escapes no
# Whether a backslash at the end of a line joins it to the next, even within a constant.
option backslash_joins_lines no
sql bytes {X'<hex>'}
sql now {CURRENT_TIMESTAMP}
sql typed_null {CAST(NULL AS <declared>)}
# <value>, made to compare by its characters whatever its collation.
sql exact_text {<value>}

## Types
#
# The first line of a kind that holds every value is taken, and a file's lines of a kind replace those that it
# inherits. With none that fits, the next wider kind is tried, and in the end text.
#   -most N      the most bits, digits, characters or bytes;  -scale N   the most digits after the point
#   -key TYPE    the type cannot be indexed, and this one stands for it in a key
#   -literal P   a constant, from <value>; empty if it can have no default
# Blanks: <size>, <scale>, and the size of text in <bytes> of UTF-8 or <units> of UTF-16.

type integer SMALLINT -most 16
type integer INTEGER -most 32
type integer BIGINT -most 64
type decimal DECIMAL(<size>,<scale>) -most 38
type float32 REAL
type float64 {DOUBLE PRECISION}
type text VARCHAR(<size>) -most 4000
type text CLOB -key VARCHAR(255)
type binary VARBINARY(<size>) -most 4000
type binary BLOB -key VARBINARY(255)
type date DATE -literal {DATE <value>}
type datetime TIMESTAMP(<scale>) -scale 6 -literal {TIMESTAMP <value>}

# The values beyond the ordinary that it can store. Any of: empty nul zero_date out_of_range.
option takes {empty nul}
# Whether it would store U+FFFD for U+FFFF and the other code points that are not characters.
option replaces_noncharacters no

# `stored *` holds for every type, where its own line does not say otherwise.
#   -write P     the value to store or look for, from the parameter <value>; dates and decimals are sent as text
#   -read P      selects all of <column>, dates as 2024-02-03 04:05:06.789 in UTC
#   -same P      true only where <column> is identical to <value>
#   -load P      the column in a bulk statement's list
#   -bind HOW    value; text, for a number too; or long, for a large object
#   -quirk WHAT  padded; doubles (long numbers lose digits); ticks (of 1/300 s); minutes; ascii; latin1;
#                or that its size is in bytes of UTF-8 or units of UTF-16
#   -caution T   what `check` says of such a column
# Blanks: <column>, <type>, <declared>, <size> and <scale>.
stored * other -write <value> -read <column> -same {<column> = <value>} -load <column> -bind value

## The catalog
#
# Blanks: <table>, and as text constants <table_text>, <schema_text> and <name_text>.

# None where there are no schemas.
sql default_schema {CURRENT_SCHEMA}
# What ends a SELECT that reads no table.
sql from_nothing
# In order: name, type as `stored` names it, whole type, size, scale, 1 if NOT NULL, 1 if it has a default, and one of
# generated, identity (no update may set it), updated (it changes by itself) or NULL.
sql columns {
    SELECT column_name, LOWER(data_type), data_type, COALESCE(character_maximum_length, numeric_precision),
        COALESCE(numeric_scale, datetime_precision), CASE is_nullable WHEN 'NO' THEN 1 ELSE 0 END,
        CASE WHEN column_default IS NULL THEN 0 ELSE 1 END, NULL
    FROM information_schema.columns WHERE table_schema = <schema_text> AND table_name = <name_text>
    ORDER BY ordinal_position
}
# The default of <column_text>, as SQL. With none, a table is not copied while a column of the user's has a default.
sql default_of {
    SELECT column_default FROM information_schema.columns
    WHERE table_schema = <schema_text> AND table_name = <name_text> AND column_name = <column_text>
}
# For a table that is copied or moved. A row for each privilege that others have on it: GRANT or DENY, the privilege,
# its column if any, to whom as SQL, and what follows that. With none, the run warns that they are to be given again.
sql grants
# A row of words for each other thing that decides who sees what. The run stops if the copy's are not the same.
sql guards
# A row for each column of each index, in order: index, 1 if unique, 1 if the primary key, column.
sql indexes {
    SELECT c.constraint_name, 1, CASE c.constraint_type WHEN 'PRIMARY KEY' THEN 1 ELSE 0 END, k.column_name
    FROM information_schema.table_constraints c JOIN information_schema.key_column_usage k
        ON k.table_schema = c.table_schema AND k.table_name = c.table_name AND k.constraint_name = c.constraint_name
    WHERE c.table_schema = <schema_text> AND c.table_name = <name_text>
        AND c.constraint_type IN ('PRIMARY KEY', 'UNIQUE')
    ORDER BY c.constraint_name, k.ordinal_position
}
# Rows of level (problem or warning), message and fix: of a table, of the server, and of making tables.
sql hazards
sql server_hazards
sql create_hazards
# Marks a table as of our making, and gives a row for one that is. Once no recovery table is left, the third has a row
# for each marked table: the statement that takes its mark off.
sql mark_table
sql is_marked
sql unmarkings

## Transactions and the writer's lock

# With none, auto-commit is turned off. The second is for a reader of a database that is a file.
sql begin
sql begin_reading
# With no savepoints, a transaction is rolled back and done again up to that point.
sql savepoint {SAVEPOINT <name>}
sql roll_back_to {ROLLBACK TO SAVEPOINT <name>}
sql release_savepoint {RELEASE SAVEPOINT <name>}
# Run before and after the start of a transaction that is to see one moment.
sql before_snapshot
sql snapshot
option transactional_ddl no
option temporary_tables no

# named: `try_lock` and `is_locked` give 1 or 0, for <number> or <name_text>.
# table: a second connection holds `lock_table`, which must fail and not wait.
# file: the lock is beside the file that `database_file` gives.
option lock table
sql try_lock
sql is_locked
sql create_lock_table {CREATE TABLE <table> (held INTEGER)}
sql lock_table {LOCK TABLE <table> IN EXCLUSIVE MODE NOWAIT}
sql drop_lock_table {DROP TABLE <table>}
sql database_file

## Rows

# The mode of tables for which the script names none: sql or merge.
option mode sql
# Without them, an update of a key is a delete and an insert.
option key_updates yes
sql limited {SELECT <select> FETCH FIRST <rows> ROWS ONLY}
# The same query, where the rows that it finds are to be locked until the transaction ends.
sql select_locked {SELECT <columns> FROM <from> WHERE <condition> FOR UPDATE}
sql update_as_t {UPDATE <table> t SET <assignments> WHERE <condition>}
# Touch just one of several equal rows. With none, all are deleted and the others put back.
sql update_one
sql delete_one
# What lets an INSERT write an identity column: words before VALUES, or statements around it.
sql overriding
sql identity_on
sql identity_off

# With `array`, a set of rows is one of PostgreSQL's arrays for each column, joined as <source>. `look_up` is the
# comparison that is to use an index, between `pin_plan` and `free_plan`.
sql array
sql update_joined {UPDATE <table> t SET <assignments> FROM <source> s WHERE <condition>}
sql delete_joined {DELETE FROM <table> t USING <source> s WHERE <condition>}
sql look_up {<column> = <value>}
sql pin_plan
sql free_plan

# From the rows of <source>, called s. An update also has <qualified_assignments>, <columns> and <values>.
sql merge_update {MERGE INTO <table> USING <source> s ON (<condition>) WHEN MATCHED THEN UPDATE SET <assignments>}
sql merge_delete {DELETE FROM <table> WHERE EXISTS (SELECT 1 FROM <source> s WHERE <condition>)}

# The bulk path, for initial sync and for a merge's staging table. With none, rows go as any other inserts. Otherwise
# `sql bulk` reads lines of UTF-8, with | between the fields and a backslash before |, \ and line breaks: from a stream,
# from a local <file>, or from a <file> in the endpoint's -stage (store), as its -iam_role <role>.
option bulk none
sql bulk
option bulk_null {\N}
# Whether line breaks are written as \n and \r instead.
option bulk_letters no
# What comes before a binary value's hexadecimal digits; or raw.
option bulk_bytes {}
# Whether the loader tells an empty value from NULL, and whether it reports how many rows it loaded.
option bulk_empty yes
option bulk_counts yes

## Tables

# with_table or later: when the primary key is made. primary: with the table, which a unique key is then made into.
# unenforced: the system takes it as a hint.
option keys with_table
# Whether an index's name belongs to its schema (global) or its table (local); or none.
option indexes global
# Those beside the key that stay unique: all, without_nulls or none.
option unique_indexes without_nulls
option descending_indexes yes
# Whether an indexed column can be renamed, dropped or let take NULL. If not, the table is copied.
option alters_indexed yes
# In bytes; 0 is no limit.
option widest_index 900

sql has_schema {SELECT 1 FROM information_schema.schemata WHERE schema_name = <schema_text>}
sql create_schema {CREATE SCHEMA <schema>}
sql create_table {CREATE TABLE}
# What follows the columns. The second is for a table with a <key>, whose first column is <first_key>.
sql table_options
sql keyed_table_options
sql truncate {TRUNCATE TABLE <table>}
# An error of the class `missing` is passed over.
sql drop_table {DROP TABLE <table>}
sql create_index {CREATE <unique>INDEX <index> ON <table> <columns>}
sql drop_index {DROP INDEX <qualified_index>}
sql rename_table {ALTER TABLE <table> RENAME TO <new>}
sql move_table
sql add_column {ALTER TABLE <table> ADD <column> <definition>}
# For a column that takes NULL, where `add_column` would not give its default to the existing rows.
sql add_filled_column
sql drop_column {ALTER TABLE <table> DROP COLUMN <column>}
sql rename_column {ALTER TABLE <table> RENAME COLUMN <column> TO <new>}
sql forbid_null {ALTER TABLE <table> ALTER COLUMN <column> SET NOT NULL}
sql set_default {ALTER TABLE <table> ALTER COLUMN <column> SET DEFAULT <default>}
sql drop_default {ALTER TABLE <table> ALTER COLUMN <column> DROP DEFAULT}
# A change that needs one of these, where there is none, is made by copying the table into a new one.
sql add_key {ALTER TABLE <table> ADD <key>}
sql drop_key {ALTER TABLE <table> DROP CONSTRAINT <index>}
sql allow_null {ALTER TABLE <table> ALTER COLUMN <column> DROP NOT NULL}
sql retype_column {ALTER TABLE <table> ALTER COLUMN <column> SET DATA TYPE <declared>}
# Type, default and NULL in one, as <definition>.
sql redefine_column

## Two-way replication

# Marks our transactions as the native connector of that name does, so that a source of its kind can tell them.
option origin none
# One row: what tells this log from others, the database if the log has several, the default schema, the time in
# seconds since 1970, and, if marks cannot be logged, why and the fix.
sql site_facts
sql log_whole_rows

## Cut-over

# What the column's counter would give next; no row if it has none. The others have <next>, <last> and <step>.
sql counter
sql set_counter
sql add_counter
sql has_constraint {
    SELECT 1 FROM information_schema.table_constraints
    WHERE table_schema = <schema_text> AND table_name = <name_text> AND constraint_name = <constraint_text>
}
sql add_foreign_key
sql validate_foreign_key
