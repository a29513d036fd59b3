// Puts a driver's TCP connection under the stall watch.
//
// ODBC does not tell a connection's socket, and its own timeouts would also end a statement that is only slow. But the
// socket is one of those that the process opened during the login, and it receives something for every statement. Those
// that other threads opened meanwhile soon fail that test.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "model/endpoint.hpp"

namespace tailrace::odbc {

class Connection;

/// Options of an endpoint, with the dialect's statements of these names. The watch logs in from the endpoint alone.
inline constexpr const char* kOwnSession = "own_session";
inline constexpr const char* kSessions = "sessions";
inline constexpr const char* kEndSession = "end_session";

class Link {
public:
    /// Before the login. `handle` is the SQLHDBC, which also names the connection to a stall_watch::Waiting. `endpoint`
    /// has all of the connection's attributes, so that the watch logs in as securely.
    Link(const void* handle, Endpoint endpoint, bool wide);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    void logged_in(Connection& connection);
    /// `execute` runs a statement, and returns its SQLRETURN.
    int16_t exchange(const std::function<int16_t()>& execute);

private:
    const void* handle_;
    Endpoint endpoint_;
    bool wide_;
    /// Descriptors by inode: until the login all sockets, then those that may be the driver's, and none once it is
    /// known.
    std::map<ino_t, int> sockets_;
    int exchanges_ = 0;
    /// The server's number for it; 0 if that is not known.
    uint64_t session_ = 0;
};

}  // namespace tailrace::odbc
