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

#include "change/change_sink.h"
#include "config/router.h"
#include "config/settings.h"
#include "config/table_settings.h"
#include "pipeline/state/alike_names.h"
#include "pipeline/state/emptyings.h"
#include "pipeline/state/excluded_columns.h"
#include "pipeline/state/letter_keeper.h"
#include "pipeline/state/migrations.h"
#include "pipeline/state/routed_sources.h"
#include "pipeline/state/samples.h"
#include "pipeline/state/shard_register.h"
#include "pipeline/state/snapshot_record.h"
#include "pipeline/values/encoder.h"
#include "starsink/hooks.h"

namespace starsink::pipeline {

/// How the bad rows of a partition are located and handled. The defaults suit a partition of client requests.
struct BadRowPolicy {
  std::function<std::string(uint64_t place)> describe = ChangeSinkOptions().describe;
  Verdict verdict = Verdict::kRefuse;
  bool rows_alone = false;  ///< A bad row does not take its transaction with it.
};

/// The state that all subtasks share. It is thread-safe. Most calls take a lock, so do not make them for every row.
class JobState {
 public:
  JobState(config::Settings settings, decltype(Hooks::log) log);

  [[nodiscard]] const config::Settings& settings() const { return settings_; }
  [[nodiscard]] const config::Router& router() const { return router_; }
  [[nodiscard]] const config::TableEntries& entries() const { return entries_; }
  /// The entries that name one table, and keep columns out of it.
  [[nodiscard]] const MisspellingIndex& filtering_entries() const { return filtering_entries_; }

  LetterKeeper& letters() { return letters_; }
  ExcludedColumns& excluded_columns() { return excluded_columns_; }

  void log(LogLevel level, std::string_view message) const;
  void warn_once(const std::string& message);

  /// Records that rows of `source` go to `target`. Throws kConfig if that exceeds `pipeline.max-tables`.
  void note_mapping(const SourceTable& source, const TableName& target);
  /// Whether another source table has written to `target`, or the routes make it likely that one will.
  [[nodiscard]] bool has_other_sources(const SourceTable& source, const TableName& target);
  /// Like `has_other_sources`, without the routes.
  [[nodiscard]] bool has_had_other_sources(const SourceTable& source, const TableName& target);
  /// Counts the statements that have dropped the source table or a column of it, and returns the new count.
  uint64_t count_removals(const SourceTable& source, uint64_t more = 0);
  void note_created(const TableName& target);
  /// Whether this process created the table, in which case no user chose its column types.
  [[nodiscard]] bool created(const TableName& target);
  /// The reference is valid as long as the job.
  values::ColumnMemory& memory(const TableName& target, std::string_view column);
  /// Likewise.
  TargetRows& rows_of(const TableName& target);
  /// All that `rows_of` has returned. Call it only once the source has returned.
  [[nodiscard]] const std::map<std::string, TargetRows>& target_rows() const { return target_rows_; }

  void set_bad_row_policy(const std::string& partition, BadRowPolicy policy);
  BadRowPolicy bad_row_policy(std::string_view partition);
  /// Implements `Hooks::on_rejected`. It writes the transaction to the dead-letter file before it returns kSkip.
  Verdict handle_rejection(const Rejection& rejection);
  [[nodiscard]] uint64_t dead_letters() const { return dead_letters_; }

  /// Call for each change sink. Tables can be parked only while all input can be read again.
  void note_input(bool can_be_read_again) { (can_be_read_again ? has_lasting_input_ : has_fleeting_input_) = true; }
  /// Implements `Hooks::may_park`.
  [[nodiscard]] bool may_park() const {
    return settings_.parks_tables() && !settings_.sink.dry_run && has_lasting_input_ && !has_fleeting_input_;
  }

  /// Held while a table's record is read, changed and written back.
  std::mutex record_mutex;
  ShardRegister shards;
  Emptyings emptyings;
  Migrations migrations;
  SnapshotEnds snapshot_ends;
  Samples samples;

 private:
  [[nodiscard]] MisspellingIndex index_filtering_entries() const;
  using ColumnId = std::pair<std::string, std::string>;  ///< The table, and the column in lower case.
  struct TargetUse {
    std::string first_source;
    bool has_several_sources = false;
    bool created = false;
  };

  const config::Settings settings_;
  const config::Router router_;
  const RoutedSources routed_sources_{settings_, router_};
  const config::TableEntries entries_{settings_.sink};
  const MisspellingIndex filtering_entries_ = index_filtering_entries();
  const decltype(Hooks::log) log_;
  LetterKeeper letters_{settings_};
  ExcludedColumns excluded_columns_{settings_};
  std::atomic<uint64_t> dead_letters_ = 0;
  std::atomic<bool> has_lasting_input_ = false;
  std::atomic<bool> has_fleeting_input_ = false;

  std::mutex mutex_;  ///< Guards the members below.
  std::set<std::string> warnings_;
  std::map<std::string, TargetUse> target_uses_;
  std::map<std::string, uint64_t> removals_;  ///< By source table.
  std::map<std::string, TargetRows> target_rows_;
  std::map<ColumnId, values::ColumnMemory> memories_;
  std::map<std::string, BadRowPolicy, std::less<>> policies_;
};

}  // namespace starsink::pipeline
