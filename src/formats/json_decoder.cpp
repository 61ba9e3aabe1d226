#include "formats/json_decoder.h"

#include <array>

#include "base/name_limits.h"
#include "change/server_name.h"

namespace starsink::formats {
namespace {

/// A layout covers only a record's text, and the change in a Kafka record also depends on its key and topic.
bool can_use_layouts(const Record& record) { return record.key.empty() && record.topic.empty(); }

}  // namespace

std::string_view strip_confluent_framing(std::string_view bytes) {
  constexpr size_t kPrefixBytes = 5;  // A zero, then the schema's id.
  constexpr std::string_view kRemedy = ", which starsink does not read; have the producer write JSON (JsonConverter)";
  if (bytes.starts_with("Obj\x01") || bytes.starts_with("\xC3\x01")) refuse("this is Avro" + std::string(kRemedy));
  if (bytes.size() < kPrefixBytes || bytes[0] != '\0') return bytes;
  bytes.remove_prefix(kPrefixBytes);
  const std::string_view body = trim(bytes);
  if (body == "null" || (body.starts_with('{') && body.ends_with('}'))) return bytes;
  refuse("this is Avro or Protobuf in Confluent's framing" + std::string(kRemedy));
}

bool JsonDecoder::decode_by_layout(const Record& record, DecoderOutput& output) {
  const Layouts::Match* envelope = envelopes_.empty() ? nullptr : envelopes_.match(record.text, options_.max_nesting);
  if (envelope != nullptr &&
      offer_unparsed(*envelope->change.after.shape, envelope->after[0].view(), envelope->extras, output))
    return true;
  Layouts::Match* match = layouts_.match(record.text, options_.max_nesting);
  if (match == nullptr) return false;
  // The table's columns may have changed, so the envelope gets the new shape. The tables are compared because a record
  // with a duplicate key can match the envelope of another table.
  const Shape* shape = match->change.after.shape;
  if (envelope != nullptr && shape != nullptr && shape->table == envelope->change.after.shape->table)
    envelopes_.reshape(*shape);
  emit_matched(*match, output);
  return true;
}

void JsonDecoder::enter_topic(std::string_view topic) {
  shapes_.assume_server(!topic.empty() && traits().from_database ? server_of_topic(topic) : std::string());
  topic_ = topic;
}

void JsonDecoder::decode(const Record& record, DecoderOutput& output) {
  const uint64_t version = declared_.version();
  const bool outdated = version != declared_version_;
  if (!outdated && can_use_layouts(record) && decode_by_layout(record, output)) return;
  refuse_if_omitted(record);
  if (record.topic != topic_) enter_topic(record.topic);
  if (outdated || shapes_.evict_if_full()) {
    declared_version_ = version;
    if (outdated) shapes_.clear();
    layouts_.clear();
    envelopes_.clear();
  }
  if (record.text.starts_with("```")) refuse("this line is a Markdown code fence; remove it, and the other one");
  ignored_.clear();
  JsonCursor json(record.text.starts_with('{') ? record.text : strip_confluent_framing(record.text),
                  options_.max_nesting);
  json.list_ignored(ignored_);
  if (json.peek() == '{') return decode_object(json, record, output);
  if (!json.rest().empty() && !json.take_null()) json.fail("an object");
  json.expect_end();
  decode_tombstone(record, output);
}

void JsonDecoder::emit_ddl(const Ddl& step, DecoderOutput& output) {
  check_record_name("column", step.name);
  for (const SourceColumn& column : step.columns) check_record_name("column", column.name);
  for (const RenameColumn& rename : step.renames) {
    check_record_name("column", rename.from);
    check_record_name("column", rename.to);
  }
  declared_.record(step);
  output.on_ddl(step);
}

void JsonDecoder::learn_layout(const Record& record, const Change& change, const Layouts::Extras& extras) {
  if (can_use_layouts(record)) layouts_.learn(record.text, change, extras, ignored_);
}

void JsonDecoder::learn_envelope(const Record& record, const Shape& shape, std::string_view row,
                                 const Layouts::Extras& extras) {
  const Value whole_row = row;
  if (can_use_layouts(record))
    envelopes_.learn(record.text, {.after = {&shape, {&whole_row, 1}}}, extras, ignored_, row);
}

bool JsonDecoder::offer_unparsed(const Shape& shape, std::string_view row, const Layouts::Extras& /*extras*/,
                                 DecoderOutput& output) {
  if (!output.on_unparsed_row(shape, row)) return false;
  output.on_end(std::nullopt);
  return true;
}

void JsonDecoder::emit_matched(Layouts::Match& match, DecoderOutput& output) {
  output.on_change(match.change);
  output.on_end(std::nullopt);
}

SourceTable JsonDecoder::table_of(std::string_view database, std::string_view name, const Record& record) const {
  if (is_string(name)) return SourceTable::of(text_of(database), text_of(name));
  if (implied_table(record).empty()) refuse("the record names no table; check source.format, or set source.table");
  return SourceTable::parse(implied_table(record));
}

Image JsonDecoder::untyped_image(const RowText& row, std::string_view id, const Record& record) {
  const Shape& shape = shapes_.find({std::array{id, implied_table(record)}, row.names}, [&](Shape& made) {
    made.table = id.empty() ? table_of({}, {}, record) : SourceTable::parse(text_of(id));
    made.columns = row.columns();
  });
  return {&shape, row.values};
}

}  // namespace starsink::formats
