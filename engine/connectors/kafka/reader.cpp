#include "connectors/kafka/reader.hpp"

#include <algorithm>

namespace tailrace::kafka {
namespace {

Properties definitions_of(const Settings& settings) {
    // A definition is known by its hash, so one from a transaction that is still open, or was aborted, is as good.
    return Consumer(settings, Consumer::Isolation::uncommitted).read_records(settings.definitions_topic());
}

/// Those of other publishers that begin with `start`, each with its dot, as their definitions topics show.
std::vector<std::string> longer_prefixes(const std::string& start, const std::map<std::string, int>& topics) {
    constexpr std::string_view kBefore = "tailrace.";
    constexpr std::string_view kAfter = "tables";
    std::vector<std::string> prefixes;
    for (const auto& [topic, partitions] : topics) {
        if (!topic.starts_with(kBefore) || !topic.ends_with(".tables")) continue;
        std::string prefix = topic.substr(kBefore.size(), topic.size() - kBefore.size() - kAfter.size());
        if (prefix != start && prefix.starts_with(start)) prefixes.push_back(std::move(prefix));
    }
    return prefixes;
}

}  // namespace

void Reader::read_definitions() { definitions_ = definitions_of(settings_); }

Reader::Version& Reader::own_version(std::string_view key) {
    if (const auto known = own_.find(key); known != own_.end()) return known->second;
    if (!definitions_ || !definitions_->contains(key)) read_definitions();
    const auto text = definitions_->find(key);
    if (text == definitions_->end()) {
        throw Error(fmt::format("the topic {} lacks its table's definition", settings_.definitions_topic()),
                    "if it was deleted, restart the publisher, which writes the current definitions again");
    }
    const auto shape = std::make_shared<const Shape>(Shape::parse(text->second));
    Version& version = own_[std::string(key)] = {shape};
    if (shape->format == Format::json) version.decoder = formats::make_json_decoder(shape->table);
    if (shape->format == Format::avro) version.decoder = formats::make_framed_decoder(shape->table, shape->avro_types);
    return version;
}

ShapePtr Reader::shape(std::string_view key) { return own_version(key).shape; }

ShapePtr Reader::latest_shape(const std::string& topic) {
    if (!definitions_) read_definitions();
    const auto key = definitions_->find(topic);
    if (key == definitions_->end()) return nullptr;
    // Looking it up may read the definitions anew.
    const std::string own_key = key->second;
    const ShapePtr latest = shape(own_key);
    return latest->format == Format::debezium ? nullptr : latest;
}

ShapePtr Reader::any_shape(Consumer& consumer, const std::string& topic) {
    ShapePtr found = latest_shape(topic);
    for (Partition partition{topic}; !found && partition.number < consumer.partition_count(topic); ++partition.number) {
        consumer.scan(topic, partition.number, [&](const Message& message) {
            if (message.is_tombstone()) return true;
            const Reading reading = read(partition, message);
            if (!reading.barrier) found = reading.shape;
            return !found;
        });
    }
    return found;
}

Reader::Reading Reader::read(const Partition& partition, const Message& message) {
    try {
        return decode(message);
    } catch (const TransientError&) {
        throw;
    } catch (const Error& error) {
        throw TransactionError(fmt::format("cannot read {}: {}", partition.at(message.offset()), error.what()),
                               error.remedy(), partition.at(message.offset() + 1));
    }
}

Reader::Version& Reader::debezium_version(const Message& message) {
    auto known = debezium_.find(message.topic());
    if (known == debezium_.end()) known = debezium_.try_emplace(std::string(message.topic())).first;
    auto& [start, version] = known->second;
    if (!start.empty() && message.value().starts_with(start)) return version;

    formats::DebeziumTable table = formats::read_debezium_table(message.key(), message.value());
    // A truncation has no key, so it does not tell all of the table.
    start = table.is_whole ? table.start : "";
    version = {std::make_shared<const Shape>(Shape{table.table, Format::debezium}), std::move(table.decoder)};
    return version;
}

Reader::Reading Reader::decode_tombstone(const Message& message, Version* version) {
    if (version == nullptr || !version->decoder) {
        // Only a value tells which table Debezium's topic has.
        const std::string topic(message.topic());
        if (debezium_[topic].first.empty()) {
            Consumer other(settings_);
            any_shape(other, topic);
        }
        auto& [start, latest] = debezium_[topic];
        if (start.empty()) {
            throw Error("it is a tombstone, and the topic has no row left that tells of its table",
                        "run again once the table has had another change");
        }
        version = &latest;
    }
    constexpr int64_t kMicrosPerMilli = 1000;
    return {version->shape,
            {.kind = formats::Event::Kind::remove,
             .before = version->decoder->decode_key(message.key()),
             .stamp = {.time = message.time() * kMicrosPerMilli}}};
}

Reader::Reading Reader::decode(const Message& message) {
    const std::string_view key = message.header(kShapeHeader);
    Version* version = key.empty() ? nullptr : &own_version(key);
    if (message.is_tombstone()) return decode_tombstone(message, version);
    if (version == nullptr || !version->decoder) version = &debezium_version(message);
    Reading reading{version->shape, version->decoder->decode(message.value())};

    using Kind = formats::Event::Kind;
    const Kind kind = reading.event.kind;
    if (kind == Kind::truncate || kind == Kind::ddl) {
        const std::string_view barrier = message.header(kBarrierHeader);
        reading.barrier = barrier.empty() ? Barrier() : Barrier::parse(barrier);
    } else if (reading.event.before.empty() != (kind == Kind::insert || kind == Kind::copy) ||
               reading.event.after.empty() != (kind == Kind::remove)) {
        throw Error(fmt::format("its rows are not those of an {}", formats::op_of(kind)));
    }
    return reading;
}

std::map<std::string, int> table_topics(Client& client) {
    const std::string start = client.settings().prefix + ".";
    std::map<std::string, int> topics = client.list_topics();
    // Debezium has topics of these names for the bounds of transactions and for PostgreSQL's logical messages.
    const bool is_ours = topics.contains(client.settings().definitions_topic());
    const std::vector<std::string> longer = longer_prefixes(start, topics);
    const Properties own = longer.empty() ? Properties() : definitions_of(client.settings());
    const auto is_anothers = [&](const std::string& topic) {
        return !own.contains(topic) &&
               std::ranges::any_of(longer, [&](const std::string& other) { return topic.starts_with(other); });
    };
    std::erase_if(topics, [&](const auto& topic) {
        return !topic.first.starts_with(start) || topic.second == 0 || is_anothers(topic.first) ||
               (!is_ours && (topic.first == start + "transaction" || topic.first == start + "message"));
    });
    return topics;
}

Offsets ends_of(Client& client, const std::map<std::string, int>& topics) {
    Offsets ends{client.cluster_id()};
    for (const auto& [partition, end] : client.ends(topics)) ends.marks[{partition.first, partition.second}] = {end};
    return ends;
}

}  // namespace tailrace::kafka
