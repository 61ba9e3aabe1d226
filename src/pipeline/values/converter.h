#pragma once

#include <string>
#include <string_view>

#include "change/source_type.h"
#include "pipeline/values/encoder.h"
#include "pipeline/values/numbers.h"
#include "pipeline/values/times.h"

namespace starsink::values {

/// Converts a JSON value, `token`, to the JSON text that a column's type needs. The encoder calls it for the values
/// that it cannot pass on unchanged.
///
/// The conversions throw BadValue. They return a view of `token`, of a constant or of `out`. `token` must not point
/// into `out`.
class Converter {
 public:
  Converter(const SourceType& source, const Column& column, EncoderState& state, WrittenNumbers& written)
      : source_(source), column_(column), state_(state), written_numbers_(written) {}

  std::string_view to_column(const ColumnType& target, std::string_view token, std::string& out);

 private:
  std::string_view to_array(const ColumnType& target, std::string_view token, std::string& out);
  void append_elements(const ColumnType& element, std::string_view array, std::string& out);

  std::string_view to_scalar(const ColumnType& target, std::string_view token, std::string& out);
  std::string_view from_unpacked(const ColumnType& target, std::string_view token, std::string& out);
  std::string_view to_number(bool whole, std::string_view token, std::string& out);
  std::string_view to_text(std::string_view token, std::string& out);
  std::string_view to_binary(std::string_view token, std::string& out) const;
  std::string_view to_json(std::string_view token, std::string& out);
  std::string_view to_time(bool with_time, std::string_view token, std::string& out);

  [[noreturn]] void not_a_number(std::string_view token) const;
  SourceTime read_time(std::string_view text) const;
  /// Applies `source.invalid-dates` to a zero or infinite date. Returns false if NULL is to be stored instead of
  /// `time`.
  bool replace_special(SourceTime& time, bool with_time);

  const SourceType& source_;
  const Column& column_;  ///< Only `nullable` and `key` are read.
  EncoderState& state_;
  WrittenNumbers& written_numbers_;
};

}  // namespace starsink::values
