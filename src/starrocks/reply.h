#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "starsink/error.h"
#include "transport/io.h"

namespace starsink::starrocks {

/// The result of a Stream Load call. The server has several reply formats, and all are read into this one. `status`,
/// `state` and `error_url` are cut and escaped, so that messages can quote them.
struct LoadReply {
  transport::Reach reach = transport::Reach::kAnswered;
  std::string url;      ///< The URL that answered, or the target of a redirect that was not followed.
  std::string status;   ///< Empty unless a reply from StarRocks itself arrived.
  std::string message;  ///< The server's message, or the reason why there is no reply.
  std::string state;    ///< The label's state, from `get_load_state`.
  std::string error_url;
  std::optional<uint64_t> load_bytes;
  uint64_t live_back_ends = 0;  ///< From an FE's health check.
  bool redirected = false;
  transport::Duration waited{};  ///< How long the request to the last node took.

  static LoadReply parse(const transport::HttpReply& http, std::string url);

  [[nodiscard]] bool answered() const { return !status.empty(); }
  [[nodiscard]] bool ok() const { return status == "OK"; }
  [[nodiscard]] bool may_have_arrived() const { return reach <= transport::Reach::kUnanswered; }
  [[nodiscard]] bool says(std::string_view words) const;
};

enum class Cause {
  // A retry may succeed.
  kNetwork,
  kUnresolved,
  kServer,
  kBusy,         ///< The server is overloaded, and needs fewer commits.
  kTimeout,      ///< The transaction outlived its deadline.
  kUnconfirmed,  ///< Commit said OK, but the label did not commit.
  kSuspect,      ///< Either a transient fault or a bad row; the message does not tell which.
  kAltered,      ///< A table's columns differ from those that its load was built for.
  // A retry with the same rows would fail again.
  kData,
  kPermanent,
};

struct Failure {
  Cause cause = Cause::kServer;
  std::string message;
  std::string error_url;
  ErrorKind kind = ErrorKind::kConfig;  ///< The kind of the error to throw for kPermanent.
  bool unanswered = false;              ///< A load or a commit was sent, and the server did not reply.
  bool stalled = false;                 ///< The server gave no reply for a long time, or the transaction timed out.
  bool suggests_bad_row = false;        ///< It is kSuspect, and a bad row is the likelier cause.
  bool fits_one_table = false;          ///< It is permanent, but other tables may not have it.
  /// Set if one of the users' tables is to blame; see `sink::TableFault::table`.
  std::optional<std::string> faulty_table;
};

/// Empty on success.
using MaybeFailure = std::optional<Failure>;

inline constexpr std::string_view kRemedyForAutomaticBuckets =
    "before 4.1.6 a multi-table transaction cannot add buckets to a randomly distributed table: turn them off with "
    "ALTER TABLE ... SET ('bucket_size' = '0'), distribute it by hash, upgrade, or turn "
    "sink.transaction.multi-table.enabled off";

/// Classifies a reply that is not a success. `step` names the operation for the message, such as "commit of label x".
Failure classify(const LoadReply& reply, std::string_view step);

}  // namespace starsink::starrocks
