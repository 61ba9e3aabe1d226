#pragma once

#include "config/settings.h"
#include "formats/format.h"
#include "pipeline/values/encoder.h"

// The pipeline file's settings, as the formats take them.

namespace starsink::pipeline {

values::EncoderState make_encoder_state(const config::Settings& settings);

}  // namespace starsink::pipeline
