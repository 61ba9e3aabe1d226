#include "sources/file/known_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "sources/file/rotated_names.h"
#include "sources/source.h"

namespace starsink::sources::file {
namespace {

/// Stands for the start of a checkpoint of release 1.0.0, which has none.
constexpr uint64_t kAnyStart = UINT64_MAX;

/// Whether the name is one that an editor gives to its backup of the other file.
bool names_backup(const std::filesystem::path& backup, const std::filesystem::path& original) {
  constexpr std::string_view kEndings[] = {"~", ".bak", ".old", ".orig", ".save"};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return backup.filename().native() == original.filename().native() + std::string(ending);
  });
}

struct StoredCheckpoint {
  FileCheckpoint checkpoint;
  bool of_table = false;
  bool in_doubt = false;
};

std::vector<TablePosition> positions_of(const PartitionProgress& stored) {
  std::vector<TablePosition> all = stored.tables;
  // Some tables may have stored rows beyond the position, and the file must still hold those rows too.
  for (const auto& position : {stored.position, stored.ahead}) {
    if (position) all.push_back({.position = *position});
  }
  return all;
}

/// The offsets that are stored for one partition, in all databases.
struct StoredOffsets {
  uint64_t own = 0;
  uint64_t furthest = 0;
};

std::string partition_of_file(const std::string& partition, const std::vector<TablePosition>& positions,
                              const config::Settings& settings) {
  const FileCheckpoint any = FileCheckpoint::of(positions.empty() ? Position() : positions.front().position);
  if (!any.legacy) return partition.substr(0, partition.size() - std::min(partition.size(), any.name_suffix));
  const bool interleaved =
      formats::format_of(settings).has_partitions && settings.source.transactions == formats::Transactions::kMarked;
  return interleaved ? partition.substr(0, partition.rfind('/')) : partition;
}

}  // namespace

const FileCheckpoint& KnownFile::furthest() const {
  const auto certain = std::span(checkpoints).first(settled != 0 ? settled : checkpoints.size());
  return *std::ranges::max_element(certain, {}, &FileCheckpoint::end);
}

bool KnownFile::is_closed() const {
  return !lags && std::ranges::count(checkpoints, FileCheckpoint::State::kClosed, &FileCheckpoint::state) != 0;
}

bool KnownFile::is_complete() const {
  return !lags && std::ranges::any_of(std::span(checkpoints).first(settled), [&](const FileCheckpoint& checkpoint) {
    return (checkpoint.state == FileCheckpoint::State::kFinished || checkpoint.is_past_end()) &&
           checkpoint.end == furthest().end;
  });
}

bool KnownFile::was_cut_off() const {
  const FileCheckpoint::State state = furthest().state;
  return !is_complete() &&
         (state == FileCheckpoint::State::kOpen || (lags && state == FileCheckpoint::State::kFinished));
}

bool KnownFiles::name_other_targets(const std::filesystem::path& a, const std::filesystem::path& b) const {
  const auto table_of = [&](const std::string& path) {
    return table_named_by({.path = path, .status = FileStatus{.regular = true}}, settings_);
  };
  if (table_of(a) == table_of(b) || are_related(a.filename().native(), b.filename().native())) return false;
  try {
    return router_.targets(table_of(a)) != router_.targets(table_of(b));
  } catch (const Error&) {
    return true;  // One of them has no target at all.
  }
}

KnownFile& KnownFiles::entry(const std::string& partition) {
  const auto [found, is_new] = by_partition_.try_emplace(partition);
  KnownFile& known = found->second;
  if (!is_new) return known;
  const size_t mark = partition.rfind('#');
  const auto number = mark == std::string::npos ? std::nullopt : parse_number<uint64_t>(partition.substr(mark + 1));
  known.partition = partition;
  known.name = number > 1U ? partition.substr(0, mark) : partition;
  known.generation = number > 1U ? *number : 1;
  by_name_[{known.name, known.generation}] = &known;
  return known;
}

