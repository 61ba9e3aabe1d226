#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "change/change_sink.h"
#include "formats/format.h"
#include "formats/preview.h"
#include "sources/record_recall.h"
#include "sources/source.h"

namespace starsink::sources {

/// A source gives two of the fields its own meaning. `line` is the place that `ChangeSinkOptions::describe` turns into
/// text. `end` is the offset just after the record, which is above 0 and rises throughout a stream.
using Record = formats::Record;

/// Decodes an ordered run of records and writes their changes to change sinks. It is the base for sources whose input
/// is in `source.format`. A subclass decides which partition a change belongs to and what a transaction's position is.
///
/// The threading rule of ChangeSink applies. A bad record goes to the dead-letter file, or else throws kBadData with
/// its place. After any exception, destroy the stream; that drops its open transactions.
class RecordStream : protected formats::DecoderOutput {
 public:
  void write(const Record& record);
  /// For a record from before the place at which reading has resumed; see `ChangeSink::recall`. The stream must keep
  /// one sink.
  void recall(const Record& record) {
    if (!recall_) recall_.emplace(context_.settings(), *current_->sink);
    recall_->read(record);
  }
  /// A delete with `Change::may_move` waits for the next record, which may turn it into a key change. Its position
  /// waits too. A source that has no records at hand calls this now and then, to write a delete that has waited long
  /// enough.
  void idle();
  /// Writes such a delete at once. A source calls it when it stops and could not read the delete again.
  void stop_waiting();
  /// A source offers the records that it has at hand here, before it writes them.
  formats::RecordPreview& preview() { return preview_; }

 protected:
  /// A change sink, and where its open transaction began.
  struct Destination {
    void commit(std::optional<Position> position, Completion done, bool autocommit);
    void abort();

    std::unique_ptr<ChangeSink> sink;
    Writer* writer = nullptr;
    std::optional<uint64_t> began_at;  ///< The place of the transaction's first record.
  };

  /// The decoder supplies `options.traits`. A subclass may add to them in `sink_options_` before it calls `open`.
  RecordStream(SourceContext& context, const formats::DecoderOptions& decoding, ChangeSinkOptions options);

  Destination open(std::string partition, size_t subtask);
  /// Call at the end of the input. A transaction that lacks its end marker stays open.
  void finish_decoding();
  /// Throws if the decoder cannot end its input here. The error has the place of the last record.
  void finish_decoder();
  /// Prepares for an unrelated input.
  void reset_decoder();

  /// Called before each change, truncate or DDL step. Returns false if an earlier run has stored it.
  virtual bool admit(const Shape& /*shape*/) { return true; }
  /// The `ChangeTags::offset` of the current record's changes.
  [[nodiscard]] virtual uint64_t lowest_position() const { return 0; }
  /// Called when the format ends the current partition's transaction. `offset` is the `Record::end` of its last record.
  virtual void end_at(uint64_t offset, std::optional<uint64_t> log_position) = 0;
  /// Sends a record that could not be decoded to the dead-letter file, with the transaction that it belongs to.
  virtual void divert(const std::string& reason, std::string_view text, formats::BadRecord standing);
  /// Offers an unparsed row to the sink. A subclass calls it from `on_unparsed_row` if `admit` would only return true.
  bool try_upsert(const Shape& shape, std::string_view text) {
    if (inspection_ != nullptr || !current_->sink->try_upsert(shape, text, place_)) return false;
    open_transaction();
    return true;
  }

  void on_begin(std::optional<uint64_t> position) override;
  void on_change(const Change& change) override;
  void on_truncate(const SourceTable& table) override;
  void on_ddl(const Ddl& ddl) override;
  void on_end(std::optional<uint64_t> position) override;
  void on_late_end(std::optional<uint64_t> position) override { end_at(previous_offset_, position); }
  void on_abort() override { current_->abort(); }
  void on_incomplete(const std::string& reason) override;
  void on_dead_letter(const LetterHeader& header) override { current_->sink->begin_letter(header); }
  void on_notice(std::string_view text) override;
  bool takes_table(const SourceTable& table) override { return current_->sink->has_target({.table = table}); }
  std::vector<std::string> target_columns(const SourceTable& table) override;
  std::optional<bool> stores_only_text(const Shape& shape) override { return current_->sink->stores_only_text(shape); }
  void look_ahead(const formats::RecordVisit& visit) override { preview_.look_ahead(visit); }

