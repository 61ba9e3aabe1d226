#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "sink/buffer/appender.h"
#include "sink/rows/throttle.h"
#include "sink/worker.h"

namespace starsink::sink {

/// What stands behind a Writer.
class Intake {
 public:
  explicit Intake(Context& shared) : context(shared), subtask(shared), appender(shared.config, subtask.log()) {}
  /// The subtask reads what the appender and the tables own, so it stops first.
  ~Intake() { subtask.stop({ErrorKind::kUsage, "the sink is closed"}); }

  /// The log's number for the partition that users call by this number.
  uint32_t numbered_partition(uint32_t number) {
    return number < small_numbers_.size() && small_numbers_[number] != kUnknown ? small_numbers_[number]
                                                                                : look_up_partition(number);
  }
  /// Checks that the subtask is well, and that a row may end its transaction.
  LogTags origin(uint32_t partition, bool txn_end, uint64_t place) {
    subtask.log().throw_if_failed();
    if (txn_end && is_claimed(partition)) refuse_end_without_position();
    return {partition, txn_end, place};
  }
  LogTags untagged();
  [[nodiscard]] bool is_claimed(uint32_t partition) const { return partition < claimed.size() && claimed[partition]; }
  OpenTable& adopt(const std::shared_ptr<SharedTable>& table, SchemaRef schema);
  void demand_exactly_once(const char* call) const;

  Context& context;
  Worker subtask;
  Appender appender;
  std::map<std::shared_ptr<SharedTable>, OpenTable> tables;
  /// A flood of bad rows must not become a flood of queries.
  Throttle refreshes{Duration(500)};
  std::vector<bool> claimed;  ///< By the log's number.

 private:
  static constexpr uint32_t kUnknown = UINT32_MAX;

  uint32_t look_up_partition(uint32_t number);
  [[noreturn]] static void refuse_end_without_position();

  std::vector<uint32_t> small_numbers_;
  uint32_t untagged_ = kUnknown;
};

}  // namespace starsink::sink
