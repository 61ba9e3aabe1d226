#pragma once

#include <string_view>

namespace starsink::cli {

/// Puts a descriptor in the place of each of stdin, stdout and stderr that is closed, so that no later file or socket
/// takes its number. Using it still fails with EBADF. Call it before anything is opened.
void fill_closed_standard_streams();

/// Stdout or stderr, without a buffer. One thread at a time may use it.
class OutputStream {
 public:
  explicit OutputStream(int descriptor) : descriptor_(descriptor) {}

  /// Writes all of `text`, and returns 0 or the `errno`. After SIGTERM or SIGINT, it gives up with ETIMEDOUT on a
  /// reader that takes nothing for a second, so that the command can end.
  int write(std::string_view text);
  /// Makes `write` wait for the reader however long it takes.
  void never_give_up() { gives_up_ = false; }

 private:
  const int descriptor_;
  bool gives_up_ = true;
  bool gave_up_ = false;
};

}  // namespace starsink::cli
