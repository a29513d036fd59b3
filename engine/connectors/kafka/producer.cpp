#include "connectors/kafka/producer.hpp"

#include <array>

namespace tailrace::kafka {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The most that librdkafka allows.
constexpr size_t kLargestMessage = 1'000'000'000;
constexpr int kPollMs = 1;

/// The broker will not let a transaction last as long as we asked.
class TooLong : public Error {
public:
    using Error::Error;
};

Properties defaults_of(const Settings& settings, std::chrono::milliseconds time_limit) {
    const auto patience = std::min(3 * settings.timeout(), time_limit);
    return {{"linger.ms", "20"},
            {"batch.size", "1000000"},
            {"compression.type", "lz4"},
            {"message.max.bytes", std::to_string(kLargestMessage)},
            {"message.timeout.ms", std::to_string(patience.count())},
            {"queue.buffering.max.kbytes", std::to_string(kLargestMessage >> 10)},
            {"retry.backoff.ms", "20"}};
}

Properties fixed_of(const std::string& transactional_id, std::chrono::milliseconds time_limit) {
    Properties fixed{{"enable.idempotence", "true"}, {"delivery.report.only.error", "true"}};
    if (transactional_id.empty()) return fixed;
    fixed["transactional.id"] = transactional_id;
    fixed["transaction.timeout.ms"] = std::to_string(time_limit.count());
    return fixed;
}

rd_kafka_vu_t argument(rd_kafka_vtype_t type, std::string_view bytes) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is copied
    return {type, {.mem = {bytes.empty() ? nullptr : const_cast<char*>(bytes.data()), bytes.size()}}};
}

}  // namespace

std::unique_ptr<Producer> Producer::open(const Settings& settings, const std::string& transactional_id) {
    const auto given = settings.properties.find("transaction.timeout.ms");
    auto time_limit = given == settings.properties.end()
                          ? settings.endpoint.parameters.duration("kafka_transaction_timeout")
                          : std::chrono::milliseconds(std::stoll(given->second));
    for (;; time_limit = std::max<std::chrono::milliseconds>(time_limit / 4, 1s)) {
        try {
            return std::make_unique<Producer>(settings, transactional_id, time_limit);
        } catch (const TooLong&) {
            if (time_limit <= 1s) throw;
        }
    }
}

Producer::Producer(const Settings& settings, const std::string& transactional_id, std::chrono::milliseconds time_limit)
    : Client(settings, RD_KAFKA_PRODUCER, defaults_of(settings, time_limit), fixed_of(transactional_id, time_limit),
             [](rd_kafka_conf_t* configuration) { rd_kafka_conf_set_dr_msg_cb(configuration, on_delivery); }),
      transactional_(!transactional_id.empty()),
      time_limit_(time_limit),
      buffer_size_(settings.endpoint.parameters.number("kafka_buffer_size")) {
    std::array<char, 32> text{};
    size_t size = text.size();
    rd_kafka_conf_get(rd_kafka_conf(handle()), "batch.size", text.data(), &size);
    batch_size_ = std::stoull(text.data());
    if (transactional_) check(rd_kafka_init_transactions(handle(), 3 * timeout_ms()), "start transactions");
}