void KnownFiles::add_stored(const std::vector<PartitionProgress>& stored) {
  std::map<KnownFile*, std::vector<StoredCheckpoint>> by_file;
  std::map<std::string, StoredOffsets> offsets;
  for (const PartitionProgress& progress : stored) {
    StoredOffsets& partition = offsets[progress.partition];
    if (progress.position) partition.own = std::max(partition.own, progress.position->offset);
    for (const TablePosition& each : positions_of(progress))
      partition.furthest = std::max(partition.furthest, each.position.offset);
  }
  for (const PartitionProgress& progress : stored) {
    std::vector<TablePosition> positions = positions_of(progress);
    StoredOffsets& partition = offsets[progress.partition];
    // A file that was held from its first transaction on is known only by the mark.
    if (progress.held && partition.furthest == 0) positions.push_back({.position = *progress.held});
    if (progress.held) {
      const std::vector<TablePosition> mark{{.position = *progress.held}};
      KnownFile& held = entry(partition_of_file(progress.partition, mark, settings_));
      if (!std::exchange(held.was_held, true)) were_held_.push_back(&held);
      held.lags = held.lags || partition.own == 0 || partition.own < partition.furthest;
      if (positions.empty()) continue;
    }
    KnownFile& known = entry(partition_of_file(progress.partition, positions, settings_));
    if (!positions.empty() && !progress.retired_at) known.stored_as.push_back(progress.partition);
    known.has_one_position =
        known.positions.empty() && positions.size() == 1 && progress.position && progress.partition == known.partition;
    for (const auto& [table, position, label_in_doubt] : positions) {
      const FileCheckpoint checkpoint = FileCheckpoint::of(position);
      by_file[&known].push_back({checkpoint, !table.table.empty(), !label_in_doubt.empty()});
      known.positions.push_back(position);
      if (!table.table.empty()) known.tables[progress.partition].push_back(table);
      known.base = std::max(known.base, checkpoint.base);
      known.highest_offset = std::max(known.highest_offset, position.offset);
    }
  }
  std::ranges::sort(were_held_, {}, &KnownFile::generation);
  for (auto& [known, all] : by_file) {
    std::ranges::sort(all, {}, &StoredCheckpoint::in_doubt);
    for (const auto& [checkpoint, of_table, in_doubt] : all) {
      if (of_table && checkpoint.base < known->base) {
        known->predates_edit = true;
        before_edits_.emplace_back(checkpoint, known);
      }
      if (checkpoint.base < known->base) continue;
      known->checkpoints.push_back(checkpoint);
      known->settled += in_doubt ? 0 : 1;
      // The positions of other sources have other notes.
      if (checkpoint.hash != 0) by_start_.emplace(checkpoint.legacy ? kAnyStart : checkpoint.start, known);
    }
  }
}

std::string KnownFiles::name_of(const Input& input) const {
  if (!settings_.sink.job_name.empty()) return input.name;
  return input.redirected.empty() ? full_path(input.path) : input.redirected;
}

KnownFile* KnownFiles::latest(const std::string& name, uint64_t generation) {
  for (auto it = std::make_reverse_iterator(by_name_.lower_bound({name, generation}));
       it != by_name_.rend() && it->first.first == name; ++it) {
    if (!it->second->checkpoints.empty()) return it->second;
  }
  return nullptr;
}

std::vector<KnownFile*> KnownFiles::held(const std::string& name) const {
  std::vector<KnownFile*> found;
  for (KnownFile* known : were_held_) {
    if (known->is_held() && name.starts_with(known->name) && are_related(known->name, name)) found.push_back(known);
  }
  return found;
}

std::optional<std::string> KnownFiles::likely_partition(const std::string& name) {
  const KnownFile* last = latest(name);
  const KnownFile& known = last != nullptr ? *last : entry(name);
  return known.was_met() ? std::nullopt : std::optional(known.partition);
}

KnownFile& KnownFiles::add_new(const std::string& name) {
  const KnownFile* last = latest(name);
  for (uint64_t generation = last != nullptr ? last->generation + 1 : 1;; ++generation) {
    KnownFile& known = entry(generation == 1 ? name : fmt::format("{}#{}", name, generation));
    if (known.checkpoints.empty() && !known.was_met()) return known;
  }
}

