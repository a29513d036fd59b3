# The soak's faults. Each begins while the run streams and the source is being written, and leaves a run going.
# It returns the excuse that the run has for stopping (see soak::settle), which for most is none.

namespace eval soak {
    variable kinds {}
    # PostgreSQL has been told that it may release what the target, or a synced trail, once had.
    variable released_log {{gap|advanced|is gone|history changed} resync}
}

# `applies` is an expression over $source and $target. `weight` is higher for a fault that takes less time.
proc soak::fault {kind weight applies body} {
    variable kinds
    dict set kinds $kind [dict create weight $weight applies $applies]
    # tclint-disable-next-line command-args
    proc fault_$kind {} "variable run; variable source_proxy; $body; return"
}

proc soak::kinds_for {from to} {
    variable kinds
    variable source $from
    variable target $to
    # tclint-disable-next-line unbraced-expr
    dict keys [dict filter $kinds script {kind facts} {expr [dict get $facts applies]}]
}

proc soak::proxy_of {side} {
    expr {$side eq "source" ? $::soak::source_proxy : "::harness::proxy"}
}

soak::fault kill_tailrace 8 true {
    crash
    start
    # Once more, while it finds its place again.
    if {[one_of 0 1]} {
        pause [between 0 200]
        crash
        start
    }
}

soak::fault kill_during_copy 3 {$source ne "kafka"} {
    crash
    set some [expr {[has_chain] ? [one_of {} {} stores {regions shelves}] : {}}]
    set run [spawn resync [this script] {*}$some --set sync_rate=300]
    await "the copy" {[string match *copying* [messages $run]] || ![running $run]}
    finish_load
    start_load
    pause [between 0 400]
    stop $run KILL
    start
    await "the copy's end" {[string match {*caught up*} [messages $run]] || ![running $run]}
}

soak::fault kill_source 1 {$source ne "kafka"} {
    server source kill
    server source start
    drop_load
}

soak::fault kill_target 1 {[has_target_server] || $target in {s3 hdfs}} {
    if {[is_feed]} {
        store $::soak::target kill
        store $::soak::target start
    } else {
        server target kill
        server target start
    }
}

soak::fault kill_broker 1 {"kafka" in [list $source $target]} {
    broker kill
    broker start
}

foreach {side applies} {source {$source ne "kafka"} target {[has_target_server]}} {
    soak::fault cut_$side 6 $applies [string map [list SIDE $side] {
        set proxy [proxy_of SIDE]
        $proxy refuse [one_of 0 1]
        $proxy cut
        pause [between 0 300]
        $proxy refuse 0
        # The next time, in the middle of a message.
        $proxy cut_after [between 1 3000]
    }]

    # The longer ones outlast the program's patience.
    soak::fault stall_$side 2 $applies [string map [list SIDE $side] {
        [proxy_of SIDE] stall 1
        pause [one_of 300 1500 6000]
        [proxy_of SIDE] stall 0
    }]

    soak::fault strand_$side 1 $applies "\[proxy_of $side\] strand"
}

soak::fault cut_commit 6 {[has_target_server]} {
    proxy cut_after {}
    set cuts [proxy cuts]
    proxy cut_on {(?i)commit(?!ted)}
    mark
    await "a commit" {[proxy cuts] > $cuts || ![running $run]}
}

soak::fault stall_commit 2 {[has_target_server]} {
    proxy stall_on {(?i)commit(?!ted)}
    mark
    await "a commit" {[proxy stalled] || ![running $run]}
    pause [one_of 300 6000]
    if {[one_of 0 1]} {
        crash
        proxy cut
        start
    }
    proxy stall 0
}

soak::fault fail_over 1 {$source ne "kafka"} {
    set marked [mark]
    start_replica [server_options [this source]]
    await_replica $marked
    start_load
    pause [between 0 300]
    set lacks_nothing [one_of 0 1]
    if {$lacks_nothing} {
        await_replica [mark]
    }
    promote_replica
    drop_load
    $source_proxy aim [server source port]
    $source_proxy cut
    # A standby of PostgreSQL 15 has no slots.
    if {!$lacks_nothing || [is_postgres source]} {
        return $::soak::released_log
    }
}

proc soak::await_replica {number} {
    set use [expr {[is_postgres source] ? "\\connect" : "use"}]
    await "the replica" {
        ![catch {harness::administer replica "$use [this db]\nselect max(n) from tally"} seen] &&
        [regexp "\\m$number\\M" $seen]
    }
}

# The command that runs another with `folder` on a file system that has only so many KiB left. The user stays the same,
# since PostgreSQL minds who it is.
proc soak::on_small_disk {folder room} {
    set rights [expr {[exec id -u] == 0 ? "" : "--map-current-user --keep-caps"}]
    list unshare {*}$rights --mount [project_file tests/support/on_small_disk] $folder $room
}

file mkdir $harness::scratch/trial
testConstraint can_mount [expr {![catch {exec {*}[soak::on_small_disk $harness::scratch/trial 0] true}]}]

proc soak::rewrite_notes {} {
    finish_load
    on source "update accounts set note = repeat('[format %c [between 97 122]]', [between 180 200])"
    start_load
}

