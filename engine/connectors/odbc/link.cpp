#include "connectors/odbc/link.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sql.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <utility>

#include "connectors/odbc/connection.hpp"
#include "model/keep_alive.hpp"
#include "model/stall_watch.hpp"

namespace tailrace::odbc {
namespace {

/// A driver that has no socket must not be given a stranger's that happened to be busy.
constexpr int kExchangesToBeSure = 3;

/// 0 for what is no socket. By its path, since the descriptor may be another thread's.
ino_t inode_of(int descriptor) {
    struct stat status{};
    const std::string path = fmt::format("/proc/self/fd/{}", descriptor);
    return stat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

std::map<ino_t, int> open_sockets() {
    std::map<ino_t, int> sockets;
    std::error_code unlisted;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unlisted)) {
        const int descriptor = std::stoi(entry.path().filename());
        if (const ino_t inode = inode_of(descriptor)) sockets.emplace(inode, descriptor);
    }
    return sockets;
}

/// 0 unless the descriptor still is that socket, and it is one of TCP.
uint64_t bytes_received(ino_t inode, int descriptor) {
    tcp_info link{};
    socklen_t size = sizeof link;
    const bool is_known = getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &link, &size) == 0;
    return is_known && inode_of(descriptor) == inode ? link.tcpi_bytes_received : 0;
}

std::string statement_of(const Endpoint& endpoint, const char* name) {
    const auto found = endpoint.options.find(name);
    return found == endpoint.options.end() ? "" : found->second;
}

/// Drivers give a number as an integer or as text.
uint64_t number_in(const Value& value) {
    ByteWriter text;
    append_plain(text, value);
    uint64_t number = 0;
    std::from_chars(text.view().begin(), text.view().end(), number);
    return number;
}

/// Where the dialect cannot list sessions, it only shows that the server takes a login.
template <bool Wide>
class Inquiry final : public stall_watch::Inquiry {
public:
    explicit Inquiry(const Endpoint& endpoint)
        : connection_(endpoint, {.wide = Wide}),
          list_(statement_of(endpoint, kSessions)),
          end_(statement_of(endpoint, kEndSession)) {}

    std::optional<stall_watch::Sessions> sessions() override {
        using enum stall_watch::Activity;
        if (list_.empty()) return std::nullopt;
        connection_.query(list_, {}, [&](std::span<const Value> row) {
            listed_[number_in(row.front())] = number_in(row.back()) == 1 ? reading_from_client : working;
        });
        return listed_;
    }

    void end(uint64_t session) override {
        if (end_.empty() || !listed_.contains(session)) return;
        try {
            connection_.execute(end_, std::array{Value::integer(static_cast<int64_t>(session))});
        } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): it has ended by itself
        }
    }

private:
    Connection connection_;
    std::string list_;
    std::string end_;
    stall_watch::Sessions listed_;
};

}  // namespace

Link::Link(const void* handle, Endpoint endpoint, bool wide)
    : handle_(handle), endpoint_(std::move(endpoint)), wide_(wide), sockets_(open_sockets()) {}

Link::~Link() { stall_watch::remove(handle_); }

void Link::logged_in(Connection& connection) {
    const auto before = std::exchange(sockets_, open_sockets());
    std::erase_if(sockets_, [&](const auto& socket) { return before.contains(socket.first); });
    const std::string sql = statement_of(endpoint_, kOwnSession);
    if (sql.empty()) return;
    try {
        connection.query(sql, {}, [&](std::span<const Value> row) { session_ = number_in(row.front()); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next statement meets whatever matters of it
    }
}

int16_t Link::exchange(const std::function<int16_t()>& execute) {
    std::map<ino_t, uint64_t> before;
    for (const auto& [inode, descriptor] : sockets_) before[inode] = bytes_received(inode, descriptor);
    const int16_t result = execute();
    if (sockets_.empty() || !SQL_SUCCEEDED(result)) return result;

    std::erase_if(sockets_, [&](const auto& socket) {
        return bytes_received(socket.first, socket.second) <= before[socket.first];
    });
    if (++exchanges_ < kExchangesToBeSure || sockets_.size() != 1) return result;
    const int socket = sockets_.begin()->second;
    sockets_.clear();
    keep_alive(socket, endpoint_.parameters);
    stall_watch::add(handle_, socket, session_, endpoint_,
                     wide_ ? stall_watch::open<Inquiry<true>> : stall_watch::open<Inquiry<false>>);
    return result;
}

}  // namespace tailrace::odbc
