#include "http/server.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <list>
#include <optional>
#include <thread>
#include <unordered_map>

#include "model/ascii.hpp"
#include "model/error.hpp"

namespace tailrace::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Parser = wire::request_parser<wire::string_body>;
using namespace std::chrono_literals;

constexpr uint32_t kHeaderLimit = 16 * 1024;
constexpr auto kSweepInterval = 1s;
constexpr auto kWithCode = asio::as_tuple(asio::use_awaitable);

struct Connection {
    explicit Connection(tcp::socket accepted) : socket(std::move(accepted)), answered(socket.get_executor()) {}

    void drop() {
        boost::system::error_code already_gone;
        socket.close(already_gone);  // NOLINT(bugprone-unused-return-value,cert-err33-c): the same code
    }

    tcp::socket socket;
    /// None while the client waits for us.
    std::optional<Clock::time_point> deadline;
    uint64_t request = 0;
    asio::steady_timer answered;
    Response response;
};

Response refusal(unsigned status, const std::string& message) {
    return {status, {{"Content-Type", "application/json"}}, fmt::format(R"({{"error":"{}"}})", message)};
}

Response refusal(const boost::system::error_code& error, uint64_t body_limit) {
    if (error == wire::error::body_limit) return refusal(413, fmt::format("the body is over {} bytes", body_limit));
    if (error == wire::error::header_limit)
        return refusal(431, fmt::format("the header is over {} bytes", kHeaderLimit));
    return refusal(400, "this is no HTTP request");
}

Request take_request(Parser& parser) {
    auto message = parser.release();
    Request request{.method = message.method_string(), .target = message.target(), .body = std::move(message.body())};
    for (const auto& field : message) {
        std::string& value = request.headers[ascii::lower(field.name_string())];
        value.append(value.empty() ? "" : ", ").append(field.value());
    }
    return request;
}

std::string to_wire(const Response& response, bool keep_alive, bool with_body) {
    std::string text = fmt::format("HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: {}\r\n", response.status,
                                   std::string(wire::obsolete_reason(wire::int_to_status(response.status))),
                                   response.body.size(), keep_alive ? "keep-alive" : "close");
    for (const auto& [name, value] : response.headers) {
        if (value.find_first_of("\r\n") == std::string::npos) text += fmt::format("{}: {}\r\n", name, value);
    }
    return text.append("\r\n").append(with_body ? response.body : "");
}

}  // namespace

class Server::State {
public:
    State(Settings settings, std::function<void(Request)> on_request)
        : settings_(std::move(settings)), on_request_(std::move(on_request)) {
        if (!settings_.cert_file.empty()) load_certificate();
        listen();
        asio::co_spawn(io_, accept(), asio::detached);
        asio::co_spawn(io_, sweep(), asio::detached);
        thread_ = std::jthread([this] { io_.run(); });
    }
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { io_.stop(); }

    [[nodiscard]] uint16_t port() const { return port_; }

    void respond(uint64_t request, Response response) {
        asio::post(io_, [this, request, response = std::move(response)]() mutable {
            const auto asking = std::ranges::find(connections_, request, &Connection::request);
            if (asking == connections_.end()) return;
            asking->response = std::move(response);
            asking->answered.cancel();
        });
    }

private:
    void load_certificate() try {
        asio::ssl::context& tls = tls_.emplace(asio::ssl::context::tls_server);
        SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
        tls.use_certificate_chain_file(settings_.cert_file);
        tls.use_private_key_file(settings_.key_file, asio::ssl::context::pem);
    } catch (const boost::system::system_error& error) {
        throw UsageError(fmt::format("cannot use the certificate {} with the key {}: {}", settings_.cert_file,
                                     settings_.key_file, error.code().message()),
                         "give PEM files that belong together");
    }

    void listen() try {
        acceptor_ = tcp::acceptor(io_, *tcp::resolver(io_).resolve(settings_.host, settings_.port).begin());
        ::fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
        port_ = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
        throw Error(fmt::format("cannot listen on {}:{}: {}", settings_.host, settings_.port, error.code().message()),
                    "choose another address with --listen");
    }

    asio::awaitable<void> accept() {
        asio::steady_timer pause(io_);
        for (;;) {
            auto [error, socket] = co_await acceptor_.async_accept(kWithCode);
            if (error) {
                // Out of descriptors, most likely.
                pause.expires_after(100ms);
                co_await pause.async_wait(kWithCode);
            } else if (make_room()) {
                ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
                const auto added = connections_.emplace(connections_.end(), std::move(socket));
                wait_for_client(*added);
                asio::co_spawn(io_, serve(*added),
                               [this, added](const std::exception_ptr& /*lost*/) { connections_.erase(added); });
            }
        }
    }

