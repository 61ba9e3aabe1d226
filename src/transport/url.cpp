#include "transport/url.h"

#include <curl/curl.h>

#include <memory>
#include <new>

#include "base/text.h"

namespace starsink::transport {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (!url) throw std::bad_alloc();
  const std::string whole = (contains(text, "://") ? "" : "http://") + std::string(text);
  if (curl_url_set(url.get(), CURLUPART_URL, whole.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) return std::nullopt;

  const auto part = [&](CURLUPart which) -> std::optional<std::string> {
    char* value = nullptr;
    if (curl_url_get(url.get(), which, &value, 0) != CURLUE_OK) return std::nullopt;
    return CurlText(value, curl_free).get();
  };
  const auto host = part(CURLUPART_HOST);
  if (!host) return std::nullopt;
  const auto query = part(CURLUPART_QUERY);
  return Url{.scheme = part(CURLUPART_SCHEME).value_or(""),
             .host = *host,
             .port = part(CURLUPART_PORT).value_or(""),
             .target = part(CURLUPART_PATH).value_or("") + (query ? '?' + *query : ""),
             .has_credentials = part(CURLUPART_USER) || part(CURLUPART_PASSWORD)};
}

std::string percent_encoded(const std::string& text) {
  const CurlText escaped(curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace starsink::transport
