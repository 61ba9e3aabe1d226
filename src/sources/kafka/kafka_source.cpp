#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <mutex>
#include <set>
#include <utility>

#include "base/text.h"
#include "sources/connector.h"
#include "sources/kafka/assignment.h"
#include "sources/kafka/partition_forwarder.h"
#include "sources/kafka/properties.h"
#include "sources/kafka/start.h"
#include "sources/kafka/topics.h"

namespace starsink::sources {
namespace kafka {
namespace {

/// How often offsets and lag are brought up to date: while records are under way, and otherwise.
constexpr Duration kTick{250};
constexpr Duration kIdleTick{3000};
constexpr size_t kQueueBytes = size_t{2} << 20;
/// How often expired tombstones are looked for: after their retention, within these limits.
constexpr Duration kShortestSweep{1000};
constexpr Duration kLongestSweep{3'600'000};

std::vector<std::string> offline_problems(const config::Settings& settings) {
  std::vector<std::string> problems = setting_problems(settings);
  std::ranges::move(property_problems(settings), std::back_inserter(problems));
  try {
    const Topics topics(settings.source.kafka);
  } catch (const Error& error) {
    problems.emplace_back(error.what());
  }
  return problems;
}

/// One run of the source, on the consumer's thread.
class ConsumerLoop {
 public:
  ConsumerLoop(const config::Settings& settings, SourceContext& context, Consumer& consumer, VisibleOffsets& visible)
      : settings_(settings),
        kafka_(settings.source.kafka),
        context_(context),
        consumer_(consumer),
        watch_(consumer, settings, std::bind_front(&SourceContext::log, &context)),
        forwarder_(in_group()
                       ? make_partition_forwarder(context, visible)
                       : make_transaction_forwarder(settings, context, std::bind_front(&Consumer::wake, &consumer))),
        assignment_(settings, context, consumer, *forwarder_, threads_) {
    for (size_t subtask = 0; subtask < (in_group() ? context.parallelism() : 1); ++subtask) {
      threads_.emplace_back(kQueueBytes, std::bind_front(&Consumer::wake, &consumer));
    }
  }

  /// Even after an error, what was whole before it is committed, and its offsets too.
  void until(const std::atomic<bool>& stopping) {
    std::exception_ptr failure;
    const auto attempt = [&](const auto& work) {
      try {
        work();
      } catch (const Error&) {
        if (!failure) failure = std::current_exception();
      }
    };
    attempt([&] {
      while (!stopping) step();
    });
    context_.set_ready(false);
    attempt([&] { assignment_.finish(); });
    attempt([&] { throw_if_failed(); });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  /// With a transaction topic, this process takes every partition, and the group only keeps offsets.
  [[nodiscard]] bool in_group() const { return kafka_.transaction_topic.empty(); }

  void step() {
    if (auto metadata = watch_.refresh()) follow(std::move(*metadata));
    if (assignment_.advance()) {
      has_assignment_ = true;
      next_sweep_ = next_tick_ = {};
      watch_.refresh_soon();
      return;
    }
    if (Clock::now() >= next_tick_) tick();
    assignment_.regulate();
    throw_if_failed();
    const auto left = std::chrono::ceil<Duration>(std::min(next_tick_, watch_.next_refresh()) - Clock::now());
    // librdkafka's fetchers are prompted when the records run dry, so that must not take long to notice.
    PollResult result = consumer_.poll(flowing_ ? Duration(2) : std::max(left, Duration(1)));
    flowing_ = !result.batches.empty();
    if (flowing_ || result.rebalance) next_tick_ = std::min(next_tick_, Clock::now() + kTick);
    assignment_.take(std::move(result));
  }

  void tick() {
    for (size_t subtask = 0; subtask < threads_.size(); ++subtask) context_.writer(subtask).throw_if_failed();
    if (watch_.reachable()) assignment_.follow();
    const bool ready = watch_.reachable() && (has_assignment_ || metadata_.topics.empty());
    context_.set_ready(ready);
    const bool idle = ready && assignment_.at_rest();
    next_tick_ = Clock::now() + (idle ? kIdleTick : kTick);
    // Time in which the lane is busy or the brokers are away does not count against a source transaction.
    if (!in_group() && ready && !idle && !assignment_.rebalancing() && (!waited_.valid() || is_done(waited_))) {
      waited_ = threads_[0].post_step(
          [this, caught_up = assignment_.caught_up(kafka_.transaction_topic)] { forwarder_->wait(kTick, caught_up); });
    }
  }

  void follow(TopicMetadata metadata) {
    if (auto problem = metadata_problem(kafka_, metadata)) throw std::move(*problem);
    assignment_.note(metadata);
    std::vector<std::string> missing = missing_topics(kafka_, metadata);
    for (const std::string& line : missing) {
      if (std::ranges::find(missing_, line) == missing_.end()) context_.log(LogLevel::kWarning, line + "; waiting");
    }
    missing_ = std::move(missing);
    if (metadata != metadata_) next_sweep_ = {};
    metadata_ = std::move(metadata);
    if (in_group()) {
      subscribe();
    } else if (!assignment_.rebalancing()) {
      assign_to_self();
    }
    sweep();
  }

  void subscribe() {
    std::set<std::string> wanted(watch_.topics().named().begin(), watch_.topics().named().end());
    for (const auto& topic : metadata_.topics) wanted.insert(topic.first);
    if (wanted.empty() || wanted == subscription_) return;
    consumer_.subscribe(wanted);
    subscription_ = std::move(wanted);
  }

  void assign_to_self() {
    const Partitions owned = assignment_.partitions();
    Rebalance lost{.gained = false};
    std::ranges::copy_if(owned, std::back_inserter(lost.partitions),
                         [this](const auto& partition) { return !metadata_.has(partition.name()); });
    Rebalance gained{.gained = true};
    std::ranges::set_difference(metadata_.partitions(), owned, std::back_inserter(gained.partitions));
    for (const Rebalance& change : {lost, gained}) {
      if (!change.partitions.empty()) assignment_.take({.rebalance = change});
    }
  }

  /// Follows a fresh listing only, since a stale one would retire another member's new partition.
  void sweep() {
    if (Clock::now() < next_sweep_ || (swept_.valid() && !is_done(swept_))) return;
    next_sweep_ = Clock::now() + std::clamp(settings_.sink.tombstone_retention, kShortestSweep, kLongestSweep);
    // One that is still held is retired after the rebalance that releases it.
    std::set<std::string> owned;
    for (const auto& partition : assignment_.partitions()) owned.insert(partition.name());
    swept_ = threads_[0].post_step([this, metadata = metadata_, owned = std::move(owned)] {
      forwarder_->retire(
          [metadata, owned](const std::string& name) { return metadata.has(name) || owned.contains(name); });
    });
  }

  void throw_if_failed() const {
    for (const SubtaskThread& thread : threads_) thread.throw_if_failed();
  }

  const config::Settings& settings_;
  const config::KafkaSettings& kafka_;
  SourceContext& context_;
  Consumer& consumer_;
  TopicWatch watch_;
  std::unique_ptr<Forwarder> forwarder_;
  std::deque<SubtaskThread> threads_;  // After the reader, which their tasks use.
  Assignment assignment_;

  TopicMetadata metadata_;
  std::vector<std::string> missing_;
  std::set<std::string> subscription_;
  bool has_assignment_ = false;
  bool flowing_ = false;
  Clock::time_point next_tick_;
  Clock::time_point next_sweep_;
  std::future<void> swept_;
  std::future<void> waited_;
};

class KafkaSource final : public Source {
 public:
  explicit KafkaSource(config::Settings settings) : settings_(std::move(settings)) {}

