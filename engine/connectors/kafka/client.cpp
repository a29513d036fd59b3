#include "connectors/kafka/client.hpp"

#include <array>
#include <span>
#include <thread>

#include "model/log.hpp"

namespace tailrace::kafka {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Reason = std::array<char, 512>;

bool passes(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__INCONSISTENT:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID:
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
        return true;
    default:
        return false;
    }
}

std::string scram_caveat(const Settings& settings) {
    constexpr int kFirstWithRightNonce = 0x02060100;
    const auto mechanism = settings.properties.find("sasl.mechanisms");
    const bool is_scram = mechanism != settings.properties.end() && mechanism->second.starts_with("SCRAM");
    if (!is_scram || rd_kafka_version() >= kFirstWithRightNonce) return {};
    return fmt::format(
        "\nKafka 4 refuses every SCRAM login of librdkafka {}: install 2.6.1 or later, or use sasl=plain",
        rd_kafka_version_str());
}

std::string remedy_for(rd_kafka_resp_err_t code, const Settings& settings) {
    switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
        return "check the user and the password, and that sasl= names a mechanism that the broker has" +
               scram_caveat(settings);
    case RD_KAFKA_RESP_ERR__SSL:
        return "name the authority that signed the broker's certificate with -ca FILE, and use a host name that is in "
               "it; if the broker asks for a certificate of ours, give -cert and -key";
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
        return fmt::format("check that the broker runs and that this listener speaks {}; tls= and a user choose that",
                           settings.properties.at("security.protocol"));
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return fmt::format(
            "allow the user the topics that start with {0}., and the topics, groups and transactional "
            "ids that start with tailrace.{0}.",
            settings.prefix);
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return "raise the topic's max.message.bytes";
    default:
        return {};
    }
}

}  // namespace

Client::Client(const Settings& settings, rd_kafka_type_t type, const Properties& defaults, const Properties& fixed,
               void (*configure)(rd_kafka_conf_t*))
    : settings_(settings) {
    Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> configuration(rd_kafka_conf_new());
    Reason reason{};
    const auto refuse = [&] { throw UsageError("librdkafka: " + settings.without_secrets(reason.data())); };
    Properties properties = fixed;
    properties.insert(settings.properties.begin(), settings.properties.end());
    properties.insert(defaults.begin(), defaults.end());
    properties.insert({{"allow.auto.create.topics", "false"}, {"topic.metadata.refresh.fast.interval.ms", "50"}});
    if (type == RD_KAFKA_CONSUMER) properties.erase("transactional.id");
    for (const auto& [name, value] : properties) {
        if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) !=
            RD_KAFKA_CONF_OK) {
            refuse();
        }
    }
    rd_kafka_conf_set_opaque(configuration.get(), this);
    rd_kafka_conf_set_error_cb(configuration.get(), on_error);
    rd_kafka_conf_set_log_cb(configuration.get(), on_log);
    if (configure != nullptr) configure(configuration.get());
    rd_kafka_conf_t* const given = configuration.release();
    handle_.reset(rd_kafka_new(type, given, reason.data(), reason.size()));
    if (!handle_) {
        configuration.reset(given);
        refuse();
    }
    await_broker();
}

void Client::on_error(rd_kafka_t* /*handle*/, int code, const char* reason, void* self) {
    // That one only counts the brokers that the others have told of.
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
    static_cast<Client*>(self)->trouble_code_ = static_cast<rd_kafka_resp_err_t>(code);
    static_cast<Client*>(self)->trouble_ = reason;
}

void Client::on_log(const rd_kafka_t* handle, int /*level*/, const char* facility, const char* text) {
    const auto* self = static_cast<const Client*>(rd_kafka_opaque(handle));
    if (self == nullptr || !self->settings_.properties.contains("debug")) return;
    log::info("librdkafka: {}: {}", facility, self->settings_.without_secrets(text));
}

void Client::await_broker() {
    constexpr int kSliceMs = 250;
    for (const auto deadline = Clock::now() + settings_.timeout();;) {
        const rd_kafka_metadata_t* found = nullptr;
        const auto code = rd_kafka_metadata(handle(), 0, nullptr, &found, kSliceMs);
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return rd_kafka_metadata_destroy(found);
        rd_kafka_poll(handle(), 0);
        // With one address to try, its refusal is the answer.
        const bool has_others = settings_.properties.at("bootstrap.servers").find(',') != std::string::npos;
        const bool is_refused = !trouble_.empty() && (!has_others || !passes(trouble_code_));
        if (is_refused || Clock::now() >= deadline) fail(code, "connect");
        // A link that is slower than a slice gets a whole try once it is up.
        if (code == RD_KAFKA_RESP_ERR__TIMED_OUT) {
            partition_count(settings_.definitions_topic());
            return;
        }
    }
}