std::vector<KnownFiles::Match> KnownFiles::matches(const std::vector<KnownFile*>& candidates, InputFile& file,
                                                   const formats::FramerOptions& framing) {
  std::vector<FileCheckpoint> checkpoints;
  for (const KnownFile* known : candidates) {
    checkpoints.insert(checkpoints.end(), known->checkpoints.begin(), known->checkpoints.end());
  }
  const std::vector<Fit> all_fits = compare(file, framing, checkpoints);
  std::vector<Match> found;
  std::span<const Fit> rest = all_fits;
  for (KnownFile* known : candidates) {
    const auto fits = rest.first(known->checkpoints.size());
    rest = rest.subspan(fits.size());
    if (!std::ranges::all_of(fits.first(known->settled), holds) || std::ranges::none_of(fits, holds)) continue;
    found.push_back({known, std::ranges::min(fits), std::ranges::all_of(fits, holds)});
  }
  std::ranges::sort(found, std::greater{}, [](const Match& each) {
    return std::tuple(each.known->furthest().end, !each.known->was_met(), each.known->generation);
  });
  return found;
}

std::optional<KnownFiles::Match> KnownFiles::match(KnownFile& known, InputFile& file,
                                                   const formats::FramerOptions& framing) {
  const FileStatus status = file.status();
  if (last_.known != &known || last_.status != status) {
    const auto found = matches({&known}, file, framing);
    last_ = {&known, status, found.empty() ? std::nullopt : std::optional(found.front())};
  }
  return last_.match;
}

bool KnownFiles::is_in(KnownFile& known, InputFile& file, const formats::FramerOptions& framing) {
  return match(known, file, framing).has_value();
}

std::vector<KnownFile*> KnownFiles::candidates_for(InputFile& file, const formats::FramerOptions& framing) {
  if (by_start_.empty()) return {};
  std::set<KnownFile*> candidates;
  const uint64_t first = FileCheckpoint::after(file, framing, 1).start;
  for (const uint64_t start : {first, FileCheckpoint::after(file, framing, 2).start, kAnyStart}) {
    for (auto it = by_start_.lower_bound({start, nullptr}); it != by_start_.end() && it->first == start; ++it) {
      const KnownFile& known = *it->second;
      // Files that one run is given side by side are different files, whatever they hold.
      const bool is_given_too = known.positions.empty() && !settings_.source.follow;
      if (is_given_too && !are_related(known.path, file.label())) continue;
      if (!name_other_targets(known.name, file.label())) candidates.insert(it->second);
    }
  }
  return {candidates.begin(), candidates.end()};
}

KnownFile* KnownFiles::unfinished_in(InputFile& file, const formats::FramerOptions& framing) {
  std::vector<KnownFile*> candidates = candidates_for(file, framing);
  std::erase_if(candidates, [](const KnownFile* known) { return known->was_met() || known->is_complete(); });
  const std::vector<Match> found = matches(candidates, file, framing);
  return found.empty() ? nullptr : found.front().known;
}

bool KnownFiles::is_elsewhere(KnownFile& known, const std::string& path, const InputFile& file,
                              const formats::FramerOptions& framing) {
  const auto status = status_of(path);
  if (!status || !status->regular || status->identity == file.status().identity) return false;
  const auto other = InputFile::open(path, waiter_);
  return other && !matches({&known}, *other, framing).empty();
}

std::optional<std::string> KnownFiles::home_of(KnownFile& known, const InputFile& file,
                                               const formats::FramerOptions& framing) {
  std::string path = known.was_met() ? known.path : known.name;
  if (!known.was_met() && !settings_.sink.job_name.empty()) {
    const auto listed = std::ranges::find(listed_, known.name, &Input::name);
    const std::filesystem::path sibling = std::filesystem::path(file.label()).replace_filename(known.name);
    path = listed != listed_.end() ? listed->path : sibling.native();
  }
  return is_elsewhere(known, path, file, framing) ? std::optional(path) : std::nullopt;
}

