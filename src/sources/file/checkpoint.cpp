#include "sources/file/checkpoint.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/assertion.h"
#include "base/text.h"
#include "formats/framing/transcoder.h"
#include "starsink/error.h"

// A note is "2:", the hash, ";", the state, the start, the inode and the samples. Each hash has a fixed number of
// digits of six bits, because a note is made for every transaction. Then come "@base", "+fragment_end" and
// "/name_suffix", unless they are 0. Only the part before the ";" is the same in every run.

namespace starsink::sources::file {
namespace {

constexpr std::string_view kHashDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
constexpr size_t kHashWidth = 10;
constexpr size_t kTagWidth = 3;
constexpr size_t kSampleWidth = 7;
constexpr size_t kFixedWidth = kHashWidth + 2 + 2 * kTagWidth + 3 * kSampleWidth;

constexpr uint64_t cut_to(size_t width, uint64_t hash) { return hash & ((uint64_t{1} << (6 * width)) - 1); }

char* put_hash(char* out, size_t width, uint64_t hash) {
#pragma GCC unroll 10
  for (; width > 0; --width, hash >>= 6) *out++ = kHashDigits[hash & 63];
  return out;
}

uint64_t take_hash(std::string_view& text, size_t width) {
  uint64_t hash = 0;
  for (size_t i = 0; i < width; ++i) hash |= (kHashDigits.find(text[i]) & 63) << (6 * i);
  text.remove_prefix(width);
  return hash;
}

uint64_t take_field(std::string_view& text, char mark) {
  return take_char(text, mark) ? parse_number<uint64_t>(take_digits(text)).value_or(0) : 0;
}

/// Continues the hash that release 1.0.0 stored.
uint64_t with_legacy_record(uint64_t hash, const formats::Record& record) {
  return cut_to(kHashWidth, XXH3_64bits_withSeed(record.text.data(), record.text.size(), hash));
}

uint64_t inode_tag(const FileIdentity& identity) { return cut_to(kTagWidth, identity.inode); }

/// Visits the records up to the file's end, or up to a part that is malformed.
void visit_readable(InputFile& file, const formats::FramerOptions& options, const RecordReader::Visit& visit) {
  try {
    RecordReader reader(file, options);
    if (reader.read(visit)) reader.finish(visit);
  } catch (const formats::WrongEncoding&) {
    throw;  // Taking the file for another one would load it twice.
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData) throw;
  }
}

/// Compares a file's records with checkpoints.
class Comparison {
 public:
  Comparison(std::span<const FileCheckpoint> checkpoints, Search search)
      : checkpoints_(checkpoints),
        furthest_(*std::ranges::max_element(checkpoints, {}, &FileCheckpoint::end)),
        search_(search),
        has_legacy_(std::ranges::any_of(checkpoints, &FileCheckpoint::legacy)),
        fits_(checkpoints.size(), Fit::kOther),
        ahead_(checkpoints.size()) {
    std::iota(ahead_.begin(), ahead_.end(), 0);
    std::ranges::sort(ahead_, std::greater{}, [&](size_t i) { return checkpoints[i].end; });
  }

  /// Returns whether more records can change the outcome.
  bool add(const formats::Record& record) {
    for (const size_t i : reached_) fits_[i] = Fit::kGrown;
    reached_.clear();
    here_.advance(record);
    if (has_legacy_) legacy_hash_ = with_legacy_record(legacy_hash_, record);
    shares_rows_ |= std::ranges::find(furthest_.samples, here_.last_record) != furthest_.samples.end();
    for (; !ahead_.empty() && checkpoints_[ahead_.back()].end <= here_.end; ahead_.pop_back()) {
      const FileCheckpoint& checkpoint = checkpoints_[ahead_.back()];
      if (checkpoint.end != here_.end || checkpoint.hash != (checkpoint.legacy ? legacy_hash_ : here_.hash)) continue;
      fits_[ahead_.back()] = Fit::kWhole;
      reached_.push_back(ahead_.back());
    }
    if (here_.records == 2) {
      std::erase_if(ahead_, [&](size_t i) { return !checkpoints_[i].legacy && checkpoints_[i].start != here_.start; });
    }
    const bool seeks_rows = search_ == Search::kThorough && !furthest_.legacy && !shares_rows_;
    return !ahead_.empty() || !reached_.empty() || (seeks_rows && !holds(furthest_fit()));
  }

  /// Whether a checkpoint of release 1.0.0, whose hash needs every record's text, may cover the record.
  [[nodiscard]] bool needs_text_of(const formats::Record& record) const {
    return std::ranges::any_of(ahead_,
                               [&](size_t i) { return checkpoints_[i].legacy && checkpoints_[i].end >= record.end; });
  }

  std::vector<Fit> finish() {
    if (holds(furthest_fit())) return fits_;
    const bool ended_early = !ahead_.empty() && checkpoints_[ahead_.front()].end == furthest_.end;
    if (ended_early && (shares_rows_ || furthest_.legacy)) {
      furthest_fit() = Fit::kShorter;
    } else if (shares_rows_) {
      furthest_fit() = Fit::kEdited;
    }
    return fits_;
  }

 private:
  Fit& furthest_fit() { return fits_[static_cast<size_t>(&furthest_ - checkpoints_.data())]; }

