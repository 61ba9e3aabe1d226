#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/mapping/key_fit.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/subtask.h"
#include "pipeline/values/encoder.h"

namespace starsink::pipeline {

/// How the values of one shape become the cells of one target. It is computed once for each shape and schema,
/// so that a row needs no lookup by name.
struct EncodingPlan {
  /// What old images have shown in a column; see `OldImage::study`.
  struct OldValues {
    std::optional<size_t> last;  ///< A hash.
    uint64_t last_scope = 0;     ///< The source transaction of that value.
    uint64_t varied_in = 0;      ///< The last source transaction that has shown two values.
    uint8_t changes = 0;         ///< A bit for each of the last images, set if it differed from the one before.
    bool stayed = false;         ///< The last two images had the same value.
    bool varied = false;
    bool is_filler = false;  ///< The last value has proved not to be the row's.
  };
  struct Field {
    /// Like `Encoder::encode`, and gives a number that is a key in a text column its one spelling.
    std::string_view encode(Value value, std::string& buffer) const {
      const std::string_view json = encoder.encode(value, buffer);
      if (spelling.kind == KeySpelling::Kind::kNumber && is_number(value)) [[unlikely]]
        return buffer = spelling.spell(json);
      return json;
    }
    /// For a field whose spelling is kNumber.
    [[nodiscard]] bool is_number(Value value) const {
      return is_declared || (value.kind() != Value::Kind::kText && !value.view().starts_with('"'));
    }

    size_t source;  ///< Its index in the shape.
    size_t column;  ///< Its index in the target.
    values::Encoder encoder;
    KeySpelling spelling;      ///< Set only for a key column that holds text.
    bool is_declared = false;  ///< The source states the type.
    OldValues old_values;
  };

  /// Matches the shape's columns with the target's, in any letter case. Throws kBadData if two match the same one, or
  /// if the target's key does not suit the source's.
  static EncodingPlan make(const TableMapping& mapping, const Shape& shape);

  /// Whether the plan was made for the target's present schema.
  [[nodiscard]] bool is_current() const { return target && generation == target->generation; }
  /// Whether the target needs no new column for this image.
  [[nodiscard]] bool covers(const Image& image) const {
    for (const size_t source : pending_columns) {
      if (!is_blank(image.values[source])) return false;
    }
    return columns_added;
  }
  /// The handle for `Writer::try_upsert`, or null if rows of this shape always need converting. `shape` must be the one
  /// that the plan was made for.
  const Table* verbatim_table(Writer& writer, const Shape& shape) {
    if (!is_current() || !columns_added) return nullptr;
    if (!std::exchange(verbatim_table_sought_, true)) verbatim_table_ = find_verbatim_table(writer, shape);
    return verbatim_table_ ? &*verbatim_table_ : nullptr;
  }
  /// Returns the field for a target column, or null if the shape has none.
  [[nodiscard]] const Field* field_for(size_t column) const;
  /// The target columns that the source table may have, but that updates of this shape leave out as unchanged.
  const std::vector<size_t>& omitted_columns(const ChangeTraits& traits, const SchemaHistory* history);
  /// The target columns that rows of this shape leave out as NULL, and that would get their DEFAULT instead. Throws
  /// FatalDataError for one that may just as well be the target's own.
  const std::vector<size_t>& null_columns(const ChangeTraits& traits, const SchemaHistory* history);

  std::shared_ptr<Target> target;
  uint64_t generation = 0;
  std::vector<Field> fields;  ///< In the target's column order, so key columns come first.
  size_t column_count = 0;    ///< The number of columns in the target.
  size_t stored_count = 0;    ///< The number of them that are not generated.
  size_t key_size = 0;        ///< The number of key columns; 0 if the target can hold several rows for one key.
  KeyFit key;
  std::vector<std::vector<KeySpelling>> other_spellings;  ///< See other_spellings.h.
  bool checks_shard = true;                               ///< See shard_check.h.
  std::optional<std::string> shard_mark;
  std::optional<uint64_t> next_overlap_check = 0;  ///< A row's time. Unset if `check_overlap` has nothing to check.
  bool columns_added = false;  ///< The shape's new columns have been added to the target, apart from pending ones.
  std::vector<size_t> pending_columns;  ///< Source columns to add once they have a value to infer their type from.

 private:
  [[nodiscard]] std::optional<Table> find_verbatim_table(Writer& writer, const Shape& shape) const;

  bool verbatim_table_sought_ = false;
  std::optional<Table> verbatim_table_;
  std::vector<size_t> omitted_;
  std::optional<uint64_t> omitted_version_;
  std::vector<size_t> nulls_;
  std::optional<uint64_t> nulls_version_;
};

/// Makes the field from the shape's column `source`, of this type, to the target's column `column`.
EncodingPlan::Field make_field(const TableMapping& mapping, const SourceType& type, size_t source, size_t column,
                               values::EncoderState& state);

/// One target's plans for the images of a change. A plan is null if its image is absent.
struct ChangePlans {
  EncodingPlan* after;
  EncodingPlan* before;

  /// Whether values of the old image may be stored in place of those that the new image leaves out.
  static bool stores_old_values(const Change& change) { return change.has_unchanged || change.absent_unchanged; }

  [[nodiscard]] bool are_current(const Change& change) const {
    if (after != nullptr && !(after->is_current() && after->covers(change.after))) return false;
    return before == nullptr || (before->is_current() && (!stores_old_values(change) || before->covers(change.before)));
  }
  /// Adds the change's new columns to the target, which must exist, and then makes the plans again.
  void remake(const TableMapping& mapping, const Change& change) const;
};

/// Whether a row that lacks the column gives it NULL, if its source leaves out NULL columns.
bool is_null_if_omitted(const Target& target, const Column& column);

}  // namespace starsink::pipeline
