#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "starsink/export.h"

namespace starsink {

/// What went wrong, grouped by remedy. Each value is the matching exit code of sysexits.h.
enum class ErrorKind {
  kUsage = 64,        ///< The program called the library incorrectly; fix the program.
  kBadData = 65,      ///< The same rows would fail again; fix the input.
  kUnavailable = 69,  ///< The server stayed unreachable, a timeout expired, or the sink was cancelled.
  kInternal = 70,     ///< A hook, a callback or starsink itself threw an exception that is not an `Error`.
  kExhausted = 71,    ///< The process ran out of memory, threads or file descriptors.
  kIo = 74,           ///< An operation on a local file failed, such as writing a spill file to a full disk.
  kTakenOver = 75,    ///< Another writer has taken over the partition or the job.
  kDenied = 77,       ///< The server refused the credentials, or the account lacks a privilege.
  kConfig = 78,       ///< The settings are wrong, or this server or table does not support them.
};

/// The only exception that starsink throws, apart from std::bad_alloc. The message names the place, the cause and the
/// remedy. Copying an Error never throws.
class STARSINK_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message)
      : std::runtime_error(message), kind_(kind), message_(std::make_shared<const std::string>(message)) {}

  /// Makes an error for which `may_have_committed` is true. `label` is empty if it is not known.
  static Error in_doubt(ErrorKind kind, const std::string& message, std::string label = {}) {
    Error error(kind, message);
    error.label_ = std::make_shared<const std::string>(std::move(label));
    return error;
  }

  [[nodiscard]] const char* what() const noexcept override { return message_ ? message_->c_str() : ""; }
  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] int exit_code() const noexcept { return static_cast<int>(kind_); }

  /// Whether StarRocks may hold, or may yet store, rows that the program has not been told are stored. If so, sending
  /// them again may store rows twice. A flush that returns reports all earlier source transactions as stored, and a
  /// completion reports its own and its writer's earlier ones. It is true, whatever the kind, in these cases:
  /// - A commit was sent, and the sink could not learn its outcome.
  /// - Some of the rows were committed before the failure, in the background, by another subtask, or to
  ///   another table in per-table mode.
  /// - A flush timed out, and the sink is still trying to commit the rows.
  [[nodiscard]] bool may_have_committed() const noexcept { return label_ != nullptr; }
  /// The label of a StarRocks transaction that may hold those rows; `get_load_state` tells its outcome. It is empty if
  /// `may_have_committed` is false, and while the sink is still running, as after a flush that timed out.
  [[nodiscard]] std::string_view label() const noexcept { return label_ ? *label_ : std::string_view(); }

  /// The table at fault, as "database.table". It is empty if the error concerns no single table, or does not say.
  [[nodiscard]] std::string_view table() const noexcept { return table_ ? *table_ : std::string_view(); }
  void set_table(std::string_view table) { table_ = std::make_shared<const std::string>(table); }

 private:
  ErrorKind kind_;
  // The texts are shared, so that a copy allocates nothing. The base class shares its message too, but with a count
  // that ThreadSanitizer cannot see, so reading that message would look like a race with a copy on another thread.
  std::shared_ptr<const std::string> message_;
  std::shared_ptr<const std::string> label_;
  std::shared_ptr<const std::string> table_;
};

}  // namespace starsink
