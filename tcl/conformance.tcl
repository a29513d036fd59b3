# `tailrace conformance`: plays the cases of conformance_cases.tcl on a user's database, with the real program.
#
# A case writes a log (engine/connectors/conformance/source.hpp), and the replication `fill` takes it into the database.
# To try the database as a source, the replication `drain` takes that on into a SQLite file. Every table and
# replication has a name that is new, and nothing else is read, written or dropped.

namespace eval ::tailrace::conformance {
    namespace path ::tailrace

    variable cases {}
    # Of the case being played: role, endpoint (a spec), folder, name, tables, rules, and the running processes.
    variable now {}
    # The options of `endpoint` that may be given.
    variable endpoint_options {
        -dialect -user -password-file -password-command -tls -ca -cert -key -socket -stage -iam_role
    }
}

# A case that has `-may-stop` holds values that not every system can store: then the run must stop, and say so.
proc tailrace::conformance::case {group name roles args} {
    variable cases
    lappend cases [dict create group $group name $name roles $roles may_stop [expr {"-may-stop" in $args}] \
        body [lindex $args end]]
}

proc tailrace::conformance::this {key} {
    variable now
    dict get $now $key
}

proc tailrace::conformance::fail {message} {
    throw {CONFORMANCE FAILED} $message
}

proc tailrace::conformance::append_to {file text} {
    set channel [open [file join [this folder] $file] {WRONLY CREAT APPEND} 0600]
    chan configure $channel -encoding utf-8
    puts $channel $text
    close $channel
}

## The words of a case

# `columns` are NAME:KIND:SIZE:SCALE, and the first is the key unless the table is keyless.
proc tailrace::conformance::table {table columns {keyless ""}} {
    variable now
    dict set now tables $table [lmap column $columns {lindex [split $column :] 0}]
    append_to log "table [this name]_$table [expr {$keyless eq ""}] [join $columns]"
}

# A value is NULL, text, or hex:DIGITS for what Tcl's text cannot spell.
proc tailrace::conformance::encode {value} {
    if {$value eq "NULL"} {
        return -
    } elseif {[string match hex:* $value]} {
        return x[string range $value 4 end]
    }
    string cat x [binary encode hex [encoding convertto utf-8 $value]]
}

# Each change is a verb, a table, and one row or, for an update, two.
proc tailrace::conformance::commit {args} {
    set lines [lmap change $args {
        set rows [lassign $change verb table]
        join [list $verb [this name]_$table {*}[lmap value [concat {*}$rows] {encode $value}]]
    }]
    append_to log [join [list {*}$lines commit] \n]
}

# The rules of `fill`.
proc tailrace::conformance::rules {body} {
    variable now
    dict set now rules $body
}

# SQL on the database, behind the replication's back. `table` and `names` stand quoted for <TABLE> and <NAME>.
proc tailrace::conformance::meddle {sql} {
    set pieces {}
    foreach {text name} [split $sql <>] {
        lappend pieces $text
        if {$name ne ""} {
            lappend pieces [expr {[dict exists [this tables] $name] ? "[this name]_$name" : $name}]
        }
    }
    core::execute [this endpoint] $pieces
}

# Brings the end of the line up to date with the log.
proc tailrace::conformance::settle {} {
    succeed run fill --once
    if {[this role] eq "source"} {
        prepare_source
        succeed run drain --once
    }
}

proc tailrace::conformance::expect_equal {} {
    succeed verify fill
    if {[this role] eq "target"} {
        return
    }
    succeed verify drain
    # The source's two ways of reading could be wrong alike.
    succeed run reference --once
    dict for {table columns} [this tables] {
        set copied [rows_of copy $table]
        foreach got $copied wanted [rows_of reference $table] {
            if {$got ne $wanted} {
                fail "the source gave [string range $got 0 200] for [string range $wanted 0 200]"
            }
        }
    }
}

proc tailrace::conformance::expect_stop {words args} {
    lassign [finish [start run [tested] --once {*}$args]] status output
    if {$status != 1 || ![string match *$words* $output]} {
        fail "the run should have stopped with \"$words\", but ended with $status:\n$output"
    }
}

