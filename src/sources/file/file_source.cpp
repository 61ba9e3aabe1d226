#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <set>

#include "base/text.h"
#include "sources/connector.h"
#include "sources/file/survey.h"
#include "sources/file/tail.h"

namespace starsink::sources {
namespace file {
namespace {

bool resumes_by_offset(const config::Settings& settings) {
  return is_exactly_once(settings) && formats::format_of(settings).log_positions == nullptr;
}

Error no_such_input(const Input& input) {
  return {ErrorKind::kConfig, fmt::format("{}: {}; check source.path or --input", printable(input.path),
                                          input.from_glob ? "no file matches" : "no such file")};
}

std::vector<Error> problems_of(const std::vector<Input>& inputs, const config::Settings& settings, bool must_exist) {
  std::vector<Error> problems;
  std::map<std::string, std::string> paths_by_name;
  for (const auto& input : inputs) {
    if (input.missing()) {
      if (must_exist && !settings.source.follow) problems.push_back(no_such_input(input));
    } else if (resumes_by_offset(settings) && input.is_pipe()) {
      problems.emplace_back(ErrorKind::kConfig,
                            fmt::format("{} is a pipe, and this format carries no positions to resume from. Save it "
                                        "to a file and read that, or drop 'sink.semantic: exactly-once'",
                                        printable(input.path == kStdinPath ? input.name : input.path)));
    } else if (resumes_by_offset(settings) && !paths_by_name.emplace(input.name, input.path).second) {
      problems.emplace_back(ErrorKind::kConfig,
                            fmt::format("{} and {} would share the stored position '{}'. Rename one, or match both "
                                        "with one glob such as 'data/*/{}', which makes the directory part of the name",
                                        printable(paths_by_name[input.name]), printable(input.path),
                                        printable(input.name), printable(input.name)));
    }
  }
  return problems;
}

/// Reads the inputs once. Under `source.follow`, it keeps listing them and reading what is new.
class InputLoop {
 public:
  InputLoop(SourceContext& context, Waiter& waiter, uint64_t max_records) : state_{context, waiter, max_records} {}

