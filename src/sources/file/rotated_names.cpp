#include "sources/file/rotated_names.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "base/text.h"

namespace starsink::sources::file {
namespace {

/// A rotated copy, and the part of its name that rotation added, such as ".1" or "-20260131".
struct StampedCopy {
  Input input;
  std::string stamp;
  std::optional<int> counter;  ///< Unset if the stamp is a date.

  StampedCopy(Input copy, std::string_view added) : input(std::move(copy)), stamp(unpacked_path(added)) {
    std::string_view rest = std::string_view(stamp).substr(1);
    const std::string_view digits = take_digits(rest);
    if (digits.size() > 5 || (rest.size() > 1 && is_digit(rest[1]))) return;
    counter = parse_number<int>(digits);
    stamp.resize(1 + digits.size());
  }

  [[nodiscard]] bool is_packed() const { return unpacked_path(input.path) != input.path; }
  [[nodiscard]] int64_t modified() const { return input.status->modified_ns; }
  [[nodiscard]] bool starts_with_year() const { return !counter && stamp.find_first_not_of("0123456789", 1) > 4; }
};

bool starts_with_stamp(std::string_view text) {
  return text.size() > 1 && (text[0] == '.' || text[0] == '-') && is_digit(text[1]);
}

size_t extension_length(std::string_view path) { return std::filesystem::path(path).extension().native().size(); }

/// Most tools count up with a copy's age, but some give each new copy the next number. `copies` are sorted by counter.
bool counts_age(const std::vector<StampedCopy>& copies, const std::optional<FileStatus>& live, Naming naming) {
  const auto written_after_live = [&](const StampedCopy& copy) { return copy.modified() >= live->modified_ns; };
  // The files were copied here, so their times say nothing.
  if (live && live->size != 0 && std::ranges::all_of(copies, written_after_live)) return naming == Naming::kAtTheEnd;
  int votes = 0;
  for (size_t i = 1; i < copies.size(); ++i) {
    const StampedCopy& low = copies[i - 1];
    const StampedCopy& high = copies[i];
    if (low.stamp == high.stamp) continue;
    // Older copies are packed first, and packing may change a copy's time.
    if (low.is_packed() != high.is_packed()) {
      votes += high.is_packed() ? 1 : -1;
    } else if (low.modified() != high.modified()) {
      votes += high.modified() < low.modified() ? 1 : -1;
    }
  }
  return votes > 0 || (votes == 0 && naming == Naming::kAtTheEnd);
}

/// Of two copies with the same stamp, the unpacked one comes first.
void sort_oldest_first(std::vector<StampedCopy>& copies, const std::optional<FileStatus>& live, Naming naming) {
  const auto sort_by_counter = [&](int sign) {
    std::ranges::sort(copies, {}, [sign](const StampedCopy& copy) {
      return std::tuple(sign * copy.counter.value_or(0), std::string_view(copy.input.path));
    });
  };
  sort_by_counter(1);
  if (std::ranges::all_of(copies, [](const StampedCopy& copy) { return copy.counter.has_value(); })) {
    if (counts_age(copies, live, naming)) sort_by_counter(-1);
  } else if (std::ranges::all_of(copies, &StampedCopy::starts_with_year)) {
    std::ranges::stable_sort(copies, [](const StampedCopy& a, const StampedCopy& b) {
      return strverscmp(a.stamp.c_str(), b.stamp.c_str()) < 0;
    });
  } else {
    std::ranges::stable_sort(copies, {}, &StampedCopy::modified);
  }
}

std::vector<Input> list_copies(const std::string& path, Naming naming) {
  const size_t extension = naming == Naming::kAtTheEnd ? 0 : extension_length(path);
  if (naming == Naming::kBeforeExtension && extension == 0) return {};
  const std::string stem = path.substr(0, path.size() - extension);
  const std::string_view ending = std::string_view(path).substr(stem.size());
  std::vector<StampedCopy> copies;
  for (auto& match : glob_matches(glob_literal(stem) + "[.-][0-9]*")) {
    std::string_view added = unpacked_path(std::string_view(match).substr(stem.size()));
    const auto status = status_of(match);
    if (!added.ends_with(ending) || !status || !status->regular || status->size == 0) continue;
    added.remove_suffix(extension);
    if (starts_with_stamp(added)) copies.emplace_back(Input{.path = match, .status = status}, added);
  }
  sort_oldest_first(copies, status_of(path), naming);
  std::vector<Input> inputs;
  for (size_t i = 0; i < copies.size(); ++i) {
    if (i == 0 || copies[i].stamp != copies[i - 1].stamp) inputs.push_back(std::move(copies[i].input));
  }
  return inputs;
}

/// Finds the files of which a glob's matches are rotated copies.
class LiveFiles {
 public:
  struct Origin {
    std::string path;
    Naming naming;
    std::string_view added;
  };

