#include "starrocks/addresses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "config/url_credentials.h"
#include "starrocks/tls_settings.h"
#include "starsink/error.h"
#include "transport/url.h"

namespace starsink::starrocks {
namespace {

using transport::Url;

constexpr auto kNowhere = std::string_view::npos;

[[noreturn]] void refuse_address(std::string_view option, std::string_view address, int usual_port) {
  // The text before an @ may be a password, so the message leaves it out.
  throw Error(ErrorKind::kConfig,
              fmt::format("{}: '{}' is not host:port, or has credentials in it; write it like fe1:{}", option,
                          printable(address.substr(address.rfind('@') + 1)), usual_port));
}

/// Returns "host:port" for one entry of a JDBC URL's host list.
std::string checked_jdbc_host(std::string_view entry) {
  constexpr int kQueryPort = 9030;
  const size_t colon = entry.ends_with(']') ? kNowhere : entry.rfind(':');
  const std::string_view host = entry.substr(0, colon);
  const std::string_view punctuation = host.starts_with('[') ? "[]:." : "-._";
  const bool host_ok = !host.empty() && std::ranges::all_of(host, [&](char c) {
    return is_digit(c) || is_letter(c) || punctuation.find(c) != kNowhere;
  });
  const int port = colon == kNowhere ? kQueryPort : parse_number<uint16_t>(entry.substr(colon + 1)).value_or(0);
  if (!host_ok || port == 0) refuse_address("jdbc-url", entry, kQueryPort);
  return fmt::format("{}:{}", host, port);
}

}  // namespace

std::vector<std::string> jdbc_hosts(std::string_view jdbc_url) {
  if (const size_t mark = jdbc_url.find("://"); mark != kNowhere) jdbc_url.remove_prefix(mark + 3);
  return split(jdbc_url.substr(0, jdbc_url.find_first_of("/?")), ',');
}

std::string authority_of(std::string_view url) { return Url::parse(url).value_or(Url()).authority(); }

transport::SqlOptions sql_options(const Config& config) {
  const std::string_view url = trim(config.jdbc_url);
  transport::SqlOptions options{
      .read_timeout = config.request_timeout, .tls = jdbc_tls(url).value_or(false), .ca_file = config.tls_ca_file};
  if (const size_t at = config::end_of_credentials(url); at != kNowhere)
    refuse_address("jdbc-url", url.substr(0, url.find('?', at)), 9030);
  if (url.starts_with("jdbc:mysql:") || url.starts_with("jdbc:starrocks:") || url.starts_with("jdbc:mariadb:")) {
    for (const auto& host : jdbc_hosts(url)) options.hosts.push_back(checked_jdbc_host(host));
  }
  if (options.hosts.empty()) {
    throw Error(ErrorKind::kConfig, "jdbc-url must name the FE's query port, like jdbc:mysql://fe1:9030");
  }
  refuse_half_set_tls(config);
  if (options.tls && !config.tls_verify) {
    throw Error(ErrorKind::kConfig,
                "jdbc-url asks for TLS, but with sink.tls.verify off Connector/C++ may silently use plain text; turn "
                "it on, and name the server's CA in sink.tls.ca-file");
  }
  // Shorten the timeout, so that every host is tried before the start-up limit.
  constexpr transport::Duration kForAllHosts{10'000};
  options.connect_timeout = std::min(config.connect_timeout, kForAllHosts / static_cast<int>(options.hosts.size()));
  return options;
}

std::vector<std::string> front_ends(const Config& config) {
  std::vector<std::string> urls;
  for (const auto& text : config.load_urls) {
    auto url = Url::parse(text);
    if (url && url->scheme != "http" && url->scheme != "https") {
      throw Error(ErrorKind::kConfig,
                  fmt::format("load-url: '{}' is not http or https; name the FE's HTTP port, like fe1:8030",
                              printable(url->scheme)));
    }
    if (!url || url->has_credentials || url->port == "0") refuse_address("load-url", text, 8030);
    if (url->port.empty()) url->port = url->scheme == "http" ? "80" : "443";
    urls.push_back(url->origin());
  }
  if (urls.empty()) throw Error(ErrorKind::kConfig, "load-url must name the FE's HTTP port, like fe1:8030");
  return urls;
}

std::string follow(std::string_view from, std::string_view location,
                   const std::map<std::string, std::string>& rewrites) {
  auto url = Url::parse(location);
  if (!url) return {};
  bool secure = from.starts_with("https:") || url->scheme == "https";

  auto rewrite = rewrites.find(url->authority());
  if (rewrite == rewrites.end()) rewrite = rewrites.find(url->host);
  if (rewrite != rewrites.end()) {
    const Url replacement = Url::parse(rewrite->second).value_or(Url{.host = rewrite->second});
    if (contains(rewrite->second, "://")) secure = replacement.scheme == "https";
    url->host = replacement.host;
    if (!replacement.port.empty()) url->port = replacement.port;
  }
  url->scheme = secure ? "https" : "http";
  return url->origin() + url->target;
}

}  // namespace starsink::starrocks
