#include "sources/file/record_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "formats/framing/transcoder.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

constexpr size_t kReadSize = size_t{256} << 10;
constexpr size_t kOverlap = 1024;

}  // namespace

bool RecordReader::read(const Visit& visit, uint64_t limit) {
  // The buffer exists only during a read, so that an idle followed file uses no memory for one.
  const auto buffer = std::make_unique_for_overwrite<char[]>(kOverlap + kReadSize);
  do {
    const size_t wanted = std::min<uint64_t>(kReadSize, limit - std::min(limit, offset_));
    const std::string_view bytes = read_more({buffer.get(), last_bytes_.size() + wanted});
    if (bytes.empty()) break;
    offset_ += bytes.size();
    framer_.feed(bytes);
    if (!visit_records(visit)) return false;
  } while (offset_ < limit);
  return true;
}

// Each read of a file overlaps the previous read. If the overlapping bytes differ, the file was truncated or
// overwritten.
std::string_view RecordReader::read_more(std::span<char> buffer) {
  const size_t overlap = last_bytes_.size();
  const std::string_view bytes = file_.read(offset_ - overlap, buffer);
  if (file_.is_pipe()) return bytes;
  cut_short_ = !bytes.starts_with(last_bytes_);
  if (cut_short_) return {};
  last_bytes_ = bytes.substr(bytes.size() - std::min(bytes.size(), kOverlap));
  return bytes.substr(overlap);
}

void RecordReader::finish(const Visit& visit) {
  framer_.finish();
  visit_records(visit);
}

bool RecordReader::visit_records(const Visit& visit) {
  const auto with_place = [this](const Error& error) {
    return fmt::format("{}:{}: {}", printable(file_.label()), framer_.line(), error.what());
  };
  const auto next = [&] {
    try {
      return framer_.next();
    } catch (const formats::WrongEncoding& error) {
      throw formats::WrongEncoding(with_place(error));
    } catch (const Error& error) {
      throw Error(error.kind(), with_place(error));
    }
  };
  while (const auto record = next()) {
    if (!visit(*record)) return false;
  }
  return true;
}

}  // namespace starsink::sources::file
