#include "listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <system_error>

#include "base/text.h"

namespace starsink::bench {
namespace {

struct ClientGone {};

}  // namespace

std::string Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

/// Waits for many bytes at once, because waking this thread for each small write costs the sender CPU time too.
void Connection::await_bytes(size_t count) const {
  const auto wake_at = [&](int bytes) { setsockopt(socket_, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes); };
  wake_at(static_cast<int>(count));
  pollfd readable{.fd = socket_, .events = POLLIN};
  poll(&readable, 1, 100);
  wake_at(1);
}

size_t Connection::receive(char* out, size_t limit) const {
  const ssize_t count = recv(socket_, out, limit, out == nullptr ? MSG_TRUNC : 0);
  if (count <= 0) throw ClientGone();
  return static_cast<size_t>(count);
}

Request Connection::read_head() {
  constexpr size_t kMaxHead = 64 << 10;
  std::array<char, 2048> bytes{};
  while (!contains(unread_, "\r\n\r\n")) {
    if (unread_.size() > kMaxHead) throw std::runtime_error("a request's head is too long");
    unread_.append(bytes.data(), receive(bytes.data(), bytes.size()));
  }
  const size_t size = unread_.find("\r\n\r\n") + 4;
  const auto lines = split(std::string_view(unread_).substr(0, size), '\n');
  unread_.erase(0, size);

  Request request{.target = split(lines.at(0), ' ').at(1)};
  for (size_t index = 1; index < lines.size(); ++index) {
    const std::string_view line = lines[index];
    const size_t colon = line.find(':');
    request.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  if (request.headers.contains("transfer-encoding")) throw std::runtime_error("chunked bodies are not supported");
  request.body_size = parse_number<size_t>(request.header("content-length")).value_or(0);
  return request;
}

size_t Connection::read_body(size_t limit, std::string* out) {
  if (unread_.empty()) {
    await_bytes(std::min<size_t>(limit, 256 << 10));
    if (out == nullptr) return receive(nullptr, limit);
    unread_.resize(limit);
    unread_.resize(receive(unread_.data(), limit));
  }
  const size_t count = std::min(limit, unread_.size());
  if (out != nullptr) out->append(unread_, 0, count);
  unread_.erase(0, count);
  return count;
}

void Connection::write(std::string_view text) const {
  if (send(socket_, text.data(), text.size(), MSG_NOSIGNAL) != std::ssize(text)) throw ClientGone();
}

Listener::Client::Client(int accepted, const Handler& handler) : socket(accepted) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  thread = std::thread([this, &handler] {
    try {
      Connection connection(socket);
      while (handler(connection, connection.read_head())) {
      }
    } catch (const ClientGone&) {  // NOLINT(bugprone-empty-catch): how every connection ends
    } catch (const std::exception& error) {
      std::fprintf(stderr, "server: %s\n", error.what());
    }
    shutdown(socket, SHUT_WR);
    finished = true;
  });
}

Listener::Client::~Client() {
  shutdown(socket, SHUT_RDWR);
  thread.join();
  close(socket);
}

Listener::Listener(Handler handler)
    : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(socket_, generic, size) != 0 || listen(socket_, SOMAXCONN) != 0 ||
      getsockname(socket_, generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot listen on 127.0.0.1");
  }
  port_ = ntohs(address.sin_port);
  acceptor_ = std::thread([this] { accept_clients(); });
}

Listener::~Listener() {
  shutdown(socket_, SHUT_RDWR);
  acceptor_.join();
  close(socket_);
}

void Listener::accept_clients() const {
  std::list<Client> clients;
  for (int accepted = 0; (accepted = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    clients.remove_if([](const Client& client) { return client.finished.load(); });
    clients.emplace_back(accepted, handler_);
  }
}

}  // namespace starsink::bench
