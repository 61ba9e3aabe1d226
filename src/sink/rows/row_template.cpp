#include "sink/rows/row_template.h"

#include <algorithm>

#include "base/plain_values.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

/// The length of the string, number or word at the start of `text`, unchecked but for a string's encoding; 0 if there
/// is none.
size_t scalar_size(std::string_view text) {
  if (text.front() != '"') return std::min(text.find_first_not_of("0123456789+-.Eaeflnrstu"), text.size());
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return is_json_string(text.substr(0, end + 1)) ? end + 1 : 0;
}

bool is_natural(const ColumnType& type, std::string_view value) {
  if (value.front() == '"') return type.kind == TypeKind::kChar || type.kind == TypeKind::kVarchar;
  return is_integer(type.kind) ? !contains(value, ".") : is_numeric(type.kind);
}

}  // namespace

void RowTemplate::assign(SchemaRef schema, std::span<const Field> fields, Spelling spelling, uint32_t layout) {
  schema_ = std::move(schema);
  spelling_ = spelling;
  layout_ = layout;
  steps_.clear();
  labels_.clear();
  for (const auto& [index, longest] : fields) {
    const Column& column = schema_->columns[index];
    const size_t start = labels_.size();
    labels_ += start == 0 ? '{' : ',';
    append_json_string(labels_, column.name);
    labels_ += ':';
    steps_.push_back({column.type, static_cast<uint32_t>(labels_.size() - start),
                      static_cast<uint32_t>(std::min<size_t>(longest, UINT32_MAX)), static_cast<uint32_t>(index),
                      column.key, column.nullable});
  }
}

bool RowTemplate::has_columns(std::span<const Field> fields) const {
  return std::ranges::equal(steps_, fields, {}, &Step::column, &Field::column);
}

bool RowTemplate::read(std::string_view json, std::span<std::string_view> values, ValueChecker& checker) const {
  const char* label = labels_.data();
  for (const Step& step : steps_) {
    if (!take_prefix(json, {label, step.label_size}) || json.empty()) return false;
    label += step.label_size;
    size_t size = plain_value(step.type, json);
    if (size == 0 || size == json.size() || (json[size] != ',' && json[size] != '}')) [[unlikely]] {
      size = rarer_value(step, json, checker);
      if (size == 0) return false;
    }
    if (size > step.longest) return false;
    if (step.key) values[step.column] = {json.data(), size};
    json.remove_prefix(size);
  }
  return json.size() == 1 && json.front() == '}';
}

size_t RowTemplate::rarer_value(const Step& step, std::string_view text, ValueChecker& checker) const {
  if (text.starts_with(kNull)) return step.nullable ? kNull.size() : 0;
  const std::string_view value = text.substr(0, scalar_size(text));
  if (value.empty() || (spelling_ == Spelling::kNatural && !is_natural(step.type, value))) return 0;
  return checker.check(step.type, value) == nullptr ? value.size() : 0;
}

}  // namespace starsink::sink