Producer::~Producer() {
    constexpr int kAbortMs = 2000;
    rd_kafka_purge(handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
    // Consumers wait behind an open transaction. If this fails, the next writer or the broker's timeout ends it.
    if (opened_) rd_kafka_error_destroy(rd_kafka_abort_transaction(handle(), kAbortMs));
    rd_kafka_purge(handle(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
    rd_kafka_poll(handle(), 0);
}

Producer::Route& Producer::route(const std::string& topic) {
    if (const auto known = routes_.find(topic); known != routes_.end()) return known->second;
    partition_count(topic);
    Properties own = settings_of(topic);
    const std::string& limit = own["max.message.bytes"];
    return routes_[topic] = {topic, topic_handle(topic), limit.empty() ? kLargestMessage : std::stoull(limit),
                             is_compacted(own)};
}

size_t Producer::Content::size() const {
    constexpr size_t kBatchAndRecordHeads = 96;
    constexpr size_t kHeaderHead = 6;
    size_t size = kBatchAndRecordHeads + key.size() + value.size();
    for (const Header& header : headers) size += kHeaderHead + header.name.size() + header.value.size();
    return size;
}

void Producer::send(Route& route, int partition, const Content& content) {
    if (transactional_ && !opened_) {
        check(rd_kafka_begin_transaction(handle()), "begin a transaction");
        opened_ = Clock::now();
    }
    const size_t size = content.size();
    // librdkafka knows nothing of a topic's own limit, and does not split a batch that is refused.
    if (route.size_limit < batch_size_ && route.unflushed + size > route.size_limit) flush();
    route.unflushed += size;
    make_room(size);

    rd_kafka_headers_t* headers = content.headers.empty() ? nullptr : rd_kafka_headers_new(content.headers.size());
    for (const auto& [name, value] : content.headers) {
        rd_kafka_header_add(headers, name.data(), std::ssize(name), value.data(), std::ssize(value));
    }
    const std::array<rd_kafka_vu_t, 6> arguments{{{RD_KAFKA_VTYPE_RKT, {.rkt = route.topic}},
                                                  {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
                                                  {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
                                                  argument(RD_KAFKA_VTYPE_KEY, content.key),
                                                  argument(RD_KAFKA_VTYPE_VALUE, content.value),
                                                  {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}}}};
    for (;;) {
        const Failure error(rd_kafka_produceva(handle(), arguments.data(), arguments.size()));
        if (!error) return;
        if (rd_kafka_error_code(error.get()) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
            rd_kafka_poll(handle(), kPollMs);
            continue;
        }
        if (headers != nullptr) rd_kafka_headers_destroy(headers);
        check();
        give_up(rd_kafka_error_code(error.get()), "send to " + route.name, rd_kafka_error_string(error.get()));
    }
}

/// librdkafka's own limit would refuse for ever a message that is larger than it, so the bytes are counted here.
void Producer::make_room(size_t size) {
    constexpr size_t kBookkeeping = 256;
    constexpr size_t kMarks = 16;
    ++sent_;
    unmarked_ += size + kBookkeeping;
    if (unmarked_ < buffer_size_ / kMarks) return;
    marks_.emplace_back(sent_, unmarked_);
    marked_ += std::exchange(unmarked_, 0);
    check();
    for (;; rd_kafka_poll(handle(), kPollMs)) {
        const uint64_t delivered = sent_ - std::min<uint64_t>(sent_, rd_kafka_outq_len(handle()));
        for (; !marks_.empty() && marks_.front().first <= delivered; marks_.pop_front())
            marked_ -= marks_.front().second;
        if (marked_ <= buffer_size_) return;
    }
}

void Producer::flush() {
    // Each message has its own timeout, so this ends.
    while (rd_kafka_flush(handle(), timeout_ms()) != RD_KAFKA_RESP_ERR_NO_ERROR) check();
    check();
    for (auto& [name, route] : routes_) route.unflushed = 0;
}

void Producer::commit() {
    flush();
    if (!opened_) return;
    check(rd_kafka_commit_transaction(handle(), 3 * timeout_ms()), "commit");
    opened_.reset();
}

bool Producer::is_running_late() const { return opened_ && Clock::now() - *opened_ > time_limit_ / 2; }

void Producer::on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* self) {
    auto& producer = static_cast<Producer&>(*static_cast<Client*>(self));  // NOLINT(*-static-cast-downcast)
    // What is purged only follows another failure.
    const bool is_purged =
        message->err == RD_KAFKA_RESP_ERR__PURGE_QUEUE || message->err == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
    const bool has_cause =
        producer.lost_ != RD_KAFKA_RESP_ERR_NO_ERROR && producer.lost_ != RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR || has_cause) return;
    producer.lost_ = is_purged ? RD_KAFKA_RESP_ERR__TIMED_OUT : message->err;
    producer.lost_from_ = rd_kafka_topic_name(message->rkt);
}

void Producer::check() {
    rd_kafka_poll(handle(), 0);
    std::array<char, 512> reason{};
    if (const auto code = rd_kafka_fatal_error(handle(), reason.data(), reason.size())) {
        give_up(code, "send", reason.data());
    }
    if (lost_ == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    if (lost_ == RD_KAFKA_RESP_ERR__TIMED_OUT && opened_) {
        // Messages are purged when their transaction fails, and only a further call on that tells why.
        const Failure cause(rd_kafka_begin_transaction(handle()));
        if (cause && rd_kafka_error_code(cause.get()) == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            lost_ = RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    }
    give_up(lost_, "send to " + lost_from_, {});
}

void Producer::check(rd_kafka_error_t* error, std::string_view doing) {
    if (error == nullptr) return;
    const Failure owner(error);
    const bool passes = rd_kafka_error_is_retriable(error) != 0;
    if (rd_kafka_error_is_fatal(error) == 0) check();
    give_up(passes ? RD_KAFKA_RESP_ERR__TIMED_OUT : rd_kafka_error_code(error), doing, rd_kafka_error_string(error));
}

void Producer::give_up(rd_kafka_resp_err_t code, std::string_view doing, std::string_view detail) {
    has_failed_ = true;
    switch (code) {
    case RD_KAFKA_RESP_ERR__FENCED:
    case RD_KAFKA_RESP_ERR__STATE:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
    case RD_KAFKA_RESP_ERR_TRANSACTION_COORDINATOR_FENCED:
        throw Fenced(fmt::format("{}: the broker has ended our transaction ({})", settings().endpoint.url(),
                                 rd_kafka_err2name(code)));
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
        throw TooLong("the broker's transaction.max.timeout.ms is under a second", "raise it");
    default:
        fail(code, doing, detail);
    }
}

}  // namespace tailrace::kafka
