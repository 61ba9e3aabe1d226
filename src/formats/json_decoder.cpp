#include "formats/json_decoder.h"

#include <array>

#include "formats/bad_data.h"

namespace starsink::formats {

namespace {

/// A Kafka record's change depends on more than its text.
bool stands_alone(const Record& record) { return record.key.empty() && record.topic.empty(); }

}  // namespace

void JsonDecoder::decode(const Record& record, Handler& handler) {
  if (stands_alone(record)) {
    JsonCursor json(record.text, options_.max_nesting);
    if (auto* match = layouts_.match(json)) return emit_matched(*match, handler);
  }
  if (shapes_.trim()) layouts_.clear();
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
