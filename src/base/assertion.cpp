#include "base/assertion.h"

#include <sysexits.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

#include "base/resources.h"

namespace starsink {

void fail_assertion(const char* condition, const char* file, int line) noexcept {
  std::fprintf(stderr,
               "starsink: internal error: '%s' does not hold at %s:%d. This is a bug in starsink, which stops rather "
               "than commit wrong rows; please report it with this message\n",
               condition, file, line);
  std::_Exit(EX_SOFTWARE);
}

void exit_on_uncaught_exceptions() {
  std::set_terminate([] {
    const char* cause = "the program was terminated";
    const std::exception_ptr uncaught = std::current_exception();
    try {
      if (uncaught) std::rethrow_exception(uncaught);
    } catch (const std::exception& error) {
      if (const auto resource = lacking_resource(error)) {
        std::fprintf(stderr, "starsink: %s\n", shortage_text(*resource));
        std::_Exit(EX_OSERR);
      }
      cause = error.what();
    } catch (...) {
      cause = "an exception of unknown type";
    }
    std::fprintf(stderr, "starsink: internal error: %s\n", cause);
    std::_Exit(EX_SOFTWARE);
  });
}

}  // namespace starsink