void Client::fail(rd_kafka_resp_err_t code, std::string_view doing, std::string_view detail) {
    rd_kafka_poll(handle(), 0);
    std::string reason(detail.empty() ? rd_kafka_err2str(code) : detail);
    if (passes(code) && !trouble_.empty()) {
        reason = trouble_;
        if (trouble_code_ == RD_KAFKA_RESP_ERR__AUTHENTICATION || doing == "connect") code = trouble_code_;
    }
    const std::string message =
        settings_.without_secrets(fmt::format("{}: cannot {}: {}", settings_.endpoint.url(), doing, reason));
    if (passes(code)) throw TransientError(message, remedy_for(code, settings_));
    throw Error(message, remedy_for(code, settings_));
}

rd_kafka_topic_t* Client::topic_handle(const std::string& topic) {
    auto& known = topics_[topic];
    if (!known) known.reset(rd_kafka_topic_new(handle(), topic.c_str(), nullptr));
    if (!known) fail(rd_kafka_last_error(), "use the topic " + topic);
    return known.get();
}

Client::Metadata Client::metadata(rd_kafka_topic_t* topic) {
    const rd_kafka_metadata_t* found = nullptr;
    const auto code = rd_kafka_metadata(handle(), topic == nullptr ? 1 : 0, topic, &found, timeout_ms());
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) fail(code, "list topics");
    rd_kafka_poll(handle(), 0);
    trouble_.clear();
    return Metadata(found);
}

std::map<std::string, int> Client::list_topics() {
    const Metadata found = metadata(nullptr);
    std::map<std::string, int> topics;
    for (const auto& topic : std::span(found->topics, found->topic_cnt)) topics[topic.topic] = topic.partition_cnt;
    return topics;
}

int Client::partition_count(const std::string& topic) {
    const Metadata found = metadata(topic_handle(topic));
    if (found->topic_cnt == 0 || found->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return 0;
    if (found->topics->partition_cnt == 0) fail(found->topics->err, "look up the topic " + topic);
    return found->topics->partition_cnt;
}

template <typename Send>
Client::Event Client::administer(rd_kafka_admin_op_t operation, std::string_view doing, const Send& send) {
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(handle(), operation));
    Reason ignored{};
    rd_kafka_AdminOptions_set_request_timeout(options.get(), 2 * timeout_ms(), ignored.data(), ignored.size());
    rd_kafka_AdminOptions_set_operation_timeout(options.get(), timeout_ms(), ignored.data(), ignored.size());
    const Queue answers(rd_kafka_queue_new(handle()));
    send(options.get(), answers.get());
    Event answer(rd_kafka_queue_poll(answers.get(), -1));
    if (!answer) fail(RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
    if (const auto code = rd_kafka_event_error(answer.get()))
        fail(code, doing, rd_kafka_event_error_string(answer.get()));
    return answer;
}

void Client::create_topic(const std::string& topic, int partitions, const Properties& topic_settings,
                          bool only_validate) {
    const std::string doing = "create the topic " + topic;
    Reason reason{};
    const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
        rd_kafka_NewTopic_new(topic.c_str(), partitions, settings_.replicas, reason.data(), reason.size()));
    if (!wanted) fail(RD_KAFKA_RESP_ERR__INVALID_ARG, doing, reason.data());
    for (const auto& [name, value] : topic_settings) {
        rd_kafka_NewTopic_set_config(wanted.get(), name.c_str(), value.c_str());
    }
    const Event answer = administer(RD_KAFKA_ADMIN_OP_CREATETOPICS, doing, [&](auto* options, auto* queue) {
        rd_kafka_AdminOptions_set_validate_only(options, only_validate ? 1 : 0, reason.data(), reason.size());
        rd_kafka_NewTopic_t* one = wanted.get();
        rd_kafka_CreateTopics(handle(), &one, 1, options, queue);
    });
    size_t count = 0;
    const auto* result = *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(answer.get()), &count);
    const auto code = rd_kafka_topic_result_error(result);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return;
    const char* detail = rd_kafka_topic_result_error_string(result);
    fail(code, doing, detail == nullptr ? "" : detail);
}

