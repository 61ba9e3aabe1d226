#include "base/resources.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <new>
#include <system_error>

namespace starsink {
namespace {

/// The standard streams, the listeners, the dead letters and their index, and files that are open for a moment.
constexpr size_t kDescriptorsOfProcess = 20;
/// The event loop's pair of sockets, the SQL connection, and spill files.
constexpr size_t kDescriptorsOfSubtask = 6;

}  // namespace

std::optional<Resource> lacking_resource(const std::exception& error) noexcept {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return Resource::kMemory;
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal == nullptr) return std::nullopt;
  const std::error_condition cause = refusal->code().default_error_condition();
  if (cause.category() != std::generic_category()) return std::nullopt;
  // The standard library throws this when it cannot start a thread.
  if (cause == std::errc::resource_unavailable_try_again) return Resource::kThreads;
  return lacking_resource(cause.value());
}

std::optional<Resource> lacking_resource(int error_number) noexcept {
  if (error_number == ENOMEM) return Resource::kMemory;
  if (error_number == EMFILE || error_number == ENFILE) return Resource::kDescriptors;
  return std::nullopt;
}

bool lacks_descriptors() noexcept {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return true;
  for (const int end : ends) ::close(end);
  return false;
}

const char* shortage_text(Resource resource) noexcept {
  switch (resource) {
    case Resource::kMemory:
      return "out of memory; raise the process's limit (ulimit -v or -d), or lower pipeline.parallelism or the buffer "
             "size of each subtask (sink.transaction.multi-table.buffer-size, or sink.buffer-flush.max-bytes)";
    case Resource::kThreads:
      return "cannot start a thread, for lack of threads or of memory for its stack; raise the process's limit on "
             "threads (ulimit -u, TasksMax, pids.max) or on memory (ulimit -v), or lower pipeline.parallelism, the "
             "stack size (ulimit -s) or the buffer size (sink.transaction.multi-table.buffer-size)";
    case Resource::kDescriptors:
      break;
  }
  return "this process is out of file descriptors; raise its limit on open files (ulimit -n, LimitNOFILE), or lower "
         "pipeline.parallelism";
}

Error exhausted(Resource resource, std::string_view place) {
  std::string message = fmt::format("{}{}{}", place, place.empty() ? "" : ": ", shortage_text(resource));
  if (resource == Resource::kDescriptors) message += fmt::format(". The limit is {}", descriptor_limit());
  return {ErrorKind::kExhausted, message};
}

void throw_if_lacking(int error_number, std::string_view place) {
  if (const auto resource = lacking_resource(error_number)) throw exhausted(*resource, place);
}

size_t descriptor_limit() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::min<rlim_t>(limit.rlim_cur, INT32_MAX) : 1024;
}

DescriptorBudget descriptor_budget(size_t parallelism, size_t wanted_requests_in_flight) {
  const auto left_of = [](size_t total, size_t used) { return total - std::min(total, used); };
  const size_t spare =
      left_of(descriptor_limit(), kDescriptorsOfProcess + most_monitor_clients() + parallelism * kDescriptorsOfSubtask);
  const size_t per_request = std::max<size_t>(parallelism, 1) * kConnectionsPerRequest;
  const size_t requests = std::max<size_t>(1, std::min(wanted_requests_in_flight, spare / 2 / per_request));
  return {.requests_in_flight = requests, .source = std::max<size_t>(2, left_of(spare, requests * per_request))};
}

size_t most_monitor_clients() { return std::clamp<size_t>(descriptor_limit() / 32, 2, 64); }

}  // namespace starsink
