#include "starrocks/addresses.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_alphanumeric(char c) { return is_digit(c) || is_letter(c); }

size_t port_colon(std::string_view authority) { return authority.ends_with(']') ? kNowhere : authority.rfind(':'); }

std::string checked_authority(std::string_view authority, std::string_view option, int default_port) {
  const size_t colon = port_colon(authority);
  const std::string_view host = authority.substr(0, colon);
  const std::string_view punctuation = host.starts_with('[') ? "[]:." : "-._";
  const bool host_ok = !host.empty() && std::ranges::all_of(host, [&](char c) {
    return is_alphanumeric(c) || punctuation.find(c) != kNowhere;
  });
  const int port = colon == kNowhere ? default_port : parse_number<uint16_t>(authority.substr(colon + 1)).value_or(0);
  if (!host_ok || port == 0) {
    // What stands before an @ may be a password.
    throw Error(ErrorKind::kConfig,
                fmt::format("{}: '{}' is not host:port, or has credentials in it; write it like fe1:{}", option,
                            printable(authority.substr(authority.rfind('@') + 1)), default_port));
  }
  return fmt::format("{}:{}", host, port);
}

bool asks_for_tls(std::string_view parameters) {
  return std::ranges::any_of(split(to_lower(parameters), '&'), [](const std::string& parameter) {
    return parameter == "usessl=true" || parameter == "requiressl=true" || parameter == "sslmode=required" ||
           parameter == "verifyservercertificate=true" || parameter.starts_with("sslmode=verify");
  });
}

std::string_view without_scheme(std::string_view url) {
  const size_t mark = url.find("://");
  return mark == kNowhere ? url : url.substr(mark + 3);
}

}  // namespace

std::string_view authority_of(std::string_view url) {
  url = without_scheme(url);
  return url.substr(0, url.find_first_of("/?"));
}

transport::SqlOptions sql_options(const Config& config) {
  const std::string_view url = trim(config.jdbc_url);
  transport::SqlOptions options{.read_timeout = config.request_timeout,
                                .tls = contains(url, "?") && asks_for_tls(url.substr(url.find('?') + 1)),
                                .ca_file = config.tls_ca_file};
  if (url.starts_with("jdbc:mysql:") || url.starts_with("jdbc:starrocks:") || url.starts_with("jdbc:mariadb:")) {
    for (const auto& host : split(authority_of(url), ','))
      options.hosts.push_back(checked_authority(host, "jdbc-url", 9030));
  }
  if (options.hosts.empty()) {
    throw Error(ErrorKind::kConfig, "jdbc-url must name the FE's query port, like jdbc:mysql://fe1:9030");
  }
  if (options.tls && !config.tls_verify) {
    throw Error(ErrorKind::kConfig,
                "jdbc-url asks for TLS, but with sink.tls.verify off Connector/C++ may silently use plain text; turn "
                "it on, and "
                "name the server's CA in sink.tls.ca-file");
  }
  // Every host must get its turn within the start-up limit.
  constexpr transport::Duration kForAllHosts{10'000};
  options.connect_timeout = std::min(config.connect_timeout, kForAllHosts / static_cast<int>(options.hosts.size()));
  return options;
}

transport::HttpOptions http_options(const Config& config) {
  return {.connect_timeout = config.connect_timeout,
          .max_in_flight = config.max_requests_in_flight,
          .proxy = config.proxy,
          .ca_file = config.tls_ca_file,
          .verify_tls = config.tls_verify};
}

std::vector<std::string> front_ends(const Config& config) {
  std::vector<std::string> urls;
  for (const auto& url : config.load_urls) {
    const std::string scheme = contains(url, "://") ? to_lower(url.substr(0, url.find("://"))) : "http";
    if (scheme != "http" && scheme != "https") {
      throw Error(ErrorKind::kConfig,
                  fmt::format("load-url: '{}' is not http or https; name the FE's HTTP port, like fe1:8030",
                              printable(scheme)));
    }
    urls.push_back(scheme + "://" + checked_authority(authority_of(url), "load-url", scheme == "http" ? 80 : 443));
  }
  if (urls.empty()) throw Error(ErrorKind::kConfig, "load-url must name the FE's HTTP port, like fe1:8030");
  return urls;
}

std::string follow(std::string_view from, std::string_view location,
                   const std::map<std::string, std::string>& rewrites) {
  std::string_view authority = authority_of(location);
  const std::string_view path = without_scheme(location).substr(authority.size());
  authority.remove_prefix(authority.rfind('@') + 1);
  const size_t colon = std::min(port_colon(authority), authority.size());
  bool secure = from.starts_with("https:") || location.starts_with("https:");

  std::string target(authority);
  auto rewrite = rewrites.find(target);
  if (rewrite == rewrites.end()) rewrite = rewrites.find(target.substr(0, colon));
  if (rewrite != rewrites.end()) {
    if (contains(rewrite->second, "://")) secure = rewrite->second.starts_with("https:");
    target = authority_of(rewrite->second);
    if (port_colon(target) == kNowhere) target += authority.substr(colon);
  }
  return fmt::format("{}://{}{}", secure ? "https" : "http", target, path);
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool plain = is_alphanumeric(c) || c == '-' || c == '_';
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace starsink::starrocks
