#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/relaxed_counter.h"
#include "change/change.h"
#include "config/settings.h"
#include "pipeline/state/counters.h"
#include "pipeline/state/job_state.h"
#include "pipeline/values/encoder.h"
#include "starsink/writer.h"

namespace starsink::pipeline {

/// A target table and its settings, as one subtask knows it.
struct Target {
  TableName name;
  TableSettings sink_settings;
  config::PipelineTableSettings settings;
  std::map<std::string, SourceType> source_types;  ///< By column, in lower case.
  std::optional<Table> table;                      ///< Unset while it does not exist.
  uint64_t generation = 0;                         ///< Rises with each change to the schema.
  bool has_instants = false;

  [[nodiscard]] const TableSchema& schema() const { return table->schema(); }
  [[nodiscard]] bool takes(std::string_view column) const;
  [[nodiscard]] bool ignores_deletes() const { return settings.deletes == config::Deletes::kIgnore; }
  /// Whether the user has asked for types to be inferred from values.
  [[nodiscard]] bool asks_inference() const {
    return !settings.primary_key.empty() || settings.append_only.value_or(false);
  }
  /// The column with the type that `source-types` gives it, if any.
  [[nodiscard]] SourceColumn as_configured(SourceColumn column) const;
};

/// The encoders' settings, from the pipeline file. Throws kConfig on an unknown time zone.
values::EncoderState make_encoder_state(const config::Settings& settings);

/// A row being encoded. It is reused, so that a row costs no allocation.
struct RowBuffer {
  std::vector<Cell> cells;
  std::vector<std::string> buffers;  ///< By target column.
};

/// One writer, and the state that its streams share. For one thread at a time, but for `add_to`.
class Subtask {
 public:
  Subtask(JobState& job, Writer& writer, size_t index);

  [[nodiscard]] JobState& job() const { return job_; }
  [[nodiscard]] Writer& writer() const { return writer_; }
  [[nodiscard]] size_t index() const { return index_; }

  /// Looks the table up. Only tables that exist are remembered.
  std::shared_ptr<Target> target(const TableName& name);
  void create(const std::shared_ptr<Target>& target, const TableSchema& schema);
  void alter(Target& target, const SchemaChange& change);
  /// Whether the table turns out to have new or wider columns.
  bool refresh(Target& target);

  /// Counts, and warns of, the dates and instants that the encoders have met since the last call.
  void note_values(Target& target) {
    if (values_met() != values_noted_) note_new_values(target);
  }
  void add_to(Counters& counters) const;

  values::EncoderState values;
  RowBuffer row;
  RowBuffer old_key;
  std::vector<size_t> kept_columns;
  RelaxedCounter skipped_changes, ignored_deletes;

 private:
  [[nodiscard]] uint64_t values_met() const {
    return values.zero_dates + values.infinite_dates + values.cut_fractions + values.instants +
           values.doubtful_decimals;
  }
  void note_new_values(Target& target);
  [[nodiscard]] std::string key_of(const TableName& name) const;

  JobState& job_;
  Writer& writer_;
  size_t index_;
  std::map<std::string, std::shared_ptr<Target>> targets_;
  RelaxedCounter zero_dates_, infinite_dates_;
  uint64_t values_noted_ = 0;
  uint64_t instants_noted_ = 0;
  bool fractions_noted_ = false;
};

}  // namespace starsink::pipeline
