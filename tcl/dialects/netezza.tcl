# Netezza 7.2 and later, through its ODBC driver. Set UnicodeTranslationOption=utf16 for it in odbcinst.ini.

option title Netezza
option secure_attributes {SecurityLevel onlySecured}
option text_remedy "set UnicodeTranslationOption=utf16 for the driver in odbcinst.ini"
option parameter_arrays no
# Every transaction is serializable, and two that write one table may undo each other.
option loaders 2
option mode merge
sql settings {SET TIME ZONE 'UTC'}
errors missing 42S02 {*does not exist*}
errors invalid {*(at char *} {*ermission denied*}
errors transient {*ould not serialize*} {*oncurrent update or delete*}

option takes empty
sql bytes {x'<hex>'}

# A row has 65,535 bytes, and NVARCHAR counts four for each character.
type boolean BOOLEAN -literal '<value>'
type integer BYTEINT -most 8
type integer SMALLINT -most 16
type integer INTEGER -most 32
type integer BIGINT -most 64
type decimal NUMERIC(<size>,<scale>) -most 38
type text NVARCHAR(<size>) -most 4000
type text NVARCHAR(4000)
type binary VARBINARY(<size>) -most 16000 -literal {}
type binary VARBINARY(16000) -literal {}
type date DATE
type datetime TIMESTAMP -scale 6

set from_text {CAST(<value> AS <declared>)}
set as_text {CAST(<column> AS VARCHAR(64))}
stored BOOLEAN boolean -write {CAST(<value> AS BOOLEAN)} -bind text
stored {BYTEINT SMALLINT INTEGER BIGINT} integer
stored NUMERIC decimal -write $from_text -read $as_text
stored REAL float32 -write $from_text
stored {{DOUBLE PRECISION}} float64
stored {{NATIONAL CHARACTER VARYING}} text
stored {{NATIONAL CHARACTER}} text -quirk padded
stored {{CHARACTER VARYING} CHARACTER} text -quirk ascii -caution "only ASCII loads alike as Latin-9 and as UTF-8"
stored {{BINARY VARYING} VARBINARY} binary
stored DATE date -write $from_text -read {TO_CHAR(<column>, 'YYYY-MM-DD')}
stored TIME duration -write $from_text -read $as_text
stored TIMESTAMP datetime -write $from_text -read {TO_CHAR(<column>, 'YYYY-MM-DD HH24:MI:SS.US')}

# A size or scale is read from the start of a text, such as the 10 of 10,2).
sql columns {
    SELECT attname,
        CASE WHEN STRPOS(format_type, '(') > 0 THEN SUBSTR(format_type, 1, STRPOS(format_type, '(') - 1)
            ELSE format_type END, format_type,
        CASE WHEN format_type LIKE '%CHARACTER%' OR format_type LIKE '%BINARY%'
            THEN SUBSTR(format_type, STRPOS(format_type, '(') + 1) ELSE '0' END,
        CASE WHEN format_type LIKE 'NUMERIC%' THEN SUBSTR(format_type, STRPOS(format_type, ',') + 1) ELSE '6' END,
        CASE WHEN attnotnull THEN 1 ELSE 0 END, CASE WHEN coldefault IS NULL THEN 0 ELSE 1 END, ''
    FROM _v_relation_column c WHERE c.schema = <schema_text> AND c.name = <name_text> AND c.type = 'TABLE'
    ORDER BY attnum
}
sql default_of {
    SELECT coldefault FROM _v_relation_column c
    WHERE c.schema = <schema_text> AND c.name = <name_text> AND attname = <column_text>
}
sql guards {
    SELECT 'the privileges of ' || username, uopobjpriv FROM _v_sys_user_priv p
    WHERE p.schema = <schema_text> AND objectname = <name_text> AND username <> session_user
} {
    SELECT 'the privileges of ' || groupname, gopobjpriv FROM _v_sys_group_priv
    WHERE databasename = current_catalog AND objectname = <name_text>
}
sql indexes {
    SELECT constraintname, 1, 1, attname FROM _v_relation_keydata k
    WHERE k.schema = <schema_text> AND k.relation = <name_text> AND contype = 'p' ORDER BY conseq
}

sql savepoint
sql lock_table {LOCK TABLE <table> IN ACCESS EXCLUSIVE MODE NOWAIT}
# A distribution column cannot be updated.
option key_updates no
sql limited {SELECT <select> LIMIT <rows>}
sql select_locked
set one_row {rowid = (SELECT MIN(rowid) FROM <table> WHERE <condition>)}
sql update_one "UPDATE <table> SET <assignments> WHERE $one_row"
sql delete_one "DELETE FROM <table> WHERE $one_row"
sql merge_update {UPDATE <table> SET <assignments> FROM <source> s WHERE <condition>}

option bulk file
option bulk_null NULL
option bulk_empty no
sql bulk {
    INSERT INTO <table> (<columns>) SELECT * FROM EXTERNAL <file> (<definitions>)
    USING (REMOTESOURCE 'ODBC' DELIMITER '|' ESCAPECHAR '\' NULLVALUE 'NULL' CTRLCHARS TRUE CRINSTRING TRUE
        ENCODING 'INTERNAL' BOOLSTYLE '1_0' MAXERRORS 1)
}

option keys unenforced
option indexes none
sql has_schema {SELECT 1 FROM _v_schema s WHERE s.schema = <schema_text>}
sql table_options {DISTRIBUTE ON RANDOM}
sql keyed_table_options {DISTRIBUTE ON (<first_key>)}
sql drop_table {DROP TABLE <table> IF EXISTS}
sql add_column {ALTER TABLE <table> ADD COLUMN <column> <definition>}
sql drop_column {ALTER TABLE <table> DROP COLUMN <column> RESTRICT}
foreach name {drop_key retype_column allow_null forbid_null} {
    sql $name
}
