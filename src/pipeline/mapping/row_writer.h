#pragma once

#include <string>

#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/mapping/key_tracker.h"

namespace starsink::pipeline {

/// A bad row that the Writer found. Its message names the table, unlike that of a bad row which the pipeline finds.
class RefusedByWriter : public Error {
 public:
  explicit RefusedByWriter(const Error& error) : Error(error) {}
};

void call_writer(const auto& call) {
  try {
    call();
  } catch (const Error& error) {
    throw RefusedByWriter(error);
  }
}

/// Encodes a change for one target, and makes the matching calls on the subtask's Writer. The plans must be current.
/// `history` may be null. Throws kBadData for a bad row.
void write_row(Subtask& subtask, KeyTracker& keys, const Change& change, ChangePlans plans, const ChangeTraits& traits,
               const SchemaHistory* history, const Tags& tags);

/// The change as a line of the dead-letter file. Values are encoded for the target where they can be.
std::string dead_letter_line(const TableMapping& mapping, const Change& change);

}  // namespace starsink::pipeline
