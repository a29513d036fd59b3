# What every benchmark needs: servers, clocks, the program, and a comparison that shares no code with it.

set root [file normalize [file dirname [info script]]/../..]
set program $root/build/bin/tailrace
set benchmarks {}
set dir {}
set servers {}
set peaks {}
array set options {rounds 3 scale 1}

# Memory enough for the data on every server, whichever tool is writing to it.
set tuning {
    mysql {--innodb-buffer-pool-size=2G --innodb-redo-log-capacity=2G}
    mariadb {--innodb-buffer-pool-size=2G --innodb-log-file-size=1G}
    postgres {--shared_buffers=2GB --max_wal_size=8GB --maintenance_work_mem=256MB --checkpoint_timeout=1h}
}

proc benchmark {name summary body} {
    dict set ::benchmarks $name [dict create summary $summary body $body]
}

proc note {text} {
    puts stderr $text
}

proc cache_folder {} {
    return [expr {[info exists ::env(XDG_CACHE_HOME)] ? $::env(XDG_CACHE_HOME) : "$::env(HOME)/.cache"}]/tailrace
}

proc scaled {count} {
    expr {int($count * $::options(scale))}
}

# Folders nest: the servers of an outer one are out of sight until the inner one has gone.
proc with_scratch_folder {body} {
    set outer [list $::dir $::servers]
    set ::dir [scratch_folder]
    set ::servers {}
    try {
        # tclint-disable-next-line command-args
        apply [list {} $body]
    } finally {
        exec $::root/scripts/servers remove $::dir/servers
        file delete -force $::dir
        lassign $outer ::dir ::servers
    }
}

proc scratch_folder {} {
    set folder [exec mktemp -d -t tailrace-bench.XXXXXX]
    file attributes $folder -permissions 0755
    return $folder
}

# `arguments` are those of scripts/servers before its `--`, and `args` go to the server.
proc start_server {name kind arguments args} {
    launch_server $name=$kind {*}$arguments -- {*}[dict get $::tuning [string trimright $kind 0123456789]] {*}$args
}

proc launch_server {spec args} {
    set shell [exec $::root/scripts/servers start $::dir/servers $spec {*}$args]
    set name [lindex [split $spec =] 0]
    dict unset ::servers $name
    foreach {- key value} [regexp -all -inline -line {^export [A-Z0-9]+_(\w+)='(.*)'$} $shell] {
        dict set ::servers $name [string tolower $key] $value
    }
}

proc server {name key} {
    dict get $::servers $name $key
}

proc control_server {action name} {
    exec $::root/scripts/servers $action $::dir/servers $name
}

