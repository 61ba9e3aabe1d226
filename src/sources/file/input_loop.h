#pragma once

#include "sources/file/waiter.h"
#include "sources/source.h"

namespace starsink::sources::file {

/// Reads the inputs once. Under `source.follow`, it keeps listing them and reading what is new until `waiter` is
/// stopped. An inspection reads only what is there.
void read_inputs(SourceContext& context, Waiter& waiter);

}  // namespace starsink::sources::file
