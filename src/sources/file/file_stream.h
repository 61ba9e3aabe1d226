#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sources/file/file_progress.h"
#include "sources/file/log_parts.h"
#include "sources/file/name_pool.h"
#include "sources/record_stream.h"

namespace starsink::sources::file {

struct FileStreamOptions {
  bool endless = false;            ///< The input may fall silent without ending, as a pipe or a followed file does.
  bool can_be_read_again = false;  ///< See `ChangeSinkOptions::can_be_read_again`.
  /// Set if the input is a dead-letter file that is being loaded again: its path, or empty for a pipe.
  std::optional<std::string> dead_letter_path;
  const LogStream* log = nullptr;  ///< Set if positions are the format's own, and not offsets in files.
  Bookmarks* bookmarks = nullptr;
  SharedPools* pools = nullptr;  ///< Null if the run has no other stream, and no stored positions.
  /// Does `Writer::resume` for one partition.
  std::function<StoredPositions(size_t subtask, const std::string& partition, const ResumeOptions&)> resume;
  std::string table;  ///< If not empty, it stands in for `source.table`.
};

/// The error for a file with a `NamePool` in use that is edited while it is followed.
FatalDataError edited_while_pooled(const std::string& path);

/// The records of one or more files, in which the format ends the transactions. Files are always read from the start,
/// and every transaction gets a position. Under exactly-once the stream claims each partition when it first has a
/// change for it, and skips what is stored. Under at-least-once the writer skips what a keyless table holds.
///
/// Each file has a partition, unless all share that of `FileStreamOptions::log`. The partitions of a format with
/// `Format::has_partitions` are stored as "<partition>/<name>" and spread over all subtasks, so no other thread may use
/// any subtask. The later names of a file share partitions; see `NamePool`.
class FileStream final : public RecordStream {
 public:
  FileStream(SourceContext& context, FileStreamOptions options);

  /// Call before each file's first record. An open transaction continues into the file.
  void begin_file(const std::shared_ptr<FileProgress>& file);
  /// The files of a log may take turns, so each record names its file, which must have been advanced to the record.
  void write(Record record, FileProgress& file);
  /// Recalls the last records up to `end` of a file that an earlier run has loaded; see `ChangeSink::recall`. Under
  /// at-least-once, only the changes for `tables` count.
  void recall_file(RecordReader reader, uint64_t end, const std::vector<TableName>& tables);
  /// Call when the current file has been read as far as it goes for now.
  void reach_end_of_file();
  /// Call when the input has ended by itself, and not by a signal. Throws kBadData if a transaction is still open.
  void finish();
  /// Sets the marks that tell which transactions of a log have been read.
  void save_histories();
  /// Drops the open transactions, and gives up the partitions.
  void abandon();
  [[nodiscard]] bool in_transaction() const;
  using RecordStream::delete_waits;

 private:
  struct Labels;
  struct FilePartition : Destination {
    std::string suffix;  ///< What its name has after that of the file's partition.
    size_t subtask = 0;
    std::string name;
    std::shared_ptr<FileProgress> file;  ///< The file in which its open or next transaction begins.
    bool claimed = false;
    bool is_left_open = false;  ///< It has an open transaction, and is not the current partition.
    bool edited = false;        ///< It was resumed as edited, and has not been confirmed.
    uint64_t stored = 0;        ///< The transactions up to this position need not be written.
    uint64_t fragment_end = 0;  ///< See `FileCheckpoint::fragment_end`.
    uint64_t record_sum = 0;    ///< The file's `FileCheckpoint::record_sum` at the end of its last transaction.
    /// Set if a bad record belongs to a transaction that has no row yet. Its first row rejects it for this reason.
    std::string pending_rejection;
    /// The later files in which its open transaction has a line.
    std::vector<std::shared_ptr<FileProgress>> outlasted;
    std::optional<std::string> borrower;  ///< Set if it is a slot, while a name has it.

    [[nodiscard]] std::string input_name() const { return borrower.value_or(suffix.substr(1)); }
  };

