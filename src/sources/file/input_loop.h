#pragma once

#include <cstdint>

#include "sources/file/waiter.h"
#include "sources/source.h"

namespace starsink::sources::file {

/// Reads the inputs once. Under `source.follow`, it keeps listing them and reading what is new until `waiter` is
/// stopped.
void read_inputs(SourceContext& context, Waiter& waiter, uint64_t max_records);

}  // namespace starsink::sources::file