void Client::try_creating(const std::string& topic, int partitions, const Properties& topic_settings) {
    create_topic(topic, partitions, topic_settings, true);
}

int Client::provide_topic(const std::string& topic, int partitions, const Properties& topic_settings) {
    if (const int count = partition_count(topic)) return count;
    create_topic(topic, partitions, topic_settings, false);
    // Brokers hear of it after the controller has answered.
    for (const auto deadline = Clock::now() + settings_.timeout(); Clock::now() < deadline;) {
        if (const int count = partition_count(topic)) return count;
        std::this_thread::sleep_for(10ms);
    }
    fail(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "find the new topic " + topic);
}

Properties Client::own_topic_settings() {
    // It is read whole at each start, and only closed segments are compacted.
    return {{"cleanup.policy", "compact"},
            {"max.message.bytes", "16777216"},
            {"segment.bytes", "16777216"},
            {"segment.ms", "14400000"}};
}

void Client::delete_topic(const std::string& topic) {
    const std::string doing = "delete the topic " + topic;
    const Owned<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> unwanted(rd_kafka_DeleteTopic_new(topic.c_str()));
    const Event answer = administer(RD_KAFKA_ADMIN_OP_DELETETOPICS, doing, [&](auto* options, auto* queue) {
        rd_kafka_DeleteTopic_t* one = unwanted.get();
        rd_kafka_DeleteTopics(handle(), &one, 1, options, queue);
    });
    size_t count = 0;
    const auto* result = *rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(answer.get()), &count);
    if (const auto code = rd_kafka_topic_result_error(result)) fail(code, doing);
}

bool is_compacted(const Properties& topic_settings) {
    const auto policy = topic_settings.find("cleanup.policy");
    return policy != topic_settings.end() && policy->second.find("compact") != std::string::npos;
}

Properties Client::settings_of(const std::string& topic) {
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()));
    const Event answer =
        administer(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, "read the settings of " + topic, [&](auto* options, auto* queue) {
            rd_kafka_ConfigResource_t* one = resource.get();
            rd_kafka_DescribeConfigs(handle(), &one, 1, options, queue);
        });
    size_t count = 0;
    const auto** described =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
    Properties found;
    if (count == 0) return found;
    // Without them, a retention that would delete our state goes unnoticed.
    if (const auto code = rd_kafka_ConfigResource_error(*described);
        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        fail(code, "read the settings of " + topic, "the user lacks the authorization DescribeConfigs");
    const auto** entries = rd_kafka_ConfigResource_configs(*described, &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
        const char* value = rd_kafka_ConfigEntry_value(entry);
        if (value != nullptr) found[rd_kafka_ConfigEntry_name(entry)] = value;
    }
    return found;
}

std::map<std::pair<std::string, int>, int64_t> Client::ends(const std::map<std::string, int>& topics) {
    const PartitionList list(rd_kafka_topic_partition_list_new(0));
    for (const auto& [topic, partitions] : topics) {
        for (int number = 0; number < partitions; ++number) {
            rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset = RD_KAFKA_OFFSET_END;
        }
    }
    if (list->cnt != 0) rd_kafka_offsets_for_times(handle(), list.get(), timeout_ms());
    std::map<std::pair<std::string, int>, int64_t> found;
    for (const auto& each : std::span(list->elems, list->cnt)) {
        const bool is_known = each.err == RD_KAFKA_RESP_ERR_NO_ERROR && each.offset >= 0;
        found[{each.topic, each.partition}] = is_known ? each.offset : extent(each.topic, each.partition).end;
    }
    return found;
}

std::string Client::cluster_id() {
    char* id = rd_kafka_clusterid(handle(), timeout_ms());
    if (id == nullptr) fail(RD_KAFKA_RESP_ERR__TIMED_OUT, "learn the cluster's id");
    std::string text = id;
    rd_kafka_mem_free(handle(), id);
    return text;
}

Client::Extent Client::extent(const std::string& topic, int partition) {
    Extent found;
    for (const auto deadline = Clock::now() + settings_.timeout();; std::this_thread::sleep_for(20ms)) {
        const auto code = rd_kafka_query_watermark_offsets(handle(), topic.c_str(), partition, &found.first, &found.end,
                                                           timeout_ms());
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return found;
        // A new partition has a leader a moment after it has a name.
        if (!passes(code) || Clock::now() >= deadline) fail(code, "find the end of " + topic);
    }
}

}  // namespace tailrace::kafka
