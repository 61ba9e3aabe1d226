#include "sources/file/log_parts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::sources::file {

LogParts::LogParts(const config::Settings& settings, const LogStream& stream, Bookmarks& bookmarks)
    : settings_(settings), stream_(stream), bookmarks_(bookmarks) {
  add(stream);
  for (const LogStream& late : stream.late_parts) add(late);
}

LogProgress& LogParts::add(const LogStream& stream) {
  // With no position left, the log is being loaded anew.
  const bool goes_on = stream_.furthest != 0 || !stream_.late_parts.empty();
  const std::string history = goes_on ? bookmarks_.history(stream.partition) : "";
  return parts_.try_emplace(stream.range, settings_, stream, history).first->second;
}

LogProgress& LogParts::part_for(uint64_t position) {
  LogProgress* narrowest = &main();
  for (auto& [range, part] : parts_) {
    const LogRange& best = narrowest->range();
    if (range.contains(position) && range.to - range.from < best.to - best.from) narrowest = &part;
  }
  const auto gap = narrowest->gap_around(position);
  return gap ? add(stream_.late_part({std::max(gap->from, narrowest->range().from), gap->to})) : *narrowest;
}

void LogParts::begin_file() {
  for (auto& entry : parts_) entry.second.begin_file();
}

void LogParts::admit(LogProgress& part, const Shape& shape, bool truncates, ChangeSink& sink) {
  part.use_tables(shape, sink);
  const uint64_t position = part.lowest_position();
  LogProgress& whole = main();
  if (&part != &whole && sink.has_target(shape) && !part.has_position_in(shape, sink, position)) {
    const uint64_t next = part.range().to;
    const bool depends_on_order =
        whole.changed_since(shape.table.id, next, /*truncated=*/true) ||
        ((truncates || sink.has_keyed_target(shape)) && whole.changed_since(shape.table.id, next, /*truncated=*/false));
    const bool later_come_again = !is_exactly_once(settings_) && whole.highest() < next &&
                                  stream_.last_input_start >= next && !whole.has_position_in(shape, sink, next);
    if (depends_on_order && !later_come_again) {
      throw FatalDataError(fmt::format(
          "the transaction at {0} has not been loaded, but later changes to {1} have, and it would undo them. To load "
          "all in order, empty the target tables, run 'starsink reset {2}', and give the run all the files. If it is "
          "another database's, or the order does not matter, load this file under another pipeline.name and take it "
          "out of the inputs",
          formats::format_of(settings_).log_positions->text(position), printable(shape.table.id),
          printable(settings_.file)));
    }
  }
  whole.note_change(shape.table.id, position, truncates);
}

void LogParts::save_histories() {
  for (auto& entry : parts_) {
    if (auto text = entry.second.changed_history()) bookmarks_.set_history(entry.second.partition(), *std::move(text));
  }
}

}  // namespace starsink::sources::file
