#include "formats/debezium/schema.h"

#include <algorithm>
#include <array>
#include <vector>

#include "change/declared_columns.h"
#include "formats/shapes.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

constexpr size_t kMaxSchemaBytes = size_t{32} << 20;

struct ConnectType {
  std::string_view name;
  SourceKind kind;
  Wire wire = Wire::kPlain;
  int length = 0;
};

// Logical type names, and then the primitive types that apply if a field has none of those names.
constexpr auto kConnectTypes = std::to_array<ConnectType>({
    {"org.apache.kafka.connect.data.Decimal", SourceKind::kDecimal, Wire::kBase64},
    {"org.apache.kafka.connect.data.Date", SourceKind::kDate, Wire::kDays},
    {"org.apache.kafka.connect.data.Time", SourceKind::kTime, Wire::kMillis},
    {"org.apache.kafka.connect.data.Timestamp", SourceKind::kDateTime, Wire::kMillis},
    {"io.debezium.data.VariableScaleDecimal", SourceKind::kDecimal, Wire::kBase64},
    {"io.debezium.data.Json", SourceKind::kJson, Wire::kQuoted},
    {"io.debezium.data.Bits", SourceKind::kBits, Wire::kBase64},
    {"io.debezium.data.Uuid", SourceKind::kText, Wire::kPlain, 36},
    {"io.debezium.data.EnumSet", SourceKind::kSet},
    {"io.debezium.time.Date", SourceKind::kDate, Wire::kDays},
    {"io.debezium.time.Time", SourceKind::kTime, Wire::kMillis},
    {"io.debezium.time.MicroTime", SourceKind::kTime, Wire::kMicros},
    {"io.debezium.time.NanoTime", SourceKind::kTime, Wire::kNanos},
    {"io.debezium.time.ZonedTime", SourceKind::kTime},
    {"io.debezium.time.Timestamp", SourceKind::kDateTime, Wire::kMillis},
    {"io.debezium.time.MicroTimestamp", SourceKind::kDateTime, Wire::kMicros},
    {"io.debezium.time.NanoTimestamp", SourceKind::kDateTime, Wire::kNanos},
    {"io.debezium.time.ZonedTimestamp", SourceKind::kInstant},
    {"io.debezium.time.IsoDate", SourceKind::kDate},
    {"io.debezium.time.IsoTime", SourceKind::kTime},
    {"io.debezium.time.IsoTimestamp", SourceKind::kDateTime},
    {"boolean", SourceKind::kBoolean},
    {"int8", SourceKind::kInteger, Wire::kPlain, 8},
    {"int16", SourceKind::kInteger, Wire::kPlain, 16},
    {"int32", SourceKind::kInteger, Wire::kPlain, 32},
    {"int64", SourceKind::kInteger, Wire::kPlain, 64},
    {"float", SourceKind::kFloat},
    {"float32", SourceKind::kFloat},
    {"double", SourceKind::kDouble},
    {"float64", SourceKind::kDouble},
    {"string", SourceKind::kText},
    {"bytes", SourceKind::kBinary, Wire::kBase64},
});

/// Unlike `for_each_object`, this refuses nothing, because the "schema" may turn out to be a flattened row's column.
void for_each_field(std::string_view fields, const auto& visit) {
  JsonCursor json(fields);
  if (json.peek() == '[') json.array([&] { visit(members_of(json.value())); });
}

/// Reads a list such as "a,b\,c", in which a backslash keeps a comma within its label.
std::vector<std::string> allowed_labels(std::string_view list) {
  std::vector<std::string> labels(list.empty() ? 0 : 1);
  while (!list.empty()) {
    if (take_char(list, ',')) {
      labels.emplace_back();
      continue;
    }
    if (list.starts_with("\\,")) list.remove_prefix(1);
    labels.back() += list.front();
    list.remove_prefix(1);
  }
  return labels;
}

/// Adds what `column.propagate.source.type` says of the column in the database.
SourceType with_propagated_type(SourceType type, const RowText& parameters) {
  const std::string name = to_lower(text_of(parameters["__debezium.source.column.type"]));
  const auto size = [&](std::string_view key) { return parse_number<int>(text_of(parameters[key])).value_or(0); };
  const int length = size("__debezium.source.column.length");
  const int scale = size("__debezium.source.column.scale");
  if (name.empty()) return type;
  // The names and sizes that are used here mean the same in every database.
  const SourceType named = mysql_type(name);
  constexpr int kLongestPrecision = 1000;  // PostgreSQL reports 131089 for a NUMERIC without one.
  if (named.kind == SourceKind::kDecimal) {
    const bool sized = length > 0 && length <= kLongestPrecision && scale >= 0 && scale <= length;
    return with_declared_type(
        type, {.kind = SourceKind::kDecimal, .length = sized ? length : 0, .scale = sized ? scale : -1});
  }
  if (contains(name, "unsigned")) return with_declared_type(type, named);
  if (type.sign == Sign::kUnknown) type.sign = Sign::kSigned;
  const bool has_length = (type.kind == SourceKind::kText && (name.ends_with("char") || name.starts_with("varchar"))) ||
                          (type.kind == SourceKind::kBinary && name.ends_with("binary"));
  if (has_length && type.length == 0 && length > 0) type.length = length;
  return type;
}

