#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// Runs the manual's commands in an empty directory, set up as docs/getting-started.md says.
class ManualCommands : public testing::Test {
 protected:
  [[nodiscard]] ProcessOptions shell() const {
    const std::string path =
        std::filesystem::path(starsink_binary()).parent_path().native() + ":" + std::getenv("PATH");
    return {.env = {{"PATH", path}, {"REPO", std::filesystem::current_path()}, {"STARSINK_LISTEN", "127.0.0.1:0"}},
            .directory = dir_.path()};
  }
  [[nodiscard]] Finished follow(const std::string& heading) const {
    return run_process({"bash", "-ec", shell_blocks("docs/getting-started.md", heading).at(0)}, {}, shell());
  }

 private:
  TempDir dir_;
};

/// The text after `opening`, up to `closing`.
std::string part_of(const std::string& text, const std::string& opening, const std::string& closing) {
  const std::string rest = text.substr(text.find(opening)).substr(opening.size());
  return rest.substr(0, rest.find(closing));
}

TEST_F(ManualCommands, GettingStartedLoadsBothOfItsInputs) {
  const Finished stream = follow("Load a change stream");
  EXPECT_THAT(stream, exits(0));
  EXPECT_THAT(stream.out, HasSubstr("-37887"));
  const Finished rows = follow("Load your own rows");
  EXPECT_THAT(rows, exits(0));
  EXPECT_THAT(rows.out, testing::ContainsRegex("1 +9.50 +2"));
}

TEST_F(ManualCommands, TheHttpPagesRequestGetsTheReplyShown) {
  ASSERT_THAT(follow("Load your own rows"), exits(0));
  const std::string session = part_of(read_file("docs/http-source.md"), "```console\n", "```");
  Process sidecar({"bash", "-ec", "exec " + part_of(session, "$ ", " &\n")}, shell());
  ASSERT_TRUE(wait_until([&] { return contains(sidecar.err(), "/v1/events"); })) << sidecar.err();

  std::string request = "curl" + part_of(session, "$ curl", "\nEOF\n") + "\nEOF\n";
  const std::string shown_address = "http://127.0.0.1:8470";
  request.replace(request.find(shown_address), shown_address.size(), part_of(sidecar.err(), "listening on ", "/v1"));
  ProcessOptions direct = shell();
  direct.env["no_proxy"] = "*";
  EXPECT_EQ(trim(run_process({"bash", "-ec", request}, {}, direct).out), trim(part_of(session, "\nEOF\n", "\n")));
}

}  // namespace
}  // namespace starsink::test
