#include "sources/http/wire.h"

#include <fmt/format.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <utility>

#include "base/text.h"

namespace starsink::sources::http {

namespace beast = boost::beast;

class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  explicit Parser(size_t max_body_size) : max_body_size_(max_body_size) {
    header_limit(kMaxHeadBytes);
    body_limit(max_body_size);
  }

  size_t take(std::string_view bytes) {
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

  Request request;
  std::optional<Reply> failure;
  bool has_head = false;
  int version = 0;

 private:
  using Text = beast::string_view;

  [[nodiscard]] Reply explain(const beast::error_code& error) const {
    if (error == beast::http::error::body_limit) return body_too_large(max_body_size_);
    if (error == beast::http::error::header_limit) {
      return refusal(431, fmt::format("the headers are longer than {} bytes; shorten them", kMaxHeadBytes));
    }
    return refusal(400, fmt::format("the request is not valid HTTP/1.1: {}", error.message()));
  }

  /// Beast takes these requests to have no body, which would acknowledge rows that were never read.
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
    request.path = std::string(target.substr(0, target.find('?')));
    version = http_version;
  }

  void on_field_impl(beast::http::field /*field*/, Text name, Text value, beast::error_code& error) override {
    // Beast's own limit starts anew with each piece of the head.
    head_bytes_ += name.size() + value.size() + 4;
    if (head_bytes_ > kMaxHeadBytes) error = beast::http::error::header_limit;
    if (has_head) return;  // A trailer must not pass for a header that has been checked.
    const auto [header, is_new] = request.headers.try_emplace(to_lower({name.data(), name.size()}));
    header->second.append(is_new ? "" : ", ").append(value.data(), value.size());
  }

  /// Recent releases of Boost pass a trailer here. Older ones lack this virtual function, so it cannot say `override`.
  void on_trailer_field_impl(beast::http::field field, Text name, Text value, beast::error_code& error) {
    on_field_impl(field, name, value, error);
  }

  size_t on_body_impl(Text body, beast::error_code& /*error*/) override {
    request.body.append(body.data(), body.size());
    return body.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remain*/, Text body, beast::error_code& error) override {
    return on_body_impl(body, error);
  }

  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/, beast::error_code& /*error*/) override {}
  void on_header_impl(beast::error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, beast::error_code& /*error*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, beast::error_code& /*error*/) override {}
  void on_finish_impl(beast::error_code& /*error*/) override {}

  size_t max_body_size_;
  size_t head_bytes_ = 0;
};

RequestReader::RequestReader(size_t max_body_size) : parser_(std::make_unique<Parser>(max_body_size)) {}
RequestReader::~RequestReader() = default;

size_t RequestReader::put(std::string_view bytes) { return parser_->take(bytes); }
bool RequestReader::has_head() const { return parser_->has_head; }
bool RequestReader::done() const { return !parser_->failure && parser_->is_done(); }
bool RequestReader::keep_alive() const { return done() && parser_->keep_alive(); }
const std::optional<Reply>& RequestReader::failure() const { return parser_->failure; }
Request& RequestReader::request() { return parser_->request; }

bool RequestReader::expects_continue() const {
  return parser_->version >= 11 && equals_ignoring_case(parser_->request.header("expect").value_or(""), "100-continue");
}

std::string reply_bytes(const Reply& reply, std::string_view method, bool keep_alive) {
  const std::string_view line_end = reply.body.ends_with('\n') ? "" : "\n";
  const std::string phrase(beast::http::obsolete_reason(beast::http::int_to_status(reply.status)));
  std::string bytes =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n", reply.status,
                  phrase, reply.content_type, reply.body.size() + line_end.size(), keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) bytes += fmt::format("{}: {}\r\n", name, value);
  bytes += "\r\n";
  if (method != "HEAD") bytes.append(reply.body).append(line_end);
  return bytes;
}

}  // namespace starsink::sources::http
