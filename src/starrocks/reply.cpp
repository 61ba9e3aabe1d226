#include "starrocks/reply.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <array>

#include "base/text.h"
#include "starrocks/addresses.h"

namespace starsink::starrocks {
namespace {

struct Symptom {
  std::string_view words;  ///< Part of the status or the message, in lower case.
  Cause cause;
  std::string_view remedy;
  ErrorKind kind = ErrorKind::kConfig;
  bool hits_all_tables = false;
};

/// A permanent failure that no table is to blame for.
constexpr Symptom of_sink(std::string_view words, std::string_view remedy) {
  return {words, Cause::kPermanent, remedy, ErrorKind::kConfig, true};
}

constexpr std::string_view kCheckLoadUrl = "load-url must name the FE's HTTP port, 8030 by default";
constexpr std::string_view kCheckTable = "check that the table exists as it did when the sink started";
constexpr std::string_view kCheckSettings = "check the table's settings and sink.properties.*";
constexpr std::string_view kGiveColumn = "give that column in every row, or change the table's settings";
constexpr std::string_view kCheckExpressions = "check the table's load-expressions";
constexpr std::string_view kGiveExpression =
    "give the column one of the table's load-expressions, such as to_bitmap(uid) or hll_hash(uid)";
constexpr std::string_view kSmallerBatches = "lower sink.transaction.multi-table.buffer-size";

/// Before 4.1.6, this is all that a multi-table commit says if the server has rejected every row of a table.
constexpr std::string_view kNoRows = "no rows were imported";

// The first match counts.
constexpr std::array kSymptoms = std::to_array<Symptom>({
    {"automatic create partition failed", Cause::kPermanent,
     "before 4.1.6 a multi-table transaction cannot create partitions: create them ahead, upgrade, or turn "
     "sink.transaction.multi-table.enabled off"},
    {"immutable partition failed", Cause::kPermanent, kRemedyForAutomaticBuckets},
    {"larger than limit", Cause::kBusy},
    {"too many versions", Cause::kBusy},
    {"compaction score", Cause::kBusy},
    {"ingestion slowdown", Cause::kBusy},
    {"mem_limit_exceeded", Cause::kBusy},
    {"memory limit", Cause::kBusy},
    {"memory of process exceed", Cause::kBusy},
    {"no backend alive", Cause::kBusy},
    {"load timeout", Cause::kTimeout},
    {"before job timeout", Cause::kTimeout},
    {"pending timeout", Cause::kTimeout},
    {"max filter rate", Cause::kData},
    {"too many filtered rows", Cause::kData},
    {"data_quality_error", Cause::kData},
    {"primary key size exceed", Cause::kData},
    {"failed to parse json", Cause::kData},
    {"failed to iterate", Cause::kData},
    {"parse error", Cause::kData},
    {"tracking_url", Cause::kData},
    {"must provide all sort key columns", Cause::kPermanent,
     "give each partial row the sort key, or order the table by key columns"},
    {kNoRows, Cause::kSuspect},
    {"not_authorized", Cause::kPermanent, "grant the account INSERT on the table", ErrorKind::kDenied},
    {"access denied", Cause::kPermanent, "grant the account INSERT on the table", ErrorKind::kDenied},
    {"failed to find table", Cause::kPermanent, kCheckTable},
    {"unknown table", Cause::kPermanent, kCheckTable},
    {"unknown database", Cause::kPermanent, kCheckTable},
    {"database[", Cause::kPermanent, kCheckTable},
    {"unknown column", Cause::kPermanent, kCheckTable},
    // Errors from planning a load. In a multi-table transaction, only their text distinguishes them from transient
    // ones.
    {"has no default value", Cause::kPermanent, kGiveColumn},
    {"not in partial update columns", Cause::kPermanent, kGiveColumn},
    {"needs to be used for expression evaluation", Cause::kPermanent, kGiveColumn},
    {"can not be specified", Cause::kPermanent, "exclude the generated column in the table's settings"},
    {"hll column must use", Cause::kPermanent, kGiveExpression},
    {"function return type is bitmap", Cause::kPermanent, kGiveExpression},
    {"can not ref generated column", Cause::kPermanent, kCheckExpressions},
    {"duplicate column", Cause::kPermanent, kCheckExpressions},
    {"mapping column is not in table", Cause::kPermanent, kCheckExpressions},
    {"can't be found in column list", Cause::kPermanent, kCheckExpressions},
    {"analyze error", Cause::kPermanent, kCheckExpressions},
    {"analyzing error", Cause::kPermanent, kCheckExpressions},
    {"syntax error", Cause::kPermanent, kCheckExpressions},
    {"cannot cast", Cause::kPermanent, kCheckExpressions},
    {"table with empty partition", Cause::kPermanent, "add a partition to the table"},
    {"unknown partition", Cause::kPermanent, "check sink.properties.partitions"},
    of_sink("can only be sent to fe nodes", "load-url must name an FE, not a BE"),
    {"not equal", Cause::kPermanent, kCheckSettings},
    {"analysis_error", Cause::kPermanent, kCheckSettings},
    {"invalid_argument", Cause::kPermanent, kCheckSettings},
    of_sink("unsupported compression", "turn sink.compression off"),
    of_sink("label format error", "check sink.label-prefix"),
    {"exceed the max size", Cause::kPermanent, kSmallerBatches},
    {"body size", Cause::kPermanent, kSmallerBatches},
    {"json payload limit", Cause::kPermanent, kSmallerBatches},
    {"txn_not_exists", Cause::kSuspect},
    {"has already been cancelled", Cause::kSuspect},
    {"is aborting", Cause::kSuspect},
    {"current transaction is aborted", Cause::kSuspect},
    of_sink("http 404", kCheckLoadUrl),
    {"http 400", Cause::kPermanent, kCheckSettings},
});

std::string tracking_url(std::string_view message) {
  const size_t mark = message.find("tracking_url");
  const size_t start = message.find("http", mark);
  if (start == std::string_view::npos) return {};
  return std::string(message.substr(start, message.find_first_of(" ,}\n", start) - start));
}

}  // namespace

LoadReply LoadReply::parse(const transport::HttpReply& http, std::string url) {
  LoadReply reply{.reach = http.reach, .url = std::move(url), .message = printable(http.error, 1000)};
  if (http.reach != transport::Reach::kAnswered) return reply;

  simdjson::dom::parser parser;
  simdjson::dom::object object;
  if (http.status == 200 && parser.parse(http.body).get(object) == simdjson::SUCCESS) {
    for (const auto [key, value] : object) {
      uint64_t number = 0;
      if (key == "LoadBytes" && value.get(number) == simdjson::SUCCESS) reply.load_bytes = number;
      if (key == "online_backend_num" && value.get(number) == simdjson::SUCCESS) reply.live_back_ends = number;
      std::string_view text;
      if (value.get(text) != simdjson::SUCCESS) continue;
      if (key == "Status" || key == "status") reply.status = printable(text);
      if (key == "Message" || key == "msg") reply.message = text;
      if (key == "state") reply.state = printable(text);
      if (key == "ErrorURL") reply.error_url = text;
    }
  }
  if (!reply.answered()) reply.message = fmt::format("HTTP {} {}", http.status, printable(trim(http.body)));
  reply.error_url = printable(reply.error_url.empty() ? tracking_url(reply.message) : reply.error_url, 1000);
  return reply;
}

bool LoadReply::says(std::string_view words) const { return contains(to_lower(status + ' ' + message), words); }

Failure classify(const LoadReply& reply, std::string_view step) {
  using transport::Reach;
  if (reply.reach == Reach::kExhausted)
    return {.cause = Cause::kNetwork, .message = fmt::format("{}: {}", step, reply.message)};
  if (reply.reach != Reach::kAnswered) {
    Failure failure{
        .cause = reply.reach == Reach::kUnresolved ? Cause::kUnresolved : Cause::kNetwork,
        .message = fmt::format("{}: no answer from {}: {}", step, printable(authority_of(reply.url)), reply.message)};
    if (reply.reach == Reach::kTlsRefused) {
      failure.cause = Cause::kPermanent;
      failure.message += "; name the server's CA in sink.tls.ca-file";
    } else if (contains(reply.message, "HTTP/0.9")) {
      failure.cause = Cause::kPermanent;
      failure.message += fmt::format("; that port does not speak HTTP: {}", kCheckLoadUrl);
    } else if (!reply.may_have_arrived()) {
      failure.message += reply.redirected
                             ? "; the server redirected there: if this machine knows it by another address, set "
                               "sink.host-rewrite or sink.proxy"
                             : fmt::format("; if the server is up, {}", kCheckLoadUrl);
    }
    return failure;
  }

  Failure failure{.cause = reply.error_url.empty() ? Cause::kServer : Cause::kData,
                  .message = fmt::format("{}: {} {}", step, reply.status, printable(reply.message, 1000)),
                  .error_url = reply.error_url};
  for (const auto& symptom : kSymptoms) {
    if (!reply.says(symptom.words)) continue;
    failure.cause = symptom.cause;
    failure.kind = symptom.kind;
    failure.fits_one_table = symptom.cause == Cause::kPermanent && !symptom.hits_all_tables;
    failure.suggests_bad_row = symptom.words == kNoRows;
    failure.stalled = symptom.cause == Cause::kTimeout;
    if (!symptom.remedy.empty()) failure.message += fmt::format("; {}", symptom.remedy);
    break;
  }
  return failure;
}

}  // namespace starsink::starrocks
