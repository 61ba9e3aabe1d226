#pragma once

#include "sandbox/load/multi_table.h"

namespace starsink::sandbox {

/// The HTTP endpoints of the BEs.
class Backend {
 public:
  Backend(SharedState& shared, MultiTable& multi_table) : shared_(shared), multi_table_(multi_table) {}

  /// Checks the headers of a transaction load. Returns the refusal, or else claims the table for the request.
  std::optional<HttpResponse> admit_load(Call& call);
  /// Keeps what arrived of an admitted load's body.
  void keep_fragment(const Call& call);
  void handle(Call& call);

 private:
  struct Failure {
    std::string status;
    std::string message;
    std::string error_url;
  };

  /// The open transaction that this BE takes part in, or null.
  TransactionPtr transaction_of(const Call& call) const;
  std::optional<Failure> begin_failure(const Call& call) const;
  TransactionPtr open(const Call& call);
  std::optional<Failure> plan(const Call& call, Transaction& transaction);
  std::optional<Failure> finish(const Call& call, Transaction& transaction);
  HttpResponse fail(const TransactionPtr& transaction, const Failure& failure);
  void append(Call& call, TableLoad& load);

  HttpResponse begin(const Call& call);
  void load(Call& call);
  std::optional<HttpResponse> take_body(Call& call);
  void end(const Call& call);
  void standalone_load(Call& call);
  HttpResponse error_log(const Call& call) const;

  SharedState& shared_;
  MultiTable& multi_table_;
  std::int64_t last_generated_label_ = 0;
};

}  // namespace starsink::sandbox
