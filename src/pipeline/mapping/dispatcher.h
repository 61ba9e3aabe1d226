#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "change/change.h"
#include "pipeline/mapping/plan.h"
#include "pipeline/mapping/table_mapping.h"
#include "pipeline/schema/history.h"

namespace starsink::pipeline {

/// Takes one stream's events to their targets: routes them, keeps the targets' schemas up with them, and writes them.
/// It knows nothing of transactions or positions.
class Dispatcher {
 public:
  /// What is worked out once for a shape, and kept with it.
  struct Routed {
    std::vector<TableName> targets;
    std::vector<Plan> plans;  ///< For each subtask, one for each target.
    History* history = nullptr;
    uint64_t recorded = 0;        ///< The history's version when it last took this shape in.
    uint64_t recorded_whole = 0;  ///< Likewise, as all of the table's columns.
    uint64_t skipped = 0;         ///< Likewise, from a row that was skipped,
    uint64_t skipped_whole = 0;   ///< and from one that was both.
  };
  /// Takes a row that does not fit its table: why, and its line for the dead-letter file.
  using BadRow = std::function<void(const std::string& reason, const std::string& line)>;

  /// Only `ordered` rows, which follow each other as they did at the source, show changes by their shapes.
  Dispatcher(Job& job, const ChangeTraits& traits, bool ordered) : job_(job), traits_(traits), ordered_(ordered) {}

  /// Without this, a bad row throws kBadData.
  void on_bad_row(BadRow output) { bad_row_ = std::move(output); }
  void hold_ddl(bool hold) { traits_.trial = hold; }

  [[nodiscard]] std::vector<TableName> targets(const SourceTable& table) const;
  Routed& routed(const Shape& shape) { return shape.memo ? *static_cast<Routed*>(shape.memo.get()) : route(shape); }

  /// Whether the shape leads to existing tables only, and holds their keys.
  bool can_delete(Subtask& subtask, const Shape& shape);

  void write(Subtask& subtask, const Change& change, const Tags& tags);
  /// Writes an upsert if its text is of this shape and can go into its one target as it is. Else it does nothing.
  bool write_unread(Subtask& subtask, const Shape& shape, std::string_view text, const Tags& tags);
  void truncate(Subtask& subtask, const SourceTable& table, const Tags& tags);
  void alter(Subtask& subtask, const Ddl& ddl);
  /// These learn what they can from an event that an earlier run has stored, and change no table.
  void skip(const Change& change);
  void skip(const Ddl& ddl);

 private:
  Routed& route(const Shape& shape);
  TableMapping mapping(Subtask& subtask, const SourceTable& source, const TableName& target) const;
  void follow_shape(Subtask& subtask, const Change& change, Routed& routed);
  void write_to(Subtask& subtask, const Change& change, size_t target, const Tags& tags);
  void write_planned(Subtask& subtask, const Change& change, size_t target, const Tags& tags);
  Plan* plan_of(Subtask& subtask, const Image& image, size_t target);
  /// False if the target does not exist and need not.
  bool make_plans(Subtask& subtask, const Change& change, size_t target);

  Job& job_;
  ChangeTraits traits_;
  bool ordered_;
  BadRow bad_row_;
  std::map<std::string, History> histories_;  ///< By source table.
};

}  // namespace starsink::pipeline