# The replication whose work is being judged.
proc tailrace::conformance::tested {} {
    expr {[this role] eq "source" ? "drain" : "fill"}
}

# Starts it, to run until it is killed.
proc tailrace::conformance::launch {} {
    start run [tested]
}

proc tailrace::conformance::kill {process} {
    catch {exec sh -c {kill -KILL "$0"} [pid $process]}
    finish $process
}

# Waits until the process has said something, or has ended.
proc tailrace::conformance::await_words {process words} {
    while {[gets $process line] >= 0} {
        if {[string match *$words* $line]} {
            return
        }
        append said $line\n
    }
    fail "the run ended by itself:\n[expr {[info exists said] ? $said : ""}]"
}

## Running the program

proc tailrace::conformance::start {command replication args} {
    variable now
    set name [this name]
    # The URL and the password reach the script through the environment, and so lie in no file.
    set database {endpoint database {*}$env(TAILRACE_CONFORMANCE)}
    set log {endpoint cases conformance:log}
    lassign [dict get [list fill [list $log $database [this rules]] \
        drain [list "$database -written_source allow" {endpoint copy sqlite:copy.db} [list tables ${name}_*]] \
        reference [list $log {endpoint reference sqlite:reference.db} {}]] $replication] from to rules
    set script [file join [this folder] $replication.tcl]
    file delete $script
    set ends [list -from [lindex [split $from] 1] -to [lindex [split $to] 1]]
    append_to $replication.tcl "$from\n$to\n[list replicate ${name}_$replication {*}$ends $rules]"
    set program [file join $::tailrace::library .. .. bin tailrace]
    set process [open |[list $program $command $script {*}$args < /dev/null 2>@1]]
    chan configure $process -encoding utf-8
    dict set now processes $process {}
    return $process
}

# Returns the exit status and all that was said.
proc tailrace::conformance::finish {process} {
    variable now
    set output [read $process]
    dict unset now processes $process
    if {[catch {close $process} - details]} {
        return [list [lindex [dict get $details -errorcode] 2] $output]
    }
    list 0 $output
}

proc tailrace::conformance::succeed {args} {
    lassign [finish [start {*}$args]] status output
    if {$status ne "0"} {
        regexp {error: .*} $output output
        throw [list CONFORMANCE [expr {[lrange $args 0 1] eq {run fill} ? "STOPPED" : "FAILED"}]] $output
    }
    return $output
}

# Takes only the steps that are about our own tables. The server's settings are the user's to change, and the run that
# follows says what is left.
proc tailrace::conformance::prepare_source {args} {
    finish [start prepare drain --about [this name] {*}$args]
}

# Sources spell the same number or time with more or fewer zeros.
proc tailrace::conformance::rows_of {file table} {
    set spec [dict create name $file url sqlite:$file.db folder [this folder]]
    lsort [lmap row [core::execute $spec [list {SELECT * FROM } [this name]_$table]] {
        lmap value $row {regsub {^([-\d :]+)(?:(\.\d*[1-9])0*|\.0+)$} $value {\1\2}}
    }]
}

# Returns what could not be removed.
proc tailrace::conformance::tidy_up {} {
    set left {}
    foreach process [dict keys [this processes]] {
        kill $process
    }
    if {[this role] eq "source"} {
        catch {prepare_source --undo}
    }
    foreach replication {drain fill} {
        if {[file exists [file join [this folder] $replication.state]] && [catch {succeed clean $replication} why]} {
            lappend left "what the replication [this name]_$replication made: $why"
        }
    }
    foreach table [dict keys [this tables]] {
        if {[catch {meddle "DROP TABLE IF EXISTS <$table>"} why]} {
            lappend left "the table [this name]_$table: $why"
        }
    }
    return $left
}

