#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "change/preview.h"
#include "formats/decoder.h"
#include "formats/framing/framer.h"

namespace starsink::formats {

/// Shows the changes in the records that a source has at hand, with a decoder of its own for each input. It passes over
/// bad records, which are reported when they are really read.
class RecordPreview final : public Preview {
 public:
  using TargetColumns = std::function<std::vector<std::string>(const SourceTable&)>;
  /// Shows one input. `table` is that of its rows, or empty if `DecoderOptions::table` holds.
  using ShowInput = std::function<void(const RecordScan& scan, const std::string& table)>;
  /// Shows those inputs that it has not shown before.
  using ShowInputs = std::function<void(const ShowInput& show)>;

  RecordPreview(DecoderOptions options, TargetColumns target_columns)
      : options_(std::move(options)), target_columns_(std::move(target_columns)) {}

  /// Declares the records of the current input; both functions must stay usable while records are written. Without
  /// `inputs`, the preview shows these records once.
  void offer(RecordScan current, ShowInputs inputs = {}) {
    current_ = std::move(current);
    inputs_ = std::move(inputs);
    shown_ = false;
  }

  /// Implements `DecoderOutput::look_ahead`.
  void look_ahead(const RecordVisit& visit) const {
    if (current_) current_(visit);
  }
  void show(const Visit& visit) override;

 private:
  void show_input(const RecordScan& scan, const std::string& table, const Visit& visit) const;

  DecoderOptions options_;
  TargetColumns target_columns_;
  RecordScan current_;
  ShowInputs inputs_;
  bool shown_ = false;
};

/// Scans a whole input that is in memory, as far as it can be read. The bytes must outlive the scans.
RecordScan scan_of(std::string_view bytes, const FramerOptions& framing);

}  // namespace starsink::formats
