// What a Target does "at once", such as making or emptying a table, joins the open transaction here. A commit always
// follows, so a truncation is seen only together with the record that explains it.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <unordered_set>

#include "connectors/feed/entries.hpp"
#include "model/paced_target.hpp"
#include "model/shared_target.hpp"
#include "model/time_text.hpp"

namespace tailrace::feed {
namespace {

using Level = Finding::Level;

/// What the table asks of a target that only a database can do.
std::vector<Finding> refusals(const TargetTable& table) {
    std::vector<Finding> findings;
    const std::string name = table.source.text();
    for (const ForeignKey& key : table.schema.foreign_keys) {
        if (!key.cascades()) continue;
        findings.push_back(
            {Level::problem,
             fmt::format("the source does not log what foreign key {} does to {}, and a feed has no rows to do it to",
                         key.name, name),
             "accept that the feed lacks those changes, with this line in the replication or the table:  cascade "
             "ignore\n"
             "or send the whole table again after each cascade:  cascade resync"});
    }
    for (const auto& expression : table.expressions) {
        findings.push_back({Level::problem,
                            fmt::format("a feed cannot evaluate the -target-sql of {}.{}", name,
                                        table.schema.columns[expression.column].name),
                            "use -sql, which Tailrace evaluates itself"});
    }
    for (const Column& column : table.schema.columns) {
        if (!column.unlogged) continue;
        findings.push_back(
            {Level::problem,
             fmt::format("{}.{} is generated, so the log does not have it, and a feed cannot compute it", name,
                         column.name),
             fmt::format("in the table, leave it out with `omit {0}`, or compute it with `column {0}`", column.name)});
    }
    return findings;
}

/// What a target and its loaders have in common.
struct Shared {
    std::unique_ptr<Outlet> outlet;
    std::mutex mutex;
    /// As committed, once the lock is ours.
    Ledger ledger;
    /// Already in `ledger`, and saved by the next commit, whoever makes it.
    LedgerUpdates unsaved;
    /// A commit failed, so `ledger` may or may not be what the feed has.
    bool in_doubt = false;
};

/// A channel, with the ledger's updates that are to be committed with its changes.
class Transaction {
public:
    Transaction(Shared& shared, Outlet::Use use) : shared_(shared), channel_(shared.outlet->open_channel(use)) {}

    [[nodiscard]] Channel& channel() const { return *channel_; }

    std::optional<std::string> get(const std::string& name) {
        if (const auto found = updates_.find(name); found != updates_.end()) return found->second;
        const std::scoped_lock lock(shared_.mutex);
        const auto found = shared_.ledger.find(name);
        return found == shared_.ledger.end() ? std::nullopt : std::optional(found->second);
    }
    void set(const std::string& name, std::optional<std::string> text) {
        if (get(name) != text) updates_[name] = std::move(text);
    }
    void remove_all(const std::string& prefix) {
        const std::scoped_lock lock(shared_.mutex);
        const Ledger& ledger = shared_.ledger;
        for (auto entry = ledger.lower_bound(prefix); entry != ledger.end() && entry->first.starts_with(prefix);
             ++entry)
            updates_[entry->first] = std::nullopt;
    }

    Presence presence(const TableName& table) {
        if (get(rows_entry(table))) return Presence::has_rows;
        return get(table_entry(table)) ? Presence::empty : Presence::missing;
    }
    void define(const TargetTable& table) {
        throw_problems(refusals(table));
        set(table_entry(table.schema.name), table_text(table));
    }
    void provide(const TargetTable& table, const TableProvider::Claim& claim) {
        const Presence before = presence(table.schema.name);
        const TableProvider::Record record = claim(before);
        throw_problems(refusals(table));
        // Another channel may commit rows of the table before this one does.
        if (!record.state.empty()) share(record_entry(record.key), record_text(table.schema.name, record.state));
        if (before == Presence::missing) share(table_entry(table.schema.name), table_text(table));
    }

    void begin(const Begin& begin) {
        has_begun_ = true;
        channel_->begin(begin);
    }
    /// For what no source transaction caused.
    void begin_own() {
        if (!has_begun_) begin({.position = get(kPositionEntry).value_or(""), .time = microseconds_now()});
    }
    void change(const TargetTablePtr& table, const Change& change) {
        if (table != last_written_) {
            last_written_ = table;
            if (written_.insert(table).second) set(rows_entry(table->schema.name), "1");
        }
        channel_->change(table, change);
    }
    void truncate(const TargetTablePtr& table) {
        begin_own();
        channel_->truncate(table);
        set(rows_entry(table->schema.name), std::nullopt);
        forget_written();
    }

