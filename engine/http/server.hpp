// An HTTP/1.1 server on one thread of its own. It knows nothing of routes: it hands over whole requests that are within
// its limits, and writes the answers that it is given.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace tailrace::http {

struct Request {
    uint64_t id = 0;
    std::string peer;
    std::string method;
    std::string target;
    /// By lower-case name. A repeated header's values are joined with commas.
    std::map<std::string, std::string> headers;
    std::string body;
};

struct Response {
    unsigned status = 200;
    std::vector<std::pair<std::string, std::string>> headers;
    std::string body;
};

class Server {
public:
    struct Settings {
        std::string host;
        /// "0" takes any free port.
        std::string port;
        /// PEM files; without them it speaks in clear.
        std::string cert_file;
        std::string key_file;
        uint64_t body_limit = 0;
        /// One more drops the connection that has been waited for longest, so that slow clients cannot keep others out.
        uint64_t connection_limit = 0;
        /// Requests a second from one address.
        uint64_t rate_limit = 0;
        /// For a whole request to arrive, and for a whole answer to leave.
        std::chrono::milliseconds timeout{};
    };

    /// `on_request` is called on the server's thread. Throws Error if it cannot listen.
    Server(Settings settings, std::function<void(Request)> on_request);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    [[nodiscard]] uint16_t port() const;
    /// Call it once for each request, on any thread.
    void respond(uint64_t request, Response response);

private:
    class State;
    std::unique_ptr<State> state_;
};

/// Whether all of a host's addresses are loopback ones.
bool is_loopback(const std::string& host);

}  // namespace tailrace::http
