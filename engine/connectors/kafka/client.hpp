#pragma once

#include <librdkafka/rdkafka.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "connectors/kafka/settings.hpp"

namespace tailrace::kafka {

template <auto Destroy>
struct Deleter {
    void operator()(auto* object) const { Destroy(object); }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Deleter<Destroy>>;

using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

bool is_compacted(const Properties& topic_settings);

/// One librdkafka handle, for one thread at a time, and what any such handle can ask of the cluster.
class Client {
public:
    /// `defaults` give way to the user's properties, and those to `fixed`. `settings` must outlive this.
    /// Waits for a broker to answer. `configure` may set callbacks, whose opaque pointer is this Client.
    Client(const Settings& settings, rd_kafka_type_t type, const Properties& defaults, const Properties& fixed,
           void (*configure)(rd_kafka_conf_t*) = nullptr);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client() = default;

    /// The number of partitions of each topic.
    std::map<std::string, int> list_topics();
    /// 0 if there is no such topic.
    int partition_count(const std::string& topic);
    /// Makes the topic if it is missing, and returns its number of partitions. -1 is the broker's default.
    int provide_topic(const std::string& topic, int partitions, const Properties& topic_settings);
    /// Those of a topic that holds our own records.
    static Properties own_topic_settings();
    /// Asks whether the topic could be made, and throws if not.
    void try_creating(const std::string& topic, int partitions, const Properties& topic_settings);
    void delete_topic(const std::string& topic);
    /// Empty if the broker does not tell them. Throws Error if the user may not ask.
    Properties settings_of(const std::string& topic);

    struct Extent {
        int64_t first = 0;
        int64_t end = 0;
    };
    Extent extent(const std::string& topic, int partition);
    /// Where each partition of these topics ends, by topic and number, in one request to each broker.
    std::map<std::pair<std::string, int>, int64_t> ends(const std::map<std::string, int>& topics);
    std::string cluster_id();

    /// Throws TransientError or Error, as the code deserves. `doing` goes on from "cannot".
    [[noreturn]] void fail(rd_kafka_resp_err_t code, std::string_view doing, std::string_view detail = {});
    [[nodiscard]] const Settings& settings() const { return settings_; }

protected:
    [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
    rd_kafka_topic_t* topic_handle(const std::string& topic);
    [[nodiscard]] int timeout_ms() const { return static_cast<int>(settings_.timeout().count()); }

private:
    using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
    using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

    static void on_error(rd_kafka_t* handle, int code, const char* reason, void* self);
    static void on_log(const rd_kafka_t* handle, int level, const char* facility, const char* text);
    void await_broker();
    /// Of all topics, if `topic` is null.
    Metadata metadata(rd_kafka_topic_t* topic);
    template <typename Send>
    Event administer(rd_kafka_admin_op_t operation, std::string_view doing, const Send& send);
    void create_topic(const std::string& topic, int partitions, const Properties& topic_settings, bool only_validate);

    const Settings& settings_;
    /// What librdkafka last said of a connection.
    rd_kafka_resp_err_t trouble_code_ = RD_KAFKA_RESP_ERR_NO_ERROR;
    std::string trouble_;
    Owned<rd_kafka_t, rd_kafka_destroy> handle_;
    std::map<std::string, Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;
};

}  // namespace tailrace::kafka