    void commit() {
        if (!has_begun_ && updates_.empty()) return;
        channel_->prepare();
        const std::scoped_lock lock(shared_.mutex);
        if (shared_.in_doubt) throw TransientError("an earlier commit to the feed failed");
        shared_.in_doubt = true;
        updates_.merge(std::exchange(shared_.unsaved, {}));
        apply_updates(updates_, shared_.ledger);
        channel_->commit(updates_, shared_.ledger);
        shared_.in_doubt = has_begun_ = false;
        updates_.clear();
        forget_written();
    }

private:
    void share(const std::string& name, const std::string& text) {
        const std::scoped_lock lock(shared_.mutex);
        updates_.erase(name);
        shared_.unsaved[name] = shared_.ledger[name] = text;
    }

    void forget_written() {
        written_.clear();
        last_written_ = nullptr;
    }

    Shared& shared_;
    std::unique_ptr<Channel> channel_;
    LedgerUpdates updates_;
    bool has_begun_ = false;
    /// The tables whose `rows_entry` is known to be there.
    std::unordered_set<TargetTablePtr> written_;
    TargetTablePtr last_written_;
};

class FeedLoader final : public Loader {
public:
    explicit FeedLoader(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

    void begin(const std::string& record_key, size_t range, const Position& point) override {
        const std::string entry = range_entries(record_key) + std::to_string(range);
        if (open().get(entry)) throw TransientError(fmt::format("range {} of {} is already copied", range, record_key));
        open().set(entry, point);
        open().channel().begin_range(record_key, range);
        open().begin({.position = point, .time = microseconds_now()});
    }
    void add(const TargetTablePtr& table, RowView row) override { open().change(table, {.after = row}); }
    void provide_table(const TargetTable& table, const Claim& claim) override { open().provide(table, claim); }
    void commit() override { open().commit(); }
    void build_indexes(const TargetTable& /*table*/, Indexes /*which*/) override {}

private:
    Transaction& open() { return open_ ? *open_ : open_.emplace(*shared_, Outlet::Use::copy); }

    std::shared_ptr<Shared> shared_;
    std::optional<Transaction> open_;
};

class FeedTarget final : public Target, public PacedTarget, public InheritingTarget, private SchemaEditor {
public:
    explicit FeedTarget(std::unique_ptr<Outlet> outlet) { shared_->outlet = std::move(outlet); }

    std::vector<Finding> check(std::span<const TargetTablePtr> tables) override {
        std::vector<Finding> findings;
        try {
            findings = shared_->outlet->check(tables);
        } catch (const TransientError& error) {
            // A run tries again.
            if (open_) throw;
            findings.push_back({Level::problem, error.what(), error.remedy()});
        } catch (const Error& error) {
            findings.push_back({Level::problem, error.what(), error.remedy()});
        }
        for (const TargetTablePtr& table : tables) std::ranges::move(refusals(*table), std::back_inserter(findings));
        return findings;
    }
    std::vector<std::string> ddl(std::span<const TargetTablePtr> tables) override {
        return shared_->outlet->ddl(tables);
    }
    NameRules name_rules() override { return shared_->outlet->name_rules(); }

    Recovery read_recovery() override {
        const std::scoped_lock lock(shared_->mutex);
        if (!open_) shared_->ledger = shared_->outlet->read_ledger();
        has_read_ = true;
        return recovery_from(shared_->ledger);
    }
    Presence presence(const TableName& table) override {
        if (open_) return open_->presence(table);
        if (!has_read_) read_recovery();
        if (shared_->ledger.contains(rows_entry(table))) return Presence::has_rows;
        return shared_->ledger.contains(table_entry(table)) ? Presence::empty : Presence::missing;
    }

    Presence presence_of(const TargetTable& table) override {
        const Presence own = presence(table.schema.name);
        if (own != Presence::missing || !shared_->outlet->has_rows_of_others(table)) return own;
        if (open_) {
            open_->define(table);
            open_->set(rows_entry(table.schema.name), "1");
        }
        return Presence::has_rows;
    }

    void lock() override {
        shared_->outlet->lock();
        shared_->ledger = shared_->outlet->read_ledger();
        open_.emplace(*shared_, Outlet::Use::stream);
    }
    std::optional<std::string> other_writer(std::span<const TableName> /*tables*/) override { return std::nullopt; }

