#include "sink/protocol/progress.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::sink {
namespace {

/// Partial commits share one column with the position's note. Their own notes only let a source verify its input, so a
/// note longer than this is dropped.
constexpr size_t kLongestPartialNote = 200;

std::optional<uint64_t> take_number(std::string_view& text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto number = parse_number<uint64_t>(text.substr(0, colon));
  text.remove_prefix(colon + 1);
  return number;
}

}  // namespace

void Progress::advance(uint64_t last_rank, Position reached) {
  retired_at.reset();
  std::erase_if(partial_commits, [&](const PartialCommit& partial) {
    return partial.last_rank <= last_rank && partial.position.offset <= reached.offset;
  });
  if (last_rank == UINT64_MAX) {
    position = std::move(reached);
  } else if (last_committed_rank(reached.offset) < last_rank) {
    if (reached.note.size() > kLongestPartialNote) reached.note.clear();
    partial_commits.push_back({last_rank, std::move(reached)});
  }
}

std::optional<uint64_t> Progress::last_committed_rank(uint64_t offset) const {
  std::optional<uint64_t> last_rank;
  for (const PartialCommit& partial : partial_commits) {
    if (offset <= partial.position.offset) last_rank = std::max(last_rank.value_or(0), partial.last_rank);
  }
  return last_rank;
}

std::string partial_commits_as_text(const std::vector<PartialCommit>& partial_commits) {
  std::string text;
  for (const auto& [last_rank, position] : partial_commits)
    text += fmt::format("{}:{}:{}:{}", last_rank, position.offset, position.note.size(), position.note);
  return text + ';';
}

std::optional<std::vector<PartialCommit>> take_partial_commits(std::string_view& note) {
  std::vector<PartialCommit> partial_commits;
  while (!note.starts_with(';')) {
    const auto last_rank = take_number(note);
    const auto offset = take_number(note);
    const auto size = take_number(note);
    if (!last_rank || !offset || !size || *size > note.size()) return std::nullopt;
    partial_commits.push_back({*last_rank, {*offset, std::string(note.substr(0, *size))}});
    note.remove_prefix(*size);
  }
  note.remove_prefix(1);
  return partial_commits;
}

}  // namespace starsink::sink
