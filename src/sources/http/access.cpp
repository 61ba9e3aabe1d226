#include "sources/http/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <new>
#include <string_view>

#include "base/small_file.h"
#include "base/text.h"
#include "sources/http/server.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

constexpr std::string_view kBearer = "Bearer ";
constexpr size_t kMaxTokenFileBytes = 16384;
/// A file with more lines is probably the wrong file, and one of its lines may be easy to guess.
constexpr size_t kMostTokens = 2;

Access::Digest digest_of(std::string_view text) {
  Access::Digest digest{};
  static_assert(sizeof(digest) == SHA256_DIGEST_LENGTH);
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    throw std::bad_alloc();
  }
  return digest;
}

std::vector<std::string> read_tokens(const config::HttpSettings& settings) {
  const std::string& path = settings.auth_token_file;
  std::vector<std::string> tokens = path.empty() ? std::vector{settings.auth_token, settings.second_auth_token}
                                                 : split(read_small_file(path, kMaxTokenFileBytes).value_or(""), '\n');
  for (std::string& token : tokens) token = std::string(trim(token));
  std::erase(tokens, "");
  if (!path.empty() && (tokens.empty() || tokens.size() > kMostTokens)) {
    throw Error(ErrorKind::kConfig,
                fmt::format("source.auth-token-file: cannot read a token from '{}'; check its path and permissions, "
                            "and that it holds one token, or two on two lines, in at most {} KiB",
                            printable(path), kMaxTokenFileBytes >> 10));
  }
  return tokens;
}

}  // namespace

Access::Access(const config::HttpSettings& settings, const std::function<void(const std::string&)>& on_token) {
  for (const std::string& token : read_tokens(settings)) {
    on_token(token);
    tokens_.push_back(digest_of(token));
  }
  if (!tokens_.empty() || settings.allow_unauthenticated || is_loopback(settings.listen, "source.listen")) return;
  throw Error(ErrorKind::kConfig,
              fmt::format("source.listen: '{}' is not loopback, so anyone who reaches it could write rows; set "
                          "source.auth-token, or source.allow-unauthenticated: true",
                          printable(settings.listen.host)));
}

std::optional<Reply> Access::problem(const Request& request) const {
  if (tokens_.empty()) {
    // Any web page can make a browser send a POST to loopback. Browsers add an Origin header to such requests.
    if (!request.header("origin")) return std::nullopt;
    return refusal(403, "a request with an Origin header needs a token; set source.auth-token");
  }
  const std::string_view given = request.header("authorization").value_or("");
  if (equals_ignoring_case(given.substr(0, kBearer.size()), kBearer)) {
    const Digest digest = digest_of(trim(given.substr(kBearer.size())));
    bool valid = false;
    for (const Digest& token : tokens_) valid |= CRYPTO_memcmp(digest.data(), token.data(), digest.size()) == 0;
    if (valid) return std::nullopt;
  }
  Reply reply = refusal(401, "the token is missing or wrong; send source.auth-token as Authorization: Bearer TOKEN");
  reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

}  // namespace starsink::sources::http
