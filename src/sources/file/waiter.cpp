#include "sources/file/waiter.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <array>
#include <cerrno>
#include <cstring>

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

std::optional<std::set<int>> Waiter::wait_for_change(std::chrono::steady_clock::time_point deadline) {
  const auto is_due = [&] { return std::chrono::steady_clock::now() >= deadline; };
  while (!poll_one_second(changes_.get()) && !is_due()) {
  }
  std::set<int> written;
  bool only_writes = !lacks_watches_;
  std::array<char, 4096> events;
  for (ssize_t size = 0; (size = ::read(changes_.get(), events.data(), events.size())) > 0;) {
    inotify_event event{};
    for (size_t at = 0; at < static_cast<size_t>(size); at += sizeof event + event.len) {
      std::memcpy(&event, &events[at], sizeof event);
      only_writes &= event.mask == IN_MODIFY;
      written.insert(event.wd);
    }
  }
  return only_writes && !is_due() ? std::optional(std::move(written)) : std::nullopt;
}

int Waiter::add_watch(const char* path, uint32_t events) {
  const int handle = inotify_add_watch(changes_.get(), path, events);
  lacks_watches_ |= handle < 0 && (errno == ENOSPC || errno == ENOMEM);
  return handle;
}

int Waiter::watch_file(const std::string& path) {
  return add_watch(path.c_str(), IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF);
}

void Waiter::watch_directory(const std::string& path) {
  add_watch(path.empty() ? "." : path.c_str(), IN_CREATE | IN_MOVED_TO | IN_ONLYDIR);
}

void Waiter::unwatch(int handle) { inotify_rm_watch(changes_.get(), handle); }

}  // namespace starsink::sources::file
