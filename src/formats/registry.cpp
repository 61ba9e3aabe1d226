#include <algorithm>

#include "base/assertion.h"
#include "formats/format.h"
#include "formats/framing/transcoder.h"

namespace starsink::formats {

extern const Format kEventsFormat, kJsonFormat, kCsvFormat, kWal2jsonFormat, kDebeziumFormat, kCanalFormat,
    kMaxwellFormat;

std::span<const Format* const> all_formats() {
  static constexpr const Format* kAll[] = {&kEventsFormat,   &kJsonFormat,  &kCsvFormat,    &kWal2jsonFormat,
                                           &kDebeziumFormat, &kCanalFormat, &kMaxwellFormat};
  return kAll;
}

const Format& format_named(std::string_view name) {
  const auto found = std::ranges::find(all_formats(), name, &Format::name);
  STARSINK_ASSERT(found != all_formats().end());
  return **found;
}

config::LoadOptions with_encoding_check(config::LoadOptions options) {
  options.check_encoding = check_encoding;
  return options;
}

DecoderOptions decoder_options(const config::Settings& settings) {
  constexpr size_t kLeastCacheBytes = size_t{8} << 20;
  const config::SourceSettings& source = settings.source;
  return {.format = source.format,
          .transactions = source.transactions,
          .table = source.table,
          .max_nesting = settings.pipeline.max_nesting,
          .cache_bytes = std::max(settings.sink.buffer_size / 2, kLeastCacheBytes),
          .sanitize = settings.sink.sanitize_error_log,
          .settings = source.formats};
}

FramerOptions framer_options(const config::Settings& settings) {
  return {.csv = format_of(settings).delimited,
          .max_record_bytes = settings.pipeline.max_line_size,
          .encoding = settings.source.encoding,
          .csv_syntax = csv_syntax(settings.source.formats),
          .raw_breaks = format_of(settings).raw_breaks,
          .omits_long_lines = !settings.pipeline.dead_letter.empty()};
}

std::string position_text(std::string_view partition, uint64_t offset) {
  for (const Format* format : all_formats()) {
    const LogPositions* log = format->log_positions;
    if (log != nullptr && log->partition == partition.substr(0, partition.find(':'))) return log->text(offset);
  }
  return std::to_string(offset);
}

}  // namespace starsink::formats
