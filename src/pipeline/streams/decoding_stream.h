#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/format.h"
#include "pipeline/mapping/dispatcher.h"
#include "pipeline/subtask.h"
#include "sources/source.h"

namespace starsink::pipeline {

/// A sink partition, and the state of its source transaction.
struct PartitionState {
  PartitionState(Subtask& owner, std::string partition);
  /// Drops an open transaction.
  ~PartitionState();
  PartitionState(const PartitionState&) = delete;
  PartitionState& operator=(const PartitionState&) = delete;

  /// `per_row` says that it is only a record, and no transaction of the source's.
  void end(std::optional<Position> position, Completion done, bool per_row = false);
  void abort();
  /// Condemns the transaction. `line` joins it in the dead-letter file.
  void reject(const std::string& reason, const std::string& line, uint64_t place);

  Subtask& subtask;
  const std::string name;
  const Partition partition;
  std::optional<uint64_t> began_at;  ///< The place of the source transaction's first record.
  bool written = false;              ///< The writer holds some of it.
  bool condemned = false;
};

/// What all kinds of stream share: decoding, bad records, and the way from an event to the dispatcher. The kinds differ
/// in where transactions end and what their positions are.
class DecodingStream : public sources::Stream, protected formats::DecoderOutput {
 public:
  void begin_file(const std::string& path) override;
  void write(const sources::Record& record) override;
  void idle() override;
  void stop_waiting() override;
  void end(std::optional<Position> position, Completion done) override;
  void finish() override;
  [[nodiscard]] bool in_transaction() const override { return slot_->began_at.has_value(); }
  [[nodiscard]] uint64_t visible_offset() const override { return 0; }

 protected:
  DecodingStream(Subtask& home, sources::StreamOptions options, const formats::DecoderOptions& decoding, bool ordered);

  /// Whether to write an event for these targets; if not, an earlier run has stored it.
  virtual bool admit(const std::vector<TableName>& /*targets*/) { return true; }
  /// Whether `admit` would say yes, and do nothing else. Override both or neither.
  [[nodiscard]] virtual bool admits_as_is() const { return true; }
  /// The format ends the slot's transaction, which reaches up to this offset of the input.
  virtual void end_at(uint64_t offset, std::optional<uint64_t> lsn) = 0;
  /// Called after each record that leaves no transaction open.
  virtual void on_idle() {}
  /// Sends a record that could not be decoded to the dead-letter file.
  virtual void divert(const std::string& reason, const std::string& line);
  /// Throws the failure of a subtask that this stream writes to.
  virtual void throw_if_failed() const { home_.writer().throw_if_failed(); }
  virtual void throw_if_open() const;

  void on_begin(std::optional<uint64_t> position) override;
  void on_change(const Change& change) override;
  bool on_unparsed_row(const Shape& shape, std::string_view text) override;
  void on_truncate(const SourceTable& table) override;
  void on_ddl(const Ddl& ddl) override;
  void on_end(std::optional<uint64_t> position) override;
  void on_late_end(std::optional<uint64_t> position) override;
  void on_abort() override;
  void on_notice(std::string_view text) override;
  std::vector<std::string> target_columns(const SourceTable& table) override;

  /// Whether bad rows go to the dead-letter file, rather than being thrown.
  void set_diverting(bool diverting);
  /// Tells the job how to treat the slot's rejected transactions.
  void publish_rules(const PartitionState& slot);
  /// Whether the current record is part of a transaction that a later one will end.
  [[nodiscard]] bool inside_transaction() const { return slot_->began_at || decoder_->in_transaction(); }
  /// Whether what ends with the current record is only that record, for want of transactions in the input.
  [[nodiscard]] bool ends_per_row() const { return has_lone_records_ && slot_->began_at == place_; }
  /// Whether a malformed record looks like a row that is not the last of its transaction, in a format that marks no
  /// start. The rest of that transaction must not be stored without it.
  [[nodiscard]] bool may_open_transaction(std::string_view text) const;
  /// For a stream that starts over.
  void reset_decoder();
  void write_dead_letter(const std::string& reason, const std::string& line);
  [[nodiscard]] std::string describe(uint64_t place) const;

  Subtask& home_;
  Job& job_;
  const sources::StreamOptions options_;
  const std::unique_ptr<formats::Decoder> decoder_;
  Dispatcher dispatcher_;
  PartitionState* slot_ = nullptr;  ///< Where events go now.
  uint64_t place_ = 0;              ///< Of the current record.
  uint64_t offset_ = 0;             ///< Just after the current record.
  bool diverting_ = false;

 private:
  /// A copy of a delete's record, which waits for its sequel.
  struct HeldDelete {
    std::string text, key, topic;
    uint64_t place = 0;
    std::chrono::steady_clock::time_point since;

    [[nodiscard]] sources::Record record() const { return {.text = text, .line = place, .key = key, .topic = topic}; }
  };

  /// Runs a call of the decoder for the record, and deals with its failure.
  template <typename Decode>
  void process(const sources::Record& record, const Decode& decode);
  void hold(const sources::Record& record);
  /// Marks the start of an event, and tells whether to write it.
  bool start_event(const std::vector<TableName>& targets);
  void note_event();
  void handle_failure(const Error& error, const sources::Record& record);

  const bool has_lone_records_;
  uint64_t previous_offset_ = 0;
  const sources::Record* holdable_ = nullptr;  ///< The record being decoded, if a delete in it may wait.
  HeldDelete held_;
  bool holding_ = false;
};

/// The streams of sources::StreamKind. A file stream reaches every subtask through `subtask_for`.
std::unique_ptr<sources::Stream> open_file_stream(Subtask& home, const sources::StreamOptions& options,
                                                  std::function<Subtask&(std::string_view)> subtask_for);
std::unique_ptr<sources::Stream> open_log_stream(Subtask& home, sources::StreamOptions options);

}  // namespace starsink::pipeline
