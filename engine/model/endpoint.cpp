#include "model/endpoint.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>
#include <utility>
#include <vector>

#include "model/ascii.hpp"
#include "model/connection_string.hpp"
#include "model/error.hpp"
#include "model/nearest.hpp"
#include "model/scheme_options.hpp"
#include "model/take_until.hpp"

namespace tailrace {
namespace {

namespace urls = boost::urls;
constexpr size_t kNone = std::string_view::npos;

template <typename Meaning>
struct Spelling {
    std::string_view text;
    Meaning meaning;
};

constexpr auto kSchemes = std::to_array<Spelling<std::string_view>>({
    {"mysql", "mysql"},
    {"mariadb", "mysql"},
    {"postgresql", "postgresql"},
    {"postgres", "postgresql"},
    {"sqlite", "sqlite"},
    {"binlog", "binlog"},
    {"kafka", "kafka"},
    {"file", "file"},
    {"webhdfs", "webhdfs"},
    {"s3", "s3"},
    {"odbc", "odbc"},
});

constexpr auto kTlsModes = std::to_array<Spelling<Tls>>({
    {"off", Tls::off},
    {"preferred", Tls::preferred},
    {"required", Tls::required},
    {"verify_ca", Tls::verify_ca},
    {"verify", Tls::verify},
    // As libpq and the mysql client spell them.
    {"disable", Tls::off},
    {"disabled", Tls::off},
    {"allow", Tls::preferred},
    {"prefer", Tls::preferred},
    {"require", Tls::required},
    {"verify_full", Tls::verify},
    {"verify_identity", Tls::verify},
});

constexpr auto kTextOptions = std::to_array<Spelling<std::string Endpoint::*>>({
    {"user", &Endpoint::user},
    {"password", &Endpoint::password},
    {"socket", &Endpoint::socket},
    {"dialect", &Endpoint::dialect},
    {"schema", &Endpoint::schema_file},
    {"ca", &Endpoint::ca_file},
    {"cert", &Endpoint::cert_file},
    {"key", &Endpoint::key_file},
    {"ssl_ca", &Endpoint::ca_file},
    {"ssl_cert", &Endpoint::cert_file},
    {"ssl_key", &Endpoint::key_file},
    {"sslrootcert", &Endpoint::ca_file},
    {"sslcert", &Endpoint::cert_file},
    {"sslkey", &Endpoint::key_file},
});

constexpr std::array<std::string_view, 3> kTlsOptions{"tls", "sslmode", "ssl_mode"};

std::string normalised(std::string_view word) {
    std::string text = ascii::lower(word);
    std::ranges::replace(text, '-', '_');
    return text;
}

template <typename Table>
auto look_up(const Table& table, std::string_view word) {
    const auto found = std::ranges::find(table, normalised(word), &Table::value_type::text);
    return found == table.end() ? std::nullopt : std::optional(found->meaning);
}

template <typename Table>
std::vector<std::string> spellings(const Table& table) {
    std::vector<std::string> words;
    words.reserve(table.size());
    for (const auto& entry : table) words.emplace_back(entry.text);
    return words;
}

bool is_option(std::string_view word, const Parameters& parameters) {
    return is_kafka_property(word) || look_up(kTextOptions, word) ||
           std::ranges::count(kTlsOptions, normalised(word)) > 0 || parameters.values().contains(normalised(word)) ||
           std::ranges::count(scheme_options(), normalised(word)) > 0;
}

/// Decodes percent-escapes. Text with a % that starts none was not escaped by its writer, and is taken as it is.
std::string unescaped(std::string_view text) {
    const auto escaped = urls::make_pct_string_view({text.data(), text.size()});
    std::string plain = escaped ? escaped->decode() : std::string(text);
    if (plain.find('\0') != kNone) throw UsageError("a URL cannot hold a NUL character");
    return plain;
}

/// Where the user and password end. People paste passwords unescaped, so it is the last @ before the options.
size_t end_of_login(std::string_view rest, const Parameters& parameters) {
    for (size_t mark = rest.find_first_of("?&"); mark != kNone; mark = rest.find_first_of("?&", mark + 1)) {
        std::string_view after = rest.substr(mark + 1);
        const size_t query = rest.rfind('?', mark);
        if (query != kNone && after.find('=') != kNone && is_option(take_until(after, '='), parameters)) {
            const size_t end = rest.substr(0, query).rfind('@');
            // With no login before them, the options themselves may be the middle of a password.
            if (end != kNone || rest.substr(0, query).find(':') == kNone || rest.substr(0, query).find('/') != kNone) {
                return end;
            }
        }
    }
    return rest.rfind('@');
}

/// Boost.URL 1.81 cuts a name such as 10.0.0.1.example.com short, so it is not asked to split this.
void read_address(Endpoint& endpoint, std::string_view address) {
    const bool bracketed = address.starts_with('[') && address.find(']') != kNone;
    const std::string_view host = bracketed ? take_until(address, ']').substr(1) : take_until(address, ':');
    if (bracketed && address.starts_with(':')) address.remove_prefix(1);
    const auto [end, error] = std::from_chars(address.begin(), address.end(), endpoint.port);
    // What stands here may be a password whose @ was forgotten, so it is not shown.
    if (host.find_first_of("[]# \t\r\n") != kNone ||
        (!address.empty() && (end != address.end() || endpoint.port == 0))) {
        throw UsageError(
            "the URL's host or port is not valid",
            fmt::format("write {}://USER@HOST:PORT/DATABASE, with an IPv6 address in brackets", endpoint.scheme));
    }
    endpoint.host = unescaped(host);
    if (endpoint.host.starts_with('/')) endpoint.socket = std::exchange(endpoint.host, {});
    if (endpoint.host.empty()) endpoint.host = "localhost";
}

/// Reads `user:password@host:port/database`, and leaves the options in `rest`.
void read_server(Endpoint& endpoint, std::string_view& rest) {
    if (const size_t end = end_of_login(rest, endpoint.parameters); end != kNone) {
        std::string_view login = rest.substr(0, end);
        endpoint.user = unescaped(take_until(login, ':'));
        endpoint.password = unescaped(login);
        rest.remove_prefix(end + 1);
    }
    std::string_view location = take_until(rest, '?');
    read_address(endpoint, take_until(location, '/'));
    if (location.ends_with('/')) location.remove_suffix(1);
    endpoint.database = unescaped(location);
}

void read_path(Endpoint& endpoint, std::string_view& rest, bool has_slashes) {
    if (has_slashes && !rest.starts_with('/')) rest = {};
    endpoint.path = unescaped(take_until(rest, '?'));
    if (endpoint.path.empty()) {
        throw UsageError("the URL names no file",
                         fmt::format("write {0}:///absolute/path or {0}:relative/path", endpoint.scheme));
    }
}

void read_options(Endpoint& endpoint, std::string_view query) {
    bool after_password = false;
    while (!query.empty()) {
        std::string_view value = take_until(query, '&');
        if (value.empty()) continue;
        const bool has_value = value.find('=') != kNone;
        const std::string option = unescaped(take_until(value, '='));
        if (!has_value || (after_password && !is_option(option, endpoint.parameters))) {
            throw UsageError("the URL's options are not all of the form NAME=VALUE, with a known name",
                             "in a value, write & as %26");
        }
        endpoint.set(option, unescaped(value));
        after_password = after_password || normalised(option) == "password" || is_secret_option(normalised(option));
    }
}

}  // namespace

bool Endpoint::is_loopback() const {
    constexpr uint32_t kLoopbackNetwork = 127;
    in_addr four{};
    in6_addr six{};
    if (inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == kLoopbackNetwork;
    if (inet_pton(AF_INET6, host.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
    return normalised(host) == "localhost";
}

Endpoint Endpoint::parse(std::string name, std::string_view url, Parameters parameters) {
    Endpoint endpoint{.name = std::move(name), .parameters = std::move(parameters)};
    const bool has_colon = url.find(':') != kNone;
    const std::string_view scheme = take_until(url, ':');
    const bool has_slashes = url.starts_with("//");
    if (has_slashes) url.remove_prefix(2);

    // Only `tailrace conformance` has a use for this one, so it is never suggested.
    if (scheme == "conformance")
        return {.name = endpoint.name,
                .scheme = "conformance",
                .path = std::string(url),
                .parameters = endpoint.parameters};
    const auto known = look_up(kSchemes, scheme);
    if (known == "odbc") {
        read_connection_string(endpoint, url);
        return endpoint;
    }
    if (!known && has_slashes) {
        throw UsageError(fmt::format("unknown kind of URL \"{}\"", scheme), suggest(scheme, spellings(kSchemes)));
    }
    const bool is_file = known == "sqlite" || known == "binlog" || known == "file";
    if (!known || !has_colon || (!is_file && !has_slashes)) {
        throw UsageError(
            "the endpoint's address is not a URL",
            "write one such as mysql://USER@HOST/DATABASE, postgresql://USER@HOST/DATABASE or sqlite:FILE");
    }
    endpoint.scheme = *known;
    if (is_file) {
        read_path(endpoint, url, has_slashes);
    } else {
        read_server(endpoint, url);
    }
    // It names topics, and says nothing of the tables in them.
    if (endpoint.scheme == "kafka") endpoint.options["prefix"] = std::exchange(endpoint.database, {});
    read_options(endpoint, url);
    return endpoint;
}

void Endpoint::set(std::string_view option, std::string_view value) {
    if (scheme == "kafka" && is_kafka_property(option) && value.find('\0') == kNone) {
        options[std::string(option)] = value;
        return;
    }
    std::vector<std::string> names = scheme_options(scheme);
    const bool is_own = std::ranges::count(names, normalised(option)) > 0;
    if (!is_own && (!is_option(option, parameters) || is_kafka_property(option) ||
                    std::ranges::count(scheme_options(), normalised(option)) > 0)) {
        std::ranges::move(spellings(kTextOptions), std::back_inserter(names));
        names.insert(names.end(), kTlsOptions.begin(), kTlsOptions.end());
        for (const auto& [parameter, ignored] : parameters.values()) names.push_back(parameter);
        throw UsageError(fmt::format("unknown endpoint option \"{}\"", option), suggest(option, names));
    }
    if (value.find('\0') != kNone) throw UsageError(fmt::format("the {} cannot hold a NUL character", option));
    if (is_own) {
        options[normalised(option)] = value;
    } else if (const auto member = look_up(kTextOptions, option)) {
        this->*(*member) = value;
    } else if (parameters.values().contains(normalised(option))) {
        parameters.set(normalised(option), value);
    } else if (const auto mode = look_up(kTlsModes, value)) {
        chosen_tls = mode;
    } else {
        throw UsageError(fmt::format("unknown TLS mode \"{}\"", value), suggest(value, spellings(kTlsModes)));
    }
}

Tls Endpoint::tls() const {
    // As in libpq and the mysql client, an authority that is given is used.
    if (chosen_tls == Tls::required && !ca_file.empty()) return Tls::verify_ca;
    if (chosen_tls) return *chosen_tls;
    if (!ca_file.empty()) return Tls::verify;
    if (!socket.empty()) return Tls::off;
    return is_loopback() ? Tls::preferred : Tls::verify;
}

std::string Endpoint::url() const {
    if (scheme == "odbc") return "odbc:" + ConnectionString::of(*this).public_text();
    const auto escaped_path = [](const std::string& text) {
        return urls::encode(text, urls::pchars + '/' - '@' - '&');
    };
    // A folder's options say what its files are.
    std::string query;
    for (const auto& [option, value] : options) {
        if (!is_file_endpoint(*this) || is_secret_option(option)) continue;
        query += fmt::format("{}{}={}", query.empty() ? '?' : '&', option, urls::encode(value, urls::unreserved_chars));
    }
    if (!path.empty())
        return fmt::format("{}:{}{}{}", scheme, path.starts_with('/') ? "//" : "", escaped_path(path), query);

    std::string text = scheme + "://";
    if (!user.empty()) text += urls::encode(user, urls::unreserved_chars) + '@';
    text += host.find(':') == kNone ? host : '[' + host + ']';
    if (port != 0) text += fmt::format(":{}", port);
    if (scheme == "kafka") text += '/' + escaped_path(options.at("prefix"));
    if (!database.empty()) text += '/' + escaped_path(database);
    if (!socket.empty()) text += "?socket=" + escaped_path(socket);
    return text + query;
}

}  // namespace tailrace
