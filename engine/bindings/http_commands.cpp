// HTTP in and out. Requests cross from the server's thread to the interpreter's through a queue. Bodies are bytes.
#include <mutex>

#include "bindings/server_commands.hpp"
#include "http/certificate.hpp"
#include "http/client.hpp"
#include "http/server.hpp"

namespace tailrace::bindings {
namespace {

class Listener {
public:
    Listener(Tcl_Interp* interp, http::Server::Settings settings, Tcl_Obj* script)
        : bell_(interp, script), server_(std::move(settings), [this](http::Request request) {
              const std::scoped_lock lock(mutex_);
              requests_.push_back(std::move(request));
              bell_.ring();
          }) {}

    http::Server& server() { return server_; }

    std::vector<http::Request> take_requests() {
        const std::scoped_lock lock(mutex_);
        return std::exchange(requests_, {});
    }

private:
    Doorbell bell_;
    std::mutex mutex_;
    std::vector<http::Request> requests_;
    http::Server server_;
};

http::Server::Settings read_settings(const Dict& spec) {
    return {.host = spec.text("host"),
            .port = spec.text("port"),
            .cert_file = spec.text("cert"),
            .key_file = spec.text("key"),
            .body_limit = count_of(spec.find("body_limit")),
            .connection_limit = count_of(spec.find("connection_limit")),
            .rate_limit = count_of(spec.find("rate_limit")),
            .timeout = std::chrono::milliseconds(count_of(spec.find("timeout")))};
}

Tcl_Obj* new_request(const http::Request& request) {
    Tcl_Obj* headers = Tcl_NewDictObj();
    for (const auto& [name, value] : request.headers) Tcl_DictObjPut(nullptr, headers, to_tcl(name), new_bytes(value));
    return new_dict({{"id", new_count(request.id)},
                     {"peer", to_tcl(request.peer)},
                     {"method", to_tcl(request.method)},
                     {"target", new_bytes(request.target)},
                     {"headers", headers},
                     {"body", new_bytes(request.body)}});
}

http::Response read_response(const Dict& spec) {
    http::Response response{.status = static_cast<unsigned>(count_of(spec.find("status"))),
                            .body = bytes_of(spec.find("body"))};
    for (const auto& [name, value] : spec.entries("headers")) response.headers.emplace_back(name, from_tcl(value));
    return response;
}

struct Call {
    HttpClient::Options options;
    HttpRequest request;
    std::string body;
};

Call read_call(const Dict& spec) {
    constexpr size_t kLongestAnswer = size_t{64} << 20;
    const std::chrono::milliseconds timeout(count_of(spec.find("timeout")));
    Call call{.options = {.ca_file = spec.text("ca"),
                          .pin = spec.text("pin"),
                          .user = spec.text("user"),
                          .password = spec.text("password"),
                          .connect_timeout = timeout,
                          .timeout = timeout,
                          .max_response_size = kLongestAnswer},
              .request = {.method = spec.text("method"), .url = spec.text("url"), .headers = spec.list("headers")},
              .body = bytes_of(spec.find("body"))};
    if (spec.find("to") != nullptr)
        call.request.mail = {spec.text("from"), spec.list("to"), spec.text("starttls") != "0"};
    return call;
}

}  // namespace

void define_http_commands(Tcl_Interp* interp, const Jobs& jobs) {
    const auto listeners = std::make_shared<Handles<Listener>>();
    define(interp, "http_listen", 2, [interp, listeners](Arguments arguments) {
        const StopSignalsBlocked blocked;
        return listeners->add(std::make_unique<Listener>(interp, read_settings(Dict(arguments[0])), arguments[1]));
    });
    define(interp, "http_port", 1,
           [listeners](Arguments arguments) { return new_count(listeners->at(arguments[0]).server().port()); });
    define(interp, "http_requests", 1, [listeners](Arguments arguments) {
        return new_list(listeners->at(arguments[0]).take_requests(), new_request);
    });
    define(interp, "http_respond", 3, [listeners](Arguments arguments) {
        listeners->at(arguments[0]).server().respond(count_of(arguments[1]), read_response(Dict(arguments[2])));
        return nullptr;
    });
    define(interp, "http_close", 1, [listeners](Arguments arguments) {
        listeners->remove(arguments[0]);
        return nullptr;
    });

    define(interp, "http_send", 2, [interp, jobs, client = std::make_shared<http::ClientPool>()](Arguments arguments) {
        const auto work = [client, call = read_call(Dict(arguments[0]))](const std::stop_token& stop) -> Job::Result {
            HttpRequest request = call.request;
            request.body = call.body;
            request.stop = stop;
            return [response = client->send(call.options, request)] {
                return new_dict({{"status", new_count(response.status)}, {"body", new_bytes(response.body)}});
            };
        };
        return jobs->add(std::make_unique<Job>(interp, arguments[1], work));
    });

    define(interp, "is_loopback", 1,
           [](Arguments arguments) { return Tcl_NewBooleanObj(http::is_loopback(from_tcl(arguments[0]))); });
    define(interp, "make_certificate", 3, [](Arguments arguments) {
        http::make_certificate(from_tcl(arguments[0]), from_tcl(arguments[1]), from_tcl(arguments[2]));
        return nullptr;
    });
    define(interp, "certificate_pin", 1,
           [](Arguments arguments) { return to_tcl(http::certificate_pin(from_tcl(arguments[0]))); });
}

}  // namespace tailrace::bindings
