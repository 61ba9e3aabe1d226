#include "sources/kafka/consumer.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <algorithm>
#include <array>
#include <future>
#include <span>
#include <thread>
#include <utility>

#include "base/resources.h"
#include "base/text.h"
#include "config/reference.h"
#include "sources/kafka/properties.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {
namespace {

constexpr int kLongestRequestMs = 5000;
constexpr Duration kDestroyTimeout{2000};
constexpr int kCloseStepMs = 20;
constexpr size_t kPollBytes = size_t{256} << 10;
constexpr size_t kPollRecords = 2000;
/// After a warning, further ones of its kind are logged at debug level for this long.
constexpr std::chrono::seconds kRepeatInterval{60};

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
template <typename Object, auto kDestroy>
using Handle = std::unique_ptr<Object, Destroyer<kDestroy>>;

using ConfHandle = Handle<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using ErrorHandle = Handle<rd_kafka_error_t, rd_kafka_error_destroy>;
using ListHandle = Handle<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using MessageHandle = Handle<rd_kafka_message_t, rd_kafka_message_destroy>;
using QueueHandle = Handle<rd_kafka_queue_t, rd_kafka_queue_destroy>;

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

std::string property_hint(rd_kafka_conf_t* conf, const std::string& name) {
  size_t count = 0;
  const char** dump = rd_kafka_conf_dump(conf, &count);
  std::vector<std::string> names{"bootstrap.servers", "sasl.username", "sasl.password", "ssl.ca.location"};
  for (size_t index = 0; index < count; index += 2) names.emplace_back(dump[index]);
  rd_kafka_conf_dump_free(dump, count);
  const std::string near = nearest(name, names);
  return near.empty() ? "the names are librdkafka's, not the Java client's" : "did you mean '" + near + "'?";
}

ListHandle to_list(const Offsets& offsets) {
  ListHandle list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)->offset = offset;
  }
  return list;
}

ListHandle to_list(const TopicPartitions& partitions, int64_t offset = RD_KAFKA_OFFSET_INVALID) {
  Offsets offsets;
  for (const auto& partition : partitions) offsets[partition] = offset;
  return to_list(offsets);
}

