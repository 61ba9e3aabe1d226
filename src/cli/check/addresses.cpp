#include "cli/check/addresses.h"

#include <fmt/format.h>

#include <optional>
#include <string>
#include <utility>

#include "base/text.h"
#include "cli/monitor/job_identity.h"
#include "sources/http/server.h"
#include "transport/event_loop.h"

namespace starsink::cli {
namespace {

constexpr transport::Duration kHolderTimeout{2000};

transport::HttpReply ask_holder(const std::string& url) {
  // The certificate is for the name that clients use, and nothing secret is sent.
  const Config config{.tls_verify = false};
  const transport::HttpRequest request{.method = "GET", .url = url, .timeout = kHolderTimeout};
  std::optional<transport::HttpReply> reply;
  transport::EventLoop loop(config, {});
  loop.send(request, [&](transport::HttpReply arrived) { reply = std::move(arrived); });
  while (!reply) loop.run_once();
  return *reply;
}

}  // namespace

void check_listen_address(const config::Settings& settings, const config::Address& address, bool tls,
                          std::string_view option, Findings& findings) {
  findings.passes([&] {
    const std::optional<std::string> taken = sources::http::try_address(address, option);
    if (!taken) return;
    const std::string origin = (tls ? "https://" : "http://") + *taken;
    const transport::HttpReply job = ask_holder(origin + std::string(kJobPath));
    const bool is_starsink = job.status == 200 && job.body.starts_with(kJobPrefix);
    if (is_starsink && trim(job.body) == job_page(settings))
      return findings.note(fmt::format("{}: the running job holds {}", option, *taken));
    // Release 1.0.0 does not say which job it runs.
    if (job.status == 404 && contains(ask_holder(origin + "/metrics").body, "\nstarsink_"))
      return findings.note(
          fmt::format("{}: an older starsink holds {}; stop it before this one starts", option, *taken));
    throw Error(ErrorKind::kConfig,
                fmt::format("{}: cannot listen on {}: {} holds it; choose another address, or stop that", option,
                            *taken, is_starsink ? "another starsink job" : "another program"));
  });
}

}  // namespace starsink::cli
