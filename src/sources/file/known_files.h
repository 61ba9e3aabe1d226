#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "config/router.h"
#include "sources/file/checkpoint.h"
#include "sources/file/file_progress.h"
#include "sources/file/inputs.h"
#include "starsink/admin.h"

namespace starsink::sources::file {

/// A file that the job has read from, in this run or an earlier one. Its positions are stored under the name that it
/// had at first. Later files of that name get "#2", "#3" and so on.
struct KnownFile {
  std::string partition;
  std::string name;
  uint64_t generation = 1;

  std::vector<std::string> stored_as;       ///< The stored partitions that have its positions, except retired ones.
  std::vector<Position> positions;          ///< All that earlier runs have stored.
  std::vector<FileCheckpoint> checkpoints;  ///< Those since its last edit. The ones in doubt come last.
  size_t settled = 0;                       ///< How many of them are not in doubt.
  uint64_t base = 0;
  uint64_t highest_offset = 0;
  /// The tables that would keep its rows twice, by the stored partition that has their positions.
  std::map<std::string, std::vector<TableName>> tables;
  bool predates_edit = false;     ///< Some table's position is from before the last edit.
  bool has_one_position = false;  ///< All tables have its records up to the same place, and none beyond it.
  bool was_held = false;          ///< A run has read on while a table was parked; see `kHeldMark`.
  bool lags = false;              ///< Since then, its own position has not caught up with those of its tables.

  // What this run has done with it.

  std::string path;  ///< Empty until a file is recognised as this one.
  FileIdentity identity;
  bool in_use = false;
  uint64_t read_through = 0;
  std::weak_ptr<FileProgress> progress;  ///< It outlives the reader while a transaction is open in the file.

  [[nodiscard]] bool was_met() const { return !path.empty(); }
  [[nodiscard]] const FileCheckpoint& furthest() const;
  [[nodiscard]] bool is_closed() const;
  /// Whether some run has seen the end of the file.
  [[nodiscard]] bool is_complete() const;
  /// Whether a table that was parked may still lack some of its rows.
  [[nodiscard]] bool is_held() const { return was_held && !was_met() && !is_complete(); }
  /// Whether a run that was to read it whole has stopped early.
  [[nodiscard]] bool was_cut_off() const;
};

/// What becomes of a file's rows if they are loaded a second time.
enum class Repeats {
  kMayDouble,
  kUndoneByKeys,
  kLeftOut,  ///< They are dead letters, and the job's index knows which have been fed back.
};

/// Recognises files by their content.
class KnownFiles {
 public:
  struct Recognition {
    KnownFile* known = nullptr;
    bool edited = false;      ///< It is that file, but records that were loaded have changed.
    bool is_partial = false;  ///< It is a copy that may end in the middle of a record that was loaded.
    /// Set if it is taken for a new file, but may be a copy of this one. It must not be written to the same tables.
    const KnownFile* original = nullptr;
    std::string doubt;  ///< The error message for that.
  };

  /// `listed` holds the inputs of the moment.
  KnownFiles(const config::Settings& settings, Waiter& waiter, const std::vector<Input>& listed)
      : settings_(settings), waiter_(waiter), listed_(listed) {}

  void add_stored(const std::vector<PartitionProgress>& stored);
  [[nodiscard]] bool empty() const { return by_start_.empty(); }

  /// The name that the input's positions are stored under. Jobs without a name share their positions, so for them it is
  /// the absolute path.
  [[nodiscard]] std::string name_of(const Input& input) const;
  /// The last file of this name that has a position, or the last before `generation`. May be null.
  KnownFile* latest(const std::string& name, uint64_t generation = UINT64_MAX);
  /// The files for which `is_held` is true, of this name or that of a rotated copy, oldest first.
  [[nodiscard]] std::vector<KnownFile*> held(const std::string& name) const;
  /// The partition that a file of this name probably has, unless this run has used it.
  std::optional<std::string> likely_partition(const std::string& name);
  /// Whether the file has the records of `known`.
  bool is_in(KnownFile& known, InputFile& file, const formats::FramerOptions& framing);
  /// The known file that this one is, if no run has seen its end. May be null.
  KnownFile* unfinished_in(InputFile& file, const formats::FramerOptions& framing);

