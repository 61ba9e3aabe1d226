#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <variant>

#include "sandbox/load/backend.h"
#include "sandbox/load/frontend.h"
#include "sandbox/sql/engine.h"

namespace starsink::sandbox {

using SqlReply = std::variant<ResultSet, Error>;
/// Called once, now or later. Nothing means that the connection closes without a reply.
using SqlResponder = std::function<void(std::optional<SqlReply>)>;

/// The whole server without sockets, threads or a real clock: the same calls and seed give the same answers.
/// Time passes only through `clock().advance_to`. Responders must not call back into the cluster.
class Cluster {
 public:
  /// Throws Error for options that make no sense.
  explicit Cluster(Options options = {});
  /// Publishes what is committed, so that a data directory keeps it.
  ~Cluster();
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  void handle(Node node, HttpRequest request, Responder respond);
  /// For a request whose body is still to come. Returns a BE's refusal of the headers, after which `handle` must not
  /// be called. Otherwise, if the body never completes, pass the request with what arrived to `cut_off`.
  std::optional<HttpResponse> accept_head(Node node, HttpRequest& request);
  void cut_off(Node node, HttpRequest request);
  /// The node that a redirect or an error log URL names.
  std::optional<Node> node_at(std::string_view url) const;

  /// A statement from a client, which is logged and may meet a fault.
  void execute(const std::shared_ptr<SqlSession>& session, std::string sql, const SqlResponder& respond);
  /// As Sandbox::query.
  ResultSet query(std::string_view sql) { return sql_.execute(own_session_, sql); }
  void use(SqlSession& session, const std::string& database) { sql_.use(session, database); }

  Options& options() { return shared_.options; }
  /// Changes the options, and lets go on what they held up. Throws Error, and changes nothing, if they make no sense.
  void configure(const std::function<void(Options&)>& change);
  Clock& clock() { return shared_.clock; }
  Faults& faults() { return shared_.faults; }
  Transactions& transactions() { return shared_.transactions; }
  void set_http_port(Node node, std::uint16_t port) { shared_.http_ports[node] = port; }
  void release_held();
  void purge_tasks() { multi_table_.purge(); }
  void restart_leader();
  Stats stats() const;
  std::deque<LoggedRequest>& log() { return log_; }

 private:
  /// How the faults that strike any request see it.
  struct PendingRequest {
    std::function<void()> drop;
    /// Lets the request take effect. `deliver` gets an action that sends the reply.
    std::function<void(std::function<void(std::function<void()>)> deliver)> run;
  };

  void run_with_fault(const std::optional<Fault>& fault, const PendingRequest& pending);
  std::optional<HttpResponse> refusal(const Call& call) const;
  std::optional<HttpResponse> answer_without_effect(Call& call);
  void dispatch(Call& call);
  bool touches_table(const Call& call, const std::string& table) const;
  void log_call(const Call& call);
  void add_to_log(LoggedRequest entry);

  SharedState shared_;
  MultiTable multi_table_{shared_};
  Frontend frontend_{shared_, multi_table_};
  Backend backend_{shared_, multi_table_};
  SqlEngine sql_{shared_, multi_table_};
  SqlSession own_session_{.privileged = true};
  std::vector<std::function<void()>> held_;
  std::deque<LoggedRequest> log_;
  int leader_restarts_ = 0;
  bool closing_ = false;
};

}  // namespace starsink::sandbox
