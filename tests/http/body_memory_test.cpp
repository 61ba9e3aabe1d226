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

}  // namespace
}  // namespace starsink::test
