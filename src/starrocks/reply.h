#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "starsink/error.h"
#include "transport/io.h"

namespace starsink::starrocks {

/// What a Stream Load call came to, whichever of the server's reply shapes it had.
struct Reply {
  transport::Reach reach = transport::Reach::kAnswered;
  std::string url;      ///< Who answered; or, for a redirect that was not followed, where it points.
  std::string status;   ///< Empty if no reply of StarRocks' arrived.
  std::string message;  ///< The server's, or why there is none.
  std::string state;    ///< Of `get_load_state`.
  std::string error_url;
  std::optional<uint64_t> load_bytes;
  uint64_t live_back_ends = 0;  ///< Of an FE's health.
  bool redirected = false;
  transport::Duration waited{};  ///< For the last node that was asked.

  static Reply parse(const transport::HttpReply& http, std::string url);

  [[nodiscard]] bool answered() const { return !status.empty(); }
  [[nodiscard]] bool ok() const { return status == "OK"; }
  [[nodiscard]] bool may_have_arrived() const { return reach <= transport::Reach::kUnanswered; }
  [[nodiscard]] bool says(std::string_view words) const;
};

enum class Cause {
  // Worth another attempt.
  kNetwork,
  kUnresolved,
  kServer,
  kBusy,         ///< The server asks for fewer commits.
  kTimeout,      ///< The transaction outlived its deadline.
  kUnconfirmed,  ///< Commit said OK, but the label did not commit.
  kSuspect,      ///< A passing fault, or a bad row in disguise.
  kAltered,      ///< A table's columns are not those that its load was made for.
  // Not with the same rows.
  kData,
  kPermanent,
};

struct Failure {
  Cause cause = Cause::kServer;
  std::string message;
  std::string error_url;
  ErrorKind kind = ErrorKind::kConfig;  ///< For kPermanent.
  bool unanswered = false;              ///< A load or a commit was sent, and no reply of the server's came.
  bool stalled = false;                 ///< The server sat on it: no reply came for long, or the deadline passed.
};

/// Nothing, or why something failed.
using Outcome = std::optional<Failure>;

inline constexpr std::string_view kRemedyForAutomaticBuckets =
    "before 4.1.6 a multi-table transaction cannot add buckets to a randomly distributed table: turn them off with "
    "ALTER "
    "TABLE ... SET ('bucket_size' = '0'), distribute it by hash, upgrade, or turn sink.transaction.multi-table.enabled "
    "off";

/// Sorts a reply that is not a success. `step` says what was being done, such as "commit of label x".
Failure classify(const Reply& reply, std::string_view step);

}  // namespace starsink::starrocks
