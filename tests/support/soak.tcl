# The soak's stage: one source and one target of any kind, a run between them, load, and the verdict after each fault.
#
# `accounts` has a key, and its balances add up to 0 after every transaction. `tally` has none, and no two of its rows
# are the same, so a change that is applied twice stays visible. Feeds are replayed strictly, by read_feed.py.
# Between databases, cascading foreign keys also lead from `regions` through `stores` to `shelves`.

foreach part {shells kafka stores replica} {
    source [file dirname [info script]]/$part.tcl
}

namespace eval soak {
    # The ends of the running case, by the soak's own names for them.
    variable source
    variable target
    variable run
    variable source_proxy [harness::Proxy new]
    variable last_number
    # How often each kind of fault has had each outcome.
    variable outcomes {}
    variable source_options {--loose-gtid-mode=ON --loose-enforce-gtid-consistency --log-slave-updates}
    variable parameters {
        heartbeat_interval 300ms connect_timeout 2s retry_delay 20ms retry_max_delay 300ms first_contact_timeout 60s
        trail_segment_size 16KiB sync_range_rows 40 kafka_session_timeout 3s
    }
}

proc soak::between {low high} {
    expr {$low + int(rand() * ($high - $low + 1))}
}

proc soak::one_of {args} {
    lindex $args [between 0 [expr {[llength $args] - 1}]]
}

proc soak::is_feed {} {
    expr {$::soak::target in {kafka files s3 hdfs}}
}

proc soak::has_target_server {} {
    expr {![is_feed] && $::soak::target ne "sqlite"}
}

proc soak::has_chain {} {
    expr {![is_feed] && $::soak::source ne "kafka"}
}

proc soak::tables {} {
    list accounts tally {*}[expr {[has_chain] ? {regions stores shelves} : {}}]
}

proc soak::is_postgres {side} {
    expr {[harness::family [server $side kind]] eq "postgres"}
}

# The harness's source and target behind a pair of the soak's. Kafka as a source is fed from MariaDB.
proc soak::servers_for {source target} {
    list [string map {kafka mariadb} $source] \
        [string map {odbc postgres kafka sqlite files sqlite s3 sqlite hdfs sqlite} $target]
}

proc soak::server_options {kind} {
    expr {$kind eq "postgres" ? "" : $::soak::source_options}
}

proc soak::target_endpoint {} {
    variable target
    switch $target {
        odbc {list [odbc_url]}
        kafka {list [kafka_url]}
        files {list file:out -file_interval 100ms}
        s3 - hdfs {list [${target}_url] -file_interval 200ms}
        sqlite {list [url target]}
        default {list [url target] -tls off}
    }
}

proc soak::set_stage {} {
    variable source
    variable target
    variable source_proxy
    variable parameters
    variable last_number 0 loading 0
    on source "
        create table accounts (id int primary key, balance int, note varchar(200));
        create table tally (n int);
        insert into accounts select n, 0, 'x' from [numbers 220]"
    if {[has_chain]} {
        set cascade {on delete cascade on update cascade}
        on source "
            create table regions (id int primary key);
            create table stores (id int primary key, region int, foreign key (region) references regions (id) $cascade);
            create table shelves (id int primary key, store int, foreign key (store) references stores (id) $cascade);
            insert into regions select n from [numbers 50];
            insert into stores select n, 1 + n % 50 from [numbers 100];
            insert into shelves select n, 1 + n % 100 from [numbers 150]"
    }
    if {[is_postgres source]} {
        foreach table [tables] {on source "alter table $table replica identity full"}
    }
    # A target on this machine has a folder to itself, which can be saved or filled up.
    file mkdir [this dir]/out
    if {$target eq "sqlite"} {
        dict set ::harness::case servers target file [this dir]/out/target.db
        connect target target
    }
    $source_proxy open [server source port]
    harness::at_end $source_proxy close
    set origin [string map [list :[server source port]/ :[$source_proxy port]/] [url source]]
    if {$source eq "kafka"} {
        publish_script [this dir]/publish.tcl partitions=3 {}
        expect_exit [tailrace run publish.tcl --once] 0
        spawn run publish.tcl
        set origin [kafka_url]
    }
    write_file [this script] [join [list {*}[lmap {name value} $parameters {list parameter $name $value}] \
        [list endpoint origin $origin] [list endpoint copy {*}[target_endpoint]] \
        "replicate test -from origin -to copy {}\n"] \n]
    connect load
    start
    settle {}
}

