#include "cli/selftest/masker.h"

#include <algorithm>

#include "base/text.h"
#include "config/reference.h"
#include "config/router.h"
#include "starrocks/addresses.h"
#include "starrocks/client.h"
#include "transport/url.h"

namespace starsink::cli::selftest {
namespace {

constexpr const char* kHostMask = "<host>";
/// A shorter secret is not hidden inside other words. That would garble the text, and the gaps would reveal the secret.
constexpr size_t kShortestSecretInWords = 4;

bool is_word_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }
bool is_address_character(char c) { return is_word_character(c) || c == '.' || c == '-' || c == ':'; }
bool has_only(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

/// Options, Java classes, system tables and source files have dots in their names too.
bool is_known_dotted_name(std::string_view word) {
  constexpr std::string_view kStarts[] = {"com.starrocks.", "java.", "org.apache.", "information_schema."};
  constexpr std::string_view kOptions[] = {"sink.retry.timeout",
                                           "sink.ddl.enabled",
                                           "sink.host-rewrite",
                                           "sink.proxy",
                                           "sink.properties",
                                           "sink.compression",
                                           "sink.assume-server-version",
                                           "sink.tls.ca-file",
                                           "sink.transaction.multi-table.enabled",
                                           "table.schema-change.timeout",
                                           "table.create.properties.replication_num"};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return word.starts_with(start); }) ||
         std::ranges::count(kOptions, word) > 0 || word.ends_with(".cpp") || word.ends_with(".java");
}

/// The host in a run of address characters, such as "10.0.0.1", "be-0.example.com", "be1:8040" or "fe80::1".
std::string_view host_in(std::string_view word) {
  const auto colons = std::ranges::count(word, ':');
  if (has_only(word, "0123456789abcdefABCDEF:.") && (contains(word, "::") || colons >= 7)) return word;
  const size_t colon = word.rfind(':');
  const bool has_port = colon != std::string_view::npos && has_only(word.substr(colon + 1), "0123456789");
  std::string_view host = has_port ? word.substr(0, colon) : word;
  host.remove_prefix(host.rfind(':') + 1);
  if (is_known_dotted_name(host)) return {};
  if (has_only(host, "0123456789.")) return std::ranges::count(host, '.') == 3 ? host : std::string_view();
  if (has_port) return std::ranges::any_of(host, is_letter) ? host : std::string_view();
  const size_t dot = host.rfind('.');
  const bool has_domain = dot != std::string_view::npos && dot + 1 < host.size() && is_letter(host[dot + 1]);
  return has_domain && !contains(host, ".starsink_") ? host : std::string_view();
}

/// Whether the words before a name say that it is a host's, as in "host: be1", "hostname=be1" or "'etl'@'be1'".
bool announces_host(std::string_view before) {
  const size_t end = before.find_last_not_of(" '\"[") + 1;
  const std::string lead = to_lower(before.substr(end - std::min<size_t>(end, 20), std::min<size_t>(end, 20)));
  constexpr std::string_view kLeads[] = {"host:", "host=", "hostname:", "hostname=", "@", "failed to connect to",
                                         "://"};
  return std::ranges::any_of(kLeads, [&](std::string_view words) { return lead.ends_with(words); });
}

std::vector<std::string_view> hosts_in(std::string_view text) {
  std::vector<std::string_view> hosts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_address_character(text[end]);) ++end;
    std::string_view word = text.substr(start, end - start);
    // A full stop or a colon may follow.
    word = word.substr(0, word.find_last_not_of(".:-") + 1);
    if (to_lower(word).starts_with("host:")) word.remove_prefix(5);
    const std::string_view host = host_in(word);
    const bool announced = announces_host(text.substr(0, static_cast<size_t>(word.data() - text.data())));
    hosts.push_back(host.empty() && announced ? word : host);
  }
  return hosts;
}

}  // namespace

Masker::Masker(const config::Settings& settings, std::string_view database) {
  const Config& config = settings.sink;
  std::vector<std::string> secrets = config::secrets(settings);
  secrets.push_back(starrocks::Credentials(config).current().password);
  for (const auto& secret : secrets) hide(secret, "****", secret.size() >= kShortestSecretInWords);
  hide(config.username, "<user>");
  hide(database, "<database>");
  for (const auto& target : config::declared_targets(settings)) hide(target.name.database, "<database>");

  for (const auto& address : starrocks::jdbc_hosts(config.jdbc_url)) hide_host(address);
  for (const auto& url : config.load_urls) hide_host(url);
  hide_host(config.proxy);
  for (const auto& [from, to] : config.host_rewrites) {
    hide_host(from);
    hide_host(to);
  }
  for (const auto& path : {config.password_file, config.tls_ca_file}) hide(path, "<file>");
  if (config.load_properties.contains("warehouse")) hide(config.load_properties.at("warehouse"), "<warehouse>");
  if (config.create_properties.contains("storage_volume"))
    hide(config.create_properties.at("storage_volume"), "<volume>");
}

void Masker::hide(std::string_view name, std::string_view mask, bool anywhere) {
  if (name.empty()) return;
  // Messages may contain the name as `printable` escapes it.
  for (const auto& text : {std::string(name), printable(name, 10'000)})
    names_.push_back({to_lower(text), std::string(mask), anywhere});
}

void Masker::hide_host(std::string_view address) {
  const auto url = transport::Url::parse(address);
  // The error message for a malformed address quotes what follows its credentials.
  const std::string_view host = url ? url->host : address.substr(address.rfind('@') + 1);
  hide(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host, kHostMask);
}

std::string Masker::masked(std::string_view text) const {
  // A host that is recognised in one place is hidden everywhere in the text.
  Masker all = *this;
  for (const auto host : hosts_in(text)) all.hide(host, kHostMask);
  // Try the longest names first, because one name may contain another.
  std::ranges::stable_sort(all.names_, std::greater{}, [](const Name& name) { return name.text.size(); });

  const std::string lower = to_lower(text);
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(all.names_, [&](const Name& name) {
      if (lower.compare(at, name.text.size(), name.text) != 0) return false;
      const size_t end = at + name.text.size();
      return name.anywhere ||
             ((at == 0 || !is_word_character(text[at - 1])) && (end == text.size() || !is_word_character(text[end])));
    });
    result += found == all.names_.end() ? text.substr(at, 1) : found->mask;
    at += found == all.names_.end() ? 1 : found->text.size();
  }
  return result;
}

}  // namespace starsink::cli::selftest
