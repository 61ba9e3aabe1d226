#pragma once

#include <map>
#include <optional>
#include <string>

#include "sources/file/rotation.h"
#include "sources/source.h"

namespace starsink::sources::file {

/// The marks of one pipeline. They tell what positions cannot: which file an input was at if only keyed tables got its
/// rows, if nothing has been committed yet, or if other jobs without a name have moved the positions on.
class Bookmarks {
 public:
  explicit Bookmarks(SourceContext& context);

  /// Whether inputs get bookmarks. A one-off load leaves none.
  [[nodiscard]] bool marks_inputs() const { return marks_inputs_; }
  /// The file that had the input's name when it was last read. If its checkpoint is closed, the next file is due.
  std::optional<FileMark> of_input(const std::string& name);
  /// All rows up to the mark must be visible.
  void mark_input(const std::string& name, const FileMark& mark);
  /// Marks the input once `finish` has made all rows visible.
  void mark_input_at_finish(const std::string& name, const FileMark& mark) { at_finish_[name] = mark; }

  /// The text of the partition's LogHistory, which may be empty.
  std::string history(const std::string& partition);
  void set_history(const std::string& partition, std::string text);

  /// Waits until the rows that have been written are visible. Returns false if a parked table lacks some.
  [[nodiscard]] bool flush_rows();
  /// Stores what has been set, here and by the change sinks, without waiting for the next commit.
  void save();
  /// Call when the inputs have ended, or the run is stopped.
  void finish();

 private:
  Marks& marks();
  void set(const std::string& key, const Position& value, MarkStorage storage);

  SourceContext& context_;
  const std::string partition_;
  const bool marks_inputs_;
  std::optional<Marks> marks_;
  std::map<std::string, FileMark> at_finish_;
};

}  // namespace starsink::sources::file