// A file that holds a known file's records is usually that file, renamed or packed. But a few short records can also
// be the start of another file.
bool KnownFiles::is_same_file(const Match& found, const std::string& name, InputFile& file,
                              const formats::FramerOptions& framing, bool is_newest, Recognition& doubted) {
  KnownFile& known = *found.known;
  const bool follows = settings_.source.follow;
  const bool telling = known.furthest().is_telling();
  const auto doubt = [&](const std::string& original, const std::string& remedy) {
    doubted.original = &known;
    doubted.doubt = fmt::format(
        "{} {} the same rows as {}. If it is a copy, take it out of the inputs. If its rows are to "
        "be stored again, {}",
        printable(file.label()), found.fit == Fit::kWhole ? "has" : "starts with", original, remedy);
  };

  if (known.was_met() && !known.in_use) {
    if (known.identity == file.status().identity) return true;
    if (unpacked_path(known.path) == unpacked_path(file.label()) && known.path != file.label()) return true;
    if (are_related(known.path, file.label())) return telling || !is_newest;
    // Each rotation gives a copy another name.
    const auto is_its_origin = [&](std::string_view origin) { return are_related(origin, known.path); };
    if (!is_newest && found.fit == Fit::kWhole && std::ranges::any_of(possible_origins(file.label()), is_its_origin))
      return true;
  } else if (!known.in_use && known.name == name) {
    if (!is_newest) return true;
    if (!telling && (known.is_closed() || found.fit != Fit::kWhole)) return false;
    // Its rows have been overwritten by those of the later files, and may be meant to come back.
    if (known.is_closed() || (!is_exactly_once(settings_) && known.tables.empty())) return true;
    doubt("an earlier file of its name",
          fmt::format("run 'starsink reset {} --partition {}'", printable(settings_.file), printable(known.partition)));
    return false;
  }

  const auto home = home_of(known, file, framing);
  if (!home) return !known.in_use && (telling || !known.was_met());
  const auto is_home = [&](const Input& input) { return full_path(input.path) == full_path(*home); };
  if (!known.was_met()) {
    if (are_related(full_path(*home), full_path(file.label()))) return telling || found.fit == Fit::kWhole;
    // A load that stopped at a bad line goes on in a mended copy.
    if (known.was_cut_off() && !follows && std::ranges::none_of(listed_, is_home)) return true;
  }
  const bool keeps_repeats = is_exactly_once(settings_) || !known.tables.empty();
  if (keeps_repeats && (telling || (found.fit == Fit::kWhole && !follows))) {
    doubt(fmt::format("{}, which was loaded before", printable(*home)),
          "load it once under another pipeline.name, and take it out then");
  }
  return false;
}

bool KnownFiles::includes_last_loaded(const std::vector<Match>& found, const InputFile& file) {
  for (auto input = listed_.rbegin(); input != listed_.rend(); ++input) {
    const KnownFile* loaded = input->path == file.label() ? nullptr : latest(name_of(*input));
    if (loaded != nullptr) return std::ranges::find(found, loaded, &Match::known) != found.end();
  }
  return true;
}

bool KnownFiles::precedes_loaded(const InputFile& file, const formats::FramerOptions& framing) {
  return std::any_of(std::ranges::find(listed_, file.label(), &Input::path), listed_.end(), [&](const Input& later) {
    KnownFile* loaded = name_other_targets(file.label(), later.path) ? nullptr : latest(name_of(later));
    return loaded != nullptr && is_elsewhere(*loaded, later.path, file, framing);
  });
}

bool KnownFiles::take_if_shifted(KnownFile& known, InputFile& file, const formats::FramerOptions& framing) {
  const FileCheckpoint& stored = known.furthest();
  if (!known.has_one_position || stored.is_past_end() || stored.fragment_end != 0) return false;
  const std::optional<uint64_t> end = end_of_records(file, framing, stored);
  if (!end) return false;
  take(known, file, /*edited=*/true);
  known.read_through = *end;
  return true;
}

