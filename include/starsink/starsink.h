#pragma once

// The whole library. Start reading at sink.h and writer.h.

#include "starsink/admin.h"
#include "starsink/sink.h"
