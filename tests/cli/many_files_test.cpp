#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.h"
#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

class ManyFiles : public FileTest {
 protected:
  ManyFiles() { source["path"] = "in/*.json"; }

  void write_files(int first, int last, const std::string& extra = {}) {
    for (int id = first; id <= last; ++id) dir.write(fmt::format("in/p{}.json", id), log_rows(id, id, extra));
  }

  /// Follows the files, and adds so many empty ones that they are polled only every 26 s.
  void follow_with_rare_polls() {
    source["follow"] = "true";
    for (int i = 0; i < 500; ++i) dir.write(fmt::format("in/empty{}.json", i), "");
  }
  /// A sanitizer may need longer than that for its own reasons.
  static bool before_the_poll(const std::function<bool()>& condition) {
    return wait_until(condition, kSanitized ? kPatience : std::chrono::seconds(18));
  }

  size_t requests_of_a_rerun() {
    EXPECT_THAT(starsink("run"), exits(0));
    server.sandbox().clear_requests();
    EXPECT_THAT(starsink("run"), exits(0));
    return server.sandbox().requests().size();
  }
};

TEST_P(ManyFiles, ARerunMakesNoRequestForEachFile) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  source["transactions"] = "marked";
  const std::string end = R"(,"txn_end":true)";
  write_files(1, 3, end);
  const size_t for_few = requests_of_a_rerun();
  write_files(4, 15, end);
  EXPECT_LT(requests_of_a_rerun(), for_few + 12);
  EXPECT_EQ(logged(), "1-15");
}

TEST_P(ManyFiles, ThoseThatAreResumedTogetherMayHaveGrownMovedOrBeenReplaced) {
  write_files(1, 4);
  EXPECT_THAT(starsink("run"), exits(0));
  dir.append("in/p2.json", log_rows(5, 5));
  shell("mv in/p3.json in/p9.json");
  dir.write("in/p3.json", log_rows(6, 6));
  dir.write("in/p4.json", log_rows(7, 7));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-7");
}

INSTANTIATE_TEST_SUITE_P(Modes, ManyFiles, all_modes(), mode_name);

using ManyFollowedFiles = ManyFiles;

TEST_P(ManyFollowedFiles, AnAppendListsNoFolderAndARotationIsStillSeenAtOnce) {
  follow_with_rare_polls();
  write_files(1, 3);
  dir.append("in/p3.json", log_rows(4, 200));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-200"));

  const Descriptor listings(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  ASSERT_GE(inotify_add_watch(listings.get(), dir.path("in").c_str(), IN_OPEN), 0);
  int appends_with_listing = 0;
  for (int id = 201; id <= 205; ++id) {
    dir.append("in/p1.json", log_rows(id, id));
    ASSERT_TRUE(becomes_logged(fmt::format("1-{}", id)));
    bool listed = false;
    std::array<inotify_event, 256> events{};
    for (ssize_t size = 0; (size = ::read(listings.get(), events.data(), sizeof events)) > 0;) {
      for (size_t i = 0; i < size / sizeof(inotify_event); i += 1 + events[i].len / sizeof(inotify_event))
        listed |= (events[i].mask & IN_ISDIR) != 0;
    }
    appends_with_listing += listed ? 1 : 0;
  }
  EXPECT_LT(appends_with_listing, 3);

  shell("mv in/p1.json in/p1.json.1; cp in/p2.json in/p2.json.1; : > in/p2.json");
  dir.append("in/p1.json.1", log_rows(206, 206));
  dir.append("in/p1.json", log_rows(207, 207));
  dir.append("in/p2.json", log_rows(208, 208));
  dir.append("in/p3.json", log_rows(209, 209));
  EXPECT_TRUE(before_the_poll([&] { return logged() == "1-209"; })) << logged();
  stop(*process);
}

TEST_P(ManyFollowedFiles, ADebeziumDeleteDoesNotWaitForThePoll) {
  follow_with_rare_polls();
  source["format"] = "debezium-json";
  server.create_table("t", "id INT NOT NULL", "id");
  const std::string rest = R"(:{"id":1},"source":{"table":"t","db":")" + server.database() + "\"}}\n";
  const auto rows = [&] { return server.rows("SELECT id FROM t").size(); };
  dir.write("in/p1.json", R"({"op":"c","after")" + rest);
  const auto process = start();
  ASSERT_TRUE(wait_until([&] { return rows() == 1; })) << process->err();
  dir.append("in/p1.json", R"({"op":"d","before")" + rest);
  EXPECT_TRUE(before_the_poll([&] { return rows() == 0; })) << process->err();
  stop(*process);
}

INSTANTIATE_TEST_SUITE_P(Modes, ManyFollowedFiles, testing::Values("Named"), mode_name);

}  // namespace
}  // namespace starsink::test
