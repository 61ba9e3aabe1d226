#include "sources/http/codec.h"

#include <fmt/format.h>

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "formats/framing/decompressor.h"
#include "starsink/error.h"

namespace starsink::sources::http {

namespace beast = boost::beast;

namespace {

bool looks_like_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

/// Recognises the magic numbers of an ordinary frame and of the skippable frames.
bool looks_like_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xb5\x2f\xfd") || (!bytes.empty() && bytes.substr(1).starts_with("\x2a\x4d\x18"));
}

std::optional<Reply> gunzip(std::string_view packed, std::string& text, size_t limit) {
  const auto damaged = [] { return refusal(400, "the body is not gzip, or is damaged or cut short; send it whole"); };
  const auto gzip = formats::make_gzip_decompressor();
  std::array<char, 64 << 10> piece{};
  try {
    for (size_t made = 0; !packed.empty() || made == piece.size();) {
      made = gzip->decompress(packed, piece);
      if (made > limit - text.size()) return body_too_large(limit);
      text.append(piece.data(), made);
    }
  } catch (const Error&) {
    return damaged();
  }
  return gzip->complete() ? std::nullopt : std::optional(damaged());
}

template <typename Message>
std::string serialized(const Message& message) {
  std::ostringstream bytes;
  bytes << message;
  return std::move(bytes).str();
}

}  // namespace

class RequestParser::Impl final : public beast::http::basic_parser<true> {
 public:
  explicit Impl(size_t max_body_size) : max_body_size_(max_body_size) {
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
    request.path = std::string(target.substr(0, target.find('?')));
    version = http_version;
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

RequestParser::RequestParser(size_t max_body_size) : parser_(std::make_unique<Impl>(max_body_size)) {}
RequestParser::~RequestParser() = default;

size_t RequestParser::put(std::string_view bytes) { return parser_->take(bytes); }
bool RequestParser::has_head() const { return parser_->has_head; }
bool RequestParser::done() const { return !parser_->failure && parser_->is_done(); }
bool RequestParser::keep_alive() const { return done() && parser_->keep_alive(); }
const std::optional<Reply>& RequestParser::failure() const { return parser_->failure; }
Request& RequestParser::request() { return parser_->request; }

bool RequestParser::expects_continue() const {
  return parser_->version >= 11 && equals_ignoring_case(parser_->request.header("expect").value_or(""), "100-continue");
}

std::optional<Reply> decompress_body(std::string& body, bool declared_gzip, size_t limit) {
  if (declared_gzip || looks_like_gzip(body)) {
    std::string text;
    if (auto problem = gunzip(body, text, limit)) return problem;
    body = std::move(text);
  }
  if (looks_like_gzip(body) || looks_like_zstd(body)) {
    return refusal(415, "the body is packed with zstd, or packed twice; send it plain, or packed once with gzip");
  }
  return std::nullopt;
}

std::string serialize_continue() {
  return serialized(beast::http::response<beast::http::string_body>(beast::http::status::continue_, 11));
}

std::string serialize_reply(const Reply& reply, std::string_view method, bool keep_alive) {
  beast::http::response<beast::http::string_body> response;
  response.result(reply.status);
  response.body() = reply.body.ends_with('\n') ? reply.body : reply.body + '\n';
  response.set(beast::http::field::content_type, reply.content_type);
  response.prepare_payload();
  // An HTTP/1.0 client needs the explicit keep-alive, which response.keep_alive() would leave out.
  response.set(beast::http::field::connection, keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : reply.headers) response.set(name, value);
  return method == "HEAD" ? serialized(response.base()) : serialized(response);
}

}  // namespace starsink::sources::http
