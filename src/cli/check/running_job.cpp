#include "cli/check/running_job.h"

#include <fmt/format.h>

#include <utility>

#include "base/json_cursor.h"
#include "base/text.h"
#include "cli/console.h"
#include "sources/connector.h"
#include "transport/http_multi.h"

namespace starsink::cli {
namespace {

constexpr transport::Duration kStatusTimeout{2000};
constexpr size_t kMaxStatusLineBytes = 4000;

/// A job that listens on every interface is asked on loopback.
std::string authority_to_ask(const config::Address& address) {
  const std::string host = address.host == "0.0.0.0" ? "127.0.0.1" : address.host == "::" ? "::1" : address.host;
  return contains(host, ":") ? fmt::format("[{}]:{}", host, address.port) : fmt::format("{}:{}", host, address.port);
}

/// Returns nullopt if the job serves no pages, or serves them on a port that the system chooses.
std::optional<std::string> monitor_origin(const config::Settings& settings) {
  if (const auto& own = settings.pipeline.metrics_listen; own && own->port != 0)
    return "http://" + authority_to_ask(*own);
  const config::HttpSettings& source = settings.source.http;
  if (!sources::connector_for(settings.source).listens || source.listen.port == 0) return std::nullopt;
  return (source.tls_cert_file.empty() ? "http://" : "https://") + authority_to_ask(source.listen);
}

RunningJob read_status_page(const std::string& page, const std::string& origin, const config::Settings& settings) {
  using enum RunningJob::Holder;
  try {
    std::string_view job, identity;
    JsonCursor(page).read_object({{"job", &job}, {"identity", &identity}});
    if (identity == json_string(job_identity(settings)))
      return {"running", "it answers at " + origin, kThisJob, Health::parse(page)};
    if (is_string(identity) && is_string(job)) {
      return {"unknown",
              fmt::format("the starsink at {} runs job '{}', which has another name, server, database or "
                          "pipeline file; give each job an address of its own",
                          origin, printable(text_of(job))),
              kOtherJob};
    }
  } catch (const Error&) {
    // Another program has the port.
  }
  return {"unknown", fmt::format("what answers at {} is another program, or a starsink before 1.1", origin),
          kOtherProgram};
}

}  // namespace

transport::HttpReply fetch_page(const std::string& url) {
  // The certificate names the host that clients use, which is seldom the listen address. The request has no secret.
  const Config connection{.connect_timeout = kStatusTimeout, .tls_verify = false};
  const transport::HttpRequest request{.method = "GET", .url = url, .timeout = kStatusTimeout};
  std::optional<transport::HttpReply> reply;
  transport::HttpMulti client(connection);
  client.send(request, [&](transport::HttpReply arrived) { reply = std::move(arrived); });
  while (!reply) client.poll(kStatusTimeout);
  return *reply;
}

RunningJob RunningJob::ask(const config::Settings& settings) {
  const auto origin = monitor_origin(settings);
  if (!origin) {
    return {"unknown",
            "stored positions do not show whether the job runs. Set pipeline.metrics.listen to a fixed address, such "
            "as 127.0.0.1:9464, and status asks the job there"};
  }
  return ask_at(*origin, settings);
}

RunningJob RunningJob::ask_at(const std::string& origin, const config::Settings& settings) {
  const transport::HttpReply reply = fetch_page(origin + "/status");
  const std::string shown = printable(origin);
  if (reply.reach == transport::Reach::kAnswered) return read_status_page(reply.body, shown, settings);
  if (reply.reach == transport::Reach::kNotSent) {
    return {"not-listening",
            fmt::format("no connection to {}, so the job has stopped, or runs on another machine", shown)};
  }
  return {"unknown", fmt::format("{} gave no answer: {}", shown, printable(reply.error))};
}

std::string RunningJob::text() const {
  TextRows rows{{"Process:", fmt::format("{}: {}", state, detail)}};
  if (!health) return aligned(rows);
  const auto add = [&](const char* name, const std::string& value) {
    rows.push_back({name, printable(value, kMaxStatusLineBytes)});
  };
  add("Ready:", health->problems.empty() ? "yes" : "no");
  for (const std::string& problem : health->problems) add("Problem:", problem);
  add("Last commit:", health->last_commit.empty() ? "none since the process started" : health->last_commit);
  const double age = health->oldest_row_age_seconds;
  add("Oldest unstored row:", age == 0 ? "none" : fmt::format("{:.1f} s old", age));
  add("Lag:", health->lag_seconds ? fmt::format("{:.1f} s", *health->lag_seconds) : "the source has given no times");
  for (const auto& [table, since, reason] : health->parked)
    add("Parked:", fmt::format("{} since {}: {}", table, since, reason.empty() ? "the job's log says why" : reason));
  return aligned(rows);
}

std::string RunningJob::json() const {
  return fmt::format(R"({{"state":"{}","detail":{}{}}})", state, json_string(detail),
                     health ? "," + health->json_members() : "");
}

}  // namespace starsink::cli
