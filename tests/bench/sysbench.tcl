# The standard data: sysbench's four tables, each with a secondary index, and its write-only mix over uniform keys.

set tables {sbtest1 sbtest2 sbtest3 sbtest4}

proc table_rows {} {
    scaled 250000
}

proc total_rows {} {
    expr {[table_rows] * [llength $::tables]}
}

proc backlog_transactions {} {
    scaled 100000
}

# Two updates, a delete and an insert.
proc backlog_changes {} {
    expr {4 * [backlog_transactions]}
}

proc sysbench {name args} {
    if {[server $name kind] eq "postgres"} {
        set connection [list --db-driver=pgsql --pgsql-host=127.0.0.1 --pgsql-port=[server $name port] \
            --pgsql-user=postgres --pgsql-db=bench]
    } else {
        set connection [list --mysql-host=127.0.0.1 --mysql-port=[server $name port] --mysql-user=root --mysql-db=bench]
    }
    exec sysbench oltp_write_only {*}$connection --tables=[llength $::tables] --table-size=[table_rows] \
        --rand-type=uniform --rand-seed=1 --threads=4 {*}$args 2>@1
}

proc fill_source {name} {
    sql $name "" "create database bench"
    sysbench $name prepare
}

proc write_backlog {name} {
    sysbench $name --time=0 --events=[backlog_transactions] run
}

proc digests {name {columns {id, k, rtrim(c), rtrim(pad)}} {filter true}} {
    exec_all [lmap table $::tables {
        digest_pipeline $name bench "select $columns from $table where $filter order by id"
    }]
}

proc expect_digests {name expected args} {
    if {[digests $name {*}$args] ne $expected} {
        error "$name differs from the source"
    }
}

proc expect_indexes {name} {
    set count [sql $name bench {select count(*) from pg_indexes where tablename like 'sbtest%'}]
    if {$count != 2 * [llength $::tables]} {
        error "$name has $count indexes"
    }
}

# Reads the rows and the secondary index into the server's cache.
proc warm {name {database bench}} {
    if {[server $name kind] eq "postgres"} {
        sql $name $database "set client_min_messages = warning; create extension if not exists pg_prewarm"
        set statements {
            vacuum analyze @; select pg_prewarm('@');
            select pg_prewarm(indexrelid) from pg_index where indrelid = '@'::regclass
        }
    } else {
        set statements {select max(c) from @; select sum(k) from @}
    }
    exec_all [lmap table $::tables {list {*}[client $name $database] << [string map [list @ $table] $statements]}]
    if {[server $name kind] eq "postgres"} {
        sql $name $database checkpoint
    }
}

# Times `script` on the saved, warm target, and checks the result.
proc catch_up {target expected script args} {
    restore_server $target
    warm $target
    set time [uplevel 1 $script]
    expect_digests $target $expected {*}$args
    return $time
}

proc log_position {name} {
    lrange [sql $name "" "show [expr {[server $name kind] eq "mysql" ? "binary log" : "master"}] status"] 0 1
}

proc start_target {name kind} {
    if {$kind eq "postgres"} {
        # The launcher would otherwise wait up to five seconds before it starts a worker.
        start_server $name postgres --durable --wal_level=replica --wal_retrieve_retry_interval=10ms \
            --max_logical_replication_workers=8 --max_worker_processes=16
    } else {
        # No binary log and no flush at commit: the settings under which the native replica is fastest.
        start_server $name $kind {} --skip-log-bin --sync-relay-log=0 --loose-replica-checkpoint-period=20
    }
}

proc filled {kind} {
    if {$kind eq "postgres"} {
        start_server source postgres {} --max_replication_slots=32 --autovacuum=off
        fill_source source
        sql source bench "create publication native for table [join $::tables ,]; vacuum analyze"
    } else {
        # A copy has another port, and must still be the same server.
        start_server source $kind {} --server-id=1
        fill_source source
        sql source "" "flush binary logs; purge binary logs before now() + interval 1 day"
    }
    dict create expected [digests source]
}

# Starts `source` with the standard data, and returns its digests.
proc start_filled_source {kind} {
    set filled [fixture filled $kind]
    start_copy $filled source source
    dict get $filled expected
}

# A source with the standard backlog, and targets, named after their kinds, that Tailrace has synced just before it.
proc backlog {kind} {
    start_filled_source $kind
    foreach target [expr {$kind eq "mysql" ? {mysql postgres} : {postgres}}] {
        start_target $target $target
        sql $target "" "create database bench"
        write_topology source $target
        run_once
        warm $target
        shut_down $target
    }
    if {$kind eq "postgres"} {
        sql source bench "select pg_create_logical_replication_slot('native', 'pgoutput')"
        keep_slots
        write_backlog source
        sql source bench "insert into sbtest1 values (0, 0, '', '')"
        return [dict create expected [digests source]]
    }
    set start [log_position source]
    write_backlog source
    dict create start $start end [log_position source] expected [digests source]
}

# Starts `source` with the backlog and, if a kind is given, a `target` that lacks it, and writes the topology between
# them. Returns the source's digests as `expected`, and for MySQL the backlog's `start` and `end` in the log.
proc start_backlog {kind {target_kind ""}} {
    set backlog [fixture backlog $kind]
    start_copy $backlog source source
    if {$target_kind ne ""} {
        start_copy $backlog $target_kind target
        write_topology source target
    }
    set ::peaks {}
    return $backlog
}

# A slot can be read only once, so each has a copy that stays where it is.
proc keep_slots {} {
    sql source bench "select pg_copy_logical_replication_slot(slot_name, 'k' || slot_name) from pg_replication_slots"
}

proc rewind_slots {} {
    await {[sql source bench "select count(*) from pg_replication_slots where active"] == 0}
    sql source bench "select pg_drop_replication_slot(slot_name) from pg_replication_slots where slot_name !~ '^k';
        select pg_copy_logical_replication_slot(slot_name, substr(slot_name, 2)::name) from pg_replication_slots"
}
