#include "connectors/postgres/connection.hpp"

#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include "connectors/postgres/wire.hpp"
#include "model/stall_watch.hpp"

namespace tailrace::postgres {
namespace {

constexpr int kKeepaliveProbes = 6;

// Settings that this server's version lacks are passed over. The server's keepalives free a dead host's locks.
constexpr const char* kPinSettings = R"(
    SELECT set_config(name, value, false) FROM (VALUES
        ('TimeZone', 'UTC'), ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'), ('extra_float_digits', '3'),
        ('bytea_output', 'hex'), ('standard_conforming_strings', 'on'), ('client_min_messages', 'error'),
        ('default_transaction_isolation', 'read committed'), ('row_security', 'off'), ('jit', 'off'),
        ('lc_monetary', 'C'), ('xmloption', 'content'), ('array_nulls', 'on'), ('quote_all_identifiers', 'off'),
        ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
        ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),
        ('tcp_keepalives_idle', '{0}'), ('tcp_keepalives_interval', '{0}'), ('tcp_keepalives_count', '{1}')
    ) wanted (name, value) WHERE current_setting(name, true) IS NOT NULL)";

bool is_transient(std::string_view state) {
    constexpr std::array kStates{"40001", "40P01", "53300", "55P03", "57014", "57P01", "57P02", "57P03", "57P05"};
    return (state.starts_with("08") && state != "08P01") || std::ranges::count(kStates, state) > 0;
}

const char* ssl_mode(Tls tls) {
    constexpr std::array kModes{"disable", "prefer", "require", "verify-ca", "verify-full"};
    return kModes.at(static_cast<size_t>(tls));
}

std::string authorities(const Endpoint& endpoint) {
    if (endpoint.tls() < Tls::verify_ca) return {};
    if (!endpoint.ca_file.empty()) return endpoint.ca_file;
    for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}) {
        if (access(bundle, R_OK) == 0) return bundle;
    }
    return {};
}

std::string keepalive_seconds(const Endpoint& endpoint) {
    constexpr int64_t kLongest = 3600;
    const auto interval = std::chrono::ceil<std::chrono::seconds>(endpoint.parameters.duration("heartbeat_interval"));
    return std::to_string(std::min<int64_t>(interval.count(), kLongest));
}

std::string first_line(std::string_view text) { return std::string(text.substr(0, text.find('\n'))); }

/// The code in a verbose message, "... FATAL:  28P01: ...", which libpq gives in no other way for a failed login.
std::string_view login_state(std::string_view message) {
    constexpr size_t kLength = 5;
    const size_t mark = message.find(":  ");
    const std::string_view rest = mark == std::string_view::npos ? "" : message.substr(mark + 3);
    return rest.size() > kLength && rest[kLength] == ':' ? rest.substr(0, kLength) : "";
}

[[noreturn]] void raise_login_error(const Endpoint& endpoint, std::string_view text) {
    const std::string reason = first_line(text);
    const std::string_view state = login_state(reason);
    const auto says = [&](const char* words) { return state.empty() && reason.find(words) != std::string::npos; };
    const size_t cause = reason.find("failed: ");
    const std::string message =
        fmt::format("{}{}cannot connect to {}: {}", endpoint.name, endpoint.name.empty() ? "" : ": ", endpoint.url(),
                    cause == std::string::npos ? reason : reason.substr(cause + 8));
    if (says("does not support SSL")) {
        throw Error(message, "turn TLS on at the server, or to send everything in clear text, add ?tls=off to the URL");
    }
    if (says("certificate") || says("private key")) {
        throw Error(message,
                    "give the authority that signed the server's certificate with -ca FILE, and use a host name that "
                    "the certificate lists; ?tls=verify_ca skips the name check, and ?tls=required skips both");
    }
    if (state.starts_with("28") || says("password")) {
        throw Error(message, "check the user and the password, and that pg_hba.conf lets the user in from this host");
    }
    if (state == "3D000") throw Error(message, "check the database's name, or create it");
    // This is all that a server with a full disk may say at a login.
    if (reason.ends_with("could not write init file"))
        throw TransientError(message, "see whether the server's disk is full");
    if (!state.empty() && !is_transient(state)) throw Error(message);
    throw TransientError(message, "check the host and the port, and that the server is running");
}