  const std::span<const FileCheckpoint> checkpoints_;
  const FileCheckpoint& furthest_;
  const Search search_;
  const bool has_legacy_;
  std::vector<Fit> fits_;
  std::vector<size_t> ahead_;    ///< The checkpoints that the file may still reach, the nearest last.
  std::vector<size_t> reached_;  ///< Those that end with the last record.
  FileCheckpoint here_;
  uint64_t legacy_hash_ = 0;
  bool shares_rows_ = false;
};

}  // namespace

std::optional<std::string_view> note_body(std::string_view note) {
  if (note.starts_with(kNoteVersion)) return note.substr(kNoteVersion.size());
  const std::string_view version = take_digits(note);
  if (version.empty() || !note.starts_with(':')) return std::nullopt;
  throw Error(
      ErrorKind::kConfig,
      fmt::format("a stored file position has format version {}, which a newer starsink wrote; use that release",
                  printable(version)));
}

uint64_t record_hash(const formats::Record& record) {
  return record.omitted_hash ? *record.omitted_hash : XXH3_64bits(record.text.data(), record.text.size());
}

FileCheckpoint FileCheckpoint::of(const Position& position) {
  FileCheckpoint checkpoint;
  const auto body = note_body(position.note);
  std::string_view rest = body.value_or(position.note);
  if (body && rest.size() >= kFixedWidth) {
    checkpoint.hash = take_hash(rest, kHashWidth);
    checkpoint.state = static_cast<State>(rest[1]);
    rest.remove_prefix(2);
    checkpoint.start = take_hash(rest, kTagWidth);
    checkpoint.inode = take_hash(rest, kTagWidth);
    for (uint64_t& sample : checkpoint.samples) sample = take_hash(rest, kSampleWidth);
  } else {
    checkpoint.legacy = true;
    rest = {std::from_chars(rest.begin(), rest.end(), checkpoint.hash, 16).ptr, rest.end()};
  }
  const uint64_t offset = position.offset - (checkpoint.is_past_end() ? 1 : 0);
  checkpoint.base = std::min(offset, take_field(rest, '@'));
  checkpoint.end = offset - checkpoint.base;
  checkpoint.fragment_end = take_field(rest, '+');
  checkpoint.name_suffix = take_field(rest, '/');
  return checkpoint;
}

FileCheckpoint FileCheckpoint::after(InputFile& file, const formats::FramerOptions& options, uint64_t records) {
  FileCheckpoint checkpoint;
  visit_readable(file, options, [&](const formats::Record& record) {
    checkpoint.advance(record);
    return checkpoint.records < records;
  });
  return checkpoint;
}

void FileCheckpoint::advance(const formats::Record& record) {
  STARSINK_DEBUG_ASSERT(record.end > end);
  end = record.end;
  const std::array<uint64_t, 2> link{hash, record_hash(record)};
  hash = cut_to(kHashWidth, XXH3_64bits(link.data(), sizeof link));
  last_record = cut_to(kSampleWidth, link[1]);
  record_sum += link[1];
  if (++records <= 2) start = cut_to(kTagWidth, hash);
}

void FileCheckpoint::sample() {
  auto& [first, last, lowest] = samples;
  last = last_record;
  if (first == 0) first = lowest = last;
  lowest = std::min(lowest, last);
}

void FileCheckpoint::set_inode(const FileIdentity& identity) { inode = inode_tag(identity); }

bool FileCheckpoint::has_inode(const FileIdentity& identity) const { return !legacy && inode == inode_tag(identity); }

Position FileCheckpoint::position() const {
  std::string note(kNoteVersion.size() + kFixedWidth, ';');
  char* out = put_hash(std::ranges::copy(kNoteVersion, note.data()).out, kHashWidth, hash) + 1;
  *out++ = static_cast<char>(state);
  out = put_hash(put_hash(out, kTagWidth, start), kTagWidth, inode);
  for (const uint64_t each : samples) out = put_hash(out, kSampleWidth, each);
  if (base != 0) note.append("@").append(std::to_string(base));
  if (fragment_end != 0) note.append("+").append(std::to_string(fragment_end));
  if (name_suffix != 0) note.append("/").append(std::to_string(name_suffix));
  return {base + end + (is_past_end() ? 1 : 0), std::move(note)};
}

std::vector<Fit> compare(InputFile& file, const formats::FramerOptions& options,
                         std::span<const FileCheckpoint> checkpoints, Search search) {
  if (checkpoints.empty()) return {};
  Comparison comparison(checkpoints, search);
  visit_readable(file, options, [&](const formats::Record& record) {
    // Taking the file for another one would load it twice.
    if (record.omitted_hash && comparison.needs_text_of(record)) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}:{}: the line is longer than pipeline.max-line-size, so the file cannot be compared "
                              "with a position that release 1.0.0 stored; raise that option",
                              printable(file.label()), record.line));
    }
    return comparison.add(record);
  });
  return comparison.finish();
}

std::optional<uint64_t> end_of_records(InputFile& file, const formats::FramerOptions& options,
                                       const FileCheckpoint& checkpoint) {
  FileCheckpoint here;
  uint64_t hash = 0;
  visit_readable(file, options, [&](const formats::Record& record) {
    // In a CSV file of one column, a blank line is a row that the hash does not show.
    if (record.blank_lines_above != 0 && record.text.find_first_of(",;\t|") == std::string_view::npos) return false;
    here.advance(record);
    hash = checkpoint.legacy ? with_legacy_record(hash, record) : here.hash;
    return hash != checkpoint.hash;
  });
  return here.records != 0 && hash == checkpoint.hash ? std::optional(here.end) : std::nullopt;
}

}  // namespace starsink::sources::file