proc tailrace::conformance::play {case role endpoint folder} {
    variable now [dict create role $role endpoint $endpoint folder $folder tables {} rules {} processes {} \
        name conformance_[string tolower [string range [file dirname $folder] end-7 end]]_[file tail $folder]]
    file mkdir $folder
    set outcome [dict create result passed detail ""]
    try {
        # tclint-disable-next-line command-args
        apply [list {} [dict get $case body] ::tailrace::conformance]
    } trap {CONFORMANCE STOPPED} message {
        set is_allowed [expr {[dict get $case may_stop] && [regexp { holds |refuses a} $message]}]
        set outcome [dict create result [expr {$is_allowed ? "refused" : "failed"}] detail $message]
    } trap CONFORMANCE message - trap TAILRACE message {
        set outcome [dict create result failed detail $message]
    } finally {
        set left [tidy_up]
    }
    dict merge [dict filter $case key group name] $outcome [list left $left]
}

# Returns the arguments that declare the endpoint in a script anywhere, and its spec.
proc tailrace::conformance::declare {url options} {
    set spec [within [Topology new "" {}] {endpoint_spec [declare_endpoint database $url {*}$options]}]
    set options [dict remove $options -password-file -password-command]
    foreach name {-ca -cert -key -socket} {
        if {[dict exists $options $name]} {
            dict set options $name [file normalize [dict get $options $name]]
        }
    }
    if {[dict exists $spec options password]} {
        dict set options -password [dict get $spec options password]
    }
    if {[dict exists $spec dialect_file] && ![dialects::is_shipped [dict get $spec dialect_file]]} {
        dict set options -dialect [dict get $spec dialect_file]
    }
    list [list [expr {[string match sqlite:* $url] ? [core::endpoint_url $spec] : $url}] {*}$options] $spec
}

# `-report COMMAND` is called with each case's outcome as it is known.
proc tailrace::conformance {args} {
    require_may_work conformance
    set spec {-as value -match value -report value}
    foreach name $conformance::endpoint_options {
        dict set spec $name value
    }
    set options [parse_options $args $spec]
    lassign [expect_words $options 1 1 conformance] url
    set role [choose role [option $options -as target] {target source}]
    set chosen [lmap case $conformance::cases {
        set title "[dict get $case group]: [dict get $case name]"
        expr {$role in [dict get $case roles] && [string match [option $options -match *] $title] ? $case : [continue]}
    }]
    if {[llength $chosen] == 0} {
        usage_error "no case matches \"[option $options -match]\"" "try a group, such as:  --match 'types: *'"
    }
    set given [dict filter $options key {*}$conformance::endpoint_options]
    lassign [conformance::declare $url $given] declaration endpoint
    set server [core::target_server $endpoint]
    set folder [exec mktemp -d -t tailrace-conformance.XXXXXXXX]
    set outcomes {}
    try {
        set ::env(TAILRACE_CONFORMANCE) $declaration
        with_signals {
            foreach case $chosen {
                lappend outcomes [conformance::play $case $role $endpoint [file join $folder [llength $outcomes]]]
                if {[dict exists $options -report]} {
                    {*}[dict get $options -report] [lindex $outcomes end]
                }
                update
                if {$::tailrace::interrupted} break
            }
        }
    } finally {
        unset ::env(TAILRACE_CONFORMANCE)
        file delete -force $folder
    }
    set counts {passed 0 refused 0 failed 0}
    foreach outcome $outcomes {
        dict incr counts [dict get $outcome result]
    }
    set whole [expr {[llength $outcomes] == [llength $chosen]}]
    dict create ok [expr {$whole && [dict get $counts failed] == 0}] url [core::endpoint_url $endpoint] role $role \
        server $server {*}$counts cases $outcomes
}

proc tailrace::cli::Report_case {outcome} {
    dict with outcome {}
    print_report [format "%-8s %s: %s" [expr {$result eq "failed" ? "FAILED" : $result}] $group $name]
    if {$detail ne ""} {
        set shown [lrange [split [string trim $detail] \n] 0 [expr {$result eq "failed" ? 11 : 0}]]
        print_report [indent [join $shown \n] "           "]
    }
    foreach thing $left {
        print_report [indent "left behind: $thing" "           "]
    }
}

proc tailrace::cli::conformance {args} {
    set report [::tailrace::conformance {*}$args -report ::tailrace::cli::Report_case]
    dict with report {}
    print_report "\nTailrace [package present tailrace], with $url as a $role\n$server"
    print_report "$passed passed, $refused refused a value that the system cannot store, $failed failed"
    expr {!$ok}
}