KnownFiles::Recognition KnownFiles::recognise(const std::string& name, InputFile& file,
                                              const formats::FramerOptions& framing, bool is_newest, Repeats repeats) {
  // The index has not followed what release 1.0.0 fed back, and cannot know the fate of a forgotten label.
  const auto leaves_out = [&](const KnownFile& known) {
    return repeats == Repeats::kLeftOut && !known.furthest().legacy && known.settled == known.checkpoints.size();
  };
  // Each export of one name replaces the rows of the one before, but must not replace those of a later input.
  const auto is_next_export = [&] {
    return repeats == Repeats::kUndoneByKeys && is_newest && !precedes_loaded(file, framing);
  };
  KnownFile* own = latest(name);
  if (own != nullptr && (own->was_met() || own->is_closed())) own = nullptr;
  if (const auto found = own != nullptr ? match(*own, file, framing) : std::nullopt) {
    return take(*own, file, !found->exact);
  }
  std::vector<KnownFile*> candidates = candidates_for(file, framing);
  std::erase(candidates, own);
  Recognition as_new;
  const std::vector<Match> all_found = matches(candidates, file, framing);
  for (const Match& found : all_found) {
    if (is_same_file(found, name, file, framing, is_newest, as_new)) return take(*found.known, file, !found.exact);
    if (as_new.original == found.known && leaves_out(*found.known)) as_new = {};
    if (as_new.original == nullptr || !is_exactly_once(settings_)) continue;
    // An export may have the same rows as the one before it. A copy of an older one would bring back older values.
    const bool is_current = found.known->name == name
                                ? is_next_export()
                                : repeats == Repeats::kUndoneByKeys && includes_last_loaded(all_found, file);
    if (!is_current) throw Error(ErrorKind::kBadData, as_new.doubt);
    as_new = {};
  }
  // The line that has parked a table may have been mended in a copy that was rotated meanwhile.
  for (KnownFile* known : is_newest ? std::vector<KnownFile*>() : held(name)) {
    if (compare(file, framing, known->furthest(), Search::kThorough) != Fit::kOther)
      return take(*known, file, /*edited=*/true);
  }
  // The last records of a file may have been written between its copy and its truncation.
  for (KnownFile* known : is_newest ? std::vector<KnownFile*>() : candidates) {
    const bool is_its_copy = !known->in_use && !known->furthest().legacy && are_related(known->name, name);
    if (is_its_copy && compare(file, framing, known->furthest()) == Fit::kShorter) {
      return {.known = take(*known, file).known, .is_partial = true};
    }
  }
  if (own != nullptr) candidates.insert(candidates.begin(), own);
  for (KnownFile* known : candidates) {
    const auto fit = edit_of(*known, known == own, name, file, framing);
    if (!fit || leaves_out(*known)) continue;
    if (!is_exactly_once(settings_)) return take(*known, file, /*edited=*/true);
    if (take_if_shifted(*known, file, framing)) return {known};
    if (!is_next_export()) throw misfit(*known, file.label(), *fit);
  }
  for (const KnownFile* known : candidates) {
    std::string doubt =
        doubt_of_variant(*known, file, framing, repeats == Repeats::kUndoneByKeys || leaves_out(*known));
    if (doubt.empty()) continue;
    if (is_exactly_once(settings_)) throw Error(ErrorKind::kBadData, doubt);
    as_new = {.original = known, .doubt = std::move(doubt)};
  }
  if (as_new.original == nullptr && repeats != Repeats::kLeftOut) as_new = doubt_of_original(file, framing);
  as_new.known = take(add_new(name), file).known;
  return as_new;
}

KnownFiles::Recognition KnownFiles::doubt_of_original(InputFile& file, const formats::FramerOptions& framing) const {
  for (const auto& [checkpoint, known] : before_edits_) {
    if (name_other_targets(known->name, file.label())) continue;
    const Fit fit = compare(file, framing, checkpoint);
    if (fit != Fit::kWhole && !(holds(fit) && checkpoint.is_telling())) continue;
    return {
        .original = known,
        .doubt = fmt::format("{} has the rows that were loaded from {} before that changed. If it is a copy, take it "
                             "out of the inputs. If its rows are to be stored again, load it once under another "
                             "pipeline.name, and take it out then",
                             printable(file.label()), printable(known->name))};
  }
  return {};
}

std::string KnownFiles::doubt_of_variant(const KnownFile& known, InputFile& file, const formats::FramerOptions& framing,
                                         bool repeats_harmlessly) const {
  if (known.positions.empty()) return {};
  // A backup from before a line was mended has only the first of the records that are stored by now.
  if (names_backup(file.label(), known.name)) {
    return fmt::format(
        "{} is a backup of {}, which was loaded before, and starts with the same rows. Take it out of the inputs",
        printable(file.label()), printable(known.name));
  }
  FileCheckpoint last_row = known.furthest();
  auto& [first, last, lowest] = last_row.samples;
  if (repeats_harmlessly || settings_.source.follow || last_row.legacy || !last_row.is_telling() || first == last)
    return {};
  first = lowest = last;
  const Fit fit = compare(file, framing, last_row, Search::kThorough);
  if (holds(fit) || fit == Fit::kOther) return {};
  return fmt::format(
      "{} has the first and the last rows of {}, which was loaded before, but differs in between. If it replaces that "
      "file, take the old one out of the inputs, empty the keyless tables and run 'starsink reset {}'. If its rows are "
      "to be added, load it once under another pipeline.name, and take it out then",
      printable(file.label()), printable(known.name), printable(settings_.file));
}

