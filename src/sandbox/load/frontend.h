#pragma once

#include "sandbox/load/multi_table.h"

namespace starsink::sandbox {

/// The HTTP endpoints of the FEs.
class Frontend {
 public:
  Frontend(SharedState& shared, MultiTable& multi_table) : shared_(shared), multi_table_(multi_table) {}

  /// Returns a redirect if this FE does not handle the call itself: to the leader, or to the BE that owns the label.
  std::optional<HttpResponse> redirect_for(const Call& call);
  void handle(const Call& call);

 private:
  std::optional<HttpResponse> refusal(const Call& call) const;
  HttpResponse route_standalone_load(const Call& call);
  HttpResponse label_request(const Call& call);
  void single_table(const Call& call);
  void commit_prepared(const Call& call, const TransactionPtr& transaction);

  SharedState& shared_;
  MultiTable& multi_table_;
};

}  // namespace starsink::sandbox
