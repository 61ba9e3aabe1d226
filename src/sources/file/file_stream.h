#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sources/record_stream.h"

namespace starsink::sources::file {

struct FileStreamOptions {
  std::string partition;  ///< The name under which the position is stored.
  bool endless = false;   ///< The input may fall silent without ending, as a pipe or a followed file does.
  /// Set if the input is a dead-letter file that is being loaded again: its path, or empty for a pipe.
  std::optional<std::string> dead_letter_path;

  // These two are optional, and are used only under exactly-once when positions are offsets in the file.

  /// Returns the note to store with a position: a fingerprint of the input up to `offset`, which is the end of the
  /// current record or of the one before it. It is called for every transaction, so it should not allocate.
  std::function<std::string(uint64_t offset)> note;
  /// Called with a partition's stored position before any record is skipped because of it. It throws if the input is
  /// not the one that the note describes.
  std::function<void(const std::string& partition, const Position& stored)> on_resume;
};

/// The records of one or more files, in which the format ends the transactions. Files are always read from the start.
/// Under exactly-once, the stream claims each partition when it first has a change for it, and skips what is stored.
///
/// A format with `Format::log_positions` resumes by those, under that format's partition name. The partitions of a
/// format with `Format::has_partitions` are stored as "<partition>/<name>" and spread over all subtasks, so no other
/// thread may use any subtask.
class FileStream final : public RecordStream {
 public:
  FileStream(SourceContext& context, FileStreamOptions options);

  /// Call before each file's first record, with its name for messages. An open transaction continues into the file.
  /// Returns the number to pass to `write`.
  uint64_t begin_file(const std::string& label);
  /// `offset` is the position after the record. If it is 0, the records are simply counted.
  void write(Record record, uint64_t file, uint64_t offset);
  /// Call when the input has ended by itself, and not by a signal. Throws kBadData if a transaction is still open.
  void finish();
  [[nodiscard]] bool in_transaction() const;

 private:
  struct Labels;
  struct FilePartition : Destination {
    std::string name;
    bool claimed = false;
    uint64_t stored = 0;  ///< The position of the last transaction that ended.
    /// Set if a bad record belongs to a transaction that has no row yet. Its first row rejects it for this reason.
    std::string pending_rejection;
  };

  void on_partition(std::string_view name) override;
  void on_begin(std::optional<uint64_t> position) override;
  bool on_unparsed_row(const Shape& shape, std::string_view text) override;
  bool admit(const Shape& shape) override;
  void end_at(uint64_t offset, std::optional<uint64_t> log_position) override;
  void divert(const std::string& reason, std::string_view text) override;

  void select(std::string_view name);
  void claim();
  /// Whether an earlier run has dealt with the current record.
  [[nodiscard]] bool already_stored() const;
  [[nodiscard]] FilePartition& partition() const { return static_cast<FilePartition&>(*current_); }

  const FileStreamOptions options_;
  const std::shared_ptr<Labels> labels_;
  const bool exactly_once_;
  const formats::LogPositions* const log_;  ///< Null if positions are offsets in the file.
  const bool interleaved_;
  std::map<std::string, FilePartition, std::less<>> partitions_;  ///< By the name that the format gives them.
  std::optional<uint64_t> open_log_position_;                     ///< Of the open transaction.
  uint64_t last_log_position_ = 0;                                ///< Of the last transaction that ended.
};

}  // namespace starsink::sources::file
