#include "sandbox/data/partition.h"

#include <algorithm>

namespace starsink::sandbox {

bool is_less(const Partition::Key& a, const Partition::Key& b, const std::vector<Type>& types) {
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (i == a.size()) return true;
    if (!a[i] || !b[i]) return a[i].has_value();
    if (is_less(*a[i], *b[i], types[i])) return true;
    if (is_less(*b[i], *a[i], types[i])) return false;
  }
  return false;
}

bool Partition::holds(const Key& key, const std::vector<Type>& types) const {
  if (!members.empty()) return std::find(members.begin(), members.end(), key) != members.end();
  return !is_less(key, lower, types) && is_less(key, upper, types);
}

bool Partition::overlaps(const Partition& other, const std::vector<Type>& types) const {
  if (members.empty()) return is_less(lower, other.upper, types) && is_less(other.lower, upper, types);
  return std::any_of(members.begin(), members.end(), [&](const Key& key) { return other.holds(key, types); });
}

}  // namespace starsink::sandbox
