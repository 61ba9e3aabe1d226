#include "formats/debezium/toast_placeholder.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "base/json_cursor.h"

namespace starsink::formats {
namespace {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

/// Computes the same UUID as Java's UUID.nameUUIDFromBytes.
std::string name_based_uuid(std::string_view name) {
  std::array<unsigned char, 16> digest{};
  EVP_Digest(name.data(), name.size(), digest.data(), nullptr, EVP_md5(), nullptr);
  digest[6] = (digest[6] & 0x0F) | 0x30;
  digest[8] = (digest[8] & 0x3F) | 0x80;
  std::string uuid;
  append_hex(uuid, std::string(digest.begin(), digest.end()));
  for (const size_t dash : {8, 13, 18, 23}) uuid.insert(dash, "-");
  return uuid;
}

}  // namespace

ToastPlaceholder::ToastPlaceholder(std::string_view placeholder) {
  const std::string text = json_string(placeholder);
  const std::string map = fmt::format("{{{0}:{0}}}", text);
  std::string hex;
  append_hex(hex, placeholder);
  strings_ = {text, json_string(to_base64(placeholder)), json_string(hex), json_string(map)};

  std::vector<std::string> bytes;
  for (const char byte : placeholder) bytes.push_back(std::to_string(static_cast<signed char>(byte)));
  containers_ = {map, '[' + join(bytes, ",") + ']', '[' + json_string(name_based_uuid(placeholder)) + ']'};
  for (const auto& string : strings_) containers_.push_back('[' + string + ']');
  shortest_ = placeholder.empty() ? std::string::npos : text.size();
}

bool ToastPlaceholder::is_form(std::string_view token) const {
  constexpr size_t kLongestPrettyPrinted = 4096;
  if (is_string(token)) return std::ranges::find(strings_, token) != strings_.end();
  if ((token[0] != '[' && token[0] != '{') || token.size() > kLongestPrettyPrinted) return false;
  thread_local std::string compact;
  compact.clear();
  append_minified(compact, token);
  return std::ranges::find(containers_, compact) != containers_.end();
}

}  // namespace starsink::formats
