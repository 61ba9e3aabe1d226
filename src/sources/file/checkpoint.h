#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sources/file/input_file.h"
#include "starsink/writer.h"

namespace starsink::sources::file {

/// Returns what follows the version of a position's note, or nullopt for a note without a version, which release 1.0.0
/// wrote. Throws kConfig if the version is newer than this build knows.
std::optional<std::string_view> note_body(std::string_view note);
inline constexpr std::string_view kNoteVersion = "2:";

/// The hash of a record's text in the input. It is the same whether or not the record was too long to keep.
uint64_t record_hash(const formats::Record& record);

/// An offset in a file, with a fingerprint of the records before it. It is stored as a Position, so a change to the
/// note or to a hash function needs a new `kNoteVersion`.
struct FileCheckpoint {
  enum class State : char {
    kOpen = 'o',      ///< More records may follow.
    kFollowed = 'w',  ///< The same, in a file that was being followed.
    kFinished = 'f',  ///< The file was read whole, and this is its last record.
    kOverrun = 'v',   ///< The file has ended, and so has a transaction that went on in the next file.
    kClosed = 'c',    ///< The file was rotated or deleted, and all its rows are stored.
  };

  uint64_t base = 0;   ///< What is added to `end`, so that a partition's positions still rise after its file is edited.
  uint64_t end = 0;    ///< The offset after the last record.
  uint64_t hash = 0;   ///< Of all the records.
  uint64_t start = 0;  ///< A short hash of the first two records, which rules out most other files at once.
  uint64_t inode = 0;  ///< A short hash of the file's identity, which only decides between files that fit equally.
  /// The hashes of three records with rows: the first, the last, and that with the lowest hash. A file that has none of
  /// them is a new file, and not an edited one.
  std::array<uint64_t, 3> samples{};
  State state = State::kOpen;
  uint64_t fragment_end = 0;  ///< The records up to here ended a transaction that is stored with the previous file.
  size_t name_suffix = 0;     ///< How many bytes at the end of the partition's name stand for a part of the file.
  bool legacy = false;        ///< Release 1.0.0 stored it, with only `base`, `end`, and a `hash` of another kind.
  uint64_t records = 0;       ///< Not stored.
  uint64_t last_record = 0;   ///< The hash of the last record. Not stored.
  uint64_t record_sum = 0;    ///< The sum of all the records' hashes. Not stored.

  /// A note in any other format gives a checkpoint that matches no file.
  static FileCheckpoint of(const Position& position);
  /// Returns the checkpoint after the file's first records, or after all those that can be read.
  static FileCheckpoint after(InputFile& file, const formats::FramerOptions& options, uint64_t records = UINT64_MAX);

  void advance(const formats::Record& record);
  /// Declares that the last record has a row.
  void sample();
  void set_inode(const FileIdentity& identity);

  [[nodiscard]] bool has_inode(const FileIdentity& identity) const;
  /// Whether it covers so much that no other file starts with the same records by chance.
  [[nodiscard]] bool is_telling() const { return end >= 1024; }
  [[nodiscard]] bool is_past_end() const { return state == State::kOverrun || state == State::kClosed; }
  [[nodiscard]] Position position() const;
};

/// How a file relates to a checkpoint.
enum class Fit {
  kWhole,    ///< It has exactly the checkpoint's records.
  kGrown,    ///< It has them, and more.
  kShorter,  ///< It starts like them, and ends early.
  kEdited,   ///< It differs, but has some of their rows.
  kOther,
};
inline bool holds(Fit fit) { return fit == Fit::kWhole || fit == Fit::kGrown; }

/// A quick search gives up on a file that starts differently, and so may report kOther for an edited file.
enum class Search { kQuick, kThorough };

/// Returns the file's fit for each checkpoint, in one pass. Only the furthest checkpoint gets kShorter or kEdited.
std::vector<Fit> compare(InputFile& file, const formats::FramerOptions& options,
                         std::span<const FileCheckpoint> checkpoints, Search search = Search::kQuick);
inline Fit compare(InputFile& file, const formats::FramerOptions& options, const FileCheckpoint& checkpoint,
                   Search search = Search::kQuick) {
  return compare(file, options, std::span(&checkpoint, 1), search).front();
}

/// Returns where the checkpoint's records end in the file, whatever line ends or byte order mark it has now.
std::optional<uint64_t> end_of_records(InputFile& file, const formats::FramerOptions& options,
                                       const FileCheckpoint& checkpoint);

}  // namespace starsink::sources::file
