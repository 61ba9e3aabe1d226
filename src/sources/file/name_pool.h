#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace starsink::sources::file {

/// The name of the partition of a line that gives none.
inline constexpr std::string_view kDefaultName = "0";
/// What the name of a slot has before its number.
inline constexpr std::string_view kSlotPrefix = "starsink-pool-";

/// Returns a name that no slot has. It is the input's own, unless that starts like a slot's.
std::string apart_from_slots(std::string_view name);

/// Shares a few partitions among the many partition names of one file. The first names need no slot, and each later one
/// borrows the lowest free slot while its transaction is open.
///
/// Positions are stored by slot, so every run must make the same choices. They depend only on the file's lines, and a
/// change to the rules or to the limits is a change of the stored format.
class NamePool {
 public:
  /// Call when a line has another name than the line before it. Returns the name of its slot, if it needs one.
  std::optional<std::string> turn_to(const std::string& name);
  /// Call when the current name's transaction ends.
  void note_end() { current_has_ended_ = true; }
  /// Call after each line, with whether the current name has an open transaction.
  void note_line(bool is_open) { current_is_open_ = is_open; }
  /// Whether the current name has nothing open, so that the next `turn_to` frees its slot.
  [[nodiscard]] bool current_is_done() const { return current_has_ended_ && !current_is_open_; }
  /// Lends no slots. Call it before any has been lent.
  void close() { is_closed_ = true; }
  [[nodiscard]] bool is_used() const { return slots_ != 0; }

 private:
  /// The first names are those that come before either limit is reached.
  static constexpr size_t kOwnNames = 1024;
  static constexpr size_t kOwnNameBytes = size_t{128} << 10;

  std::set<std::string> own_names_;
  size_t own_name_bytes_ = 0;
  std::map<std::string, size_t> borrowed_;
  std::set<size_t> free_;
  size_t slots_ = 0;
  std::string current_;
  /// Until then, whether the name is open may depend on an earlier file.
  bool current_has_ended_ = false;
  bool current_is_open_ = false;
  bool is_closed_ = false;
};

/// What the streams of one run share about their pools.
struct SharedPools {
  [[nodiscard]] bool has_stored_slots(const std::string& file_partition) const;

  /// The partitions that are stored, or are about to be. A name that has one keeps it, wherever it stands in its file.
  std::set<std::string> stored;
  const NamePool* last_written = nullptr;  ///< The pool of the file that had the last record.
  bool last_was_used = false;
};

}  // namespace starsink::sources::file
