#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string_view>

#include "starsink/error.h"

// The process's limits on memory, threads and file descriptors: how to stay within them, and what to say at them.

namespace starsink {

enum class Resource { kMemory, kThreads, kDescriptors };

/// The resource whose lack caused an exception or an `errno`, if that is its cause.
std::optional<Resource> lacking_resource(const std::exception& error) noexcept;
std::optional<Resource> lacking_resource(int error_number) noexcept;
/// Whether the process cannot open two more descriptors. This explains the failure of a library that hides `errno`.
bool lacks_descriptors() noexcept;

/// Says that the resource has run out, and what to do about it. It allocates nothing.
const char* shortage_text(Resource resource) noexcept;
/// Returns kExhausted, with that text after `place`.
Error exhausted(Resource resource, std::string_view place = {});
/// Throws that error if `error_number` means a lack of memory or descriptors.
void throw_if_lacking(int error_number, std::string_view place);

/// The soft limit on open files.
size_t descriptor_limit();

/// A subtask keeps connections to the FE open besides those to the BEs, so it has this many for each request in flight.
inline constexpr size_t kConnectionsPerRequest = 3;

/// How a job shares the limit on open files. The sink gets at most half of what is left after the fixed needs.
struct DescriptorBudget {
  size_t requests_in_flight = 0;  ///< For each subtask. At least one.
  size_t source = 0;              ///< Open input files, or the HTTP source's clients.
};
DescriptorBudget descriptor_budget(size_t parallelism, size_t wanted_requests_in_flight);
/// The budget's share for the clients of `pipeline.metrics.listen`.
size_t most_monitor_clients();

}  // namespace starsink
