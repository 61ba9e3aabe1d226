#include "sources/file/source_state.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/keyless.h"
#include "config/consistency.h"
#include "config/router.h"

namespace starsink::sources::file {

std::vector<PartitionProgress> FileSourceState::read_stored(const Config& job) {
  try {
    return read_progress(job, {.log = std::bind_front(&SourceContext::log, &context)});
  } catch (const Error& error) {
    // A job that stores no positions needs no grant. One that does is refused when it resumes.
    if (job.semantic == Semantic::kExactlyOnce || error.kind() != ErrorKind::kDenied) throw;
    return {};
  }
}

void FileSourceState::read_nameless_positions() {
  if (nameless_ || settings.sink.job_name.empty()) return;
  Config job = settings.sink;
  job.job_name.clear();
  job.semantic = Semantic::kAtLeastOnce;
  nameless_.emplace();
  for (const PartitionProgress& stored : read_stored(job)) {
    for (const TablePosition& each : stored.tables) nameless_->emplace(stored.partition, each);
  }
}

void FileSourceState::read_stored_positions() {
  // Such a read does not wait out an outage, so it must not be left until the job is ready and a first record comes.
  if (settings.source.follow) read_nameless_positions();
  const auto has_no_offsets = [](const Input& input) { return input.is_pipe() && input.redirected.empty(); };
  if (log_positions == nullptr && std::ranges::all_of(inputs, has_no_offsets)) return;
  std::vector<PartitionProgress> stored = read_stored(settings.sink);
  const auto is_log = [&](const PartitionProgress& progress) {
    if (log_positions == nullptr) return false;
    return std::string_view(progress.partition).substr(0, progress.partition.find(':')) == log_positions->partition;
  };
  std::ranges::copy_if(stored, std::back_inserter(stored_logs_), is_log);
  std::erase_if(stored, is_log);
  known.add_stored(stored);
  if (!formats::format_of(settings).has_partitions) return;
  for (PartitionProgress& progress : stored) pools.stored.insert(std::move(progress.partition));
}

const LogStream* FileSourceState::log_stream(InputFile& file) {
  if (log_positions == nullptr) return nullptr;
  if (!knows_log_stream_) {
    const bool per_row = settings.source.transactions == formats::Transactions::kPerRow;
    const FirstMarker first = per_row || file.is_pipe() ? FirstMarker() : first_marker(*log_positions, file, framing);
    // Exactly-once refuses a stream that has no positions, but at-least-once can use the offsets instead.
    if (exactly_once || (!per_row && (first.position || !first.begins))) {
      log_stream_ = LogStream::find(settings, stored_logs_, first.position);
      log_stream_->last_input_start = last_log_start_;
    }
    knows_log_stream_ = true;
  }
  return log_stream_ ? &*log_stream_ : nullptr;
}

void FileSourceState::sort_log(std::vector<Input>& fresh) {
  if (log_positions != nullptr) last_log_start_ = sort_by_log_position(*log_positions, fresh, framing, waiter);
}

void FileSourceState::resume_ahead(const std::vector<Input>& fresh) {
  const bool interleaved =
      formats::format_of(settings).has_partitions && settings.source.transactions == formats::Transactions::kMarked;
  if (log_positions != nullptr || fresh.size() < 2) return;
  if (exactly_once || interleaved) return expect_stored(fresh);
  std::set<std::string> distinct;
  for (const Input& input : fresh) {
    if (input.missing() || input.is_pipe() || needs_no_positions(input)) continue;
    if (const auto partition = known.likely_partition(known.name_of(input))) distinct.insert(*partition);
  }
  const std::vector<std::string> partitions(distinct.begin(), distinct.end());
  const ResumeOptions options{.keep = settings.source.follow ? KeepPosition::kAlways : KeepPosition::kWithKeyless,
                              .check_targets = false};
  std::vector<StoredPositions> stored = context.writer(0).resume(partitions, options);
  for (size_t i = 0; i < partitions.size(); ++i) resumed_ahead_[partitions[i]] = std::move(stored[i]);
}

std::pair<std::string, std::string> FileSourceState::key_of(const std::string& partition) const {
  return {partition.substr(known.file_partition(partition).size()), partition};
}

void FileSourceState::expect_stored(const std::vector<Input>& fresh) {
  // Files of the same names may be those of a running job, which a claim would stop.
  if (exactly_once && stands_in_for_own_inputs(settings)) return;
  for (const Input& input : fresh) {
    const KnownFile* file = input.missing() || input.is_pipe() ? nullptr : known.latest(known.name_of(input));
    if (file == nullptr || file->was_met() || file->is_closed()) continue;
    for (const std::string& partition : file->stored_as) expected_.insert(key_of(partition));
  }
}

void FileSourceState::release_unused() {
  expected_.clear();
  for (const auto& [partition, claimed] : std::exchange(claimed_ahead_, {}))
    context.writer(claimed.subtask).release(partition);
}

bool FileSourceState::repeats_harmlessly(const Input& input) {
  const std::string id = settings.source.table.empty() ? table_named_by(input, settings) : settings.source.table;
  if (!config::has_bare_rows(settings.source) || id.empty()) return false;
  const auto [answer, is_new] = repeats_harmlessly_.try_emplace(id, false);
  if (!is_new) return answer->second;
  const auto is_keyed = [&](const TableName& name) {
    const std::optional<Table> table = context.writer(0).find_table(name);
    return table && table->schema().keyed() && !may_be_keyless(table->schema());
  };
  try {
    const SourceTable source = SourceTable::parse(id);
    answer->second = std::ranges::all_of(router_.targets(TableName{source.database, source.name}), is_keyed);
  } catch (const Error& error) {
    // The input's first row meets the same problem, and is reported with its place.
    if (error.kind() != ErrorKind::kConfig) throw;
  }
  return answer->second;
}

bool FileSourceState::needs_no_positions(const Input& input) {
  // The index of the dead-letter file knows a repeated letter by its position.
  return !exactly_once && !settings.source.follow && settings.pipeline.dead_letter.empty() && repeats_harmlessly(input);
}

std::vector<TableName> FileSourceState::tables_with_rows_of(const KnownFile& file) {
  std::vector<TableName> tables;
  for (const auto& [partition, stored] : file.tables) {
    if (file.was_met()) {
      tables.insert(tables.end(), stored.begin(), stored.end());
      continue;
    }
    if (const auto ahead = claimed_ahead_.extract(partition)) context.writer(ahead.mapped().subtask).release(partition);
    // Only a claim leaves out the tables that have been emptied.
    const auto claimed = context.writer(0).resume({partition}, {.keep = KeepPosition::kNever, .check_targets = false});
    context.writer(0).release(partition);
    resumed_ahead_.erase(partition);
    for (const TablePosition& each : claimed.front().tables) tables.push_back(each.table);
  }
  return tables;
}

std::vector<TableName> FileSourceState::tables_loaded_without_name(const Input& input, InputFile& file) {
  if (settings.sink.job_name.empty() || file.is_pipe()) return {};
  read_nameless_positions();
  const std::string path = input.redirected.empty() ? full_path(input.path) : input.redirected;
  const std::string name = log_stream_ ? std::string(log_positions->partition) : path;
  std::vector<TableName> tables;
  for (auto it = nameless_->lower_bound(name); it != nameless_->end() && it->first.starts_with(name); ++it) {
    const TablePosition& stored = it->second;
    const bool has_file =
        log_stream_ ? LogNote::of(stored.position).first == first_marker(*log_positions, file, framing).position
                    : belongs_to(it->first, name) && holds(compare(file, framing, FileCheckpoint::of(stored.position)));
    const std::optional<Table> table = has_file ? context.writer(0).find_table(stored.table) : std::nullopt;
    if (table && context.writer(0).has_row(*table).value_or(false)) tables.push_back(stored.table);
  }
  return tables;
}

StoredPositions FileSourceState::resume(size_t subtask, const std::string& partition, const ResumeOptions& options) {
  if (auto ahead = resumed_ahead_.extract(partition); ahead && !options.edited) return std::move(ahead.mapped());
  if (auto ahead = claimed_ahead_.extract(partition)) {
    if (!options.edited && ahead.mapped().subtask == subtask) return std::move(ahead.mapped().stored);
    context.writer(ahead.mapped().subtask).release(partition);
  }
  constexpr size_t kResumedTogether = 500;
  std::vector<std::string> partitions{partition};
  if (const auto expected = expected_.extract(key_of(partition)); expected && !options.edited) {
    const std::string& suffix = expected.value().first;
    auto alike = expected_.lower_bound({suffix, ""});
    for (; alike != expected_.end() && alike->first == suffix && partitions.size() < kResumedTogether;
         alike = expected_.erase(alike))
      partitions.push_back(alike->second);
  }
  std::vector<StoredPositions> stored = context.writer(subtask).resume(partitions, options);
  for (size_t i = 1; i < partitions.size(); ++i) claimed_ahead_[partitions[i]] = {subtask, std::move(stored[i])};
  return std::move(stored.front());
}

}  // namespace starsink::sources::file
