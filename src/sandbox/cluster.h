#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <variant>

#include "sandbox/load/endpoints.h"
#include "sandbox/sql/engine.h"

namespace starsink::sandbox {

using SqlReply = std::variant<ResultSet, Error>;
/// Receives a statement's reply exactly once, possibly later. With nullopt, the connection closes without a reply.
using SqlResponder = std::function<void(std::optional<SqlReply>)>;

/// The whole server without sockets, threads or a real clock. The same calls with the same seed give the same answers.
/// Time passes only through `clock().advance_to`. A responder must not call back into the cluster.
class Cluster {
 public:
  /// Throws Error if the options are invalid.
  explicit Cluster(Options options = {});
  /// Publishes the committed transactions, so that a data directory keeps their rows.
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  void handle(Node node, HttpRequest request, Responder respond);
  /// Checks a request's headers before its body has arrived. If this returns a refusal, send that and do not call
  /// `handle`. Otherwise call `handle` once the body is complete, or `cut_off` with the partial body if the connection
  /// ends first.
  std::optional<HttpResponse> accept_head(Node node, HttpRequest& request);
  void cut_off(Node node, HttpRequest request);
  /// Returns the node that a redirect or an error log URL points to.
  std::optional<Node> node_at(std::string_view url) const;

  /// Runs a client's statement. Unlike `query`, it is logged and can get a fault.
  void execute(const std::shared_ptr<SqlSession>& session, std::string sql, const SqlResponder& respond);
  /// Implements Sandbox::query.
  ResultSet query(std::string_view sql) { return sql_.execute(own_session_, sql); }
  void use(SqlSession& session, const std::string& database) { sql_.use(session, database); }

  Options& options() { return shared_.options; }
  /// Changes the options, and resumes the requests that the old limits blocked. If the new options are invalid, throws
  /// Error and keeps the old ones.
  void configure(const std::function<void(Options&)>& change);
  Clock& clock() { return shared_.clock; }
  Faults& faults() { return shared_.faults; }
  Transactions& transactions() { return shared_.transactions; }
  void set_http_port(Node node, std::uint16_t port) { shared_.http_ports[node] = port; }
  void release_held();
  void purge_tasks() { purge_load_tasks(shared_); }
  void restart_leader();
  Stats stats() const;
  std::deque<LoggedRequest>& log() { return log_; }

 private:
  /// An HTTP request or a SQL statement, reduced to what the faults that apply to both need.
  struct PendingRequest {
    /// Closes the connection without a reply.
    std::function<void()> drop;
    /// Executes the request. When its reply is ready, `deliver` is called with a function that sends the reply.
    std::function<void(std::function<void(std::function<void()>)> deliver)> run;
  };

  void run_with_fault(const std::optional<Fault>& fault, const PendingRequest& pending);
  std::optional<HttpResponse> answer_without_effect(Call& call);
  void log_call(const Call& call);
  void add_to_log(LoggedRequest entry);

  SharedState shared_;
  SqlEngine sql_{shared_};
  SqlSession own_session_{.privileged = true};
  std::vector<std::function<void()>> held_;
  std::deque<LoggedRequest> log_;
  int leader_restarts_ = 0;
  bool closing_ = false;
};

}  // namespace starsink::sandbox
