#include "base/assertion.h"

#include <sysexits.h>

#include <cstdio>
#include <cstdlib>

namespace starsink {

void fail_assertion(const char* condition, const char* file, int line) noexcept {
  std::fprintf(stderr,
               "starsink: internal error: '%s' does not hold at %s:%d. This is a bug in starsink, which stops rather "
               "than commit wrong rows; please report it with this message\n",
               condition, file, line);
  std::_Exit(EX_SOFTWARE);
}

}  // namespace starsink