proc soak::start {args} {
    variable run [launch --set batch_size=[one_of 2KiB 64KiB 16MiB] {*}$args]
}

proc soak::crash {} {
    expect_exit [stop $::soak::run KILL] SIGKILL
}

# Replaces one region with all that is under it, and changes the keys of another's stores.
proc soak::cascades {} {
    set region [between 1 50]
    set id [expr {1000 + $::soak::last_number}]
    return "delete from regions where id = $region;
        insert into regions values ($region);
        insert into stores values ($id, $region), ($id + 1, $region);
        insert into shelves values ($id, $id), ($id + 1, $id + 1);
        update stores set id = -id where region = [between 1 50];"
}

proc soak::transaction {} {
    variable last_number
    set from [between 1 100]
    set amount [between 1 999]
    set moved [between 201 220]
    return "begin;
        update accounts set balance = balance + case id when $from then -$amount else $amount end
            where id in ($from, [between 101 200]);
        insert into tally values ([incr last_number]), ([incr last_number]);
        delete from tally where n < $last_number - 300;
        update accounts set id = -id where id in ($moved, -$moved);
        [expr {[has_chain] ? [cascades] : ""}]
        commit"
}

# The source is written for about a second, while the story goes on.
proc soak::start_load {} {
    variable loading 1
    set nap [expr {[is_postgres source] ? "select pg_sleep(0.02)" : "do sleep(0.02)"}]
    send load [join [lmap step [lrepeat 40 {}] {transaction}] ";\n$nap;\n"]
}

proc soak::finish_load {} {
    variable loading
    if {$loading} {
        set loading 0
        receive load
    }
}

# For a source that has gone away under it.
proc soak::drop_load {} {
    variable loading 0
    connect load
}

# Commits one more row, after all of the load, and returns its number.
proc soak::mark {} {
    variable last_number
    finish_load
    on source "insert into tally values ([incr last_number])"
    return $last_number
}

proc soak::fetch_feed {} {
    variable target
    if {$target eq "kafka"} {
        set lines [concat [consume [topic accounts]] [consume [topic tally]]]
        write_file [this dir]/out/topics_1.jsonl [join [lsearch -all -inline -exact -not $lines NULL] \n]
    } elseif {$target ne "files"} {
        foreach name [names_in $target] {
            set path [this dir]/out/$name
            if {![file exists $path]} {harness::curl_store $target contents $name --fail --output $path}
        }
    }
}

proc soak::expect_same {} {
    if {![is_feed]} {
        return [expect_equal {*}[tables]]
    }
    fetch_feed
    expect_feed tally
    expect_feed accounts
}

proc soak::has_arrived {number} {
    if {[is_feed]} {
        fetch_feed
        exec grep --recursive --quiet --include=*.jsonl "\"n\":$number\}" [this dir]/out
        return 1
    }
    expr {[value target "select max(n) from tally"] eq $number}
}

