#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "sink/rows/row_template.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// The pipeline's way past its own parser and encoders, for rows whose text needs neither. The writer's check of a row
/// is then the only time that it is read.
class PlainRows {
 public:
  /// Nullopt if the table cannot take rows with these fields as they are.
  static std::optional<PlainRows> of(Writer& writer, Table table, std::span<const RowTemplate::Field> fields);

  /// Like `Writer::upsert` for a text of this form, with each value in its natural spelling. For any other text, valid
  /// or not, it does nothing and returns false.
  bool upsert(std::string_view json, const Tags& tags);

 private:
  PlainRows(Writer& writer, OpenTable& table) : writer_(&writer), table_(&table) {}

  Writer* writer_;
  OpenTable* table_;
  RowTemplate form_;
};

}  // namespace starsink::sink
