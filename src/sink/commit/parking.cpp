#include "sink/commit/parking.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace starsink::sink {
namespace {

Error lacks_parked_changes(const std::string& partition, const TableName& table) {
  return {ErrorKind::kBadData,
          fmt::format("table {0} was parked, and this input starts after the changes of {1} that it still lacks. Give "
                      "the run the earlier files too. To go on without those changes, run 'starsink reset PIPELINE "
                      "--table {0} --holds all'",
                      printable(table.text()), printable(partition))};
}

}  // namespace

void Parking::adopt(const std::string& partition, const ResumeOptions& options, const PositionStore::Records& marks) {
  const bool is_offset_file = options.keep != KeepPosition::kNever && !options.stands_alone && !options.either_semantic;
  PartitionState& state = partitions_[partition] = {.is_resumed = true,
                                                    .stands_alone = options.stands_alone,
                                                    .is_whole_file = is_whole_file(options),
                                                    .is_offset_file = is_offset_file,
                                                    .is_log = !is_offset_file && !options.either_semantic,
                                                    .is_edited = options.edited};
  for (const PositionRecord& record : marks) {
    if (auto note = ParkedNote::of(record)) state.notes.push_back(std::move(*note));
  }
  if (options.stands_alone) context_.parked.note_stream(partition);
  for (const ParkedNote& note : state.notes) {
    if (note.is_gone) context_.parked.set_gone(note.parked.table, true);
  }
  has_had_notes_ = has_had_notes_ || !state.notes.empty();
}

bool Parking::release(const std::string& partition) {
  const auto released = partitions_.extract(partition);
  return released && released.mapped().is_offset_file && all_held_from_ != kNever;
}

Task<bool> Parking::allows(TableName table, Error error) {
  const ErrorKind kind = error.kind();
  const auto& may_park = context_.hooks.may_park;
  if (kind != ErrorKind::kBadData && kind != ErrorKind::kConfig && kind != ErrorKind::kDenied) co_return false;
  if (error.may_have_committed() || context_.config.semantic == Semantic::kExactlyOnce) co_return false;
  if (!may_park || !may_park()) co_return false;
  if (kind != ErrorKind::kDenied) co_return true;
  // The server answers a missing grant as it does a wrong password. This call needs only the password.
  const LoadTransaction probe{table.database, session_.one_off_label("login")};
  try {
    co_await session_.client.state(probe);
  } catch (const Error&) {
    co_return false;
  }
  co_return may_park();
}

void Parking::skip(const TableName& table, uint32_t partition, TxnNumber from, bool is_statement) {
  Cut& cut = cuts_[table.text()];
  cut.from = std::min(cut.from, from);
  hold(partition, table, from);
  if (is_statement) hold_all(from);
}

void Parking::cut_off(const TableName& table, TxnNumber from) {
  Cut& cut = cuts_[table.text()];
  cut = {std::min(cut.from, from), /*drops_ddl=*/true};
  // Other tables have been shipped past that transaction, before anything said that they would need lanes.
  lanes_are_due_ = true;
}

void Parking::hold(uint32_t partition, const TableName& table, TxnNumber from) {
  PartitionState& state = state_of(partition);
  state.held_from = std::min(state.held_from, from);
  first_held_ = std::min(first_held_, from);
  Lack& lack = state.lacks.try_emplace(table.text(), Lack{table}).first->second;
  lack.from = std::min(lack.from, from);
  if (!state.stands_alone) hold_all(from);
}

void Parking::hold_all(TxnNumber from) {
  all_held_from_ = std::min(all_held_from_, from);
  first_held_ = std::min(first_held_, from);
  context_.parked.holds_all = true;
}

bool Parking::is_parked(const TableName& table) const { return context_.parked.error_of(table).has_value(); }

bool Parking::repeats_alone(const std::string& partition) const {
  const auto found = partitions_.find(partition);
  return found != partitions_.end() && found->second.stands_alone &&
         std::min(all_held_from_, found->second.held_from) != kNever;
}

void Parking::verify(const Batch& batch) {
  if (!has_had_notes_) return;
  std::optional<uint32_t> last;
  for (const EntryRun& run : batch.ends) {
    const Entry& end = *run.first;
    if (!end.has_position || std::exchange(last, uint32_t{end.partition}) == end.partition) continue;
    PartitionState& state = state_of(end.partition);
    if (!state.first_offset) state.first_offset = end.key.low;
    for (const ParkedNote& note : state.notes) {
      const auto has_its_rows = [&](const TableRows& rows) {
        return rows.table->name == note.parked.table && std::ranges::count(partitions_of(rows.runs), *last) > 0;
      };
      if (state.has_passed_over(note) && std::ranges::any_of(batch.tables, has_its_rows))
        throw lacks_parked_changes(dictionary_.partitions[end.partition], note.parked.table);
    }
  }
}

void Parking::cut(Batch& batch) {
  if (context_.parked.count() == 0) return;
  if (context_.parked.holds_all && all_held_from_ == kNever) hold_all(batch.range.from);
  cut_steps(batch);
  for (TableRows& rows : batch.tables) {
    if (const auto cut = cuts_.find(rows.table->name.text()); cut != cuts_.end()) cut_rows(rows, cut->second.from);
  }
  if (first_held_ == kNever) return;

  const auto is_repeated = [&](uint32_t partition) { return repeats_alone(dictionary_.partitions[partition]); };
  for (const TableRows& rows : batch.tables) {
    if (!is_parked(rows.table->name) && std::ranges::any_of(partitions_of(rows.runs), is_repeated))
      rows.table->runs_ahead = true;
  }
  for (const EntryRun& event : batch.events) {
    if (event.first->kind != EntryKind::kTruncate || !is_repeated(event.first->partition)) continue;
    SharedTable& table = *dictionary_.layouts[event.first->layout]->table;
    if (!is_parked(table.name)) table.runs_ahead = true;
  }
}

