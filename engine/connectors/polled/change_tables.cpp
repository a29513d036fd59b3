#include "connectors/polled/change_tables.hpp"

#include <algorithm>
#include <deque>
#include <queue>

#include "model/log.hpp"

namespace tailrace::polled {
namespace {

using Clock = std::chrono::steady_clock;

std::string stamp_of(std::span<const ChangeTable> tables) {
    std::string stamp;
    for (const ChangeTable& table : tables) {
        stamp += fmt::format("{} {} {} {};", table.source.text(), table.id, table.whole_after.has_value(), table.stamp);
    }
    return stamp;
}

}  // namespace

void TableChanges::add(const Place& place, const Change& change) {
    record_.clear();
    std::memcpy(record_.extend(sizeof place), &place, sizeof place);
    record_.push(static_cast<char>(change.op));
    record_.counted(change.before);
    record_.append(change.after);
    spool_.add(record_.view());
}

void TableChanges::fail(const Place& place, const Error& error) {
    if (!failure_) failure_.emplace(place, error);
}

bool TableChanges::next() {
    if (offset_ == spool_.size()) {
        change_.reset();
        if (failure_) place_ = failure_->first;
        return failure_.has_value();
    }
    ByteReader record(spool_.next(offset_));
    std::memcpy(&place_, record.bytes(sizeof place_).data(), sizeof place_);
    change_ = Change{static_cast<Op>(record.u8()), record.counted(), record.rest()};
    return true;
}

void TableChanges::send(ChangeSink& sink) const {
    if (!change_) throw Error(failure_->second);
    sink.change(table_, *change_);
}

Point ChangeTableServer::await_marker(int64_t token) {
    const auto patience = parameters().duration("capture_wait");
    Mark progress = 0;
    for (auto moved_at = Clock::now(); !is_stopping(); pause()) {
        const std::optional<Mark> mark = find_marker(token);
        Point point = identify();
        if (mark && point.mark >= *mark) {
            point.mark = point.restart = *mark;
            return point;
        }
        if (std::exchange(progress, point.mark) != point.mark) moved_at = Clock::now();
        if (Clock::now() - moved_at > patience) break;
    }
    throw TransientError(fmt::format("the capture process of {} stands still at {}: {}", endpoint().name,
                                     show(progress), how_to_capture()),
                         "if it only commits seldom, raise capture_wait");
}

ChangeTableServer::Survey ChangeTableServer::survey() {
    Survey survey;
    for (ChangeTable& table : list_change_tables()) survey[table.source_id].push_back(std::move(table));
    return survey;
}

const ChangeTable* ChangeTableServer::change_table_of(const TableSchema& table, const Survey& survey) {
    const auto found = survey.find(source_id_of(table));
    if (found == survey.end()) return nullptr;
    const auto own = std::ranges::find(found->second, change_id_of(table), &ChangeTable::id);
    return own == found->second.end() || !own->whole_after ? nullptr : &*own;
}

Mark ChangeTableServer::earliest() {
    Mark first = captured();
    for (const ChangeTable& table : list_change_tables()) first = std::min(first, table.whole_after.value_or(first));
    return first;
}

Mark ChangeTableServer::first_mark(const TableSchema& table, Mark mark) {
    const Survey found = survey();
    const ChangeTable* own = change_table_of(table, found);
    if (own == nullptr) throw Error(table.name.text() + " is not being captured", "run `tailrace prepare`");
    return std::max(mark, *own->whole_after);
}

void ChangeTableServer::compare(Feed& feed, const TableName& name, const Survey& survey) {
    Followed* followed = feed.find(name);
    const auto found = survey.find(source_id_of(*followed->table));
    if (found == survey.end()) {
        const TablePtr today = describe(name);
        if (today && source_id_of(*today) == source_id_of(*followed->table)) return;
        const std::string loss = fmt::format("{} is gone from the source, with any of its changes after {}",
                                             name.text(), show(feed.point().mark));
        if (choice_of(parameters(), "dropped_capture", {"stop", "pass"}) == "stop")
            throw Error(loss, "to go on without them, run with:  --set dropped_capture=pass");
        log::warning("{}", loss);
        feed.lose(*followed, Ddl::Effect::dropped);
        if (today && survey.contains(source_id_of(*today))) feed.report_new(name);
        return;
    }
    const std::string stamp = stamp_of(found->second);
    if (stamp == followed->stamp) return;
    if (const TableName& new_name = found->second.front().source; new_name != name) {
        // Of two tables that trade names, neither can go first.
        if (feed.all_names().contains(new_name)) {
            return feed.lose(*followed, describe(name) ? Ddl::Effect::altered : Ddl::Effect::dropped);
        }
        followed = &feed.rename(*followed, new_name);
    }
    followed->stamp = stamp;
    review(feed, *followed, found->second);
}

void ChangeTableServer::require_whole(Feed& feed, const Survey& survey) {
    const Mark position = feed.point().mark;
    for (const TableName& name : feed.followed()) {
        const ChangeTable* own = change_table_of(*feed.find(name)->table, survey);
        if (own != nullptr && *own->whole_after <= position) continue;
        throw Error(
            fmt::format("there is a gap in the changes to {}: those after {} are needed, and {}", name.text(),
                        show(position),
                        own == nullptr ? "its capture has been ended"
                                       : "the source keeps only those after " + show(*own->whole_after)),
            (own == nullptr ? "run `tailrace prepare`, and " : "keep changes for longer, and ") + copy_again(name));
    }
}

bool ChangeTableServer::is_unchanged(Feed& feed, const Survey& before) {
    const Survey after = survey();
    return std::ranges::all_of(feed.followed(), [&](const TableName& name) {
        const TableSchema& table = *feed.find(name)->table;
        const ChangeTable* own = change_table_of(table, after);
        return own != nullptr && *own->whole_after <= feed.point().mark &&
               stamp_of(after.at(own->source_id)) == stamp_of(before.at(own->source_id));
    });
}

void ChangeTableServer::follow(Feed& feed, const std::string& spill_folder) {
    SpillFile file(spill_folder);
    CommitClock clock(parameters(), minutes_ahead().value_or(0));
    std::optional<std::set<uint64_t>> known;
    const Mark start = feed.point().mark;
    if (feed.is_done() && feed.all_names().empty() && earliest() > start) {
        throw Error(fmt::format("there is a gap in the changes: the source no longer has those after {}", show(start)),
                    "keep changes for longer, and copy the tables again");
    }
    Clock::time_point next_survey;
    std::optional<Mark> nudged_at;
    for (bool first = true; !is_stopping() && (std::exchange(first, false) || !feed.is_done());) {
        // In this order, the survey shows all DDL that is before the window's end.
        const Mark end = feed.within_request(captured());
        if (end <= feed.point().mark && Clock::now() < next_survey) {
            pause();
            continue;
        }
        next_survey = Clock::now() + parameters().duration("heartbeat_interval");
        const Survey found = survey();
        feed.catch_up();
        for (const TableName& name : feed.followed()) compare(feed, name, found);
        feed.catch_up();
        require_whole(feed, found);
        inspect(feed, found);

        std::set<uint64_t> present;
        for (const auto& [id, tables] : found) {
            const ChangeTable& oldest = tables.front();
            if (!oldest.whole_after) continue;
            present.insert(id);
            if (known ? !known->contains(id) : *oldest.whole_after >= start) feed.report_new(oldest.source);
        }
        known = std::move(present);

        if (const Mark last = feed.steady_until(end); last > feed.point().mark) {
            pass_window(feed, found, last, file, clock);
        } else if (feed.has_news() && !feed.is_done() && std::exchange(nudged_at, end) != end) {
            write_marker();
        }
        end_round(feed);
    }
}

void ChangeTableServer::pass_window(Feed& feed, const Survey& survey, Mark last, SpillFile& file, CommitClock& clock) {
    const Mark after = feed.point().mark;
    const uint64_t limit = parameters().number("poll_transactions");
    const Rows times = commits(after, last, limit);
    if (times.size() == limit) last = mark_of(times.back().raw(0));

    std::deque<TableChanges> tables;
    try {
        for (const TableName& name : feed.followed()) {
            const Followed& followed = *feed.find(name);
            read(followed, *change_table_of(*followed.table, survey), after, last,
                 tables.emplace_back(followed.table, file));
        }
    } catch (const odbc::Refusal&) {
        if (is_unchanged(feed, survey)) throw;
        return;
    }
    if (!is_unchanged(feed, survey)) return;

    const auto is_later = [](const TableChanges* one, const TableChanges* other) {
        return one->place() > other->place();
    };
    std::priority_queue<TableChanges*, std::vector<TableChanges*>, decltype(is_later)> heads(is_later);
    for (TableChanges& table : tables) {
        if (table.next()) heads.push(&table);
    }
    auto time = times.begin();
    for (Mark open = after; !heads.empty();) {
        if (is_stopping()) return;
        TableChanges* head = heads.top();
        heads.pop();
        if (const Mark commit = head->place().commit; std::exchange(open, commit) != commit) {
            while (time != times.end() && mark_of(time->raw(0)) < commit) ++time;
            feed.begin(commit, time == times.end() ? 0 : clock.mend(microseconds_of(time->raw(1))), show(commit));
        }
        head->send(feed.sink());
        if (head->next()) heads.push(head);
    }
    feed.reach(last);
}

}  // namespace tailrace::polled
