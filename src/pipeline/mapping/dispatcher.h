#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"
#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/table_mapping.h"

namespace starsink::pipeline {

/// Routes one partition's changes to their target tables, creates and alters those tables as the changes require, and
/// writes the rows. It knows nothing of transactions or positions.
class Dispatcher {
 public:
  /// What is computed once for each shape, and kept as its memo.
  struct ShapeRoute {
    std::vector<TableName> targets;
    std::vector<EncodingPlan> plans;  ///< One for each subtask and target.
    SchemaHistory* history = nullptr;
    uint64_t history_owner = 0;  ///< The id of the dispatcher that has `history`.
    // The history's version when it last recorded this shape: from a row that was written or was skipped, and that
    // had `Change::all_columns` ("whole") or not.
    uint64_t recorded = 0;
    uint64_t recorded_whole = 0;
    uint64_t skipped = 0;
    uint64_t skipped_whole = 0;
  };
  /// Receives a row that does not fit its table: the reason, and the row's line for the dead-letter file.
  using OnBadRow = std::function<void(const std::string& reason, const std::string& line, uint64_t place)>;

  /// Without `on_bad_row`, a bad row throws kBadData.
  Dispatcher(Subtask& subtask, const ChangeTraits& traits, OnBadRow on_bad_row);

  [[nodiscard]] std::vector<TableName> targets(const SourceTable& table) const;
  ShapeRoute& routed(const Shape& shape) {
    auto* known = static_cast<ShapeRoute*>(shape.memo.get());
    return known != nullptr && (known->history == nullptr || known->history_owner == id_) ? *known : route(shape);
  }

  /// Whether all targets of the shape exist and have keys, and the shape has all their key columns.
  bool can_delete(const Shape& shape);

  void write(const Change& change, const Tags& tags);
  /// See `ChangeSink::try_upsert`.
  bool try_upsert(const Shape& shape, std::string_view json, const Tags& tags);
  void truncate(const SourceTable& table, const Tags& tags);
  void alter(const Ddl& ddl);
  /// These record what a change shows of its table's schema, and change no table.
  void observe(const Change& change);
  void observe(const Ddl& ddl);

 private:
  ShapeRoute& route(const Shape& shape);
  [[nodiscard]] TableMapping map_table(const SourceTable& source, const TableName& target) const;
  /// Throws the subtask's failure instead, if it has failed.
  [[nodiscard]] bool is_row_at_fault(const Error& error) const;
  void follow_shape(const Change& change, ShapeRoute& routed);
  void write_to(const Change& change, size_t target, const Tags& tags);
  void write_planned(const Change& change, size_t target, const Tags& tags);
  EncodingPlan* plan_of(const Image& image, size_t target);
  /// Returns false if the target does not exist and this change does not create it.
  bool make_plans(const Change& change, size_t target);

  Subtask& subtask_;
  JobState& job_;
  const ChangeTraits traits_;
  const OnBadRow on_bad_row_;
  const uint64_t id_;
  std::map<std::string, SchemaHistory> histories_;  ///< By source table.
};

}  // namespace starsink::pipeline