void Parking::cut_steps(Batch& batch) {
  std::erase_if(batch.steps, [&](const SchemaStep& step) {
    const auto cut = cuts_.find(step.table->name.text());
    if (cut == cuts_.end() || step.txn < cut->second.from || (step.change != nullptr && !cut->second.drops_ddl))
      return false;
    hold_all(step.txn);
    // A step does not name its partition. Most likely it belongs to the next transaction that ends.
    const auto ends = within(batch.ends, {step.txn, kNever});
    if (!ends.empty()) hold(ends.front().first->partition, step.table->name, step.txn);
    return true;
  });
  // A restart can put a statement among the rows of other partitions only if it reads those again too. Another subtask
  // may have held its partitions since before any step of this batch.
  for (const SchemaStep& step : batch.steps) {
    if (step.txn >= first_held_ || context_.config.parallelism > 1) hold_all(step.txn);
  }
}

void Parking::cut_rows(TableRows& rows, TxnNumber from) {
  const std::span<const EntryRun> withheld = within(rows.runs, {from, kNever});
  std::optional<uint32_t> last;
  for (const EntryRun& run : withheld) {
    if (std::exchange(last, uint32_t{run.first->partition}) != run.first->partition)
      hold(*last, rows.table->name, run.txn);
  }
  rows.runs.resize(rows.runs.size() - withheld.size());
}

void Parking::hold_back(Batch& batch, TxnRange txns) {
  if (!has_had_notes_ && first_held_ == kNever) return;
  // The hold may have begun since the batch was cut.
  for (const SchemaStep& step : batch.steps) {
    if (step.txn >= first_held_) hold_all(step.txn);
  }
  if (!batch.hold_cause) batch.hold_cause = context_.parked.error_of(std::nullopt);
  std::optional<uint32_t> last;
  PartitionState* state = nullptr;
  for (const EntryRun& run : within(batch.ends, txns)) {
    const Entry& end = *run.first;
    const std::string& partition = dictionary_.partitions[end.partition];
    if (std::exchange(last, uint32_t{end.partition}) != end.partition) state = &partitions_[partition];
    if (end.has_position && !state->notes.empty()) clear_notes(partition, *state, end.key.low);
    if (run.txn < std::min(all_held_from_, state->held_from)) continue;
    batch.held.try_emplace(uint32_t{end.partition}, TxnRange{run.txn}).first->second.to = run.txn + 1;
    if (end.has_position && state->is_resumed) add_marks(partition, *state, run);
  }
}

void Parking::clear_notes(const std::string& partition, PartitionState& state, uint64_t offset) {
  // Such a file is read from its start, and its mended line may have another offset, or be gone.
  const bool any_offset_counts = state.is_edited || (state.is_offset_file && state.is_whole_file);
  std::erase_if(state.notes, [&](const ParkedNote& note) {
    if ((offset < note.offset && !any_offset_counts) || state.has_passed_over(note)) return false;
    if (is_parked(note.parked.table)) return true;  // It stays stored, unless this run replaces it.
    marks_.erase(partition, note.key());
    return has_unsaved_marks_ = true;
  });
}

void Parking::add_marks(const std::string& partition, PartitionState& state, const EntryRun& end) {
  if (state.is_offset_file && !std::exchange(state.is_marked, true)) {
    marks_.set(partition, kHeldMark, position_at(*end.first),
               state.is_whole_file ? MarkStorage::kIfTableExists : MarkStorage::kIfAllowed);
    has_unsaved_marks_ = true;
  }
  for (auto& entry : state.lacks) {
    Lack& lack = entry.second;
    if (end.txn < lack.from || std::exchange(lack.is_noted, true)) continue;
    const auto says_more = [&](const ParkedNote& note) {
      return note.parked.table == lack.table && state.has_passed_over(note);
    };
    if (std::ranges::any_of(state.notes, says_more)) continue;
    // A whole file is read from its start, so a new table would get all of its rows.
    const ParkedNote note{context_.parked.describe(lack.table), end.first->key.low,
                          !state.is_whole_file && context_.parked.is_gone(lack.table)};
    const bool is_one_off = state.is_whole_file && context_.config.job_name.empty();
    marks_.set(partition, note.key(), note.value(), is_one_off ? MarkStorage::kIfTableExists : MarkStorage::kIfAllowed);
    has_unsaved_marks_ = true;
  }
}

Task<> Parking::store() {
  // If they become due only during the next line, other tables may be being shipped.
  const bool starts_lanes = lanes_are_due_;
  if (std::exchange(has_unsaved_marks_, false)) co_await marks_.save();
  if (!starts_lanes) co_return;
  const std::vector<SharedTable*> tables = keyed_.counted_tables();
  for (SharedTable* table : tables) {
    const auto is_repeated = [this](const std::string& partition) { return repeats_alone(partition); };
    if (is_parked(table->name) || std::ranges::none_of(keyed_.counted_partitions(*table), is_repeated)) continue;
    table->runs_ahead = true;
    co_await keyed_.start_lanes(*table);
  }
  lanes_are_due_ = false;
}

}  // namespace starsink::sink