  std::optional<Origin> origin_of(std::string_view copy) {
    const std::string_view name = unpacked_path(copy);
    const std::string_view extension = name.substr(name.size() - extension_length(name));
    for (const std::string_view origin : possible_origins(name)) {
      const std::string_view added = name.substr(origin.size());
      std::string path(origin);
      if (status(path)) return Origin{path, Naming::kAtTheEnd, added};
      if (added.size() > extension.size() && status(path += extension)) {
        return Origin{path, Naming::kBeforeExtension, added.substr(0, added.size() - extension.size())};
      }
    }
    return std::nullopt;
  }

  const std::optional<FileStatus>& status(const std::string& path) {
    const auto [entry, is_new] = statuses_.try_emplace(path);
    if (const auto found = is_new ? status_of(path) : std::nullopt; found && found->regular) entry->second = found;
    return entry->second;
  }

 private:
  std::map<std::string, std::optional<FileStatus>> statuses_;
};

}  // namespace

std::string_view unpacked_path(std::string_view path) {
  for (const std::string_view ending : {".gz", ".zst", ".zstd"}) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return path;
}

bool are_related(std::string_view a, std::string_view b) {
  a = unpacked_path(a);
  b = unpacked_path(b);
  if (a.size() > b.size()) std::swap(a, b);
  return a == b || (b.starts_with(a) && starts_with_stamp(b.substr(a.size())));
}

std::vector<std::string_view> possible_origins(std::string_view path) {
  std::vector<std::string_view> origins;
  for (size_t at = path.rfind('/') + 2; at < path.size(); ++at) {
    if (starts_with_stamp(path.substr(at))) origins.push_back(path.substr(0, at));
  }
  return origins;
}

std::vector<Input> rotated_copies(const std::string& path, Naming naming) {
  // A listing that a rename overtakes can miss a file, so it counts only if the next one agrees.
  constexpr int kMostListings = 20;
  const auto same = [](const Input& a, const Input& b) {
    return a.path == b.path && a.status->identity == b.status->identity;
  };
  std::vector<Input> copies = list_copies(path, naming);
  for (int listing = 1; listing < kMostListings; ++listing) {
    if (std::ranges::equal(std::exchange(copies, list_copies(path, naming)), copies, same)) break;
  }
  return copies;
}

void put_copies_first(std::vector<Input>& matches) {
  LiveFiles live_files;
  std::map<std::pair<std::string, Naming>, std::vector<StampedCopy>> families;
  std::map<std::string, size_t> places;  // A file and its copies take the place of the first among them.
  std::vector<std::pair<std::pair<size_t, size_t>, Input>> placed;
  for (size_t i = 0; i < matches.size(); ++i) {
    const auto origin = live_files.origin_of(matches[i].path);
    const size_t place = places.try_emplace(origin ? origin->path : matches[i].path, i).first->second;
    if (origin) {
      families[{origin->path, origin->naming}].emplace_back(matches[i], origin->added);
    } else {
      placed.push_back({{place, SIZE_MAX}, matches[i]});
    }
  }
  for (auto& [origin, copies] : families) {
    const auto& [path, naming] = origin;
    sort_oldest_first(copies, live_files.status(path), naming);
    for (StampedCopy& copy : copies) {
      if (naming == Naming::kAtTheEnd) copy.input.copy_of = path;
      placed.emplace_back(std::pair(places.at(path), placed.size()), std::move(copy.input));
    }
  }
  std::ranges::sort(placed, {}, [](const auto& entry) { return entry.first; });
  for (size_t i = 0; i < matches.size(); ++i) matches[i] = std::move(placed[i].second);
}

}  // namespace starsink::sources::file