  void run() {
    state_.waiter.while_idle([this] {
      state_.context.throw_if_failed();
      if (state_.common_stream) state_.common_stream->idle();
    });
    try {
      read_inputs();
    } catch (const Stopped&) {
      state_.context.set_ready(false);
      if (state_.common_stream) state_.common_stream->stop_waiting();
    } catch (const Error&) {
      if (state_.common_stream) state_.common_stream->stop_waiting();
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// A file that no longer matches `source.path` is followed for this long, because its writer may have it open.
  static constexpr std::chrono::minutes kMovedFileGrace{1};
  static constexpr std::chrono::hours kRetirePeriod{1};

  struct Followed {
    std::unique_ptr<Tail> tail;
    Clock::time_point last_listed;
  };

  void read_inputs() {
    pass(/*first=*/true);
    while (state_.settings.source.follow && (!followed_.empty() || waiting_for_files_)) {
      // Some file systems, such as NFS, report no changes, so the files are also polled: less often the more there are.
      state_.waiter.wait_for_change(1 + followed_.size() / 20);
      pass(/*first=*/false);
    }
    if (state_.common_stream) state_.common_stream->finish();
  }

  void read_stored_positions() {
    state_.stored = read_progress(state_.settings.sink, {.log = std::bind_front(&SourceContext::log, &state_.context)});
  }

  void watch_directories() {
    for (const auto& pattern : state_.settings.source.paths) state_.waiter.watch_directory(fixed_directory(pattern));
  }

  // The inputs are listed before any is read, so that an old file is read to its end before its successor starts.
  void pass(bool first) {
    if (state_.settings.source.follow) watch_directories();
    const std::vector<Input> inputs = list_inputs(state_.settings);
    if (auto problems = problems_of(inputs, state_.settings, true); !problems.empty()) throw Error(problems.front());
    state_.endless = state_.settings.source.follow || std::ranges::any_of(inputs, &Input::is_pipe);
    note_missing(inputs, first);
    catch_up(inputs);
    std::vector<Input> fresh = fresh_among(inputs);
    if (state_.log_positions != nullptr) {
      sort_by_log_position(*state_.log_positions, fresh, state_.framing, state_.waiter);
    }
    if (state_.exactly_once && (first || !fresh.empty())) read_stored_positions();
    state_.context.set_ready(true);
    for (const auto& input : fresh) start(input);
    if (state_.exactly_once) retire_unlisted(inputs);
  }

  void note_missing(const std::vector<Input>& inputs, bool first) {
    waiting_for_files_ = false;
    for (const auto& input : inputs) {
      waiting_for_files_ |= input.missing() || input.from_glob;
      if (first && input.missing()) {
        state_.context.log(LogLevel::kWarning, fmt::format("{}: no such file yet; waiting", printable(input.path)));
      }
    }
  }

  void catch_up(const std::vector<Input>& inputs) {
    std::set<std::string_view> listed;
    for (const auto& input : inputs) listed.insert(input.path);
    for (auto it = followed_.begin(); it != followed_.end();) {
      Tail& tail = *it->tail;
      const std::string path = tail.input().path;
      followed_paths_[tail.status().identity] = path;
      tail.catch_up();
      if (listed.contains(path)) it->last_listed = Clock::now();
      const bool gone =
          !listed.contains(path) && (tail.status().deleted || Clock::now() - it->last_listed > kMovedFileGrace);
      if (!gone) {
        ++it;
        continue;
      }
      tail.finish();
      state_.flush();
      started_.erase(path);
      it = followed_.erase(it);
    }
  }

  /// Returns the inputs that have not been read yet, under either their present name or an earlier one.
  std::vector<Input> fresh_among(const std::vector<Input>& inputs) {
    std::vector<Input> fresh;
    std::map<FileIdentity, std::string> still_listed;
    for (const auto& input : inputs) {
      const auto earlier = input.status ? followed_paths_.find(input.status->identity) : followed_paths_.end();
      if (earlier != followed_paths_.end()) still_listed.insert(*earlier);
      if (input.missing() || started_.contains(input.path)) continue;
      if (earlier == followed_paths_.end()) {
        fresh.push_back(input);
      } else if (resumes_by_offset(state_.settings)) {
        throw Error(ErrorKind::kConfig,
                    fmt::format("{} was renamed to {}, which source.path matches too, so a restart would load it "
                                "again. Narrow source.path so that it matches a file under one name only",
                                printable(earlier->second), printable(input.path)));
      }
    }
    followed_paths_ = std::move(still_listed);
    return fresh;
  }

  void start(const Input& input) {
    auto file = InputFile::open(input.path, state_.waiter);
    if (!file) {
      if (state_.settings.source.follow) return;
      throw no_such_input(input);
    }
    started_.insert(input.path);
    auto tail = std::make_unique<Tail>(state_, input, std::move(file));
    only_dead_letters_ &= tail->dead_letters();
    if (!tail->follows()) {
      tail->finish();
      return;
    }
    if (input.from_glob) state_.waiter.watch_directory(std::filesystem::path(input.path).parent_path());
    tail->catch_up();
    followed_.push_back({std::move(tail), Clock::now()});
  }

  /// Retires the stored positions of inputs that no longer exist.
  void retire_unlisted(const std::vector<Input>& inputs) {
    // Loading dead letters, or giving --input to a job with another type of source, says nothing about which inputs the
    // job still has.
    const std::string& type = state_.settings.source.type;
    if (only_dead_letters_ || (type != "file" && type != "stdin")) return;
    if (!state_.context.writer(0).knows_progress_database()) return;
    std::set<std::string> names;
    if (state_.log_positions != nullptr) names.emplace(state_.log_positions->partition);
    for (const auto& input : inputs) names.insert(input.name);
    for (const auto& followed : followed_) names.insert(followed.tail->input().name);
    if (std::ranges::includes(names, listed_names_) && Clock::now() < next_retiring_) {
      listed_names_ = std::move(names);
      return;
    }
    listed_names_ = names;
    next_retiring_ = Clock::now() + kRetirePeriod;
    auto listed = [names = std::move(names)](const std::string& partition) {
      return std::ranges::any_of(names, [&](const std::string& name) { return belongs_to(partition, name); });
    };
    if (state_.settings.source.follow) read_stored_positions();
    if (std::ranges::all_of(state_.stored, listed, &PartitionProgress::partition)) return;
    state_.context.writer(0).retire_unlisted(std::move(listed));
  }

  FileSourceState state_;
  std::list<Followed> followed_;
  std::set<std::string> started_;
  std::map<FileIdentity, std::string> followed_paths_;  ///< The path under which each file is or was followed.
  bool waiting_for_files_ = false;
  bool only_dead_letters_ = true;
  std::set<std::string> listed_names_;
  Clock::time_point next_retiring_;
};

class FileSource final : public Source {
 public:
  explicit FileSource(uint64_t max_records) : max_records_(max_records) {}

  void run(SourceContext& context) override { InputLoop(context, waiter_, max_records_).run(); }
  void stop() override { waiter_.stop(); }

 private:
  const uint64_t max_records_;
  Waiter waiter_;
};

std::vector<Error> input_problems(const config::Settings& settings, bool must_exist) {
  try {
    const auto inputs = list_inputs(settings);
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

std::unique_ptr<Source> make_file_source(const config::Settings& settings, const SourceOptions& options) {
  if (auto problems = input_problems(settings, true); !problems.empty()) throw Error(problems.front());
  return std::make_unique<FileSource>(options.max_records);
}

constexpr Connector connector_named(std::string_view name) {
  return {.name = name,
          .lag_unit = "bytes",
          .make = make_file_source,
          .check = check_files,
          .survey = survey_files,
          .is_named = belongs_to};
}

}  // namespace
}  // namespace file

extern constexpr Connector kFileConnector = file::connector_named("file");
extern constexpr Connector kStdinConnector = file::connector_named("stdin");

}  // namespace starsink::sources
