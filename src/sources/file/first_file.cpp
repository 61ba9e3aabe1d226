#include "sources/file/first_file.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "sources/file/log_history.h"
#include "sources/file/rotated_names.h"

namespace starsink::sources::file {
namespace {

class FirstFileSearch {
 public:
  FirstFileSearch(FileSourceState& state, const Input& input, const Rotation& rotation, InputFile* live)
      : state_(state), input_(input), rotation_(rotation), live_(live) {}

  FirstFile run() {
    FirstFile first = by_position();
    if (first.is_lost) return first;
    if (FirstFile marked = first.follows_gap ? FirstFile() : by_bookmark(first); marked.copy) first = std::move(marked);
    return with_listed(std::move(first));
  }

 private:
  FirstFile by_position() {
    if (state_.log_positions != nullptr) {
      const auto copies = live_ == nullptr ? rotated_copies(input_.path) : std::vector<Input>();
      const auto newest = copies.empty() ? nullptr : rotation_.open_listed(copies.back());
      if (live_ == nullptr && !newest) return {};
      log_ = state_.log_stream(live_ != nullptr ? *live_ : *newest);
      if (log_ != nullptr) return by_log(*log_);
    }
    KnownFile* latest = state_.known.latest(name_);
    if (latest == nullptr) return under_earlier_name();
    if (latest->was_met()) return {};
    FirstFile first = oldest_held();
    if (first.is_lost || (first.copy && first.known == nullptr)) return first;
    if (first.copy) {
      latest = first.known;
    } else {
      first = by_checkpoint(*latest);
    }
    if (first.is_lost) return first;
    // With several partitions in a file, some may have gone on to the next file before the others were done.
    KnownFile* earlier = follows_ ? state_.known.latest(latest->name, latest->generation) : nullptr;
    for (bool is_previous = true; earlier != nullptr && !earlier->was_met();
         is_previous = false, earlier = state_.known.latest(earlier->name, earlier->generation)) {
      if (!(is_previous && !earlier->is_complete()) && !may_have_open_transaction(*earlier)) continue;
      if (auto copy = rotation_.find_copy(earlier->furthest())) first = from(std::move(*copy), *earlier);
    }
    return first;
  }

  /// One partition that has reached the end of a followed file says nothing about the others. The last one closes it.
  static bool may_have_open_transaction(const KnownFile& known) {
    const auto was_followed_in_parts = [](const FileCheckpoint& each) {
      using enum FileCheckpoint::State;
      return each.name_suffix != 0 && (each.state == kFollowed || each.state == kOverrun);
    };
    return !known.is_closed() && std::ranges::any_of(known.checkpoints, was_followed_in_parts);
  }

  /// While a table was parked, the other tables' positions may have gone on through any number of rotations.
  FirstFile oldest_held() {
    std::vector<KnownFile*> all_held = state_.known.held(name_);
    std::erase_if(all_held, [&](const KnownFile* held) { return held->name != name_; });
    if (FirstFile lost = pass_lost(all_held); lost.is_lost) return lost;
    for (KnownFile* held : all_held) {
      if (held->generation <= given_up_generation_) continue;
      FirstFile first = by_checkpoint(*held);
      if (first.copy && !first.is_partial) return first;
      // `KnownFiles::recognise` takes such a copy for the edited file that it is.
      if (auto edited = first.copy ? first.copy : edited_copy(*held)) return {.copy = std::move(edited)};
      if (first.is_lost) return {.known = held, .is_lost = true};
    }
    return {};
  }

  /// Reports the newest held file that is lost, unless the user has given it up. The older ones are given up with it:
  /// a keyed table that took their rows again, and not the lost ones, would keep older values.
  FirstFile pass_lost(const std::vector<KnownFile*>& all_held) {
    const auto is_lost = [&](KnownFile* held) { return by_checkpoint(*held).is_lost && !edited_copy(*held); };
    const auto newest = follows_ ? std::find_if(all_held.rbegin(), all_held.rend(), is_lost) : all_held.rend();
    if (newest == all_held.rend()) return {};
    FirstFile lost{.known = *newest, .is_lost = true, .was_passed = *newest != state_.known.latest(name_)};
    for (auto held = newest; held != all_held.rend(); ++held) {
      // What was given up in an older file says nothing about the lost one.
      const uint64_t passed = held == newest ? 0 : UINT64_MAX;
      for (const std::string& partition : (*held)->stored_as) lost.lacking.read(state_.context, partition, passed);
    }
    if (!lost.was_passed || !lost.lacking.are_given_up()) return lost;
    given_up_generation_ = lost.known->generation;
    if (std::any_of(all_held.rbegin(), newest, [](const KnownFile* later) { return later->lags; }))
      state_.context.log(LogLevel::kWarning, lost.lacking.warning(input_.path));
    return {};
  }

