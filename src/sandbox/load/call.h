#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sandbox/shared_state.h"

namespace starsink::sandbox {

/// One HTTP request at a node, with what its path and headers name.
struct Call {
  Node node;
  HttpRequest request;
  RequestKind kind = RequestKind::kAny;  ///< kAny if the path is unknown.
  std::string label;
  std::string database;
  std::string table;
  bool multi_table = false;
  bool standalone = false;     ///< A Stream Load that is a transaction of its own.
  std::optional<Fault> fault;  ///< One that the endpoint is to act out.
  Responder respond;

  static Call parse(Node node, HttpRequest request, Release release);
  std::string query_value(std::string_view name) const;
  bool meets(Effect effect) const { return fault && fault->effect == effect; }
  /// The `timeout` header, or `otherwise`.
  Duration timeout(Duration otherwise) const;
  HttpResponse redirect(const SharedState& shared, Node to) const { return {307, "", shared.url(to) + request.target}; }
};

/// Commits with the publish delay that the options or the call's fault ask for.
void commit_for(const Call& call, SharedState& shared, const TransactionPtr& transaction, Duration wait,
                std::function<void(bool)> done);

inline constexpr const char* kLockTimeoutMessage = "get database write lock timeout";

JsonReply with_label_and_id(JsonReply reply, const Transaction& transaction);
std::string label_in_use_message(const std::string& label);
JsonReply label_in_use(const std::string& label, std::string_view existing_status);
/// "`before` N`after`, label is L"
std::string transaction_message(std::string_view before, const Transaction& transaction, std::string_view after = "");
/// The FE's answer to a commit or rollback that has already happened. `outcome` is "committed" or "aborted".
JsonReply already_ended(std::string_view outcome, const Transaction& transaction);

}  // namespace starsink::sandbox