    bool make_room() {
        Connection* slowest = nullptr;
        uint64_t open = 0;
        for (Connection& connection : connections_) {
            if (!connection.socket.is_open()) continue;
            ++open;
            if (connection.deadline && (slowest == nullptr || connection.deadline < slowest->deadline))
                slowest = &connection;
        }
        if (open < settings_.connection_limit) return true;
        if (slowest != nullptr) slowest->drop();
        return slowest != nullptr;
    }

    asio::awaitable<void> sweep() {
        asio::steady_timer timer(io_);
        for (;;) {
            timer.expires_after(kSweepInterval);
            co_await timer.async_wait(kWithCode);
            requests_this_second_.clear();
            for (Connection& connection : connections_) {
                if (connection.deadline && *connection.deadline < Clock::now()) connection.drop();
            }
        }
    }

    void wait_for_client(Connection& connection) const { connection.deadline = Clock::now() + settings_.timeout; }

    asio::awaitable<void> serve(Connection& connection) {
        connection.socket.set_option(tcp::no_delay(true));
        if (tls_) {
            asio::ssl::stream<tcp::socket&> stream(connection.socket, *tls_);
            co_await stream.async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
            co_await converse(connection, stream);
        } else {
            co_await converse(connection, connection.socket);
        }
        // Closing with input unread resets the connection, and the client might never see our answer.
        connection.socket.shutdown(tcp::socket::shutdown_send);
        connection.deadline = Clock::now() + kSweepInterval;
        for (std::string unread(kHeaderLimit, '\0');;)
            co_await connection.socket.async_read_some(asio::buffer(unread), asio::use_awaitable);
    }

    template <typename Stream>
    asio::awaitable<void> converse(Connection& connection, Stream& stream) {
        const std::string peer = connection.socket.remote_endpoint().address().to_string();
        boost::beast::flat_buffer buffer(size_t{4} * kHeaderLimit);
        for (bool keep_alive = true; keep_alive;) {
            Parser parser;
            parser.header_limit(kHeaderLimit);
            parser.body_limit(settings_.body_limit);
            auto error = std::get<0>(co_await wire::async_read_header(stream, buffer, parser, kWithCode));
            if (!error && boost::beast::iequals(parser.get()[wire::field::expect], "100-continue")) {
                static constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
                co_await asio::async_write(stream, asio::buffer(kGoOn), asio::use_awaitable);
            }
            if (!error) error = std::get<0>(co_await wire::async_read(stream, buffer, parser, kWithCode));
            if (error == wire::error::end_of_stream) co_return;

            keep_alive = !error && parser.keep_alive();
            const bool with_body = error || parser.get().method() != wire::verb::head;
            if (error) {
                connection.response = refusal(error, settings_.body_limit);
            } else if (++requests_this_second_[peer] > settings_.rate_limit) {
                connection.response = refusal(429, fmt::format("this address has made over {} requests in a second, "
                                                               "which is server_request_rate",
                                                               settings_.rate_limit));
                connection.response.headers.emplace_back("Retry-After", "1");
            } else {
                hand_over(connection, take_request(parser), peer);
                co_await connection.answered.async_wait(kWithCode);
            }
            const std::string answer = to_wire(std::exchange(connection.response, {}), keep_alive, with_body);
            wait_for_client(connection);
            co_await asio::async_write(stream, asio::buffer(answer), asio::use_awaitable);
            wait_for_client(connection);
        }
    }

    void hand_over(Connection& connection, Request request, const std::string& peer) {
        request.id = connection.request = ++serial_;
        request.peer = peer;
        connection.deadline.reset();
        connection.answered.expires_at(Clock::time_point::max());
        on_request_(std::move(request));
    }

    const Settings settings_;
    const std::function<void(Request)> on_request_;
    std::optional<asio::ssl::context> tls_;
    asio::io_context io_{1};
    tcp::acceptor acceptor_{io_};
    uint16_t port_ = 0;
    std::list<Connection> connections_;
    std::unordered_map<std::string, uint64_t> requests_this_second_;
    uint64_t serial_ = 0;
    std::jthread thread_;
};

Server::Server(Settings settings, std::function<void(Request)> on_request)
    : state_(std::make_unique<State>(std::move(settings), std::move(on_request))) {}

Server::~Server() = default;

uint16_t Server::port() const { return state_->port(); }

void Server::respond(uint64_t request, Response response) { state_->respond(request, std::move(response)); }

bool is_loopback(const std::string& host) {
    asio::io_context io;
    boost::system::error_code error;
    const auto found = tcp::resolver(io).resolve(host, "0", error);
    return !error && std::all_of(found.begin(), found.end(),
                                 [](const auto& entry) { return entry.endpoint().address().is_loopback(); });
}

}  // namespace tailrace::http
