#include "sandbox/http.h"

#include <fmt/format.h>

#include "sandbox/data/json.h"

namespace starsink::sandbox {

JsonReply::JsonReply(std::string_view status, std::string_view message) {
  add("Status", status).add("Message", message);
}

JsonReply JsonReply::exception(std::string_view message) {
  return {"FAILED", fmt::format("class com.starrocks.common.StarRocksException: {}", message)};
}

JsonReply JsonReply::rest(std::string_view failure, int http_status) {
  const bool ok = failure.empty();
  JsonReply reply;
  reply.http_status_ = http_status;
  reply.add("status", ok ? "OK" : "FAILED").add("code", ok ? "0" : "1");
  return reply.add("msg", ok ? "Success" : failure).add("message", ok ? "OK" : failure);
}

void JsonReply::add_key(std::string_view key) {
  members_ += fmt::format("{}\"{}\": ", members_.empty() ? "" : ", ", key);
}

// The FE's JSON library escapes =, ', < and >, although JSON does not require it. The sandbox does too, so that a
// client which searches the raw text of a reply fails here as it would on the server.
JsonReply& JsonReply::add(std::string_view key, std::string_view text) {
  add_key(key);
  for (const char c : json_quoted(text)) {
    if (c == '=' || c == '\'' || c == '<' || c == '>') {
      members_ += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      members_ += c;
    }
  }
  return *this;
}

JsonReply& JsonReply::add(std::string_view key, std::int64_t number) {
  add_key(key);
  members_ += std::to_string(number);
  return *this;
}

}  // namespace starsink::sandbox
