#include "cli/check/addresses.h"

#include <fmt/format.h>

#include <optional>
#include <string>

#include "base/text.h"
#include "cli/check/running_job.h"
#include "sources/http/server.h"

namespace starsink::cli {

void check_listen_address(const config::Settings& settings, const config::Address& address, bool tls,
                          std::string_view option, Findings& findings) {
  findings.passes([&] {
    const std::optional<std::string> taken = sources::http::try_address(address, option);
    if (!taken) return;
    const std::string origin = (tls ? "https://" : "http://") + *taken;
    using enum RunningJob::Holder;
    const RunningJob::Holder holder = RunningJob::ask_at(origin, settings).holder;
    if (holder == kThisJob) return findings.note(fmt::format("{}: the running job holds {}", option, *taken));
    // Release 1.0.0 does not say which job it runs.
    if (holder == kOtherProgram && contains(fetch_page(origin + "/metrics").body, "\nstarsink_"))
      return findings.note(
          fmt::format("{}: an older starsink holds {}; stop it before this one starts", option, *taken));
    throw Error(ErrorKind::kConfig,
                fmt::format("{}: cannot listen on {}: {} holds it; choose another address, or stop that", option,
                            *taken, holder == kOtherJob ? "another starsink job" : "another program"));
  });
}

}  // namespace starsink::cli
