#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "sources/file/first_file.h"
#include "sources/file/rotation.h"
#include "sources/file/source_state.h"

namespace starsink::sources::file {

/// Reads one input into the pipeline, starting with the rotated copy that an earlier run left unfinished. Under
/// `source.follow`, it continues with each file that later takes the input's name.
class Tail {
 public:
  Tail(FileSourceState& state, Input input);
  ~Tail();
  Tail(const Tail&) = delete;
  Tail& operator=(const Tail&) = delete;

  /// Reads what has been written since the last call, across rotations. An input that is not followed is read whole.
  /// Throws kBadData if rows could be lost or doubled, because a file has changed or is gone.
  void catch_up();
  /// Writes a delete that has waited long enough for the next record. Returns whether one still waits.
  bool idle();
  /// Reads the rest of a followed input that is gone, and ends it.
  void finish();
  /// Frees the descriptor until the file next changes.
  void close_file();

  /// Pipes and dead-letter files are read once, even under `source.follow`.
  [[nodiscard]] bool follows() const { return follows_; }
  [[nodiscard]] bool dead_letters() const { return dead_letters_; }
  /// Whether `catch_up` will throw in a moment, unless the file that was read last turns up again.
  [[nodiscard]] bool seems_lost() const { return lost_since_.has_value(); }
  [[nodiscard]] const Input& input() const { return input_; }
  /// The file that is being read. It is null while the tail waits for one.
  [[nodiscard]] const InputFile* file() const { return file_.get(); }
  /// The Waiter's handle for that file. It changes whenever the tail moves to another one.
  [[nodiscard]] int watch() const { return watch_; }
  /// Whether the file that is being read still has the input's name, and all the bytes that were read.
  [[nodiscard]] bool is_at_live_file() const;
  /// Whether this tail may come to a file that has the name of a rotated copy: it has not reached the live file yet, or
  /// that may be what was copied.
  bool may_yet_read(InputFile& other) const;

 private:
  /// These three return whether there is a file to read.
  bool open_first();
  bool open_next();
  bool reopen();
  /// Handles a file that no longer has the bytes that were read last. Returns false if it must be tried again later.
  bool recover();
  void read_again(std::shared_ptr<InputFile> edited);
  void report_lost();
  void rotate(const Rotation::Successor& next);
  void read_whole();
  /// Marks the copies that a followed input has when it is first met, so that a restart can tell the later ones.
  void mark_first_start(const InputFile* live);
  void mark_rotation();

  void begin(std::shared_ptr<InputFile> file, bool is_newest, KnownFile* known = nullptr);
  [[nodiscard]] std::string name_for(const InputFile& file, bool is_newest) const;
  void open_stream(const LogStream* log);
  /// Recalls the changes of the file that had the input's name before, since a connector may send them again.
  void recall_rotated_copy();
  /// Goes on after the last record, in a file that has the same records up to there.
  void continue_in(std::shared_ptr<InputFile> file);
  void put_back(bool rotated);
  [[nodiscard]] FileMark mark() const;
  [[nodiscard]] Rotation::Successor successor(const FileMark& previous) const;

  void read(uint64_t limit);
  void read_to_end();
  void read_last_records(uint64_t limit);
  bool write(const Record& record, bool is_last = false);

  FileSourceState& state_;
  const Input input_;
  bool follows_;
  bool dead_letters_ = false;
  formats::FramerOptions framing_;
  const Rotation rotation_;
  const RecordReader::Visit write_;
  std::unique_ptr<FileStream> own_stream_;
  FileStream* stream_ = nullptr;      ///< Null until the first file is open.
  std::optional<FileMark> previous_;  ///< The last file that had records.
  const int64_t started_ns_ = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  bool has_searched_ = false;  ///< It has looked for an unfinished copy while the input had no data.
  std::optional<std::chrono::steady_clock::time_point> lost_since_;

  // The file that is being read.
  std::shared_ptr<InputFile> file_;
  std::optional<RecordReader> reader_;
  std::shared_ptr<FileProgress> progress_;
  KnownFile* known_ = nullptr;  ///< Null if its positions are not offsets in it.
  FirstFile lost_;              ///< The file at which reading must start, while that is nowhere.
  bool follows_gap_ = false;    ///< See `FirstFile::follows_gap`.
  uint64_t skip_until_ = 0;     ///< The records up to here are not passed on.
  bool is_partial_ = false;     ///< See `FirstFile::is_partial`.
  int watch_ = -1;
};

}  // namespace starsink::sources::file
