#include "apply/conflicts/version_ledger.hpp"

#include "apply/modes/mode_sql.hpp"
#include "apply/modes/rows.hpp"
#include "apply/own_tables.hpp"
#include "apply/recovery_tables.hpp"
#include "model/time_text.hpp"

namespace tailrace::apply {
namespace {

using namespace std::chrono_literals;
using Verb = Statement::Verb;

enum : uint8_t { kSequence, kSite, kVersions };

/// A RowId and a time.
constexpr size_t kVersionSize = 24;
constexpr size_t kBatchBytes = 8192 * kVersionSize;
/// A source's times go back and forth a little, and each step back past the horizon reads the table again.
constexpr std::chrono::microseconds kSlack = 1min;

}  // namespace

TargetTablePtr VersionLedger::definition(const Dialect& dialect) {
    return own_table({dialect.traits().own_schema, "tailrace_versions"}, 1,
                     {own_number("batch"), own_text("site", 200),
                      Column{.name = "versions", .type = {.kind = TypeKind::binary}, .nullable = false}});
}

VersionLedger::VersionLedger(const Dialect& dialect, Session& session, const ConflictSetup& setup)
    : dialect_(dialect),
      session_(session),
      table_(provide_own_table(dialect, session, definition(dialect))),
      retention_(setup.version_retention),
      index_(setup.spill_folder) {
    bool has_lock = false;
    session.query(dialect.any_row(table_->sql_name), [&](Values) { has_lock = true; });
    if (has_lock) return;
    session.queue(dialect.traits().begin);
    session.start({.table = table_.get(), .verb = Verb::insert, .columns = table_->all});
    session.add({}, std::array{Value::integer(0), Value::text("0"), Value::bytes("lock")});
    // Another writer may have been quicker.
    session.execute(session.finish() ? "ROLLBACK" : "COMMIT");
}

void VersionLedger::take_turn() {
    if (std::exchange(has_turn_, true)) return;
    session_.start({.table = table_.get(),
                    .verb = Verb::select,
                    .match = {kSequence},
                    .columns = {kSite},
                    .consume = [this](Values row) { pruned_ = whole_number(row[0]); },
                    .locks = true});
    session_.add(std::array{Value::integer(0)}, {});
    finish_or_throw(session_, "cannot lock row 0 of the target's tailrace_versions");
    if (sequence_) {
        load(*sequence_ + 1);
    } else {
        sequence_ = last_sequence(">= 0");
    }
    sequence_ = std::max(*sequence_, pruned_);
}

void VersionLedger::reach_back(int64_t time) {
    needed_from_ = std::max<int64_t>(time - kSlack.count(), 1);
    oldest_to_come_ = time;
    if (std::max<int64_t>(time, 1) >= horizon_) return;
    save(true);
    finish_or_throw(session_, "cannot write to the target's tailrace_versions");
    load(horizon_ = needed_from_);
}

void VersionLedger::expect_none(bool is_sure) {
    needed_from_ = microseconds_now() - kSlack.count();
    oldest_to_come_ = is_sure ? microseconds_now() : 0;
}

void VersionLedger::load(int64_t first_sequence) {
    const auto name = [&](size_t column, size_t) { return dialect_.quote(table_->columns[column].name); };
    const std::string sql = fmt::format("SELECT {} FROM {} WHERE {} >= {}", join_columns(table_->all, ", ", name),
                                        table_->sql_name, name(kSequence, 0), first_sequence);
    session_.query(sql, [&](Values row) {
        sequence_ = std::max(sequence_.value_or(0), whole_number(row[kSequence]));
        const size_t site = site_number(row[kSite].data);
        for (ByteReader versions(row[kVersions].data); !versions.empty();) {
            const RowId id{versions.uint_le<8>(), versions.uint_le<8>()};
            raise(id, static_cast<int64_t>(versions.uint_le<8>()), site);
        }
    });
}

int64_t VersionLedger::last_sequence(const std::string& condition) {
    int64_t last = 0;
    session_.query(fmt::format("SELECT MAX({0}) FROM {1} WHERE {0} {2}",
                               dialect_.quote(table_->columns[kSequence].name), table_->sql_name, condition),
                   [&](Values row) { last = whole_number(row[0]); });
    return last;
}

size_t VersionLedger::site_number(std::string_view site) {
    const auto number = static_cast<size_t>(std::ranges::find(sites_, site, &Site::name) - sites_.begin());
    if (number == sites_.size()) sites_.push_back({std::string(site)});
    return number;
}

bool VersionLedger::is_stale(RowId id, Version version) const {
    const VersionIndex::Slot& slot = index_.find(id);
    return slot.time != 0 && sites_[slot.site].name != version.site &&
           Version{slot.time, sites_[slot.site].name} > version;
}

void VersionLedger::raise(RowId id, int64_t time, size_t site) {
    if (index_.is_full()) {
        index_.make_room(needed_from_);
        horizon_ = std::max(horizon_, needed_from_);
    }
    const VersionIndex::Slot& slot = index_.find(id);
    if (slot.time == 0 || Version{slot.time, sites_[slot.site].name} < Version{time, sites_[site].name})
        index_.put({id, time, site});
}

void VersionLedger::note(RowId id, Version version) {
    const size_t site = site_number(version.site);
    const int64_t time = std::max<int64_t>(version.time, 1);
    raise(id, time, site);
    for (const uint64_t field : {id.high, id.low, static_cast<uint64_t>(time)}) sites_[site].unsaved.uint_le<8>(field);
}

bool VersionLedger::save(bool all) {
    bool has_saved = false;
    for (Site& site : sites_) {
        if (!all && site.unsaved.size() < kBatchBytes) continue;
        for (ByteReader rest(site.unsaved.view()); !rest.empty();) {
            const std::string_view batch = rest.bytes(std::min(rest.remaining(), kBatchBytes));
            int64_t sequence = sequence_.value_or(0) + 1;
            for (ByteReader versions(batch); !versions.empty();) {
                versions.skip(sizeof(RowId));
                sequence = std::max(sequence, static_cast<int64_t>(versions.uint_le<8>()));
            }
            sequence_ = sequence;
            has_saved = true;
            session_.start({.table = table_.get(), .verb = Verb::insert, .columns = table_->all});
            session_.add({}, std::array{Value::integer(sequence), Value::text(site.name), Value::bytes(batch)});
        }
        site.unsaved.clear();
    }
    return has_saved;
}

void VersionLedger::end_turn() {
    if (!std::exchange(has_turn_, false)) return;
    if (oldest_to_come_ > 0 && std::chrono::steady_clock::now() >= next_pruning_) prune();
    oldest_to_come_ = 0;
    save(true);
}

/// The period is counted back from the changes at hand, so a writer that is behind keeps what it will need.
void VersionLedger::prune() {
    next_pruning_ = std::chrono::steady_clock::now() + std::min<std::chrono::microseconds>(retention_ / 4, kSlack);
    const int64_t cutoff = std::min(oldest_to_come_, microseconds_now()) - retention_.count();
    const int64_t last = last_sequence(fmt::format("< {}", cutoff));
    if (last == 0) return;
    session_.queue(fmt::format("DELETE FROM {0} WHERE {1} > 0 AND {1} <= {2}", table_->sql_name,
                               dialect_.quote(table_->columns[kSequence].name), last));
    const std::string text = std::to_string(pruned_ = last);
    const std::array row{Value::integer(0), Value::text(text), Value::absent()};
    session_.start({.table = table_.get(), .verb = Verb::update, .match = {kSequence}, .columns = {kSite}});
    session_.add(row, row);
}

}  // namespace tailrace::apply
