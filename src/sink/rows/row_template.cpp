#include "sink/rows/row_template.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/plain_values.h"
#include "base/text.h"
#include "sink/rows/value_check.h"

namespace starsink::sink {
namespace {

/// Returns the valid string, number or literal at the very start of `text`, or an empty text if there is none.
std::string_view leading_scalar(std::string_view text) {
  if (text.front() == '{' || text.front() == '[' || is_space(text.front())) return {};
  try {
    return JsonCursor(text).value();
  } catch (const Error&) {
    return {};
  }
}

uint32_t clamped_size(size_t size) { return static_cast<uint32_t>(std::min<size_t>(size, UINT32_MAX)); }

bool is_natural(const ColumnType& type, std::string_view value) {
  if (value.front() == '"') return is_character(type.kind);
  return is_integer(type.kind) ? !contains(value, ".") : is_numeric(type.kind);
}

}  // namespace

void RowTemplate::assign(SchemaRef schema, std::span<const ExpectedField> fields, Spelling spelling, uint32_t layout) {
  schema_ = std::move(schema);
  spelling_ = spelling;
  layout_ = layout;
  members_.clear();
  prefixes_.clear();
  for (const auto& [index, max_bytes] : fields) {
    const Column& column = schema_->columns[index];
    const size_t start = prefixes_.size();
    prefixes_ += start == 0 ? '{' : ',';
    append_json_string(prefixes_, column.name);
    prefixes_ += ':';
    members_.push_back({column.type, static_cast<uint32_t>(prefixes_.size() - start), clamped_size(max_bytes),
                        static_cast<uint32_t>(index), column.key, column.nullable});
  }
}

bool RowTemplate::has_fields(std::span<const ExpectedField> fields) const {
  return std::ranges::equal(members_, fields, [](const Member& member, const ExpectedField& field) {
    return member.column == field.column && member.max_bytes == clamped_size(field.max_bytes);
  });
}

bool RowTemplate::match(std::string_view json, std::span<std::string_view> values) const {
  const char* prefix = prefixes_.data();
  for (const Member& member : members_) {
    if (!take_prefix(json, {prefix, member.prefix_size}) || json.empty()) return false;
    prefix += member.prefix_size;
    size_t size = plain_value(member.type, json);
    if (size == 0 || size == json.size() || (json[size] != ',' && json[size] != '}')) [[unlikely]] {
      size = uncommon_value_size(member, json);
      if (size == 0) return false;
    }
    if (size > member.max_bytes) return false;
    if (member.key) values[member.column] = {json.data(), size};
    json.remove_prefix(size);
  }
  return json.size() == 1 && json.front() == '}';
}

size_t RowTemplate::uncommon_value_size(const Member& member, std::string_view text) const {
  if (text.starts_with(kNull)) return member.nullable ? kNull.size() : 0;
  const std::string_view value = leading_scalar(text);
  if (value.empty() || (spelling_ == Spelling::kNatural && !is_natural(member.type, value))) return 0;
  return check_value(member.type, value) == nullptr ? value.size() : 0;
}

}  // namespace starsink::sink
