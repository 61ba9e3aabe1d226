#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sources/file/checkpoint.h"
#include "sources/file/file_stream.h"
#include "sources/file/inputs.h"
#include "starsink/admin.h"

namespace starsink::sources::file {

/// The state that the inputs of one run share.
struct FileSourceState {
  SourceContext& context;
  Waiter& waiter;
  uint64_t records_left;
  const config::Settings& settings = context.settings();
  const formats::FramerOptions framing = formats::framer_options(settings);
  const formats::LogPositions* const log_positions = formats::format_of(settings).log_positions;  ///< May be null.
  const bool exactly_once = is_exactly_once(settings);
  std::vector<PartitionProgress> stored;      ///< The job's stored positions, under exactly-once.
  std::unique_ptr<FileStream> common_stream;  ///< The stream of the inputs that need none of their own.
  bool endless = false;                       ///< The common stream's `FileStreamOptions::endless`.

  /// Waits until all subtasks have committed.
  void flush() const;
};

/// Reads one input into the pipeline. Under `source.follow`, it continues with each file that later takes its name.
class Tail {
 public:
  /// Throws kBadData if stored positions show that the file was replaced or cut short.
  Tail(FileSourceState& state, Input input, std::unique_ptr<InputFile> file);
  ~Tail();
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;

  /// Pipes and dead-letter files are read once, even under `source.follow`.
  [[nodiscard]] bool follows() const { return follows_; }
  [[nodiscard]] bool dead_letters() const { return dead_letters_; }
  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] FileStatus status() const { return file_->status(); }

  /// Reads what has been written since the last call, across rotations.
  void catch_up();
  /// Reads the rest, and ends the input.
  void finish();

 private:
  void resume_by_offset();
  void resume_by_log_position();
  void check_stored(const Position& position);
  [[noreturn]] void refuse(FileMatch match) const;
  void open_stream();

  void begin(std::unique_ptr<InputFile> file);
  void read_from(std::unique_ptr<InputFile> file);
  void read(uint64_t limit);
  void finish_file();
  bool write(const Record& record);
  void start_over();
  /// If the file has been rotated, opens the next one to read. Otherwise returns null.
  std::unique_ptr<InputFile> successor() const;
  void rotate(std::unique_ptr<InputFile> next);

  FileSourceState& state_;
  Input input_;
  std::unique_ptr<InputFile> file_;
  const bool dead_letters_;
  const bool follows_;
  const bool by_offset_;  ///< Positions are stored, and are checkpoints in the file.
  const formats::FramerOptions framing_;
  const RecordReader::Visit write_;

  std::optional<RecordReader> reader_;
  int watch_ = -1;
  uint64_t file_number_ = 0;
  uint64_t skip_until_ = 0;  ///< Records up to here were already read from the file that this one replaced.
  FileCheckpoint checkpoint_;
  FileCheckpoint previous_checkpoint_;
  std::vector<Position> checked_;  ///< The stored positions that are known to fit the file.
  std::unique_ptr<FileStream> own_stream_;
  FileStream* stream_ = nullptr;
};

}  // namespace starsink::sources::file
