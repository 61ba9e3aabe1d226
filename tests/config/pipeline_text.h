#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "config/loader.h"
#include "starsink/error.h"

namespace starsink::config {

using ::testing::_;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

/// Four lines that end inside the sink block, so that what follows starts on line 5.
inline std::string with_sink(const std::string& rest) {
  return "source:\n  type: file\nsink:\n  username: etl\n" + rest;
}

/// The source block's keys start on line 3.
inline std::string with_source(const std::string& keys) { return "sink: {username: etl}\nsource:\n" + keys; }

inline std::vector<std::string> problems_of(const std::string& text) { return parse_settings(text, "p.yaml").problems; }

inline Settings settings_of(const std::string& text, const std::string& path = "p.yaml") {
  Loaded loaded = parse_settings(text, path);
  EXPECT_THAT(loaded.problems, IsEmpty()) << text;
  return loaded.settings;
}

/// Matches a list of one problem, on `line`, that has all of `parts`.
template <typename... Parts>
auto one_problem(int line, const Parts&... parts) {
  return ElementsAre(AllOf(StartsWith("p.yaml:" + std::to_string(line) + ": "), HasSubstr(parts)...));
}

}  // namespace starsink::config
