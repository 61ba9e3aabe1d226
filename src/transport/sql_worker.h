#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "transport/io.h"

namespace starsink::transport {

struct SqlOptions {
  std::vector<std::string> hosts;  ///< "host:port", tried in turn.
  Duration connect_timeout{};
  Duration read_timeout{};
  bool tls = false;  ///< Always verified.
  std::string ca_file;
};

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
