# What a way back costs the way out, and what more targets cost the source.

proc write_sites {name endpoints replications} {
    write_file $::dir/$name.tcl [join [concat [lmap {endpoint url} $endpoints {list endpoint $endpoint $url}] \
        [list $replications]] \n]
}

proc run_to_end {name} {
    exec $::program run $::dir/$name.tcl --once 2>@1
}

proc expect_database {database expected} {
    set query {select id, k, rtrim(c), rtrim(pad) from @ order by id}
    if {[lmap table $::tables {digest target $database [string map [list @ $table] $query]}] ne $expected} {
        error "$database differs from the source"
    }
}

# The sites are named, since a restored server has another port, which would be taken for a failover.
proc write_pair {} {
    set a [server source url]/bench?site=a
    write_sites pair [list a $a b [server target url]/bench?site=b] {
        replicate ab -from a -to b
        replicate ba -from b -to a
    }
    write_sites single [list a $a b [server target url]/single] {replicate single -from a -to b}
}

# A source whose backlog ends in a mark, and a target that lacks it in two databases, one of them part of a pair.
proc pair_backlog {kind} {
    start_filled_source $kind
    start_server target $kind {}
    sql source bench {create table mark (n int primary key); insert into mark values (0)}
    if {$kind eq "postgres"} {
        foreach table $::tables {sql source bench "alter table $table replica identity full"}
    }
    sql target "" {create database bench; create database single}
    write_pair
    foreach name {single pair pair} {run_to_end $name}
    if {$kind eq "postgres"} {
        # A slot is read from an earlier checkpoint on. In a pair that has run a while, that lies after the copy.
        foreach mark {-1 0} {
            foreach server {source target} {sql $server "" checkpoint}
            sql source bench "update mark set n = $mark"
            foreach name {single pair pair} {run_to_end $name}
        }
    }
    shut_down target
    write_backlog source
    sql source bench "update mark set n = 1"
    dict create expected [digests source]
}

# Runs a script, as it would run for good, until a database of the target has the backlog.
proc time_to_mark {name database expected} {
    foreach server {source target} {restore_server $server}
    warm target $database
    file delete -force $::dir/$name.state
    set time [seconds {
        set process [open |[list $::program run $::dir/$name.tcl --quiet 2>@stderr]]
        try {
            await {[sql target $database {select n from mark}] == 1}
        } on error {message details} {
            exec kill [pid $process]
            return -options $details $message
        }
    }]
    exec kill [pid $process]
    close $process
    expect_database $database $expected
    return $time
}

proc bench_pair {kind title} {
    set backlog [fixture pair_backlog $kind]
    foreach server {source target} {start_copy $backlog $server $server}
    write_pair
    set expected [dict get $backlog expected]
    for {set round 1} {$round <= $::options(rounds)} {incr round} {
        lappend one [time_to_mark single single $expected]
        lappend both [time_to_mark pair bench $expected]
        note [format "pair: %.2f s, one way: %.2f s" [lindex $both end] [lindex $one end]]
    }
    run_to_end pair
    expect_digests source $expected
    report_race "one direction of a pair, $title" [backlog_changes] changes [median $both] "one way" [median $one]
}

benchmark bidirectional "one direction of a MySQL 8.4 pair, beside the same one way" {
    bench_pair mysql "MySQL 8.4"
}

benchmark bidirectional-postgres "one direction of a PostgreSQL pair, beside the same one way" {
    bench_pair postgres PostgreSQL
}

benchmark fan-out "what three targets read from a MySQL 8.4 source, beside one" {
    start_filled_source mysql
    start_server target postgres {}
    set endpoints [list shop [server source reader_url]/bench]
    foreach name {single bench second third} {
        sql target "" "create database $name"
        lappend endpoints $name [server target url]/$name
    }
    write_sites one $endpoints {replicate one -from shop -to single}
    write_sites three $endpoints {replicate three -from shop -to {bench second third}}
    run_to_end one
    run_to_end three
    write_backlog source
    set expected [digests source]
    foreach name {one three} {
        set before [lindex [sql source "" {show global status like 'Bytes_sent'}] 1]
        set time($name) [seconds {run_to_end $name}]
        set read($name) [expr {([lindex [sql source "" {show global status like 'Bytes_sent'}] 1] - $before) / 1e6}]
    }
    foreach name {single bench second third} {expect_database $name $expected}
    report "reading the backlog for three targets" [format "%.1f MB (%.2f s)" $read(three) $time(three)] \
        [format "one target: %.1f MB (%.2f s)" $read(one) $time(one)] [format %.2fx [expr {$read(three) / $read(one)}]]
}
