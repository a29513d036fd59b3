#include "connectors/table_marks.hpp"

#include "connectors/connectors.hpp"
#include "connectors/described/profile.hpp"
#include "connectors/postgres/catalog.hpp"

namespace tailrace {
namespace {

/// A query for the statements; empty where tables are not marked.
std::string unmarkings_of(const Endpoint& target) {
    constexpr const char* kPostgres = R"(
        SELECT format('COMMENT ON TABLE %s IS NULL', oid::regclass) FROM pg_class
        WHERE relkind = 'r' AND obj_description(oid, 'pg_class') = '{}' AND pg_has_role(relowner, 'USAGE')
          AND NOT EXISTS (SELECT FROM pg_class WHERE relname = 'tailrace_recovery'))";
    if (!target.dialect.empty()) return described::Profile(target).text("unmarkings");
    return target.scheme == "postgresql" ? fmt::format(kPostgres, postgres::kOurMark) : "";
}

}  // namespace

size_t remove_table_marks(const Endpoint& target) {
    const std::string query = unmarkings_of(target);
    if (query.empty()) return 0;
    const std::unique_ptr<Queries> queries = open_queries(target, Queries::Access::write);
    std::vector<std::string> statements;
    queries->run({&query, 1}, {}, [&](auto /*names*/, auto row) { statements.emplace_back(row.front().data); });
    for (const std::string& statement : statements) queries->run({&statement, 1}, {}, [](auto... /*no rows*/) {});
    return statements.size();
}

}  // namespace tailrace
