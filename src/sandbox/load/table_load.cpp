#include "sandbox/load/table_load.h"

#include <fmt/format.h>

#include <utility>

#include "sandbox/deviations.h"
#include "sandbox/load/compression.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr std::int64_t kMaxLoggedRows = 50;
constexpr std::size_t kMaxLoggedRowBytes = 4096;
constexpr std::size_t kMaxSeparatorBytes = 50;
constexpr std::size_t kJsonParserWindowBytes = 1'000'000;

/// All loads of one table in a transaction must agree on these headers.
constexpr const char* kFixedHeaders[] = {"format",
                                         "columns",
                                         "where",
                                         "column_separator",
                                         "row_delimiter",
                                         "partitions",
                                         "strict_mode",
                                         "timezone",
                                         "strip_outer_array",
                                         "partial_update",
                                         "partial_update_mode",
                                         "merge_condition",
                                         "compression",
                                         "content-encoding"};

/// The sandbox refuses these headers. If it ignored them, it would store different rows than the server does.
constexpr const char* kUnmodelledHeaders[] = {"jsonpaths", "json_root",  "enclose",
                                              "escape",    "trim_space", "enable_merge_commit"};

Headers only_modelled(Headers headers) {
  for (const char* name : kUnmodelledHeaders) {
    if (header_value(headers, name, "false") != "false")
      throw Error(fmt::format("The sandbox does not model the {} header", name));
  }
  return headers;
}

bool is_json_format(const Headers& headers) {
  const std::string format = to_lower(header_value(headers, "format", "csv"));
  if (format != "csv" && format != "json") throw Error("unknown data format, format=" + format);
  return format == "json";
}

std::string compression_of(const Headers& headers) {
  if (headers.contains("compression") && headers.contains("content-encoding")) {
    throw Error("Only one of http header content-encoding and compression can be set");
  }
  std::string name = to_lower(header_value(headers, "compression", header_value(headers, "content-encoding")));
  if (!name.empty() && !is_known_compression(name)) throw Error("Unsupported compression type: " + name);
  return name;
}

/// Reads a separator from a header. It may be given in hex, as \x0102, \x01\x02 or 0x0102.
std::string separator_of(const Headers& headers, const std::string& name, const std::string& otherwise) {
  std::optional<std::string> bytes = header_value(headers, name, otherwise);
  if (bytes == "\\t" || bytes == "\\n") return bytes == "\\t" ? "\t" : "\n";
  if (const std::string text = to_lower(*bytes); text.starts_with("\\x") || text.starts_with("0x")) {
    bytes = from_hex(join(split(std::string_view(text).substr(2), "\\x"), ""));
  }
  if (!bytes || bytes->empty() || bytes->size() > kMaxSeparatorBytes)
    throw Error("Invalid " + name + ": it takes 1 to 50 bytes");
  return *bytes;
}

}  // namespace

TableLoad::TableLoad(Store& store, TablePtr table, Headers sent, Headers planned)
    : options_(store.options()),
      first_headers_(std::move(sent)),
      headers_(only_modelled(std::move(planned))),
      json_(is_json_format(headers_)),
      builder_(store, std::move(table), headers_, json_ ? RowFormat::kJson : RowFormat::kCsv),
      compression_(json_ ? compression_of(headers_) : ""),
      column_separator_(separator_of(headers_, "column_separator", "\t")),
      row_delimiter_(separator_of(headers_, "row_delimiter", "\n")),
      lines_to_skip_(to_integer(header_value(headers_, "skip_header")).value_or(0)) {
  const auto& names = builder_.field_names();
  for (std::size_t i = 0; i < names.size(); ++i) field_positions_.emplace(names[i], i);
}

std::optional<std::string> TableLoad::refusal(const Headers& headers, std::size_t json_size_limit) const {
  for (const char* name : kFixedHeaders) {
    if (header_value(headers, name) != header_value(first_headers_, name)) return "load request not equal last.";
  }
  const std::size_t total = counts_.bytes + to_integer(header_value(headers, "content-length")).value_or(0);
  if (json_ && total > json_size_limit && !equal_ignoring_case(header_value(headers, "ignore_json_size"), "true")) {
    return fmt::format(
        "The size of this batch exceed the max size [{}] of json type data data [ {} ]. Set ignore_json_size to skip "
        "the check",
        json_size_limit, total);
  }
  return std::nullopt;
}

void TableLoad::append(std::string body, std::vector<std::string> rejected_texts) {
  counts_.bytes += static_cast<std::int64_t>(body.size());
  rejected_texts_ = std::move(rejected_texts);
  buffer_ = buffer_.empty() ? std::move(body) : buffer_ + body;
  read_buffer(false);
}

