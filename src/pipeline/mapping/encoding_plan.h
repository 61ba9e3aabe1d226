#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "change/change.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/table_mapping.h"
#include "pipeline/values/encoder.h"
#include "starsink/writer.h"

namespace starsink::pipeline {

/// For values of this type, and the target's column of this index.
values::Encoder make_encoder(const TableMapping& mapping, const SourceType& source, size_t column,
                             values::EncoderState& context);

/// How the values of one shape become the cells of one target. It is worked out once, so that a row costs an encode
/// for each field.
struct EncodingPlan {
  struct Field {
    size_t source;  ///< Its index in the shape.
    size_t column;  ///< Its index in the target.
    values::Encoder encoder;
  };

  /// Matches the shape's columns with the target's, in any letter case. Throws kBadData if two match the same one.
  static EncodingPlan make(const TableMapping& mapping, const Shape& shape);

  /// Whether the plan still fits the target and, if the target must follow the image, has nothing more to add.
  [[nodiscard]] bool serves(const Image& image, bool evolving) const {
    if (!target || generation != target->generation) return false;
    if (!evolving) return true;
    for (const size_t source : waiting) {
      if (!is_blank(image.values[source])) return false;
    }
    return evolved;
  }
  /// The handle for `Writer::try_upsert`, or null if rows of this shape always need converting. The plan must have been
  /// made for this shape, as a new image.
  const Table* verbatim_table(Writer& writer, const Shape& shape) {
    if (!target || generation != target->generation || !evolved) return nullptr;
    if (!std::exchange(verbatim_table_sought_, true)) verbatim_table_ = find_verbatim_table(writer, shape);
    return verbatim_table_ ? &*verbatim_table_ : nullptr;
  }
  /// The field for a target column; null if the shape has none.
  [[nodiscard]] const Field* field_for(size_t column) const;
  /// The target columns that a row of this shape lacks though its source may have them: unchanged or NULL ones.
  const std::vector<size_t>& omitted_columns(const ChangeTraits& traits, const SchemaHistory* history);

  std::shared_ptr<Target> target;
  uint64_t generation = 0;
  std::vector<Field> fields;  ///< In the target's order, so the key's come first.
  size_t column_count = 0;    ///< Of the target.
  size_t stored_count = 0;    ///< Of the target's columns, those that rows can give.
  size_t key_size = 0;        ///< Of the target; 0 unless a key holds one row.
  /// A key column of the target that can change while the source's key stays the same.
  std::optional<size_t> unstable_key;
  bool warned_of_key = false;   ///< The user knows that its updates cannot show a key change.
  bool evolved = false;         ///< The target has been given the shape's new columns.
  std::vector<size_t> waiting;  ///< Source columns that will be added once they have a value.

 private:
  [[nodiscard]] std::optional<Table> find_verbatim_table(Writer& writer, const Shape& shape) const;

  bool verbatim_table_sought_ = false;
  std::optional<Table> verbatim_table_;
  std::vector<size_t> omitted_;
  std::optional<uint64_t> omitted_version_;
};

}  // namespace starsink::pipeline
