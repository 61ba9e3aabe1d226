#include "formats/layouts.h"

#include <algorithm>
#include <utility>

#include "base/json_cursor.h"
#include "base/plain_text.h"
#include "starsink/error.h"

namespace starsink::formats {
namespace {

constexpr size_t kMaxLayoutBytes = size_t{32} << 20;

const char* start_of_value(std::string_view value) { return value.data(); }

/// Returns the length of the plain string, plain number or null at the start of `text`, or 0 for any other value.
[[gnu::always_inline]] inline size_t common_value(std::string_view text) {
  if (text.front() == '"') return plain_string(text);
  if (text.front() == 'n') return text.starts_with("null") ? 4 : 0;
  const size_t size = plain_number(text);
  return size < text.size() && text[size] != 'e' && text[size] != 'E' ? size : 0;
}

/// Returns the value at the start of `text`, or an empty text if it is malformed. The full parse reports the error.
std::string_view rarer_value(std::string_view text, size_t max_nesting) {
  try {
    return JsonCursor(text, max_nesting).value();
  } catch (const Error&) {
    return {};
  }
}

size_t unparsed_object(std::string_view text) {
  const size_t end = text.find('}');
  return end == std::string_view::npos ? text.size() : end + 1;
}

}  // namespace

Layouts::Match* Layouts::match(std::string_view record, size_t max_nesting) {
  Value* found = found_.data();
  std::string_view rest = record;
  const Node* const nodes = nodes_.data();
  for (const Node* node = nodes; take_prefix(rest, node->text);) {
    if (rest.empty()) return node->leaf == kNone ? nullptr : fill(node->leaf);
    size_t child = 0;
    while (child < node->child_bytes.size() && node->child_bytes[child] != rest[0]) ++child;
    if (child < node->child_bytes.size()) {
      node = nodes + node->children[child];
    } else if (node->after_value != kNone) {
      const size_t size = node->value_is_unparsed ? unparsed_object(rest) : common_value(rest);
      const std::string_view value = size > 0 ? std::string_view(rest.data(), size) : rarer_value(rest, max_nesting);
      if (value.empty()) break;
      *found++ = value;
      rest = {value.end(), rest.end()};
      node = nodes + node->after_value;
    } else {
      break;
    }
  }
  return nullptr;
}

Layouts::Match* Layouts::fill(uint32_t leaf_index) {
  const Leaf& leaf = leaves_[matched_leaf_ = leaf_index];
  Value* values = values_.data();
  for (const uint32_t place : leaf.places) *values++ = place == kNone ? Value() : found_[place];
  Change& change = match_.change = leaf.change;
  match_.after = {values_.data(), change.after.values.size()};
  change.after.values = match_.after;
  change.before.values = {values_.data() + match_.after.size(), change.before.values.size()};
  std::transform(values - leaf.extra_count, values, match_.extras.begin(), [](Value extra) { return extra.view(); });
  for (size_t i = leaf.extra_count; i < matched_extras_; ++i) match_.extras[i] = {};
  matched_extras_ = leaf.extra_count;
  return &match_;
}

void Layouts::learn(std::string_view record, const Change& change, const Extras& extras,
                    std::span<const std::string_view> ignored, std::string_view unparsed) {
  if (bytes_ > kMaxLayoutBytes) clear();
  std::vector<std::string_view> wanted;
  for (const Image& image : {change.after, change.before}) {
    for (const Value value : image.values) wanted.push_back(value.view());
  }
  size_t extra_count = extras.size();
  while (extra_count > 0 && extras[extra_count - 1].empty()) --extra_count;
  wanted.insert(wanted.end(), extras.begin(), extras.begin() + extra_count);
  std::vector<std::string_view> in_order = wanted;
  in_order.insert(in_order.end(), ignored.begin(), ignored.end());
  std::erase(in_order, "");
  std::ranges::sort(in_order, {}, start_of_value);
  in_order.erase(std::ranges::unique(in_order, {}, start_of_value).begin(), in_order.end());

  uint32_t node = 0;
  const char* from = record.data();
  for (const std::string_view value : in_order) {
    node = descend(node, {from, value.data()});
    from = value.data() + value.size();
    if (nodes_[node].after_value == kNone) {
      const uint32_t next = add_node({});
      nodes_[node].after_value = next;
      nodes_[node].value_is_unparsed = value.data() == unparsed.data();
    }
    node = nodes_[node].after_value;
  }
  node = descend(node, {from, record.data() + record.size()});
  found_.resize(std::max(found_.size(), in_order.size()));
  values_.resize(std::max(values_.size(), wanted.size()));
  if (nodes_[node].leaf != kNone) return;

  nodes_[node].leaf = static_cast<uint32_t>(leaves_.size());
  Leaf& leaf = leaves_.emplace_back(Leaf{.change = change, .extra_count = extra_count});
  for (const std::string_view value : wanted) {
    const auto place = std::ranges::lower_bound(in_order, value.data(), {}, start_of_value) - in_order.begin();
    leaf.places.push_back(value.empty() ? kNone : static_cast<uint32_t>(place));
  }
  bytes_ += sizeof(Leaf) + wanted.size() * sizeof(uint32_t);
}

uint32_t Layouts::add_node(std::string_view text) {
  bytes_ += sizeof(Node) + text.size();
  nodes_.push_back({std::string(text)});
  return static_cast<uint32_t>(nodes_.size() - 1);
}

uint32_t Layouts::descend(uint32_t node, std::string_view text) {
  if (Node& fresh = nodes_[node];
      fresh.text.empty() && fresh.children.empty() && fresh.after_value == kNone && fresh.leaf == kNone) {
    bytes_ += text.size();
    fresh.text = text;
  }
  while (true) {
    const std::string& own = nodes_[node].text;
    const auto shared = static_cast<size_t>(std::ranges::mismatch(own, text).in1 - own.begin());
    if (shared < own.size()) {
      const uint32_t tail = add_node({});
      nodes_[tail] = std::exchange(nodes_[node], {});
      nodes_[tail].text.erase(0, shared);
      nodes_[node] = {std::string(text.substr(0, shared)), nodes_[tail].text.substr(0, 1), {tail}};
    }
    text.remove_prefix(shared);
    if (text.empty()) return node;
    size_t child = nodes_[node].child_bytes.find(text[0]);
    if (child == std::string::npos) {
      const uint32_t added = add_node(text);
      child = nodes_[node].children.size();
      nodes_[node].child_bytes += text[0];
      nodes_[node].children.push_back(added);
    }
    node = nodes_[node].children[child];
  }
}

void Layouts::clear() {
  nodes_.assign(1, {});
  leaves_.clear();
  bytes_ = 0;
}

}  // namespace starsink::formats
