#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/decoder.h"

namespace starsink::formats {

/// Finds the ends of transactions in one ordered stream: from BEGIN and END, or else from a change of id.
class DebeziumBoundaries {
 public:
  explicit DebeziumBoundaries(const DecoderOptions& options)
      : use_markers_(options.transactions != Transactions::kPerRow),
        use_ids_(options.transactions == Transactions::kMarked || (use_markers_ && !options.endless)) {}

  [[nodiscard]] bool open() const { return state_ != State::kClosed; }
  void reset() { state_ = State::kClosed; }

  void begin(std::string_view id, DecoderOutput& output) {
    if (!use_markers_) return;
    enter({}, output);
    // With another id, it is not known that the open rows will come again, so they stay.
    if (open() && id == id_) output.on_abort();
    if (!open() || id == id_) output.on_begin(std::nullopt);
    state_ = State::kMarked;
    id_ = id;
  }

  void end(DecoderOutput& output) {
    if (!open()) return;
    reset();
    output.on_end(std::nullopt);
  }

  /// Before a change, whose transaction has this id, or none.
  void enter(std::string_view id, DecoderOutput& output) {
    placed_ = true;
    if (state_ == State::kAdrift && !id.empty()) {
      state_ = State::kImplied;
      id_ = id;
    }
    if (state_ == State::kAdrift || (state_ == State::kImplied && id != id_)) {
      reset();
      output.on_late_end(std::nullopt);
    }
    if (open() || !use_ids_ || id.empty()) return;
    state_ = State::kImplied;
    id_ = id;
  }

  void start_record() { placed_ = false; }
  /// A record whose id could not be read may be the last row of the open transaction or the first of the next, so the
  /// two become one.
  void fail_record() {
    if (!placed_ && use_ids_ && state_ != State::kMarked) state_ = State::kAdrift;
  }

  void leave(DecoderOutput& output) const {
    if (!open()) output.on_end(std::nullopt);
  }

  void finish(DecoderOutput& output) {
    if (state_ == State::kImplied || state_ == State::kAdrift) end(output);
  }

 private:
  enum class State { kClosed, kImplied, kAdrift, kMarked };

  bool use_markers_;
  bool use_ids_;
  State state_ = State::kClosed;
  std::string id_;
  bool placed_ = false;  ///< The current record has shown which transaction it is in.
};

}  // namespace starsink::formats
