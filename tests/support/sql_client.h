#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sql {
class Connection;
}

namespace starsink::test {

/// NULL reads as "NULL".
using Rows = std::vector<std::vector<std::string>>;

/// One Connector/C++ connection. What the server refuses is thrown as a sandbox::Error with the MySQL error number.
class SqlClient {
 public:
  /// `address` is host:port. With `ca_file`, the connection must be TLS with a certificate that it signed.
  SqlClient(const std::string& address, const std::string& username, const std::string& password,
            const std::string& ca_file = {});
  ~SqlClient();

  Rows rows(std::string_view statement);

 private:
  std::unique_ptr<sql::Connection> connection_;
};

}  // namespace starsink::test