  void run(SourceContext& context) override {
    await_progress_database(context, stopping_);
    if (stopping_) return;
    Consumer consumer(settings_, std::bind_front(&SourceContext::log, &context));
    {
      const std::lock_guard lock(mutex_);
      consumer_ = &consumer;
    }
    const auto detach = [this](void*) {
      const std::lock_guard lock(mutex_);
      consumer_ = nullptr;
    };
    const std::unique_ptr<void, decltype(detach)> attached(this, detach);
    ConsumerLoop(settings_, context, consumer, visible_).until(stopping_);
  }

  void stop() override {
    stopping_ = true;
    const std::lock_guard lock(mutex_);
    if (consumer_ != nullptr) consumer_->wake();
  }

 private:
  const config::Settings settings_;
  VisibleOffsets visible_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  Consumer* consumer_ = nullptr;
};

std::vector<Error> cluster_problems(const config::Settings& settings) {
  const config::KafkaSettings& kafka = settings.source.kafka;
  const auto quiet = [](LogLevel, std::string_view) {};
  Consumer consumer(settings, quiet);
  TopicWatch watch(consumer, settings, quiet);
  std::optional<TopicMetadata> metadata;
  while (!(metadata = watch.refresh())) consumer.poll(kTick);

  std::vector<Error> problems;
  if (auto problem = metadata_problem(kafka, *metadata)) problems.push_back(std::move(*problem));
  for (const std::string& line : missing_topics(kafka, *metadata)) problems.emplace_back(ErrorKind::kConfig, line);
  return problems;
}

std::unique_ptr<Source> make_kafka_source(const config::Settings& settings, const SourceOptions& /*options*/) {
  const std::vector<std::string> problems = offline_problems(settings);
  if (!problems.empty()) throw Error(ErrorKind::kConfig, join(problems, "\n"));
  return std::make_unique<KafkaSource>(settings);
}

std::vector<Error> check_kafka_source(const config::Settings& settings, bool offline) {
  std::vector<Error> problems;
  for (const std::string& line : offline_problems(settings)) problems.emplace_back(ErrorKind::kConfig, line);
  if (offline || !problems.empty()) return problems;
  try {
    return cluster_problems(settings);
  } catch (const Error& error) {
    return {error};
  }
}

}  // namespace
}  // namespace kafka

extern constexpr Connector kKafkaConnector{
    .name = "kafka",
    .lag_unit = "records",
    .make = kafka::make_kafka_source,
    .check = kafka::check_kafka_source,
};

}  // namespace starsink::sources
