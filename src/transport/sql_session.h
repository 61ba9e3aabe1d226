#pragma once

#include <memory>

#include "transport/options.h"

namespace sql {
class Connection;
}

namespace starsink::transport {

/// A blocking MySQL connection through Connector/C++. It connects on demand to the first host that answers. Use it from
/// one thread, which must have SIGPIPE blocked.
class SqlSession {
 public:
  explicit SqlSession(SqlOptions options);
  ~SqlSession();

  SqlReply run(const SqlRequest& request);

 private:
  SqlReply connect(const Login& login);

  SqlOptions options_;
  size_t host_ = 0;
  std::unique_ptr<sql::Connection> connection_;
};

}  // namespace starsink::transport
