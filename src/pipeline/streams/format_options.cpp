#include "pipeline/streams/format_options.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/time_zone.h"
#include "starsink/error.h"

namespace starsink::pipeline {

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
