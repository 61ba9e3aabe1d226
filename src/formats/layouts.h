#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::formats {

/// Most records repeat an earlier one byte for byte, but for their values. A layout is the text between those values,
/// with the change that it was decoded to. A record that follows a known layout is compared instead of parsed: only
/// its values are read, and its table, names and types are known from the match.
class Layouts {
 public:
  /// Values besides the row's that a decoder needs from each record; empty where the record has none.
  using Extras = std::array<std::string_view, 4>;

  struct Match {
    Change change;
    std::span<Value> after;  ///< The values of `change.after`.
    Extras extras;
  };

  /// Reads all of `record`. The result is good until the next call; null if no layout fits.
  Match* match(std::string_view record, size_t max_nesting);

  /// The values of `change`, `extras` and `ignored` must be views of `record`, and all else in it is fixed. So whatever
  /// `change` says, its values aside, must follow from the fixed text alone. Its shapes must outlive the next `clear`.
  /// `unread` may be one of the values, an object. A match takes what stands there up to the first '}', unchecked.
  void learn(std::string_view record, const Change& change, const Extras& extras,
             std::span<const std::string_view> ignored, std::string_view unparsed = {});
  /// Gives the layout that matched last another shape for `after`.
  void reshape(const Shape& shape) { leaves_[matched_leaf_].change.after.shape = &shape; }
  [[nodiscard]] bool empty() const { return leaves_.empty(); }
  void clear();

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  /// Of a radix tree. After its text comes the child for the next byte, or else a value, or else the record's end.
  struct Node {
    std::string text;
    std::string child_bytes;
    std::vector<uint32_t> children;
    uint32_t after_value = kNone;
    uint32_t leaf = kNone;
    bool value_is_unparsed = false;
  };

  struct Leaf {
    Change change;
    /// For each value of `after`, `before` and the extras, its place among the record's values.
    std::vector<uint32_t> places;
  };

  Match* fill(uint32_t leaf_index);
  uint32_t add_node(std::string_view text);
  /// Follows `text` down from the start of a node, and returns the node that ends with it.
  uint32_t descend(uint32_t node, std::string_view text);

  std::vector<Node> nodes_{1};
  std::vector<Leaf> leaves_;
  size_t bytes_ = 0;
  std::vector<Value> found_;
  std::vector<Value> values_;
  Match match_;
  uint32_t matched_leaf_ = 0;
};

}  // namespace starsink::formats
