#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::bench {

/// A minimal libcurl client. It sends one request at a time, and reuses its connections.
class HttpClient {
 public:
  struct Reply {
    std::string body;
    std::string location;  ///< The target of a redirect. The client does not follow it.
  };

  HttpClient();
  /// Throws if there is no answer.
  Reply send(const char* method, const std::string& url, const std::vector<std::string>& headers,
             std::string_view body = "");

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_;
};

}  // namespace starsink::bench
