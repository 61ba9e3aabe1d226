#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "pipeline/schema/table_editor.h"

namespace starsink::pipeline {

/// Stops the run where a schema change leaves a column's stored values unlike the source's. A log or a client does not
/// send the earlier rows again, so what such a stop rests on is kept in the target's record.
class StaleValues : public TableEditor {
 public:
  using TableEditor::TableEditor;

  /// For a statement that gives a resolved column its type. `was` is the type that earlier rows gave it, if any did.
  void check_statement(const SourceColumn& column, const std::optional<SourceType>& was, uint64_t stamp);
  void check_conversion(const SourceColumn& column, const SourceType& was, bool stated);
  /// Repeats the stop for a conversion, unless the user has dealt with it.
  void check_earlier_conversions();

  /// Notes that the record had no room for the statements of an online schema change.
  void note_lost_statements();
  /// For a row with a new column that has no stated default. Stops the run if such a statement may have given it one.
  void check_not_in_doubt(const std::string& name);
  /// Notes that a row has added the column, and has not said what value the stored rows have.
  void note_unfilled(const std::string& name);
  /// For a statement that adds a resolved column, which a row may have added already.
  void check_addition(const SourceColumn& column);

  /// Notes the stop for a column that the source has dropped and added again.
  void note_readded(const std::string& name) { note(name, kReadded); }
  /// Whether a run's first row, which has this column, comes after the source dropped it.
  [[nodiscard]] bool is_readded(const std::string& name, uint64_t place) const;
  /// Forgets what the record says about the column's values and types.
  void forget(const std::string& name);

 private:
  static constexpr std::string_view kConverted = "converted", kReadded = "readded", kUnfilled = "unfilled";
  /// The note of lost statements concerns no one column. It stays, since no row proves that it shows every column.
  static constexpr std::string_view kAnyColumn = "-", kSwapped = "swapped";

  [[nodiscard]] bool guards(const std::string& name) const;
  /// The column's type in the source before this statement, as far as the target shows it.
  [[nodiscard]] std::optional<SourceType> recorded_type(const SourceColumn& column) const;
  /// Stops the run if the target has a value that the column's new type has rounded or cut in the source.
  void check_stored_values(const std::string& name, const ColumnType& precision);
  void refuse_conversion(const std::string& change, const std::string& name);
  [[nodiscard]] bool is_noted(const std::string& name, std::string_view cause) const;
  void note(const std::string& name, std::string_view cause);
};

}  // namespace starsink::pipeline
