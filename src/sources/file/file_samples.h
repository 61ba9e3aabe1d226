#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/preview.h"
#include "sources/file/inputs.h"

namespace starsink::sources::file {

/// Reads ahead in the inputs of a run, for the types of new columns and the style of a CSV file.
class FileSamples {
 public:
  /// `inputs` are those of the run, of which later ones may have rows for the same table.
  FileSamples(const config::Settings& settings, Waiter& waiter, const std::vector<Input>& inputs)
      : settings_(settings), waiter_(waiter), inputs_(inputs) {}

  /// Makes the file the preview's current input.
  void offer(formats::RecordPreview& preview, const std::weak_ptr<InputFile>& current,
             const formats::FramerOptions& framing);

 private:
  /// Shows the file, and returns how much of `budget` is left.
  uint64_t show(InputFile& file, const formats::FramerOptions& framing, const std::string& table, uint64_t budget,
                const formats::RecordPreview::ShowInput& show_input) const;
  /// Shows the inputs that are listed after the file.
  void show_later(const InputFile& current, uint64_t budget, const formats::RecordPreview::ShowInput& show_input);
  /// Whether the file is new to the previews, or has doubled in size since they showed it.
  [[nodiscard]] bool is_unshown(const FileStatus& status) const;

  const config::Settings& settings_;
  Waiter& waiter_;
  const std::vector<Input>& inputs_;
  std::map<FileIdentity, uint64_t> shown_sizes_;
};

}  // namespace starsink::sources::file
