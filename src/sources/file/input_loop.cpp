#include "sources/file/input_loop.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <list>
#include <map>
#include <set>
#include <utility>

#include "base/resources.h"
#include "base/text.h"
#include "sources/file/rotated_names.h"
#include "sources/file/tail.h"

namespace starsink::sources::file {
namespace {

class InputLoop {
 public:
  InputLoop(SourceContext& context, Waiter& waiter) : state_(context, waiter) {}

  void run() {
    state_.waiter.while_idle([this] {
      state_.context.throw_if_failed();
      if (state_.common_stream) state_.common_stream->idle();
      std::erase_if(with_waiting_delete_, [](Tail* tail) { return !tail->idle(); });
      state_.times.note_wait();
    });
    try {
      read_passes();
    } catch (const Stopped&) {
      state_.context.set_ready(false);
      if (state_.common_stream) state_.common_stream->stop_waiting();
    } catch (const Error&) {
      if (state_.common_stream) state_.common_stream->stop_waiting();
      try {
        save_marks();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the caller's last commit reports a failed subtask.
      }
      throw;
    }
    save_marks();
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// A file that no longer matches `source.path` is followed for this long, because its writer may have it open.
  static constexpr std::chrono::minutes kMovedFileGrace{1};
  /// A new file may get its owner and mode only after it is made.
  static constexpr std::chrono::minutes kUnreadableGrace{1};
  static constexpr std::chrono::hours kRetirePeriod{1};

  struct Followed {
    std::unique_ptr<Tail> tail;
    std::optional<Clock::time_point> unlisted_since;
    std::optional<Clock::time_point> unreadable_since;
  };

  void save_marks() {
    if (state_.common_stream) state_.common_stream->save_histories();
    state_.bookmarks.finish();
  }

  void read_passes() {
    pass(/*first=*/true);
    while (follows_ && (!followed_.empty() || waiting_for_files_)) {
      const auto seems_lost = [](const Followed& followed) { return followed.tail->seems_lost(); };
      if (state_.inspection != nullptr && std::ranges::none_of(followed_, seems_lost)) throw Stopped{};
      // Some file systems, such as NFS, report no changes, so the files are also polled: less often the more there are.
      follow_appends(Clock::now() + std::chrono::seconds(1 + followed_.size() / 20));
      pass(/*first=*/false);
    }
    if (state_.common_stream) state_.common_stream->finish();
  }

  /// Reads what is appended to the followed files, without a look at the others. Returns when anything else has
  /// happened, or at the deadline.
  void follow_appends(Clock::time_point deadline) {
    std::vector<Followed*> in_order;
    std::multimap<int, size_t> by_watch;
    for (Followed& followed : followed_) {
      by_watch.emplace(followed.tail->watch(), in_order.size());
      in_order.push_back(&followed);
    }
    while (true) {
      state_.times.note_wait();
      const auto written = state_.waiter.wait_for_change(deadline);
      if (!written) return;
      std::set<size_t> due;  // The files of a log must be read in their order.
      for (const int watch : *written) {
        if (by_watch.count(watch) != 1) return;
        due.insert(by_watch.find(watch)->second);
      }
      for (const size_t place : due) {
        const Tail& tail = *in_order[place]->tail;
        const int watch = tail.watch();
        if (!tail.is_at_live_file()) return;
        catch_up(*in_order[place]);
        if (tail.watch() != watch || !tail.is_at_live_file()) return;
      }
    }
  }

  // The inputs are listed before any is read, so that an old file is read to its end before its successor starts.
  void pass(bool first) {
    const config::Settings& settings = state_.settings;
    if (follows_) {
      for (const auto& pattern : settings.source.paths)
        state_.waiter.watch_directory(fixed_directory(pattern, settings));
    }
    state_.inputs = list_inputs(settings);
    state_.endless = follows_ || std::ranges::any_of(state_.inputs, &Input::is_pipe);
    note_listing(first);
    if (first) state_.read_stored_positions();
    catch_up();
    std::vector<Input> fresh;
    std::ranges::copy_if(state_.inputs, std::back_inserter(fresh), [&](const Input& input) { return is_fresh(input); });
    state_.sort_log(fresh);
    state_.resume_ahead(fresh);
    state_.context.set_ready(true);
    for (const auto& input : fresh) {
      if (!is_read_by_another(input)) start(input);
    }
    state_.release_unused();
    if (state_.exactly_once) retire_unlisted();
  }

  void note_listing(bool first) {
    waiting_for_files_ = false;
    listed_paths_.clear();
    listed_files_.clear();
    state_.rotated_paths.clear();
    for (auto& input : state_.inputs) {
      // The listing cannot tell a copy between the rename of a file and the making of its successor.
      for (const std::string_view origin : possible_origins(input.path)) {
        if (input.from_glob && input.copy_of.empty() && by_path_.contains(origin)) input.copy_of = origin;
      }
      state_.rotated_paths.insert(input.copy_of);
      waiting_for_files_ |= input.missing() || input.from_glob;
      listed_paths_.insert(input.path);
      if (input.status) listed_files_.insert(input.status->identity);
      if (!first || !input.missing()) continue;
      if (!follows_) throw no_such_input(input);
      state_.context.log(LogLevel::kWarning, fmt::format("{}: no such file yet; waiting", printable(input.path)));
    }
    std::erase_if(state_.finished, [&](const auto& entry) { return !listed_files_.contains(entry.first); });
  }

  void catch_up() {
    for (auto it = followed_.begin(); it != followed_.end();) {
      Tail& tail = *it->tail;
      catch_up(*it);
      if (tail.follows() && !is_gone(*it)) {
        ++it;
        continue;
      }
      with_waiting_delete_.erase(&tail);
      if (tail.follows()) tail.finish();
      if (const auto named = by_path_.find(tail.input().path); named != by_path_.end() && named->second == &tail) {
        by_path_.erase(named);
      }
      it = followed_.erase(it);
    }
  }

  void catch_up(Followed& followed) {
    Tail& tail = *followed.tail;
    const bool was_open = tail.file() != nullptr && tail.file()->is_open();
    try {
      with_waiting_delete_.erase(&tail);
      tail.catch_up();
      if (tail.idle()) with_waiting_delete_.insert(&tail);
      followed.unreadable_since.reset();
    } catch (const Unreadable& error) {
      if (!follows_) throw;
      if (!followed.unreadable_since) {
        state_.context.log(LogLevel::kWarning, fmt::format("{}; waiting for the permission", error.what()));
        followed.unreadable_since = Clock::now();
      }
      if (Clock::now() - *followed.unreadable_since > kUnreadableGrace) throw Error(ErrorKind::kIo, error.what());
    }
    only_dead_letters_ &= tail.dead_letters();
    if (!tail.follows()) read_once_.insert(tail.input().path);
    if (!was_open && tail.file() != nullptr && tail.file()->is_open() && ++opened_ > most_open_) close_idle_files();
  }

  bool is_gone(Followed& followed) const {
    const Tail& tail = *followed.tail;
    const auto status = tail.file() != nullptr ? std::optional(tail.file()->status()) : std::nullopt;
    const bool has_name = tail.input().copy_of.empty() && listed_paths_.contains(tail.input().path);
    if (has_name || (status && listed_files_.contains(status->identity))) {
      followed.unlisted_since.reset();
      return false;
    }
    if (!followed.unlisted_since) followed.unlisted_since = Clock::now();
    return !status || status->deleted || Clock::now() - *followed.unlisted_since > kMovedFileGrace;
  }

  /// Closes the half of the open files that have been unchanged for longest.
  void close_idle_files() {
    std::vector<std::pair<int64_t, Tail*>> open;
    for (const Followed& followed : followed_) {
      const InputFile* file = followed.tail->file();
      if (file != nullptr && file->is_open()) open.emplace_back(file->status().modified_ns, followed.tail.get());
    }
    std::ranges::sort(open, std::greater{});
    opened_ = std::min(open.size(), most_open_ / 2);
    for (size_t i = opened_; i < open.size(); ++i) open[i].second->close_file();
  }

  [[nodiscard]] bool is_fresh(const Input& input) const {
    if (input.missing() && input.from_glob) return false;
    if (read_once_.contains(input.path) || by_path_.contains(input.path)) return false;
    // The tail of the file that it was reads it first.
    if (follows_ && listed_paths_.contains(input.copy_of) && !by_path_.contains(input.copy_of)) return false;
    return !is_read_by_another(input);
  }

  [[nodiscard]] bool is_read_by_another(const Input& input) const {
    if (!input.status || !input.status->regular) return false;
    const auto finished = state_.finished.find(input.status->identity);
    if (finished != state_.finished.end() && (finished->second >= input.status->size || !follows_)) return true;
    if (state_.held.contains(input.status->identity)) return true;
    if (!follows_ || finished != state_.finished.end()) return false;
    return (!input.copy_of.empty() && input.status->size == 0) || is_pending_copy(input);
  }

  /// Whether it is a packed copy of a file that is still there, or a rotated copy that is left to the original's tail.
  [[nodiscard]] bool is_pending_copy(const Input& input) const {
    const std::string unpacked(unpacked_path(input.path));
    const bool has_twin = unpacked != input.path && listed_paths_.contains(unpacked);
    const auto live = by_path_.find(input.copy_of);
    if (!has_twin && live == by_path_.end()) return false;
    try {
      const auto file = InputFile::open(input.path, state_.waiter);
      if (!file || (live != by_path_.end() && live->second->may_yet_read(*file))) return true;
      if (!has_twin) return false;
      const auto twin = InputFile::open(unpacked, state_.waiter);
      const FileCheckpoint start = FileCheckpoint::after(*file, state_.framing, 2);
      return !twin || start.records == 0 || holds(compare(*twin, state_.framing, start));
    } catch (const Unreadable&) {
      return true;  // A packer gives its output the original's mode only when it is done.
    }
  }

  void start(const Input& input) {
    if (follows_ && input.from_glob) state_.waiter.watch_directory(std::filesystem::path(input.path).parent_path());
    Input started = input;
    // Nothing else will read the later files of this name.
    if (follows_ && !by_path_.contains(input.copy_of)) started.copy_of.clear();
    followed_.push_back({std::make_unique<Tail>(state_, std::move(started))});
    Tail& tail = *followed_.back().tail;
    catch_up(followed_.back());
    if (!tail.follows()) {
      followed_.pop_back();
    } else if (tail.input().copy_of.empty()) {
      by_path_[input.path] = &tail;
    }
  }

  /// Retires the stored positions of files that are no longer among the inputs.
  void retire_unlisted() {
    // Loading dead letters, or giving --input to a job that has other inputs, says nothing about which it still has.
    const std::string& type = state_.settings.source.type;
    if (only_dead_letters_ || (type != "file" && type != "stdin") || stands_in_for_own_inputs(state_.settings)) return;
    if (!state_.context.writer(0).knows_progress_database()) return;
    const std::set<std::string> before = std::exchange(unlisted_, state_.known.unlisted());
    if (unlisted_.empty() || (std::ranges::includes(before, unlisted_) && Clock::now() < next_retiring_)) return;
    next_retiring_ = Clock::now() + kRetirePeriod;
    state_.context.writer(0).retire_unlisted([this](const std::string& partition) {
      return !unlisted_.contains(std::string(state_.known.file_partition(partition)));
    });
  }

  FileSourceState state_;
  const bool follows_ = state_.settings.source.follow;
  const size_t most_open_ =
      descriptor_budget(state_.settings.sink.parallelism, state_.settings.sink.max_requests_in_flight).source;
  std::list<Followed> followed_;
  std::map<std::string, Tail*, std::less<>> by_path_;  ///< The tails that go on with each file that takes their path.
  std::set<std::string> read_once_;                    ///< The paths that are not followed.
  size_t opened_ = 0;                                  ///< At least as many as the files that are open.
  std::set<Tail*> with_waiting_delete_;
  std::set<std::string> listed_paths_;
  std::set<FileIdentity> listed_files_;
  bool waiting_for_files_ = false;
  bool only_dead_letters_ = true;
  std::set<std::string> unlisted_;
  Clock::time_point next_retiring_;
};

}  // namespace

void read_inputs(SourceContext& context, Waiter& waiter) { InputLoop(context, waiter).run(); }

}  // namespace starsink::sources::file