/// Leaves out the partitions that have no offset. Returns nullopt if a partition has an error.
std::optional<Offsets> offsets_in(const rd_kafka_topic_partition_list_t& list) {
  Offsets offsets;
  for (const auto& element : elements(list)) {
    if (element.err != RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
    if (element.offset >= 0) offsets[{element.topic, element.partition}] = element.offset;
  }
  return offsets;
}

/// Returns a message of librdkafka as one line, with `secrets` masked.
std::string safe_text(std::string_view text, const std::vector<std::string>& secrets) {
  return printable(config::without_secrets(text, secrets), 600);
}

/// Adds a problem for each property that librdkafka refuses.
ConfHandle make_conf(const config::Settings& settings, std::vector<std::string>& problems) {
  ConfHandle conf(rd_kafka_conf_new());
  for (const auto& [name, value] : effective_properties(settings)) {
    std::array<char, 512> reason{};
    const auto result = rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    std::string problem =
        fmt::format("source.properties.{}: {}", printable(name), safe_text(reason.data(), config::secrets(settings)));
    if (result == RD_KAFKA_CONF_UNKNOWN) problem += "; " + property_hint(conf.get(), name);
    problems.push_back(std::move(problem));
  }
  return conf;
}

bool is_missing_grant(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

/// librdkafka would either skip the records that have these errors, or fetch them again endlessly.
bool is_unreadable(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__BAD_MSG || error == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
         error == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED || error == RD_KAFKA_RESP_ERR_INVALID_MSG ||
         error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
}

bool is_refused_membership(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL || error == RD_KAFKA_RESP_ERR_INVALID_GROUP_ID ||
         error == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT || error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

/// librdkafka 2.0 can hang while destroying a client after a topic has been deleted. Abandoning the client is safe,
/// because it calls back only when it is polled.
void destroy_or_abandon(rd_kafka_t* client) {
  std::packaged_task<void()> destroy(
      [client] { rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE); });
  const std::future<void> done = destroy.get_future();
  std::thread thread(std::move(destroy));
  if (done.wait_for(kDestroyTimeout) == std::future_status::ready) {
    thread.join();
  } else {
    thread.detach();
  }
}

std::string_view view_of(const void* bytes, size_t size) { return {static_cast<const char*>(bytes), size}; }

}  // namespace

/// librdkafka runs the callbacks only inside a poll, and so on the consumer's thread.
struct Consumer::State {
  static State& of(const rd_kafka_t* client) { return *static_cast<State*>(rd_kafka_opaque(client)); }

  static void on_log(const rd_kafka_t* client, int level, const char* facility, const char* text) {
    State& state = of(client);
    if (level <= LOG_WARNING) return state.warn(facility, text);
    state.log(LogLevel::kDebug, "Kafka: " + safe_text(text, state.secrets));
  }

  static void on_error(rd_kafka_t* client, int code, const char* reason, void* /*opaque*/) {
    State& state = of(client);
    const bool denied = code == RD_KAFKA_RESP_ERR__AUTHENTICATION;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      state.connection_errors.all_down = true;
      rd_kafka_yield(client);
    } else if (denied || !state.connection_errors.denied) {
      state.connection_errors.cause =
          lacks_descriptors() ? shortage_text(Resource::kDescriptors) : safe_text(reason, state.secrets);
      state.connection_errors.denied = denied;
    }
  }

  static void on_rebalance(rd_kafka_t* client, rd_kafka_resp_err_t kind, rd_kafka_topic_partition_list_t* list,
                           void* /*opaque*/) {
    State& state = of(client);
    state.unanswered = Rebalance{kind == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, {}};
    for (const auto& element : elements(*list))
      state.unanswered->partitions.push_back({element.topic, element.partition});
    state.result.rebalance = state.unanswered;
    rd_kafka_yield(client);
  }

  void warn(const std::string& kind, std::string_view text) {
    auto& quiet_until = warned[kind];
    const bool repeat = Clock::now() < quiet_until;
    if (!repeat) quiet_until = Clock::now() + kRepeatInterval;
    log(repeat ? LogLevel::kDebug : LogLevel::kWarning, "Kafka: " + safe_text(text, secrets));
  }

  void throw_if_denied(rd_kafka_resp_err_t error, std::string_view text) const {
    if (!is_missing_grant(error)) return;
    throw Error(ErrorKind::kDenied, fmt::format("Kafka refused access: {}. Grant Read on the topics and on group '{}'",
                                                safe_text(text, secrets), printable(group)));
  }

  void throw_if_fatal() const {
    std::array<char, 512> reason{};
    const auto error = rd_kafka_fatal_error(client, reason.data(), reason.size());
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    const bool fenced = error == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID;
    throw Error(fenced ? ErrorKind::kTakenOver : ErrorKind::kUnavailable,
                fmt::format("the Kafka consumer cannot go on: {}{}", safe_text(reason.data(), secrets),
                            fenced ? ". Give each process its own source.properties.group.instance.id" : ""));
  }

  void take_error(const rd_kafka_message_t& message) {
    const TopicPartition partition{message.rkt != nullptr ? rd_kafka_topic_name(message.rkt) : "", message.partition};
    const std::string text =
        (partition.topic.empty() ? "" : partition.topic + ": ") + rd_kafka_message_errstr(&message);
    throw_if_denied(message.err, text);
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET && message.offset >= 0) {
      result.out_of_range[partition] = message.offset;
    } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      throw Error(ErrorKind::kUnavailable,
                  fmt::format("Kafka cannot tell where {} starts: {}", partition.name(), safe_text(text, secrets)));
    } else if (is_unreadable(message.err)) {
      throw Error(ErrorKind::kBadData, fmt::format("{} cannot be read: {}", describe_record(partition, message.offset),
                                                   safe_text(text, secrets)));
    } else if (is_refused_membership(message.err)) {
      throw Error(ErrorKind::kConfig, fmt::format("Kafka refused this member of group '{}': {}. Check source.topics "
                                                  "and source.properties",
                                                  printable(group), safe_text(text, secrets)));
    } else {
      warn(rd_kafka_err2name(message.err), text);
    }
  }

  /// Adds or removes partitions. This also answers the pending rebalance, if there is one.
  ErrorHandle change_assignment(bool gained, const ListHandle& list) {
    unanswered.reset();
    const char* protocol = rd_kafka_rebalance_protocol(client);
    if (subscribed && (protocol == nullptr || std::string_view(protocol) != "COOPERATIVE")) {
      const auto error = rd_kafka_assign(client, gained ? list.get() : nullptr);
      return ErrorHandle(error == RD_KAFKA_RESP_ERR_NO_ERROR ? nullptr : rd_kafka_error_new(error, nullptr));
    }
    return ErrorHandle(gained ? rd_kafka_incremental_assign(client, list.get())
                              : rd_kafka_incremental_unassign(client, list.get()));
  }

  void change_or_throw(bool gained, const ListHandle& list) {
    const ErrorHandle error = change_assignment(gained, list);
    if (!error) return;
    throw Error(ErrorKind::kUnavailable,
                "librdkafka refused a change of partitions: " + safe_text(rd_kafka_error_string(error.get()), secrets));
  }

  std::optional<Offsets> reply_offsets(rd_kafka_resp_err_t error, const ListHandle& list) const {
    throw_if_denied(error, rd_kafka_err2str(error));
    for (const auto& element : elements(*list)) {
      throw_if_denied(element.err, fmt::format("{}: {}", element.topic, rd_kafka_err2str(element.err)));
    }
    return error == RD_KAFKA_RESP_ERR_NO_ERROR ? offsets_in(*list) : std::nullopt;
  }

  /// Leaves the group, and returns false if that timed out. Destroying the client would then wait for the brokers.
  bool close() {
    const ErrorHandle refused(rd_kafka_consumer_close_queue(client, queue.get()));
    const auto deadline = Clock::now() + Duration(timeout_ms);
    while (!refused && rd_kafka_consumer_closed(client) == 0 && Clock::now() < deadline) {
      if (unanswered) change_assignment(false, to_list(unanswered->partitions));
      const MessageHandle dropped(rd_kafka_consume_queue(queue.get(), kCloseStepMs));
    }
    return rd_kafka_consumer_closed(client) != 0;
  }

  Log log;
  std::vector<std::string> secrets;
  std::string group;
  rd_kafka_t* client = nullptr;
  QueueHandle queue;
  int timeout_ms = kLongestRequestMs;
  bool subscribed = false;
  PollResult result;
  std::optional<Rebalance> unanswered;
  ConnectionErrors connection_errors;
  std::map<std::string, Clock::time_point> warned;
};

