#include "sources/http/message.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::sources::http {
namespace {

constexpr size_t kMaxReasonBytes = 4000;

Reply failure(int status, std::string_view outcome, std::string_view reason) {
  Reply reply{status, fmt::format(R"({{"outcome":"{}","error":{}}})", outcome,
                                  json_string(printable(reason, kMaxReasonBytes)))};
  if (status == 429 || status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

}  // namespace

Reply refusal(int status, std::string_view reason) { return failure(status, "not-stored", reason); }

Reply unknown_outcome(std::string_view reason) { return failure(503, "unknown", reason); }

Reply with_field(Reply reply, std::string_view name, uint64_t value) {
  reply.body.insert(reply.body.size() - 1, fmt::format(R"(,"{}":{})", name, value));
  return reply;
}

Reply body_too_large(size_t limit) {
  return refusal(413, fmt::format("the body is larger than {} bytes; split it, or raise source.max-body-size", limit));
}

Reply wrong_method(std::string allowed) {
  Reply reply = refusal(405, "this path takes only " + allowed);
  reply.headers["Allow"] = std::move(allowed);
  return reply;
}

}  // namespace starsink::sources::http