  /// Finds out which known file this is, or makes it a new one of this name. `is_newest` says that it is not an older
  /// copy that rotation left behind. Throws kBadData if the content cannot tell, and a guess could double or skip rows.
  Recognition recognise(const std::string& name, InputFile& file, const formats::FramerOptions& framing, bool is_newest,
                        Repeats repeats);
  /// Declares that the file is `known`.
  Recognition take(KnownFile& known, const InputFile& file, bool edited = false);
  /// Declares that this run is done with the file, which it has read up to the checkpoint.
  void put_back(KnownFile& known, const InputFile& file, const FileCheckpoint& reached);

  /// The partitions of the files that are no longer among the inputs.
  [[nodiscard]] std::set<std::string> unlisted();
  /// The partition of the file that a stored partition is a part of. Empty if there is none.
  [[nodiscard]] std::string_view file_partition(std::string_view partition) const;

  /// The error for a file that does not fit the position of `known`.
  [[nodiscard]] Error misfit(const KnownFile& known, const std::string& path, Fit fit) const;

 private:
  struct Match {
    KnownFile* known = nullptr;
    Fit fit = Fit::kOther;  ///< For the furthest checkpoint that the file holds.
    bool exact = false;     ///< It also holds the checkpoints that are in doubt.
  };

  KnownFile& entry(const std::string& partition);
  std::vector<Match> matches(const std::vector<KnownFile*>& candidates, InputFile& file,
                             const formats::FramerOptions& framing);
  std::optional<Match> match(KnownFile& known, InputFile& file, const formats::FramerOptions& framing);
  std::vector<KnownFile*> candidates_for(InputFile& file, const formats::FramerOptions& framing);
  /// If the answer is no but should be "perhaps", it says so in `doubted`.
  bool is_same_file(const Match& found, const std::string& name, InputFile& file, const formats::FramerOptions& framing,
                    bool is_newest, Recognition& doubted);
  /// Whether the last of the other inputs that have been loaded is among the matches, or there is none.
  bool includes_last_loaded(const std::vector<Match>& found, const InputFile& file);
  /// Whether a later input has given the same tables rows that this run will not write again.
  bool precedes_loaded(const InputFile& file, const formats::FramerOptions& framing);
  /// Takes the file for `known` if it has the loaded records, and only their offsets differ.
  bool take_if_shifted(KnownFile& known, InputFile& file, const formats::FramerOptions& framing);
  /// For a file that starts like `known` and is not that file: the error message if it may be another version of it.
  std::string doubt_of_variant(const KnownFile& known, InputFile& file, const formats::FramerOptions& framing,
                               bool repeats_harmlessly) const;
  /// For a file that is not known: if it has what a table holds of another file from before an edit, says so.
  Recognition doubt_of_original(InputFile& file, const formats::FramerOptions& framing) const;
  /// Returns how the file differs from `known`, if it is that file after an edit.
  std::optional<Fit> edit_of(KnownFile& known, bool is_latest, const std::string& name, InputFile& file,
                             const formats::FramerOptions& framing);
  /// The path at which `known` still is, if that is not this file.
  std::optional<std::string> home_of(KnownFile& known, const InputFile& file, const formats::FramerOptions& framing);
  bool is_elsewhere(KnownFile& known, const std::string& path, const InputFile& file,
                    const formats::FramerOptions& framing);
  KnownFile& add_new(const std::string& name);
  /// Whether the files' names say which tables their rows go to, and those differ.
  [[nodiscard]] bool name_other_targets(const std::filesystem::path& a, const std::filesystem::path& b) const;

  const config::Settings& settings_;
  const config::Router router_{settings_};
  Waiter& waiter_;
  const std::vector<Input>& listed_;
  std::map<std::string, KnownFile, std::less<>> by_partition_;
  std::map<std::pair<std::string, uint64_t>, KnownFile*> by_name_;
  std::set<std::pair<uint64_t, KnownFile*>> by_start_;
  std::vector<KnownFile*> were_held_;                                ///< By generation.
  std::vector<std::pair<FileCheckpoint, KnownFile*>> before_edits_;  ///< The tables' positions that predate an edit.
  /// The last result of `match`, which reads the whole file and is usually asked for twice.
  struct {
    const KnownFile* known = nullptr;
    FileStatus status;
    std::optional<Match> match;
  } last_;
};

}  // namespace starsink::sources::file
