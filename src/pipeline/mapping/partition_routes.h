#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "change/change_sink.h"
#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Where the rows of one shape go. It is computed once, and cached in `Shape::memo`.
struct ShapeRoute {
  std::vector<TableName> targets;
  std::vector<EncodingPlan> plans;   ///< One for each subtask and target.
  SchemaHistory* history = nullptr;  ///< Null if the source's rows cannot show a schema change.
  uint64_t history_owner = 0;        ///< The id of the PartitionRoutes that owns `history`.
  // The history's version when it last recorded this shape, from a row that was written or from one that was skipped.
  // The index is that row's `Change::all_columns`.
  std::array<uint64_t, 2> written_version{};
  std::array<uint64_t, 2> skipped_version{};
  /// Likewise when it was last checked for excluded columns, by Coverage. It is 1 if there is no history.
  std::array<uint64_t, 4> screened_version{};
  uint64_t registered_in = 0;     ///< The id of a RouteRegister that knows the shape.
  uint64_t emptyings_passed = 0;  ///< The `Emptyings::count` when a row last proved not to be late; see LateRows.
  bool may_be_shadow = false;     ///< See `ShadowTables::admit`.
};

/// Whether the target, which must exist, would keep or add up a row of this shape that it is given twice.
bool is_keyless_for(const TableMapping& mapping, const Shape& shape);

/// Finds the targets of one partition's source tables, and keeps the history of those tables' columns.
class PartitionRoutes {
 public:
  /// `options` must outlive this object, and may change meanwhile.
  PartitionRoutes(Subtask& subtask, const ChangeSinkOptions& options);

  ShapeRoute& of(const Shape& shape) {
    auto* known = static_cast<ShapeRoute*>(shape.memo.get());
    return known != nullptr && (known->history == nullptr || known->history_owner == id_) ? *known : make_route(shape);
  }
  /// The tables of gh-ost and LHM have none, unless `is_listed`.
  [[nodiscard]] std::vector<TableName> targets_of(const SourceTable& table) const;
  /// Whether `source.tables` or a route has the table's very name, and not only a pattern that matches it.
  [[nodiscard]] bool is_listed(const SourceTable& table) const;
  /// Tells the user, once, that the table is not loaded although the settings select it.
  void note_left_out(const SourceTable& table) const;
  [[nodiscard]] TableMapping map(const SourceTable& source, const TableName& target) const;
  SchemaHistory& history(const SourceTable& table) { return histories_[table.full_id()]; }

  bool leads_to(const Shape& shape, const TableName& table);
  /// Whether all targets of the shape exist and have keys, and the shape has all their key columns.
  bool can_delete(const Shape& shape);
  /// The columns that rows can give to the table's first target. There are none if that does not exist.
  [[nodiscard]] std::vector<std::string> target_columns(const SourceTable& table) const;

  [[nodiscard]] Subtask& subtask() const { return subtask_; }
  [[nodiscard]] const ChangeTraits& traits() const { return options_.traits; }

 private:
  [[gnu::noinline]] ShapeRoute& make_route(const Shape& shape);

  Subtask& subtask_;
  const ChangeSinkOptions& options_;
  const uint64_t id_;
  std::map<std::string, SchemaHistory> histories_;  ///< By source table.
};

}  // namespace starsink::pipeline
