#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "transport/options.h"

namespace starsink::transport {

/// Runs one request at a time on a thread of its own, as Connector/C++ can only block.
class SqlWorker {
 public:
  /// `answer` is called on the worker's thread, and never once the destructor has returned.
  SqlWorker(SqlOptions options, std::function<void(SqlReply)> answer);
  /// Does not wait for a running request. Its thread ends by itself, at the latest when the read times out.
  ~SqlWorker();

  void start(SqlRequest request);

 private:
  struct Mailbox;
  std::shared_ptr<Mailbox> mailbox_;
  std::thread thread_;
};

}  // namespace starsink::transport
