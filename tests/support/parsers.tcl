# SQL parsers that are not ours: sqlglot and sqlfluff.

# The parsers come from PyPI, once.
proc python {} {
    set cache [expr {[info exists ::env(XDG_CACHE_HOME)] ? $::env(XDG_CACHE_HOME) : "$::env(HOME)/.cache"}]
    set pinned {sqlglot==30.41.0 sqlfluff==4.5.0}
    set folder $cache/tailrace/parsers-[zlib crc32 $pinned]
    file mkdir [file dirname $folder]
    # Two files of tests may get here at once.
    exec flock $folder.lock sh -ec {
        [ ! -e "$0/complete" ] || exit 0
        python3 -m venv --clear "$0"
        "$0/bin/pip" install --quiet --disable-pip-version-check "$@"
        touch "$0/complete"
    } $folder {*}$pinned 2>@1
    return $folder/bin/python
}

# The statements that none of the parsers reads. `with` is pairs of a parser and its name for the dialect.
proc unread {statements with} {
    split [exec [python] [project_file tests/tools/parse_sql.py] {*}$with << [join $statements \u0000]] \n
}
