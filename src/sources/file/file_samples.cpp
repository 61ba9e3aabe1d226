#include "sources/file/file_samples.h"

#include <algorithm>
#include <ranges>

#include "starsink/error.h"

namespace starsink::sources::file {
namespace {

/// How much text one preview reads, over all files.
constexpr uint64_t kSampleBytes = uint64_t{256} << 20;

/// Visits the records that an input has now, up to `budget` bytes of text. Returns how many bytes it has visited.
uint64_t scan_input(InputFile& file, const formats::FramerOptions& framing, bool grows, uint64_t budget,
                    const formats::RecordVisit& visit) {
  formats::Framer framer(framing);
  std::vector<char> buffer(size_t{64} << 10);
  uint64_t visited = 0;
  try {
    for (uint64_t offset = 0;;) {
      const std::string_view bytes = file.peek(offset, buffer);
      offset += bytes.size();
      framer.feed(bytes);
      if (bytes.empty() && (file.is_pipe() ? file.pipe_ends_at(offset) : !grows)) framer.finish();
      while (const auto record = framer.next()) {
        visited = record->end;
        if ((!record->omitted_hash && !visit(*record)) || visited >= budget) return visited;
      }
      if (bytes.empty()) break;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadData) throw;  // The run reports damage when it gets there.
  }
  return visited;
}

}  // namespace

void FileSamples::offer(formats::RecordPreview& preview, const std::weak_ptr<InputFile>& current,
                        const formats::FramerOptions& framing) {
  const auto scan = [this, current, framing](const formats::RecordVisit& visit) {
    // The decoder ends this scan once it knows enough, which may take the whole file.
    if (const auto file = current.lock()) scan_input(*file, framing, settings_.source.follow, UINT64_MAX, visit);
  };
  preview.offer(scan, [this, current, framing](const formats::RecordPreview::ShowInput& show_input) {
    constexpr size_t kMostRemembered = 100'000;
    const auto file = current.lock();
    if (!file) return;
    if (shown_sizes_.size() > kMostRemembered) shown_sizes_.clear();
    FileStatus status = file->status();
    if (file->is_pipe()) status.size = file->peekable_bytes();
    if (!is_unshown(status)) return;
    const uint64_t left = show(*file, framing, {}, kSampleBytes, show_input);
    shown_sizes_[status.identity] = file->is_pipe() ? file->peekable_bytes() : status.size;
    show_later(*file, left, show_input);
  });
}

uint64_t FileSamples::show(InputFile& file, const formats::FramerOptions& framing, const std::string& table,
                           uint64_t budget, const formats::RecordPreview::ShowInput& show_input) const {
  uint64_t used = 0;
  const auto scan = [&](const formats::RecordVisit& visit) {
    used = std::max(used, scan_input(file, framing, settings_.source.follow, budget, visit));
  };
  show_input(scan, table);
  return budget - std::min(budget, used);
}

void FileSamples::show_later(const InputFile& current, uint64_t budget,
                             const formats::RecordPreview::ShowInput& show_input) {
  const formats::FramerOptions framing = formats::framer_options(settings_);
  const auto listed = std::ranges::find(inputs_, current.label(), &Input::path);
  for (const Input& input : std::ranges::subrange(listed, inputs_.end())) {
    if (budget == 0) return;
    if (!input.status || input.is_pipe() || !is_unshown(*input.status)) continue;
    std::unique_ptr<InputFile> file;
    try {
      file = InputFile::open(input.path, waiter_);
    } catch (const Error&) {
      continue;  // The run reports it when it gets there.
    }
    if (!file || file->holds_dead_letters()) continue;
    budget = show(*file, framing, table_named_by(input, settings_), budget, show_input);
    if (budget > 0) shown_sizes_[input.status->identity] = input.status->size;
  }
}

bool FileSamples::is_unshown(const FileStatus& status) const {
  const auto shown = shown_sizes_.find(status.identity);
  return shown == shown_sizes_.end() || status.size > 2 * shown->second;
}

}  // namespace starsink::sources::file
