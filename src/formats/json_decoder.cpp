#include "formats/json_decoder.h"

#include <array>

#include "formats/bad_data.h"

namespace starsink::formats {

namespace {

/// A Kafka record's change depends on more than its text.
bool stands_alone(const Record& record) { return record.key.empty() && record.topic.empty(); }

}  // namespace

bool JsonDecoder::decode_by_layout(const Record& record, Handler& handler) {
  const Layouts::Match* envelope = envelopes_.empty() ? nullptr : envelopes_.match(record.text, options_.max_nesting);
  if (envelope != nullptr && offer_unread(*envelope->change.after.shape, envelope->after[0], envelope->extras, handler))
    return true;
  Layouts::Match* match = layouts_.match(record.text, options_.max_nesting);
  if (match == nullptr) return false;
  // The table's columns may have changed. A record that repeats a key can fit the envelope of another table.
  const Shape* shape = match->change.after.shape;
  if (envelope != nullptr && shape != nullptr && shape->table == envelope->change.after.shape->table)
    envelopes_.reshape(*shape);
  emit_matched(*match, handler);
  return true;
}

void JsonDecoder::decode(const Record& record, Handler& handler) {
  if (stands_alone(record) && decode_by_layout(record, handler)) return;
  if (shapes_.trim()) {
    layouts_.clear();
    envelopes_.clear();
  }
  ignored_.clear();
  JsonCursor json(record.text.starts_with('{') ? record.text : strip_confluent_framing(record.text),
                  options_.max_nesting);
  json.list_ignored(ignored_);
  if (json.peek() == '{') return decode_object(json, record, handler);
  if (!json.rest().empty() && !json.take_null()) json.fail("an object");
  json.expect_end();
  decode_tombstone(record, handler);
}

void JsonDecoder::learn_layout(const Record& record, const Change& change, const Layouts::Extras& extras) {
  if (stands_alone(record)) layouts_.learn(record.text, change, extras, ignored_);
}

void JsonDecoder::learn_envelope(const Record& record, const Shape& shape, std::string_view row,
                                 const Layouts::Extras& extras) {
  if (stands_alone(record)) envelopes_.learn(record.text, {.after = {&shape, {&row, 1}}}, extras, ignored_, row);
}

bool JsonDecoder::offer_unread(const Shape& shape, std::string_view row, const Layouts::Extras& /*extras*/,
                               Handler& handler) {
  if (!handler.on_unread_row(shape, row)) return false;
  handler.on_end(std::nullopt);
  return true;
}

void JsonDecoder::emit_matched(Layouts::Match& match, Handler& handler) {
  handler.on_change(match.change);
  handler.on_end(std::nullopt);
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

bool emit_ddl(const std::vector<Ddl>& steps, Handler& handler) {
  for (const Ddl& step : steps) handler.on_ddl(step);
  if (steps.empty()) handler.on_nothing();
  return !steps.empty();
}

}  // namespace starsink::formats
