#include "transport/sql_worker.h"

#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>
#include <cppconn/version_info.h>
#include <fmt/format.h>
#include <mysql_driver.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <new>
#include <optional>

#include "base/resources.h"
#include "base/text.h"
#include "transport/quiet_thread.h"

namespace starsink::transport {
namespace {

constexpr int kOutOfMemory = 2008;
constexpr int kTlsError = 2026;

std::atomic<uint64_t> last_connection_number = 0;

bool is_client_error(int code) { return code == 0 || (code >= 2000 && code < 3000); }

int whole_seconds(Duration duration) {
  return static_cast<int>(
      std::chrono::ceil<std::chrono::seconds>(std::clamp(duration, Duration(1), kLongestSocketTimeout)).count());
}

/// Creating a driver is not thread-safe. It also makes the whole process ignore SIGPIPE, so the program's own setting
/// is restored afterwards.
sql::Driver& sql_driver() {
  static sql::Driver* const kDriver = [] {
    struct sigaction programs_action{};
    sigaction(SIGPIPE, nullptr, &programs_action);
    // Never deleted: an abandoned worker may use it during exit, when the library's own instance is destroyed.
    sql::Driver* driver = new sql::mysql::MySQL_Driver();
    sigaction(SIGPIPE, &programs_action, nullptr);
    return driver;
  }();
  return *kDriver;
}

sql::ConnectOptionsMap connect_options(const SqlOptions& options, const std::string& host, const Login& login) {
  sql::ConnectOptionsMap map;
  // The client library takes "localhost" for its Unix socket, whatever the port.
  const bool is_localhost = host.starts_with("localhost:") && !options.tls;
  map["hostName"] = sql::SQLString("tcp://" + (is_localhost ? "127.0.0.1" + host.substr(host.find(':')) : host));
  map["userName"] = sql::SQLString(login.user);
  map["password"] = sql::SQLString(login.password);
  map["OPT_CONNECT_TIMEOUT"] = whole_seconds(options.connect_timeout);
  map["OPT_READ_TIMEOUT"] = whole_seconds(options.read_timeout);
  map["OPT_WRITE_TIMEOUT"] = whole_seconds(options.read_timeout);
  if (options.tls) {
#ifdef MYCPPCONN_MARIADB_BUILD
    // Only this option guarantees TLS; with the others Connector/C++ may silently use plain text.
    map["sslVerify"] = true;
#else
    // On MySQL's own client library, sslVerify would check the certificate but not the host name in it.
    map["OPT_SSL_MODE"] = static_cast<int>(sql::SSL_MODE_VERIFY_IDENTITY);
#endif
    if (!options.ca_file.empty()) map["sslCA"] = sql::SQLString(options.ca_file);
  }
  return map;
}

void read_rows(sql::ResultSet& results, SqlReply& reply) {
  sql::ResultSetMetaData& metadata = *results.getMetaData();
  const unsigned width = metadata.getColumnCount();
  for (unsigned i = 1; i <= width; ++i) reply.columns.push_back(metadata.getColumnLabel(i).asStdString());
  while (results.next()) {
    SqlRow& row = reply.rows.emplace_back(width);
    for (unsigned i = 1; i <= width; ++i) {
      if (!results.isNull(i)) row[i - 1] = results.getString(i).asStdString();
    }
  }
}

/// A blocking MySQL connection through Connector/C++. It connects on demand to the first host that answers. Use it from
/// one thread, which must have SIGPIPE blocked.
class SqlConnection {
 public:
  explicit SqlConnection(SqlOptions options) : options_(std::move(options)) { sql_driver().threadInit(); }
  ~SqlConnection() {
    connection_.reset();
    sql_driver().threadEnd();
  }

  SqlReply run(const SqlRequest& request);

 private:
  SqlReply connect(const SqlRequest& request);
  SqlReply execute(const SqlRequest& request);

