#pragma once

#include <span>
#include <string>
#include <string_view>

#include "starsink/config.h"

namespace starsink::sink {

/// The server's name for a codec other than kNone.
std::string_view codec_name(Compression codec);

/// Compresses the pieces into exactly one frame, because the server drops whatever follows the first frame.
std::string compress(Compression codec, std::span<const std::string_view> pieces);

}  // namespace starsink::sink