void TableLoad::discard(const std::string& body) {
  counts_.bytes += static_cast<std::int64_t>(body.size());
  ++counts_.loaded;
}

void TableLoad::read_buffer(bool last) {
  if (!failure_.empty() || buffer_.empty()) return;
  try {
    if (!json_) return read_csv(last);
    const std::string body = std::exchange(buffer_, {});
    read_json(compression_.empty() ? std::string_view(body) : decompress(compression_, body));
  } catch (const Error& error) {
    failure_ = error.what();
    error_log_ += "Error: " + failure_ + "\n";
  }
}

void TableLoad::read_json(std::string_view text) {
  text = trim(text);
  if (text.empty()) return;
  const bool array = equal_ignoring_case(header_value(headers_, "strip_outer_array"), "true");
  if (array != text.starts_with('['))
    throw Error("Failed to parse json: the data does not agree with strip_outer_array");
  if (array) {
    const auto read = read_json_items(text, [this](const JsonItem& element) { read_json_record(element.value.raw); });
    if (read.size() != text.size()) throw Error("Failed to parse json: there is more after the array");
    return;
  }
  // A row that is larger than the window of a BE's JSON parser can make the BE read other rows of the body twice. The
  // sandbox always reads all the other rows twice.
  const std::string_view large = read_json_records(text);
  if (large.empty()) return;
  const std::size_t start = large.data() - text.data();
  read_json_records(text.substr(0, start));
  if (deviates(options_, "lone-large-row-doubled")) read_json_record(large);
  read_json_records(text.substr(start + large.size()));
}

std::string_view TableLoad::read_json_records(std::string_view text) {
  std::string_view large;
  for (text = trim(text); !text.empty();) {
    const std::string_view record = read_json_record(text);
    if (large.empty() && record.size() > kJsonParserWindowBytes) large = record;
    text = trim(text.substr(record.size()));
  }
  return large;
}

std::string_view TableLoad::read_json_record(std::string_view text) {
  if (!text.starts_with('{')) throw Error("Failed to parse json: expected '{'");
  fields_.assign(builder_.field_names().size(), {});
  const std::string_view record = read_json_items(text, [this](const JsonItem& member) {
    const auto name = member.key.raw.substr(1, member.key.raw.size() - 2);
    const auto found = field_positions_.find(name.find('\\') == std::string_view::npos ? name : member.key.text());
    if (found != field_positions_.end() && fields_[found->second].raw.empty()) fields_[found->second] = member.value;
  });
  add_record(record, fields_);
  return record;
}

void TableLoad::read_csv(bool last) {
  const std::string text = std::exchange(buffer_, {});
  auto lines = split(text, row_delimiter_);
  if (!last) buffer_ = lines.back();
  if (!last || lines.back().empty()) lines.pop_back();
  for (const auto line : lines) {
    if (lines_to_skip_-- > 0 || line.empty()) continue;
    std::vector<Field> fields;
    for (const auto part : split(line, column_separator_)) {
      fields.push_back({part == "\\N" ? Field::Kind::kNull : Field::Kind::kCsv, part});
    }
    const std::size_t expected = builder_.field_names().size();
    if (fields.size() == expected) {
      add_record(line, fields);
    } else {
      filter(line, fmt::format("Target column count: {} doesn't match source value column count: {}", expected,
                               fields.size()));
    }
  }
}

void TableLoad::add_record(std::string_view record, const std::vector<Field>& fields) {
  for (const auto& text : rejected_texts_) {
    if (record.find(text) != std::string_view::npos) return filter(record, "The sandbox was told to reject this row");
  }
  const std::size_t rows_before = batch().rows.size();
  if (const auto reason = builder_.add(fields)) return filter(record, *reason);
  const bool selected = batch().rows.size() > rows_before;
  ++(selected ? counts_.loaded : counts_.unselected);
  batch().bytes += static_cast<std::int64_t>(record.size());
}

void TableLoad::filter(std::string_view record, const std::string& reason) {
  if (++counts_.filtered <= kMaxLoggedRows)
    error_log_ += fmt::format("Error: {}. Row: {}\n", reason, record.substr(0, kMaxLoggedRowBytes));
}

bool TableLoad::too_many_filtered() const {
  const Value ratio = convert(header_value(headers_, "max_filter_ratio"), {Type::Kind::kDouble});
  const double allowed = is_null(ratio) ? 0 : std::get<double>(ratio);
  return static_cast<double>(counts_.filtered) > allowed * static_cast<double>(counts_.filtered + counts_.loaded);
}

}  // namespace starsink::sandbox
