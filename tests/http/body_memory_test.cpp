#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <vector>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

using BodyMemory = SidecarTest;

TEST_F(BodyMemory, IsChargedUntilTheRowsAreWritten) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source_["max-body-size"] = "8mb";
  Sidecar sidecar = start();
  // The subtask waits for the server when it first looks up a table, so the bodies stay in memory.
  box().inject("sql:hold");
  const auto large = [](int id) { return event("log", id) + std::string(6'000'000, ' ') + '\n'; };
  Client first = sidecar.begin_post(large(1));
  ASSERT_TRUE(await_held());
  Client second = sidecar.begin_post(large(2));
  ASSERT_TRUE(sidecar.await_waiting(2));
  EXPECT_THAT(sidecar.post(large(3)), Says(429, "too many large bodies"));
  Client small = sidecar.begin_post(event("log", 4));

  box().release();
  for (Client* client : {&first, &second, &small}) EXPECT_THAT(client->read(), Is(200));
  EXPECT_THAT(sidecar.post(large(5)), Is(200));
  EXPECT_EQ(ids("log"), "1 2 4 5");
}

TEST_F(BodyMemory, AChunkedBodyDoesNotReserveTheWholeLimit) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  constexpr int kBodies = 8;
  Sidecar sidecar = start();
  const auto address_space = [&] {
    size_t pages = 0;
    std::ifstream(fmt::format("/proc/{}/statm", sidecar.pid())) >> pages;
    return pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
  };
  box().inject("sql:hold");
  Client first = sidecar.begin_post(event("log", 0));
  ASSERT_TRUE(await_held());
  const size_t before = address_space();
  ASSERT_GT(before, 0U);

  std::vector<Client> clients;
  for (int id = 1; id <= kBodies; ++id) {
    const std::string body = event("log", id) + std::string(2'400'000, ' ') + '\n';
    clients.emplace_back(sidecar.port())
        .send(request_head("POST", "/v1/events", {{"Transfer-Encoding", "chunked"}}))
        .send(fmt::format("{:x}\r\n{}\r\n0\r\n\r\n", body.size(), body));
  }
  ASSERT_TRUE(sidecar.await_waiting(kBodies + 1));
  EXPECT_LT(address_space(), before + kBodies * (size_t{32} << 20)) << "the limit is 64 MiB for each";

  box().release();
  for (Client& client : clients) EXPECT_THAT(client.read(), Is(200));
  EXPECT_EQ(ids("log"), "0 1 2 3 4 5 6 7 8");
}

}  // namespace
}  // namespace starsink::test
