#include "pipeline/state/alike_names.h"

#include <algorithm>
#include <string>

#include "base/text.h"

namespace starsink::pipeline {
namespace {

/// Shorter names resemble each other by chance.
constexpr size_t kShortestAlike = 4;

std::string without_separators(std::string_view name) {
  std::string bare = to_lower(name);
  std::erase_if(bare, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return bare;
}

bool is_part_of(std::string_view part, std::string_view whole) {
  return part.size() >= kShortestAlike && contains(without_separators(whole), without_separators(part));
}

/// The hashes of the name without separators, and of that without any one letter. Two names that are a slip apart have
/// one of them in common.
std::vector<size_t> slip_hashes(std::string_view name) {
  const std::string plain = without_separators(name);
  const std::hash<std::string> hash;
  std::vector<size_t> hashes{hash(plain)};
  for (size_t i = 0; i < plain.size(); ++i) {
    if (!is_digit(plain[i])) hashes.push_back(hash(std::string(plain).erase(i, 1)));
  }
  return hashes;
}

}  // namespace

bool is_misspelling(std::string_view one, std::string_view other) {
  std::string a = without_separators(one);
  std::string b = without_separators(other);
  const size_t longest = std::max(a.size(), b.size());
  const auto common = static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  a.erase(0, common);
  b.erase(0, common);
  for (; !a.empty() && !b.empty() && a.back() == b.back(); b.pop_back()) a.pop_back();
  if (std::ranges::any_of(a + b, is_digit)) return false;
  if (a.size() == 2 && b.size() == 2) return a[0] == b[1] && a[1] == b[0];
  return (a.empty() && b.empty()) || (a.size() <= 1 && b.size() <= 1 && longest >= kShortestAlike);
}

MisspellingIndex::MisspellingIndex(const std::vector<std::pair<std::string_view, size_t>>& names) {
  for (const auto& [name, number] : names) {
    for (const size_t hash : slip_hashes(name)) numbers_by_hash_.emplace_back(hash, number);
  }
  std::ranges::sort(numbers_by_hash_);
}

std::set<size_t> MisspellingIndex::near(std::string_view name) const {
  std::set<size_t> numbers;
  for (const size_t hash : slip_hashes(name)) {
    for (const auto& found : std::ranges::equal_range(numbers_by_hash_, hash, {}, &std::pair<size_t, size_t>::first))
      numbers.insert(found.second);
  }
  return numbers;
}

bool is_variant(std::string_view one, std::string_view other) {
  return is_part_of(one, other) || is_part_of(other, one);
}

}  // namespace starsink::pipeline
