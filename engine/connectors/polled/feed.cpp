#include "connectors/polled/feed.hpp"

#include <algorithm>
#include <chrono>

#include "connectors/polled/catalog.hpp"
#include "model/log.hpp"

namespace tailrace::polled {

Feed::Feed(const StreamRequest& request, Point start, ChangeSink& sink) : sink_(sink), point_(std::move(start)) {
    if (request.until) until_ = Point::parse(*request.until).mark;
    for (const CapturedTable& entry : request.tables) {
        if (entry.table->columns.empty()) continue;
        const Point as_of = Point::parse(entry.as_of);
        coming_.emplace(as_of.mark, entry);
        if (as_of.mark < point_.mark) continue;
        // A transaction that is open there may have begun before any that the start knows of.
        point_.restart = std::min(point_.restart, as_of.restart);
        point_.doubtful_until = std::max(point_.doubtful_until, as_of.doubtful_until);
    }
    catch_up();
}

Feed::~Feed() {
    try {
        if (open_) sink_.abort();
    } catch (const std::exception& error) {
        log::warning("{}", error.what());
    }
}

Mark Feed::steady_until(Mark mark) const {
    if (!coming_.empty()) mark = std::min(mark, coming_.begin()->first);
    for (const auto& [name, followed] : followed_) {
        if (!followed.planned.empty()) mark = std::min(mark, followed.planned.front().from - 1);
    }
    return mark;
}

void Feed::take_up(Mark passed) {
    for (; !coming_.empty() && coming_.begin()->first <= passed; coming_.erase(coming_.begin())) {
        const auto& [as_of, entry] = *coming_.begin();
        // The news is of the definitions before this one.
        if (has_news() && as_of > point_.mark) {
            open(as_of, 0, {});
            close();
        }
        take_up(entry);
    }
    for (auto& [name, followed] : followed_) {
        for (auto& planned = followed.planned; !planned.empty() && planned.front().from <= passed + 1;) {
            alter(followed, planned.front().table, planned.front().statement);
            planned.erase(planned.begin());
        }
    }
}

void Feed::take_up(const CapturedTable& entry) {
    const Followed* old = find(entry.table->name);
    Followed next{entry.table, {}, entry.later_columns || (old != nullptr && old->wants_later_columns)};
    for (const Column& column : entry.table->columns) {
        const bool was_wanted = old != nullptr && old->table->find_column(column.name) && old->wants(column);
        if (!was_wanted && std::ranges::count(entry.columns, column.name) == 0) next.unwanted.insert(column.name);
    }
    next.as_of = Point::parse(entry.as_of).mark;
    followed_[entry.table->name] = std::move(next);
}

Followed* Feed::find(const TableName& name) {
    const auto found = followed_.find(name);
    return found == followed_.end() ? nullptr : &found->second;
}

std::vector<TableName> Feed::followed() const {
    std::vector<TableName> names;
    names.reserve(followed_.size());
    for (const auto& [name, followed] : followed_) names.push_back(name);
    return names;
}

std::set<TableName> Feed::all_names() const {
    std::set<TableName> names;
    for (const auto& [name, followed] : followed_) names.insert(name);
    for (const auto& [as_of, entry] : coming_) names.insert(entry.table->name);
    return names;
}

void Feed::begin(Mark mark, int64_t time, std::string_view id) {
    if (open_ == mark) return;
    close();
    if (mark <= point_.mark) throw Error("the source gave its commits out of order");
    take_up(mark - 1);
    open(mark, time, id);
}

void Feed::reach(Mark mark) {
    close();
    if (mark <= point_.mark) return;
    begin(mark, 0);
    close();
}

void Feed::open(Mark mark, int64_t time, std::string_view id) {
    using namespace std::chrono;
    if (time == 0) time = duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
    Point at = point_;
    at.mark = mark;
    sink_.begin({.position = at.text(), .id = id, .time = time});
    open_ = mark;
    for (const Ddl& ddl : std::exchange(news_, {})) sink_.ddl(ddl);
}

void Feed::close() {
    if (!open_) return;
    point_.mark = *std::exchange(open_, std::nullopt);
    point_.restart = restart_at ? restart_at(point_.mark) : point_.mark;
    sink_.commit(point_.text());
}

void Feed::tell(Ddl ddl) {
    if (open_) return sink_.ddl(ddl);
    news_.push_back(std::move(ddl));
}

void Feed::alter(Followed& followed, TablePtr after, std::string_view statement) {
    if (*after == *followed.table) return;
    std::set<std::string> unwanted;
    for (const Column& column : after->columns) {
        const Column* old = column_with_id(*followed.table, column.id);
        if (old == nullptr ? !followed.wants_later_columns : followed.unwanted.contains(old->name)) {
            unwanted.insert(column.name);
        }
    }
    tell({.table = after->name, .after = after, .statement = std::string(statement), .before = followed.table});
    followed.unwanted = std::move(unwanted);
    followed.table = std::move(after);
}

void Feed::note(Followed& followed, const std::vector<uint32_t>& relations) {
    if (relations == followed.table->relations) return;
    const auto noted = [&](TableSchema table) {
        table.relations = relations;
        return share(std::move(table));
    };
    const TablePtr before = std::exchange(followed.table, noted(*followed.table));
    for (Followed::Planned& planned : followed.planned) planned.table = noted(*planned.table);
    tell({.effect = Ddl::Effect::noted, .table = before->name, .after = followed.table, .before = before});
}

bool Feed::revise(Followed& followed, const TablePtr& today, Mark known_by) {
    const TablePtr before = followed.table;
    if (!has_same_columns(*before, *today) || !keeps_rows(*before, *today)) {
        lose(followed, Ddl::Effect::altered);
        return false;
    }
    // What allows more holds from now on, and what allows less only from when it is sure to.
    TableSchema loose = *today;
    std::erase_if(loose.indexes, [&](const Index& index) { return std::ranges::count(before->indexes, index) == 0; });
    std::erase_if(loose.foreign_keys,
                  [&](const ForeignKey& key) { return std::ranges::count(before->foreign_keys, key) == 0; });
    if (!keeps_rows(*before, loose)) loose.indexes = today->indexes;
    followed.planned.clear();
    if (loose != *today) followed.planned.push_back({known_by, today, std::string(kFromCatalog)});
    alter(followed, share(std::move(loose)), kFromCatalog);
    return true;
}

Followed& Feed::rename(Followed& followed, const TableName& name) {
    const TableName old = followed.table->name;
    TableSchema after = *followed.table;
    after.name = name;
    Followed moved{share(std::move(after)), followed.unwanted, followed.wants_later_columns};
    moved.as_of = followed.as_of;
    lose(followed, Ddl::Effect::dropped);
    tell({.effect = Ddl::Effect::created,
          .table = name,
          .after = moved.table,
          .statement = std::string(kFromCatalog),
          .renamed_from = old});
    return followed_[name] = std::move(moved);
}

void Feed::lose(const Followed& followed, Ddl::Effect effect, std::string_view statement) {
    const TableName name = followed.table->name;
    tell({.effect = effect, .table = name, .statement = std::string(statement)});
    followed_.erase(name);
}

void Feed::report_new(const TableName& name, std::string_view statement) {
    if (all_names().contains(name)) return;
    tell({.effect = Ddl::Effect::created, .table = name, .statement = std::string(statement)});
}

}  // namespace tailrace::polled
