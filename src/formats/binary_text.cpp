#include "formats/binary_text.h"

#include <openssl/evp.h>

#include <algorithm>

namespace starsink::formats {

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  // OpenSSL passes over blanks and takes '=' anywhere, and counts the padding as bytes.
  const size_t padding = text.size() - std::min(text.find('='), text.size());
  const bool blanks = std::ranges::any_of(text, [](char c) { return c <= ' '; });
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && text.back() != '=') || blanks) return std::nullopt;
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(standard.data()), static_cast<int>(text.size()));
  if (size != static_cast<int>(bytes.size())) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace starsink::formats
