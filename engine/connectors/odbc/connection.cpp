#include "connectors/odbc/connection.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "connectors/odbc/link.hpp"
#include "connectors/odbc/wide_text.hpp"
#include "model/stall_watch.hpp"

namespace tailrace::odbc {
namespace {

bool is_always_transient(const std::string& state) {
    constexpr auto kStates = std::to_array<std::string_view>({"08", "40001", "40003", "40P01", "57P0", "HYT0"});
    return std::ranges::any_of(kStates, [&](std::string_view start) { return state.starts_with(start); });
}

/// Not every call that loses the connection says so in its SQLSTATE.
bool is_dead(SQLHDBC connection) {
    SQLUINTEGER state = SQL_CD_FALSE;
    return SQL_SUCCEEDED(SQLGetConnectAttr(connection, SQL_ATTR_CONNECTION_DEAD, &state, 0, nullptr)) &&
           state == SQL_CD_TRUE;
}

/// Many drivers give one SQLSTATE for every failure to connect.
bool waiting_may_help(const Diagnosis& diagnosis) {
    constexpr auto kLasting = std::to_array<std::string_view>(
        {"password", "denied", "does not exist", "Unknown database", "certificate", "SSL", "connect failed"});
    return !diagnosis.state.starts_with("28") && std::ranges::none_of(kLasting, [&](std::string_view words) {
        return diagnosis.message.find(words) != std::string::npos;
    });
}

Connection::Handle allocate(SQLSMALLINT type, SQLHANDLE parent) {
    SQLHANDLE handle = nullptr;
    if (!SQL_SUCCEEDED(SQLAllocHandle(type, parent, &handle))) throw Error("unixODBC cannot allocate a handle");
    return {handle, {type}};
}

}  // namespace

void Connection::Free::operator()(void* handle) const { SQLFreeHandle(handle_type, handle); }

Connection::Connection(const Endpoint& endpoint, Settings settings)
    : settings_(std::move(settings)),
      attributes_(ConnectionString::of(endpoint)),
      label_(endpoint.name.empty() ? endpoint.url() : endpoint.name),
      environment_(allocate(SQL_HANDLE_ENV, nullptr)) {
    for (const auto& [key, value] : settings_.defaults) {
        if (attributes_.find(key) == nullptr) attributes_.set(key, value);
    }
    SQLSetEnvAttr(environment_.get(), SQL_ATTR_ODBC_VERSION, as_pointer(SQL_OV_ODBC3), 0);
    connection_ = allocate(SQL_HANDLE_DBC, environment_.get());
    const auto patience = std::chrono::ceil<std::chrono::seconds>(endpoint.parameters.duration("connect_timeout"));
    SQLSetConnectAttr(handle(), SQL_ATTR_LOGIN_TIMEOUT, as_pointer(patience.count()), 0);

    std::string text = attributes_.text();
    Endpoint complete = endpoint;
    read_connection_string(complete, text);
    // PostgreSQL's driver sets the process's locale as it logs in, and frees what another login is reading. A login
    // that hangs must not keep all others out.
    static std::timed_mutex logins;
    std::unique_lock turn(logins, std::chrono::system_clock::now() + (std::chrono::milliseconds(patience) / 2));
    link_ = std::make_unique<Link>(handle(), std::move(complete), settings_.wide);
    std::u16string wide = widen(text);
    const SQLRETURN result =
        settings_.wide
            ? SQLDriverConnectW(handle(), nullptr, sql_text(wide), SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT)
            : SQLDriverConnect(handle(), nullptr, sql_text(text), SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT);
    turn = {};
    if (SQL_SUCCEEDED(result)) {
        link_->logged_in(*this);
        return;
    }

    const Diagnosis diagnosis = diagnose(SQL_HANDLE_DBC, handle());
    const std::string message = fmt::format("{}{}cannot connect to {}: {}", endpoint.name,
                                            endpoint.name.empty() ? "" : ": ", endpoint.url(), diagnosis.message);
    if (diagnosis.state.starts_with("IM") || diagnosis.state == "01000") {
        throw Error(message, "install the driver, and name it as `odbcinst -q -d` does, or a DSN as `odbcinst -q -s`");
    }
    if (waiting_may_help(diagnosis)) throw TransientError(message, "see that the server is up, and its address right");
    throw Error(message, "check the connection string, the user and the password");
}

Connection::~Connection() {
    const stall_watch::Waiting waiting(handle());
    SQLEndTran(SQL_HANDLE_DBC, handle(), SQL_ROLLBACK);
    SQLDisconnect(handle());
}

uint64_t Connection::execute(std::string_view sql, std::span<const Value> parameters) {
    Statement statement(*this, sql);
    statement.open(parameters);
    return statement.close();
}

void Connection::query(std::string_view sql, std::span<const Value> parameters, const RowHandler& on_row) {
    Statement statement(*this, sql);
    statement.open(parameters);
    while (statement.next()) on_row(statement.row());
}

std::string Connection::text(std::string_view sql, std::span<const Value> parameters) {
    Statement statement(*this, sql);
    statement.open(parameters);
    ByteWriter text;
    if (statement.next()) append_plain(text, statement.row().front());
    return std::string(text.view());
}

void Connection::begin() {
    const stall_watch::Waiting waiting(handle());
    check(SQLSetConnectAttr(handle(), SQL_ATTR_AUTOCOMMIT, as_pointer(SQL_AUTOCOMMIT_OFF), 0), SQL_HANDLE_DBC,
          handle());
}

void Connection::commit() { end_transaction(SQL_COMMIT); }
void Connection::roll_back() { end_transaction(SQL_ROLLBACK); }

void Connection::end_transaction(int16_t how) {
    const stall_watch::Waiting waiting(handle());
    check(SQLEndTran(SQL_HANDLE_DBC, handle(), how), SQL_HANDLE_DBC, handle());
    check(SQLSetConnectAttr(handle(), SQL_ATTR_AUTOCOMMIT, as_pointer(SQL_AUTOCOMMIT_ON), 0), SQL_HANDLE_DBC, handle());
}

std::string Connection::info(uint16_t what) const {
    std::array<char, 256> text{};
    check(SQLGetInfo(handle(), what, text.data(), text.size() - 1, nullptr), SQL_HANDLE_DBC, handle());
    return text.data();
}

void Connection::interrupt() {
    const std::scoped_lock lock(statements_mutex_);
    for (void* statement : statements_) SQLCancel(statement);
}

void Connection::check(int result, int16_t handle_type, void* handle) const {
    if (SQL_SUCCEEDED(result) || result == SQL_NO_DATA) return;
    Diagnosis diagnosis = diagnose(handle_type, handle);
    if (is_always_transient(diagnosis.state) || (settings_.is_transient && settings_.is_transient(diagnosis)) ||
        is_dead(this->handle())) {
        throw TransientError(fmt::format("{}: {}", label_, diagnosis.message));
    }
    throw Refusal(std::move(diagnosis));
}

Diagnosis Connection::diagnose(int16_t handle_type, void* handle) const {
    constexpr SQLSMALLINT kMostRecords = 8;
    constexpr SQLSMALLINT kRoom = 2048;
    Diagnosis first{.state = "HY000", .message = "the ODBC driver failed, and gave no reason"};
    for (SQLSMALLINT record = 1; record <= kMostRecords; ++record) {
        std::string state(SQL_SQLSTATE_SIZE + 1, 0);
        std::string message(kRoom, 0);
        SQLINTEGER native = 0;
        SQLSMALLINT length = 0;
        SQLRETURN result = SQL_SUCCESS;
        if (settings_.wide) {
            std::u16string wide_state(state.size(), 0);
            std::u16string wide(kRoom, 0);
            result = SQLGetDiagRecW(handle_type, handle, record, sql_text(wide_state), &native, sql_text(wide), kRoom,
                                    &length);
            narrow(wide_state, state);
            narrow(wide, message);
        } else {
            result =
                SQLGetDiagRec(handle_type, handle, record, sql_text(state), &native, sql_text(message), kRoom, &length);
        }
        if (!SQL_SUCCEEDED(result)) break;
        // Warnings may come before the error.
        const bool is_warning = state.starts_with("01") || state.starts_with("00");
        message.resize(std::min(message.size(), message.find('\0')));
        message.resize(message.find_last_not_of(" \n") + 1);
        if (record == 1 || !is_warning)
            first = {state.substr(0, SQL_SQLSTATE_SIZE), native, attributes_.scrub(message)};
        if (!is_warning) break;
    }
    return first;
}

}  // namespace tailrace::odbc
