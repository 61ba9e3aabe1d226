#include "http_client.h"

#include <algorithm>
#include <stdexcept>

namespace starsink::bench {
namespace {

size_t append_reply(char* data, size_t /*one*/, size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

}  // namespace

HttpClient::HttpClient() : easy_(curl_easy_init(), curl_easy_cleanup) {
  curl_easy_setopt(easy_.get(), CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy_.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(easy_.get(), CURLOPT_USERPWD, "root:");
  curl_easy_setopt(easy_.get(), CURLOPT_TIMEOUT, 60L);
  curl_easy_setopt(easy_.get(), CURLOPT_UPLOAD_BUFFERSIZE, 256L << 10);
  curl_easy_setopt(easy_.get(), CURLOPT_WRITEFUNCTION, append_reply);
}

HttpClient::Reply HttpClient::send(const char* method, const std::string& url, const std::vector<std::string>& headers,
                                   std::string_view body) {
  const bool expects = std::ranges::any_of(headers, [](const auto& header) { return header.starts_with("Expect:"); });
  curl_slist* list = expects ? nullptr : curl_slist_append(nullptr, "Expect:");
  for (const auto& header : headers) list = curl_slist_append(list, header.c_str());
  Reply reply;
  curl_easy_setopt(easy_.get(), CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(easy_.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(easy_.get(), CURLOPT_HTTPHEADER, list);
  curl_easy_setopt(easy_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(easy_.get(), CURLOPT_POSTFIELDS, body.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  curl_easy_setopt(easy_.get(), CURLOPT_WRITEDATA, &reply.body);
  const CURLcode code = curl_easy_perform(easy_.get());
  curl_slist_free_all(list);
  if (code != CURLE_OK) throw std::runtime_error(url + ": " + curl_easy_strerror(code));
  char* location = nullptr;
  curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) reply.location = location;
  return reply;
}

}  // namespace starsink::bench
