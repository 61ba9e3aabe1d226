#pragma once

#include <curl/curl.h>
#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"
#include "sources/http/message.h"

namespace starsink::sources::http {

namespace beast = boost::beast;

/// Returns the unescaped path of a request's target. A malformed target is returned as it is, and so matches no path.
inline std::string path_of(const std::string& target) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  const std::string absolute = target.starts_with('/') ? "http://localhost" + target : target;
  char* path = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, absolute.c_str(), CURLU_PATH_AS_IS) != CURLUE_OK) return target;
  if (curl_url_get(url.get(), CURLUPART_PATH, &path, CURLU_URLDECODE) != CURLUE_OK) return target;
  return std::unique_ptr<char, decltype(&curl_free)>(path, curl_free).get();
}

/// Parses one HTTP/1.1 request, whose bytes may arrive in pieces of any size.
class RequestParser final : public beast::http::basic_parser<true> {
 public:
  static constexpr size_t kMaxHeadBytes = 16 << 10;

  explicit RequestParser(size_t max_body_size) : max_body_size_(max_body_size) {
    header_limit(kMaxHeadBytes);
    body_limit(max_body_size);
  }

  /// Consumes the header, or one piece of the body, and returns how many bytes that was. Returns 0 if it needs more
  /// bytes or has failed.
  size_t consume(std::string_view bytes) {
    beast::error_code error;
    const size_t used = put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
    if (error == beast::http::error::need_more) {
      if (bytes.size() - used >= kMaxHeadBytes) failure = explain(beast::http::error::header_limit);
    } else if (error) {
      failure = explain(error);
    } else if (is_header_done() && !std::exchange(has_head, true)) {
      failure = framing_problem();
    }
    return failure ? 0 : used;
  }

  [[nodiscard]] bool complete() const { return !failure && is_done(); }
  [[nodiscard]] bool allows_next_request() const { return complete() && keep_alive(); }
  [[nodiscard]] bool expects_continue() const {
    return version_ >= 11 && equals_ignoring_case(request.header("expect").value_or(""), "100-continue");
  }

  Request request;
  /// The error reply if the request is malformed or too large. The server must close the connection after sending it.
  std::optional<Reply> failure;
  bool has_head = false;

 private:
  using Text = beast::string_view;

  [[nodiscard]] Reply explain(const beast::error_code& error) const {
    if (error == beast::http::error::body_limit) return body_too_large(max_body_size_);
    if (error == beast::http::error::header_limit) {
      return refusal(431, fmt::format("the headers are longer than {} bytes; shorten them", kMaxHeadBytes));
    }
    return refusal(400, fmt::format("the request is not valid HTTP/1.1: {}", error.message()));
  }

  /// Beast treats a POST with an unknown transfer coding, or with no length, as having no body. The server would then
  /// acknowledge rows that it never read.
  [[nodiscard]] std::optional<Reply> framing_problem() const {
    const auto coding = request.header("transfer-encoding");
    if (coding && !equals_ignoring_case(*coding, "chunked")) {
      return refusal(501, "the only Transfer-Encoding is chunked; to compress, use Content-Encoding: gzip");
    }
    if (request.method == "POST" && !coding && !content_length()) {
      return refusal(411, "a POST needs Content-Length, or Transfer-Encoding: chunked");
    }
    if (content_length().value_or(0) > max_body_size_) return body_too_large(max_body_size_);
    return std::nullopt;
  }

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int http_version,
                       beast::error_code& /*error*/) override {
    request.method = std::string(method);
    request.path = path_of(std::string(target));
    version_ = http_version;
  }

  void on_field_impl(beast::http::field /*field*/, Text name, Text value, beast::error_code& error) override {
    // Beast applies its own limit to each piece of the header separately, so the total is counted here.
    head_bytes_ += name.size() + value.size() + 4;
    if (head_bytes_ > kMaxHeadBytes) error = beast::http::error::header_limit;
    // Trailers are ignored, so that they cannot change headers that have already been checked.
    if (has_head) return;
    const auto [header, is_new] = request.headers.try_emplace(to_lower({name.data(), name.size()}));
    header->second.append(is_new ? "" : ", ").append(value.data(), value.size());
  }

  /// Recent releases of Boost pass a trailer here. Older ones lack this virtual function, so it cannot say `override`.
  void on_trailer_field_impl(beast::http::field field, Text name, Text value, beast::error_code& error) {
    on_field_impl(field, name, value, error);
  }

  void on_body_init_impl(const boost::optional<uint64_t>& length, beast::error_code& /*error*/) override {
    announced_length_ = std::min<uint64_t>(length.value_or(0), max_body_size_);
  }

  size_t on_body_impl(Text body, beast::error_code& /*error*/) override {
    append_to_announced_body(request.body, {body.data(), body.size()}, announced_length_);
    return body.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remain*/, Text body, beast::error_code& /*error*/) override {
    append_to_body(request.body, {body.data(), body.size()}, max_body_size_);
    return body.size();
  }

  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/, beast::error_code& /*error*/) override {}
  void on_header_impl(beast::error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, beast::error_code& /*error*/) override {}
  void on_finish_impl(beast::error_code& /*error*/) override {}

  size_t max_body_size_;
  size_t announced_length_ = 0;
  size_t head_bytes_ = 0;
  int version_ = 0;
};

}  // namespace starsink::sources::http