  /// Adds the current record to the open transaction, and marks that transaction as bad.
  void reject(const std::string& reason, std::string_view text);
  [[nodiscard]] bool has_dead_letters() const;
  /// Whether the current record is part of a transaction that a later record will end.
  [[nodiscard]] bool inside_transaction() const { return current_->began_at || decoder_->in_transaction(); }
  /// Whether a delete waits for the next record; see `idle`.
  [[nodiscard]] bool delete_waits() const { return waiting_; }
  /// Whether the transaction that ends now is only the current record, in an input that marks no transactions.
  [[nodiscard]] bool is_autocommit() const { return autocommits_ && current_->began_at == place_; }
  [[nodiscard]] std::string describe(uint64_t place) const { return sink_options_.describe(place); }

  SourceContext& context_;
  const formats::Format& format_;
  const std::unique_ptr<formats::Decoder> decoder_;
  ChangeSinkOptions sink_options_;  ///< What `open` starts from.
  Destination* current_ = nullptr;  ///< Where changes go.
  uint64_t place_ = 0;              ///< The current record's `line`.
  uint64_t offset_ = 0;             ///< The current record's `end`.
  /// If set, `end_at` is also called after a record that is in no transaction, such as a heartbeat.
  bool ends_at_every_record_ = false;

 private:
  /// A copy of the record of a delete that waits for the next record.
  struct WaitingDelete {
    std::string text, key, topic;
    uint64_t place = 0;
    std::chrono::steady_clock::time_point since;

    [[nodiscard]] Record record() const { return {.text = text, .line = place, .key = key, .topic = topic}; }
  };

  /// Runs `decode` for the record, and handles its failure.
  template <typename Decode>
  void process(const Record& record, const Decode& decode);
  void handle_failure(const Error& error, const Record& record);
  void delay(const Record& record);
  void open_transaction() {
    if (!current_->began_at) current_->began_at = place_;
  }
  ChangeTags start_change(const Shape& shape);

  formats::RecordPreview preview_;
  std::optional<RecordRecall> recall_;
  RecordCounters& counters_;
  Inspection* const inspection_ = context_.inspection;
  const bool autocommits_;
  uint64_t previous_offset_ = 0;
  bool ended_ = false;                 ///< The format has ended a transaction with the current record.
  uint64_t doubtful_end_ = 0;          ///< The `end` of the last bad record that may have ended its transaction.
  std::string_view text_;              ///< Of the record being decoded.
  const Record* delayable_ = nullptr;  ///< The record being decoded, unless it has waited already.
  std::optional<SourceTable> inspected_table_;  ///< Of the current change, during an inspection.
  WaitingDelete waiting_delete_;
  bool waiting_ = false;
};

/// A stream that ignores the format's transaction markers, because the source ends the transactions itself.
class ManualStream : public RecordStream {
 public:
  ManualStream(SourceContext& context, const ChangeSinkOptions& options);

  /// As `ChangeSink::commit`.
  void commit(std::optional<Position> position, Completion done);

 protected:
  Destination destination_;

 private:
  bool on_unparsed_row(const Shape& shape, std::string_view text) override { return try_upsert(shape, text); }
  void on_begin(std::optional<uint64_t> /*position*/) override {}
  void on_abort() override {}
  void end_at(uint64_t /*offset*/, std::optional<uint64_t> /*log_position*/) override {}
};

/// The pipeline's decoder options, changed so that records decode whether or not they have transaction markers.
formats::DecoderOptions ignoring_markers(const config::Settings& settings);

/// A decoder's output for finding out which tables the records name. It stores nothing.
class TableScanner : public formats::DecoderOutput {
 protected:
  virtual void on_table(const SourceTable& table) = 0;

 private:
  void on_change(const Change& change) final { on_table(change.shape().table); }
  void on_truncate(const SourceTable& table) final { on_table(table); }
  void on_ddl(const Ddl& ddl) final { on_table(ddl.table); }
};

}  // namespace starsink::sources
