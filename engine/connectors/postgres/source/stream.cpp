// Reads a slot, whole transactions in commit order.
//
// The server's keepalives move the position while our tables are idle, as empty transactions. The slot is released
// only as far as the caller allows, never because something was received.
//
// A server that was restored with its slot has the same identity and the same places in its log. So the stream starts
// early, at the last commit that the position remembers, and expects that one and no other before the position.
#include "connectors/postgres/source/stream.hpp"

#include <algorithm>

#include "connectors/postgres/origin.hpp"
#include "connectors/postgres/source/added_columns.hpp"
#include "connectors/postgres/source/catalog_watch.hpp"
#include "connectors/postgres/source/wal_receiver.hpp"
#include "model/time_text.hpp"
#include "model/unwanted_origin.hpp"

namespace tailrace::postgres {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Between two empty transactions, and between two releases.
constexpr auto kIdleStep = 250ms;
constexpr auto kLongestWait = 50ms;
constexpr auto kQuietWait = 500ms;
/// Behind by this much, waking for every message costs the server more than a short sleep costs us.
constexpr auto kBacklog = 200ms;
constexpr Lsn kLongWay = 8 << 20;
constexpr int kSilentHeartbeats = 6;
constexpr unsigned kMessagesPerChore = 1024;

class Stream {
public:
    Stream(Server& server, const StreamRequest& request, ChangeSink& sink)
        : server_(server),
          request_(request),
          sink_(sink),
          heartbeat_(server.endpoint().parameters.duration("heartbeat_interval")),
          from_(WalPosition::parse(request.from)),
          until_(request.until ? WalPosition::parse(*request.until).lsn : std::numeric_limits<Lsn>::max()),
          released_(server.require_log(from_)),
          position_(from_),
          publication_(server, from_.slot),
          tables_(
              request.tables, sink, [this](uint32_t relation) { return watch_.root_of(relation); },
              publication_.covers_partitions()),
          watch_(server, publication_, tables_, static_cast<bool>(request.releasable)) {
        for (const CapturedTable& table : request.tables) unwanted_.add(table);
        if (std::ranges::all_of(request.tables, [](const auto& table) { return table.unwanted_origin.empty(); }))
            return;
        tables_.find_added_columns = [this](const auto&... table) {
            return with_added_columns(server_.connection(), table...);
        };
    }

    std::unique_ptr<IdleStream> run() {
        require_ancestor(server_, from_);
        tables_.advance_to(from_.lsn);
        if (from_.lsn >= until_) {
            sink_.begin({request_.from});
            sink_.commit(request_.from);
            // A run that was killed may have left the slot behind the target. One that asks has it moved at its end.
            if (request_.releasable) request_.releasable(from_.lsn - std::min(from_.lsn, released_));
            return nullptr;
        }
        watch_.look();
        position_.timeline = server_.at(0).timeline;
        opening_ = {position_.system, position_.timeline, position_.slot};
        const Lsn start = from_.last.lsn == 0 ? from_.lsn : std::max(from_.last.lsn, released_);
        auto opened = std::make_unique<WalReceiver>(server_, from_, start, publication_.name());
        WalReceiver& receiver = *opened;
        // No one else could move the slot from here on, but someone may just have.
        released_ = server_.require_log(from_);
        awaits_last_ = from_.last.lsn != 0 && from_.last.lsn >= released_;
        receiver.ask();

        for (unsigned count = 1; position_.lsn < until_ && !server_.stop.stop_requested(); ++count) {
            const auto message = receiver.next();
            if (!message) {
                rest(receiver);
                continue;
            }
            heard_ = true;
            if (message->body.empty()) {
                take_progress(message->progress);
            } else {
                took_data_ = true;
                take(ByteReader(message->body));
            }
            chores_due_ = chores_due_ || count % kMessagesPerChore == 0;
            if (chores_due_ && state_ == State::between) do_chores(receiver);
        }
        if (state_ == State::open) sink_.abort();
        if (state_ != State::between) return nullptr;
        release(receiver);
        if (position_.lsn < until_ || !request_.releasable || position_.lsn < released_ + kLongWay) return nullptr;
        return std::make_unique<IdleStream>(std::move(opened), from_.slot, position_.lsn);
    }

private:
    enum class State : uint8_t {
        retracing,  ///< Not yet sure that the log before `from` is the one that we read.
        between,
        opening,  ///< The sink hears of the transaction once we know whether it starts with a mark.
        open,
    };