SourceType connect_type(const RowText& field);

SourceType nested_connect_type(const RowText& field) {
  if (field["type"] == R"("map")") {
    return {.kind = SourceKind::kMap,
            .members = {connect_type(members_of(field["keys"])), connect_type(members_of(field["values"]))}};
  }
  SourceType type{.kind = SourceKind::kStruct};
  for_each_field(field["fields"], [&](const RowText& member) {
    type.field_names.push_back(text_of(member["field"]));
    type.members.push_back(connect_type(member));
  });
  // A geometry is a document that Debezium defines, with its base64, and is stored as it is.
  const bool is_geometry = text_of(field["name"]).starts_with("io.debezium.data.geometry.");
  return type.members.empty() || is_geometry ? SourceType{.kind = SourceKind::kJson} : type;
}

SourceType connect_type(const RowText& field) {
  if (field["type"] == R"("array")") {
    SourceType element = connect_type(members_of(field["items"]));
    element.array = true;
    return element;
  }
  const auto* known = std::ranges::find(kConnectTypes, text_of(field["name"]), &ConnectType::name);
  if (known == kConnectTypes.end())
    known = std::ranges::find(kConnectTypes, text_of(field["type"]), &ConnectType::name);
  if (known == kConnectTypes.end()) return nested_connect_type(field);
  SourceType type{.kind = known->kind, .wire = known->wire, .length = known->length};
  const RowText parameters = members_of(field["parameters"]);
  const auto parameter = [&](std::string_view name) { return parse_number<int16_t>(text_of(parameters[name])); };
  if (const auto scale = parameter("scale"); scale && type.kind == SourceKind::kDecimal) {
    type.scale = *scale;
    type.length = std::max<int>(parameter("connect.decimal.precision").value_or(0), 0);
  }
  if (type.kind == SourceKind::kBits) type.length = std::max<int>(parameter("length").value_or(0), 0);
  type.labels = allowed_labels(text_of(parameters["allowed"]));
  return type;
}

SourceType connect_column_type(const RowText& field) {
  SourceType type = connect_type(field);
  if (type.array) return type;
  if (type.kind == SourceKind::kInteger && type.length == 64) type.sign = Sign::kUnknown;
  return with_propagated_type(type, members_of(field["parameters"]));
}

/// Debezium gives a default that is a function, such as now(), as the epoch or the nil UUID.
bool stands_for_function(std::string_view value, const SourceType& type) {
  const bool is_time = type.kind == SourceKind::kDate || type.kind == SourceKind::kTime ||
                       type.kind == SourceKind::kDateTime || type.kind == SourceKind::kInstant;
  return value == R"("00000000-0000-0000-0000-000000000000")" ||
         (is_time && (value == "0" || value.starts_with(R"("1970-01-01T00:00:00)")));
}

ConnectSchema::Field connect_field(const RowText& members) {
  ConnectSchema::Field field{.type = connect_column_type(members)};
  if (const std::string_view value = members["default"]; is_set(value)) {
    field.backfill = {.json = std::string(value), .unknown = stands_for_function(value, field.type)};
  } else {
    field.lacks_default = members["optional"] == "false";
  }
  return field;
}

ConnectSchema parse_connect_schema(std::string_view text) {
  const RowText block = members_of(text);
  ConnectSchema schema{.is_row = text_of(block["name"]).ends_with(".Value")};
  const auto add_to = [](ConnectSchema::Types& types) {
    return [&types](const RowText& column) { types.emplace(text_of(column["field"]), connect_field(column)); };
  };
  for_each_field(block["fields"], add_to(schema.top_types));
  for_each_field(block["fields"], [&](const RowText& field) {
    const bool is_image = field["field"] == R"("after")" || field["field"] == R"("before")";
    if (schema.image_types.empty() && is_image) for_each_field(field["fields"], add_to(schema.image_types));
  });
  return schema;
}

}  // namespace

void ConnectSchemas::evict_if_full() {
  if (bytes_ <= kMaxSchemaBytes) return;
  schemas_.clear();
  bytes_ = 0;
}

const ConnectSchema& ConnectSchemas::read(JsonCursor& json) {
  // No JSON object is a prefix of another, so only the last text that sorts before the input can start it.
  json.peek();
  if (auto known = schemas_.upper_bound(json.rest()); known != schemas_.begin() && json.take((--known)->first)) {
    return known->second;
  }
  const std::string_view text = json.value();
  ConnectSchema schema = parse_connect_schema(text);
  schema.id = std::to_string(++count_);
  bytes_ += sizeof(ConnectSchema) + 2 * text.size();
  return schemas_.emplace(text, std::move(schema)).first->second;
}

}  // namespace starsink::formats
