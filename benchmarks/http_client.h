#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::bench {

/// Bare libcurl, one request at a time, keeping its connections.
class HttpClient {
 public:
  struct Reply {
    std::string body;
    std::string location;  ///< Of a redirect, which is not followed.
  };

  HttpClient();
  /// Throws if there is no answer.
  Reply send(const char* method, const std::string& url, const std::vector<std::string>& headers,
             std::string_view body = "");

 private:
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_;
};

}  // namespace starsink::bench
