#include "support/sql_client.h"

#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>

#include "starsink/sandbox.h"
#include "support/wait.h"

namespace starsink::test {

SqlClient::SqlClient(const std::string& address, const std::string& username, const std::string& password,
                     const std::string& ca_file) try {
  static sql::Driver* const driver = get_driver_instance();
  sql::ConnectOptionsMap options;
  options["hostName"] = sql::SQLString("tcp://" + address);
  options["userName"] = sql::SQLString(username);
  options["password"] = sql::SQLString(password);
  options["OPT_READ_TIMEOUT"] = static_cast<int>(kPatience.count());
  if (!ca_file.empty()) {
    options["sslCA"] = sql::SQLString(ca_file);
    options["sslVerify"] = true;
  }
  connection_.reset(driver->connect(options));
} catch (const sql::SQLException& error) {
  throw sandbox::Error(error.what(), error.getErrorCode());
}

SqlClient::~SqlClient() = default;

Rows SqlClient::rows(std::string_view statement) try {
  const std::unique_ptr<sql::Statement> handle(connection_->createStatement());
  if (!handle->execute(std::string(statement))) return {};
  const std::unique_ptr<sql::ResultSet> result(handle->getResultSet());
  Rows rows;
  while (result->next()) {
    auto& row = rows.emplace_back();
    for (unsigned column = 1; column <= result->getMetaData()->getColumnCount(); ++column) {
      row.push_back(result->isNull(column) ? "NULL" : result->getString(column).asStdString());
    }
  }
  return rows;
} catch (const sql::SQLException& error) {
  throw sandbox::Error(error.what(), error.getErrorCode());
}

}  // namespace starsink::test
