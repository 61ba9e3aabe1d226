#pragma once

#include <optional>
#include <vector>

#include "pipeline/mapping/migration_store.h"

namespace starsink::pipeline {

/// Makes an online schema change look like the ALTER TABLE that it stands for. It notes the statements that alter a
/// shadow table, and gives their steps to the real table at the swap. See change/shadow_names.h for the terms.
///
/// The names of gh-ost's and LHM's shadows prove what they are. A table `_t_new` may be a user's, so its rows are left
/// out only once the triggers of pt-online-schema-change have been seen.
class ShadowTables {
 public:
  explicit ShadowTables(PartitionRoutes& routes) : routes_(routes) {}

  /// Returns the steps to follow in place of this one. A kRenameTable among them gives its table other rows.
  /// `is_past` says that an earlier run has dealt with the statement.
  std::vector<Ddl> translate(const Ddl& ddl, bool is_past);
  void note_truncated(const SourceTable& table, bool is_past);
  /// For a row of a table that may be a shadow. Returns nullopt if the row is a copy, and is to be left out. Otherwise
  /// returns the steps to follow before it.
  std::optional<std::vector<Ddl>> admit(const SourceTable& table);

 private:
  std::vector<Ddl> rename(const Ddl& ddl);
  std::vector<Ddl> swap(const Ddl& ddl);
  /// The steps of the shadow's statements, for the table of the swap.
  [[nodiscard]] std::vector<Ddl> steps_of(const Migration& migration, const Ddl& swap) const;
  /// Whether the step drops a table to make way for its shadow, as `--alter-foreign-keys-method=drop_swap` does.
  bool makes_way(const Ddl& ddl);
  /// The table has lost its name. Its target stays, but counts as dropped if a new table takes the name.
  /// `mark` is for `Migration::set_aside`.
  void set_aside(const SourceTable& table, Migration migration, uint64_t mark);
  void note_returned(const SourceTable& table);
  void note_mirror(const Ddl& ddl, std::vector<Ddl>& steps);
  /// Whether the step creates a shadow while the record tells of another of that name, as when a rerun meets an earlier
  /// migration. The other one's target must not get these rows, and the input will fill it again.
  bool starts_anew(const Ddl& ddl);
  /// Notes a step of a table that has the name of a shadow.
  void note_step(const Ddl& ddl);
  /// Keeps a step from the target of a table that pt-online-schema-change seems to have made, until it has a row.
  bool hold(const Ddl& ddl);
  /// Whether the record of a table that it may be the shadow of says that a tool has made it.
  bool is_made_by_tool(const SourceTable& shadow, uint64_t stamp);
  /// Whether a possible shadow has a target of its own, or is known to have rows in that of the real table.
  [[nodiscard]] bool is_loaded(const SourceTable& shadow) const;
  /// Removes the target that a shadow has got before it was known to be one.
  void drop_stray(const SourceTable& shadow, std::vector<Ddl>& steps);

  PartitionRoutes& routes_;
  JobState& job_ = routes_.subtask().job;
  MigrationStore store_{routes_};
  bool is_past_ = false;  ///< Of the current statement.
};

}  // namespace starsink::pipeline
