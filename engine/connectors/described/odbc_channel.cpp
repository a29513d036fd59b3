#include <sqlext.h>

#include <unordered_map>

#include "connectors/described/channel.hpp"
#include "connectors/odbc/link.hpp"

namespace tailrace::described {
namespace {

class OdbcChannel final : public Channel {
public:
    OdbcChannel(const Endpoint& endpoint, odbc::Settings settings) : connection_(endpoint, std::move(settings)) {}

    uint64_t run(const Request& request) override {
        if (request.types.empty()) {
            // A prepared statement may keep the shape that its table had.
            const auto says = [&](const char* verb) { return request.sql.find(verb) != std::string_view::npos; };
            if (says("ALTER ") || says("DROP ")) prepared_.clear();
            odbc::Statement statement(connection_, request.sql);
            return read(statement, request, {});
        }
        odbc::Statement& statement = prepared(request.sql);
        try {
            if (!request.on_row) return statement.execute_rows(request.values, request.types);
            return for_each_run(request, [&](std::span<const Value> row) { return read(statement, request, row); });
        } catch (...) {
            // Drivers differ on the state that a failure leaves a statement in.
            prepared_.erase(std::string(request.sql));
            throw;
        }
    }

    void begin() override { connection_.begin(); }
    void commit() override { connection_.commit(); }
    void roll_back() override { connection_.roll_back(); }
    void interrupt() override { connection_.interrupt(); }

    odbc::Connection* odbc_connection() override { return &connection_; }
    std::string server() override {
        return fmt::format("{} {} through {} {}", connection_.info(SQL_DBMS_NAME), connection_.info(SQL_DBMS_VER),
                           connection_.info(SQL_DRIVER_NAME), connection_.info(SQL_DRIVER_VER));
    }

private:
    odbc::Statement& prepared(std::string_view sql) {
        // Servers limit a session's open cursors.
        constexpr size_t kMostPrepared = 40;
        std::string key(sql);
        if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
        if (prepared_.size() >= kMostPrepared) prepared_.clear();
        const std::string text = with_parameters(sql, [](size_t) { return "?"; });
        return prepared_.try_emplace(std::move(key), connection_, text, true).first->second;
    }

    static uint64_t read(odbc::Statement& statement, const Request& request, std::span<const Value> row) {
        statement.open(row, request.types);
        if (request.names != nullptr) {
            for (const odbc::Field& column : statement.columns()) request.names->push_back(column.name);
        }
        while (request.on_row && statement.next()) request.on_row(statement.row());
        return statement.close();
    }

    odbc::Connection connection_;
    std::unordered_map<std::string, odbc::Statement> prepared_;
};

}  // namespace

odbc::Settings settings_for(const Endpoint& endpoint, const ProfilePtr& profile, Access access) {
    odbc::Settings settings{
        .wide = profile->flag("wide"),
        .block_fetch = profile->flag("block_fetch"),
        .parameter_arrays = profile->flag("parameter_arrays"),
        .is_transient = [profile](const odbc::Diagnosis& diagnosis) { return profile->is("transient", diagnosis); }};
    const auto add = [&](const char* option) {
        const std::vector<std::string> words = profile->list(option);
        for (size_t key = 0; key + 1 < words.size(); key += 2)
            settings.defaults.emplace_back(words[key], words[key + 1]);
    };
    // A DSN has its own say on TLS, which we cannot see, unless the endpoint asks for it.
    if ((!endpoint.host.empty() || endpoint.chosen_tls) && endpoint.tls() >= Tls::required) add("secure_attributes");
    if (access == Access::read) add("reader_attributes");
    add("attributes");
    return settings;
}

std::unique_ptr<Channel> open_odbc_channel(const Endpoint& endpoint, const ProfilePtr& profile, Access access) {
    Endpoint watched = endpoint;
    for (const char* name : {odbc::kOwnSession, odbc::kSessions, odbc::kEndSession})
        watched.options[name] = profile->text(name);
    return std::make_unique<OdbcChannel>(watched, settings_for(endpoint, profile, access));
}

}  // namespace tailrace::described
