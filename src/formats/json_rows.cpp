// The json format: each object is a row of one table.

#include "formats/json_decoder.h"
#include "formats/load_op.h"

namespace starsink::formats {
namespace {

class JsonRowsDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

 private:
  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    row_.read(json);
    json.expect_end();
    const std::string_view op = row_.extract(kLoadOpColumn);
    Change change{.op = load_op(op)};
    (change.op == Op::kDelete ? change.before : change.after) = untyped_image(row_, {}, record);
    learn_layout(record, change);
    if (op.empty()) learn_envelope(record, *change.after.shape, row_.text);
    output.on_change(change);
    output.on_end(std::nullopt);
  }

  void decode_tombstone(const Record& record, DecoderOutput& output) override {
    const std::string_view key = strip_confluent_framing(record.key);
    if (!key.starts_with('{')) return;
    row_.parse(key);
    output.on_change({.op = Op::kDelete, .before = untyped_image(row_, {}, record)});
    output.on_end(std::nullopt);
  }

  RowText row_;
};

}  // namespace

extern constexpr Format kJsonFormat{
    .name = "json",
    .make_decoder = construct<JsonRowsDecoder>,
};

}  // namespace starsink::formats
