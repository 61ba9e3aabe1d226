#include "formats/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <unordered_set>

#include "base/name_limits.h"
#include "base/plain_text.h"
#include "change/server_name.h"
#include "formats/record.h"

namespace starsink::formats {
namespace {

constexpr size_t kMaxFirstShapeBytes = size_t{32} << 20;
constexpr size_t kFirstShapesPerTable = 4;
/// So many extra shapes stay whatever their size, so that a small share of the budget is still of use.
constexpr size_t kLeastExtraShapes = 4;
/// About what the pipeline's plan and the decoder's layout add for each column of a shape.
constexpr size_t kDerivedColumnBytes = 1024;

std::atomic<size_t> caches_with_extras = 0;

std::string_view without_quotes(std::string_view name) { return {name.data() + 1, name.size() - 2}; }

}  // namespace

void refuse_too_many_columns() { refuse(fmt::format("a row has more than the limit of {} columns", kMaxColumns)); }

void RowText::read(JsonCursor& json) {
  clear();
  if (json.take_null()) return;
  present = true;
  const char* start = json.rest().data();
  json.raw_object([&](std::string_view name) { add(name, json.value()); });
  text = json.since(start);
}

void RowText::parse(std::string_view object) {
  JsonCursor json(object);
  read(json);
  json.expect_end();
}

std::optional<size_t> RowText::find(std::string_view quoted_name, size_t start) const {
  for (size_t i = start; i < names.size(); ++i) {
    if (names[i] == quoted_name) return i;
  }
  for (size_t i = 0; i < std::min(start, names.size()); ++i) {
    if (names[i] == quoted_name) return i;
  }
  return std::nullopt;
}

std::string_view RowText::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names, name, without_quotes);
  return found == names.end() ? std::string_view() : values[static_cast<size_t>(found - names.begin())].view();
}

std::string_view RowText::extract(std::string_view name) {
  const auto found = std::ranges::find(names, name, without_quotes);
  if (found == names.end()) return {};
  const auto place = values.begin() + (found - names.begin());
  const std::string_view value = place->view();
  names.erase(found);
  values.erase(place);
  return value;
}

void RowText::complete_from(const RowText& other) {
  size_t next = 0;
  for (size_t i = 0; i < other.names.size(); ++i) {
    if (const auto index = find(other.names[i], next)) {
      next = *index + 1;
    } else {
      add(other.names[i], other.values[i]);
    }
  }
}

void RowText::lay_over(const RowText& newer) {
  const size_t changed = names.size();
  size_t next = 0;
  values.insert(values.end(), newer.values.begin(), newer.values.end());
  for (size_t i = 0; i < changed; ++i) {
    if (const auto index = newer.find(names[i], next)) {
      values[changed + *index] = values[i];
      next = *index + 1;
    }
  }
  values.erase(values.begin(), values.begin() + static_cast<ptrdiff_t>(changed));
  names = newer.names;
}

std::vector<SourceColumn> RowText::columns(const SourceType& type) const {
  std::vector<SourceColumn> result;
  result.reserve(names.size());
  for (const auto name : names) result.push_back({text_of(name), type});
  return result;
}

RowText members_of(std::string_view token) {
  RowText members;
  if (token.starts_with('{')) members.parse(token);
  return members;
}

std::optional<std::vector<std::string>> names_of(std::string_view token) {
  if (!is_set(token)) return std::nullopt;
  if (token[0] != '[') refuse("the list of key columns is not an array");
  std::vector<std::string> names;
  JsonCursor json(token);
  json.array([&] { names.push_back(text_of(json.value())); });
  return names;
}

void finish_shape(Shape& shape) {
  static std::atomic<uint64_t> last_id = 0;
  if (shape.table.name.empty()) refuse("the record names no table");
  if (shape.columns.empty()) refuse(fmt::format("a row of {} has no columns", printable(shape.table.id)));
  check_record_name("server", shape.server);
  for (const std::string& name : shape.key.value_or(std::vector<std::string>())) check_record_name("column", name);
  std::unordered_set<std::string_view> seen;
  for (const auto& column : shape.columns) {
    check_record_name("column", column.name);
    if (seen.insert(column.name).second) continue;
    refuse(fmt::format("a row of {} has column '{}' twice", printable(shape.table.id), printable(column.name)));
  }
  shape.id = ++last_id;
}

bool ShapeCache::evict_if_full() {
  if (first_bytes_ > kMaxFirstShapeBytes) {
    clear();
    return true;
  }
  if (extras_.size() <= kLeastExtraShapes || extra_bytes_ * caches_with_extras <= extra_budget_) return false;
  drop_extras();
  return true;
}

void ShapeCache::drop_extras() {
  if (extras_.empty()) return;
  for (const std::string_view signature : extras_) shapes_.erase(shapes_.find(signature));
  extras_.clear();
  extra_bytes_ = 0;
  --caches_with_extras;
}

void ShapeCache::clear() {
  drop_extras();
  shapes_.clear();
  first_shapes_.clear();
  first_bytes_ = 0;
}

std::string_view ShapeCache::signature_of(std::initializer_list<std::span<const std::string_view>> parts) {
  // The separators are bytes that JSON text cannot hold.
  size_t size = assumed_server_.size();
  for (const auto texts : parts) {
    size += texts.size() + 1;
    for (const auto text : texts) size += text.size();
  }
  if (signature_.size() < size) signature_.resize(size);
  char* to = signature_.data();
  for (const auto texts : parts) {
    for (const auto text : texts) {
      to = put_bytes(to, text);
      *to++ = '\0';
    }
    *to++ = '\1';
  }
  assumed_server_.copy(to, assumed_server_.size());
  return {signature_.data(), size};
}

const Shape& ShapeCache::insert(std::string_view signature, Shape shape) {
  finish_shape(shape);
  if (without_server_id(shape.server).empty()) shape.server.insert(0, assumed_server_);
  const size_t bytes = sizeof(Shape) + 2 * signature.size() + shape.columns.size() * sizeof(SourceColumn);
  const auto& [key, cached] = *shapes_.emplace(signature, std::move(shape)).first;
  if (size_t& count = first_shapes_[cached.table.full_id()]; count < kFirstShapesPerTable) {
    ++count;
    first_bytes_ += bytes;
  } else {
    extras_.emplace_back(key);
    if (extras_.size() == 1) ++caches_with_extras;
    extra_bytes_ += bytes + cached.columns.size() * kDerivedColumnBytes;
  }
  return cached;
}

}  // namespace starsink::formats
