# Files as a target: a folder of the case's, and the S3 and HDFS servers that scripts/stores starts on first use.

namespace eval harness {
    namespace export write_feed_script feed_files feed_records expect_feed store_installed store s3_url hdfs_url \
        files_with \
        names_in fetch_from set_bucket_policy make_hdfs_folder kill_often expect_each_change_once

    variable addresses {}
}

# Writes the case's script, with `copy` at this URL and with these options.
proc harness::write_feed_script {url options {body ""}} {
    write_file [this script] [join [list \
        [list endpoint origin [url source]] \
        [list endpoint copy $url {*}$options] \
        "replicate test -from origin -to copy {$body}\n"] \n]
}

# The case's files that hold a text. Among them are its state and what its runs have printed.
proc harness::files_with {text} {
    set found [exec sh -c {cd "$0" && grep -rlF -e "$1" . || true} [this dir] $text]
    lsort [lmap path [split $found \n] {string range $path 2 end}]
}

# The names in a folder of the case's that a reader would see.
proc harness::feed_files {{folder out} {pattern *}} {
    lsort -dictionary [glob -nocomplain -tails -directory [this dir]/$folder $pattern]
}

proc harness::read_feed {command folder args} {
    set text [exec /usr/bin/python3 [project_file tests/tools/read_feed.py] $command [this dir]/$folder {*}$args]
    split $text \n
}

# Each record as a list of its op, its table and its row's values.
proc harness::feed_records {{folder out}} {
    lmap line [read_feed records $folder] {list {*}$line}
}

# The records, taken in order and each exactly once, give the source's table.
proc harness::expect_feed {table {folder out}} {
    set replayed [lmap line [read_feed replay $folder $table] {split $line \t}]
    compare_rows $table $replayed [on source "select * from $table"]
}

# Fills t and the keyless u, and changes them while the program is killed, at first during its copy. Each kill comes
# soon after the result of the script `progress` has changed. Now and then the state folder is lost too.
proc harness::kill_often {rounds progress} {
    expr {srand(6)}
    on source "
        create table t (id int primary key, n int);
        create table u (id int, n int);
        insert into t select n, 0 from [numbers 3000];
        insert into u select n, 0 from [numbers 300]"
    for {set round 1} {$round <= $rounds} {incr round} {
        set before [uplevel 1 $progress]
        set run [launch --set sync_range_rows=200 --set sync_rate=3000]
        send source [join [lmap step {1 2 3 4 5 6 7 8} {
            string cat "update t set n = n + 1 where id % 40 = [expr {int(rand() * 40)}];" \
                "update u set n = n + 1 where id = $step;" \
                "update t set id = id + 100000 where id = [expr {$round * 200 + $step}];" \
                "insert into t values ([expr {5000 + $round * 10 + $step}], 0); do sleep(0.01)"
        }] ";"]
        await "a file" {[uplevel 1 $progress] ne $before || ![running $run]}
        pause [expr {int(rand() * 100)}]
        expect_exit [stop $run KILL] SIGKILL
        receive source
        if {$round % 4 == 0} {
            file delete -force [this dir]/case.state
        }
    }
    run_once
}

proc harness::expect_each_change_once {} {
    expect_feed t
    expect_feed u
    expect [lsearch -index 0 [feed_records] truncate] -1
}

# Names a constraint that holds if that kind of server can be had. In CI it always holds, so that its cases fail.
proc harness::store_installed {kind} {
    set in_ci [expr {[info exists ::env(CI)] && $::env(CI) eq "true"}]
    testConstraint ${kind}_installed [expr {$in_ci || ![catch {exec [project_file scripts/stores] install $kind 2>@1}]}]
    return ${kind}_installed
}

# store KIND start|kill: starting returns the server's shell variables, as a dict.
proc harness::store {kind command} {
    variable scratch
    variable addresses
    set folder $scratch/$kind
    if {![dict exists $addresses $kind]} {
        dict set addresses $kind {}
        trace add execution exit enter [list apply {{script kind folder args} {
            exec $script remove $kind $folder
        }} [project_file scripts/stores] $kind $folder]
    }
    set printed [exec [project_file scripts/stores] $command $kind $folder 2>@1]
    foreach {- name value} [regexp -all -inline -line {^export (\w+)='(.*)'$} $printed] {
        dict set addresses $kind $name $value
    }
    dict get $addresses $kind
}

# A prefix of the case's own, with the server and its credentials.
proc harness::s3_url {} {
    set server [store s3 start]
    dict with server {}
    return "s3://feeds/[this db]?endpoint=$AWS_ENDPOINT_URL&access_key=$AWS_ACCESS_KEY_ID&secret_key=$AWS_SECRET_ACCESS_KEY"
}

proc harness::hdfs_url {} {
    return [dict get [store hdfs start] HDFS_URL]/[this db]
}

# Runs curl on a file of the case's at the server, or on a folder. HDFS takes us for its superuser.
proc harness::curl_store {kind what name args} {
    variable addresses
    dict with addresses $kind {}
    set curl [list curl --silent --show-error --noproxy * --location --create-dirs {*}$args]
    set path [this db]/[string map {% %25 é %C3%A9} $name]
    if {$kind eq "hdfs"} {
        set server [regsub {^.*@([^/]*)} $HDFS_URL {http://\1/webhdfs/v1}]
        set operation [string map {contents OPEN listing LISTSTATUS} $what]
        return [exec {*}$curl $server/$path?op=$operation&user.name=[exec id -un]]
    }
    set places [dict create contents /$path listing /?list-type=2&prefix=[this db]%2F policy ?policy=]
    exec {*}$curl --aws-sigv4 aws:amz:us-east-1:s3 --user $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY \
        --header {x-amz-content-sha256: UNSIGNED-PAYLOAD} $AWS_ENDPOINT_URL/feeds[dict get $places $what]
}

proc harness::set_bucket_policy {json} {
    curl_store s3 policy {} --fail-with-body --request PUT --json $json
}

# The folder is the superuser's, so the last digit of `mode` is what the program may do there.
proc harness::make_hdfs_folder {name mode} {
    store hdfs start
    foreach operation [list MKDIRS SETPERMISSION&permission=$mode] {
        curl_store hdfs $operation $name --fail-with-body --request PUT
    }
}

# The names of the case's files at the server, without ours under .tailrace unless `ours` is set.
proc harness::names_in {kind {ours 0}} {
    set names {}
    if {$kind eq "s3"} {
        foreach {- name} [regexp -all -inline {<Key>[^/<]*/([^<]*[^/<])</Key>} [curl_store s3 listing {}]] {
            lappend names $name
        }
    } else {
        for {set folders {{}}} {[llength $folders]} {} {
            set folders [lassign $folders path]
            foreach {- name type} [regexp -all -inline {"pathSuffix":"([^"]*)"[^\}]*"type":"(\w+)"} \
                [curl_store hdfs listing $path]] {
                lappend [expr {$type eq "FILE" ? "names" : "folders"}] $path$name[expr {$type eq "FILE" ? "" : "/"}]
            }
        }
    }
    lsort -dictionary [expr {$ours ? $names : [lsearch -all -inline -not $names .tailrace/*]}]
}

# Copies the case's files from the server into its folder `out`, and returns their names.
proc harness::fetch_from {kind} {
    set names [names_in $kind]
    foreach name $names {
        curl_store $kind contents $name --fail --output [this dir]/out/$name
    }
    return $names
}

namespace import -force harness::*
