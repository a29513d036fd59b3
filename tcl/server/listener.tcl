# Listening for HTTP, for the server and for `run --listen`.

proc split_address {address} {
    if {![regexp {^(?:\[(.+)\]|([^:]+)):(\d{1,5})$} $address - bracketed host port] || [scan $port %d] > 65535} {
        usage_error "\"$address\" is no address to listen on" "give HOST:PORT, such as 127.0.0.1:8620"
    }
    list $bracketed$host $port
}

# `handler` is called as a coroutine with each request, and returns what `response` does. `tls` may have cert and key.
# Returns the listener, and its URL.
proc listen {address tls handler} {
    variable listeners
    lassign [split_address $address] host port
    set name [unique]
    set listeners($name) [core::http_listen [dict replace $tls host $host port $port \
        body_limit [amount server_request_size] connection_limit [amount server_connections] \
        rate_limit [amount server_request_rate] timeout [duration server_request_timeout]] \
        [list ::tailrace::server::take_requests $name $handler]]
    set scheme [expr {[dict exists $tls cert] ? "https" : "http"}]
    list $listeners($name) $scheme://[regsub {\d+$} $address [core::http_port $listeners($name)]]
}

proc take_requests {name handler} {
    variable listeners
    foreach request [core::http_requests $listeners($name)] {
        regexp {^([^?]*)\??(.*)$} [dict get $request target] - path query
        set method [expr {[dict get $request method] eq "HEAD" ? "GET" : [dict get $request method]}]
        background answer $listeners($name) $handler [dict replace $request path $path query $query method $method]
    }
}

proc answer {listener handler request} {
    set response [response 500 application/json {{"error":"the server has failed; its log says why"}}]
    try {
        set response [$handler $request]
    } finally {
        # The listener is closed when the server stops.
        catch {core::http_respond $listener [dict get $request id] $response}
    }
}

proc header {request name} {
    option [dict get $request headers] $name
}

# Text and JSON are given as text, and all else as bytes.
proc response {status type body args} {
    if {[regexp {^text/|json$} $type]} {
        set body [encoding convertto utf-8 $body]
        append type "; charset=utf-8"
    }
    set policy {
        "default-src 'none'" "script-src 'self'" "style-src 'self'" "img-src 'self' data:" "font-src 'self'"
        "connect-src 'self'" "base-uri 'none'" "form-action 'self'" "frame-ancestors 'none'"
    }
    dict create status $status body $body headers [dict merge [list Content-Type $type Cache-Control no-store \
        Content-Security-Policy [join $policy "; "] X-Content-Type-Options nosniff Referrer-Policy same-origin \
        Cross-Origin-Resource-Policy same-origin Cross-Origin-Opener-Policy same-origin] $args]
}
