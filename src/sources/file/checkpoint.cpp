#include "sources/file/checkpoint.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/assertion.h"
#include "base/text.h"
#include "formats/framing/transcoder.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

/// The hash has at most fifteen hex digits, so that a std::string holds the note without allocating.
constexpr uint64_t kHashMask = (uint64_t{1} << 60) - 1;

/// Returns false if the file is malformed before `visit` has stopped the reading.
bool visit_all(InputFile& file, const formats::FramerOptions& options, const RecordReader::Visit& visit) {
  try {
    RecordReader reader(file, options);
    if (reader.read(visit)) reader.finish(visit);
    return true;
  } catch (const formats::WrongEncoding&) {
    throw;  // Reporting the file as replaced would lead the user to reset its position, and to load it twice.
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData) throw;
    return false;
  }
}

}  // namespace

FileCheckpoint FileCheckpoint::of(const Position& position) {
  const std::string_view note = position.note;
  FileCheckpoint checkpoint;
  if (const size_t at = note.find('@'); at != std::string_view::npos) {
    checkpoint.base = std::min(position.offset, parse_number<uint64_t>(note.substr(at + 1)).value_or(0));
  }
  checkpoint.end = position.offset - checkpoint.base;
  std::from_chars(note.data(), note.data() + note.size(), checkpoint.hash, 16);
  return checkpoint;
}

std::optional<FileCheckpoint> FileCheckpoint::of_whole(InputFile& file, const formats::FramerOptions& options) {
  FileCheckpoint checkpoint;
  const bool whole = visit_all(file, options, [&](const formats::Record& record) {
    checkpoint.advance(record);
    return true;
  });
  return whole && checkpoint.end != 0 ? std::optional(checkpoint) : std::nullopt;
}

void FileCheckpoint::advance(const formats::Record& record) {
  STARSINK_DEBUG_ASSERT(record.end > end);
  end = record.end;
  hash = XXH3_64bits_withSeed(record.text.data(), record.text.size(), hash) & kHashMask;
}

std::string FileCheckpoint::note() const {
  std::array<char, 16> digits;
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), hash, 16).ptr);
  if (base != 0) text.append("@").append(std::to_string(base));
  return text;
}

FileMatch compare(InputFile& file, const formats::FramerOptions& options, std::vector<FileCheckpoint> checkpoints) {
  std::ranges::sort(checkpoints, std::greater{}, &FileCheckpoint::end);
  FileCheckpoint here;
  bool different = false;
  const RecordReader::Visit visit = [&](const formats::Record& record) {
    here.advance(record);
    for (; !checkpoints.empty() && checkpoints.back().end <= here.end; checkpoints.pop_back()) {
      different |= checkpoints.back().end != here.end || checkpoints.back().hash != here.hash;
    }
    return !different && !checkpoints.empty();
  };
  visit_all(file, options, visit);
  if (different) return FileMatch::kDifferent;
  return checkpoints.empty() ? FileMatch::kSame : FileMatch::kShorter;
}

}  // namespace starsink::sources::file
