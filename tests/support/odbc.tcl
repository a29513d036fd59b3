# Plays scenarios again with the target reached through its ODBC driver, as "... to postgres through odbc".
# The slow suite, and TAILRACE_TEST_ODBC=1, have all that apply; the quick one has a few. With TAILRACE_TEST_ODBC=only,
# the native connectors are left out.

namespace eval harness {
    namespace export odbc_url

    variable odbc_drivers {
        postgres {{PostgreSQL Unicode} postgresql} mariadb {{MariaDB Unicode} mariadb} sqlite {SQLite3 sqlite}
    }
    # The files whose cases are about what a target does.
    variable odbc_files {
        apply awkward_tables cascades conflicts initial_sync modes property recovery schema_changes values verify
        batch_loading load_tasks
    }
    variable odbc_quick {
        "swapping two unique values*"
        "text that spells NULL*"
    }
    # Each name with the targets to which it does not apply.
    variable odbc_exceptions {
        "NUL inside text is kept" sqlite
        "*the target's own foreign key*" postgres
        "views, indexes and columns of the user's survive*" postgres
        "a view keeps its grants*" postgres
        "LOAD DATA *" *
        "a batch stays set-based*" mariadb
    }
}

proc harness::plays_through_odbc {name target} {
    variable odbc_drivers
    variable odbc_files
    variable odbc_quick
    variable odbc_exceptions
    if {![dict exists $odbc_drivers $target] || [file rootname [file tail $::argv0]] ni $odbc_files} {
        return 0
    }
    foreach {pattern targets} $odbc_exceptions {
        if {[string match $pattern $name] && ($targets eq "*" || $target in $targets)} {
            return 0
        }
    }
    expr {[testConstraint slow] || [setting ODBC 0] ne "0" || 1 in [lmap each $odbc_quick {string match $each $name}]}
}

proc harness::ways_to {target name} {
    concat [expr {[setting ODBC 0] eq "only" ? "" : "native"}] [expr {[plays_through_odbc $name $target] ? "odbc" : ""}]
}

# The target's URL for its ODBC driver; with no dialect, the one that goes with the driver.
proc harness::odbc_url {{dialect ""}} {
    variable odbc_drivers
    set kind [server target kind]
    lassign [dict get $odbc_drivers $kind] driver usual
    set url "odbc:Driver={$driver};Dialect=[expr {$dialect eq "" ? $usual : $dialect}]"
    if {$kind eq "sqlite"} {
        return "$url;Database=[server target file]"
    }
    set port [expr {[dict get [this options] -proxy] eq "target" ? [proxy port] : [server target port]}]
    # The last attribute takes what a case adds to the end of a URL.
    return "$url;Server=127.0.0.1;Port=$port;Database=[this target_db];UID=loader;PWD=loader-secret;Description=case"
}
