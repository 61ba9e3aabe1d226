#include "simulation/world.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::simulation {
namespace {

using transport::Reach;

sandbox::HttpRequest as_received(const transport::HttpRequest& request) {
  sandbox::HttpRequest received{.method = request.method, .target = request.url.substr(request.url.find('/', 8))};
  for (const auto& line : request.headers)
    received.headers[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);
  for (const auto piece : request.body) received.body += piece;
  if (request.login) received.headers["authorization"] = "Basic cm9vdDo=";
  if (request.expect_continue) received.headers["expect"] = "100-continue";
  received.headers["content-length"] = std::to_string(received.body.size());
  return received;
}

transport::SqlReply as_answered(const std::optional<sandbox::SqlReply>& reply) {
  if (!reply) return {.reach = Reach::kUnanswered, .error = "lost"};
  if (const auto* error = std::get_if<sandbox::Error>(&*reply)) return {.code = error->code(), .error = error->what()};
  const auto& result = std::get<sandbox::ResultSet>(*reply);
  return {.columns = result.columns, .rows = result.rows};
}

}  // namespace

void World::purge() {
  trace("purge");
  cluster.purge_tasks();
  cluster.transactions().purge();
}

void World::trace(const std::string& line) {
  if (tracing) fmt::print("{:>7} {}\n", cluster.clock().now().count(), line);
}

struct FakeIo::Process : std::enable_shared_from_this<Process> {
  Process(World& in, std::string called) : world(in), name(std::move(called)) {}

  /// Runs a callback after a delay, or when the process wakes if that is later.
  void deliver(Duration delay, std::function<void()> callback) {
    world.after(delay, [self = shared_from_this(), run = std::move(callback)] {
      const Duration asleep = self->wakes_at - self->world.cluster.clock().now();
      if (self->alive && asleep > Duration::zero()) return self->deliver(asleep, run);
      if (self->alive) run();
    });
  }

  void run_statements(std::vector<std::string> statements, const std::function<void(transport::SqlReply)>& done) {
    const std::string statement = statements.front();
    statements.erase(statements.begin());
    world.cluster.execute(session, statement,
                          [self = shared_from_this(), statement, statements, done](const auto& answer) {
                            const transport::SqlReply reply = as_answered(answer);
                            if (reply.ok() && !statements.empty())
                              return self->world.after({}, [=] { self->run_statements(statements, done); });
                            if (self->world.tracing)
                              self->world.trace(fmt::format("{} {} -> {} rows {}", self->name,
                                                            printable(statement, 110), reply.rows.size(), reply.error));
                            self->deliver(self->world.up_to(3), [done, reply] { done(reply); });
                          });
  }

  World& world;
  std::string name;
  std::shared_ptr<sandbox::SqlSession> session = std::make_shared<sandbox::SqlSession>();
  bool alive = true;
  Duration wakes_at{};
  std::vector<std::function<void()>> held_requests;  ///< Stuck in the network until the process next wakes.
};

FakeIo::FakeIo(World& world, std::string name, int front_end)
    : world_(world), process_(std::make_shared<Process>(world, std::move(name))) {
  process_->session->frontend = front_end;
}

FakeIo::~FakeIo() {
  process_->alive = false;
  for (auto& request : std::exchange(process_->held_requests, {})) world_.after(world_.up_to(1000), std::move(request));
}

void FakeIo::plan_streak(int passing, int failing) {
  passing_commits_ = passing;
  failing_commits_ = failing;
}

void FakeIo::stall() {
  const Duration length = world_.up_to(4000);
  process_->wakes_at = std::max(process_->wakes_at, world_.cluster.clock().now() + length);
  world_.trace(fmt::format("{} stalls for {} ms", process_->name, length.count()));
  world_.after(length - Duration(1), [process = process_] {
    if (process->world.purges && process->world.chance(0.7)) process->world.purge();
    for (const auto& request : std::exchange(process->held_requests, {})) request();
  });
}

FakeIo::Mishap FakeIo::mishap_for(const transport::HttpRequest& request) {
  const bool commits = request.url.ends_with("/commit");
  if (failing_commits_ >= 0 && world_.stall_rate > 0) {
    if (commits && passing_commits_-- <= 0) return failing_commits_-- > 0 ? Mishap::kLoseRequest : Mishap::kNone;
    if (passing_commits_ <= 0 && failing_commits_ == 0 && request.url.ends_with("/load")) {
      failing_commits_ = -1;
      stall();
    }
    return Mishap::kNone;
  }
  const bool begins = request.url.ends_with("/begin");
  const bool after_mishap = !process_->held_requests.empty();
  if (world_.chance(world_.stall_rate * (after_mishap ? 8 : commits ? 4 : 1))) stall();
  if (!world_.chance(world_.loss_rate * (commits || begins ? 6 : 1))) return Mishap::kNone;
  return static_cast<Mishap>(1 + world_.below(3));
}

void FakeIo::send(const transport::HttpRequest& request, std::function<void(transport::HttpReply)> done) {
  const Mishap mishap = mishap_for(request);
  const auto received = as_received(request);
  const std::string what =
      world_.tracing ? fmt::format("{} {} {} {}", process_->name, request.url,
                                   sandbox::header_value(received.headers, "label"), printable(received.body, 300))
                     : "";
  const auto answered = std::make_shared<bool>(false);
  const auto answer = [process = process_, answered, what,
                       done = std::move(done)](const std::optional<sandbox::HttpResponse>& response) {
    if (process->world.tracing)
      process->world.trace(what + " -> " + (response ? printable(response->body + response->location) : "no reply"));
    if (std::exchange(*answered, true)) return;
    const auto reply =
        response
            ? transport::HttpReply{.status = response->status, .body = response->body, .location = response->location}
            : transport::HttpReply{.reach = Reach::kUnanswered, .error = "lost"};
    process->deliver(process->world.up_to(3), [done, reply] { done(reply); });
  };
  const auto arrive = [&world = world_, node = world_.cluster.node_at(request.url).value(), received, answer] {
    world.cluster.handle(node, received, answer);
  };

  if (mishap == Mishap::kNone || mishap == Mishap::kLoseReply) world_.after(world_.up_to(3), arrive);
  if (mishap == Mishap::kHoldRequest && world_.chance(0.5)) {
    world_.after(world_.up_to(300), arrive);
  } else if (mishap == Mishap::kHoldRequest) {
    process_->held_requests.emplace_back(arrive);
  }
  if (mishap != Mishap::kNone) return answer(std::nullopt);
  world_.after(request.timeout, [answered, answer] {
    if (!*answered) answer(std::nullopt);
  });
}

void FakeIo::send(const transport::SqlRequest& request, std::function<void(transport::SqlReply)> done) {
  if (failing_commits_ < 0 && world_.chance(world_.stall_rate * 3)) stall();
  if (world_.chance(world_.loss_rate)) {
    process_->deliver({}, [done] { done(as_answered(std::nullopt)); });
  } else {
    world_.after(world_.up_to(3), [process = process_, statements = request.statements, done] {
      process->run_statements(statements, done);
    });
  }
}

void FakeIo::after(Duration delay, std::function<void()> done) { process_->deliver(delay, std::move(done)); }

}  // namespace starsink::simulation
