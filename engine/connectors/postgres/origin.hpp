// How a transaction of ours shows its origin in PostgreSQL's log, with no privilege and no table: it starts with a
// logical message that holds the mark. Where the event trigger is missing, our DDL is also followed by messages that
// say what the trigger would have, so that whoever reads this database need not give those tables up.
#pragma once

#include "connectors/postgres/connection.hpp"
#include "model/origin.hpp"
#include "model/site.hpp"

namespace tailrace::postgres {

/// pgoutput passes messages on from this version.
inline constexpr int kSendsMessages = 140000;
inline constexpr std::string_view kMarkPrefix = "tailrace";
/// Its content is a relation's oid, then a space and its description unless it is gone.
inline constexpr std::string_view kDefinitionPrefix = "tailrace_ddl";

SiteFacts read_site_facts(Connection& connection);
std::string mark_statement(const OriginMark& mark);
/// To follow DDL in its transaction.
const std::string& describe_changed_statement();
/// To precede `sql` in its transaction, if that alters a table: it tells our rewrite of the rows from an earlier one.
std::optional<std::string> describe_before(std::string_view sql);
/// Any user can send a message, so they count only in a database that we write.
bool heeds_messages(Connection& connection);

}  // namespace tailrace::postgres