std::vector<std::string> property_problems(const config::Settings& settings) {
  std::vector<std::string> problems;
  make_conf(settings, problems);
  return problems;
}

Consumer::Consumer(const config::Settings& settings, Log log)
    : state_(std::make_unique<State>(State{.log = std::move(log), .secrets = config::secrets(settings)})) {
  std::vector<std::string> problems;
  ConfHandle conf = make_conf(settings, problems);
  if (!problems.empty()) throw Error(ErrorKind::kConfig, join(problems, "\n"));
  rd_kafka_conf_set_opaque(conf.get(), state_.get());
  rd_kafka_conf_set_log_cb(conf.get(), State::on_log);
  rd_kafka_conf_set_error_cb(conf.get(), State::on_error);
  rd_kafka_conf_set_rebalance_cb(conf.get(), State::on_rebalance);

  std::array<char, 512> reason{};
  state_->client = rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), reason.data(), reason.size());
  if (state_->client == nullptr) {
    if (lacks_descriptors()) throw exhausted(Resource::kDescriptors, "the Kafka consumer");
    if (rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE)
      throw exhausted(Resource::kThreads, "the Kafka consumer");
    throw Error(ErrorKind::kConfig, "source.properties: " + safe_text(reason.data(), state_->secrets));
  }
  std::ignore = conf.release();  // The client owns it now.
  rd_kafka_poll_set_consumer(state_->client);
  rd_kafka_set_log_queue(state_->client, nullptr);
  state_->queue.reset(rd_kafka_queue_get_consumer(state_->client));
  state_->group = property("group.id");
  state_->timeout_ms = std::min(kLongestRequestMs, std::stoi(property("socket.timeout.ms")));
}

Consumer::~Consumer() {
  const bool closed = state_->close();
  state_->queue.reset();
  if (closed) destroy_or_abandon(state_->client);
}

void Consumer::set_login(const config::KafkaSettings& settings) {
  const auto user = settings.properties.find("sasl.username");
  const auto password = settings.properties.find("sasl.password");
  if (user == settings.properties.end() || password == settings.properties.end()) return;
  // It fails only for a null argument.
  const ErrorHandle none(rd_kafka_sasl_set_credentials(state_->client, user->second.c_str(), password->second.c_str()));
}

std::string Consumer::property(const char* name) const {
  std::array<char, 1024> value{};
  size_t size = value.size() - 1;
  rd_kafka_conf_get(rd_kafka_conf(state_->client), name, value.data(), &size);
  return value.data();
}

const ConnectionErrors& Consumer::connection_errors() const { return state_->connection_errors; }

void Consumer::subscribe(const std::set<std::string>& topics) {
  TopicPartitions whole;
  for (const std::string& topic : topics) whole.push_back({topic, RD_KAFKA_PARTITION_UA});
  if (const auto error = rd_kafka_subscribe(state_->client, to_list(whole).get())) {
    throw Error(ErrorKind::kConfig, fmt::format("source.topics cannot be subscribed to: {}", rd_kafka_err2str(error)));
  }
  state_->subscribed = true;
}

