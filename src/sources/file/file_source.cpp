#include "sources/file/file_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <list>
#include <map>
#include <set>

#include "base/text.h"
#include "sources/file/tail.h"

namespace starsink::sources {
namespace file {
namespace {

bool resumes_by_place(const config::Settings& settings) {
  return settings.sink.semantic == Semantic::kExactlyOnce && formats::format_of(settings).log_positions == nullptr;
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
    } else if (resumes_by_place(settings) && input.is_pipe()) {
      problems.emplace_back(ErrorKind::kConfig,
                            fmt::format("{} is a pipe, and this format carries no positions to resume from. Save it "
                                        "to a file and read that, or drop 'sink.semantic: exactly-once'",
                                        printable(input.path == kStdinPath ? input.name : input.path)));
    } else if (resumes_by_place(settings) && !paths_by_name.emplace(input.name, input.path).second) {
      problems.emplace_back(ErrorKind::kConfig,
                            fmt::format("{} and {} would share the stored position '{}'. Rename one, or match both "
                                        "with one glob such as 'data/*/{}', which makes the directory part of the name",
                                        printable(paths_by_name[input.name]), printable(input.path),
                                        printable(input.name), printable(input.name)));
    }
  }
  return problems;
}

/// One pass over the inputs or, under `source.follow`, passes without end.
class Reading {
 public:
  Reading(const config::Settings& settings, const FileSourceOptions& options, Host& host, Waiter& waiter)
      : options_(options), run_{settings, host, waiter, options.framing, options.max_records} {}

