#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "change/change.h"
#include "config/router.h"
#include "config/settings.h"
#include "pipeline/values/encoder.h"
#include "starsink/error.h"
#include "starsink/hooks.h"

namespace starsink::pipeline {

/// How a partition's bad rows are described, and what becomes of them.
struct PartitionRules {
  std::function<std::string(uint64_t place)> describe;
  Verdict verdict = Verdict::kStop;
};

/// What all subtasks share. Safe from any thread, and not for a row's way.
class JobState {
 public:
  using Log = std::function<void(LogLevel, std::string_view)>;

  JobState(config::Settings settings, Log log);

  [[nodiscard]] const config::Settings& settings() const { return settings_; }
  [[nodiscard]] const config::Router& router() const { return router_; }

  void log(LogLevel level, std::string_view message) const;
  /// Logs a warning, unless it has been logged before.
  void warn_once(const std::string& message);

  // Target tables.

  /// Notes that `source` feeds `target`. Throws kConfig if that is one table too many.
  void note_mapping(const SourceTable& source, const TableName& target);
  /// Whether a source table other than `source` has fed `target`, or by the routes is likely to.
  [[nodiscard]] bool merged(const SourceTable& source, const TableName& target);
  void note_created(const TableName& target);
  /// Whether this process made the table, so that its types are ours and not a user's choice.
  [[nodiscard]] bool created(const TableName& target);
  /// Lasts as long as the job.
  values::ColumnMemory& memory(const TableName& target, std::string_view column);
  /// Notes what a column of `target` is called from now on; an empty `to` says that `from` is in use again.
  void note_rename(const TableName& target, std::string_view from, const std::string& to);
  /// The name that a column was last seen to be given; empty if none.
  [[nodiscard]] std::string renamed_to(const TableName& target, std::string_view column);

  // Partitions and bad rows. A partition without rules holds requests, whose senders hear of their bad rows.

  void set_rules(const std::string& partition, PartitionRules rules);
  std::string describe_place(std::string_view partition, uint64_t place);
  /// Gives the partition's verdict; if that is kSkip, the transaction is in the dead-letter file.
  Verdict judge(const Rejection& rejection);
  [[nodiscard]] uint64_t dead_letters() const { return dead_letters_; }

 private:
  using ColumnId = std::pair<std::string, std::string>;  ///< The table, and the column in lower case.
  struct TargetUse {
    std::string first_source;
    bool merged = false;
    bool created = false;
  };

  PartitionRules rules_of(std::string_view partition);

  const config::Settings settings_;
  const config::Router router_;
  const Log log_;
  std::atomic<uint64_t> dead_letters_ = 0;

  std::mutex mutex_;  ///< Guards what follows.
  std::set<std::string> warnings_;
  std::map<std::string, TargetUse> target_uses_;
  std::map<ColumnId, values::ColumnMemory> memories_;
  std::map<ColumnId, std::string> renames_;
  std::map<std::string, PartitionRules, std::less<>> rules_;
};

}  // namespace starsink::pipeline
