#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "sources/source.h"

namespace starsink::sources::file {

/// The tables that lack rows of a file which is gone, by the marks of its partitions.
class LackingTables {
 public:
  /// `position` is how far all tables have the partition's rows.
  void read(SourceContext& context, const std::string& partition, uint64_t position = 0);

  [[nodiscard]] bool empty() const { return parked_.empty() && given_up_.empty(); }
  /// Whether the user has given those rows up, for every table that was parked.
  [[nodiscard]] bool are_given_up() const { return parked_.empty() && !given_up_.empty(); }
  /// The message for a gone file that an earlier run has read to its end, unless `are_given_up`.
  [[nodiscard]] std::string refusal(const std::string& path, const std::string& pipeline_file) const;
  /// The message for going on without it.
  [[nodiscard]] std::string warning(const std::string& path) const;
  /// A sentence to add to another message. It is empty if no table was parked.
  [[nodiscard]] std::string remark() const;

 private:
  std::set<std::string> parked_;
  std::set<std::string> given_up_;
};

}  // namespace starsink::sources::file