proc soak::run_on_full_disk {folder} {
    crash
    rewrite_notes
    disconnect target
    set result [finish [spawn_command {*}[on_small_disk [this dir]/$folder [one_of 0 4 12 24]] \
        $::harness::program run [this script] --once]]
    connect target target
    if {[dict get $result status] ne "0"} {
        variable has_stopped 1
        expect_exit $result 1
        harness::verdict [regexp {error: .*(No space left|disk is full)} [dict get $result err]] \
            "a full disk is not named:\n[dict get $result err]"
        expect_whole
    }
    start
}

soak::fault fill_state_disk 3 {$source ne "kafka" && [testConstraint can_mount]} {
    run_on_full_disk case.state
}

soak::fault fill_target_disk 3 {$target in {sqlite files} && [testConstraint can_mount]} {
    run_on_full_disk out
}

# The server fills its disk, and then refuses, waits for room or crashes, as is its way. It is restarted with room.
soak::fault fill_server_disk 1 {[has_target_server] && [testConstraint can_mount]} {
    server target kill
    set keeper [harness::open_pipe [list {*}[on_small_disk [server target data] 65536] sh -c {
        "$0" start "$1" && cat /dev/zero >"$2"
        echo filled
        read -r _
        "$0" kill "$1" && rm "$2"
    } [project_file scripts/servers] [server target folder] [server target data]/ballast 2>@1] r+]
    try {
        await "a full disk" {[string match *filled* $::harness::output($keeper)] || $::harness::ended($keeper)}
        expect_match $::harness::output($keeper) "No space left"
        rewrite_notes
        finish_load
        pause 2000
    } finally {
        harness::close_pipe $keeper
    }
    server target start
    return {{No space left|is full}}
}

# `damage` is a script that sees an open $file and an $offset in it.
proc soak::damage_trail {damage} {
    crash
    set captures [one_of 0 1]
    if {$captures} {
        mark
        run_once --only capture
    }
    set path [one_of {*}[lsort [split [exec find [this dir]/case.state -name *.trail] \n]]]
    set file [open $path r+b]
    set offset [between 0 [expr {[file size $path] - 1}]]
    # tclint-disable-next-line command-args
    try $damage finally {close $file}
    start
    expr {$captures && [is_postgres source] ? $::soak::released_log : ""}
}

soak::fault tear_trail 5 {$source ne "kafka"} {
    return [damage_trail {chan truncate $file $offset}]
}

soak::fault flip_trail 5 {$source ne "kafka"} {
    return [damage_trail {
        # Bytes 8 to 11 are the format's version: a higher one is refused by name, as that of a later release.
        if {$offset in {8 9 10 11}} {incr offset 4}
        seek $file $offset
        binary scan [read $file 1] c byte
        seek $file $offset
        puts -nonewline $file [binary format c [expr {$byte ^ (1 << [between 0 7])}]]
    }]
}

soak::fault lose_state 5 true {
    if {[one_of 0 1]} {
        # Under the run's feet.
        file rename [this dir]/case.state [this dir]/lost.state
        pause 200
        file delete -force [this dir]/lost.state
        variable has_stopped [expr {[settle {{case\.state}}] eq "stopped"}]
        if {$has_stopped} return
        # It has not missed the folder yet, and would during some other fault.
        stop $run KILL
        start
        return
    }
    crash
    file delete -force [this dir]/case.state
    start
}

proc soak::restore_database {} {
    set client [server target client]
    set folder [file dirname [lindex $client 0]]
    set backup [this dir]/backup.sql
    if {[is_postgres target]} {
        exec $folder/pg_dump {*}[lrange $client 2 end] [this target_db] > $backup
    } else {
        exec $folder/[expr {[this target] eq "mariadb" ? "mariadb-dump" : "mysqldump"}] {*}[lrange $client 1 end] \
            --single-transaction [this target_db] > $backup 2> /dev/null
    }
    settle {}
    start_load
    proxy refuse 1
    proxy cut
    disconnect target
    harness::drop_database target
    harness::create_database target
    exec {*}$client [this target_db] < $backup 2>@1
    connect target target
    proxy refuse 0
}

proc soak::restore_folder {} {
    crash
    file copy [this dir]/out [this dir]/backup
    start
    settle {}
    start_load
    crash
    disconnect target
    file delete -force [this dir]/out
    file rename [this dir]/backup [this dir]/out
    connect target target
    start
}

soak::fault restore_target 2 {$target ni {kafka s3 hdfs}} {
    if {[has_target_server]} restore_database else restore_folder
    return [expr {[is_postgres source] ? $::soak::released_log : ""}]
}

soak::fault second_copy 3 true {
    set second [launch --set lock_timeout=500ms --state [this dir]/[one_of case other].state]
    if {$::soak::source eq "kafka"} {
        # It joins the group, and takes a share.
        await "the second copy" {[string match {*applying partitions*} [messages $second]] || ![running $second]}
        finish_load
        if {[running $second]} {stop $second KILL} else {expect_exit [finish $second] 1 "another process"}
        return
    }
    # Where there are no locks the second takes over, and the first learns of that when it next writes.
    await "one of the two to give way" {
        ![running $second] || ![running $run] || [catch {mark; pause 300}]
    }
    if {[running $second]} {
        expect_exit [finish $run] 1 "another process"
        expect_exit [stop $second] 0
        start
    } else {
        expect_exit [finish $second] 1 "another process"
    }
    file delete -force [this dir]/other.state
}
