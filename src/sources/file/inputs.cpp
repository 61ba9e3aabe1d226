#include "sources/file/inputs.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <new>
#include <set>

#include "base/resources.h"
#include "base/text.h"
#include "config/consistency.h"
#include "config/router.h"
#include "sources/file/rotated_names.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

constexpr std::string_view kWildcards = "*?[";

/// The length of the pipeline file's directory at the start of the pattern. That part is a name, and never a glob.
size_t literal_length(const std::string& pattern, const config::Settings& settings) {
  const size_t length = settings.file.rfind('/') + 1;
  return pattern.starts_with(std::string_view(settings.file).substr(0, length)) ? length : 0;
}

/// Whether the file is one of those that exports and projects have beside their data.
bool accompanies_data(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().native());
  return path.stem() == "README" || path.filename() == "_SUCCESS" || extension == ".md" || extension == ".sql" ||
         extension == ".yaml" || extension == ".yml";
}

Input standard_input() {
  constexpr const char* kLink = "/proc/self/fd/0";
  const auto status = status_of(kLink);
  std::error_code failure;
  const std::filesystem::path file = std::filesystem::read_symlink(kLink, failure);
  if (failure || !status || !status->regular || status->deleted || ::lseek(STDIN_FILENO, 0, SEEK_CUR) != 0) {
    return {.path = std::string(kStdinPath), .name = "stdin"};
  }
  return {.path = std::string(kStdinPath), .name = file.filename(), .redirected = file};
}

std::vector<Input> inputs_of(const std::string& pattern, const config::Settings& settings,
                             const std::optional<FileStatus>& dead_letters) {
  if (pattern == kStdinPath) return {standard_input()};
  const auto status = status_of(pattern);
  const bool is_folder = status && status->directory;
  const size_t literal = literal_length(pattern, settings);
  const bool is_glob = is_folder || (!status && pattern.find_first_of(kWildcards, literal) != std::string::npos);
  const Input whole{pattern, std::filesystem::path(pattern).filename(), is_glob, is_folder ? std::nullopt : status};
  if (!is_glob) return {whole};

  std::vector<Input> inputs;
  const std::filesystem::path directory = fixed_directory(pattern, settings);
  const std::string glob = is_folder ? glob_literal((directory / "").native()) + '*'
                                     : glob_literal(pattern.substr(0, literal)) + pattern.substr(literal);
  for (const auto& path : glob_matches(glob)) {
    if (is_folder && accompanies_data(path)) continue;
    const auto match = status_of(path);
    if (!match || match->directory || (dead_letters && dead_letters->identity == match->identity)) continue;
    inputs.push_back({path, std::filesystem::path(path).lexically_proximate(directory), true, match});
  }
  put_copies_first(inputs);
  if (inputs.empty()) inputs.push_back(whole);
  return inputs;
}

}  // namespace

