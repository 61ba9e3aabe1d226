#include "cli/standard_streams.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "cli/signals.h"

namespace starsink::cli {

void fill_closed_standard_streams() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(number, F_GETFD) >= 0) continue;
    // `open` takes the lowest free number, which is this one. A chroot may have no /dev/null.
    if (::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0) ::open("/", O_PATH);
  }
}

int OutputStream::write(std::string_view text) {
  constexpr int kPatienceMs = 1000;
  while (!text.empty()) {
    pollfd room{descriptor_, POLLOUT, 0};
    if (::poll(&room, 1, gave_up_ ? 0 : kPatienceMs) == 0) {
      gave_up_ = gives_up_ && Signals::stop_has_come();
      if (gave_up_) return ETIMEDOUT;
      continue;
    }
    // A pipe that has room takes PIPE_BUF bytes without blocking.
    const ssize_t written =
        ::write(descriptor_, text.data(), gives_up_ ? std::min<size_t>(text.size(), PIPE_BUF) : text.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) return errno;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

}  // namespace starsink::cli