  std::shared_ptr<InputFile> edited_copy(const KnownFile& known) {
    const auto is_edit = [&](InputFile& file) {
      return compare(file, state_.framing, known.furthest(), Search::kThorough) != Fit::kOther;
    };
    if (live_ != nullptr && &known == state_.known.latest(name_) && is_edit(*live_)) return nullptr;
    for (const Input& listed : rotated_copies(input_.path)) {
      if (auto copy = rotation_.open_listed(listed); copy && is_edit(*copy)) return copy;
    }
    return nullptr;
  }

  /// Returns a copy only if it is to be read before the one that the positions have led to.
  FirstFile by_bookmark(const FirstFile& by_positions) {
    const KnownFile* latest = log_ == nullptr ? state_.known.latest(name_) : nullptr;
    const bool has_position = latest != nullptr || (log_ != nullptr && log_->position);
    if (!follows_ || !has_position) {
      if (by_positions.copy || input_.has_listed_copies) return {};
      return {.copy = marked_copy()};
    }
    // Another job without a name may have taken the positions to a later file.
    if (!state_.settings.sink.job_name.empty() || (latest != nullptr && latest->generation == 1)) return {};
    auto copy = marked_copy();
    if (!copy || (by_positions.copy && by_positions.copy->status().identity == copy->status().identity)) return {};
    if (latest == nullptr) {
      const auto first = first_marker(*state_.log_positions, *copy, state_.framing).position;
      return first && *first <= log_->position->offset ? FirstFile{.copy = std::move(copy)} : FirstFile();
    }
    for (KnownFile* known = state_.known.latest(name_, latest->generation);
         known != nullptr && known->generation > given_up_generation_;
         known = state_.known.latest(name_, known->generation)) {
      if (!known->was_met() && state_.known.is_in(*known, *copy, state_.framing))
        return {.copy = std::move(copy), .known = known};
    }
    return {};
  }

  /// The oldest rotated copy that has records beyond the input's bookmark. May be null.
  std::shared_ptr<InputFile> marked_copy() {
    const std::optional<FileMark> mark = state_.bookmarks.of_input(name_);
    if (!mark) return nullptr;
    const FileCheckpoint& checkpoint = mark->checkpoint;
    const bool is_closed = checkpoint.state == FileCheckpoint::State::kClosed;
    if (!is_closed && live_ != nullptr && holds(compare(*live_, state_.framing, checkpoint))) return nullptr;
    const auto copy = checkpoint.end == 0 ? std::nullopt : rotation_.find_copy(checkpoint);
    if (copy && holds(copy->fit))
      return copy->fit == Fit::kGrown && !is_closed ? unless_read_anyway(copy->file) : copy_after(*copy->file);
    for (const Input& newer : is_closed ? rotated_copies(input_.path) : std::vector<Input>()) {
      if (newer.status->modified_ns > mark->modified_ns) return unless_read_anyway(rotation_.open_listed(newer));
    }
    return nullptr;
  }

  std::shared_ptr<InputFile> copy_after(const InputFile& copy) {
    const auto newer = rotation_.copies_after({copy.status().identity}, /*by_content=*/false);
    if (!newer || newer->empty()) return nullptr;
    // An old backup may have a name that makes it look newer.
    const bool is_older =
        newer->front().status->modified_ns < copy.status().modified_ns && unpacked_path(copy.label()) == copy.label();
    return is_older ? nullptr : unless_read_anyway(rotation_.open_listed(newer->front()));
  }

  /// Leaves out a copy that is an input itself, or that is only a backup of the live file.
  std::shared_ptr<InputFile> unless_read_anyway(const std::shared_ptr<InputFile>& copy) {
    if (!copy) return nullptr;
    const auto is_it = [identity = copy->status().identity](const Input& input) {
      return input.status && input.status->identity == identity;
    };
    const bool is_read = (!follows_ && std::ranges::any_of(state_.inputs, is_it)) ||
                         state_.held.contains(copy->status().identity) ||
                         (live_ != nullptr && copy->is_prefix_of(*live_));
    return is_read ? nullptr : copy;
  }

  static FirstFile from(Rotation::Copy copy, KnownFile& known) {
    return {.copy = std::move(copy.file), .known = &known, .is_partial = copy.fit == Fit::kShorter};
  }

  FirstFile by_log(const LogStream& log) {
    if (!follows_ || !log.position) return {};
    uint64_t earliest = UINT64_MAX;
    const auto reaches_back = [&](InputFile& file) {
      const auto first = first_marker(*state_.log_positions, file, state_.framing).position;
      if (first) earliest = std::min(earliest, *first);
      return first && *first <= log.position->offset;
    };
    if (live_ != nullptr && reaches_back(*live_)) return {};
    // Among several inputs, another one may have the position.
    const bool is_only_input = state_.inputs.size() == 1 && !input_.from_glob;
    LackingTables lacking;
    lacking.read(state_.context, log.partition, log.position->offset);
    const std::vector<Input> copies = rotated_copies(input_.path);
    std::shared_ptr<InputFile> newer;  // Null stands for the live file.
    for (auto it = copies.rbegin(); it != copies.rend(); ++it) {
      auto copy = rotation_.open_listed(*it);
      if (!copy) return {.is_lost = true};
      if (is_only_input && !lacking.empty() && was_read_between(log, *copy, earliest))
        return after_gap(log, std::move(newer), earliest, std::move(lacking));
      if (reaches_back(*copy)) return {.copy = std::move(copy)};
      newer = std::move(copy);
    }
    if (!is_only_input) return {};
    if (!log.was_followed) return {.copy = std::move(newer)};
    return after_gap(log, std::move(newer), earliest, std::move(lacking));
  }

