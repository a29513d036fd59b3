#include "model/stall_watch.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "model/connection_string.hpp"
#include "model/error.hpp"
#include "model/log.hpp"

namespace tailrace::stall_watch {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr int kSilentHeartbeats = 6;
constexpr auto kLookInterval = std::chrono::seconds(1);

struct Server {
    Endpoint endpoint;
    OpenInquiry open;
};

struct Watched {
    Server server;
    /// Our own copy: a library closes its one on an error, and the number is then reused.
    int socket;
    uint64_t session;
    milliseconds patience;
    std::shared_ptr<Turns> turns = std::make_shared<Turns>(0);
    uint64_t seen_turns = 0;
    /// When it was last seen to move, or its server to be at work on it.
    Clock::time_point since = Clock::now();

    void look() {
        const uint64_t now = *turns;
        if (std::exchange(seen_turns, now) != now) since = Clock::now();
    }

    [[nodiscard]] bool is_silent() const {
        if (*turns != seen_turns || Clock::now() - since < patience) return false;
        int unsent = 0;
        if (seen_turns % 2 == 0 && (ioctl(socket, SIOCOUTQ, &unsent) != 0 || unsent == 0)) return false;
        pollfd unread{socket, POLLIN, 0};
        if (poll(&unread, 1, 0) != 0) return false;
        const auto quiet = quiet_time();
        return !quiet || *quiet >= patience;
    }

    [[nodiscard]] bool is_idle() const {
        pollfd unread{socket, POLLIN, 0};
        return *turns % 2 == 0 && poll(&unread, 1, 0) == 0 && quiet_time() >= patience;
    }

    /// None for a Unix socket.
    [[nodiscard]] std::optional<milliseconds> quiet_time() const {
        tcp_info link{};
        socklen_t size = sizeof link;
        if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &link, &size) != 0) return std::nullopt;
        return milliseconds(std::min(link.tcpi_last_data_recv, link.tcpi_last_data_sent));
    }
};

/// What is wrong with a silent connection; null if nothing is.
using Judge = std::function<const char*(const Watched&)>;

const char* unanswered(const Watched& /*connection*/) { return "answers neither a statement nor a new login"; }

/// A system that only speaks another's protocol does not have its catalog.
bool tells_of_sessions(const Endpoint& endpoint) { return endpoint.dialect.empty() || endpoint.scheme == "odbc"; }

/// A user may see only its own sessions, and an ODBC endpoint's URL does not name the user.
bool is_same_login(const Endpoint& one, const Endpoint& other) {
    if (one.scheme != "odbc" || other.scheme != "odbc") return one.url() == other.url();
    return ConnectionString::of(one).text() == ConnectionString::of(other).text();
}

const char* judge_by(const std::optional<Sessions>& sessions, const Watched& connection) {
    if (!sessions || connection.session == 0 || !tells_of_sessions(connection.server.endpoint)) return nullptr;
    const auto found = sessions->find(connection.session);
    if (found == sessions->end()) return "no longer has a session whose answer we wait for";
    if (found->second == Activity::working || !connection.quiet_time()) return nullptr;
    return "waits for us while we wait for it, so something in between has stopped passing data on";
}

class Watch {
public:
    /// Never destroyed, so that the end of the process does not wait for a login.
    static Watch& instance() {
        static auto* const watch = new Watch;
        return *watch;
    }

    std::mutex mutex;
    std::map<const void*, Watched> connections;

private:
    Watch() {
        std::thread([this] { run(); }).detach();
    }

    [[noreturn]] void run() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        for (;;) {
            std::this_thread::sleep_for(kLookInterval);
            const std::optional<Server> server = find_suspect();
            if (!server) continue;
            // The inquiry may stall in its turn, and is then cut like any other connection.
            std::packaged_task<void()> task([this, server] { inquire(*server); });
            const std::future<void> done = task.get_future();
            std::thread(std::move(task)).detach();
            if (done.wait_for(2 * server->endpoint.parameters.duration("connect_timeout")) != std::future_status::ready)
                settle(server->endpoint, unanswered);
        }
    }

    /// Of the silent connections, that which has waited longest for its turn.
    std::optional<Server> find_suspect() {
        const std::scoped_lock lock(mutex);
        const Watched* suspect = nullptr;
        for (auto& [handle, connection] : connections) {
            connection.look();
            if (connection.is_silent() && (suspect == nullptr || connection.since < suspect->since))
                suspect = &connection;
        }
        return suspect == nullptr ? std::nullopt : std::optional(suspect->server);
    }

    void inquire(const Server& server) {
        const auto started = Clock::now();
        Endpoint login_only = server.endpoint;
        login_only.dialect = "none";  // Then no settings follow the login.
        try {
            const std::unique_ptr<Inquiry> inquiry = server.open(login_only);
            const auto sessions = tells_of_sessions(server.endpoint) ? inquiry->sessions() : std::nullopt;
            const auto judge = [&](const Watched& connection) {
                // One that has moved since we asked may not be what the answer says.
                return connection.since < started ? judge_by(sessions, connection) : nullptr;
            };
            for (const uint64_t session : settle(server.endpoint, judge)) inquiry->end(session);
        } catch (const Error&) {
            // A refusal is an answer too: a server that has no room for another connection is at work.
            const bool is_refusal = Clock::now() - started < server.endpoint.parameters.duration("connect_timeout");
            settle(server.endpoint, [&](const Watched& each) { return is_refusal ? nullptr : unanswered(each); });
        }
    }

    /// Returns the sessions of the connections that it has cut.
    std::vector<uint64_t> settle(const Endpoint& endpoint, const Judge& judge) {
        const std::scoped_lock lock(mutex);
        std::vector<uint64_t> cut;
        for (auto& [handle, connection] : connections) {
            if (!is_same_login(connection.server.endpoint, endpoint) || !connection.is_silent()) continue;
            const char* fault = judge(connection);
            connection.since = Clock::now();
            if (fault == nullptr) continue;
            log::warning("{} {}", endpoint.url(), fault);
            shutdown(connection.socket, SHUT_RDWR);
            cut.push_back(connection.session);
        }
        if (cut.empty()) return cut;
        // What has stopped one has often stopped its idle neighbours, whose ends the server would then never hear of.
        for (auto& [handle, connection] : connections) {
            if (!is_same_login(connection.server.endpoint, endpoint) || !connection.is_idle()) continue;
            shutdown(connection.socket, SHUT_RDWR);
            cut.push_back(connection.session);
        }
        return cut;
    }
};

}  // namespace

void add(const void* handle, int socket, uint64_t session, const Endpoint& endpoint, OpenInquiry open) {
    const milliseconds patience = kSilentHeartbeats * endpoint.parameters.duration("heartbeat_interval");
    if (patience == milliseconds::zero()) return;
    Watch& watch = Watch::instance();
    const std::scoped_lock lock(watch.mutex);
    const int own = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (own >= 0) watch.connections.emplace(handle, Watched{{endpoint, open}, own, session, patience});
}

void remove(const void* handle) {
    Watch& watch = Watch::instance();
    const std::scoped_lock lock(watch.mutex);
    if (const auto entry = watch.connections.extract(handle)) close(entry.mapped().socket);
}

Waiting::Waiting(const void* handle) {
    Watch& watch = Watch::instance();
    const std::scoped_lock lock(watch.mutex);
    const auto found = watch.connections.find(handle);
    if (found == watch.connections.end()) return;
    turns_ = found->second.turns;
    was_waiting_ = *turns_ % 2 != 0;
    set(true);
}

}  // namespace tailrace::stall_watch
