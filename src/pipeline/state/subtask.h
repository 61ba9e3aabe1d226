#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/column_index.h"
#include "base/relaxed_counter.h"
#include "config/table_settings.h"
#include "pipeline/state/column_lineage.h"
#include "pipeline/state/job_state.h"
#include "pipeline/state/key_memory.h"
#include "pipeline/state/recent_rows.h"
#include "pipeline/state/resent_memory.h"
#include "pipeline/state/table_record.h"
#include "starsink/writer.h"

namespace starsink::pipeline {

/// Remembers what the server has refused for good, so that it is not asked again for each row.
class Refusals {
 public:
  [[nodiscard]] std::optional<Error> find(const std::string& request) const;
  void add(const std::string& request, const Error& refusal);

 private:
  std::map<uint64_t, Error> by_hash_;
};

/// A target table and its settings, as one subtask knows it.
struct Target {
  /// What this run has seen of a column in `TableOrigin::assumed`.
  struct Watch {
    size_t changes = 0;
    size_t queries = 0;
    std::set<uint64_t> written;  ///< Hashes of the keys of the rows that were written with the column.
  };

  TableName name;
  TableSettings sink_settings;
  config::PipelineTableSettings settings;
  std::map<std::string, SourceType> source_types;  ///< The parsed `source-types`, by column name in lower case.
  std::map<std::string, ColumnType> column_types;  ///< Likewise for `column-types`.
  std::optional<Table> table;                      ///< Unset while the table does not exist.
  uint64_t generation = 0;                         ///< Rises with each change to the schema.
  bool written = false;                            ///< This subtask may have given it rows that are not stored yet.
  bool zone_checked = false;                       ///< See `check_time_zone`.
  TableRecord record;                              ///< As this subtask last read or wrote it.
  ColumnLineage lineage;                           ///< Has the steps of the record, and those that could not be stored.
  std::set<std::string> dropped_sources;  ///< The source tables that this run has seen dropped while their rows stayed.
  uint64_t create_stamp = 0;              ///< Of the last CREATE TABLE that this run has read for it.
  std::map<std::string, Watch> watches;
  Refusals refused_changes;                   ///< Those that rows would ask for again and again.
  std::optional<std::string> last_partition;  ///< Of the last row of a new shape.
  TargetKeys keys;
  bool has_had_updates = false;  ///< From a source whose updates may leave out any column as unchanged.

  [[nodiscard]] const TableSchema& schema() const { return table->schema(); }
  /// Does `schema().find` in constant time.
  [[nodiscard]] std::optional<size_t> find_column(std::string_view column) const;
  /// Whether `include-columns` and `exclude-columns` let the column through.
  [[nodiscard]] bool includes(std::string_view column) const {
    return column != kGoneColumn && config::takes_column(sink_settings, column);
  }
  /// The type that `column-types` gives the column.
  [[nodiscard]] std::optional<ColumnType> chosen_type(std::string_view column) const;
  [[nodiscard]] bool is_lossy(std::string_view column) const;
  /// Whether the user wants the column's type left as it is, whatever the source's values need.
  [[nodiscard]] bool keeps_type(std::string_view column) const { return chosen_type(column) || is_lossy(column); }
  [[nodiscard]] bool ignores_deletes() const { return settings.deletes == config::Deletes::kIgnore; }
  /// Whether the user has asked for types to be inferred from values.
  [[nodiscard]] bool asks_inference() const {
    return !settings.primary_key.empty() || settings.append_only.value_or(false);
  }

 private:
  mutable ColumnIndex columns_;
  /// The generation and the number of columns for which `columns_` was made.
  mutable std::pair<uint64_t, size_t> indexed_;
};

/// The encoders' settings, from the pipeline file. Throws kConfig on an unknown time zone.
values::EncoderState make_encoder_state(const config::Settings& settings);

/// A row that is being encoded. It is reused, so that a row allocates nothing.
struct RowBuffer {
  std::vector<Cell> cells;
  std::vector<std::string> buffers;  ///< The text of converted cells, by target column.
};

/// One Writer, and the state that all partitions written through it share. Only one thread at a time may use it, but
/// any thread may read its RelaxedCounters.
class Subtask {
 public:
  Subtask(JobState& shared, Writer& own_writer, size_t number)
      : job(shared), writer(own_writer), index(number), encoding(make_encoder_state(shared.settings())) {}

