#include <gtest/gtest.h>

#include <filesystem>
#include <vector>

#include "base/text.h"
#include "config/loader.h"
#include "support/process.h"

namespace starsink::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> between(const std::string& text, const std::string& opening, const std::string& closing) {
  std::vector<std::string> parts;
  for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening, at)) {
    at += opening.size();
    parts.push_back(text.substr(at, text.find(closing, at) - at));
  }
  return parts;
}

std::vector<fs::path> manual_pages() {
  std::vector<fs::path> pages = {"README.md", "CONTRIBUTING.md"};
  for (const auto& entry : fs::directory_iterator("docs")) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

TEST(Manual, EveryLinkLeadsToAFileAndTheReadmeLeadsToEveryPage) {
  const std::string readme = read_file("README.md");
  for (const auto& page : manual_pages()) {
    EXPECT_TRUE(page == "README.md" || contains(readme, "(" + page.string() + ")")) << page;
    for (const auto& link : between(read_file(page), "](", ")")) {
      if (contains(link, "://") || contains(link, " ")) continue;
      EXPECT_TRUE(fs::exists(page.parent_path() / link.substr(0, link.find('#'))) || link.starts_with('#'))
          << page << ": " << link;
    }
  }
}

TEST(Manual, EveryPipelineAndPartOfOneIsValid) {
  int blocks = 0;
  for (const auto& page : manual_pages()) {
    for (std::string block : between(read_file(page), "```yaml\n", "```")) {
      if (!contains(block, "source:\n")) block += "source:\n  type: stdin\n";
      if (!contains(block, "sink:\n")) block += "sink:\n  type: starrocks\n";
      EXPECT_EQ(join(config::parse_settings(block, page).problems, "\n"), "");
      ++blocks;
    }
  }
  EXPECT_GT(blocks, 5);
}

TEST(Manual, TheReadmesPipelineLoadsTheSampleStream) {
  const TempDir files;
  files.write("changes.ndjson", read_file("tests/data/pgbench.ndjson"));
  const auto pipeline = files.write("pipeline.yaml", between(read_file("README.md"), "```yaml\n", "```").at(0));
  const Finished run = run_process({starsink_binary(), "run", pipeline, "--sandbox", "--sandbox-query",
                                    "SELECT SUM(delta) FROM bank.pgbench_history"});
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_TRUE(contains(run.out, "-37887")) << run.out;
}

}  // namespace
}  // namespace starsink::test
