#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sandbox/shared_state.h"

namespace starsink::sandbox {

/// An HTTP request at a node, with the operation, label and table that its path and headers name.
struct Call {
  SharedState& shared;
  Node node;
  HttpRequest request;
  RequestKind kind = RequestKind::kAny;  ///< kAny if the path is unknown.
  std::string label;
  std::string database;
  std::string table;
  bool multi_table = false;
  bool standalone = false;     ///< True for a Stream Load that is a transaction of its own.
  std::optional<Fault> fault;  ///< The fault that this request gets, if any.
  Responder respond;

  static Call parse(SharedState& shared, Node node, HttpRequest request);
  std::string query_value(std::string_view name) const;
  bool has_fault(Effect effect) const { return fault && fault->effect == effect; }
  /// Returns the `timeout` header, limited to the range from 1 second to 3 days, or `otherwise` if there is none.
  Duration timeout(Duration otherwise) const;
  HttpResponse redirect(Node to) const { return {307, "", shared.url(to) + request.target}; }
};

/// Calls Transactions::commit with the publish delay that the call's fault, or else the options, ask for.
void commit_for(const Call& call, const TransactionPtr& transaction, Duration wait, std::function<void(bool)> done);

/// Builds a reply whose body is a JSON object.
class JsonReply {
 public:
  /// A reply with `Status` and `Message`, as the transaction and Stream Load endpoints give.
  JsonReply(std::string_view status, std::string_view message);
  /// The reply that an FE gives when a request throws a Java exception.
  static JsonReply exception(std::string_view message);
  /// A reply with `status`, `code`, `msg` and `message`, as the other endpoints give. An empty `failure` means success.
  static JsonReply rest(std::string_view failure = "", int http_status = 200);

  JsonReply& add(std::string_view key, std::string_view text);
  JsonReply& add(std::string_view key, std::int64_t number) { return add_json(key, std::to_string(number)); }
  operator HttpResponse() const { return {http_status_, "{" + members_ + "}"}; }  // NOLINT(google-explicit-constructor)

 private:
  JsonReply() = default;
  JsonReply& add_json(std::string_view key, std::string_view json);

  int http_status_ = 200;
  std::string members_;
};

inline constexpr const char* kLockTimeoutMessage = "get database write lock timeout";

JsonReply with_label_and_id(JsonReply reply, const Transaction& transaction);
std::string label_in_use_message(const std::string& label);
JsonReply label_in_use(const std::string& label, std::string_view existing_status);
/// Returns "<before> <transaction id><after>, label is <label>", the form of many of the server's messages.
std::string transaction_message(std::string_view before, const Transaction& transaction, std::string_view after = "");
/// The FE's reply to a repeated commit or rollback. `outcome` is "committed" or "aborted".
JsonReply already_ended(std::string_view outcome, const Transaction& transaction);

}  // namespace starsink::sandbox
