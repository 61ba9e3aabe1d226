#include "pipeline/values/nested.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/json_cursor.h"
#include "base/json_document.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/wire_forms.h"

namespace starsink::values {
namespace {

void append_part(const SourceType& source, const ColumnType* target, std::string_view token, const PartWriter& write,
                 std::string& out) {
  if (token == "null") {
    out += token;
  } else {
    write(source, target, token, out);
  }
}

/// Starts the next item of the array or object that `out` ends in.
void separate(std::string& out) {
  if (out.back() != '[' && out.back() != '{') out += ',';
}

/// `depth` is how many levels of arrays the column has, and 0 if it takes any number.
void append_elements(const SourceType& source, const ColumnType* target, int depth, std::string_view array,
                     const PartWriter& write, std::string& out) {
  JsonCursor json(array);
  out += '[';
  json.array([&] {
    separate(out);
    const std::string_view element = json.value();
    if (element.starts_with('[') && (depth > 1 || source.kind != SourceKind::kMap)) {
      append_elements(source, target, depth - 1, element, write, out);
    } else {
      append_part(source, target, element, write, out);
    }
  });
  out += ']';
}

std::string set_as_array(const SourceType& source, std::string_view token) {
  std::string buffer;
  std::vector<std::string> labels = split(text_of(unpack(source, token, buffer)), ',');
  std::ranges::transform(labels, labels.begin(), json_string);
  return '[' + join(labels, ",") + ']';
}

/// The type of a member that `source` does not describe. It is written as the source writes any untyped value.
SourceType untyped_member(const SourceType& source) {
  return source.declared() ? SourceType{} : SourceType{.wire = source.wire};
}

/// Returns the members of an object, or the pairs in which Kafka Connect writes a map whose keys are not strings.
std::vector<JsonMember> entries_of(std::string_view token, bool may_be_pairs) {
  std::vector<JsonMember> entries;
  if (!may_be_pairs || !token.starts_with('[')) {
    if (split_object(token, entries)) throw BadValue{"is not an object"};
    return entries;
  }
  JsonCursor json(token);
  json.array([&] {
    std::vector<std::string_view> pair;
    if (json.peek() == '[') json.array([&] { pair.push_back(json.value()); });
    if (pair.size() != 2) throw BadValue{"is neither an object nor an array of pairs"};
    entries.push_back({pair[0], pair[1]});
  });
  return entries;
}

void append_map(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                std::string& out) {
  const bool typed = source.kind == SourceKind::kMap;
  const SourceType untyped = untyped_member(source);
  const bool as_pairs = token.starts_with('[') && !target.is_map();
  out += as_pairs ? '[' : '{';
  for (const auto& [name, value] : entries_of(token, true)) {
    separate(out);
    std::string key;
    append_part(typed ? source.members[0] : SourceType{}, target.is_map() ? target.members.data() : nullptr, name,
                write, key);
    if (key == "null" && !as_pairs) throw BadValue{"has a null key"};
    out += as_pairs ? '[' + key + ',' : (is_string(key) ? key : json_string(key)) + ':';
    const auto field = std::ranges::find(source.field_names, text_of(name));
    const SourceType& own = field == source.field_names.end()
                                ? untyped
                                : source.members[static_cast<size_t>(field - source.field_names.begin())];
    append_part(typed ? source.members[1] : own, target.is_map() ? &target.members[1] : nullptr, value, write, out);
    if (as_pairs) out += ']';
  }
  out += as_pairs ? ']' : '}';
}

/// Finds a field as a column is found, in any letter case.
std::optional<size_t> find_field(const std::vector<std::string>& names, std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](const std::string& other) { return equals_ignoring_case(other, name); });
  return found == names.end() ? std::nullopt : std::optional(static_cast<size_t>(found - names.begin()));
}

void append_struct(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                   std::string& out) {
  const SourceType untyped = source.kind == SourceKind::kMap ? source.members[1] : untyped_member(source);
  out += '{';
  for (const auto& [key, value] : entries_of(token, false)) {
    const std::string name = text_of(key);
    const auto from = find_field(source.field_names, name);
    const auto to = find_field(target.field_names, name);
    if (!to && !target.members.empty()) {
      if (value == "null") continue;
      throw BadValue{fmt::format("has a member '{}', which the struct lacks; add that field", printable(name, 64))};
    }
    separate(out);
    append_json_string(out, to ? target.field_names[*to] : name);
    out += ':';
    try {
      append_part(from ? source.members[*from] : untyped, to ? &target.members[*to] : nullptr, value, write, out);
    } catch (const BadValue& bad) {
      throw BadValue{fmt::format("has a member '{}' that {}", printable(name, 64), bad.reason)};
    }
  }
  out += '}';
}

}  // namespace

void append_array(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                  std::string& out) {
  std::string text;
  if (is_string(token)) {
    text = source.kind == SourceKind::kSet ? set_as_array(source, token) : text_of(token);
    if (!trim(text).starts_with('[') || !is_json(text)) text = postgres_array_as_json(text, source.separator);
    token = trim(text);
  }
  if (!token.starts_with('[')) throw BadValue{"is not an array"};
  // The elements of a JSON document and the labels of a SET are plain JSON values, and need no decoding.
  const bool plain = source.kind == SourceKind::kSet || (!source.array && source.kind == SourceKind::kJson);
  SourceType from = plain ? SourceType{} : source;
  from.array = false;
  ColumnType to = target;
  to.array_depth = 0;
  append_elements(from, target.array_depth > 0 ? &to : nullptr, target.array_depth, token, write, out);
}

void append_members(const SourceType& source, const ColumnType& target, std::string_view token, const PartWriter& write,
                    std::string& out) {
  std::string last_members;
  if (find_json_losses(token).repeats_key) {
    append_without_repeats(last_members, token);
    token = last_members;
  }
  const bool is_map = target.members.empty() ? source.kind == SourceKind::kMap : target.is_map();
  (is_map ? append_map : append_struct)(source, target, token, write, out);
}

}  // namespace starsink::values
