#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "change/change.h"
#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/table_mapping.h"

namespace starsink::pipeline {

/// A bad row that the Writer found. Its message names the table, unlike that of a bad row which the pipeline finds.
class RefusedByWriter : public Error {
 public:
  explicit RefusedByWriter(const Error& error) : Error(error) {}
};

/// Turns one change into calls on the writer, for one target. Its errors name neither the table nor the place.
class RowWriter {
 public:
  /// Each plan serves its image of the change, and is null if there is no such image.
  RowWriter(Subtask& subtask, const Change& change, EncodingPlan* after, EncodingPlan* before)
      : subtask_(subtask),
        change_(change),
        after_(after),
        before_(before),
        plan_(after != nullptr ? *after : *before) {}

  void write(const ChangeTraits& traits, const SchemaHistory* history, const Tags& tags);

 private:
  void remove(const Tags& tags);
  void append(const Tags& tags);
  void encode_row();
  /// So that these columns do not get their DEFAULT.
  void add_nulls(const std::vector<size_t>& columns);
  void warn_of_unseen_key();
  /// Takes the kept columns' values from the old image where it has them.
  void fill_from_old_image();
  /// Encodes the old key, if there can be one, and tells whether it differs from the row's.
  bool key_changed();
  void encode_old_key();
  void refuse_keyless(std::string_view action) const;
  [[noreturn]] void throw_lacks_key(size_t column) const;

  Subtask& subtask_;
  const Change& change_;
  EncodingPlan* after_;
  EncodingPlan* before_;
  EncodingPlan& plan_;
};

/// The change as a line of the dead-letter file. Values are encoded for the target where they can be.
std::string dead_letter_line(const TableMapping& mapping, const Change& change);

}  // namespace starsink::pipeline
