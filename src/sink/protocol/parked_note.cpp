#include "sink/protocol/parked_note.h"

#include <fmt/format.h>

#include <string_view>

#include "base/parking_marks.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

// The key is this and the table. The note is the version, "gone" if that is so, the seconds since 1970 and the reason,
// with a space between.
constexpr std::string_view kParkedVersion = "1 ";
constexpr std::string_view kGoneWord = "gone ";

}  // namespace

std::optional<ParkedNote> ParkedNote::of(const PositionRecord& record) {
  const std::optional<Position>& value = record.progress.position;
  if (record.kind != PositionRecord::Kind::kMark || !record.table.table.starts_with(kParkedMark) || !value)
    return std::nullopt;
  const std::string name = record.table.table.substr(kParkedMark.size());
  if (!value->note.starts_with(kParkedVersion)) {
    throw Error(ErrorKind::kConfig,
                fmt::format("a newer release of starsink has parked table {}; run that release", printable(name)));
  }
  std::string rest = value->note.substr(kParkedVersion.size());
  const bool is_gone = rest.starts_with(kGoneWord);
  if (is_gone) rest.erase(0, kGoneWord.size());
  const size_t space = rest.find(' ');
  const std::chrono::seconds since(parse_number<int64_t>(rest.substr(0, space)).value_or(0));
  // The name of a database has no dot, but that of a table may.
  const size_t dot = name.find('.');
  return ParkedNote{
      {{name.substr(0, dot), name.substr(dot + 1)}, rest.substr(space + 1), std::chrono::sys_seconds(since)},
      value->offset,
      is_gone};
}

std::string ParkedNote::key() const { return std::string(kParkedMark) + parked.table.text(); }

Position ParkedNote::value() const {
  constexpr size_t kLongestReason = 4000;
  const std::string reason =
      parked.reason.size() > kLongestReason ? printable(parked.reason, kLongestReason) : parked.reason;
  return {offset, fmt::format("{}{}{} {}", kParkedVersion, is_gone ? kGoneWord : "",
                              parked.since.time_since_epoch().count(), reason)};
}

}  // namespace starsink::sink
