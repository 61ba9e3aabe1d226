#pragma once

#include <string_view>

#include "cli/check/findings.h"
#include "config/settings.h"

namespace starsink::cli {

/// Adds a problem if a run could not listen on the address, unless the job's own running process holds it. `option`
/// names the address in messages. It opens no port, and asks only an address of this machine that is in use.
void check_listen_address(const config::Settings& settings, const config::Address& address, bool tls,
                          std::string_view option, Findings& findings);

}  // namespace starsink::cli
