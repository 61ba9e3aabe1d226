#include "sources/file/name_pool.h"

#include <fmt/format.h>

namespace starsink::sources::file {

std::string apart_from_slots(std::string_view name) {
  constexpr std::string_view kStem = kSlotPrefix.substr(0, kSlotPrefix.size() - 1);
  return name.starts_with(kStem) ? fmt::format("{}={}", kStem, name) : std::string(name);
}

std::optional<std::string> NamePool::turn_to(const std::string& name) {
  if (current_is_done()) {
    if (const auto returned = borrowed_.extract(current_)) free_.insert(returned.mapped());
  }
  current_ = name;
  current_has_ended_ = false;
  if (is_closed_ || name == kDefaultName) return std::nullopt;
  const bool has_room = own_names_.size() < kOwnNames && own_name_bytes_ < kOwnNameBytes;
  if (has_room && own_names_.insert(name).second) own_name_bytes_ += name.size();
  if (own_names_.contains(name)) return std::nullopt;
  const auto [slot, is_new] = borrowed_.try_emplace(name);
  if (is_new) slot->second = free_.empty() ? slots_++ : free_.extract(free_.begin()).value();
  return fmt::format("{}{}", kSlotPrefix, slot->second);
}

bool SharedPools::has_stored_slots(const std::string& file_partition) const {
  const std::string prefix = fmt::format("{}/{}", file_partition, kSlotPrefix);
  const auto first = stored.lower_bound(prefix);
  return first != stored.end() && first->starts_with(prefix);
}

}  // namespace starsink::sources::file
