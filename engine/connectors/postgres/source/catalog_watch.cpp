#include "connectors/postgres/source/catalog_watch.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "connectors/postgres/source/table_difference.hpp"
#include "model/definition.hpp"

namespace tailrace::postgres {
namespace {

// Any DDL that matters makes a new version of one of these rows, or removes one. Reading them takes no lock on a table.
constexpr const char* kSignature = R"(
    SELECT count(*) || ' ' || sum(xmin::text::int8) FROM (
        SELECT xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
        UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = ANY ($1::oid[])
        UNION ALL SELECT xmin FROM pg_attribute
            WHERE attrelid = ANY (ARRAY(SELECT oid FROM pg_class WHERE relkind = 'c'))
        UNION ALL SELECT xmin FROM pg_attrdef WHERE adrelid = ANY ($1::oid[])
        UNION ALL SELECT xmin FROM pg_index WHERE indrelid = ANY ($1::oid[])
        UNION ALL SELECT xmin FROM pg_constraint WHERE conrelid = ANY ($1::oid[])
        UNION ALL SELECT xmin FROM pg_enum UNION ALL SELECT xmin FROM pg_namespace
            UNION ALL SELECT xmin FROM pg_inherits
        UNION ALL SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel
        UNION ALL SELECT xmin FROM pg_depend WHERE classid = to_regclass('pg_publication_namespace')
        UNION ALL SELECT xmin FROM pg_event_trigger) versions)";

std::vector<uint32_t> oids_of(std::span<const TablePtr> tables) {
    std::vector<uint32_t> oids;
    for (const TablePtr& table : tables) oids.push_back(table->relations.front());
    return oids;
}

std::optional<Description> read_claim(uint32_t oid, std::string_view json) {
    try {
        Description description = parse_description(json);
        if (description.table->relations.front() == oid) return description;
    } catch (const std::exception&) {
        // It is not one of ours.
    }
    return std::nullopt;
}

/// A target runs a definition's types and expressions as SQL, so each must be one that the server has printed. A
/// default that is not is left out. Null for anything else that is not.
TablePtr borne_out(Connection& connection, const TableSchema& claimed, const TablePtr& known, const TablePtr& today) {
    TableSchema table = today ? with_types_of(claimed, *today) : claimed;
    for (Column& column : table.columns) {
        const auto is_witnessed = [&](auto field) {
            return std::ranges::any_of(std::array{known, today}, [&](const TablePtr& witness) {
                return witness && std::ranges::count(witness->columns, column.*field, field) > 0;
            });
        };
        const auto is_built_in = [&](const ColumnType& type) {
            const std::vector identity{std::to_string(type.native_id >> 32),
                                       std::to_string(static_cast<int32_t>(type.native_id))};
            return type.user_types.empty() && type.native == connection.value("SELECT format_type($1, $2)", identity);
        };
        if (!is_witnessed(&Column::type) && !is_built_in(column.type)) return nullptr;
        if (column.default_value.kind != ColumnDefault::Kind::expression || is_witnessed(&Column::default_value))
            continue;
        if (column.unlogged) return nullptr;
        column.default_value = {};
    }
    return std::make_shared<const TableSchema>(std::move(table));
}

}  // namespace

CatalogWatch::CatalogWatch(Server& server, Publication& publication, FollowedTables& tables, bool tends)
    : server_(server), publication_(publication), tables_(tables), tends_(tends) {
    tables.publication = publication.name();
}

void CatalogWatch::look() {
    if (sighting_) return;
    Connection& connection = server_.connection();
    const std::vector<TablePtr> followed = tables_.current();
    const std::string oids = array_text(oids_of(followed));
    const std::string signature = connection.value(kSignature, {oids}) + oids;
    if (signature == signature_) return;

    // Describing a table waits for whoever is altering it, and the stream must not.
    connection.query("SET lock_timeout = '200ms'");
    try {
        tables_.hears_trigger = publication_.carries_schema_changes();
        std::vector<TablePtr> all = tables_.coming();
        all.insert(all.end(), followed.begin(), followed.end());
        publication_.require(all);
        if (tends_) publication_.keep_members_writable();
        compare(followed);
        signature_ = signature;
    } catch (const TransientError&) {
        if (PQstatus(connection.handle()) != CONNECTION_OK) throw;
    }
    connection.query("SET lock_timeout = 0");
}

