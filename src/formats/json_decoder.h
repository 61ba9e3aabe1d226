#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/json_cursor.h"
#include "formats/format.h"
#include "formats/layouts.h"
#include "formats/shapes.h"

namespace starsink::formats {

/// The base of the JSON formats' decoders. It tries the known layouts first, and parses other records in full.
class JsonDecoder : public Decoder {
 public:
  explicit JsonDecoder(DecoderOptions options) : options_(std::move(options)) {}

  void decode(const Record& record, DecoderOutput& output) override;

 protected:
  /// Decodes one object. It must call `json.expect_end()` before it emits anything.
  virtual void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) = 0;
  virtual void decode_tombstone(const Record& /*record*/, DecoderOutput& /*output*/) {}

  /// Later records with this one's layout skip parsing, and go to `emit_matched`. See `Layouts::learn`.
  void learn_layout(const Record& record, const Change& change, const Layouts::Extras& extras = {});
  /// Later upserts with the same envelope, which is the text around `row`, go to `offer_unparsed` first.
  void learn_envelope(const Record& record, const Shape& shape, std::string_view row,
                      const Layouts::Extras& extras = {});
  /// Emits an upsert through `DecoderOutput::on_unparsed_row`, or returns false after doing nothing.
  virtual bool offer_unparsed(const Shape& shape, std::string_view row, const Layouts::Extras& extras,
                              DecoderOutput& output);
  /// Lets values that were read, but are not needed, vary within the layout.
  void ignore_in_layout(std::initializer_list<std::string_view> values) { ignored_.insert(ignored_.end(), values); }
  /// Emits the same events as `decode_object` would for the matched record.
  virtual void emit_matched(Layouts::Match& match, DecoderOutput& output);

  /// Emits a step of a DDL statement, and remembers the types that it declares for `add_declared_types`.
  void emit_ddl(const Ddl& step, DecoderOutput& output);
  void add_declared_types(Shape& shape) const { declared_.apply_to(shape); }

  [[nodiscard]] const DecoderOptions& options() const { return options_; }
  [[nodiscard]] bool per_row() const { return options_.transactions == Transactions::kPerRow; }
  ShapeCache& shapes() { return shapes_; }

  /// The table id for a record that names no table: `source.table`, or else the topic. It may be empty.
  [[nodiscard]] std::string_view implied_table(const Record& record) const {
    return options_.table.empty() ? record.topic : options_.table;
  }
  /// The table that two JSON values name, or else the implied one.
  [[nodiscard]] SourceTable table_of(std::string_view database, std::string_view name, const Record& record) const;
  /// Returns the image of a row without types or key. `id` is a JSON string, or empty for the implied table.
  Image untyped_image(const RowText& row, std::string_view id, const Record& record);

 private:
  /// Returns false if no layout matches.
  bool decode_by_layout(const Record& record, DecoderOutput& output);
  /// Lets the topic stand for the server of a database's rows.
  void enter_topic(std::string_view topic);

  DecoderOptions options_;
  DeclaredColumns own_declared_;
  DeclaredColumns& declared_ = options_.declared != nullptr ? *options_.declared : own_declared_;
  uint64_t declared_version_ = 0;  ///< The version with which the cached shapes were made.
  std::string topic_;
  ShapeCache shapes_{options_.cache_bytes};
  Layouts layouts_;
  Layouts envelopes_;
  std::vector<std::string_view> ignored_;
};

}  // namespace starsink::formats
