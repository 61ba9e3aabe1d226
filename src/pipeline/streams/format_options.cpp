#include "pipeline/streams/format_options.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/time_zone.h"
#include "starsink/error.h"

namespace starsink::pipeline {

formats::FramerOptions framer_options(const config::Settings& settings) {
  return {.csv = settings.source.format == config::Format::kCsv, .max_record_bytes = settings.pipeline.max_line_size};
}

formats::DecoderOptions decoder_options(const config::Settings& settings) {
  const config::SourceSettings& source = settings.source;
  formats::DecoderOptions options;
  options.format = source.format;
  if (source.transactions) {
    const bool marked = *source.transactions == config::Transactions::kMarked;
    options.transactions = marked ? formats::Transactions::kMarked : formats::Transactions::kPerRow;
  }
  options.table = source.table;
  options.max_nesting = settings.pipeline.max_nesting;
  options.absent_unchanged = source.formats.maxwell_missing_columns == config::MissingColumns::kUnchanged;
  options.unavailable_value = source.formats.debezium_unavailable_value;
  options.csv_delimiter = source.formats.csv_delimiter;
  options.csv_null = source.formats.csv_null;
  options.csv_header = source.formats.csv_header;
  return options;
}

values::EncoderState make_encoder_state(const config::Settings& settings) {
  const config::FormatSettings& given = settings.source.formats;
  const auto zone = load_time_zone(settings.sink.time_zone);
  if (!zone) {
    throw Error(ErrorKind::kConfig,
                fmt::format("pipeline.local-time-zone: there is no zone '{}'; give one such as UTC or Asia/Shanghai",
                            printable(settings.sink.time_zone)));
  }
  values::EncoderState state;
  state.zone = *zone;
  state.sanitize = settings.sink.sanitize_error_log;
  state.date_order = given.date_order;
  state.decimal_separator = given.decimal_separator;
  state.invalid_dates = given.invalid_dates;
  return state;
}

}  // namespace starsink::pipeline