  SqlOptions options_;
  size_t host_ = 0;
  std::unique_ptr<sql::Connection> connection_;
  SqlRoute route_;  ///< Of `connection_`.
};

SqlReply SqlConnection::connect(const SqlRequest& request) {
  SqlReply failure{.reach = Reach::kTlsRefused};
  std::vector<std::string> errors;
  for (size_t tried = 0; tried < options_.hosts.size(); ++tried, host_ = (host_ + 1) % options_.hosts.size()) {
    if (!request.route.host.empty() && request.route.host != options_.hosts[host_]) continue;
    try {
      auto map = connect_options(options_, options_.hosts[host_], request.login);
      connection_.reset(sql_driver().connect(map));
      route_ = {options_.hosts[host_], ++last_connection_number};
      return {};
    } catch (const sql::SQLException& error) {
      if (!is_client_error(error.getErrorCode())) return {.code = error.getErrorCode(), .error = error.what()};
      if (error.getErrorCode() == kOutOfMemory) throw std::bad_alloc();
      if (lacks_descriptors()) {
        return {.reach = Reach::kExhausted,
                .error = exhausted(Resource::kDescriptors, "cannot connect to " + options_.hosts[host_]).what()};
      }
      if (error.getErrorCode() != kTlsError) failure.reach = Reach::kNotSent;
      errors.push_back(fmt::format("{}: {}", options_.hosts[host_], error.what()));
    }
  }
  failure.error = join(errors, "; ");
  return failure;
}

SqlReply SqlConnection::run(const SqlRequest& request) {
  const SqlRoute& wanted = request.route;
  if (wanted.connection != 0 && (!connection_ || wanted.connection != route_.connection))
    return {.reach = Reach::kNotSent, .error = wanted.host + ": the connection was lost"};
  if (!wanted.host.empty() && wanted.host != route_.host) connection_.reset();
  SqlReply reply = connection_ ? SqlReply{} : connect(request);
  if (!reply.ok()) return reply;
  reply = execute(request);
  if (reply.reach == Reach::kAnswered) reply.route = route_;
  return reply;
}

SqlReply SqlConnection::execute(const SqlRequest& request) {
  SqlReply reply;
  size_t done = 0;
  try {
    for (; done < request.statements.size(); ++done) {
      const std::unique_ptr<sql::Statement> statement(connection_->createStatement());
      reply = {};
      if (statement->execute(request.statements[done]))
        read_rows(*std::unique_ptr<sql::ResultSet>(statement->getResultSet()), reply);
    }
    return reply;
  } catch (const sql::SQLException& error) {
    const bool lost = is_client_error(error.getErrorCode());
    reply = lost ? SqlReply{.reach = Reach::kUnanswered,
                            .error = fmt::format("{}: {}", options_.hosts[host_], error.what())}
                 : SqlReply{.code = error.getErrorCode(), .error = error.what()};
    // An FE that fails the SYNC before a read may be cut off from the leader, so the next request uses the next FE.
    if (lost || done + 1 < request.statements.size()) {
      connection_.reset();
      host_ = (host_ + 1) % options_.hosts.size();
    }
    return reply;
  }
}

}  // namespace

struct SqlWorker::Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<SqlRequest> request;  ///< Set until it is answered.
  std::function<void(SqlReply)> answer;
  bool closed = false;

  void serve(const SqlOptions& options) {
    std::optional<SqlConnection> connection;
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return closed || request; });
      if (closed) return;
      lock.unlock();
      SqlReply reply;
      try {
        if (!connection) connection.emplace(options);
        reply = connection->run(*request);
      } catch (const std::exception& error) {
        const auto lacking = lacking_resource(error);
        reply = {.reach = Reach::kUnanswered, .error = lacking ? shortage_text(*lacking) : error.what()};
      }
      lock.lock();
      request.reset();
      if (!closed) answer(std::move(reply));
    }
  }
};

SqlWorker::SqlWorker(SqlOptions options, std::function<void(SqlReply)> answer) : mailbox_(std::make_shared<Mailbox>()) {
  mailbox_->answer = std::move(answer);
  thread_ = start_quiet_thread([mailbox = mailbox_, options = std::move(options)] { mailbox->serve(options); });
}

SqlWorker::~SqlWorker() {
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->closed = true;
  const bool busy = mailbox_->request.has_value();
  lock.unlock();
  mailbox_->changed.notify_one();
  if (busy) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void SqlWorker::start(SqlRequest request) {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->request = std::move(request);
  mailbox_->changed.notify_one();
}

}  // namespace starsink::transport
