#include "cli/bench/driver.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <thread>

namespace starsink::bench {

Driver::Driver(Writer& writer, const Workload& workload, size_t stream)
    : writer_(writer), workload_(workload), rows_(workload.row_size, stream) {
  for (const auto& name : workload.tables) tables_.push_back(writer.table(name.database, name.table));
  std::vector<std::string> names;
  for (uint32_t number = 0; number < workload.partitions; ++number) {
    sources_.push_back({number, kRowsPerTransaction - number % kRowsPerTransaction, number % tables_.size()});
    names.push_back(std::to_string(number));
  }
  if (workload.positions) writer.claim_all(names);
}

uint64_t Driver::run(Seconds duration, uint64_t limit) {
  constexpr uint64_t kRowsBetweenClockReadings = 512;
  const auto start = Clock::now();
  uint64_t written = 0;
  for (Seconds elapsed{}; elapsed < duration && written < limit && !stopped_; elapsed = Clock::now() - start) {
    const uint64_t due = workload_.rate > 0 ? 1 + static_cast<uint64_t>(elapsed.count() * workload_.rate) : limit;
    const uint64_t count = std::min(std::min(due, limit) - written, kRowsBetweenClockReadings);
    write(count);
    written += count;
    if (written < limit && count < kRowsBetweenClockReadings) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  for (const auto& source : sources_) end_transaction(source);
  writer_.flush();
  return written;
}

void Driver::write(uint64_t count) {
  for (; count > 0; --count) {
    SourcePartition& source = sources_[turn_];
    if (++turn_ == sources_.size()) turn_ = 0;
    const bool last = --source.rows_left == 0;
    writer_.upsert(tables_[source.table], rows_.next(), {source.partition, last && !workload_.positions});
    if (++source.table == tables_.size()) source.table = 0;
    if (!last) continue;
    source.rows_left = kRowsPerTransaction;
    if (workload_.positions) end_transaction(source);
  }
}

void Driver::end_transaction(const SourcePartition& source) {
  writer_.end_transaction(source.partition, workload_.positions ? std::optional(Position{++offset_}) : std::nullopt);
}

Seconds cpu_time() { return Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC); }

double percentile(const std::vector<double>& values, double share) {
  if (values.empty()) return 0;
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(values.size())));
  std::vector<double> lowest(std::max<size_t>(rank, 1));
  std::ranges::partial_sort_copy(values, lowest);
  return lowest.back();
}

}  // namespace starsink::bench
