# The word `conflict`, and the command `conflicts` that lists what it has settled.

namespace eval ::tailrace {
    namespace export conflicts
}

namespace eval ::tailrace::language {
    variable conflict_kinds {insert_exists update_missing update_differs delete_missing delete_differs unique_violation}

    # Refuses a line that could never mean anything.
    proc require_fitting_strategy {kind strategy grouped} {
        if {$strategy in {minimum maximum} && [string match *_missing $kind]} {
            usage_error "$strategy compares two rows, and with $kind the target has none" \
                "write overwrite or discard"
        } elseif {($strategy eq "delta" || $grouped) && $kind ni {insert_exists update_differs all}} {
            set what [expr {$grouped ? "-columns" : "delta"}]
            usage_error "$what settles a part of a row, and $kind is about all of it" \
                "use it with update_differs, insert_exists or all"
        }
    }

    word conflict {replicate table} {kind strategy args} {
        variable conflict_kinds
        variable scope
        choose "kind of conflict" $kind [list {*}$conflict_kinds all]
        choose strategy $strategy {stop discard overwrite latest minimum maximum delta log script sql}
        set options [parse_options $args {-columns value}]
        set line [dict create kind $kind strategy $strategy location [location] scope $scope]
        if {[dict exists $options -columns]} {
            dict set line group [names conflict [list [dict get $options -columns]]]
        }
        require_fitting_strategy $kind $strategy [dict exists $line group]
        switch $strategy {
            minimum - maximum {
                dict set line operands [expect_words $options 1 1 conflict]
            }
            delta {
                if {[dict exists $line group]} {
                    usage_error "delta names its columns itself" "write:  conflict $kind delta COLUMN..."
                }
                dict set line operands [names conflict [dict get $options words]]
            }
            script - sql {
                expect_words $options 1 1 conflict
                dict set line code [hook_of conflict $options [list -script tcl]]
                dict set line code language [expr {$strategy eq "sql" ? "target_sql" : "tcl"}]
            }
            default {
                expect_words $options 0 0 conflict
            }
        }
        set part [lsort [option $line [expr {$strategy eq "delta" ? "operands" : "group"}]]]
        set meaning [dict remove $line location code]
        dict set meaning code [option [option $line code] code]
        declare_entry "conflict for" [join [list $kind {*}$part]] $meaning
        declare_items conflict [list $line]
    }
}

proc tailrace::conflicts {args} {
    with_topology $args {-json flag -table value -limit value -after value} {
        foreach {name default} {-limit 100 -after 0} {
            set number [option $options $name $default]
            if {![regexp {^\d{1,18}$} $number]} {
                usage_error "-$name takes a whole number, not \"$number\""
            }
            dict set options $name $number
        }
        set json [core::conflicts [$topology spec] [dict get $options words] [option $options -table] \
            [dict get $options -after] [dict get $options -limit]]
        set result [core::conflicts_from_json $json [null]]
        if {[dict exists $options -json]} {
            dict set result json $json
        }
    }
    return $result
}

proc tailrace::format_conflict_row {row} {
    if {$row eq ""} {
        return "(no row)"
    }
    join [lmap {name value} [hooks::show_row $row] {printable "$name=$value"}] ", "
}

proc tailrace::format_conflict {conflict} {
    dict with conflict {}
    set when [string range $settled_at 0 18]
    set lines [list "$when  $replication: $kind in $table at $target, row [format_conflict_row $key]"]
    set facts [list verdict "$verdict, by $strategy" written "$written_at at $source, $position"]
    if {$before ne ""} {
        lappend facts before [format_conflict_row $before]
    }
    lappend facts incoming [format_conflict_row $incoming] current [format_conflict_row $current]
    if {$verdict eq "merged"} {
        lappend facts result [format_conflict_row $result]
    }
    foreach {label text} $facts {
        lappend lines [format "  %-9s %s" $label $text]
    }
    join $lines \n
}

proc tailrace::cli::conflicts {args} {
    set result [::tailrace::conflicts {*}$args]
    set conflicts [dict get $result conflicts]
    set total [dict get $result total]
    if {[dict exists $result json]} {
        puts [dict get $result json]
    } elseif {$total == 0} {
        puts stderr "no conflict is on record"
    } else {
        puts [join [lmap conflict $conflicts {format_conflict $conflict}] \n\n]
    }
    if {$total > [llength $conflicts]} {
        puts stderr "these are the last [llength $conflicts] of [format_count $total]; --limit N shows more"
    }
    return 0
}
