#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "config/settings.h"
#include "formats/framing/framer.h"
#include "sources/source.h"
#include "starsink/admin.h"

namespace starsink::sources {

struct FileSourceOptions {
  formats::FramerOptions framing;
  /// The job's stored positions. Required under exactly-once.
  std::function<std::vector<PartitionProgress>()> read_progress;
  /// The source stops after this many records, at least one, as it does on `stop`.
  uint64_t max_records = std::numeric_limits<uint64_t>::max();
};

/// Whether the file source serves these settings. `--input` makes it so for any type of source.
bool reads_files(const config::SourceSettings& source);

/// Whether a stored partition is the input's own, or one of the source partitions inside it.
bool belongs_to(std::string_view partition, std::string_view input_name);

/// Every problem with the inputs that shows without reading them. Followed files need not exist yet.
std::vector<Error> check_file_source(const config::Settings& settings, bool must_exist = true);

/// Reads files, globs and pipes, in order. Throws the first problem of `check_file_source`.
std::unique_ptr<Source> make_file_source(const config::Settings& settings, FileSourceOptions options);

}  // namespace starsink::sources
