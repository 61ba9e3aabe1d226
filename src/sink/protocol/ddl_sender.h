#pragma once

#include <optional>
#include <string>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// A statement got no reply and may yet run, so no more rows may be loaded.
struct DdlInDoubt : Error {
  using Error::Error;
};

/// The server has answered that it will not carry out a statement, for another reason than a missing privilege.
struct DdlRefused : Error {
  explicit DdlRefused(const std::string& message, bool for_names = false)
      : Error(ErrorKind::kConfig, message), blames_names(for_names) {}
  bool blames_names;  ///< It refuses a name, or the number of columns.
};

/// Sends a DDL statement once. The server goes on with a statement whose client has gone, so a TRUNCATE or a DROP that
/// got no reply could still land after later rows, and wipe them. This function therefore returns only when the
/// statement can have no further effect. It throws DdlInDoubt if it cannot make sure of that.
///
/// If another connection, such as that of a killed run, is running the same statement, the function sends nothing. It
/// waits for that statement to end, and returns nullopt.
Task<std::optional<transport::SqlReply>> send_ddl(Session& session, std::string statement);

}  // namespace starsink::sink
