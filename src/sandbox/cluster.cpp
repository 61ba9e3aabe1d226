#include "sandbox/cluster.h"

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "sandbox/deviations.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kMaxLoggedStatementBytes = 64 << 10;

std::string basic_authorization(const Options& options) {
  return "Basic " + to_base64(options.username + ":" + options.password);
}

HttpResponse access_denied() { return JsonReply::rest("Access denied for this user and password", 401); }

std::optional<HttpResponse> path_or_login_refusal(const Call& call) {
  if (call.kind == RequestKind::kAny) return HttpResponse{404, "Not Found"};
  if (call.kind == RequestKind::kHealth) return std::nullopt;
  if (call.kind == RequestKind::kErrorLog && !call.shared.options.http_auth) return std::nullopt;
  if (header_value(call.request.headers, "authorization") == basic_authorization(call.shared.options))
    return std::nullopt;
  return access_denied();
}

bool touches_table(const Call& call, const std::string& table) {
  if (call.table == table) return true;
  if (call.kind == RequestKind::kLoad || call.kind == RequestKind::kRoute) return false;
  TransactionPtr transaction = task_transaction(call.shared, call.label);
  if (!transaction) transaction = call.shared.transactions.find(call.database, call.label);
  return transaction && (transaction->table == table || transaction->loads.contains(table));
}

/// Recognises the statements that a driver sends by itself when it connects.
bool is_session_setup(std::string_view sql) {
  const std::string start = to_lower(sql.substr(0, 32));
  return start.starts_with("set ") || start.starts_with("show session variables") ||
         start.starts_with("show variables");
}

bool scans_information_schema(const SqlSession& session, std::string_view sql) {
  const std::string text = to_lower(sql);
  return text.find("select") != std::string::npos && text.find("from") != std::string::npos &&
         (session.database == Store::kInformationSchema || text.find(Store::kInformationSchema) != std::string::npos);
}

Options checked_options(Options options) {
  constexpr int kMaxFollowers = 8;
  if (options.followers < 0 || options.followers > kMaxFollowers) {
    throw Error(fmt::format("the sandbox takes 0 to {} followers", kMaxFollowers));
  }
  if (options.backends < 1 || options.backends > Node::kBackends) throw Error("the sandbox takes 1 or 2 backends");
  if (options.scan_threads < 1) throw Error("the sandbox needs at least 1 scan thread");
  if (options.query_queue_slots < 0) throw Error("the sandbox takes 0 or more query queue slots");
  check_time_zone(options.time_zone);
  for (const std::string& name : options.deviations) {
    if (is_deviation(name)) continue;
    throw Error(fmt::format("unknown deviation '{}'; use one of: {}", name, join(kDeviations, ", ")));
  }
  return options;
}

}  // namespace

Cluster::Cluster(Options options) : shared_(checked_options(std::move(options))) {}

void Cluster::configure(const std::function<void(Options&)>& change) {
  Options changed = shared_.options;
  change(changed);
  shared_.options = checked_options(std::move(changed));
  shared_.scan_threads.wake();
}

Cluster::~Cluster() {
  if (shared_.options.data_directory.empty()) return;
  closing_ = true;
  shared_.transactions.on_visible = nullptr;
  try {
    shared_.transactions.publish_all();
  } catch (const Error& error) {
    std::fprintf(stderr, "sandbox: committed rows were not stored: %s\n", error.what());
  }
}

void Cluster::handle(Node node, HttpRequest request, Responder respond) {
  const auto call = std::make_shared<Call>(Call::parse(shared_, node, std::move(request)));
  const Responder reply = [this, respond = std::move(respond)](std::optional<HttpResponse> response) {
    if (closing_) return;
    shared_.clock.after(shared_.options.reply_delay, [respond, response = std::move(response)] { respond(response); });
  };
  if (auto answer = answer_without_effect(*call)) {
    call->request.busy_token = nullptr;
    return reply(std::move(answer));
  }
  const auto run = [this, call, reply](const auto& deliver) {
    // If the leader restarts before the reply is ready, the reply is lost.
    call->respond = [this, reply, deliver, restarts = leader_restarts_](std::optional<HttpResponse> response) {
      if (restarts != leader_restarts_) response.reset();
      deliver([reply, response = std::move(response)] { reply(response); });
    };
    call->node.is_backend ? handle_at_backend(*call) : handle_at_frontend(*call);
    call->request.busy_token = nullptr;
  };
  run_with_fault(call->fault, {[reply] { reply(std::nullopt); }, run});
}

/// Returns the reply if the call ends here, with a refusal, a redirect or an injected error. Unless an FE only
/// redirects the call, this also logs it. A call that is not refused gets its fault here.
std::optional<HttpResponse> Cluster::answer_without_effect(Call& call) {
  auto answer = path_or_login_refusal(call);
  if (!answer && !call.node.is_backend) {
    if (auto redirect = redirect_at_frontend(call)) return redirect;
  }
  log_call(call);
  if (answer) return answer;
  const auto touches = [&](const std::string& table) { return touches_table(call, table); };
  call.fault =
      shared_.faults.take({call.kind, call.multi_table, call.node.is_backend, "", touches}, shared_.options.fault_rate);
  if (call.has_fault(Effect::kUnauthorized)) return access_denied();
  if (call.has_fault(Effect::kOkWithoutLoad))
    return JsonReply("OK", "stream load task " + call.label + " is not ready");
  if (call.has_fault(Effect::kHttpError) || (call.has_fault(Effect::kFail) && call.kind == RequestKind::kHealth)) {
    return JsonReply::rest("an error injected in the sandbox", 500);
  }
  return std::nullopt;
}

