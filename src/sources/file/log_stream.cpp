#include "sources/file/log_stream.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "base/text.h"
#include "sources/file/inputs.h"
#include "sources/file/log_progress.h"
#include "sources/source.h"

namespace starsink::sources::file {
namespace {

/// What is stored under one name, in all databases.
struct StoredLog {
  std::optional<Position> position;
  std::vector<Position> tables;

  StoredLog(const std::vector<PartitionProgress>& stored, const std::string& partition) {
    for (const PartitionProgress& progress : stored) {
      if (progress.partition != partition) continue;
      if (progress.position && (!position || progress.position->offset > position->offset))
        position = progress.position;
      for (const TablePosition& table : progress.tables) tables.push_back(table.position);
    }
  }

  [[nodiscard]] bool empty() const { return !position && tables.empty(); }
  [[nodiscard]] uint64_t follower() const { return position ? LogNote::of(*position).follower : 0; }
};

// Jobs without a name share a partition, in which each table has its own position. A follower also stores a position
// for the whole stream, so it needs a partition of its own, unless it continues the shared one.
std::string partition_for(const config::Settings& settings, const std::vector<PartitionProgress>& stored,
                          const std::string& path, uint64_t path_hash, std::optional<uint64_t> first) {
  std::string shared(formats::format_of(settings).log_positions->partition);
  if (!settings.sink.job_name.empty()) return shared;
  std::string own = shared + ":" + path;
  if (!StoredLog(stored, own).empty()) return own;
  const StoredLog log(stored, shared);
  const auto began_alike = [&](const Position& table) { return LogNote::of(table).first == first; };
  const bool continues =
      log.follower() == path_hash || (log.follower() == 0 && std::ranges::any_of(log.tables, began_alike));
  return !settings.source.follow || continues ? shared : own;
}

}  // namespace

LogStream LogStream::find(const config::Settings& settings, const std::vector<PartitionProgress>& stored,
                          std::optional<uint64_t> first) {
  const auto& source = settings.source;
  const std::string path = full_path(source.paths.empty() ? std::string(kStdinPath) : source.paths.front());
  const uint64_t path_hash = XXH3_64bits(path.data(), path.size()) >> 32 | 1;
  LogStream stream{.partition = partition_for(settings, stored, path, path_hash, first),
                   .follower = source.follow ? path_hash : 0};
  const StoredLog log(stored, stream.partition);
  stream.was_followed = log.follower() != 0;
  const bool shares_position = is_exactly_once(settings) || source.follow || !log.tables.empty();
  if (source.replaced_paths && stream.was_followed && log.follower() != path_hash && shares_position &&
      !settings.sink.job_name.empty()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("job '{}' follows another file, and --input would move its position or end it. To load "
                            "this input by itself, give it another pipeline.name. If it continues the job's stream, "
                            "stop the job and name the input in source.path",
                            printable(settings.sink.job_name)));
  }
  stream.position = log.position;
  stream.mixed = std::ranges::any_of(log.tables, [](const Position& table) { return LogNote::of(table).mixed; });
  return stream;
}

}  // namespace starsink::sources::file
