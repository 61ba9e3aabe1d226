#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/format.h>
#include <pcre2.h>

#include <array>
#include <new>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink {
namespace {

std::string pcre2_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

}  // namespace

Regex::Regex(std::string_view pattern) : pattern_(pattern) {
  constexpr uint32_t kFlags = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
  int error = 0;
  PCRE2_SIZE offset = 0;
  code_.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern_.c_str()), pattern_.size(), kFlags, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code_ && error == PCRE2_ERROR_PATTERN_TOO_LARGE) throw TooLarge(ErrorKind::kConfig, pcre2_message(error));
  if (!code_) throw Error(ErrorKind::kConfig, pcre2_message(error));
}

std::optional<std::vector<std::string_view>> Regex::match(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create_from_pattern(code_.get(), nullptr), pcre2_match_data_free);
  if (!data) throw std::bad_alloc();
  const int found =
      pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0, 0, data.get(), nullptr);
  if (found == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (found < 0) {
    throw Error(ErrorKind::kConfig, fmt::format("the pattern '{}' failed on '{}': {}; make it simpler",
                                                printable(pattern_), printable(text), pcre2_message(found)));
  }
  std::vector<std::string_view> groups(group_count() + 1);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
  for (size_t i = 0; i < static_cast<size_t>(found); ++i) {
    if (bounds[2 * i] != PCRE2_UNSET) groups[i] = text.substr(bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
  }
  return groups;
}

size_t Regex::group_count() const {
  uint32_t count = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_CAPTURECOUNT, &count);
  return count;
}

std::map<std::string, size_t> Regex::named_groups() const {
  uint32_t count = 0;
  uint32_t entry_size = 0;
  PCRE2_SPTR entry = nullptr;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_NAMECOUNT, &count);
  pcre2_pattern_info(code_.get(), PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
  pcre2_pattern_info(code_.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&entry));
  std::map<std::string, size_t> groups;
  // An entry has the group's number in two bytes, and then its name.
  for (; count > 0; --count, entry += entry_size)
    groups.emplace(reinterpret_cast<const char*>(entry + 2), entry[0] << 8 | entry[1]);
  return groups;
}

}  // namespace starsink
