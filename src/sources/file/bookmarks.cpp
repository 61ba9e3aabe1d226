#include "sources/file/bookmarks.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "formats/format.h"
#include "sources/connector.h"

namespace starsink::sources::file {
namespace {

bool wants_bookmarks(const config::Settings& settings) {
  if (settings.source.follow) return true;
  const formats::Format& format = formats::format_of(settings);
  // Exactly-once has a position in each file.
  if (is_exactly_once(settings)) return format.log_positions != nullptr;
  return !settings.sink.job_name.empty() ||
         format.make_decoder(formats::decoder_options(settings))->traits().from_database;
}

}  // namespace

Bookmarks::Bookmarks(SourceContext& context)
    : context_(context),
      partition_(bookmark_partition(context.settings())),
      marks_inputs_(wants_bookmarks(context.settings())) {}

Marks& Bookmarks::marks() {
  if (!marks_) marks_ = context_.writer(0).read_marks(partition_);
  return *marks_;
}

void Bookmarks::set(const std::string& key, const Position& value, MarkStorage storage) {
  if (std::exchange(marks()[key], value) != value) context_.writer(0).set_mark(partition_, key, value, storage);
}

// The note is the checkpoint's, a space, and the file's time.
std::optional<FileMark> Bookmarks::of_input(const std::string& name) {
  if (!marks_inputs_) return std::nullopt;
  const auto found = marks().find("input " + name);
  if (found == marks().end()) return std::nullopt;
  const std::string& note = found->second.note;
  return FileMark{.modified_ns = parse_number<int64_t>(note.substr(note.rfind(' ') + 1)).value_or(0),
                  .checkpoint = FileCheckpoint::of(found->second)};
}

void Bookmarks::mark_input(const std::string& name, const FileMark& mark) {
  Position value = mark.checkpoint.position();
  value.note += fmt::format(" {}", mark.modified_ns);
  const config::Settings& settings = context_.settings();
  const bool is_one_off = settings.sink.job_name.empty() && settings.source.replaced_paths && !settings.source.follow;
  set("input " + name, value, is_one_off ? MarkStorage::kIfTableExists : MarkStorage::kIfAllowed);
}

std::string Bookmarks::history(const std::string& partition) { return marks()["history of " + partition].note; }

void Bookmarks::set_history(const std::string& partition, std::string text) {
  set("history of " + partition, Position{0, std::move(text)}, MarkStorage::kIfTableExists);
}

bool Bookmarks::flush_rows() {
  for (size_t subtask = 0; subtask < context_.parallelism(); ++subtask) context_.writer(subtask).flush();
  return context_.writer(0).parked_count() == 0;
}

void Bookmarks::save() {
  for (size_t subtask = 0; subtask < context_.parallelism(); ++subtask) context_.writer(subtask).save_marks();
}

void Bookmarks::finish() {
  if (!flush_rows()) at_finish_.clear();
  for (const auto& [name, mark] : std::exchange(at_finish_, {})) mark_input(name, mark);
  save();
}

}  // namespace starsink::sources::file