class Inquiry final : public stall_watch::Inquiry {
public:
    explicit Inquiry(const Endpoint& endpoint) : connection_(endpoint) {}

    std::optional<stall_watch::Sessions> sessions() override {
        using enum stall_watch::Activity;
        if (connection_.value("SELECT pg_backend_pid()") != std::to_string(PQbackendPID(connection_.handle())))
            return std::nullopt;
        stall_watch::Sessions sessions;
        for (const auto& row : connection_.query("SELECT pid, wait_event FROM pg_stat_activity")) {
            const bool reads = row[1] == "ClientRead";
            sessions[std::stoull(row[0])] = reads                     ? reading_from_client
                                            : row[1] == "ClientWrite" ? writing_to_client
                                                                      : working;
        }
        return sessions;
    }

    void end(uint64_t session) override {
        connection_.try_execute(
            fmt::format("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = {} "
                        "AND usename = session_user AND application_name = 'tailrace'",
                        session));
    }

private:
    Connection connection_;
};

}  // namespace

void Release::operator()(pg_conn* connection) const {
    stall_watch::remove(connection);
    PQfinish(connection);
}
void Release::operator()(pg_result* result) const { PQclear(result); }

Connection::Connection(const Endpoint& endpoint, Role role)
    : label_(endpoint.name.empty() ? endpoint.url() : endpoint.name) {
    connect(endpoint, role);
    stall_watch::add(handle(), PQsocket(handle()), PQbackendPID(handle()), endpoint, stall_watch::open<Inquiry>);
    // Another system that speaks the protocol has settings of its own, which its dialect names.
    if (!endpoint.dialect.empty()) return;
    const std::string pins = fmt::format(kPinSettings, keepalive_seconds(endpoint), kKeepaliveProbes);
    // Ends a long statement whose client has died; not every version or platform can.
    constexpr const char* kWatchClient = "; SET client_connection_check_interval = '1s'";
    if (PQserverVersion(handle()) < 140000 || !try_execute(pins + kWatchClient)) query(pins);
}

void Connection::connect(const Endpoint& endpoint, Role role) {
    const std::string keepalive = keepalive_seconds(endpoint);
    const std::vector<std::pair<const char*, std::string>> options{
        {"host", endpoint.socket.empty() ? endpoint.host : endpoint.socket},
        {"port", endpoint.port == 0 ? "" : std::to_string(endpoint.port)},
        {"dbname", endpoint.database},
        {"replication", role == Role::replication ? "database" : ""},
        {"user", endpoint.user},
        {"password", endpoint.password},
        {"sslmode", ssl_mode(endpoint.tls())},
        {"sslrootcert", authorities(endpoint)},
        {"sslcert", endpoint.cert_file},
        {"sslkey", endpoint.key_file},
        {"gssencmode", "disable"},
        {"application_name", "tailrace"},
        {"client_encoding", "UTF8"},
        {"keepalives_idle", keepalive},
        {"keepalives_interval", keepalive},
        {"keepalives_count", std::to_string(kKeepaliveProbes)},
    };
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : options) {
        names.push_back(name);
        values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    values.push_back(nullptr);
    handle_.reset(PQconnectStartParams(names.data(), values.data(), 0));
    if (!handle_) throw std::bad_alloc();
    PQsetErrorVerbosity(handle(), PQERRORS_VERBOSE);
    PQsetNoticeReceiver(handle(), [](void*, const PGresult*) {}, nullptr);

    const auto timeout = static_cast<int>(endpoint.parameters.duration("connect_timeout").count());
    for (auto next = PGRES_POLLING_WRITING; next != PGRES_POLLING_OK; next = PQconnectPoll(handle())) {
        if (PQstatus(handle()) == CONNECTION_BAD) raise_login_error(endpoint, PQerrorMessage(handle()));
        pollfd socket{PQsocket(handle()), static_cast<int16_t>(next == PGRES_POLLING_READING ? POLLIN : POLLOUT), 0};
        int ready = 0;
        do {
            ready = poll(&socket, 1, timeout);
        } while (ready < 0 && errno == EINTR);
        if (ready <= 0) raise_login_error(endpoint, "no answer within connect_timeout");
    }
    PQsetErrorVerbosity(handle(), PQERRORS_TERSE);
}

