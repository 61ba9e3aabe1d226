#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <utility>

#include "base/exceptions.h"
#include "base/text.h"
#include "sources/connector.h"
#include "sources/inspection.h"
#include "sources/kafka/assignment.h"
#include "sources/kafka/partition_forwarder.h"
#include "sources/kafka/properties.h"
#include "sources/kafka/start.h"
#include "sources/kafka/topics.h"

namespace starsink::sources {
namespace kafka {
namespace {

/// The intervals at which offsets are committed and the lag is reported, when the source is busy and when it is idle.
constexpr Duration kTick{250};
constexpr Duration kIdleTick{3000};
/// How often records that wait for their turn are looked at.
constexpr Duration kWaitingTick{20};
/// Positions of deleted partitions are retired once per tombstone retention period, clamped to these limits.
constexpr Duration kShortestSweep{1000};
constexpr Duration kLongestSweep{3'600'000};
/// A dry run ends if no record comes for `sink.retry.timeout`, clamped to these limits. That happens when a Kafka
/// transaction that is still open hides the rest.
constexpr Duration kLeastPatience{3000};
constexpr Duration kMostPatience{10'000};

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
  ConsumerLoop(SourceContext& context, Consumer& consumer, VisibleOffsets& visible)
      : kafka_(context.settings().source.kafka),
        context_(context),
        consumer_(consumer),
        watch_(consumer, context.settings(), std::bind_front(&SourceContext::log, &context)),
        assignment_(context, consumer,
                    in_group() ? make_partition_forwarder(context, visible)
                               : make_transaction_forwarder(context, std::bind_front(&Consumer::wake, &consumer)),
                    in_group() ? context.parallelism() : 1) {}

  /// Even after an error, it commits the transactions that have ended, and their offsets.
  void run(const std::stop_token& stop) {
    std::vector<Error> failures;
    passes(failures, [&] {
      while (!stop.stop_requested() && !(dry_run_ && has_read_enough())) step();
      if (dry_run_ && !stop.stop_requested()) end_dry_run();
    });
    context_.set_ready(false);
    passes(failures, [&] { assignment_.finish(); });
    if (!failures.empty()) throw Error(failures.front());
    assignment_.throw_if_failed();
  }

 private:
  /// With a transaction topic, this process reads every partition, and uses the group only to store offsets.
  [[nodiscard]] bool in_group() const { return kafka_.transaction_topic.empty(); }

  /// A dry run reads the records that are there, and does not wait for more.
  [[nodiscard]] bool has_read_enough() const {
    if (!watch_.reachable() || assignment_.rebalancing()) return false;
    if (context_.inspection != nullptr && context_.inspection->has_enough()) return true;
    return assignment_.has_passed_all() || Clock::now() - last_news_ > patience_;
  }

  /// An inspection reports what is left by itself.
  void end_dry_run() {
    const std::vector<std::string> unread = assignment_.finish_passed();
    if (context_.inspection != nullptr || unread.empty()) return;
    context_.log(LogLevel::kWarning,
                 fmt::format("the dry run ends, since no record has come for {} s. It has not read {}. A Kafka "
                             "transaction may still be open there; run it again once that has ended",
                             patience_.count() / 1000, printable(join(unread, ", "), 2000)));
  }

  void step() {
    if (auto metadata = watch_.refresh()) on_metadata(std::move(*metadata));
    if (assignment_.advance_rebalance()) {
      has_assignment_ = true;
      last_news_ = Clock::now();
      next_sweep_ = next_tick_ = {};
      watch_.refresh_soon();
      return;
    }
    if (Clock::now() >= next_tick_) tick();
    const bool records_wait = assignment_.advance_records();
    assignment_.apply_backpressure();
    assignment_.throw_if_failed();
    auto left = std::chrono::ceil<Duration>(std::min(next_tick_, watch_.next_refresh()) - Clock::now());
    if (records_wait || dry_run_) left = std::min(left, kWaitingTick);
    // The first empty poll wakes librdkafka's fetchers, so the timeout is short while records are arriving.
    PollResult result = consumer_.poll(assignment_.receiving() ? Duration(2) : std::max(left, Duration(1)));
    if (!result.batches.empty() || result.rebalance) next_tick_ = std::min(next_tick_, Clock::now() + kTick);
    if (dry_run_ && (!result.batches.empty() || assignment_.waits_for_subtask() || !watch_.reachable()))
      last_news_ = Clock::now();
    assignment_.dispatch(std::move(result));
  }

  void tick() {
    context_.throw_if_failed();
    if (watch_.reachable()) assignment_.report_progress();
    assignment_.report_lag(watch_.reachable());
    const bool ready = watch_.reachable() && (has_assignment_ || metadata_.topics.empty());
    context_.set_ready(ready);
    const bool idle = ready && assignment_.at_rest();
    next_tick_ = Clock::now() + (idle ? kIdleTick : kTick);
    // Time in which the subtask is busy or the brokers are unreachable does not count towards the transaction timeout.
    if (!in_group() && ready && !idle && !assignment_.rebalancing() && (!waited_.valid() || is_done(waited_))) {
      const bool caught_up = assignment_.caught_up(kafka_.transaction_topic);
      waited_ = assignment_.post_step([caught_up](Forwarder& forwarder) { forwarder.wait(kTick, caught_up); });
    }
  }

  void on_metadata(TopicMetadata metadata) {
    if (auto problem = metadata_problem(kafka_, metadata)) throw std::move(*problem);
    assignment_.note_metadata(metadata);
    std::vector<std::string> missing = missing_topics(kafka_, metadata);
    for (const std::string& line : missing) {
      // `check` lists these as problems.
      if (context_.inspection != nullptr || std::ranges::find(missing_, line) != missing_.end()) continue;
      context_.log(LogLevel::kWarning, dry_run_ ? line : line + "; waiting");
    }
    missing_ = std::move(missing);
    if (metadata != metadata_) next_sweep_ = {};
    metadata_ = std::move(metadata);
    // Joining the group would take partitions from a running job.
    if (in_group() && !dry_run_) {
      subscribe();
    } else if (!assignment_.rebalancing()) {
      assign_to_self();
    }
    sweep();
  }

  void subscribe() {
    std::set<std::string> wanted(kafka_.topics.begin(), kafka_.topics.end());
    for (const auto& topic : metadata_.topics) wanted.insert(topic.first);
    if (wanted.empty() || wanted == subscription_) return;
    consumer_.subscribe(wanted);
    subscription_ = std::move(wanted);
  }

  void assign_to_self() {
    const TopicPartitions owned = assignment_.partitions();
    Rebalance lost{.gained = false};
    std::ranges::copy_if(owned, std::back_inserter(lost.partitions),
                         [this](const auto& partition) { return !metadata_.has(partition.name()); });
    Rebalance gained{.gained = true};
    std::ranges::set_difference(metadata_.partitions(), owned, std::back_inserter(gained.partitions));
    for (const Rebalance& change : {lost, gained}) {
      if (!change.partitions.empty()) assignment_.dispatch({.rebalance = change});
    }
  }

  /// Retires the positions of deleted partitions. Stale metadata would retire another member's new partition too.
  void sweep() {
    if (Clock::now() < next_sweep_ || (swept_.valid() && !is_done(swept_))) return;
    next_sweep_ =
        Clock::now() + std::clamp(context_.settings().sink.tombstone_retention, kShortestSweep, kLongestSweep);
    // A partition that this process still owns is retired later, after the rebalance that revokes it.
    std::set<std::string> owned;
    for (const auto& partition : assignment_.partitions()) owned.insert(partition.name());
    const auto listed = [metadata = metadata_, owned = std::move(owned)](const std::string& name) {
      return metadata.has(name) || owned.contains(name);
    };
    swept_ = assignment_.post_step([listed](Forwarder& forwarder) { forwarder.retire(listed); });
  }

  const config::KafkaSettings& kafka_;
  SourceContext& context_;
  Consumer& consumer_;
  TopicWatch watch_;
  Assignment assignment_;
  const bool dry_run_ = context_.settings().sink.dry_run;
  const Duration patience_ = std::clamp(context_.settings().sink.retry_timeout, kLeastPatience, kMostPatience);

  TopicMetadata metadata_;
  std::vector<std::string> missing_;
  std::set<std::string> subscription_;
  bool has_assignment_ = false;
  Clock::time_point last_news_;
  Clock::time_point next_tick_;
  Clock::time_point next_sweep_;
  std::future<void> swept_;
  std::future<void> waited_;
};

class KafkaSource final : public Source {
 public:
  explicit KafkaSource(const config::KafkaSettings& settings)
      : tls_files_(tls_file_hashes(settings)), reloaded_(settings) {}

