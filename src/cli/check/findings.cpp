#include "cli/check/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/stable_hash.h"
#include "base/text.h"
#include "change/change_sink.h"
#include "cli/runner/summary.h"

namespace starsink::cli {
namespace {

constexpr size_t kMostGroups = 200;
constexpr size_t kShownOfGroup = 5;

/// A message about a record without its numbers and quoted values. Those within a name, as in "shard_1", stay.
std::string likeness_of(std::string_view message) {
  std::string likeness;
  bool in_value = false;
  bool in_name = false;
  for (size_t i = 0; i < message.size(); ++i) {
    const char c = message[i];
    const bool is_number = c >= '0' && c <= '9';
    if (in_value && c == '\\') ++i;
    if (c == '"') in_value = !in_value;
    if (!is_number) in_name = c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (!in_value && (!is_number || in_name)) likeness += c;
  }
  return likeness;
}

}  // namespace

void Findings::add(const Error& problem) {
  // A dry run may meet an earlier step's problem again, and report it with a place in the input.
  const auto* placed = dynamic_cast<const PlacedError*>(&problem);
  if (placed != nullptr && known_.contains(stable_hash(placed->cause().what()))) return;
  if (!known_.insert(stable_hash(problem.what())).second) return;
  if (problems_++ == 0) exit_code_ = problem.exit_code();

  const std::string likeness = problem.kind() == ErrorKind::kBadData ? likeness_of(problem.what()) : problem.what();
  if (groups_.size() < kMostGroups && group_numbers_.emplace(likeness, groups_.size()).second) groups_.emplace_back();
  const auto number = group_numbers_.find(likeness);
  if (number == group_numbers_.end()) return;
  Group& group = groups_[number->second];
  if (group.count++ < kShownOfGroup) group.shown.emplace_back(problem.what());
}

bool Findings::add(const std::vector<Error>& problems) {
  for (const Error& problem : problems) add(problem);
  return problems.empty();
}

bool Findings::passes(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    add(error);
    return false;
  }
}

void Findings::add_ddl(std::string_view sql) {
  if (std::ranges::find(ddl_, sql) == ddl_.end()) ddl_.emplace_back(sql);
}

void Findings::report(Console& console, bool sends_ddl) const {
  for (const std::string& note : notes_) console.print(fmt::format("-- {}\n", console.masked(note)));
  if (has_ddl()) {
    console.print(sends_ddl ? "-- a run would send:\n" : "-- an administrator must run:\n");
    console.print(sql_script(ddl_));
  }
  uint64_t left = problems_;
  for (const Group& group : groups_) {
    for (const std::string& message : group.shown) console.log(LogLevel::kError, message);
    if (group.count > group.shown.size())
      console.log(LogLevel::kError, fmt::format("and {} more like that", group.count - group.shown.size()));
    left -= group.count;
  }
  if (left != 0) console.log(LogLevel::kError, fmt::format("and {} more of other kinds", left));
}

}  // namespace starsink::cli
