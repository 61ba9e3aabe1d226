#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/file/bookmarks.h"
#include "sources/file/file_samples.h"
#include "sources/file/file_stream.h"
#include "sources/file/known_files.h"
#include "sources/file/log_stream.h"
#include "sources/file/time_sampler.h"

namespace starsink::sources::file {

/// The state that the inputs of one run share.
class FileSourceState {
 public:
  FileSourceState(SourceContext& source_context, Waiter& source_waiter)
      : context(source_context), waiter(source_waiter) {}

  /// Call once, after `inputs` is set.
  void read_stored_positions();
  /// Returns the stream that the inputs are parts of, or null if they resume by their own offsets. The first call
  /// decides that, from the start of `file`.
  const LogStream* log_stream(InputFile& file);
  [[nodiscard]] std::string log_partition() const { return log_stream_ ? log_stream_->partition : std::string(); }
  /// Puts the inputs of a log in its order.
  void sort_log(std::vector<Input>& fresh);
  /// Resumes the partitions that these inputs probably have in one go, which saves a query for each.
  /// Where that would claim a partition, or its subtask is not known yet, it only notes the stored ones for `resume`.
  void resume_ahead(const std::vector<Input>& fresh);
  /// Gives up the partitions that `resume` has claimed for inputs which turned out to be other files.
  void release_unused();
  /// Whether the input is known to hold only whole rows, for tables that exist and whose keys undo a repeat of them.
  /// The answer stays the same throughout a run.
  bool repeats_harmlessly(const Input& input);
  /// Whether the input can be loaded without positions, which saves their cost for each row.
  bool needs_no_positions(const Input& input);
  std::vector<TableName> tables_with_rows_of(const KnownFile& file);
  /// For a file of which a named job has no position: the tables that have its rows from a job without a name.
  std::vector<TableName> tables_loaded_without_name(const Input& input, InputFile& file);
  /// Does `Writer::resume`. With a partition that `resume_ahead` has noted, it resumes many of the others too.
  StoredPositions resume(size_t subtask, const std::string& partition, const ResumeOptions& options);

  SourceContext& context;
  Waiter& waiter;
  Inspection* const inspection = context.inspection;  ///< May be null.
  const config::Settings& settings = context.settings();
  const formats::FramerOptions framing = formats::framer_options(settings);
  const formats::LogPositions* const log_positions = formats::format_of(settings).log_positions;  ///< May be null.
  const bool exactly_once = is_exactly_once(settings);

  std::vector<Input> inputs;            ///< As last listed.
  std::set<std::string> rotated_paths;  ///< The paths of which some inputs are rotated copies.
  KnownFiles known{settings, waiter, inputs};
  Bookmarks bookmarks{context};
  SharedPools pools;
  TimeSampler times{context};
  FileSamples samples{settings, waiter, inputs};
  std::set<FileIdentity> held;                ///< The files that are being read.
  std::map<FileIdentity, uint64_t> finished;  ///< The files that this run is done with, and their sizes then.
  std::unique_ptr<FileStream> common_stream;  ///< The stream of the inputs that need none of their own.
  bool endless = false;                       ///< The common stream's `FileStreamOptions::endless`.

 private:
  std::vector<PartitionProgress> read_stored(const Config& job);
  /// Fills `nameless_` once, if the job has a name.
  void read_nameless_positions();
  void expect_stored(const std::vector<Input>& fresh);
  /// A key for `expected_`: what the name has after the file's, which decides the subtask, and then the whole name.
  [[nodiscard]] std::pair<std::string, std::string> key_of(const std::string& partition) const;

  struct Claimed {
    size_t subtask = 0;
    StoredPositions stored;
  };

  const config::Router router_{settings};
  std::optional<std::multimap<std::string, TablePosition>> nameless_;  ///< By the name of the file, or of the log.
  std::vector<PartitionProgress> stored_logs_;
  uint64_t last_log_start_ = 0;
  bool knows_log_stream_ = false;
  std::optional<LogStream> log_stream_;
  std::map<std::string, StoredPositions> resumed_ahead_;
  std::set<std::pair<std::string, std::string>> expected_;  ///< The partitions that are likely to be resumed.
  std::map<std::string, Claimed> claimed_ahead_;
  std::map<std::string, bool> repeats_harmlessly_;  ///< By source table.
};

}  // namespace starsink::sources::file
