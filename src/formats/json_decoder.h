#pragma once

#include <string_view>
#include <utility>

#include "base/json_cursor.h"
#include "formats/format.h"
#include "formats/layouts.h"
#include "formats/shapes.h"

namespace starsink::formats {

/// What the decoders of the JSON formats share.
class JsonDecoder : public Decoder {
 public:
  explicit JsonDecoder(DecoderOptions options) : options_(std::move(options)) {}

  void decode(const Record& record, DecoderOutput& output) override;

 protected:
  /// Reads one object and calls `json.expect_end()` before it emits anything.
  virtual void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) = 0;
  virtual void decode_tombstone(const Record& /*record*/, DecoderOutput& /*output*/) {}

  /// Has later records with this one's layout go straight to `emit_matched`. See `Layouts::learn`.
  void learn_layout(const Record& record, const Change& change, const Layouts::Extras& extras = {});
  /// Has later upserts with the same text around their `row` go to `offer_unread`, before anything else is tried.
  void learn_envelope(const Record& record, const Shape& shape, std::string_view row,
                      const Layouts::Extras& extras = {});
  /// Like `emit_matched`, through `DecoderOutput::on_unread_row`. If that declines, nothing has happened.
  virtual bool offer_unparsed(const Shape& shape, std::string_view row, const Layouts::Extras& extras,
                              DecoderOutput& output);
  /// Lets values that were read, but are not needed, vary within the layout.
  void ignore_in_layout(std::initializer_list<std::string_view> values) { ignored_.insert(ignored_.end(), values); }
  /// Does what `decode_object` would do once it had the change and the extras.
  virtual void emit_matched(Layouts::Match& match, DecoderOutput& output);

  [[nodiscard]] const DecoderOptions& options() const { return options_; }
  [[nodiscard]] bool per_row() const { return options_.transactions == Transactions::kPerRow; }
  ShapeCache& shapes() { return shapes_; }

  /// The table id of a record that names none; empty if there is none to give it.
  [[nodiscard]] std::string_view implied_table(const Record& record) const {
    return options_.table.empty() ? record.topic : options_.table;
  }
  /// The table that two JSON values name, or else the implied one.
  [[nodiscard]] SourceTable table_of(std::string_view database, std::string_view name, const Record& record) const;
  /// A row with no types and no known key. `id` is a JSON string, or empty for the implied table.
  Image untyped_image(const RowText& row, std::string_view id, const Record& record);

 private:
  /// False if no layout fits.
  bool decode_by_layout(const Record& record, DecoderOutput& output);

  DecoderOptions options_;
  ShapeCache shapes_;
  Layouts layouts_;
  Layouts envelopes_;
  std::vector<std::string_view> ignored_;
};

}  // namespace starsink::formats
