#pragma once

/// States an invariant whose breach could corrupt data. It is checked in every build, so keep it off the per-row path.
///
/// A failure writes the place to stderr and ends the process with exit code 70, from whichever thread it is on. It does
/// not throw, because unwinding would close the sink, and closing commits what is buffered.
#define STARSINK_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::starsink::fail_assertion(#condition, __FILE__, __LINE__))

/// Like STARSINK_ASSERT, for the per-row path. Only builds without NDEBUG check it, as the sanitizer builds are.
#ifdef NDEBUG
#define STARSINK_DEBUG_ASSERT(condition) static_cast<void>(sizeof(!(condition)))
#else
#define STARSINK_DEBUG_ASSERT(condition) STARSINK_ASSERT(condition)
#endif

namespace starsink {

[[noreturn, gnu::cold]] void fail_assertion(const char* condition, const char* file, int line) noexcept;

/// Makes an exception that nobody catches end the process as a failed assertion does, on any thread. This replaces the
/// process's terminate handler, so only a program's `main` may call it.
void exit_on_uncaught_exceptions();

}  // namespace starsink
