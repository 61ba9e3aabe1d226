#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/mapping/known_row.h"

namespace starsink::pipeline {

/// The old image of a change as the target's cells, and what it says about which row is meant.
class OldImage {
 public:
  /// How sure it is that the image belongs to another row than the one that it was compared with.
  enum class Difference {
    kNone,
    kUnlikely,  ///< They differ only where the image may have been filled in.
    kLikely,    ///< They differ in a value that the schema or the transaction's other images show to be real.
    kUnknown,   ///< They differ in a value that is either real or the column's DEFAULT in the source.
    kCertain,
  };

  /// Notes which columns of the image vary. Filler does so only with DDL, so it is taken to stay the same within a
  /// source transaction, which `scope` identifies. Call it for each delete and key change.
  static void study(const Change& change, EncodingPlan& plan, uint64_t scope);

  /// Whether the old image has the value that the record's schema gives as the column's DEFAULT.
  static bool shows_default(const Change& change, const EncodingPlan::Field& field);

  /// `plan` is that of `change.before`.
  OldImage(Subtask& subtask, const ChangeTraits& traits, const Change& change, EncodingPlan& plan);

  [[nodiscard]] const PackedRow& values() const { return values_; }
  /// The values that cannot be filler.
  [[nodiscard]] std::vector<Cell> telling() const;
  /// Whether the image has such a value outside the target's key.
  [[nodiscard]] bool tells_more_than_key() const;
  /// Whether the old images of this source transaction differ outside the target's key, which shows that they are
  /// whole.
  [[nodiscard]] bool is_proved_whole() const;
  [[nodiscard]] Difference compare(const PackedRow& row) const;
  /// Whether the image has every value of the row.
  [[nodiscard]] bool repeats(const PackedRow& row) const;
  /// Says that the image has proved to be this row's, so that the values in which they differ are filler.
  void learn_filler(const PackedRow& row) const;

 private:
  [[nodiscard]] bool may_be_filler(const Cell& cell) const;
  [[nodiscard]] Difference weigh(const Cell& differing, bool looks_padded) const;
  [[nodiscard]] std::vector<Cell> differences(const PackedRow& row) const;

  const ChangeTraits& traits_;
  const Change& change_;
  EncodingPlan& plan_;
  std::string_view placeholder_;
  PackedRow values_;
};

}  // namespace starsink::pipeline
