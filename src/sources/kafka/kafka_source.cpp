#include "sources/kafka/kafka_source.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <mutex>
#include <set>
#include <utility>

#include "base/text.h"
#include "sources/kafka/assignment.h"
#include "sources/kafka/cluster_watch.h"
#include "sources/kafka/database_scout.h"
#include "sources/kafka/properties.h"

namespace starsink::sources::kafka {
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
  ConsumerLoop(const config::Settings& settings, Host& host, Consumer& consumer)
      : settings_(settings),
        kafka_(settings.source.kafka),
        host_(host),
        consumer_(consumer),
        topics_(kafka_),
        watch_(consumer, topics_, settings.sink.retry_timeout, std::bind_front(&Host::log, &host)),
        reader_(in_group() ? make_partition_reader(settings, host)
                           : make_transaction_reader(settings, host, std::bind_front(&Consumer::wake, &consumer))),
        assignment_(settings, host, consumer, *reader_, lane_threads_) {
    for (size_t lane = 0; lane < (in_group() ? host.lane_count() : 1); ++lane) {
      lane_threads_.emplace_back(kQueueBytes, std::bind_front(&Consumer::wake, &consumer));
    }
  }

  /// Even after an error, what was whole before it is committed, and its offsets too.
  void until(const std::atomic<bool>& stopping) {
    std::exception_ptr failure;
    const auto attempt = [&](const auto& work) {
      try {
        work();
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    };
    attempt([&] {
      while (!stopping) step();
    });
    host_.set_ready(false);
    attempt([&] { assignment_.finish(); });
    attempt([&] { throw_if_failed(); });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  /// With a transaction topic, this process takes every partition, and the group only keeps offsets.
  [[nodiscard]] bool in_group() const { return kafka_.transaction_topic.empty(); }

  void step() {
    if (auto listing = watch_.look()) follow(std::move(*listing));
    if (assignment_.advance()) {
      has_assignment_ = true;
      next_sweep_ = next_tick_ = {};
      watch_.look_soon();
      return;
    }
    if (Clock::now() >= next_tick_) tick();
    assignment_.regulate();
    throw_if_failed();
    const auto left = std::chrono::ceil<Duration>(std::min(next_tick_, watch_.next_look()) - Clock::now());
    // librdkafka's fetchers are prompted when the records run dry, so that must not take long to notice.
    PollResult polled = consumer_.poll(flowing_ ? Duration(2) : std::max(left, Duration(1)));
    flowing_ = !polled.batches.empty();
    if (flowing_ || polled.rebalance) next_tick_ = std::min(next_tick_, Clock::now() + kTick);
    assignment_.take(std::move(polled));
  }

  void tick() {
    for (size_t lane = 0; lane < lane_threads_.size(); ++lane) host_.lane(lane).throw_if_failed();
    if (watch_.reachable()) assignment_.follow();
    const bool ready = watch_.reachable() && (has_assignment_ || listing_.topics.empty());
    host_.set_ready(ready);
    const bool idle = ready && assignment_.at_rest();
    next_tick_ = Clock::now() + (idle ? kIdleTick : kTick);
    // Time in which the lane is busy or the brokers are away does not count against a source transaction.
    if (!in_group() && ready && !idle && !assignment_.rebalancing() && (!waited_.valid() || is_done(waited_))) {
      waited_ = lane_threads_[0].post_step(
          [this, caught_up = assignment_.caught_up(kafka_.transaction_topic)] { reader_->wait(kTick, caught_up); });
    }
  }

  void follow(TopicMetadata listing) {
    if (auto problem = listing_problem(kafka_, listing)) throw std::move(*problem);
    assignment_.note(listing);
    std::vector<std::string> missing = missing_topics(kafka_, listing);
    for (const std::string& line : missing) {
      if (std::ranges::find(missing_, line) == missing_.end()) host_.log(LogLevel::kWarning, line + "; waiting");
    }
    missing_ = std::move(missing);
    if (listing != listing_) next_sweep_ = {};
    listing_ = std::move(listing);
    if (in_group()) {
      subscribe();
    } else if (!assignment_.rebalancing()) {
      assign_to_self();
    }
    sweep();
  }

  void subscribe() {
    std::set<std::string> wanted(topics_.named().begin(), topics_.named().end());
    for (const auto& topic : listing_.topics) wanted.insert(topic.first);
    if (wanted.empty() || wanted == subscription_) return;
    consumer_.subscribe(wanted);
    subscription_ = std::move(wanted);
  }

  void assign_to_self() {
    const Partitions held = assignment_.partitions();
    Rebalance lost{.gained = false};
    std::ranges::copy_if(held, std::back_inserter(lost.partitions),
                         [this](const auto& partition) { return !listing_.has(partition.name()); });
    Rebalance gained{.gained = true};
    std::ranges::set_difference(listing_.partitions(), held, std::back_inserter(gained.partitions));
    for (const Rebalance& change : {lost, gained}) {
      if (!change.partitions.empty()) assignment_.take({.rebalance = change});
    }
  }

  /// Follows a fresh listing only, since a stale one would retire another member's new partition.
  void sweep() {
    if (Clock::now() < next_sweep_ || (swept_.valid() && !is_done(swept_))) return;
    next_sweep_ = Clock::now() + std::clamp(settings_.sink.tombstone_retention, kShortestSweep, kLongestSweep);
    // One that is still held is retired after the rebalance that releases it.
    std::set<std::string> held;
    for (const auto& partition : assignment_.partitions()) held.insert(partition.name());
    swept_ = lane_threads_[0].post_step([this, listing = listing_, held = std::move(held)] {
      reader_->retire([listing, held](const std::string& name) { return listing.has(name) || held.contains(name); });
    });
  }

  void throw_if_failed() const {
    for (const LaneThread& lane_thread : lane_threads_) lane_thread.throw_if_failed();
  }

  const config::Settings& settings_;
  const config::KafkaSettings& kafka_;
  Host& host_;
  Consumer& consumer_;
  const Topics topics_;
  ClusterWatch watch_;
  std::unique_ptr<Reader> reader_;
  std::deque<LaneThread> lane_threads_;  // After the reader, which their tasks use.
  Assignment assignment_;

  TopicMetadata listing_;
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

  void run(Host& host) override {
    scout_database(settings_, host, stopping_);
    if (stopping_) return;
    Consumer consumer(settings_, std::bind_front(&Host::log, &host));
    {
      const std::lock_guard lock(mutex_);
      consumer_ = &consumer;
    }
    const auto detach = [this](void*) {
      const std::lock_guard lock(mutex_);
      consumer_ = nullptr;
    };
    const std::unique_ptr<void, decltype(detach)> attached(this, detach);
    ConsumerLoop(settings_, host, consumer).until(stopping_);
  }

  void stop() override {
    stopping_ = true;
    const std::lock_guard lock(mutex_);
    if (consumer_ != nullptr) consumer_->wake();
  }

 private:
  const config::Settings settings_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  Consumer* consumer_ = nullptr;
};

std::vector<Error> cluster_problems(const config::Settings& settings) {
  const config::KafkaSettings& kafka = settings.source.kafka;
  const auto quiet = [](LogLevel, std::string_view) {};
  const Topics topics(kafka);
  Consumer consumer(settings, quiet);
  ClusterWatch watch(consumer, topics, settings.sink.retry_timeout, quiet);
  std::optional<TopicMetadata> listing;
  while (!(listing = watch.look())) consumer.poll(kTick);

  std::vector<Error> problems;
  if (auto problem = listing_problem(kafka, *listing)) problems.push_back(std::move(*problem));
  for (const std::string& line : missing_topics(kafka, *listing)) problems.emplace_back(ErrorKind::kConfig, line);
  return problems;
}

}  // namespace
}  // namespace starsink::sources::kafka

namespace starsink::sources {

std::unique_ptr<Source> make_kafka_source(const config::Settings& settings) {
  const std::vector<std::string> problems = kafka::offline_problems(settings);
  if (!problems.empty()) throw Error(ErrorKind::kConfig, join(problems, "\n"));
  return std::make_unique<kafka::KafkaSource>(settings);
}

std::vector<Error> check_kafka_source(const config::Settings& settings, bool offline) {
  std::vector<Error> problems;
  for (const std::string& line : kafka::offline_problems(settings)) problems.emplace_back(ErrorKind::kConfig, line);
  if (offline || !problems.empty()) return problems;
  try {
    return kafka::cluster_problems(settings);
  } catch (const Error& error) {
    return {error};
  }
}

}  // namespace starsink::sources