void Cluster::run_with_fault(const std::optional<Fault>& fault, const PendingRequest& pending) {
  using Action = std::function<void()>;
  const auto run_normally = [pending] { pending.run([](const Action& send) { send(); }); };
  switch (fault ? fault->effect : Effect::kFail) {
    case Effect::kLoseRequest:
      return pending.drop();
    case Effect::kLoseReply:
      return pending.run([drop = pending.drop](const Action&) { drop(); });
    case Effect::kLateRequest:
      pending.drop();
      return shared_.clock.after(fault->delay, [pending] { pending.run([](const Action&) {}); });
    case Effect::kDelay:
      return shared_.clock.after(fault->delay, run_normally);
    case Effect::kHold:
      return held_.push_back(run_normally);
    case Effect::kHoldReply:
      return pending.run([this](Action send) { held_.push_back(std::move(send)); });
    case Effect::kRestartLeader:
      pending.run([](const Action&) {});
      restart_leader();
      return pending.drop();
    default:
      return run_normally();
  }
}

std::optional<HttpResponse> Cluster::accept_head(Node node, HttpRequest& request) {
  Call call = Call::parse(shared_, node, request);
  auto refused = path_or_login_refusal(call);
  if (!refused && call.kind == RequestKind::kLoad) refused = admit_load(call);
  if (refused) log_call(call);
  request.busy_token = std::move(call.request.busy_token);
  return refused;
}

void Cluster::cut_off(Node node, HttpRequest request) {
  if (request.busy_token) keep_fragment(Call::parse(shared_, node, std::move(request)));
}

std::optional<Node> Cluster::node_at(std::string_view url) const {
  for (const auto& [node, port] : shared_.http_ports) {
    if (url.starts_with(shared_.url(node) + "/")) return node;
  }
  return std::nullopt;
}

void Cluster::execute(const std::shared_ptr<SqlSession>& session, std::string sql, const SqlResponder& respond) {
  sql_.enlist(session);
  std::optional<Fault> fault;
  if (!is_session_setup(sql)) {
    add_to_log({.kind = RequestKind::kSql, .statement = sql.substr(0, kMaxLoggedStatementBytes)});
    const auto touches = [&](const std::string& table) { return sql.find(table) != std::string::npos; };
    fault = shared_.faults.take({.kind = RequestKind::kSql, .statement = sql, .touches_table = touches}, 0);
  }
  if (fault && fault->effect == Effect::kFail) {
    return respond(Error(fault->text, static_cast<int>(to_integer(fault->status).value_or(1064))));
  }
  // A statement that is lost or held has not reached the server.
  if (!fault || (fault->effect != Effect::kLoseRequest && fault->effect != Effect::kHold))
    session->running = sql.substr(0, kMaxLoggedStatementBytes);
  const auto run = [this, session, respond,
                    text = std::make_shared<const std::string>(std::move(sql))](const auto& deliver) {
    const auto has_thread = [this, session, text] {
      return !shared_.scan_threads.are_all_taken() || !scans_information_schema(*session, *text);
    };
    shared_.scan_threads.when(has_thread, [this, session, respond, text, deliver] {
      SqlReply reply;
      try {
        reply = sql_.execute(*session, *text);
      } catch (const Error& error) {
        reply = error;
      }
      session->running.clear();
      deliver([respond, reply = std::move(reply)]() mutable { respond(std::move(reply)); });
    });
  };
  run_with_fault(fault, {[respond] { respond(std::nullopt); }, run});
}

void Cluster::log_call(const Call& call) {
  if (shared_.options.log_capacity == 0) return;
  LoggedRequest entry{call.kind, call.label, call.database, call.table, call.request.headers, call.request.body.size()};
  entry.headers.erase("authorization");
  add_to_log(std::move(entry));
}

void Cluster::add_to_log(LoggedRequest entry) {
  log_.push_back(std::move(entry));
  if (log_.size() > shared_.options.log_capacity) log_.pop_front();
}

void Cluster::release_held() {
  for (const auto& action : std::exchange(held_, {})) action();
}

void Cluster::restart_leader() {
  ++leader_restarts_;
  cancel_load_tasks(shared_);
  shared_.transactions.lose_unprepared();
}

Stats Cluster::stats() const {
  return {.labels_committed = shared_.transactions.visible_count(),
          .open_transactions = shared_.transactions.open_count(),
          .bytes_loaded = shared_.bytes_loaded,
          .faults_injected = shared_.faults.injected(),
          .held_requests = held_.size(),
          .most_open_tables = shared_.scan_threads.most_open()};
}

}  // namespace starsink::sandbox
