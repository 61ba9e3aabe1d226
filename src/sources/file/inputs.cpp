#include "sources/file/inputs.h"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

constexpr std::string_view kWildcards = "*?[";

std::vector<std::string> glob_matches(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(paths, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

std::vector<Input> inputs_of(const std::string& pattern, const std::optional<FileStatus>& dead_letters) {
  if (pattern == kStdinPath) return {{.path = pattern, .name = "stdin"}};
  const auto status = status_of(pattern);
  if (status && status->directory) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{0} is a directory; to read its files, give '{0}/*'", printable(pattern)));
  }
  const bool is_glob = !status && pattern.find_first_of(kWildcards) != std::string::npos;
  const Input whole{pattern, std::filesystem::path(pattern).filename(), is_glob, status};
  if (!is_glob) return {whole};

  std::vector<Input> inputs;
  const std::filesystem::path directory = fixed_directory(pattern);
  for (const auto& path : glob_matches(pattern)) {
    const auto match = status_of(path);
    if (!match || match->directory || (dead_letters && dead_letters->identity == match->identity)) continue;
    inputs.push_back({path, std::filesystem::path(path).lexically_proximate(directory), true, match});
  }
  if (inputs.empty()) inputs.push_back(whole);
  return inputs;
}

}  // namespace

std::vector<Input> list_inputs(const config::Settings& settings) {
  const auto& source = settings.source;
  const bool only_stdin = source.type == "stdin" && source.paths.empty();
  const auto dead_letters = status_of(settings.pipeline.dead_letter);
  std::vector<Input> inputs;
  std::set<std::filesystem::path> seen;
  for (const auto& pattern : only_stdin ? std::vector{std::string(kStdinPath)} : source.paths) {
    for (auto& input : inputs_of(pattern, dead_letters)) {
      if (seen.insert(std::filesystem::absolute(input.path).lexically_normal()).second) inputs.push_back(input);
    }
  }
  return inputs;
}

std::optional<uint64_t> first_log_position(const formats::LogPositions& log, InputFile& file,
                                           const formats::FramerOptions& framing) {
  std::optional<uint64_t> position;
  RecordReader(file, framing)
      .read(
          [&](const formats::Record& record) {
            position = log.of_marker(record.text);
            return !position;
          },
          uint64_t{64} << 20);
  return position;
}

void sort_by_log_position(const formats::LogPositions& log, std::vector<Input>& inputs,
                          const formats::FramerOptions& framing, Waiter& waiter) {
  if (inputs.size() < 2 || std::ranges::any_of(inputs, &Input::is_pipe)) return;
  std::map<std::string, uint64_t> positions;
  uint64_t previous = 0;
  for (const auto& input : inputs) {
    const auto file = InputFile::open(input.path, waiter);
    // A file with no log position stays after the file that was listed before it.
    if (file && !file->holds_dead_letters()) {
      previous = first_log_position(log, *file, framing).value_or(previous);
    }
    positions[input.path] = previous;
  }
  std::ranges::stable_sort(inputs, {}, [&](const Input& input) { return positions.at(input.path); });
}

std::vector<Input> rotated_copies(const std::string& path) {
  std::string pattern;
  for (const char c : path) {
    if (c == '\\' || kWildcards.find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  std::vector<Input> copies;
  for (auto& copy : glob_matches(pattern + "[.-][0-9]*")) {
    const auto status = status_of(copy);
    if (status && status->regular) copies.push_back({.path = std::move(copy), .status = status});
  }
  std::ranges::stable_sort(copies, {}, [](const Input& copy) { return copy.status->modified_ns; });
  return copies;
}

bool belongs_to(std::string_view partition, std::string_view input_name) {
  return partition.starts_with(input_name) &&
         (partition.size() == input_name.size() || partition[input_name.size()] == '/');
}

std::string fixed_directory(const std::string& pattern) {
  return std::filesystem::path(pattern.substr(0, pattern.find_first_of(kWildcards))).parent_path();
}

}  // namespace starsink::sources::file
