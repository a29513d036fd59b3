#include "sync/verify/gather.hpp"

#include <sodium/core.h>
#include <sodium/crypto_shorthash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <mutex>

#include "apply/collation.hpp"
#include "model/ascii.hpp"
#include "model/keyed_snapshot.hpp"

namespace tailrace::verify {
namespace {

using Side = RowStore::Side;
using RowHandler = std::function<void(const Part&, const NormalRow&, apply::Values)>;

class Abandoned : public std::exception {};

void store_row(RowStore& store, Side side, const Part& part, const NormalRow& row, apply::Values values) {
    ByteWriter original;
    for (const Value& value : values) write_value(original, value);
    if (side == Side::target) return store_target_row(store, part, row, original.view());
    store.add(part.number, side, row.key(), row.row(), original.view());
}

/// Turns the source's rows into those that the target should have.
class SourceRows {
public:
    SourceRows(const Sides& sides, ComparedTable& table, RowHandler handle)
        : transform_(make_transform(table.replicated->mapping, sides.hooks)),
          sink_(sides.tables, table, [this, handle = std::move(handle)](const Part& part, const Change& change) {
              if (change.op != Op::insert) {
                  return part.table->give_up(TableReport::State::left_out, "`on row` emits updates or deletes");
              }
              read_row(change.after, values_);
              normal_.set(part, values_);
              handle(part, normal_, values_);
          }) {}

    void operator()(RowView row) { transform_->transform({.op = Op::insert, .after = row}, nullptr, sink_); }

private:
    std::unique_ptr<RowTransform> transform_;
    PartSink sink_;
    std::vector<Value> values_;
    NormalRow normal_;
};

class Gatherer {
public:
    Gatherer(const Sides& sides, ComparedTable& table) : sides_(sides), table_(table) {
        if (sodium_init() < 0) throw Error("cannot start libsodium");
        crypto_shorthash_keygen(secret_.data());
    }

    void run() {
        const bool stores_all = is_locked_until_read(table_) || table_.truncated;
        read_both([&](Side side, const Part& part, const NormalRow& row) {
            Tally& tally = tallies_.at(static_cast<size_t>(side));
            ++tally.rows;
            const uint64_t hash = key_hash(part, row.key());
            if (stores_all || is_pending(hash)) return true;
            tally.sums[hash % kBuckets] += digest(part, row.row());
            return false;
        });
        if (!table_.is_compared()) return;
        table_.report.source_rows = tallies_[0].rows;
        table_.report.target_rows = tallies_[1].rows;
        if (tallies_[0].sums == tallies_[1].sums) return;
        read_both([&](Side, const Part& part, const NormalRow& row) {
            const uint64_t hash = key_hash(part, row.key());
            return !is_pending(hash) && tallies_[0].sums[hash % kBuckets] != tallies_[1].sums[hash % kBuckets];
        });
    }

private:
    static constexpr size_t kBuckets = size_t{1} << 16;
    /// On a cache line of its own, since each is counted on its own thread.
    struct alignas(64) Tally {
        std::vector<uint64_t> sums = std::vector<uint64_t>(kBuckets);
        uint64_t rows = 0;
    };

    [[nodiscard]] bool is_pending(uint64_t hash) const {
        return table_.pending_changes > 0 && sides_.pending.may_touch(hash);
    }

    [[nodiscard]] uint64_t digest(const Part& part, RowView row) const {
        uint64_t hash = 0;
        crypto_shorthash(reinterpret_cast<unsigned char*>(&hash), reinterpret_cast<const unsigned char*>(row.data()),
                         row.size(), secret_.data());
        return hash * ((2 * part.number) + 1);
    }

