#include "sink/rows/parked_tables.h"

#include <fmt/format.h>

#include <chrono>

#include "base/text.h"

namespace starsink::sink {

std::optional<size_t> ParkedTables::add(const TableName& table, const Error& error, Finder finder) {
  const std::lock_guard lock(mutex_);
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const Entry entry{{table, error.what(), now}, error, finder};
  const auto [index, is_new] = indexes_.try_emplace(table.text(), entries_.size());
  if (is_new) {
    entries_.push_back(entry);
    count_ = entries_.size();
  } else if (finder > entries_[index->second].finder) {
    entries_[index->second] = entry;
  } else {
    return std::nullopt;
  }
  return errors_++;
}

ParkedTable ParkedTables::describe(const TableName& table) const {
  const std::lock_guard lock(mutex_);
  return entries_[indexes_.at(table.text())].parked;
}

std::optional<Error> ParkedTables::error_of(const std::optional<TableName>& table) const {
  if (count() == 0) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (!table) return entries_.front().error;
  const auto index = indexes_.find(table->text());
  return index == indexes_.end() ? std::nullopt : std::optional(entries_[index->second].error);
}

std::vector<ParkedTable> ParkedTables::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<ParkedTable> all;
  for (const Entry& entry : entries_) all.push_back(entry.parked);
  return all;
}

void ParkedTables::set_gone(const TableName& table, bool is_gone) {
  const std::lock_guard lock(mutex_);
  if (is_gone) {
    gone_.insert(table.text());
  } else if (!indexes_.contains(table.text())) {
    gone_.erase(table.text());
  }
}

bool ParkedTables::is_gone(const TableName& table) const {
  const std::lock_guard lock(mutex_);
  return gone_.contains(table.text());
}

void ParkedTables::note_stream(const std::string& partition) {
  const std::lock_guard lock(mutex_);
  streams_.insert(partition);
}

std::set<std::string> ParkedTables::streams() const {
  const std::lock_guard lock(mutex_);
  return streams_;
}

std::string ParkedTables::reminder() const {
  std::vector<std::string> names;
  for (const ParkedTable& parked : list()) names.push_back(parked.table.text());
  return fmt::format(
      "still parked: {}. The source must keep its input until the cause is mended and the job is started again",
      printable(join(names, ", "), 400));
}

}  // namespace starsink::sink
