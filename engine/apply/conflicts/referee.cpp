#include "apply/conflicts/referee.hpp"

#include "apply/bulk_catalog.hpp"
#include "apply/modes/folds.hpp"
#include "model/log.hpp"
#include "model/time_text.hpp"

namespace tailrace::apply {
namespace {

using Entry = Batch::Entry;

constexpr size_t kMostWariness = 32;
constexpr size_t kMostLogged = 4096;

constexpr const char* kLostRace = "applications keep writing a row while its conflict is being settled";

Failure lost_race() { return {.kind = Failure::Kind::wrong_count, .message = kLostRace}; }

}  // namespace

bool Referee::is_lost_race(const Failure& failure) { return failure.message == kLostRace; }

Referee::Referee(Parts parts)
    : parts_(std::move(parts)), log_(parts_.dialect, parts_.session, parts_.recovery.writer()) {}

std::vector<TargetTablePtr> Referee::definitions(const Dialect& dialect, std::span<const TargetTablePtr> tables) {
    std::vector<TargetTablePtr> own;
    if (std::ranges::any_of(tables, [](const TargetTablePtr& table) { return table->conflicts != nullptr; }))
        own.push_back(ConflictLog::definition(dialect));
    if (std::ranges::any_of(tables, [](const TargetTablePtr& table) { return tailrace::keeps_versions(*table); }))
        own.push_back(VersionLedger::definition(dialect));
    return own;
}

void Referee::join(const ConflictSetup& setup) {
    setup_ = setup;
    forget_tables();
    has_caught_up_ = false;
    if (setup.has_rules) log_.prepare(setup.has_other_lanes);
    if (setup.keeps_versions && !ledger_) ledger_.emplace(parts_.dialect, parts_.session, setup);
}

std::vector<std::string> Referee::erase() {
    if (parts_.session.describe(RecoveryTables::definitions(parts_.dialect).front()->schema.name)) return log_.erase();
    std::vector<std::string> dropped;
    for (const TargetTablePtr& table :
         {ConflictLog::definition(parts_.dialect), VersionLedger::definition(parts_.dialect)}) {
        if (!parts_.session.describe(table->schema.name)) continue;
        parts_.session.execute("DROP TABLE IF EXISTS " + parts_.dialect.table_name(table->schema.name));
        dropped.push_back("table " + table->schema.name.text());
    }
    return dropped;
}

bool Referee::concerns(Entries entries) const {
    return setup_ &&
           std::ranges::any_of(entries, [](const Entry& entry) { return RuledTable::is_ruled(*entry.table); });
}

const Referee::Ruled* Referee::find(const BoundTable& table) {
    if (!RuledTable::is_ruled(table)) return nullptr;
    const auto [place, is_new] = ruled_.try_emplace(&table, table, setup_->default_schema);
    Ruled& ruled = place->second;
    if (!is_new) return &ruled;
    const RuledTable& rules = ruled.rules;
    ruled.orders = {.guard = rules.compared(),
                    .needs_before_images = rules.needs_before_images(),
                    .locks_all = rules.has_versions(),
                    .shows_all = rules.has_versions() && !rules.is_split() && setup_->relays};
    const auto can_guard = [&](size_t column) { return parts_.session.can_guard(table, column); };
    // Not all changes to a table that foreign keys link go through a fold.
    const bool is_plain = !table.existing.linked && table.existing.references.empty() && is_written_directly(table);
    ruled.must_be_read = (!rules.compared().empty() || rules.has_versions()) &&
                         !(is_plain && std::ranges::all_of(rules.compared(), can_guard));
    has_unguarded_table_ = has_unguarded_table_ || ruled.must_be_read;
    return &ruled;
}

Referee::Care Referee::prepare(Entries entries) {
    collect_stamps(entries);
    bool must_read = wariness_ > 0;
    const Entry* oldest = nullptr;
    const Ruled* ruled = nullptr;
    for (const Entry& entry : entries) {
        if (ruled == nullptr || &ruled->rules.bound() != entry.table) ruled = find(*entry.table);
        if (ruled == nullptr) continue;
        must_read = must_read || ruled->must_be_read;
        if (ruled->rules.has_versions() && (oldest == nullptr || entry.transaction->time < oldest->transaction->time))
            oldest = &entry;
    }
    if (oldest == nullptr) return must_read ? Care::read_first : Care::guarded;

    parts_.open_transaction();
    ledger_->take_turn();
    if (oldest->transaction->time <= ledger_->pruned()) {
        const std::string position(oldest->transaction->position);
        throw TransactionError(
            fmt::format(
                "a change to {} of {} is older than version_retention, and the target has forgotten whether its "
                "rows were written later\nat {}; nothing of this transaction was applied",
                oldest->table->definition->source.text(), time_text(oldest->transaction->time),
                parts_.history.describe(position)),
            "raise version_retention above the longest outage, and copy the tables again", position);
    }
    ledger_->reach_back(std::exchange(decisions_.needs_all_versions, false) ? 0 : oldest->transaction->time);
    // Within an attempt nothing can be saved, so a long backlog of the target's log is read here.
    listen(std::exchange(has_caught_up_, true) ? Witness::Reach::at_hand : Witness::Reach::now, true);
    const auto is_stale = [&](const auto& stamp) { return ledger_->is_stale(stamp.first, stamp.second); };
    return must_read || std::ranges::any_of(stamps_, is_stale) ? Care::read_first : Care::guarded;
}

void Referee::collect_stamps(Entries entries) {
    stamps_.clear();
    RowChange change;
    for (const Entry& entry : ledger_ ? entries : Entries()) {
        const Ruled* ruled = entry.kind == Entry::Kind::change ? find(*entry.table) : nullptr;
        if (ruled == nullptr || !ruled->rules.has_versions()) continue;
        if (!change.read(*entry.table, Batch::change(entry), parts_.session)) {
            // The attempt will find that again.
            parts_.session.finish();
            continue;
        }
        ids_.clear();
        ruled->rules.add_stamped(entry.op, change.before, change.after, ids_);
        for (const RowId id : ids_) stamps_.emplace_back(id, Version{entry.transaction->time, entry.transaction->site});
    }
}

void Referee::send(Entries entries, Care care, LinkedOrder order) {
    care_ = care;
    decisions_ = {};
    overruled_ = nullptr;
    has_sql_failed_ = false;
    must_catch_up_ = care == Care::guarded && !stamps_.empty();
    if (care != Care::guarded) return send_resolved(entries, order);
    send_plan(parts_.dialect, parts_.session, parts_.tables, parts_.batch, entries, order,
              [&](const BoundTable& table) {
                  const Ruled* ruled = find(table);
                  return ruled != nullptr ? ruled->orders : FoldOrders();
              });
}

void Referee::send_resolved(Entries entries, LinkedOrder order) {
    const auto rules_of = [&](const BoundTable& table) {
        const Ruled* ruled = find(table);
        return ruled != nullptr ? &ruled->rules : nullptr;
    };
    const auto unguarded = [&](const BoundTable& table) {
        const Ruled* ruled = find(table);
        return ruled != nullptr ? FoldOrders{.locks_all = ruled->orders.locks_all, .shows_all = ruled->orders.shows_all}
                                : FoldOrders();
    };
    Session& session = parts_.session;
    Judge judge({parts_.dialect, parts_.history, *setup_, ledger_ ? &*ledger_ : nullptr}, decisions_);
    while (!entries.empty() && !session.failed()) {
        Resolver resolver({session, parts_.tables, parts_.batch, judge, decisions_, rules_of,
                           [this] { listen(Witness::Reach::now, false); }, care_ == Care::thorough});
        entries = entries.subspan(resolver.resolve(entries));
        must_catch_up_ = must_catch_up_ || resolver.has_missed_rows();
        overruled_ = resolver.overruled();
        const Batch& resolved = resolver.resolved();
        send_plan(parts_.dialect, session, parts_.tables, resolved, resolved.entries(), order, unguarded);
        if (decisions_.statements.empty() || !session.settle()) continue;
        for (const std::string& sql : std::exchange(decisions_.statements, {})) session.queue(sql);
        has_sql_failed_ = !session.settle();
    }
    log_.add(decisions_.records);
}

std::optional<Failure> Referee::conclude(std::optional<Failure> failure) {
    if (failure && has_sql_failed_)
        failure = {Failure::Kind::refused, failure->message, "mend the SQL of the conflict rule"};
    if (!failure && decisions_.needs_all_versions) failure = lost_race();
    if (!failure && must_catch_up_) {
        listen(Witness::Reach::now, false);
        const auto is_stale = [&](const auto& claim) { return ledger_->is_stale(claim.first, claim.second); };
        if (std::ranges::any_of(care_ == Care::guarded ? stamps_ : decisions_.claims, is_stale)) failure = lost_race();
    }
    if (care_ == Care::guarded) {
        wariness_ = failure ? next_wariness_ : 0;
        next_wariness_ = failure ? std::min(2 * next_wariness_, kMostWariness) : 1;
    }
    if (failure) return failure;

    if (wariness_ > 0 && decisions_.records.empty()) --wariness_;
    for (const auto& [id, version] : std::exchange(stamps_, {})) ledger_->note(id, version);
    for (const TableName& table : decisions_.tables) ++settled_[table];
    std::ranges::move(decisions_.warnings, std::back_inserter(warnings_));
    return std::nullopt;
}

void Referee::hear_witness(bool is_caught_up) {
    if (!ledger_) return;
    parts_.open_transaction();
    ledger_->take_turn();
    ledger_->expect_none(is_caught_up);
    listen(Witness::Reach::at_hand, true);
}

void Referee::listen(Witness::Reach reach, bool may_save) {
    const auto save = [&] {
        if (may_save && ledger_->save(false)) finish_or_throw(parts_.session, "cannot write to tailrace_versions");
    };
    if (logged_.size() > kMostLogged) logged_.clear();
    setup_->witness->tell(reach, [&](const LocalWrite& write) {
        note_local(write);
        save();
    });
    save();
}

const Referee::Logged& Referee::logged_for(const LocalWrite& write) {
    const auto [place, is_new] = logged_.try_emplace({write.table, write.logged});
    Logged& logged = place->second;
    if (is_new) logged.table = bind_table(parts_.dialect, parts_.session, write.table);
    if (!is_new || !logged.table) return logged;
    for (const ExistingColumn& column : logged.table->columns)
        logged.places.push_back(write.logged->find_column(column.name));
    if (std::ranges::all_of(logged.table->key(), [&](size_t column) { return logged.places[column].has_value(); }))
        logged.rules.emplace(*logged.table, setup_->default_schema);
    return logged;
}

void Referee::note_local(const LocalWrite& write) {
    const Logged& logged = logged_for(write);
    if (!logged.rules) return;
    auto& [given, before, after] = rows_;
    const auto arrange = [&, &given = given](RowView encoded, Row& row) {
        read_row(encoded, given);
        row.clear();
        for (size_t column = 0; !given.empty() && column < logged.places.size(); ++column)
            row.push_back(logged.places[column] ? given[*logged.places[column]] : Value::absent());
    };
    arrange(write.change.before, before);
    arrange(write.change.after, after);
    for (size_t column = 0; column < std::min(before.size(), after.size()); ++column) {
        if (!after[column].known()) after[column] = before[column];
    }
    if (!knows(before.empty() ? after : before, logged.table->key())) return;
    ids_.clear();
    logged.rules->add_stamped(write.change.op, before, after, ids_);
    for (const RowId id : ids_) ledger_->note(id, {write.time, setup_->target_site});
}

bool Referee::has_work_before_commit() {
    if (setup_ && !ledger_) records_ = setup_->witness->take_records();
    return ledger_ || !records_.empty();
}

void Referee::before_commit() {
    if (!setup_) return;
    if (ledger_) ledger_->end_turn();
    auto records = setup_->witness->take_records();
    records.merge(std::exchange(records_, {}));
    for (const auto& [key, state] : records) parts_.recovery.save_record(key, {}, state);
}

void Referee::after_commit() {
    if (!setup_) return;
    for (const std::string& warning : std::exchange(warnings_, {}))
        log::warning("{}: {}", parts_.recovery.writer().replication, warning);
    setup_->witness->committed(std::exchange(settled_, {}));
}

}  // namespace tailrace::apply
