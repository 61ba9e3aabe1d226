#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sources/file/bookmarks.h"
#include "sources/file/log_progress.h"

namespace starsink::sources::file {

/// The parts of a log, each with a partition and positions of its own. Most logs have only their main part. A
/// transaction that belongs between two files which have been read is below the stored position, and yet new. So each
/// such gap that is filled later becomes a late part.
class LogParts {
 public:
  LogParts(const config::Settings& settings, const LogStream& stream, Bookmarks& bookmarks);

  LogProgress& main() { return parts_.at(LogRange()); }
  /// The part that a transaction at this position belongs to.
  LogProgress& part_for(uint64_t position);
  void begin_file();
  /// Call for each change of the part's open transaction that is to be written. Throws FatalDataError if it is late,
  /// and the target would end up as if it had come last.
  void admit(LogProgress& part, const Shape& shape, bool truncates, ChangeSink& sink);
  /// Sets the marks of the histories that have changed.
  void save_histories();

 private:
  LogProgress& add(const LogStream& stream);

  const config::Settings& settings_;
  const LogStream& stream_;
  Bookmarks& bookmarks_;
  std::map<LogRange, LogProgress> parts_;  ///< Any two ranges are apart, or one lies within the other.
};

}  // namespace starsink::sources::file