  void on_partition(std::string_view name) override;
  void on_begin(std::optional<uint64_t> position) override;
  void on_change(const Change& change) override;
  void on_truncate(const SourceTable& table) override;
  bool on_unparsed_row(const Shape& shape, std::string_view text) override;
  void look_ahead(const formats::RecordVisit& visit) override;
  bool admit(const Shape& shape) override;
  [[nodiscard]] uint64_t lowest_position() const override;
  void end_at(uint64_t offset, std::optional<uint64_t> log_position) override;
  void divert(const std::string& reason, std::string_view text, formats::BadRecord standing) override;
  void on_incomplete(const std::string& reason) override;
  /// Rejects the open or next transaction of every other partition, since any of them may own an unreadable line.
  void condemn_others(const std::string& reason);

  /// Why the current name's next transaction is to be rejected, if it has no partition that knows. May be empty.
  [[nodiscard]] std::string owed_rejection() const;
  void note_rejection_paid();

  /// Whether the partition has a transaction that has begun, or has had a bad line of its own.
  [[nodiscard]] bool has_begun(const FilePartition& each) const;
  /// Whether the current name has its own partition in this file, although it is not among the first.
  bool keeps_own_partition();
  void borrow(const std::string& slot);
  /// Frees the slots at the end of a file. One with an open transaction is kept under the name of its borrower.
  void reset_pool();
  /// Goes on in the name's own partition, after a transaction that a slot has brought from an earlier file.
  void leave_carried_slot();
  /// Call before a record of a file whose names are interleaved.
  void prepare_pool(const Record& record);
  /// Keeps a name's transactions in order where it may change its subtask.
  void flush_subtasks() const;

  void select(std::string_view name);
  /// Counts a transaction that stays open while another partition is read. Throws kConfig if it is one too many.
  void leave_open(FilePartition& leaving);
  /// Drops the partitions that have left their file, if there are many. One whose file is still being read must stay: a
  /// keyed table that comes to need positions needs one from every partition that a restart would read again.
  void forget_idle_partitions();
  /// Makes the partition's next transactions those of the current file.
  void enter_file(FilePartition& entering) { enter_file(entering, file_); }
  void enter_file(FilePartition& entering, const std::shared_ptr<FileProgress>& file);
  /// Stores that the current name's lines in this file belong to a transaction from an earlier one, which has ended.
  void mark_outlasted(const std::shared_ptr<FileProgress>& file, uint64_t offset);
  void leave_file(FilePartition& leaving);
  void claim(FilePartition& claiming);
  /// Makes the log's part for this position the current partition.
  void select_log_part(uint64_t position);
  void claim_in_log(FilePartition& claiming);
  void commit_in_file(FilePartition& committing, uint64_t offset, bool autocommit);
  void commit_in_log(bool has_position);
  /// Whether this run or an earlier one has dealt with the current record.
  [[nodiscard]] bool already_stored() const;
  [[nodiscard]] FilePartition& partition() const { return static_cast<FilePartition&>(*current_); }

  const FileStreamOptions options_;
  const std::shared_ptr<Labels> labels_;
  const bool exactly_once_;
  const bool interleaved_;
  SharedPools unshared_pools_;
  SharedPools& pools_ = options_.pools != nullptr ? *options_.pools : unshared_pools_;
  std::optional<LogParts> log_parts_;
  LogProgress* log_ = nullptr;  ///< The part that the current partition stands for.
  bool truncating_ = false;     ///< The current change is a truncate.
  std::shared_ptr<FileProgress> file_;
  FileProgress* writing_ = nullptr;     ///< The file of the current record.
  std::string first_rejection_;         ///< The `pending_rejection` of a partition that has not been met yet.
  std::map<size_t, size_t> left_open_;  ///< By subtask, how many partitions have `is_left_open`.
  std::map<std::string, FilePartition, std::less<>> partitions_;  ///< By the name in the input, or that of the slot.
  NamePool pool_;                                                 ///< Of the current file.
  std::string name_{kDefaultName};                                ///< Of the current record's partition in the input.
  /// Names that have ended a transaction since `first_rejection_`, as many as fit.
  std::set<std::string> paid_;
  size_t paid_bytes_ = 0;
};

}  // namespace starsink::sources::file
