#pragma once

#include <string>
#include <string_view>

#include "change/letter_header.h"
#include "starsink/hooks.h"
#include "starsink/schema.h"

// The lines of a dead-letter file.

namespace starsink::pipeline {

std::string header_line(const Rejection& rejection, const LetterHeader& header);
/// A line of the `events` format. `row` and `old` are JSON objects, and either may be empty.
std::string event_line(const TableName& table, std::string_view op, std::string_view row, std::string_view old = {});
/// The line for a record that could not be decoded. Every byte of `text` can be recovered from it.
std::string unparsed_line(std::string_view text);
/// Stands for such a record if it may hold an excluded column.
inline constexpr std::string_view kWithheldLine = R"({"unparsed":null,"withheld":"it may hold an excluded column"})";
/// The text of a kUnread row must be one of the lines above.
std::string line_for(const RejectedRow& row);

/// The parts of a line from `event_line`. They are empty for an unparsed one.
struct EventLine {
  std::string table;
  std::string_view row;
  std::string_view old;
};
EventLine read_event_line(std::string_view line);

}  // namespace starsink::pipeline