  void run() {
    run_.waiter.while_idle([this] {
      for (size_t i = 0; i < run_.host.lane_count(); ++i) run_.host.lane(i).throw_if_failed();
      if (run_.common_feed) run_.common_feed->stream().idle();
    });
    try {
      read_inputs();
    } catch (...) {
      if (run_.common_feed) run_.common_feed->stream().stop_waiting();
      throw;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// How long a file that was moved away may still be written to.
  static constexpr std::chrono::minutes kMovedFileGrace{1};
  static constexpr std::chrono::hours kRetirePeriod{1};

  struct Followed {
    std::unique_ptr<Tail> tail;
    Clock::time_point last_listed;
  };

  void read_inputs() {
    const bool follow = run_.settings.source.follow;
    bool first = true;
    do {
      // Files that do not report changes, as on NFS, are looked at anyway: less often the more there are.
      if (!first) run_.waiter.wait_for_change(1 + followed_.size() / 20);
      if (follow) watch_directories();
      pass(first);
      first = false;
    } while (follow && (!followed_.empty() || waiting_for_files_));
    if (run_.common_feed) run_.common_feed->stream().finish();
  }

  void watch_directories() {
    for (const auto& pattern : run_.settings.source.paths) run_.waiter.watch_directory(fixed_directory(pattern));
  }

  // The listing comes before the reading, so that a file is read to its end before one that was begun after it.
  void pass(bool first) {
    const std::vector<Input> inputs = list_inputs(run_.settings);
    if (auto problems = problems_of(inputs, run_.settings, true); !problems.empty()) throw Error(problems.front());
    run_.endless = run_.settings.source.follow || std::ranges::any_of(inputs, &Input::is_pipe);
    note_missing(inputs, first);
    catch_up(inputs);
    std::vector<Input> fresh = fresh_among(inputs);
    if (run_.by_lsn()) sort_by_first_lsn(fresh, run_.waiter);
    if (run_.exactly_once() && (first || !fresh.empty())) run_.stored = options_.read_progress();
    run_.host.set_ready(true);
    for (const auto& input : fresh) start(input);
    if (run_.exactly_once()) retire_unlisted(inputs);
  }

  void note_missing(const std::vector<Input>& inputs, bool first) {
    waiting_for_files_ = false;
    for (const auto& input : inputs) {
      waiting_for_files_ |= input.missing() || input.from_glob;
      if (first && input.missing()) {
        run_.host.log(LogLevel::kWarning, fmt::format("{}: no such file yet; waiting", printable(input.path)));
      }
    }
  }

  void catch_up(const std::vector<Input>& inputs) {
    std::set<std::string_view> listed;
    for (const auto& input : inputs) listed.insert(input.path);
    for (auto it = followed_.begin(); it != followed_.end();) {
      Tail& tail = *it->tail;
      const std::string path = tail.input().path;
      held_[tail.status().identity] = path;
      tail.catch_up();
      if (listed.contains(path)) it->last_listed = Clock::now();
      const bool gone =
          !listed.contains(path) && (tail.status().deleted || Clock::now() - it->last_listed > kMovedFileGrace);
      if (!gone) {
        ++it;
        continue;
      }
      tail.finish();
      run_.flush();
      started_.erase(path);
      it = followed_.erase(it);
    }
  }

  /// The inputs that have not been started, under their present name or an earlier one.
  std::vector<Input> fresh_among(const std::vector<Input>& inputs) {
    std::vector<Input> fresh;
    std::map<Identity, std::string> still_listed;
    for (const auto& input : inputs) {
      const auto held = input.status ? held_.find(input.status->identity) : held_.end();
      if (held != held_.end()) still_listed.insert(*held);
      if (input.missing() || started_.contains(input.path)) continue;
      if (held == held_.end()) {
        fresh.push_back(input);
      } else if (resumes_by_place(run_.settings)) {
        throw Error(ErrorKind::kConfig,
                    fmt::format("{} was renamed to {}, which source.path matches too, so a restart would load it "
                                "again. Narrow source.path so that it matches a file under one name only",
                                printable(held->second), printable(input.path)));
      }
    }
    held_ = std::move(still_listed);
    return fresh;
  }

  void start(const Input& input) {
    auto file = InputFile::open(input.path, run_.waiter);
    if (!file) {
      if (run_.settings.source.follow) return;
      throw no_such_input(input);
    }
    started_.insert(input.path);
    auto tail = std::make_unique<Tail>(run_, input, std::move(file));
    only_dead_letters_ &= tail->dead_letters();
    if (!tail->follows()) {
      tail->finish();
      return;
    }
    if (input.from_glob) run_.waiter.watch_directory(std::filesystem::path(input.path).parent_path());
    tail->catch_up();
    followed_.push_back({std::move(tail), Clock::now()});
  }

  void retire_unlisted(const std::vector<Input>& inputs) {
    // Feeding in dead letters, or a file beside a broker's topics, says nothing about the job's other inputs.
    if (only_dead_letters_ || run_.settings.source.type == "kafka" || run_.settings.source.type == "http") {
      return;
    }
    // Until a row names the database, the sink does not know where positions are stored.
    if (run_.settings.sink.database.empty() && run_.records_left == options_.max_records) return;
    std::set<std::string> names;
    if (run_.by_lsn()) names.emplace(kLsnPartition);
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
    if (run_.settings.source.follow) run_.stored = options_.read_progress();
    if (std::ranges::all_of(run_.stored, listed, &PartitionProgress::partition)) return;
    run_.host.lane(0).retire_unlisted(std::move(listed));
  }

  const FileSourceOptions& options_;
  SharedByTails run_;
  std::list<Followed> followed_;
  std::set<std::string> started_;
  std::map<Identity, std::string> held_;  ///< Files that are or were followed, with the path that they had.
  bool waiting_for_files_ = false;
  bool only_dead_letters_ = true;
  std::set<std::string> listed_names_;
  Clock::time_point next_retiring_;
};

class FileSource final : public Source {
 public:
  FileSource(config::Settings settings, FileSourceOptions options)
      : settings_(std::move(settings)), options_(std::move(options)) {}

  void run(Host& host) override {
    try {
      Reading(settings_, options_, host, waiter_).run();
    } catch (const Stopped&) {
      host.set_ready(false);
    }
  }

  void stop() override { waiter_.stop(); }

 private:
  const config::Settings settings_;
  const FileSourceOptions options_;
  Waiter waiter_;
};

}  // namespace
}  // namespace file

std::vector<Error> check_file_source(const config::Settings& settings, bool must_exist) {
  try {
    const auto inputs = file::list_inputs(settings);
    if (!inputs.empty()) return file::problems_of(inputs, settings, must_exist);
    return {{ErrorKind::kConfig, fmt::format("{}: there is no input; set source.path, or give --input PATH ('-' is "
                                             "stdin)",
                                             printable(settings.file))}};
  } catch (const Error& error) {
    return {error};
  }
}

bool belongs_to(std::string_view partition, std::string_view input_name) {
  return partition.starts_with(input_name) &&
         (partition.size() == input_name.size() || partition[input_name.size()] == '/');
}

bool reads_files(const config::SourceSettings& source) {
  return !source.paths.empty() || source.type == "file" || source.type == "stdin";
}

std::unique_ptr<Source> make_file_source(const config::Settings& settings, FileSourceOptions options) {
  if (auto problems = check_file_source(settings); !problems.empty()) throw Error(problems.front());
  return std::make_unique<file::FileSource>(settings, std::move(options));
}

}  // namespace starsink::sources
