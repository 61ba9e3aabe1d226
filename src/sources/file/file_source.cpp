#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/text.h"
#include "formats/format.h"
#include "sources/connector.h"
#include "sources/file/input_loop.h"
#include "sources/file/inputs.h"
#include "sources/file/log_stream.h"
#include "sources/file/survey.h"

namespace starsink::sources {
namespace file {
namespace {

bool resumes_by_offset(const config::Settings& settings) {
  return is_exactly_once(settings) && formats::format_of(settings).log_positions == nullptr;
}

std::vector<Error> problems_of(const std::vector<Input>& inputs, const config::Settings& settings, bool must_exist) {
  std::vector<Error> problems;
  for (const auto& input : inputs) {
    if (input.missing()) {
      if (must_exist && !settings.source.follow) problems.push_back(no_such_input(input));
    } else if (resumes_by_offset(settings) && input.is_pipe()) {
      problems.emplace_back(ErrorKind::kConfig,
                            fmt::format("{} is a pipe, and this format carries no positions to resume from. Save it "
                                        "to a file and read that, or drop 'sink.semantic: exactly-once'",
                                        printable(input.path == kStdinPath ? input.name : input.path)));
    }
  }
  return problems;
}

class FileSource final : public Source {
 public:
  void run(SourceContext& context) override { read_inputs(context, waiter_); }
  void stop() override { waiter_.stop(); }

 private:
  Waiter waiter_;
};

std::vector<Error> input_problems(const config::Settings& settings, bool must_exist) {
  try {
    const auto inputs = list_inputs(settings);
    refuse_nested_data(inputs, settings);
    if (!inputs.empty()) return problems_of(inputs, settings, must_exist);
    return {{ErrorKind::kConfig, fmt::format("{}: there is no input; set source.path, or give --input PATH ('-' is "
                                             "stdin)",
                                             printable(settings.file))}};
  } catch (const Error& error) {
    return {error};
  }
}

std::vector<Error> check_files(const config::Settings& settings, bool offline) {
  // The run may get its paths from --input.
  if (settings.source.type == "file" && settings.source.paths.empty()) return {};
  return input_problems(settings, !offline);
}

std::unique_ptr<Source> make_file_source(const config::Settings& settings, const SourceOptions& /*options*/) {
  if (auto problems = input_problems(settings, true); !problems.empty()) throw Error(problems.front());
  return std::make_unique<FileSource>();
}

bool may_store_for_files(std::string_view partition, const config::Settings& settings) {
  const formats::LogPositions* log = formats::format_of(settings).log_positions;
  if (log != nullptr) partition = without_late_part(partition);
  if (log != nullptr && partition == log->partition) return true;
  if (log != nullptr && partition.starts_with(std::string(log->partition) + ':'))
    partition.remove_prefix(log->partition.size() + 1);
  const auto may_match = [&](const std::string& pattern) {
    return pattern == kStdinPath || is_matched_by(partition, pattern);
  };
  const std::vector<std::string>& paths = settings.source.paths;
  return partition.starts_with('/') && (paths.empty() || std::ranges::any_of(paths, may_match));
}

bool is_named_for_files(std::string_view partition, std::string_view name) {
  return belongs_to(partition, name) || without_late_part(partition) == name;
}

constexpr Connector connector_named(std::string_view name) {
  return {.name = name,
          .lag_unit = "bytes",
          .make = make_file_source,
          .check = check_files,
          .survey = survey_files,
          .is_named = is_named_for_files,
          .may_store = may_store_for_files};
}

}  // namespace
}  // namespace file

extern constexpr Connector kFileConnector = file::connector_named("file");
extern constexpr Connector kStdinConnector = file::connector_named("stdin");

}  // namespace starsink::sources
