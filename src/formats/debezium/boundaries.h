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
    before_change({}, output);
    // A repeated BEGIN means that Debezium resends the transaction. After any other BEGIN the open rows might not come
    // again, so they join the new transaction.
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

  /// `id` identifies the change's transaction, and is empty if it has none.
  void before_change(std::string_view id, DecoderOutput& output) {
    id_known_ = true;
    if (state_ == State::kUnknownId && !id.empty()) {
      state_ = State::kImplied;
      id_ = id;
    }
    if (state_ == State::kUnknownId || (state_ == State::kImplied && id != id_)) {
      reset();
      output.on_late_end(std::nullopt);
    }
    if (open() || !use_ids_ || id.empty()) return;
    state_ = State::kImplied;
    id_ = id;
  }

  void start_record() { id_known_ = false; }
  /// A record whose id could not be read may be the last row of the open transaction or the first of the next, so the
  /// two become one.
  void fail_record() {
    if (!id_known_ && use_ids_ && state_ != State::kMarked) state_ = State::kUnknownId;
  }

  void after_change(DecoderOutput& output) const {
    if (!open()) output.on_end(std::nullopt);
  }

  void finish(DecoderOutput& output) {
    if (state_ == State::kImplied || state_ == State::kUnknownId) end(output);
  }

 private:
  /// A transaction is kMarked if BEGIN opened it, kImplied if a row's id did, and kUnknownId after a bad record.
  enum class State { kClosed, kImplied, kUnknownId, kMarked };

  bool use_markers_;
  bool use_ids_;
  State state_ = State::kClosed;
  std::string id_;
  bool id_known_ = false;  ///< The current record has shown which transaction it is in.
};

}  // namespace starsink::formats