Rows Connection::query(const std::string& sql, const std::vector<std::string>& parameters) {
    const stall_watch::Waiting waiting(handle());
    if (parameters.empty()) return rows_of(Result(PQexec(handle(), sql.c_str())).get());
    std::vector<const char*> values;
    std::ranges::transform(parameters, std::back_inserter(values), &std::string::c_str);
    const Result result(PQexecParams(handle(), sql.c_str(), static_cast<int>(values.size()), nullptr, values.data(),
                                     nullptr, nullptr, 0));
    return rows_of(result.get());
}

Rows Connection::rows_of(const pg_result* result) const {
    const ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) raise(result);
    Rows rows(PQntuples(result));
    for (int row = 0; row < PQntuples(result); ++row) {
        for (int field = 0; field < PQnfields(result); ++field) {
            rows[row].emplace_back(PQgetvalue(result, row, field));
        }
    }
    return rows;
}

std::string Connection::value(const std::string& sql, const std::vector<std::string>& parameters) {
    const Rows rows = query(sql, parameters);
    return rows.empty() ? "" : rows.front().front();
}

bool Connection::try_execute(const std::string& sql) {
    const stall_watch::Waiting waiting(handle());
    const Result result(PQexec(handle(), sql.c_str()));
    if (PQresultStatus(result.get()) != PGRES_FATAL_ERROR) return true;
    refusal(result.get());
    return false;
}

Refusal Connection::refusal(const pg_result* result) const {
    const auto field = [&](int name) {
        const char* text = PQresultErrorField(result, name);
        return std::string(text == nullptr ? "" : text);
    };
    Refusal refusal{field(PG_DIAG_SQLSTATE), field(PG_DIAG_MESSAGE_PRIMARY)};
    if (refusal.state.empty()) refusal.message = first_line(PQerrorMessage(handle()));
    const std::string message = fmt::format("{}: {}", label_, refusal.message);
    if (refusal.state.empty() || is_transient(refusal.state) || PQstatus(handle()) != CONNECTION_OK) {
        throw TransientError(message);
    }
    // A limit of the server's configuration, such as on replication slots; the hint names the setting.
    if (refusal.state == "53400") throw Error(message, field(PG_DIAG_MESSAGE_HINT));
    // Out of disk or memory, a failing system, or a standby.
    if (refusal.state.starts_with("53") || refusal.state.starts_with("58") || refusal.state == "25006")
        throw Error(message);
    constexpr size_t kLongestDetail = 400;
    for (const char name : {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_CONTEXT}) {
        const std::string more = first_line(field(name));
        if (!more.empty() && more.size() <= kLongestDetail) refusal.message += "\n" + more;
    }
    return refusal;
}

void Connection::raise(const pg_result* result) const {
    throw Error(fmt::format("{}: {}", label_, first_line(refusal(result).message)));
}

void for_each_row(const pg_result* result, const std::function<void(std::span<const Value>)>& consume) {
    std::vector<Value> values(PQnfields(result));
    std::vector<std::string> scratch(values.size());
    for (int row = 0; row < PQntuples(result); ++row) {
        for (int field = 0; field < PQnfields(result); ++field) {
            const std::string_view text(PQgetvalue(result, row, field), PQgetlength(result, row, field));
            values[field] = PQgetisnull(result, row, field) != 0
                                ? Value::null()
                                : read_field(PQftype(result, field), text, scratch[field]);
        }
        consume(values);
    }
}

}  // namespace tailrace::postgres
