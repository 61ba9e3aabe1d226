#include "sources/http/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <fstream>
#include <new>

#include "base/text.h"
#include "sources/http/server.h"
#include "starsink/error.h"

namespace starsink::sources::http {
namespace {

constexpr size_t kMaxTokenBytes = 8192;
constexpr std::string_view kBearer = "Bearer ";

Access::Digest digest_of(std::string_view text) {
  Access::Digest digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data()) == nullptr) {
    throw std::bad_alloc();
  }
  return digest;
}

std::string read_token(const config::HttpSettings& settings) {
  if (settings.auth_token_file.empty()) return std::string(trim(settings.auth_token));
  std::ifstream file(settings.auth_token_file);
  std::string content(kMaxTokenBytes, '\0');
  file.read(content.data(), kMaxTokenBytes);
  content.resize(static_cast<size_t>(file.gcount()));
  if (!file.eof() || trim(content).empty()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("source.auth-token-file: cannot read a token from '{}'; check its path, permissions and "
                            "content",
                            printable(settings.auth_token_file)));
  }
  return std::string(trim(content));
}

}  // namespace

Access::Access(const config::HttpSettings& settings) {
  if (const std::string token = read_token(settings); !token.empty()) token_ = digest_of(token);
  if (token_ || settings.allow_unauthenticated || is_loopback(settings.listen, "source.listen")) return;
  throw Error(ErrorKind::kConfig,
              fmt::format("source.listen: '{}' is not loopback, so anyone who reaches it could write rows; set "
                          "source.auth-token, or source.allow-unauthenticated: true",
                          printable(settings.listen.host)));
}

std::optional<Reply> Access::deny(const Request& request) const {
  if (!token_) {
    // Any web page can make a browser send a POST to loopback. Browsers add an Origin header to such requests.
    if (!request.header("origin")) return std::nullopt;
    return refusal(403, "a request with an Origin header needs a token; set source.auth-token");
  }
  const std::string_view given = request.header("authorization").value_or("");
  if (equals_ignoring_case(given.substr(0, kBearer.size()), kBearer)) {
    const Digest digest = digest_of(trim(given.substr(kBearer.size())));
    if (CRYPTO_memcmp(digest.data(), token_->data(), digest.size()) == 0) return std::nullopt;
  }
  Reply reply = refusal(401, "the token is missing or wrong; send source.auth-token as Authorization: Bearer TOKEN");
  reply.headers["WWW-Authenticate"] = "Bearer";
  return reply;
}

}  // namespace starsink::sources::http