    void take(ByteReader body) {
        const uint8_t kind = body.u8();
        if (kind == 'B') return begin(pgoutput::read_begin(body));
        if (kind == 'R') return tables_.describe(pgoutput::read_relation(body));
        // The name of a type or of an origin; or a transaction that we already have.
        if (kind == 'Y' || kind == 'O' || state_ == State::retracing) return;
        if (kind == 'M') return take_message(pgoutput::read_message(body));
        if (state_ == State::opening) open_transaction({});
        if (state_ != State::open) throw Error("the source sent a change outside a transaction");
        switch (kind) {
        case 'I':
            return take_row(Op::insert, body);
        case 'U':
            return take_row(Op::update, body);
        case 'D':
            return take_row(Op::remove, body);
        case 'T':
            return tables_.truncate(pgoutput::read_truncate(body));
        case 'C':
            position_.last = transaction_.commit;
            return commit(pgoutput::read_commit(body));
        default:
            throw Error(fmt::format("the source sent a change of the unknown kind {}, after {}", kind,
                                    lsn_text(position_.lsn)));
        }
    }

    void take_message(const pgoutput::Message& message) {
        if (!message.transactional) return;
        if (state_ == State::opening && message.prefix == kMarkPrefix) {
            heeds_messages_ = heeds_messages_ || heeds_messages(server_.connection());
            if (const auto mark = OriginMark::parse(message.content); mark && heeds_messages_) open_transaction(*mark);
        } else if (state_ == State::open && is_marked_ && message.prefix == kDefinitionPrefix) {
            watch_.take_claim(message.content, transaction_.commit.lsn);
        }
    }

    void take_row(Op op, ByteReader& body) {
        if (is_unwanted_ && !tables_.is_event_relation(ByteReader(body).uint_be<4>())) return;
        pgoutput::read_row_change(op, body, change_);
        tables_.change(change_);
    }

    void begin(const pgoutput::Begin& transaction) {
        const Lsn lsn = transaction.commit.lsn;
        if (lsn < from_.lsn) {
            if (!std::exchange(awaits_last_, false) || transaction.commit != from_.last) throw_diverged();
            return;
        }
        take_progress(lsn);
        if (position_.lsn >= until_) return;
        transaction_ = transaction;
        state_ = State::opening;
    }

    void open_transaction(const OriginMark& mark) {
        const Lsn lsn = transaction_.commit.lsn;
        const fmt::format_int id(transaction_.xid);
        is_marked_ = !mark.path.empty();
        is_unwanted_ = unwanted_.covers(mark.path);
        open(lsn + 1, {id.data(), id.size()}, transaction_.commit.time + pgoutput::kEpoch, mark);
        watch_.report_labels(lsn);
    }

    /// Begins a transaction that `lsn` contains, and no earlier place does.
    void open(Lsn lsn, std::string_view id, int64_t time, const OriginMark& mark = {}) {
        for (Lsn arrival = tables_.next_arrival(); arrival < lsn; arrival = tables_.next_arrival()) {
            tables_.advance_to(arrival);
            // Told just there, it does not concern the reader who has brought the new definition.
            if (tables_.has_replacements() && arrival > position_.lsn) move_to(arrival);
        }
        text_.clear();
        opening_.lsn = lsn;
        opening_.write(text_);
        sink_.begin({text_.view(), id, time, mark.path, mark.time});
        state_ = State::open;
    }

    void commit(Lsn end) {
        // What it reports came by no path.
        const bool was_marked = std::exchange(is_marked_, false);
        if (!was_marked || end >= until_) {
            tables_.advance_to(end);
            tables_.report_replacements();
            if (watch_.is_due(end, end >= until_)) watch_.report(end);
        }
        position_.lsn = end;
        text_.clear();
        position_.write(text_);
        sink_.commit(text_.view());
        state_ = State::between;
        unpublished_ = true;
    }

    /// Every transaction that commits before `lsn` has been sent.
    void take_progress(Lsn lsn) {
        if (state_ >= State::opening || lsn < from_.lsn) return;
        if (awaits_last_) throw_diverged();
        state_ = State::between;
        progress_ = std::max(progress_, lsn);
        if (progress_ >= until_) move_to(until_);
    }

    void move_to(Lsn lsn) {
        open(lsn, {}, microseconds_now());
        commit(lsn);
    }

