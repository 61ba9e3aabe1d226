#pragma once

#include <memory>
#include <vector>

#include "config/settings.h"
#include "sources/http/message.h"
#include "sources/source.h"
#include "starsink/error.h"

namespace starsink::sources {

/// Every problem of an HTTP source that shows without listening: the mode, an open address, the token, the TLS files.
std::vector<Error> check_http_source(const config::Settings& settings);

/// Takes `POST /v1/events`; see docs/http-source.md. What `monitoring` calls must last until `run` returns. Throws the
/// first problem of `check_http_source`.
std::unique_ptr<Source> make_http_source(const config::Settings& settings, http::Monitoring monitoring = {});

}  // namespace starsink::sources
