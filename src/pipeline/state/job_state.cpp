#include "pipeline/state/job_state.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxWarnings = 10'000;
constexpr uint64_t kDeadLettersLogged = 100;

}  // namespace

JobState::JobState(config::Settings settings, decltype(Hooks::log) log)
    : settings_(std::move(settings)), router_(settings_), log_(std::move(log)) {}

void JobState::log(LogLevel level, std::string_view message) const {
  if (log_) log_(level, message);
}

void JobState::warn_once(const std::string& message) {
  {
    const std::lock_guard lock(mutex_);
    if (warnings_.size() >= kMaxWarnings || !warnings_.insert(message).second) return;
  }
  log(LogLevel::kWarning, message);
}

void JobState::note_mapping(const SourceTable& source, const TableName& target) {
  const std::string name = target.text();
  const std::lock_guard lock(mutex_);
  if (!target_uses_.contains(name) && target_uses_.size() >= settings_.pipeline.max_tables) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("{} is one table more than the limit of {}; raise pipeline.max-tables, or narrow source.tables",
                    printable(name), settings_.pipeline.max_tables));
  }
  TargetUse& use = target_uses_[name];
  if (use.first_source.empty()) use.first_source = source.full_id();
  if (use.first_source != source.full_id()) use.has_several_sources = true;
}

bool JobState::has_other_sources(const SourceTable& source, const TableName& target) {
  // After a restart, the other source tables may not have sent a row yet, so check the routes too.
  return routed_sources_.has_others(source, target) || has_had_other_sources(source, target);
}

bool JobState::has_had_other_sources(const SourceTable& source, const TableName& target) {
  note_mapping(source, target);
  const std::lock_guard lock(mutex_);
  return target_uses_[target.text()].has_several_sources;
}

uint64_t JobState::count_removals(const SourceTable& source, uint64_t more) {
  const std::lock_guard lock(mutex_);
  return removals_[source.full_id()] += more;
}

TargetRows& JobState::rows_of(const TableName& target) {
  const std::lock_guard lock(mutex_);
  const auto [found, is_new] = target_rows_.try_emplace(target.text());
  if (is_new) found->second.name = target;
  return found->second;
}

void JobState::note_created(const TableName& target) {
  const std::lock_guard lock(mutex_);
  target_uses_[target.text()].created = true;
}

bool JobState::created(const TableName& target) {
  const std::lock_guard lock(mutex_);
  const auto found = target_uses_.find(target.text());
  return found != target_uses_.end() && found->second.created;
}

values::ColumnMemory& JobState::memory(const TableName& target, std::string_view column) {
  const std::lock_guard lock(mutex_);
  return memories_[{target.text(), to_lower(column)}];
}

void JobState::set_bad_row_policy(const std::string& partition, BadRowPolicy policy) {
  // With kSkip the position moves past the rows, so they must be kept somewhere.
  STARSINK_ASSERT(policy.verdict != Verdict::kSkip || !settings_.pipeline.dead_letter.empty());
  const std::lock_guard lock(mutex_);
  policies_[partition] = std::move(policy);
}

BadRowPolicy JobState::bad_row_policy(std::string_view partition) {
  const std::lock_guard lock(mutex_);
  const auto found = policies_.find(partition);
  return found != policies_.end() ? found->second : BadRowPolicy();
}

Verdict JobState::handle_rejection(const Rejection& rejection) {
  letters_.retract_fed(rejection);
  const BadRowPolicy policy = bad_row_policy(rejection.partition);
  const Verdict verdict = policy.verdict;
  if (verdict != Verdict::kSkip) return verdict;
  // Valid rows that the settings or their table keep out are not dead letters. The run stops until that is corrected.
  if (rejection.kind != ErrorKind::kBadData) return Verdict::kStop;
  if (!settings_.sink.dry_run) letters_.keep(rejection, policy.describe(rejection.place));
  const uint64_t count = ++dead_letters_;
  if (count <= kDeadLettersLogged) {
    log(LogLevel::kWarning,
        fmt::format("{} {} to {}: {}{}", policy.rows_alone ? "a bad row" : "a source transaction",
                    settings_.sink.dry_run ? "would go" : "went", settings_.pipeline.dead_letter, rejection.reason,
                    count == kDeadLettersLogged ? ". Further ones are counted, and not logged" : ""));
  }
  return verdict;
}

MisspellingIndex JobState::index_filtering_entries() const {
  std::vector<std::pair<std::string_view, size_t>> names;
  for (const size_t number : entries_.plain()) {
    const TableSettings& entry = settings_.sink.tables[number];
    if (!entry.include_columns.empty() || !entry.exclude_columns.empty()) names.emplace_back(entry.name, number);
  }
  return MisspellingIndex(names);
}

}  // namespace starsink::pipeline
