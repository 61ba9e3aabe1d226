#pragma once

#include "sandbox/load/multi_table.h"

namespace starsink::sandbox {

/// The HTTP endpoints of the BEs.
class Backend {
 public:
  Backend(SharedState& shared, MultiTable& multi_table) : shared_(shared), multi_table_(multi_table) {}

  /// Checks the headers of a transaction's load, and returns the refusal if there is one. Otherwise it sets the
  /// request's busy token, which reserves the table until the body has arrived.
  std::optional<HttpResponse> admit_load(Call& call);
  /// Keeps the partial body of an admitted load whose connection has closed.
  void keep_fragment(const Call& call);
  void handle(Call& call);

 private:
  struct Failure {
    std::string status;
    std::string message;
    std::string error_url;
  };

  /// Returns the call's transaction if it still accepts loads and this BE takes part in it, and null otherwise.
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
