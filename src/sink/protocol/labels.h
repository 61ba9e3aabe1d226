#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// The label of a transaction that loads rows, written "PREFIX-WRITER-NUMBER". Other processes of the job build and
/// parse these labels to end a writer's open transactions, so the form must never change.
struct NumberedLabel {
  std::string writer;  ///< A `Session::random_id`.
  uint64_t number = 0;

  /// Returns nullopt for a label of another form, or with another prefix.
  static std::optional<NumberedLabel> parse(std::string_view label, const std::string& prefix);
  [[nodiscard]] std::string text(std::string_view prefix) const;
};

/// Issues numbered labels under a new writer id, so that no label is ever used twice.
class Labels {
 public:
  explicit Labels(Session& session);
  std::string next();

 private:
  const std::string& prefix_;
  NumberedLabel last_;
};

/// Returns a new label of the form "PREFIX-PURPOSE-ID", for a transaction that no other process needs to find.
std::string one_off_label(Session& session, std::string_view purpose);

}  // namespace starsink::sink
