#pragma once

#include <optional>
#include <vector>

#include "pipeline/mapping/partition_routes.h"

namespace starsink::pipeline {

/// Keeps each source table's Migration in the records of its targets, since hours and restarts may pass between a
/// shadow's ALTER and its swap. Where it cannot, as without the ALTER privilege, only this process knows it.
class MigrationStore {
 public:
  explicit MigrationStore(PartitionRoutes& routes) : routes_(routes) {}

  /// Asks the server.
  Migration load(const SourceTable& table);
  /// Whether the table's shadow has this name, and triggers fill it. It asks the server only once, so it suits rows.
  bool is_mirrored_to(const SourceTable& table, const std::string& shadow);
  /// `is_past` says that an earlier run has dealt with the statement, so that the records know better.
  void save(const SourceTable& table, const Migration& migration, bool is_past);

  /// The swap with this stamp, if it has been read before. Asks the server.
  [[nodiscard]] std::optional<PastSwap> find_swap(const SourceTable& table, uint64_t stamp) const;
  void note_swap(const SourceTable& table, PastSwap swap);

  /// The table's targets that exist, and are not parked.
  [[nodiscard]] std::vector<TableMapping> targets_of(const SourceTable& table) const;

 private:
  void remember(const SourceTable& table, Migrations::Known known);

  PartitionRoutes& routes_;
  Migrations& shared_ = routes_.subtask().job.migrations;
};

}  // namespace starsink::pipeline