  void run(SourceContext& context) override {
    if (!await_progress_database(context, stop_.get_token())) return;
    Consumer consumer(context.settings(), std::bind_front(&SourceContext::log, &context));
    const auto detach = [](KafkaSource* source) { source->attach(nullptr); };
    const std::unique_ptr<KafkaSource, decltype(detach)> attached(this, detach);
    attach(&consumer);
    const std::stop_callback wake_on_stop(stop_.get_token(), [&consumer] { consumer.wake(); });
    ConsumerLoop(context, consumer, visible_).run(stop_.get_token());
  }

  void stop() override { stop_.request_stop(); }

  /// librdkafka takes a new SASL login while it runs, but reads its certificates only once.
  Reload prepare_reload(const config::Settings& settings) override {
    Reload reload{.apply = [this, kafka = settings.source.kafka] {
      const std::lock_guard lock(mutex_);
      reloaded_ = kafka;
      if (consumer_ != nullptr) consumer_->set_login(reloaded_);
    }};
    for (const auto& [property, hash] : tls_file_hashes(settings.source.kafka)) {
      if (tls_files_.at(property) != hash) reload.need_a_restart.push_back("the file in source.properties." + property);
    }
    return reload;
  }

 private:
  void attach(Consumer* consumer) {
    const std::lock_guard lock(mutex_);
    consumer_ = consumer;
    if (consumer_ != nullptr) consumer_->set_login(reloaded_);
  }

  const std::map<std::string, uint64_t> tls_files_;
  VisibleOffsets visible_;
  std::stop_source stop_;

  std::mutex mutex_;
  config::KafkaSettings reloaded_;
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
  return std::make_unique<KafkaSource>(settings.source.kafka);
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

bool may_store_for_topics(std::string_view partition, const config::Settings& settings) {
  if (partition.find('/') != std::string_view::npos) return partition == transactions_partition(settings);
  return Topics(settings.source.kafka).covers(partition.substr(0, partition.rfind('-')));
}

}  // namespace
}  // namespace kafka

extern constexpr Connector kKafkaConnector{
    .name = "kafka",
    .lag_unit = "records",
    .make = kafka::make_kafka_source,
    .check = kafka::check_kafka_source,
    .may_store = kafka::may_store_for_topics,
    .after_reset =
        "The consumer group keeps its offsets. To load the earlier records again, move those, or under "
        "exactly-once set source.startup-mode: earliest.\n",
};

}  // namespace starsink::sources