    void create_table(const TargetTable& table) override { open().define(table); }
    void drop_table(const TableName& table) override {
        empty_table(table);
        open().set(table_entry(table), std::nullopt);
    }
    void empty_table(const TableName& table) override {
        const auto definition = open().get(table_entry(table));
        if (definition && presence(table) == Presence::has_rows) open().truncate(table_from(*definition));
    }
    std::vector<std::string> erase_writer() override { return shared_->outlet->erase(); }
    std::unique_ptr<Loader> open_loader() override { return std::make_unique<FeedLoader>(shared_); }
    [[nodiscard]] size_t max_loaders() const override { return shared_->outlet->max_loaders(); }

    void attach(std::span<const TargetTablePtr> tables) override {
        for (const TargetTablePtr& table : tables) throw_problems(refusals(*table));
        open().channel().expect(tables);
    }
    void begin(const Begin& begin) override { open().begin(begin); }
    void apply(const TargetTablePtr& table, const Change& change) override { open().change(table, change); }
    void cascade(const TargetTablePtr& child, const Cascade& /*cascade*/,
                 std::span<const TableName> /*except*/) override {
        throw_problems(refusals(*child));
        throw Error(fmt::format("a cascade into {} cannot be written to a feed", child->source.text()),
                    "add to the script:  cascade ignore");
    }
    void truncate(const TargetTablePtr& table) override { open().truncate(table); }
    void execute(std::span<const std::string> /*pieces*/, std::span<const Value> /*values*/) override {
        throw Error("the script has SQL for the target, which is a feed and runs none", "use a Tcl script there");
    }
    SchemaEditor& editor() override { return *this; }
    void provide_table(const TargetTable& table, const Claim& claim) override { open().provide(table, claim); }
    void save_record(const std::string& key, const TableName& target, const std::string& state) override {
        open().set(record_entry(key), record_text(target, state));
    }
    void forget_ranges(const std::string& key) override { open().remove_all(range_entries(key)); }
    void commit(const Position& position) override {
        if (!position.empty()) open().set(kPositionEntry, position);
        open().commit();
    }
    [[nodiscard]] bool has_full_batch() const override { return open_ && open_->channel().has_full_batch(); }
    [[nodiscard]] bool is_gathering() const override { return open_ && open_->channel().is_gathering(); }

private:
    Transaction& open() {
        if (!open_) throw Error("the target is written without its lock");
        return *open_;
    }

    [[nodiscard]] bool is_transactional() const override { return true; }
    std::vector<size_t> missing_columns(const TargetTable& table) override {
        const auto text = open().get(table_entry(table.schema.name));
        const TargetTablePtr known = text ? table_from(*text) : nullptr;
        std::vector<size_t> missing;
        for (size_t column = 0; known && column < table.schema.columns.size(); ++column) {
            if (!known->schema.find_column(table.schema.columns[column].name)) missing.push_back(column);
        }
        return missing;
    }
    bool alter(const Alteration& alteration) override {
        const TableName& old_name = alteration.before->schema.name;
        const TableName& new_name = alteration.table->schema.name;
        if (old_name != new_name) {
            if (!shared_->outlet->follows_renames()) return false;
            open().set(rows_entry(new_name), open().get(rows_entry(old_name)));
            open().set(rows_entry(old_name), std::nullopt);
            open().set(table_entry(old_name), std::nullopt);
        }
        open().define(*alteration.table);
        open().begin_own();
        open().channel().alter(alteration);
        return true;
    }
    void drop(const TargetTable& table) override { drop_table(table.schema.name); }
    /// Readers cannot be kept from a copy that is under way, so it follows a truncation.
    TargetTablePtr stage(const Reshaping& reshaping) override {
        empty_table(reshaping.table->schema.name);
        open().define(*reshaping.table);
        return reshaping.table;
    }
    void replace_rows(const Reshaping& /*reshaping*/, const TargetTable& /*staged*/, bool /*reshape*/) override {}

    std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
    bool has_read_ = false;
    /// Set once the lock is ours.
    std::optional<Transaction> open_;
};

}  // namespace

std::unique_ptr<Target> make_target(std::unique_ptr<Outlet> outlet) {
    return std::make_unique<FeedTarget>(std::move(outlet));
}

}  // namespace tailrace::feed
