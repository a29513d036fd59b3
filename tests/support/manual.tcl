# The manual's pages, and words that play their examples. Source this after harness.tcl.
#
#   example modes.md {script "mode merge"} {shop mariadb dw postgres} {replicates $script}
#
# The steps get, in each variable, the one block of the page that holds that text. The sites are those of sites.tcl,
# and the first has the shop's tables.

source [project_file packaging/error_list.tcl]
source [project_file tests/support/shells.tcl]

set pages [list [project_file README.md] {*}[files_below [project_file docs] *.md]]

proc blocks {page language} {
    lmap {- block} [regexp -all -inline "(?n)^```(?:$language)\n((?:(?!```).*\n)*)```" [read_file $page]] {set block}
}

# The examples that no call of `claim` has taken yet, by page. JSON is output, and INI is a server's own settings.
foreach page $pages {
    set unclaimed($page) [blocks $page {(?!json|ini)\w+}]
}

proc claim {name text} {
    set page [project_file [expr {$name eq "README.md" ? $name : "docs/$name"}]]
    set found [lmap block $::unclaimed($page) {expr {[string first $text $block] < 0 ? [continue] : $block}}]
    if {[llength $found] != 1} {
        error "[llength $found] examples of $name hold \"$text\", where one should"
    }
    set ::unclaimed($page) [lsearch -all -inline -exact -not $::unclaimed($page) [lindex $found 0]]
    lindex $found 0
}

proc example {name texts sites steps args} {
    set variables [lmap {variable text} $texts {list set $variable [claim $name $text]}]
    topology "$name, [lindex $texts 1]" $sites [join [list open_shop {*}$variables $steps] \n] {*}$args
}

proc open_shop {} {
    on source [read_file [project_file tests/support/shop.sql]]
    dict set ::harness::case script [this dir]/shop.tcl
    set ::substitutes [list /var/ [this dir]/ /run/secrets/ [this dir]/ /backups/ [this dir]/]
    write_file [this dir]/dw trusted\n
    array set ::env {SHOP_PASSWORD site-secret DW_PASSWORD trusted}
}

# From now on the examples' text has these substitutes, as for `string map`.
proc instead {args} {
    set ::substitutes [concat $args $::substitutes]
}

# The text with the case's sites and folder for the manual's. Any other host is an error, so that none is ever called.
proc localized {text} {
    set text [string map $::substitutes $text]
    foreach {url scheme database} [regexp -all -inline {(mysql|postgresql)://\w+@(?:db1|dw)/(shop|analytics)} $text] {
        set ours [site_url [dict get {shop shop analytics dw} $database]]
        expect_match $ours $scheme://
        if {[string match "*$url -password*" $text]} {regsub {:[^:/]*@} $ours @ ours}
        set text [string map [list $url $ours] $text]
    }
    foreach {url host} [regexp -all -inline {://(?:[^/\s]*@)?([^/:\s]*)} $text] {
        if {$host ni {"" 127.0.0.1}} {error "no server of the test's stands for $url"}
    }
    return $text
}

# The script, after an endpoint for each site that it does not declare.
proc with_endpoints {script} {
    join [list {*}[lmap name [this sites] {
        if {[regexp "endpoint +$name " $script]} continue
        list endpoint $name [site_url $name]
    }] [localized $script]] \n
}

proc write_example {script} {
    write_file [this script] [with_endpoints $script]
}

# A day's inserts, updates and deletes.
proc trade {} {
    on source {
        insert into customers values (3, 'Cy', 'CY@example.com', 'FR', '25d55ad2', 1, 'web');
        update customers set name = 'Anna' where id = 1;
        update orders set status = 'placed', updated_at = '2026-02-01' where id = 2;
        insert into orders values (3, 3, 'draft', 4.00, 1, 8.90, '2026-02-01');
        delete from payments where id = 2;
        update products set name = 'green tea' where id = 1;
        delete from products where id = 2;
    }
}

# The script passes `check`, copies the shop, and follows a day's trade. Where `verify` applies, it finds no difference.
proc replicates {script {verifies 1}} {
    write_example $script
    expect_output check {} 0
    run_once
    trade
    run_once
    if {$verifies} {expect_output verify {} 0 "no differences"}
}

# Has a shell run each command, which must succeed, and returns what they printed. `hooks` pairs a command's pattern
# with a script, which runs after it and sees its $output. A run that does not end by itself is stopped after its hook,
# or if it is in the background, after the last command.
proc follow {commands {hooks {}}} {
    set printed ""
    set background {}
    foreach line [split [string map {\\\n "" && \n} [regsub -all -line { +#.*} $commands ""]] \n] {
        if {[set command [string trim $line " &"]] eq ""} continue
        set output ""
        if {[string match "tailrace serve *" $command]} {
            start_manager $command
        } elseif {[string match "tailrace run *" $command] && ![string match *--once* $command]} {
            set run [in_shell $command]
            await "it to catch up" {[string match "*caught up*" [messages $run]] || ![running $run]}
            lappend background $run
        } else {
            set result [finish [in_shell $command]]
            append printed [set output [succeeded $command $result]]
        }
        foreach {pattern script} $hooks {
            if {[string match *$pattern* $command]} {uplevel 1 "[list set output $output]\n$script"}
        }
        if {[string match "tailrace run *" $command] && ![regexp {&$|--once} $line]} {
            append printed [succeeded $command [stop_unless_ended $run]]
            set background [lrange $background 0 end-1]
        }
    }
    foreach run $background {append printed [succeeded "tailrace run" [stop_unless_ended $run]]}
    return $printed
}

proc stop_unless_ended {run} {
    if {[running $run]} {stop $run} else {finish $run}
}

proc succeeded {command result} {
    dict with result {}
    harness::verdict [string equal $status 0] "$command\nended with $status:\n$out$err"
    return $out$err
}

proc in_shell {command} {
    spawn_command HOME=[this dir] PATH=[file dirname $harness::program]:[this dir]:$::env(PATH) no_proxy=* \
        sh -c "exec [localized $command]"
}

# It listens on a free port, which the commands after it then call.
proc start_manager {command} {
    regexp {state (\S+)} [localized $command] - state
    harness::at_end harness::end_tasks [file join [this dir] $state]
    set id [in_shell "[regsub { --listen \S+} $command {}] --listen 127.0.0.1:0"]
    await "the server to listen" {[regexp {listening on (\S+)\n} [messages $id] - url] || ![running $id]}
    harness::verdict [running $id] "the server has ended:\n[messages $id]"
    dict set harness::urls main [set ::env(TAILRACE_API) $url]
    harness::at_end unset ::env(TAILRACE_API)
}