PollResult Consumer::poll(Duration timeout) {
  PollResult& result = state_->result;
  auto current = result.batches.end();
  size_t bytes = 0;
  for (size_t count = 0; count < kPollRecords && bytes < kPollBytes && !result.rebalance; ++count) {
    const MessageHandle message(
        rd_kafka_consumer_poll(state_->client, count == 0 ? static_cast<int>(timeout.count()) : 0));
    if (!message) break;
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      state_->take_error(*message);
      continue;
    }
    const char* topic = rd_kafka_topic_name(message->rkt);
    if (current == result.batches.end() || current->first.number != message->partition ||
        current->first.topic != topic) {
      current = result.batches.try_emplace({topic, message->partition}).first;
    }
    current->second.add({message->offset, view_of(message->key, message->key_len),
                         view_of(message->payload, message->len), rd_kafka_message_timestamp(message.get(), nullptr)});
    bytes += message->key_len + message->len;
  }
  state_->throw_if_fatal();
  return std::exchange(result, {});
}

void Consumer::wake() { rd_kafka_queue_yield(state_->queue.get()); }

void Consumer::assign(const Offsets& starts) { state_->change_or_throw(true, to_list(starts)); }

void Consumer::unassign(const TopicPartitions& partitions) { state_->change_or_throw(false, to_list(partitions)); }

void Consumer::set_paused(const TopicPartitions& partitions, bool paused) {
  if (partitions.empty()) return;
  (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(state_->client, to_list(partitions).get());
}

void Consumer::wake_fetchers(const TopicPartitions& partitions) {
  // Any request wakes librdkafka's thread for that broker. The reply does not matter, so the timeout is 0.
  if (!partitions.empty()) rd_kafka_offsets_for_times(state_->client, to_list(partitions, kLatest).get(), 0);
}

std::optional<TopicMetadata> Consumer::list_topics() {
  const rd_kafka_metadata_t* reply = nullptr;
  if (rd_kafka_metadata(state_->client, 1, nullptr, &reply, state_->timeout_ms) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return std::nullopt;
  }
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> answer(reply);
  state_->connection_errors = {};
  TopicMetadata metadata;
  for (const auto& topic : std::span(answer->topics, static_cast<size_t>(answer->topic_cnt))) {
    if (topic.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
    metadata.topics[topic.topic] = topic.err == RD_KAFKA_RESP_ERR_NO_ERROR ? topic.partition_cnt : 0;
  }
  return metadata;
}

std::optional<Offsets> Consumer::committed(const TopicPartitions& partitions) {
  if (partitions.empty()) return Offsets{};
  const ListHandle list = to_list(partitions);
  return state_->reply_offsets(rd_kafka_committed(state_->client, list.get(), state_->timeout_ms), list);
}

std::optional<Offsets> Consumer::offsets_at(const TopicPartitions& partitions, int64_t time) {
  if (partitions.empty()) return Offsets{};
  const ListHandle list = to_list(partitions, time);
  auto offsets =
      state_->reply_offsets(rd_kafka_offsets_for_times(state_->client, list.get(), state_->timeout_ms), list);
  // If librdkafka did not query a partition, its entry still holds `time`, which must not be taken for an offset.
  const auto unanswered = [time](const auto& entry) { return entry.second == time; };
  if (offsets && (time < 0 ? offsets->size() < partitions.size()
                           : time > INT32_MAX && std::ranges::any_of(*offsets, unanswered))) {
    return std::nullopt;
  }
  return offsets;
}

std::optional<std::string> Consumer::commit(const Offsets& offsets) {
  const QueueHandle replies(rd_kafka_queue_new(state_->client));
  auto error = rd_kafka_commit_queue(state_->client, to_list(offsets).get(), replies.get(), nullptr, nullptr);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return rd_kafka_err2str(error);
  const Handle<rd_kafka_event_t, rd_kafka_event_destroy> reply(rd_kafka_queue_poll(replies.get(), state_->timeout_ms));
  error = reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  state_->throw_if_denied(error, rd_kafka_err2str(error));
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return rd_kafka_err2str(error);
  const auto* results = rd_kafka_event_topic_partition_list(reply.get());
  if (results != nullptr && !offsets_in(*results)) return "the coordinator refused some of the partitions";
  return std::nullopt;
}

std::optional<int64_t> Consumer::unread(const TopicPartition& partition, int64_t next) const {
  int64_t low = -1;
  int64_t high = -1;
  rd_kafka_get_watermark_offsets(state_->client, partition.topic.c_str(), partition.number, &low, &high);
  // librdkafka's position also counts the control records of Kafka transactions, which it never delivers.
  const ListHandle position = to_list(TopicPartitions{partition});
  rd_kafka_position(state_->client, position.get());
  if (high < 0) return std::nullopt;
  return std::max<int64_t>(0, high - std::max({low, next, position->elems[0].offset}));
}

}  // namespace starsink::sources::kafka
