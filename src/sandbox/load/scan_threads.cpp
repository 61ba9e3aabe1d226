#include "sandbox/load/scan_threads.h"

#include <algorithm>
#include <utility>

namespace starsink::sandbox {

void ScanThreads::open(std::int64_t transaction, const std::string& table, int backend) {
  scanners_.at(backend).push_back({transaction, table});
  most_open_ = std::max<std::uint64_t>(most_open_, open_count());
}

void ScanThreads::close(std::int64_t transaction) {
  for (auto& scanners : scanners_) {
    for (Scanner& scanner : scanners) scanner.closed = scanner.closed || scanner.transaction == transaction;
  }
  wake();
}

void ScanThreads::remove(std::int64_t transaction) {
  for (auto& scanners : scanners_) {
    std::erase_if(scanners, [&](const Scanner& scanner) { return scanner.transaction == transaction; });
  }
  wake();
}

bool ScanThreads::is_queued(std::int64_t transaction, const std::string& table) const {
  for (const auto& scanners : scanners_) {
    for (std::size_t i = options_.scan_threads; i < scanners.size(); ++i) {
      if (scanners[i].transaction == transaction && (table.empty() || scanners[i].table == table)) return true;
    }
  }
  return false;
}

bool ScanThreads::are_all_taken() const {
  return std::all_of(scanners_.begin(), scanners_.begin() + options_.backends,
                     [&](const auto& scanners) { return std::ssize(scanners) >= options_.scan_threads; });
}

bool ScanThreads::has_query_slot() const {
  return options_.query_queue_slots == 0 || std::cmp_less(open_count(), options_.query_queue_slots);
}

std::size_t ScanThreads::open_count() const {
  std::size_t count = 0;
  for (const auto& scanners : scanners_) count += scanners.size();
  return count;
}

void ScanThreads::when(std::function<bool()> ready, std::function<void()> action) {
  if (ready()) return action();
  blocked_.push_back({std::move(ready), std::move(action)});
}

void ScanThreads::wake() {
  for (auto& scanners : scanners_) {
    std::vector<Scanner> left;
    for (Scanner& scanner : scanners) {
      if (!scanner.closed || std::ssize(left) >= options_.scan_threads) left.push_back(std::move(scanner));
    }
    scanners = std::move(left);
  }
  if (!blocked_.empty()) clock_.after(Duration(1), [this] { resume_ready_requests(); });
}

void ScanThreads::resume_ready_requests() {
  for (BlockedRequest& request : std::exchange(blocked_, {})) when(std::move(request.ready), std::move(request.action));
}

}  // namespace starsink::sandbox
