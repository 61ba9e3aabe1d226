#include "formats/framing/unpacker.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "formats/bad_data.h"

namespace starsink::formats {

namespace {

using std::string_view_literals::operator""sv;

constexpr size_t kPieceBytes = size_t{64} << 10;

struct Signature {
  std::string_view magic;
  std::string_view name;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"\x1F\x8B", "gzip"},
    {"\x28\xB5\x2F\xFD", "zstd"},
    {"\x50\x2A\x4D\x18", "zstd"},  // A skippable frame, as pzstd starts with.
    {"PK\x03\x04", "a ZIP archive or an Excel workbook"},
    {"\xD0\xCF\x11\xE0", "an Excel workbook"},
    {"\xFD\x37\x7A\x58", "xz"},
    {"\x04\x22\x4D\x18", "LZ4"},
    {"BZh91AY", "bzip2"},
    {"PAR1\x15", "Parquet"},
    {"Obj\x01", "Avro"},
    {"\xFF\xFE\0\0"sv, "UTF-32"},
});

void append_code_point(std::string& text, uint32_t point) {
  if (point < 0x80) {
    text += static_cast<char>(point);
    return;
  }
  int tail = point < 0x800 ? 1 : (point < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xFF80 >> tail) | (point >> (6 * tail)));
  while (tail-- > 0) text += static_cast<char>(0x80 | ((point >> (6 * tail)) & 0x3F));
}

}  // namespace

bool Unpacker::detect_packing() {
  const auto undecided = [&](const Signature& known) {
    return known.magic.size() > head_.size() && known.magic.starts_with(head_);
  };
  while (std::ranges::any_of(kSignatures, undecided) && !input_.empty()) {
    head_ += input_.front();
    input_.remove_prefix(1);
  }
  if (std::ranges::any_of(kSignatures, undecided) && !finished_) return false;
  const auto* found = std::ranges::find(kSignatures, head_, &Signature::magic);
  if (found != kSignatures.end()) {
    if (found->name == "gzip") decompressor_ = make_gzip_decompressor();
    if (found->name == "zstd") decompressor_ = make_zstd_decompressor();
    if (!decompressor_) {
      refuse(fmt::format("the input is {}; give JSON or CSV text, plain or packed with gzip or zstd", found->name));
    }
    unpacked_.resize(kPieceBytes);
  }
  head_left_ = head_;
  packing_known_ = true;
  return true;
}

/// Empty when the bytes fed are used up.
std::string_view Unpacker::next_piece() {
  while (true) {
    std::string_view& source = head_left_.empty() ? input_ : head_left_;
    if (!decompressor_) {
      const std::string_view piece = source.substr(0, kPieceBytes);
      source.remove_prefix(piece.size());
      return piece;
    }
    const size_t size = decompressor_->unpack(source, unpacked_);
    if (size > 0 || (head_left_.empty() && input_.empty())) return {unpacked_.data(), size};
  }
}

void Unpacker::detect_encoding() {
  // Without a byte order mark, UTF-16 shows by the zero half of its first character, which is ASCII in these formats.
  const bool two = undecoded_.size() >= 2;
  if (undecoded_.starts_with("\xFF\xFE") || (two && undecoded_[0] != 0 && undecoded_[1] == 0)) {
    encoding_ = Encoding::kUtf16Little;
  } else if (undecoded_.starts_with("\xFE\xFF") || (two && undecoded_[0] == 0 && undecoded_[1] != 0)) {
    encoding_ = Encoding::kUtf16Big;
  } else {
    encoding_ = Encoding::kUtf8;
  }
}

void Unpacker::transcode(std::string& text) {
  if (encoding_ == Encoding::kUtf8) {
    text += std::exchange(undecoded_, {});
    return;
  }
  const size_t high = encoding_ == Encoding::kUtf16Little ? 1 : 0;
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<unsigned char>(undecoded_[at + high]) << 8 |
           static_cast<unsigned char>(undecoded_[at + 1 - high]);
  };
  size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800) {
      if (at + 4 > undecoded_.size()) break;
      if ((unit(at + 2) & 0xFC00) == 0xDC00) point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at += 2) & 0x3FF));
    }
    append_code_point(text, point);  // Half a pair becomes invalid UTF-8, which makes its record a bad one.
  }
  undecoded_.erase(0, at);
}

bool Unpacker::pull(std::string& text) {
  if (!packing_known_ && !detect_packing()) return false;
  const std::string_view piece = next_piece();
  if (piece.empty()) {
    if (!finished_) return false;
    if (decompressor_ && !decompressor_->complete()) refuse("the compressed data is cut short");
    if (undecoded_.empty()) return false;
    if (encoding_ != Encoding::kUnknown) refuse("the UTF-16 text ends in the middle of a character");
  }
  if (encoding_ == Encoding::kUtf8) {
    text += piece;
    return true;
  }
  undecoded_ += piece;
  if (encoding_ == Encoding::kUnknown && (undecoded_.size() >= 2 || piece.empty())) detect_encoding();
  if (encoding_ != Encoding::kUnknown) transcode(text);
  return true;
}

}  // namespace starsink::formats
