#include <fmt/format.h>
#include <gmock/gmock.h>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

using LongNames = SidecarTest;

TEST_F(LongNames, Get400WithinTheMemoryBoundAndReachNoServer) {
  constexpr size_t kLength = kSanitized ? 100'000 : 8'000'000;
  constexpr size_t kBuffer = 8'000'000;
  sink_["sink.transaction.multi-table.buffer-size"] = std::to_string(kBuffer);
  pipeline_["schema.change.behavior"] = "evolve";
  Sidecar sidecar = start();
  for (const size_t length : {size_t{1025}, kLength}) {
    const std::string name(length, 'k');
    for (const std::string& line : {fmt::format(R"({{"table":"test.{}","row":{{"id":1}}}})", name),
                                    fmt::format(R"({{"table":"{}.orders","row":{{"id":1}}}})", name),
                                    fmt::format(R"({{"table":"test.orders","row":{{"id":1,"{}":2}}}})", name)}) {
      const Answer answer = sidecar.post(line);
      EXPECT_EQ(answer.status, 400);
      EXPECT_THAT(answer.body, testing::HasSubstr("and the limit is"));
    }
  }
  for (const auto& request : box().requests()) EXPECT_THAT(request.statement, testing::Not(testing::HasSubstr("kkk")));
  EXPECT_EQ(sidecar.post(event("orders", 1)).status, 200);
  if (!kSanitized) {
    EXPECT_LT(sidecar.peak_rss_bytes(), 2 * kBuffer + 48'000'000 + 6 * kLength);
  }
}

using LongLines = SidecarTest;

TEST_F(LongLines, Get400WithARemedyForTheClientDespiteADeadLetterFile) {
  pipeline_["max-line-size"] = "1kb";
  pipeline_["dead-letter"] = files_.path("dead.ndjson");
  Sidecar sidecar = start();
  const Answer answer = sidecar.post('{' + std::string(2000, ' ') + event("orders", 1).substr(1));
  EXPECT_EQ(answer.status, 400);
  EXPECT_THAT(answer.body, testing::HasSubstr("longer than the limit of 1024 bytes"));
}

}  // namespace
}  // namespace starsink::test