  /// Whether an earlier run has read transactions that come after both the log's position and the copy, and before
  /// `next`. While a table is parked, the others go on through any number of files.
  bool was_read_between(const LogStream& log, InputFile& copy, uint64_t next) {
    const uint64_t last = std::max(log.position->offset, last_position(*state_.log_positions, copy, state_.framing));
    return LogHistory::parse(state_.bookmarks.history(log.partition)).has_any({last, next});
  }

  /// For a log that lacks a file before `next`, which starts at `earliest`, and is null for the live file.
  FirstFile after_gap(const LogStream& log, std::shared_ptr<InputFile> next, uint64_t earliest, LackingTables lacking) {
    const bool was_passed = !state_.exactly_once && earliest <= log.furthest;
    if (!was_passed || !lacking.are_given_up()) {
      FirstFile lost{.is_lost = true, .was_passed = was_passed};
      lost.lacking = std::move(lacking);
      return lost;
    }
    state_.context.log(LogLevel::kWarning, lacking.warning(input_.path));
    FirstFile first{.copy = std::move(next)};
    first.follows_gap = true;
    return first;
  }

  FirstFile by_checkpoint(KnownFile& latest) {
    const FileCheckpoint& checkpoint = latest.furthest();
    const auto has_its_inode = [&](const InputFile& file) { return checkpoint.has_inode(file.status().identity); };
    const bool is_live = live_ != nullptr && (!latest.is_closed() || checkpoint.is_telling()) &&
                         state_.known.is_in(latest, *live_, state_.framing);
    if (is_live && (!follows_ || checkpoint.is_telling() || has_its_inode(*live_))) return {};

    auto copy = rotation_.find_copy(checkpoint);
    if (copy && state_.held.contains(copy->file->status().identity)) return {};
    // A new file may start with the same few records as the one that was renamed.
    if (is_live && !(copy && has_its_inode(*copy->file))) return {};
    if (copy && !follows_ && latest.is_complete() && copy->fit != Fit::kGrown &&
        (!holds(copy->fit) || !copy_after(*copy->file))) {
      if (has_its_inode(*copy->file))
        state_.known.put_back(*state_.known.take(latest, *copy->file).known, *copy->file, {});
      return {};
    }
    if (copy) return from(std::move(*copy), latest);
    if (!follows_) return {};
    if (latest.is_complete()) return {.all_copies_are_new = latest.is_closed()};
    if (live_ != nullptr && compare(*live_, state_.framing, checkpoint, Search::kThorough) != Fit::kOther) return {};
    copy = rotation_.find_sibling(checkpoint);
    return copy ? from(std::move(*copy), latest) : FirstFile{.is_lost = true};
  }

  /// The input's path has changed since the job followed it, so its position is stored under the earlier name.
  FirstFile under_earlier_name() {
    if (!follows_ || input_.from_glob || state_.known.empty()) return {};
    if (live_ != nullptr && state_.known.unfinished_in(*live_, state_.framing) != nullptr) return {};
    const std::vector<Input> copies = rotated_copies(input_.path);
    for (auto it = copies.rbegin(); it != copies.rend(); ++it) {
      auto copy = rotation_.open_listed(*it);
      KnownFile* known = copy ? state_.known.unfinished_in(*copy, state_.framing) : nullptr;
      if (known != nullptr) return {.copy = std::move(copy), .known = known};
    }
    return {};
  }

  /// A followed glob may match older copies too. They are read on the way to the live file.
  FirstFile with_listed(FirstFile first) {
    if (!follows_ || first.is_lost || !input_.has_listed_copies) return first;
    for (const Input& copy : rotated_copies(input_.path)) {
      if (first.copy && copy.status->identity == first.copy->status().identity) break;
      const auto listed = std::ranges::find(state_.inputs, copy.path, &Input::path);
      if (listed == state_.inputs.end()) continue;
      auto file = rotation_.open_listed(copy);
      return file ? FirstFile{.copy = std::move(file)} : FirstFile{.is_lost = true};
    }
    return first;
  }

  FileSourceState& state_;
  const Input& input_;
  const Rotation& rotation_;
  InputFile* const live_;
  const std::string name_ = state_.known.name_of(input_);
  const LogStream* log_ = nullptr;    ///< Set if the input is a part of a log.
  uint64_t given_up_generation_ = 0;  ///< The files up to this one are not read again.
  const bool follows_ = state_.settings.source.follow;
};

}  // namespace

FirstFile find_first_file(FileSourceState& state, const Input& input, const Rotation& rotation, InputFile* live) {
  return FirstFileSearch(state, input, rotation, live).run();
}

}  // namespace starsink::sources::file
