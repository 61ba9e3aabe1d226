#include "pipeline/state/dead_letter.h"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/decoder.h"
#include "starsink/error.h"

namespace starsink::pipeline {
namespace {

/// Returns any bytes as a JSON string. Bytes that are not UTF-8 get a prefix and backslash escapes. So does text
/// that starts with the prefix itself, so that no two inputs give the same string.
std::string quote_bytes(std::string_view bytes) {
  constexpr std::string_view kPrefix = "escaped bytes: ";
  if (is_utf8(bytes) && !bytes.starts_with(kPrefix)) return json_string(bytes);
  std::string text(bytes);
  replace_all(text, "\\", "\\\\");
  return json_string(std::string(kPrefix) + printable(text, text.size()));
}

}  // namespace

std::string header_line(const Rejection& rejection, const LetterHeader& header) {
  const auto now = cctz::format("%Y-%m-%dT%H:%M:%E6SZ", std::chrono::system_clock::now(), cctz::utc_time_zone());
  std::string line =
      fmt::format(R"({{"starsink_dead_letter":{},"reason":{},"source_partition":{},"time":"{}")",
                  formats::kDeadLetterVersion, quote_bytes(rejection.reason), quote_bytes(rejection.partition), now);
  if (!header.id.empty())
    line += fmt::format(R"(,"id":{},"index":{})", json_string(header.id), quote_bytes(header.index));
  return line + '}';
}

std::string line_for(const RejectedRow& row) {
  switch (row.kind) {
    case RejectedRow::Kind::kUpsert:
      return event_line(*row.table, "upsert", row.text);
    case RejectedRow::Kind::kUpdate:
      return event_line(*row.table, "update", row.text, row.old_key);
    case RejectedRow::Kind::kRemove:
      return event_line(*row.table, "delete", row.text);
    case RejectedRow::Kind::kTruncate:
      return event_line(*row.table, "truncate", {});
    case RejectedRow::Kind::kUnread:
      break;
  }
  return std::string(row.text);
}

std::string event_line(const TableName& table, std::string_view op, std::string_view row, std::string_view old) {
  std::string line = fmt::format(R"({{"table":{},"op":"{}")", json_string(table.text()), op);
  if (!row.empty()) line.append(R"(,"row":)").append(row);
  if (!old.empty()) line.append(R"(,"old":)").append(old);
  // In valid JSON, a line break can only be white space between tokens.
  std::replace_if(line.begin(), line.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return line + '}';
}

std::string unparsed_line(std::string_view text) { return R"({"unparsed":)" + quote_bytes(text) + '}'; }

EventLine read_event_line(std::string_view line) {
  EventLine event;
  std::string_view table;
  try {
    JsonCursor(line).read_object({{"table", &table}, {"row", &event.row}, {"old", &event.old}});
  } catch (const Error&) {
    return {};  // The line nests one level deeper than its row, and may pass the limit.
  }
  event.table = text_of(table);
  return event;
}

}  // namespace starsink::pipeline
