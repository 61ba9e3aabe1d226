// Checks that pipeline files written for release 1.0.0 still load. No test here opens a connection.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <starsink/starsink.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "support/process.h"

namespace starsink::test {
namespace {

const std::filesystem::path kRelease100 = "tests/release/1.0.0";
constexpr std::array kPipelineFiles = {
    "config/file.yaml",   "config/http.yaml",          "config/kafka.yaml",  "config/stdin.yaml",
    "options/file.yaml",  "options/http.yaml",         "options/kafka.yaml", "options/http-token-file.yaml",
    "options/flink.yaml", "options/kafka-pattern.yaml"};

/// The reference writes some options with their block's name in front and some without.
std::string with_block(const std::string& block, const std::string& option) {
  return option.starts_with(block + ".") ? option : block + "." + option;
}

std::vector<std::string> code_spans(const std::string& line) {
  std::vector<std::string> spans;
  for (size_t open = line.find('`'); open != std::string::npos;) {
    const size_t close = line.find('`', open + 1);
    spans.push_back(line.substr(open + 1, close - open - 1));
    open = close == std::string::npos ? close : line.find('`', close + 1);
  }
  return spans;
}

/// Every option that the reference accepts, including Flink's other names and the ignored ones.
std::vector<std::string> documented_options() {
  std::vector<std::string> options;
  std::ifstream page(kRelease100 / "options/pipeline-file.md");
  std::string block;
  for (std::string line; std::getline(page, line);) {
    const std::vector<std::string> spans = code_spans(line);
    if (line.starts_with("## ")) {
      block = spans.empty() ? "" : spans[0];
    } else if (line.starts_with("| `") && !block.empty()) {
      options.push_back(with_block(block, spans[0]));
    } else if (line.find("| Another name for") != std::string::npos) {
      options.push_back(spans[0]);
    } else if (line.starts_with("`source.") || line.starts_with("`sink.") || line.starts_with("`pipeline.")) {
      options.insert(options.end(), spans.begin(), spans.end());
    }
  }
  return options;
}

std::set<std::string> options_in_files() {
  std::set<std::string> options;
  for (const char* file : kPipelineFiles) {
    for (const auto& block : YAML::LoadFile(kRelease100 / file)) {
      const auto add = [&](const YAML::Node& map) {
        for (const auto& entry : map) options.insert(with_block(block.first.Scalar(), entry.first.Scalar()));
      };
      if (block.second.IsSequence()) {
        for (const auto& item : block.second) add(item);
      } else {
        add(block.second);
      }
    }
  }
  return options;
}

TEST(Release100PipelineFiles, SetEveryDocumentedOption) {
  const std::set<std::string> used = options_in_files();
  const std::vector<std::string> documented = documented_options();
  EXPECT_EQ(documented.size(), 133U);
  for (const std::string& option : documented) {
    const auto sets_it = [&](const std::string& key) {
      return option.ends_with('*') ? key.starts_with(option.substr(0, option.size() - 1)) : key == option;
    };
    EXPECT_TRUE(std::ranges::any_of(used, sets_it)) << option;
  }
}

TEST(Release100PipelineFiles, PassTheBinarysCheckAndLoadInTheLibrary) {
  const TempDir files;
  files.write("secret.txt", "a-long-enough-secret\n");
  files.write("orders.csv", "id;total;version\n1;9,5;1\n");
  files.write("changes.ndjson", read_file(kRelease100 / "state/wal2json.ndjson"));
  const Finished certificate =
      run_process({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost", "-keyout",
                   files.path("server.key"), "-out", files.path("server.pem")});
  ASSERT_EQ(certificate.exit_code, 0) << certificate.err;

  for (const char* file : kPipelineFiles) {
    SCOPED_TRACE(file);
    std::string text = read_file(kRelease100 / file);
    // The changelog's upgrade step for TLS that is half set.
    const std::string hosts = "fe1:8030;fe2:8030";
    if (text.find("useSSL=true") != std::string::npos && text.find(hosts) != std::string::npos) {
      text.replace(text.find(hosts), hosts.size(), "http://fe1:8030;http://fe2:8030");
    }
    const std::string pipeline = files.write("pipeline.yaml", text);
    const Finished check = run_process({starsink_binary(), "check", pipeline, "--offline"});
    EXPECT_EQ(check.exit_code, 0) << check.err;
    for (const Error& problem : check_config(Config::load(pipeline))) ADD_FAILURE() << problem.what();
  }
}

}  // namespace
}  // namespace starsink::test
