#pragma once

#include "config/settings.h"
#include "formats/decoder.h"
#include "formats/framing/framer.h"
#include "pipeline/values/encoder.h"

// The pipeline file's settings, as the formats take them.

namespace starsink::pipeline {

formats::FramerOptions framer_options(const config::Settings& settings);
formats::DecoderOptions decoder_options(const config::Settings& settings);
values::EncoderState make_encoder_state(const config::Settings& settings);

}  // namespace starsink::pipeline
