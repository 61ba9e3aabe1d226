#include "sources/file/waiter.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <array>

namespace starsink::sources::file {

Waiter::Waiter() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)), changes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

void Waiter::stop() {
  stopped_ = true;
  eventfd_write(wake_.get(), 1);
}

bool Waiter::poll_one_second(int descriptor) {
  std::array<pollfd, 2> events{{{descriptor, POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
  ::poll(events.data(), events.size(), 1000);
  throw_if_stopped();
  if (idle_check_) idle_check_();
  return events[0].revents != 0;
}

void Waiter::wait_until_readable(int descriptor) {
  while (!poll_one_second(descriptor)) {
  }
}

void Waiter::wait_for_change(size_t seconds) {
  while (seconds-- > 0 && !poll_one_second(changes_.get())) {
  }
  std::array<char, 4096> events;
  while (::read(changes_.get(), events.data(), events.size()) > 0) {
  }
}

int Waiter::watch_file(const std::string& path) {
  return inotify_add_watch(changes_.get(), path.c_str(), IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF);
}

void Waiter::watch_directory(const std::string& path) {
  inotify_add_watch(changes_.get(), path.empty() ? "." : path.c_str(), IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
}

void Waiter::unwatch(int handle) { inotify_rm_watch(changes_.get(), handle); }

}  // namespace starsink::sources::file