std::optional<Fit> KnownFiles::edit_of(KnownFile& known, bool is_latest, const std::string& name, InputFile& file,
                                       const formats::FramerOptions& framing) {
  // An edited file keeps its name, unless it is a copy in which a bad line was mended.
  if (known.was_met() || known.is_closed() || (known.name != name && !known.was_cut_off())) return std::nullopt;
  if (!is_latest && known.furthest().legacy) return std::nullopt;
  const Fit fit = compare(file, framing, known.furthest(), is_latest ? Search::kThorough : Search::kQuick);
  // A file whose load did not end may have been written again in another form, with none of its records left.
  const bool is_edit =
      is_latest ? fit != Fit::kOther || !known.is_complete() : fit == Fit::kEdited || fit == Fit::kShorter;
  const auto has_it = [&](const Input& input) {
    return !name_other_targets(known.name, input.path) && is_elsewhere(known, input.path, file, framing);
  };
  return is_edit && std::ranges::none_of(listed_, has_it) ? std::optional(fit) : std::nullopt;
}

KnownFiles::Recognition KnownFiles::take(KnownFile& known, const InputFile& file, bool edited) {
  edited |= std::exchange(known.predates_edit, false);
  if (edited) {
    known.base = known.highest_offset;
    known.read_through = 0;
  }
  known.path = file.label();
  known.identity = file.status().identity;
  known.in_use = true;
  return {&known, edited};
}

void KnownFiles::put_back(KnownFile& known, const InputFile& file, const FileCheckpoint& reached) {
  known.in_use = false;
  known.identity = file.status().identity;
  last_ = {};
  if (reached.end == 0) return;
  known.checkpoints = {reached};
  known.lags = false;
  known.settled = 1;
  known.read_through = reached.end;
  known.highest_offset = std::max(known.highest_offset, reached.base + reached.end + 1);
  by_start_.emplace(reached.start, &known);
}

std::set<std::string> KnownFiles::unlisted() {
  std::set<FileIdentity> identities;
  std::set<const KnownFile*> awaited;
  for (const Input& input : listed_) {
    if (input.status) identities.insert(input.status->identity);
    if (!input.status || input.status->size == 0) awaited.insert(latest(name_of(input)));
  }
  // A restart returns to a rotated file with an open transaction, and then needs the positions of the later ones.
  std::set<std::string_view> names_left_open;
  for (const auto& [partition, known] : by_partition_) {
    if (const auto file = known.progress.lock(); file && file->rotated && file->claims != 0)
      names_left_open.insert(known.name);
  }
  std::set<std::string> partitions;
  for (const auto& [partition, known] : by_partition_) {
    if (names_left_open.contains(known.name)) continue;
    if (known.in_use || (known.was_met() ? identities.contains(known.identity) : awaited.contains(&known))) continue;
    // Another process may be reading a file that nobody has finished, and --input does not say that it is gone.
    if (!settings_.source.replaced_paths || known.is_complete()) partitions.insert(partition);
  }
  return partitions;
}

std::string_view KnownFiles::file_partition(std::string_view partition) const {
  while (!partition.empty() && !by_partition_.contains(partition)) {
    const size_t slash = partition.rfind('/');
    partition = partition.substr(0, slash == std::string_view::npos ? 0 : slash);
  }
  return partition;
}

Error KnownFiles::misfit(const KnownFile& known, const std::string& path, Fit fit) const {
  return {ErrorKind::kBadData,
          fmt::format(
              "{}: this file was {} after rows were loaded from it, or source.encoding has changed, so its "
              "stored position does not fit. Put the original back; or, to load it from its start, take its "
              "rows out of the keyless tables, which would get them twice, and run 'starsink reset {} --partition {}'",
              printable(path), fit == Fit::kShorter ? "cut short, edited or replaced" : "replaced or edited",
              printable(settings_.file), printable(known.partition))};
}

}  // namespace starsink::sources::file
