#include "sink/protocol/startup.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/exceptions.h"
#include "base/name_limits.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "config/table_settings.h"
#include "sink/rows/load_options.h"
#include "starrocks/addresses.h"
#include "starrocks/sql_text.h"
#include "starsink/admin.h"

namespace starsink {

std::vector<Error> check_config(const Config& config) {
  std::vector<Error> problems = sink::check_load_properties(config);
  const auto require = [&](bool holds, const char* message) {
    if (!holds) problems.emplace_back(ErrorKind::kConfig, message);
  };
  passes(problems, [&] { starrocks::sql_options(config); });
  passes(problems, [&] { starrocks::front_ends(config); });
  passes(problems,
         [&] { starrocks::quoted_name(TableName{config.database.empty() ? "any" : config.database, "any"}); });
  passes(problems, [&] { check_name(kJobName, config.job_name, ErrorKind::kConfig); });
  for (const auto& table : config.tables) {
    passes(problems, [&] { config::check_entry_name(table.name); });
    if (!passes(problems, [&] { sink::column_mappings(table); }))
      problems.back() = {ErrorKind::kConfig,
                         fmt::format("tables: {}: {}", printable(table.name), problems.back().what())};
  }
  require(!config.username.empty() && !contains(config.username, ":"),
          "username must name the StarRocks account, without a colon");

  const std::string_view label_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
  require(
      config.label_prefix.size() <= 90 && config.label_prefix.find_first_not_of(label_characters) == std::string::npos,
      "sink.label-prefix takes up to 90 letters, digits, - and _");
  require(config.parallelism >= 1 && config.parallelism <= 1024, "pipeline.parallelism must be from 1 to 1024");
  require(config.buffer_size >= 1024, "sink.transaction.multi-table.buffer-size must be at least 1kb");
  require(config.max_requests_in_flight >= 1, "sink.max-requests-in-flight must be at least 1");
  require(std::min({config.flush_interval, config.connect_timeout, config.request_timeout, config.transaction_timeout,
                    config.schema_change_timeout, config.stall_threshold}) > Config::Duration::zero(),
          "the flush interval and the timeouts must be above zero");
  require(load_time_zone(config.time_zone).has_value(),
          "pipeline.local-time-zone must be a zone such as Asia/Shanghai or GMT-08:00");
  require(config.assume_server_version.empty() || starrocks::Version::parse(config.assume_server_version),
          "sink.assume-server-version must be a version such as 4.0.7");
  if (config.semantic == Semantic::kExactlyOnce) {
    require(config.multi_table, "sink.semantic: exactly-once needs sink.transaction.multi-table.enabled: true");
    require(!config.job_name.empty(),
            "sink.semantic: exactly-once needs pipeline.name, the job's identity across restarts");
  }
  return problems;
}

namespace sink {
namespace {

constexpr Duration kStartupTimeout{13'000};

void check_version(Context& context, const std::string& reported) {
  const Config& config = context.config;
  const std::string text = printable(config.assume_server_version.empty() ? reported : config.assume_server_version);
  const auto version = starrocks::Version::parse(text);
  if (!version) {
    throw Error(ErrorKind::kConfig,
                fmt::format("the server's version '{}' does not parse, and sink.transaction.multi-table.enabled "
                            "needs 4.0 or later; state the version in sink.assume-server-version",
                            text));
  }
  if (*version < starrocks::kMultiTableSince) {
    throw Error(ErrorKind::kConfig,
                fmt::format("the server is version {}, but sink.transaction.multi-table.enabled needs 4.0 or "
                            "later; upgrade, or turn that option off",
                            text));
  }
  if (*version < starrocks::kRollbackWorksSince) {
    if (config.semantic == Semantic::kExactlyOnce) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("the server is version {}, but sink.semantic: exactly-once needs 4.0.7 or later; "
                              "upgrade, or use at-least-once",
                              text));
    }
    context.log(LogLevel::kWarning,
                fmt::format("the server is version {}, where a rollback does not stop a multi-table transaction, "
                            "so a retry may store rows twice; upgrade to 4.0.7 or later",
                            text));
  }
  context.version = *version;
}

/// Tries each FE until one answers. An error from the server counts as an answer.
Task<transport::SqlReply> query_at_startup(Session& session, std::string query, transport::Instant deadline) {
  const auto hosts = static_cast<int>(starrocks::sql_options(session.context.config).hosts.size());
  const std::vector<std::string> statements(1, query + " LIMIT 1");
  transport::SqlReply reply{.reach = transport::Reach::kUnanswered, .error = "no answer in time"};
  // Limit each try, so that an FE that accepts the connection and then hangs leaves time for the next.
  for (int tries_left = hosts + 1; tries_left > 0 && session.io.now() < deadline; --tries_left) {
    const auto left = std::chrono::ceil<Duration>(deadline - session.io.now());
    reply = co_await session.client.query(statements, std::min(left, kStartupTimeout / hosts));
    if (reply.reach != transport::Reach::kUnanswered) break;
  }
  co_return reply;
}

std::string only_value(const transport::SqlReply& reply) {
  if (reply.reach == transport::Reach::kExhausted) throw Error(ErrorKind::kExhausted, reply.error);
  if (!reply.ok()) {
    throw Error(ErrorKind::kUnavailable,
                fmt::format("cannot query StarRocks: {}; check that it runs, and that jdbc-url names the FE's "
                            "query port, 9030 by default",
                            printable(reply.error, 1000)));
  }
  return reply.rows.empty() || reply.rows[0].empty() ? "" : reply.rows[0][0].value_or("");
}

}  // namespace

void require_valid(const Config& config) {
  std::vector<std::string> messages;
  for (const auto& problem : check_config(config)) messages.emplace_back(problem.what());
  if (!messages.empty()) throw Error(ErrorKind::kConfig, join(messages, "\n"));
}

Task<std::string> connect_to_server(Session& session) {
  const transport::Instant deadline = session.io.now() + kStartupTimeout;
  const auto is_refusal = [](const transport::SqlReply& reply) { return reply.code != 0; };
  transport::SqlReply reply = co_await query_at_startup(session, "SELECT CURRENT_VERSION()", deadline);
  // Older servers need a live BE for that function.
  if (is_refusal(reply)) reply = co_await query_at_startup(session, "SELECT @@version_comment", deadline);
  const std::string reported = only_value(reply);
  if (session.context.config.multi_table) check_version(session.context, reported);

  const auto version = starrocks::Version::parse(reported);
  if (version && *version < starrocks::kCaseInsensitiveNamesSince) co_return reported;
  reply = co_await query_at_startup(session, "SELECT @@enable_table_name_case_insensitive", deadline);
  const std::string lowercases = is_refusal(reply) ? "" : to_lower(only_value(reply));
  if (lowercases == "1" || lowercases == "true") session.context.set_lowercases_names();
  co_return reported;
}

}  // namespace sink
}  // namespace starsink