# Waits until the target has all that the source has, or the run has ended. Returns which.
proc soak::await_end {} {
    variable run
    set marked [mark]
    set deadline [expr {[clock seconds] + [patience]}]
    for {set nap [expr {[is_feed] ? 250 : 30}]} {[running $run]} {set nap [expr {min($nap * 3 / 2, 2000)}]} {
        pause $nap
        set is_late [expr {[clock seconds] > $deadline}]
        # Looking for the mark is cheap, and comparing is not.
        if {!$is_late && ([catch {has_arrived $marked} seen] || !$seen)} {
            continue
        }
        if {![catch expect_same complaint]} {
            return equal
        } elseif {$is_late} {
            throw {HARNESS EXPECTATION} "$complaint\n[messages $run]"
        }
    }
    return stopped
}

# What a stopped run has left is a state that a source has had.
proc soak::expect_whole {} {
    if {[is_feed]} {
        fetch_feed
        foreach table {accounts tally} {harness::read_feed replay out $table}
    } else {
        # A topic's partitions are applied apart.
        if {$::soak::source ne "kafka"} {
            expect [on target {select count(*), sum(balance) from accounts}] {{220 0}}
        }
        expect [value target {select count(*) - count(distinct n) from tally}] 0
    }
}

# The run ends equal. Only if the fault has an `excuse`, a regexp and the command that its message must ask for, may it
# stop first; the target must then be equal after that remedy.
proc soak::settle {excuse} {
    variable run
    set outcome [await_end]
    if {$outcome eq "stopped"} {
        set result [finish $run]
        lassign $excuse cause remedy
        harness::verdict [expr {$cause ne "" && [regexp -- "error: .*(?:$cause)" [dict get $result err]]}] \
            "the run has stopped for no reason that the fault gives:\n[dict get $result err]"
        expect_exit $result 1 $remedy
        expect_whole
        if {$remedy ne ""} {
            expect_exit [tailrace $remedy [this script]] 0
        }
        start
        settle {}
    }
    return $outcome
}

# Each kind comes once before any comes again, and then the quick ones more often.
proc soak::deal {kinds count} {
    set shuffled [lsort -real -index 0 [lmap kind $kinds {list [expr {rand()}] $kind}]]
    set deck [lmap card $shuffled {lindex $card 1}]
    set weighted [concat {*}[lmap kind $kinds {lrepeat [dict get $::soak::kinds $kind weight] $kind}]]
    while {[llength $deck] < $count} {
        lappend deck [one_of {*}$weighted]
    }
    lrange $deck 0 $count-1
}

proc soak::last_words {} {
    expr {[catch {messages $::soak::run} text] ? "" : [string range $text end-1500 end]}
}

proc soak::play {from to seed kinds count} {
    variable source $from
    variable target $to
    variable outcomes
    expr {srand([zlib crc32 "$seed $from $to"])}
    patience 120
    set_stage
    foreach kind [deal $kinds $count] {
        try {
            set began [clock milliseconds]
            start_load
            pause [between 0 300]
            variable has_stopped 0
            set outcome [settle [fault_$kind]]
        } on error {complaint details} {
            throw {HARNESS FAULT} "fault [incr played] of seed $seed, $kind: $complaint\n[last_words]"
        }
        if {$has_stopped} {set outcome stopped}
        dict update outcomes $kind counts {dict incr counts $outcome}
        puts "$from to $to, fault [incr played]: $kind, $outcome after [expr {[clock milliseconds] - $began}] ms"
    }
    expect_exit [stop $::soak::run] 0
}

# scripts/test shows the lines that start with "| ".
proc soak::report {} {
    variable outcomes
    set line {| %-18s %6s %6s %8s}
    puts [format $line fault times equal stopped]
    lassign {0 0} all_equal all_stopped
    foreach kind [lsort [dict keys $outcomes]] {
        lassign [dict values [dict merge {equal 0 stopped 0} [dict get $outcomes $kind]]] equal stopped
        puts [format $line $kind [expr {$equal + $stopped}] $equal $stopped]
        incr all_equal $equal
        incr all_stopped $stopped
    }
    puts [format $line all [expr {$all_equal + $all_stopped}] $all_equal $all_stopped]
}

source [file dirname [info script]]/soak_faults.tcl