std::vector<std::string> glob_matches(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  // A folder that cannot be opened for lack of descriptors must not count as empty.
  const auto aborts = [](const char* /*folder*/, int cause) { return cause == EMFILE || cause == ENFILE ? 1 : 0; };
  const int result = ::glob(pattern.c_str(), GLOB_NOSORT, aborts, &found);
  if (result == GLOB_NOSPACE) throw std::bad_alloc();
  if (result == GLOB_ABORTED) throw exhausted(Resource::kDescriptors, "cannot list " + printable(pattern));
  if (result != 0) return {};
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(paths, [](const auto& a, const auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

std::string full_path(const std::string& path) { return std::filesystem::absolute(path).lexically_normal(); }

std::string glob_literal(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (c == '\\' || kWildcards.find(c) != std::string_view::npos) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::vector<Input> list_inputs(const config::Settings& settings) {
  const auto& source = settings.source;
  const bool only_stdin = source.type == "stdin" && source.paths.empty();
  const auto dead_letters = status_of(settings.pipeline.dead_letter);
  std::vector<Input> inputs;
  std::set<std::string> seen;
  std::optional<config::Router> router;
  if (source.table.empty() && config::has_bare_rows(source)) router.emplace(settings);
  for (const auto& pattern : only_stdin ? std::vector{std::string(kStdinPath)} : source.paths) {
    for (auto& input : inputs_of(pattern, settings, dead_letters)) {
      if (router && !input.missing()) {
        if (const std::string table = table_named_by(input, settings); !table.empty() && !router->selects(table))
          continue;
      }
      if (seen.insert(full_path(input.path)).second) inputs.push_back(input);
    }
  }
  std::set<std::string_view> rotated;
  std::map<std::string, size_t> name_counts;
  for (const Input& input : inputs) {
    rotated.insert(input.copy_of);
    ++name_counts[input.name];
  }
  for (Input& input : inputs) {
    input.has_listed_copies = rotated.contains(input.path);
    if (name_counts[input.name] > 1) input.name = full_path(input.path);
  }
  return inputs;
}

std::string table_named_by(const Input& input, const config::Settings& settings) {
  if (!settings.source.table.empty() || !config::has_bare_rows(settings.source) || input.is_pipe()) return {};
  std::filesystem::path name = std::filesystem::path(input.copy_of.empty() ? input.path : input.copy_of).filename();
  if (name.extension() == ".gz" || name.extension() == ".zst") name = name.stem();
  std::string table = name.stem();
  // In "orders.2026.csv" the dot starts a date or a number. As a qualifier it would put "items.2026.csv" in that table
  // too.
  for (size_t i = 0; i + 1 < table.size(); ++i) {
    if (table[i] == '.' && is_digit(table[i + 1])) table[i] = '_';
  }
  return table;
}

void refuse_nested_data(const std::vector<Input>& inputs, const config::Settings& settings) {
  std::set<std::string> extensions;
  for (const Input& input : inputs) extensions.insert(std::filesystem::path(input.path).extension());
  for (const std::string& pattern : settings.source.paths) {
    if (const auto status = status_of(pattern); !status || !status->directory) continue;
    const std::string folder = std::filesystem::path(pattern) / "";
    for (const std::string& nested : glob_matches(glob_literal(folder) + "*/*")) {
      const std::string extension = std::filesystem::path(nested).extension();
      const auto is_listed = [&](const Input& input) { return full_path(input.path) == full_path(nested); };
      if (extension.empty() || !extensions.contains(extension) || std::ranges::any_of(inputs, is_listed)) continue;
      throw Error(ErrorKind::kConfig,
                  fmt::format("{0}: this is in a subfolder of source.path, so it may or may not be input; write "
                              "'{1}*{2}' to leave subfolders out, and list '{1}*/*{2}' too to load them",
                              printable(nested), printable(folder), printable(extension)));
    }
  }
}

Error no_such_input(const Input& input) {
  return {ErrorKind::kConfig, fmt::format("{}: {}; check source.path or --input", printable(input.path),
                                          input.from_glob ? "no file matches" : "no such file")};
}

bool stands_in_for_own_inputs(const config::Settings& settings) {
  if (!settings.source.replaced_paths) return false;
  std::set<FileIdentity> given;
  for (const Input& input : list_inputs(settings)) {
    if (input.status) given.insert(input.status->identity);
  }
  return std::ranges::any_of(*settings.source.replaced_paths, [&](const std::string& pattern) {
    if (const auto status = status_of(pattern); status && !status->directory) return !given.contains(status->identity);
    return std::ranges::any_of(inputs_of(pattern, settings, std::nullopt),
                               [&](const Input& own) { return own.status && !given.contains(own.status->identity); });
  });
}

FirstMarker first_marker(const formats::LogPositions& log, InputFile& file, const formats::FramerOptions& framing) {
  FirstMarker marker;
  const auto visit = [&](const formats::Record& record) {
    marker = {log.of_marker(record.text), log.begins(record.text), record.end};
    return !marker.position && !marker.begins;
  };
  RecordReader(file, framing).read(visit);
  return marker;
}

uint64_t last_position(const formats::LogPositions& log, InputFile& file, const formats::FramerOptions& framing) {
  uint64_t last = 0;
  const RecordReader::Visit visit = [&](const formats::Record& record) {
    last = std::max(last, log.of_marker(record.text).value_or(0));
    return true;
  };
  RecordReader reader(file, framing);
  if (reader.read(visit)) reader.finish(visit);
  return last;
}

uint64_t sort_by_log_position(const formats::LogPositions& log, std::vector<Input>& inputs,
                              const formats::FramerOptions& framing, Waiter& waiter) {
  if (inputs.size() < 2 || std::ranges::any_of(inputs, &Input::is_pipe)) return 0;
  std::map<std::string, uint64_t> positions;
  uint64_t previous = 0;
  for (const auto& input : inputs) {
    const auto file = InputFile::open(input.path, waiter);
    // A file with no log position stays after the file that was listed before it.
    if (file && !file->holds_dead_letters()) {
      previous = first_marker(log, *file, framing).position.value_or(previous);
    }
    positions[input.path] = previous;
  }
  std::ranges::stable_sort(inputs, {}, [&](const Input& input) { return positions.at(input.path); });
  return positions.at(inputs.back().path);
}

bool belongs_to(std::string_view partition, std::string_view input_name) {
  if (!partition.starts_with(input_name)) return false;
  partition.remove_prefix(input_name.size());
  if (take_char(partition, '#') && take_digits(partition).empty()) return false;
  return partition.empty() || partition.front() == '/';
}

bool is_matched_by(std::string_view partition, const std::string& pattern) {
  std::string full = full_path(pattern);
  if (full.ends_with('/')) full.pop_back();
  // The pattern may name a folder, and a partition's name may go on after the path of its file.
  for (size_t end = 1; end <= partition.size(); ++end) {
    if (end < partition.size() && partition[end] != '/' && partition[end] != '#') continue;
    const std::string path(partition.substr(0, end));
    if (are_related(path, full) || ::fnmatch(full.c_str(), path.c_str(), FNM_PATHNAME) == 0) return true;
  }
  return false;
}

std::string fixed_directory(const std::string& pattern, const config::Settings& settings) {
  if (const auto status = status_of(pattern); status && status->directory) return pattern;
  const size_t wildcard = pattern.find_first_of(kWildcards, literal_length(pattern, settings));
  return std::filesystem::path(pattern.substr(0, wildcard)).parent_path();
}

}  // namespace starsink::sources::file
