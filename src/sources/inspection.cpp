#include "sources/inspection.h"

#include <utility>

namespace starsink::sources {

Inspection::Input& Inspection::input_named(std::string_view name) {
  auto found = input_numbers_.find(name);
  if (found == input_numbers_.end()) {
    found = input_numbers_.emplace(name, coverage_.inputs.size()).first;
    coverage_.inputs.push_back({.name = std::string(name)});
  }
  return coverage_.inputs[found->second];
}

bool Inspection::note_line(std::string_view file, uint64_t line) {
  const uint64_t skips = count_skips_();
  const std::lock_guard lock(mutex_);
  Input& input = input_named(file);
  const bool was_skipped = std::exchange(skips_, skips) != skips;
  const bool is_stored = std::exchange(has_stored_change_, false) || was_skipped;
  const bool is_new = std::exchange(has_new_change_, false) && !is_stored;
  // The tables of a file have positions of their own, so the new records start after the last that any table holds.
  if (is_stored || (!is_new && input.stored != 0 && input.records == 0)) {
    records_ -= input.records;
    input.stored += std::exchange(input.records, 0) + 1;
    return true;
  }
  if (input.records++ == 0) input.start = "line " + std::to_string(line);
  if (++records_ >= max_records_) coverage_.is_cut_short = input.is_cut_short = true;
  return !input.is_cut_short;
}

void Inspection::note_start(std::string_view input, std::string place) {
  const std::lock_guard lock(mutex_);
  input_named(input).start = std::move(place);
}

void Inspection::note_records(std::string_view input, uint64_t count) {
  const std::lock_guard lock(mutex_);
  input_named(input).records += count;
  records_ += count;
}

void Inspection::note_unread(std::string_view input, uint64_t count) {
  const std::lock_guard lock(mutex_);
  input_named(input).unread = count;
  coverage_.is_cut_short |= count != 0;
}

bool Inspection::has_enough() const {
  const std::lock_guard lock(mutex_);
  return records_ >= max_records_;
}

void Inspection::note_change(const SourceTable& table, bool is_stored) {
  const std::lock_guard lock(mutex_);
  (is_stored ? has_stored_change_ : has_new_change_) = true;
  if (!is_stored && coverage_.tables.size() < kMostTables) coverage_.tables.try_emplace(table.full_id(), table);
}

void Inspection::note_bad_record(const SourceTable* stopping_table) {
  const std::lock_guard lock(mutex_);
  has_new_change_ = true;
  if (stopping_table != nullptr && !coverage_.stopping_table) coverage_.stopping_table = *stopping_table;
}

Inspection::Coverage Inspection::coverage() const {
  const std::lock_guard lock(mutex_);
  return coverage_;
}

}  // namespace starsink::sources
