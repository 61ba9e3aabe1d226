#include "formats/debezium/message.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/debezium/peek.h"
#include "formats/decoder.h"

namespace starsink::formats {

void DebeziumMessage::start_payload() {
  members.clear();
  before.clear();
  after.clear();
  source = {};
  op = transaction_id = total_order = {};
}

void DebeziumMessage::read(JsonCursor& json, ConnectSchemas& schemas) {
  start_payload();
  schema = nullptr;
  members.present = true;
  const ConnectSchema* leading = nullptr;
  bool unwrapped = false;
  json.raw_object([&](std::string_view name) {
    if (unwrapped) {
      json.value();
    } else if (members.names.empty() && name == R"("schema")" && json.peek() == '{') {
      const char* start = json.rest().data();
      leading = &schemas.read(json);
      members.add(name, json.since(start));
    } else if (members.names.size() == 1 && name == R"("payload")" && (leading || members["schema"] == "null")) {
      schema = leading;
      unwrapped = true;
      read_payload(json);
    } else {
      read_member(json, name);
    }
  });
  json.expect_end();
  if (!unwrapped && members.names.size() <= 2) unwrap_late(schemas);
}

void DebeziumMessage::parse(std::string_view value, ConnectSchemas& schemas, size_t max_nesting) {
  JsonCursor json(trim(strip_confluent_framing(value)), max_nesting);
  if (json.rest().empty() || json.rest() == "null") return members.clear();
  read(json, schemas);
}

void DebeziumMessage::unwrap_late(ConnectSchemas& schemas) {
  JsonCursor payload(members["payload"]);
  JsonCursor block(members["schema"]);
  if (payload.rest().empty() || is_string(payload.rest())) return;
  if (members.names.size() == 2 && block.peek() != '{' && block.peek() != 'n') return;
  if (block.peek() == '{') schema = &schemas.read(block);
  read_payload(payload);
}

void DebeziumMessage::read_payload(JsonCursor& json) {
  start_payload();
  if (json.take_null()) return;
  members.present = true;
  json.raw_object([&](std::string_view name) { read_member(json, name); });
}

void DebeziumMessage::read_member(JsonCursor& json, std::string_view quoted) {
  const std::string_view name = json.last_name(quoted);
  const bool is_op = name == "op";  // Reading the value invalidates `name`.
  const bool nested = json.peek() == '{';
  const char* start = json.rest().data();
  if (nested && name == "after") {
    after.read(json);
  } else if (nested && name == "before") {
    before.read(json);
  } else if (nested && name == "source") {
    json.read_object({{"connector", &source.connector},
                      {"name", &source.server},
                      {"db", &source.database},
                      {"schema", &source.schema},
                      {"table", &source.table},
                      {"snapshot", &source.snapshot},
                      {"txId", &source.tx_id},
                      {"gtid", &source.gtid},
                      {"lsn", &source.lsn}});
  } else if (nested && name == "transaction") {
    json.read_object({{"id", &transaction_id}, {"total_order", &total_order}});
  } else {
    json.value();
  }
  members.add(quoted, json.since(start));
  if (is_op) op = json.since(start);
}

DebeziumMessage::Kind DebeziumMessage::kind() const {
  if (!members.present) return Kind::kNull;
  if (before.present || after.present) return Kind::kEnvelope;
  const auto has = [&](std::string_view name) { return !members[name].empty(); };
  const bool has_source = members["source"].starts_with('{');
  if (!op.empty() && (has_source || (has("before") && has("after")))) return Kind::kEnvelope;
  if (has("tableChanges") || (has("ddl") && has_source)) return Kind::kSchemaChange;

  const auto only = [&](std::initializer_list<std::string_view> allowed) {
    return static_cast<size_t>(std::ranges::count_if(allowed, has)) == members.names.size();
  };
  if (has("ts_ms") && only({"ts_ms", "ts_us", "ts_ns"})) return Kind::kHeartbeat;
  const std::string_view status = members["status"];
  const bool marker =
      is_string(members["id"]) && (has("data_collections") || only({"status", "id", "event_count", "ts_ms"}));
  if (marker && status == R"("BEGIN")") return Kind::kBegin;
  return marker && status == R"("END")" ? Kind::kEnd : Kind::kFlatRow;
}

std::string_view transaction_key(std::string_view id) {
  if (!is_string(id)) return is_set(id) ? id : std::string_view();
  id = id.substr(1, id.size() - 2);
  // PostgreSQL's is "xid:lsn", where the LSN varies. A MySQL GTID has a colon too, but after a UUID.
  const size_t colon = id.find(':');
  const bool postgres = colon != std::string_view::npos && parse_number<uint64_t>(id.substr(0, colon)) &&
                        id.find(':', colon + 1) == std::string_view::npos;
  return postgres ? id.substr(0, colon) : id;
}

namespace {

uint64_t transaction_count(std::string_view token, std::string_view name) {
  const auto count = parse_number<uint64_t>(text_of(token));
  if (!count) refuse(fmt::format("the transaction's \"{}\" is not a whole number", name));
  return *count;
}

std::vector<DebeziumPeek::Count> collection_counts(std::string_view token) {
  std::vector<DebeziumPeek::Count> counts;
  if (!is_set(token)) return counts;
  JsonCursor json(token);
  json.array([&] {
    std::string_view collection;
    std::string_view events;
    json.read_object({{"data_collection", &collection}, {"event_count", &events}});
    counts.push_back({text_of(collection), transaction_count(events, "event_count")});
  });
  return counts;
}

}  // namespace

DebeziumPeek peek_debezium(std::string_view value) {
  using Kind = DebeziumMessage::Kind;
  thread_local ConnectSchemas schemas;
  thread_local DebeziumMessage message;
  schemas.evict_if_full();
  message.parse(value, schemas);

  const Kind kind = message.kind();
  if (kind == Kind::kEnvelope && is_set(message.transaction_id)) {
    return {.kind = DebeziumPeek::Kind::kRow,
            .id = std::string(transaction_key(message.transaction_id)),
            .data_collection = SourceTable::of(text_of(message.source.qualifier()), text_of(message.source.table)).id,
            .total_order = transaction_count(message.total_order, "total_order")};
  }
  if (kind != Kind::kBegin && kind != Kind::kEnd) return {};
  const std::string id(transaction_key(message.members["id"]));
  if (kind == Kind::kBegin) return {.kind = DebeziumPeek::Kind::kBegin, .id = id};
  return {.kind = DebeziumPeek::Kind::kEnd,
          .id = id,
          .event_count = transaction_count(message.members["event_count"], "event_count"),
          .counts = collection_counts(message.members["data_collections"])};
}

}  // namespace starsink::formats