  /// Returns the target, whose `table` is unset if it does not exist. Only targets that exist are cached.
  std::shared_ptr<Target> target(const TableName& name);
  /// Like `target`, without asking the server. Returns null for a target that is not cached.
  [[nodiscard]] Target* known_target(const TableName& name) const;
  void create(const std::shared_ptr<Target>& target, const TableSchema& schema, const TableRecord& record);
  /// The record that the server has for an existing target now.
  TableRecord stored_record(const Target& target);
  /// Reads that record, lets `change` edit it, and stores it if it has changed. Returns false if the account or the
  /// settings do not allow that; the target's `origin` has the change even then.
  bool update_record(Target& target, const ChangeTraits& traits, const std::function<void(TableRecord&)>& change);
  void alter(Target& target, const SchemaChange& change);
  /// Like `alter`, but waits for the outcome; see `Writer::try_alter`.
  std::optional<Error> try_alter(Target& target, const SchemaChange& change);
  /// Makes `target` look up anew the tables that have been dropped or changed from outside. Call it between source
  /// transactions, and only if later rows may be stored although earlier ones were rejected.
  void forget_outdated_targets();
  /// Picks up the columns that another client has added or widened, and returns whether there are any.
  bool refresh(Target& target);

  /// Counts, and warns about, the unusual values that the encoders have met since the last call.
  void report_values(Target& target) {
    if (encoding.total_count() != values_reported_) report_new_values(target);
  }

  JobState& job;
  Writer& writer;
  const size_t index;
  bool dry_run = job.settings().sink.dry_run;  ///< The writer changes nothing on the server.
  values::EncoderState encoding;
  KeyMemory keys;
  RecentRows recent_rows{job.settings().sink.buffer_size / 8};  ///< See `ResentChanges`.
  ResentMemory left_by_last_part;                               ///< See `ChangeSinkOptions::continues_stream`.
  /// For each target that this run has dropped, the landmark of the first row that it had read for it.
  std::map<std::string, uint64_t> dropped_tables;
  RowBuffer row;
  RowBuffer old_key;
  std::vector<size_t> kept_columns;  ///< The columns that keep their stored values when `row` is written.
  RelaxedCounter skipped_changes, ignored_deletes, zero_dates, infinite_dates, rounded_values, cut_values;

 private:
  void report_new_values(Target& target);
  void before_change(const Target& target, const SchemaChange& change);
  void after_change(Target& target, const SchemaChange& change);
  [[nodiscard]] std::string key_of(const TableName& name) const;

  std::map<std::string, std::shared_ptr<Target>> targets_;
  Refusals refused_tables_;
  uint64_t outdated_tables_ = 0;  ///< The `Writer::outdated_tables` that `targets_` reflects.
  uint64_t values_reported_ = 0;
  bool fractions_reported_ = false;
};

/// A source table paired with one of its targets.
struct TableMapping {
  Subtask& subtask;
  const ChangeTraits& traits;
  const SourceTable& source;
  std::shared_ptr<Target> target;
  std::string_view partition;  ///< The one that carries the change.
  std::string_view statement;  ///< The id of the TRUNCATE or DDL that is being followed. Empty for a row.

  /// Returns the column with the name that it has in the target, and with the type that `source-types` gives it.
  [[nodiscard]] SourceColumn resolve(SourceColumn column) const;
  /// Whether the target may have types that were inferred from values, now or by an earlier run.
  [[nodiscard]] bool infers() const {
    return traits.from_database || target->asks_inference() || policy().schema_change_behavior_set;
  }
  /// The column to create for a resolved source column of declared type. `first` is a value of it, or blank.
  [[nodiscard]] Column declared_column(const SourceColumn& column, bool key, Value first = {}) const;
  /// The rules for the values of the target's column of this index.
  [[nodiscard]] values::ColumnRules rules_of(size_t column) const;
  [[nodiscard]] values::ColumnMemory& memory(std::string_view column) const {
    return subtask.job.memory(target->name, column);
  }
  /// The job's samples, with those that the source has at hand.
  [[nodiscard]] Samples& samples() const;
  [[nodiscard]] const config::PipelineSettings& policy() const { return subtask.job.settings().pipeline; }
};

}  // namespace starsink::pipeline
