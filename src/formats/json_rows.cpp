// The json format: each object is a row of one table.

#include "formats/json_decoder.h"

namespace starsink::formats {
namespace {

class JsonRowsDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

 private:
  void decode_object(JsonCursor& json, const Record& record, Handler& handler) override {
    const char* start = json.rest().data();
    row_.read(json);
    const std::string_view text = json.since(start);
    json.expect_end();
    const Change change{.op = Op::kUpsert, .after = untyped_image(row_, {}, record)};
    learn_layout(record, change);
    learn_envelope(record, *change.after.shape, text);
    handler.on_change(change);
    handler.on_end(std::nullopt);
  }

  void decode_tombstone(const Record& record, Handler& handler) override {
    const std::string_view key = strip_confluent_framing(record.key);
    if (!key.starts_with('{')) return handler.on_nothing();
    row_.parse(key);
    handler.on_change({.op = Op::kDelete, .before = untyped_image(row_, {}, record)});
    handler.on_end(std::nullopt);
  }

  RowText row_;
};

}  // namespace

std::unique_ptr<Decoder> make_json_rows_decoder(const DecoderOptions& options) {
  return std::make_unique<JsonRowsDecoder>(options);
}

}  // namespace starsink::formats
