#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

/// The limit falls after the start, so the budget does not know of it. A library's host can have the same effect.
class FewDescriptors : public SidecarTest {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer needs descriptors of its own";
    SidecarTest::SetUp();
  }

  static void leave_free(const Sidecar& sidecar, rlim_t count) {
    rlimit limit{};
    ASSERT_EQ(prlimit(sidecar.pid(), RLIMIT_NOFILE, nullptr, &limit), 0);
    for (limit.rlim_cur = 0;; ++limit.rlim_cur) {
      if (!std::filesystem::is_symlink(fmt::format("/proc/{}/fd/{}", sidecar.pid(), limit.rlim_cur)) && count-- == 0)
        break;
    }
    ASSERT_EQ(prlimit(sidecar.pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
  }

  static Client connected(const Sidecar& sidecar) {
    Client client(sidecar.port());
    EXPECT_THAT(client.send(request_head("GET", "/healthz", {})).read(), Is(200));
    return client;
  }
};

TEST_F(FewDescriptors, AreSharedByTheRequestsOfACommit) {
  std::string body;
  for (int i = 0; i < 12; ++i) {
    server_->create_table(fmt::format("t{}", i), "id INT NOT NULL, note VARCHAR(9)", "id");
    body += event(fmt::format("t{}", i), i);
  }
  Sidecar sidecar = start();
  Client client = connected(sidecar);
  leave_free(sidecar, 3);
  EXPECT_THAT(client.send(post_bytes(body)).read(), Is(200));
  EXPECT_EQ(ids("t11"), "11");
  EXPECT_THAT(sidecar.err(), Not(HasSubstr("trying again")));
}

TEST_F(FewDescriptors, AreNamedInsteadOfTheServerUntilThereAreMore) {
  Sidecar sidecar = start();
  Client client = connected(sidecar);
  leave_free(sidecar, 0);
  client.send(post_bytes(event("orders", 1)));
  ASSERT_TRUE(wait_until([&] { return contains(sidecar.err(), "trying again"); }));
  EXPECT_THAT(sidecar.err(), AllOf(HasSubstr("limit on open files (ulimit -n"), Not(HasSubstr("load-url"))));
  leave_free(sidecar, 50);
  EXPECT_THAT(client.read(), Is(200));
}

}  // namespace
}  // namespace starsink::test