    /// Nothing has arrived.
    void rest(WalReceiver& receiver) {
        const auto age = std::chrono::microseconds(microseconds_now() - transaction_.commit.time - pgoutput::kEpoch);
        if (std::exchange(heard_, false)) last_heard_ = Clock::now();
        if (std::exchange(took_data_, false) && age > kBacklog && !request_.prompt) return receiver.nap();
        if (request_.prompt && state_ == State::between && progress_ > position_.lsn) move_to(progress_);
        if (state_ == State::between) do_chores(receiver);
        if (std::exchange(unpublished_, false)) sink_.idle();
        if (Clock::now() - last_heard_ > kSilentHeartbeats * heartbeat_) require_alive(receiver);
        // While it reads what is of no concern to us, the server says how far it is only if asked.
        if (request_.until && Clock::now() - last_asked_ >= kLongestWait) {
            last_asked_ = Clock::now();
            receiver.ask();
        }
        // Data ends the wait at once, so a quiet stream can sleep longer. Only a stop has to wait for it.
        const bool is_lively = Clock::now() - last_heard_ < kLongestWait || progress_ > position_.lsn;
        receiver.wait(request_.until || is_lively ? kLongestWait : kQuietWait);
    }

    void do_chores(WalReceiver& receiver) {
        chores_due_ = false;
        const auto now = Clock::now();
        if (now - last_look_ >= heartbeat_) {
            last_look_ = now;
            watch_.look();
        }
        if (now - last_step_ < kIdleStep || position_.lsn >= until_) return;
        last_step_ = now;
        if (progress_ > position_.lsn) move_to(progress_);
        release(receiver);
    }

    void release(WalReceiver& receiver) {
        if (std::exchange(unpublished_, false)) sink_.idle();
        const Position allowed = request_.releasable ? request_.releasable(position_.lsn - released_) : Position();
        if (history().hold_of(allowed) != from_.slot) return;
        // Not past the stream, which may have to start again from where it is.
        const Lsn lsn = std::min(WalPosition::parse(allowed).lsn, position_.lsn);
        if (lsn <= released_) return;
        released_ = lsn;
        receiver.confirm(lsn);
    }

    /// A server that is busy with a huge transaction on other tables does not answer.
    void require_alive(const WalReceiver& receiver) {
        constexpr const char* kBusy =
            "SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND "
            "coalesce(wait_event_type, '') NOT IN ('Client', 'Activity')";
        if (server_.connect().query(kBusy, {std::to_string(receiver.server_process())}).empty()) {
            throw TransientError(fmt::format("{}: the stream has gone silent", server_.endpoint().name));
        }
        last_heard_ = Clock::now();
    }

    [[noreturn]] void throw_diverged() const {
        throw_gap(
            fmt::format("source history changed: the log before {} is not the one that we read, as after a restore",
                        lsn_text(from_.lsn)));
    }

    Server& server_;
    const StreamRequest& request_;
    ChangeSink& sink_;
    const std::chrono::milliseconds heartbeat_;
    const WalPosition from_;
    const Lsn until_;
    Lsn released_;
    /// The last commit that the sink has.
    WalPosition position_;
    /// That of the open transaction.
    WalPosition opening_;
    Lsn progress_ = 0;
    Publication publication_;
    FollowedTables tables_;
    CatalogWatch watch_;
    UnwantedOrigin unwanted_;
    bool heeds_messages_ = false;

    State state_ = State::retracing;
    bool awaits_last_ = false;
    pgoutput::Begin transaction_;
    bool is_marked_ = false;
    bool is_unwanted_ = false;
    pgoutput::RowChange change_;
    ByteWriter text_;

    bool heard_ = false;
    bool took_data_ = false;
    bool unpublished_ = false;
    bool chores_due_ = false;
    Clock::time_point last_heard_ = Clock::now();
    Clock::time_point last_look_ = Clock::now();
    Clock::time_point last_asked_ = Clock::now();
    Clock::time_point last_step_;
};

}  // namespace

std::unique_ptr<IdleStream> stream(Server& server, const StreamRequest& request, ChangeSink& sink) {
    if (history().hold_of(request.from).empty()) {
        throw UsageError("PostgreSQL keeps its changes only for a replication slot, and this position has none");
    }
    return Stream(server, request, sink).run();
}

}  // namespace tailrace::postgres
