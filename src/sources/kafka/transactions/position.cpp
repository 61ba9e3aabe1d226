#include "sources/kafka/transactions/position.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/text.h"
#include "sources/kafka/partition.h"
#include "starsink/error.h"

// A note is a list of words: "kafka/2 orders-0=0:17:9c4e1,19:25 gone-0=0:4@1798188672 #571". The first gives the
// version. Each partition follows with its offset ranges and, if it is retired, the time. Since version 2, a range may
// have the fingerprint of its last record. The recent transaction ids come last.

namespace starsink::sources::kafka {
namespace {

constexpr std::string_view kNoteKind = "kafka/";
constexpr int kNoteVersion = 2;
constexpr size_t kNoteLimit = 60'000;

[[noreturn]] void throw_damaged(std::string_view word) {
  throw Error(
      ErrorKind::kConfig,
      fmt::format("the stored Kafka position is damaged at '{}'; `starsink reset` forgets it", printable(word)));
}

int64_t note_number(std::string_view text) {
  const auto number = parse_number<int64_t>(text);
  if (!number || *number < 0) throw_damaged(text);
  return *number;
}

TopicsPosition::PartitionPosition parse_entry(std::string_view text) {
  TopicsPosition::PartitionPosition entry;
  if (const size_t at = text.find('@'); at != std::string_view::npos) {
    entry.retired_at = std::chrono::sys_seconds(std::chrono::seconds(note_number(text.substr(at + 1))));
    text = text.substr(0, at);
  }
  for (const std::string& range : split(text, ',')) {
    const std::vector<std::string> ends = split(range, ':');
    if (ends.size() != 2 && ends.size() != 3) throw_damaged(range);
    entry.done.add({note_number(ends[0]), note_number(ends[1]), ends.size() == 3 ? parse_fingerprint(ends[2]) : 0});
  }
  if (!entry.done.resume()) throw_damaged(text);
  return entry;
}

std::string offsets_text(const TopicsPosition& position, bool with_fingerprints) {
  std::string text = fmt::format("{}{}", kNoteKind, kNoteVersion);
  for (const auto& [name, entry] : position.partitions) {
    if (!entry.done.resume()) continue;
    text.append(" ").append(name);
    char separator = '=';
    for (const auto& [begin, range] : entry.done.ranges()) {
      fmt::format_to(std::back_inserter(text), "{}{}:{}", std::exchange(separator, ','), begin, range.end);
      if (with_fingerprints && range.fingerprint != 0)
        fmt::format_to(std::back_inserter(text), ":{:x}", range.fingerprint);
    }
    if (entry.retired_at) text += fmt::format("@{}", entry.retired_at->time_since_epoch().count());
  }
  return text;
}

bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

void OffsetSet::add(OffsetRange range) {
  auto next = ranges_.upper_bound(range.begin);
  const bool joins = next != ranges_.begin() && std::prev(next)->second.end >= range.begin;
  OffsetRange& merged = joins ? std::prev(next)->second : ranges_.emplace(range.begin, range).first->second;
  merged.extend(range);
  while (next != ranges_.end() && next->first <= merged.end) {
    merged.extend(next->second);
    next = ranges_.erase(next);
  }
}

bool OffsetSet::contains(int64_t offset) const {
  const auto next = ranges_.upper_bound(offset);
  return next != ranges_.begin() && offset < std::prev(next)->second.end;
}

std::optional<int64_t> OffsetSet::resume() const {
  return ranges_.empty() ? std::nullopt : std::optional(ranges_.begin()->second.end);
}

std::string TopicsPosition::note() const {
  std::string text = offsets_text(*this, /*with_fingerprints=*/true);
  if (text.size() > kNoteLimit) text = offsets_text(*this, /*with_fingerprints=*/false);
  if (text.size() > kNoteLimit) {
    throw Error(ErrorKind::kConfig,
                fmt::format("source.transaction-topic: the offsets of {} partitions do not fit into one stored "
                            "position of {} bytes; divide the topics among several pipelines",
                            partitions.size(), kNoteLimit));
  }
  for (const std::string& id : recent) {
    if (is_plain_word(id) && text.size() + id.size() + 2 <= kNoteLimit) text.append(" #").append(id);
  }
  return text;
}

TopicsPosition TopicsPosition::parse(std::string_view note) {
  const std::vector<std::string> words = split(note, ' ');
  if (words.empty() || !words[0].starts_with(kNoteKind)) throw_damaged(note);
  if (const int64_t version = note_number(words[0].substr(kNoteKind.size())); version > kNoteVersion) {
    throw Error(ErrorKind::kConfig, fmt::format("the stored Kafka position has format version {}, and this starsink "
                                                "reads up to {}; use the newer release that wrote it",
                                                version, kNoteVersion));
  }
  TopicsPosition position;
  for (size_t index = 1; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word.starts_with('#')) {
      position.recent.push_back(word.substr(1));
    } else if (const size_t equals = word.find('='); equals != std::string::npos) {
      position.partitions[word.substr(0, equals)] = parse_entry(std::string_view(word).substr(equals + 1));
    } else {
      throw_damaged(word);
    }
  }
  return position;
}

}  // namespace starsink::sources::kafka