    /// Stores the rows that `keeps`, which is called on two threads.
    template <typename Keeps>
    void read_both(Keeps keeps) {
        std::atomic<bool> failed = false;
        std::mutex mutex;
        const auto handle = [&](Side side, const Part& part, const NormalRow& row, apply::Values values) {
            if (failed) throw Abandoned();
            if (!keeps(side, part, row)) return;
            const std::scoped_lock lock(mutex);
            store_row(sides_.store, side, part, row, values);
        };
        std::exception_ptr failure;
        const auto attempt = [&](const auto& read) {
            try {
                read();
            } catch (...) {
                if (!failed.exchange(true)) failure = std::current_exception();
            }
        };
        // The source's rows may add parts meanwhile.
        const auto read_target = [&, parts = table_.parts] {
            NormalRow row;
            for (const Part* part : parts) {
                if (!part->exists) continue;
                sides_.target.read(*part->bound, [&](apply::Values values) {
                    row.set(*part, values);
                    handle(Side::target, *part, row, values);
                });
            }
        };
        const auto target = std::async(std::launch::async, [&] { attempt(read_target); });
        attempt([&] {
            SourceRows rows(sides_, table_, [&](const auto&... row) { handle(Side::source, row...); });
            const TableMapping& mapping = table_.replicated->mapping;
            sides_.source->read(0, *table_.definition, mapping.columns, {}, 0, std::ref(rows));
        });
        target.wait();
        if (failure) std::rethrow_exception(failure);
    }

    std::array<Tally, 2> tallies_;
    const Sides& sides_;
    ComparedTable& table_;
    std::array<unsigned char, crypto_shorthash_KEYBYTES> secret_{};
};

}  // namespace

void gather_whole(const Sides& sides, ComparedTable& table) { Gatherer(sides, table).run(); }

void gather_keys(const Sides& sides, ComparedTable& table, Scope& scope) {
    const TableMapping& mapping = table.replicated->mapping;
    const Part& part = *table.parts.front();
    // A collation may find more rows than were asked for, or one row twice.
    std::set<std::string, std::less<>> unseen;
    const auto handle = [&](Side side, const NormalRow& row, apply::Values values) {
        if (unseen.erase(std::string(row.key())) == 0) return;
        ++(side == Side::source ? table.report.source_rows : table.report.target_rows);
        store_row(sides.store, side, part, row, values);
    };
    SourceRows rows(sides, table, [&](const Part&, const auto&... row) { handle(Side::source, row...); });
    NormalRow row;
    scope.for_keys(table.name(), [&](std::span<const std::string> keys) {
        unseen = {keys.begin(), keys.end()};
        dynamic_cast<KeyedSnapshot&>(*sides.source)
            .look_up(0, *table.definition, mapping.columns, table.source_key, keys, std::ref(rows));
        unseen = {keys.begin(), keys.end()};
        sides.target.look_up(*part.bound, keys, [&](apply::Values values) {
            row.set(part, values);
            handle(Side::target, row, values);
        });
    });
}

bool is_locked_until_read(const ComparedTable& table) {
    const std::string engine = ascii::lower(table.replicated->mapping.source->engine);
    return engine != "innodb" && engine != "postgresql";
}

std::string cascade_label(const Part& child, const ForeignKey& constraint, apply::Values key) {
    ByteWriter label;
    label.uint_le<4>(child.number);
    label.counted(constraint.name);
    const apply::Columns columns = child.bound->find_columns(constraint.columns);
    for (size_t place = 0; place < columns.size(); ++place) {
        const ColumnType& type = child.bound->source_type(columns[place]);
        if (type.kind == TypeKind::text && key[place].tag == Tag::text) {
            std::string folded;
            apply::Collation::named(type.collation, type.system).append_key(folded, key[place].data);
            write_value(label, Value::bytes(folded));
        } else {
            write_value(label, key[place]);
        }
    }
    return std::string(label.view());
}

void store_target_row(RowStore& store, const Part& part, const NormalRow& row, RowView original) {
    const uint64_t id = store.add(part.number, Side::target, row.key(), row.row(), original);
    if (!part.table->cascaded) return;
    std::vector<Value> values;
    read_row(row.row(), values);
    for (const ForeignKey& constraint : part.definition->schema.foreign_keys) {
        if (!constraint.cascades()) continue;
        std::vector<Value> key;
        for (const size_t column : part.bound->find_columns(constraint.columns)) key.push_back(values[column]);
        store.label(id, cascade_label(part, constraint, key));
    }
}

}  // namespace tailrace::verify
