#include "starrocks/tls_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <string>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

[[noreturn]] void refuse_tls_parameter(std::string_view name) {
  throw Error(ErrorKind::kConfig,
              fmt::format("jdbc-url: starsink cannot tell from the parameter '{}' whether to use TLS; write "
                          "?useSSL=true for TLS with a verified certificate, or ?useSSL=false for plain text",
                          printable(name)));
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_https(std::string_view address) { return to_lower(trim(address)).starts_with("https://"); }

/// The first setting that turns TLS on for a connection; empty if none does.
std::string_view setting_with_tls(const Config& config) {
  if (jdbc_tls(config.jdbc_url).value_or(false)) return "jdbc-url";
  if (std::ranges::any_of(config.load_urls, is_https)) return "load-url";
  const auto rewrites_to_https = [](const auto& rewrite) { return is_https(rewrite.second); };
  return std::ranges::any_of(config.host_rewrites, rewrites_to_https) ? "sink.host-rewrite" : "";
}

}  // namespace

std::optional<bool> jdbc_tls(std::string_view jdbc_url) {
  const size_t mark = jdbc_url.find('?');
  if (mark == std::string_view::npos) return std::nullopt;
  std::string parameters = to_lower(jdbc_url.substr(mark + 1));
  std::ranges::replace_if(parameters, [](char c) { return c == ';' || c == '?'; }, '&');

  std::optional<bool> tls;
  std::string unknown;
  for (const std::string_view parameter : split(parameters, '&')) {
    const size_t equals = std::min(parameter.find('='), parameter.size());
    const std::string_view name = trim(parameter.substr(0, equals));
    const std::string_view value = trim(parameter.substr(std::min(equals + 1, parameter.size())));
    if (name == "sslmode") {
      const bool on = value == "required" || value.starts_with("verify");
      if (!on && !is_among(value, {"disabled", "disable", "preferred"})) refuse_tls_parameter(name);
      tls = on || tls.value_or(false);
    } else if (is_among(name, {"usessl", "requiressl", "verifyservercertificate"})) {
      const bool on = is_among(value, {"true", "yes"});
      if (!on && !is_among(value, {"false", "no"})) refuse_tls_parameter(name);
      if (on || name == "usessl") tls = on || tls.value_or(false);
    } else if (name.starts_with("ssl") || name.ends_with("ssl") || contains(name, "tls") || contains(name, "cert") ||
               contains(name, "keystore") || contains(name, "truststore") || contains(name, "cipher")) {
      unknown = name;
    }
  }
  if (!tls && !unknown.empty()) refuse_tls_parameter(unknown);
  return tls;
}

void refuse_half_set_tls(const Config& config) {
  const std::string_view secured = setting_with_tls(config);
  if (secured.empty()) {
    if (config.tls_ca_file.empty()) return;
    throw Error(ErrorKind::kConfig,
                "sink.tls.ca-file is set, but no connection uses TLS; add ?useSSL=true to jdbc-url and start load-url "
                "with https://, or remove it");
  }
  if (!jdbc_tls(config.jdbc_url)) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{} asks for TLS, but jdbc-url would use plain text; add ?useSSL=true to it, or "
                            "?useSSL=false if you mean that",
                            secured));
  }
  if (!std::ranges::all_of(config.load_urls, [](const std::string& url) { return contains(url, "://"); })) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{} asks for TLS, but a load-url with no scheme would get the password in plain text; "
                            "start each with https://, or with http:// if you mean that",
                            secured));
  }
}

}  // namespace starsink::starrocks
