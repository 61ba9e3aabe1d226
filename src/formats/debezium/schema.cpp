#include "formats/debezium/schema.h"

#include <algorithm>
#include <array>
#include <optional>

#include "formats/shapes.h"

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

SourceType connect_type(const RowText& field) {
  if (field["type"] == R"("array")") {
    SourceType element = connect_type(members_of(field["items"]));
    element.array = true;
    return element;
  }
  const auto* known = std::ranges::find(kConnectTypes, text_of(field["name"]), &ConnectType::name);
  if (known == kConnectTypes.end())
    known = std::ranges::find(kConnectTypes, text_of(field["type"]), &ConnectType::name);
  if (known == kConnectTypes.end()) return {.kind = SourceKind::kJson};
  SourceType type{.kind = known->kind, .wire = known->wire, .length = known->length};
  const RowText parameters = members_of(field["parameters"]);
  const auto parameter = [&](std::string_view name) { return parse_number<int16_t>(text_of(parameters[name])); };
  if (const auto scale = parameter("scale"); scale && type.kind == SourceKind::kDecimal) {
    type.scale = *scale;
    type.length = std::max<int>(parameter("connect.decimal.precision").value_or(0), 0);
  }
  if (type.kind == SourceKind::kBits) type.length = std::max<int>(parameter("length").value_or(0), 0);
  return type;
}

/// Unlike `for_each_object`, this refuses nothing, because the "schema" may turn out to be a flattened row's column.
void for_each_field(std::string_view fields, const auto& visit) {
  JsonCursor json(fields);
  if (json.peek() == '[') json.array([&] { visit(members_of(json.value())); });
}

ConnectSchema parse_connect_schema(std::string_view text) {
  const std::string_view fields = members_of(text)["fields"];
  // An envelope lists the columns inside "before" and "after". A key or a flattened row lists them at the top.
  std::optional<std::string_view> columns;
  for_each_field(fields, [&](const RowText& field) {
    const bool is_image = field["field"] == R"("after")" || field["field"] == R"("before")";
    if (!columns && is_image && field["type"] == R"("struct")") columns = field["fields"];
  });
  ConnectSchema schema;
  for_each_field(columns.value_or(fields),
                 [&](const RowText& column) { schema.types.emplace(text_of(column["field"]), connect_type(column)); });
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
