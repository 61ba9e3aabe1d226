#pragma once

/// Marks what the shared library exports.
#define STARSINK_API __attribute__((visibility("default")))
