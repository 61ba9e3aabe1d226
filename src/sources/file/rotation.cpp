#include "sources/file/rotation.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "sources/file/rotated_names.h"
#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

/// Whether the copy was made of the live file, which still has the same bytes.
bool awaits_truncation(InputFile& copy, InputFile& live) {
  // A file that was renamed is older than its successor. Some file systems keep no birth times.
  const int64_t born = copy.status().identity.born_ns;
  return (born == 0 || born > live.status().identity.born_ns) && copy.is_prefix_of(live);
}

}  // namespace

std::shared_ptr<InputFile> Rotation::open_live() const {
  const auto named = status_of(path_);
  if (!named || (named->regular && named->size == 0)) return nullptr;
  std::shared_ptr<InputFile> live = InputFile::open(path_, waiter_);
  return live && (live->is_pipe() || live->pin_start()) ? live : nullptr;
}

std::shared_ptr<InputFile> Rotation::open_listed(const Input& listed) const {
  std::shared_ptr<InputFile> file = InputFile::open(listed.path, waiter_);
  return file && file->status().identity == listed.status->identity ? file : nullptr;
}

std::optional<Rotation::Copy> Rotation::find_among(const std::vector<Input>& files,
                                                   const FileCheckpoint& checkpoint) const {
  std::vector<const Input*> likeliest_first;
  for (auto it = files.rbegin(); it != files.rend(); ++it) likeliest_first.push_back(&*it);
  std::ranges::stable_sort(likeliest_first, {},
                           [&](const Input* input) { return !checkpoint.has_inode(input->status->identity); });
  std::optional<Copy> shorter;
  for (const Input* input : likeliest_first) {
    auto file = open_listed(*input);
    const Fit fit = file ? compare(*file, framing_, checkpoint) : Fit::kOther;
    if (holds(fit)) return Copy{std::move(file), fit};
    if (fit == Fit::kShorter && !checkpoint.legacy && !shorter) shorter = Copy{std::move(file), fit};
  }
  return shorter;
}

std::optional<Rotation::Copy> Rotation::find_copy(const FileCheckpoint& checkpoint) const {
  if (auto copy = find_among(rotated_copies(path_), checkpoint)) return copy;
  auto copy = find_among(rotated_copies(path_, Naming::kBeforeExtension), checkpoint);
  return copy && holds(copy->fit) ? copy : std::nullopt;
}

std::optional<Rotation::Copy> Rotation::find_sibling(const FileCheckpoint& checkpoint) const {
  const std::string directory = path_.substr(0, path_.rfind('/') + 1);
  for (const std::string& path : glob_matches(glob_literal(directory) + "*")) {
    const Input sibling{.path = path, .status = status_of(path)};
    if (path == path_ || !sibling.status || !sibling.status->regular) continue;
    try {
      if (auto copy = find_among({sibling}, checkpoint); copy && holds(copy->fit)) return copy;
    } catch (const Error&) {
      // A file that cannot be read, or that is not text, has nothing to do with the input.
    }
  }
  return std::nullopt;
}

std::optional<std::vector<Input>> Rotation::copies_after(const FileMark& previous, bool by_content) const {
  for (const Naming naming : {Naming::kAtTheEnd, Naming::kBeforeExtension}) {
    std::vector<Input> copies = rotated_copies(path_, naming);
    const auto identity_of = [](const Input& copy) { return copy.status->identity; };
    auto found = std::ranges::find(copies, previous.identity, identity_of);
    if (found == copies.end() && by_content && previous.checkpoint.end != 0) {
      const auto copy = find_among(copies, previous.checkpoint);
      if (copy) found = std::ranges::find(copies, copy->file->status().identity, identity_of);
    }
    if (found != copies.end()) return std::vector(found + 1, copies.end());
  }
  return std::nullopt;
}

Rotation::Successor Rotation::successor(const FileMark& previous,
                                        const std::function<bool(const FileIdentity&)>& taken) const {
  // The live file is opened before the copies are listed, so that a rotation in between cannot hide a file.
  const auto live = open_live();
  if (live && live->status().identity == previous.identity) return {};
  auto copies = copies_after(previous, /*by_content=*/live != nullptr);
  const bool in_order = copies.has_value();
  if (!in_order) {
    if (!live) return {};
    copies = rotated_copies(path_);
    std::erase_if(*copies, [&](const Input& copy) { return copy.status->modified_ns <= previous.modified_ns; });
  }
  for (const Input& copy : *copies) {
    if (live && copy.status->identity == live->status().identity) break;
    if (taken(copy.status->identity)) continue;
    auto file = open_listed(copy);
    if (!file) return {};  // It is being rotated again, which ends the caller's wait at once.
    if (&copy != &copies->back() || !live || !awaits_truncation(*file, *live)) return {std::move(file), in_order};
  }
  if (!live || taken(live->status().identity)) return {};
  return {live, in_order};
}

}  // namespace starsink::sources::file
