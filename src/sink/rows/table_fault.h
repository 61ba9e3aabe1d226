#pragma once

#include <string>
#include <utility>

#include "base/exceptions.h"
#include "starsink/error.h"

namespace starsink::sink {

/// Rows cannot be stored because of their table, while other tables may be fine. It is thrown only while none of the
/// rows at hand has been committed, and the subtask can go on without them.
struct TableFault : Error {
  TableFault(const Error& error, std::string name) : Error(error), table(std::move(name)) {}
  std::string table;  ///< Without the database. It is empty if the server has not said which of a commit's tables.
};

/// Only several source transactions together show this fault. The search for the one that a TableFault concerns would
/// part them, and store them all.
struct BatchFault : Error {
  using Error::Error;
};

/// Whether an error from work on one table may be blamed on that table.
inline bool may_blame_table(const Error& error) {
  return (error.kind() == ErrorKind::kConfig || error.kind() == ErrorKind::kDenied) &&
         dynamic_cast<const CallbackError*>(&error) == nullptr && dynamic_cast<const BatchFault*>(&error) == nullptr;
}

/// Rethrows `error`, which is being handled, as a fault of the table if it may be one.
[[noreturn]] inline void rethrow_blaming(const std::string& table, const Error& error) {
  if (may_blame_table(error)) throw TableFault(error, table);
  throw;
}

}  // namespace starsink::sink
