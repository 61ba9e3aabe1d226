#include "pipeline/mapping/parked_targets.h"

#include <algorithm>
#include <utility>

namespace starsink::pipeline {

ParkedTargets::ParkedTargets(Subtask& subtask, const ChangeSinkOptions& options, KeyTracker& keys,
                             const Partition& partition)
    : subtask_(subtask), options_(options), keys_(keys), partition_(partition) {
  // A client's requests come from no input of the job's.
  if (options.bad_rows == BadRows::kRefuse) return;
  subtask.job.note_input(options.can_be_read_again);
  if (options.can_be_read_again) return;
  if (const auto parked = writer_.parked_error()) throw Error(*parked);
}

bool ParkedTargets::skips_each(const std::vector<TableName>& targets) {
  const auto is_skipped = [this](const TableName& target) { return skips(target, /*is_statement=*/false); };
  return !targets.empty() && std::ranges::all_of(targets, is_skipped);
}

bool ParkedTargets::skips(const TableName& target, bool is_statement) {
  Standing& standing = standings_[target.database][target.table];
  if (!standing.is_skipped) {
    const size_t count = writer_.parked_count();
    if (standing.checked_at == count) return false;
    const std::optional<Error> error = writer_.parked_error(target);
    if (!error) {
      standing.checked_at = count;
      return false;
    }
    if (!options_.can_be_read_again) throw FatalDataError(error->what());
    if (Target* known = subtask_.known_target(target)) keys_.abandon(*known);
  }
  if (!std::exchange(standing.is_skipped, true) || is_statement) writer_.skip_parked(partition_, target, is_statement);
  return has_skipped_ = true;
}

bool ParkedTargets::park(const SourceTable& source, const TableName& target, uint64_t place, const Error& error) {
  writer_.throw_if_failed();
  if (!options_.can_be_read_again || dynamic_cast<const RivalRows*>(&error) != nullptr) return false;
  if (writer_.parked_error(target)) return true;
  if (!subtask_.job.may_park()) return false;
  subtask_.job.note_mapping(source, target);  // One table too many is the job's trouble, so this throws.
  // The message is the one with which the run would have stopped.
  const bool names_place = error.kind() == ErrorKind::kBadData || error.kind() == ErrorKind::kConfig;
  return names_place ? writer_.park(target, PlacedError(options_.describe(place), error)) : writer_.park(target, error);
}

void ParkedTargets::end_transaction(bool is_set_aside) {
  if (!std::exchange(has_skipped_, false) || !is_set_aside) return;
  throw FatalDataError(
      "this source transaction has a bad row, and changes for a parked table, which its dead letter would lack. Mend "
      "the parked table, and start again");
}

}  // namespace starsink::pipeline