void CatalogWatch::compare(const std::vector<TablePtr>& followed) {
    Connection& connection = server_.connection();
    const std::vector<uint32_t> oids = oids_of(followed);
    std::map<uint32_t, TablePtr> found = read_tables(connection, oids);
    std::map<uint32_t, TableName> names = read_table_names(connection);

    Sighting sighting;
    for (const TablePtr& table : followed) {
        const TablePtr& today = found[table->relations.front()];
        if (!today || *today != *table) sighting.changed.emplace_back(table, today);
    }
    // At first, only a table that is younger than all of ours can have been missed by whoever chose them.
    const uint32_t youngest = oids.empty() ? 0 : std::ranges::max(oids);
    for (const auto& [oid, name] : names) {
        const bool is_new = names_ ? !names_->contains(oid) || names_->at(oid) != name : oid > youngest;
        if (is_new && !found.contains(oid)) sighting.appeared[oid] = name;
    }
    names_ = std::move(names);
    if (sighting.changed.empty() && sighting.appeared.empty()) return;
    // The report needs a position of its own, and the stream may be at the log's end already. This logs a commit.
    connection.query("SELECT txid_current()");
    sighting.lsn = server_.now().lsn;
    sighting_ = std::move(sighting);
}

bool CatalogWatch::is_due(Lsn lsn, bool at_end) const {
    if (!sighting_) return false;
    return lsn >= sighting_->lsn || (at_end && !sighting_->changed.empty());
}

void CatalogWatch::report(Lsn lsn) {
    const Sighting sighting = std::exchange(sighting_, std::nullopt).value_or(Sighting());
    const bool is_early = lsn < sighting.lsn;
    for (const auto& [known, found] : sighting.changed) {
        // All that the stream has brought so far is older than what was found.
        const TablePtr table = is_early ? tables_.table_of(known->relations.front()) : known;
        if (!table || (found && *found == *table)) continue;
        const bool is_unlogged = found && (tables_.hides_rewrite(*table, *found) || same_but_for_stamp(*table, *found));
        if (!is_early || !tables_.hears_trigger || is_unlogged) tables_.reconcile(table, found);
    }
    if (is_early && tables_.hears_trigger) return;
    for (const auto& [oid, name] : sighting.appeared) tables_.report_new(oid, name);
    // A table that the trigger has changed meanwhile was passed over.
    if (!sighting.changed.empty()) signature_.clear();
}

void CatalogWatch::report_labels(Lsn commit) {
    if (tables_.hears_trigger || commit < labels_known_to_ || !tables_.has_enumerations()) return;
    Connection& connection = server_.connection();
    // A label is visible before a row can hold it, so the place is read first.
    labels_known_to_ = parse_lsn(connection.value("SELECT pg_current_wal_lsn()")).value_or(0);
    std::vector<TablePtr> users = tables_.current();
    std::erase_if(users, [](const TablePtr& table) { return !uses_enumerations(*table); });
    const std::vector<uint32_t> oids = oids_of(users);
    const std::string signature =
        connection.value("SELECT count(*) || ' ' || sum(xmin::text::int8) FROM pg_enum") + array_text(oids);
    if (std::exchange(labels_signature_, signature) == signature) return;
    for (const auto& [oid, table] : read_tables(connection, oids)) tables_.add_labels(table);
}

void CatalogWatch::take_claim(std::string_view content, Lsn commit) {
    SchemaEvent event{.statement = "(a schema change that was replicated to the source)"};
    const auto [end, error] = std::from_chars(content.begin(), content.end(), event.relation);
    // With the trigger we write none. What is passed over here is found like any other change that the log lacks.
    if (tables_.hears_trigger || error != std::errc()) return;
    const TablePtr known = tables_.table_of(event.relation);
    const auto today = [&] { return read_tables(server_.connection(), {&event.relation, 1})[event.relation]; };
    if (end == content.end()) {
        event.kind = SchemaEvent::Kind::dropped;
        if (known && !today()) tables_.take_event(event);
        return;
    }
    std::optional<Description> claim = read_claim(event.relation, {end, content.end()});
    if (claim && known && *claim->table != *known)
        claim->table = borne_out(server_.connection(), *claim->table, known, today());
    if (!claim || !claim->table) return;
    // A transaction's first claim is from before it alters the table, so a rewrite that this one shows is not ours.
    Lsn& claimed_in = claimed_in_[event.relation];
    if (tables_.take_description(std::move(*claim), event, claimed_in == commit)) claimed_in = commit;
}

uint32_t CatalogWatch::root_of(uint32_t relation) {
    if (tables_.hears_trigger) return 0;
    return std::stoul(
        server_.connection().value("SELECT coalesce(pg_partition_root($1::oid)::oid, 0)", {std::to_string(relation)}));
}

}  // namespace tailrace::postgres