# MySQL makes its spare redo files again when it starts, which is quicker than copying them.
proc shut_down {name} {
    control_server stop $name
    file delete {*}[glob -nocomplain -directory [server $name data] {#innodb_redo/*_tmp}]
}

# Flushed, so that the kernel does not write it while a contender is timed.
proc copy_folder {from to} {
    exec cp -a $from $to
    exec find $to -type f -size +1M -exec sync --data {{}} +
}

# So that every contender starts from the same bytes.
proc save_server {name} {
    shut_down $name
    file delete -force $::dir/$name.saved
    copy_folder [server $name data] $::dir/$name.saved
    dict set ::servers $name saved $::dir/$name.saved
    control_server start $name
}

proc restore_server {name} {
    control_server kill $name
    file delete -force [server $name data]
    copy_folder [server $name saved] [server $name data]
    control_server start $name
}

proc client {name database} {
    if {[server $name kind] eq "postgres"} {
        set database [expr {$database eq "" ? "postgres" : $database}]
        return [list {*}[server $name client] -qAt -F \t -v ON_ERROR_STOP=1 -d $database]
    }
    list {*}[server $name client] --batch --quick --skip-column-names {*}$database
}

proc sql {name database statements} {
    exec {*}[client $name $database] << $statements 2>@1
}

# Runs the pipelines side by side, and returns what each printed.
proc exec_all {pipelines} {
    lmap pipe [lmap pipeline $pipelines {open |$pipeline}] {
        set printed [read -nonewline $pipe]
        close $pipe
        set printed
    }
}

proc digest_pipeline {name database query} {
    list {*}[client $name $database] << $query | md5sum
}

proc digest {name database query} {
    exec {*}[digest_pipeline $name $database $query]
}

proc await {condition} {
    set deadline [expr {[clock seconds] + 900}]
    while {![uplevel 1 [list expr $condition]]} {
        if {[clock seconds] > $deadline} {
            error "gave up waiting for: $condition"
        }
        after 100
    }
}

proc seconds {script} {
    set start [clock microseconds]
    uplevel 1 $script
    expr {([clock microseconds] - $start) / 1e6}
}

proc median {values} {
    lindex [lsort -real $values] [expr {[llength $values] / 2}]
}

# The median of what `script` returns, in seconds. `earlier` are rounds that have been run already.
proc measure {label script {earlier {}}} {
    set times $earlier
    while {[llength $times] < $::options(rounds)} {
        lappend times [uplevel 1 $script]
        note [format "%s: %.2f s" $label [lindex $times end]]
    }
    median $times
}

# Tries a peer once at each setting, and measures the best. Returns that setting and its median.
proc measure_best {label variable settings script} {
    upvar 1 $variable setting
    foreach setting $settings {
        lappend tried [list $setting [uplevel 1 $script]]
        note [format "%s, %s: %.2f s" $label {*}[lindex $tried end]]
    }
    lassign [lindex [lsort -real -index 1 $tried] 0] setting time
    list $setting [uplevel 1 [list measure "$label, $setting" $script [list $time]]]
}

proc write_file {path text} {
    set channel [open $path w]
    puts $channel $text
    close $channel
    return $path
}

# A topology from the database `bench` of one server to that of another, or to a URL.
proc write_topology {from to {body {}} {name bench}} {
    set source [expr {[dict exists $::servers $from reader_url] ? [server $from reader_url] : [server $from url]}]
    set target [expr {[dict exists $::servers $to] ? "[server $to url]/bench" : $to}]
    write_file $::dir/bench.tcl [join [list \
        [list endpoint from $source/bench] [list endpoint to $target] \
        [list replicate $name -from from -to to $body]] \n]
}

# With an empty state folder, so that capture is part of what is timed. Adds its peak memory in MiB to ::peaks.
proc run_once {{prefix {}}} {
    file delete -force $::dir/bench.state
    set time [seconds {
        exec time --format=%M --output=$::dir/run.peak {*}$prefix $::program run $::dir/bench.tcl --once 2>@1
    }]
    lappend ::peaks [expr {([exec cat $::dir/run.peak] + 1023) / 1024}]
    return $time
}

# The highest peak of the runs since ::peaks was emptied.
proc peak_memory {} {
    tcl::mathfunc::max {*}$::peaks
}

proc with_commas {number} {
    regsub -all {\d(?=(\d{3})+$)} $number {&,}
}

proc rate {count unit time} {
    format "%s %s/s (%.2f s)" [with_commas [expr {round($count / $time / 100) * 100}]] $unit $time
}

# A goal is a ratio ("6x", "85%"), or a figure in a unit of Tailrace's cell ("900 MB/s", "under 10 ms").
proc report {work ours {peer ""} {ratio ""} {goal ""}} {
    lappend ::printed "| $work | $ours | $peer | $ratio | $goal |"
    puts [lindex $::printed end]
    flush stdout
}

proc report_race {work count unit ours peer theirs {goal ""}} {
    report $work [rate $count $unit $ours] "$peer: [rate $count $unit $theirs]" \
        [format [expr {$theirs < $ours ? "%.2fx" : "%.1fx"}] [expr {$theirs / $ours}]] $goal
}

set memory_goal "under 128 MiB"

proc report_memory {work mebibytes} {
    report "peak memory, $work" "$mebibytes MiB" "" "" $::memory_goal
}
