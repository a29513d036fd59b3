# Amazon Redshift, through PostgreSQL's protocol:
#   postgresql://USER@HOST:5439/DATABASE -dialect redshift -stage s3://BUCKET/PREFIX ?-iam_role ARN?
# The bucket must be in the cluster's region.

option title Redshift
option protocol postgresql
option loaders 4
option mode merge

# Without the first, even quoted names lose their capitals.
sql settings {SET enable_case_sensitive_identifier TO true} {SET timezone TO 'UTC'} {SET datestyle TO 'ISO, YMD'} {
    SET extra_float_digits TO 2
} {SET statement_timeout TO 0}
errors missing 42P01
errors transient {*erializable isolation violation*}

option longest_name 127
option backslash_escapes yes
option takes empty
sql bytes {FROM_HEX('<hex>')}
sql now SYSDATE

# A decimal of 19 digits has only 64 bits.
type decimal DECIMAL(<size>,<scale>) -most 18
type decimal DECIMAL(20,<scale>) -most 20
type decimal DECIMAL(<size>,<scale>) -most 38 -scale 37

# Lengths are in bytes, and there is no longer text.
type boolean BOOLEAN -literal '<value>'
type text VARCHAR(<bytes>) -most 16383
type text VARCHAR(65535)
type binary VARBYTE(<size>) -most 1024000 -literal {}
type binary VARBYTE(1024000) -literal {}
type date DATE
type datetime TIMESTAMP -scale 6
type timestamp TIMESTAMPTZ -scale 6

set from_text {CAST(<value> AS <declared>)}
stored boolean boolean -write $from_text -read {CAST(<column> AS INTEGER)}
stored {smallint integer bigint} integer
stored numeric decimal -write $from_text
# A REAL is printed with 8 digits at most, and needs 9.
stored real float32 -write $from_text -read {CAST(<column> AS DOUBLE PRECISION)}
stored {{double precision}} float64 -write $from_text
# Equality overlooks spaces at the end.
stored {{character varying}} text -same {<column> || '|' = <value> || '|'} -quirk bytes
stored character text -quirk padded
stored {{binary varying}} binary
stored date date -write $from_text
stored {{time without time zone}} duration -write $from_text
stored {{timestamp without time zone}} datetime -write $from_text
stored {{timestamp with time zone}} timestamp -write $from_text

sql default_schema CURRENT_SCHEMA()
sql columns {
    SELECT a.attname, format_type(a.atttypid, NULL), format_type(a.atttypid, a.atttypmod),
        CASE WHEN format_type(a.atttypid, NULL) = 'numeric' THEN 0 ELSE a.atttypmod - 4 END,
        CASE WHEN format_type(a.atttypid, NULL) = 'numeric' THEN MOD(a.atttypmod - 4, 65536) ELSE 6 END,
        CASE WHEN a.attnotnull THEN 1 ELSE 0 END, CASE WHEN a.atthasdef THEN 1 ELSE 0 END, ''
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = <schema_text> AND c.relname = <name_text> AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum
}
# Grants are not given again: only a security administrator can see the policies that narrow them.
sql guards {
    SELECT 'the grants ' || array_to_string(c.relacl, ' ') FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = <schema_text> AND c.relname = <name_text> AND array_to_string(c.relacl, ',') LIKE '%,%'
} {
    SELECT 'the grant of ' || privilege_type || ' to ' || identity_name FROM svv_relation_privileges
    WHERE namespace_name = <schema_text> AND relation_name = <name_text> AND identity_type = 'role'
} {
    SELECT 'the grant on ' || column_name || ' to ' || identity_name FROM svv_column_privileges
    WHERE namespace_name = <schema_text> AND relation_name = <name_text>
} {
    SELECT 'the masking policy ' || policy_name FROM svv_attached_masking_policy
    WHERE schema_name = <schema_text> AND table_name = <name_text>
} {
    SELECT 'the row policy ' || polname FROM svv_rls_attached_policy
    WHERE relschema = <schema_text> AND relname = <name_text>
} {
    SELECT 'the masks and row policies, if any, that only the role sys:secadmin can see on ' || relation_name
    FROM svv_relation_privileges
    WHERE namespace_name = <schema_text> AND relation_name = <name_text> AND identity_name <> current_user
      AND NOT EXISTS (SELECT 1 FROM svv_user_grants WHERE user_name = current_user AND role_name = 'sys:secadmin')
      AND NOT EXISTS (SELECT 1 FROM pg_user WHERE usename = current_user AND usesuper)
}
sql server_hazards {
    SELECT 'warning', 'the database takes keys that differ only in case for the same',
        'use a database that was made with COLLATE CASE_SENSITIVE'
    WHERE db_collation() = 'case_insensitive'
}

sql savepoint
# LOCK has no NOWAIT.
sql lock_table {SET statement_timeout TO 2000} {LOCK <table>}
sql limited {SELECT <select> LIMIT <rows>}
sql select_locked
sql merge_update {UPDATE <table> SET <assignments> FROM <source> s WHERE <condition>}
sql merge_delete {DELETE FROM <table> USING <source> s WHERE <condition>}

# COPY reads even an escaped \N as NULL, so a row with that text is inserted. It loads all of a file or fails.
option bulk store
option bulk_empty no
option bulk_counts no
sql bulk {
    COPY <table> (<columns>) FROM <file> IAM_ROLE <role> DELIMITER '|' ESCAPE TIMEFORMAT 'auto'
    COMPUPDATE OFF STATUPDATE OFF
}

option keys unenforced
option indexes none
sql has_schema {SELECT 1 FROM pg_namespace WHERE nspname = <schema_text>}
sql drop_table {DROP TABLE IF EXISTS <table>}
sql add_column {ALTER TABLE <table> ADD COLUMN <column> <definition>}
foreach name {retype_column allow_null forbid_null set_default drop_default} {
    sql $name
}
