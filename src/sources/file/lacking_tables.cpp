#include "sources/file/lacking_tables.h"

#include <fmt/format.h>

#include <vector>

#include "base/parking_marks.h"
#include "base/text.h"

namespace starsink::sources::file {
namespace {

std::string listed_tables(const std::set<std::string>& tables) {
  constexpr size_t kLongestList = 1000;
  return printable(join(std::vector(tables.begin(), tables.end()), ", "), kLongestList);
}

}  // namespace

void LackingTables::read(SourceContext& context, const std::string& partition, uint64_t position) {
  for (const auto& [key, value] : context.writer(0).read_marks(partition)) {
    if (key.starts_with(kParkedMark)) parked_.insert(key.substr(kParkedMark.size()));
    if (key.starts_with(kGivenUpMark) && value.note == kGivenUpVersion && value.offset > position)
      given_up_.insert(key.substr(kGivenUpMark.size()));
  }
}

std::string LackingTables::refusal(const std::string& path, const std::string& pipeline_file) const {
  return fmt::format(
      "{0}: a rotated copy of this file is gone, and has rows that {1}. Put the copy back beside the file, under a "
      "name such as {0}.1. To go on without those rows, run 'starsink reset {2} --table {3} --holds all'{4}",
      printable(path),
      parked_.empty() ? "a table which had not caught up may lack"
                      : fmt::format("were not loaded into the parked {} {}", parked_.size() == 1 ? "table" : "tables",
                                    listed_tables(parked_)),
      printable(pipeline_file), parked_.empty() ? "DB.TABLE" : printable(*parked_.begin()),
      parked_.empty()      ? " for that table"
      : parked_.size() > 1 ? ", and the same for the others"
                           : "");
}

std::string LackingTables::warning(const std::string& path) const {
  return fmt::format(
      "{}: a rotated copy of this file is gone. As 'starsink reset' has allowed, its rows are given up for {}",
      printable(path), listed_tables(given_up_));
}

std::string LackingTables::remark() const {
  if (parked_.empty()) return {};
  return fmt::format(". Without that file, rows stay missing in what was parked: {}", listed_tables(parked_));
}

}  // namespace starsink::sources::file
