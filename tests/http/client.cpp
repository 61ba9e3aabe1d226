#include "http/client.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/text.h"
#include "support/wait.h"

namespace starsink::test {
namespace {

constexpr std::string_view kHeadEnd = "\r\n\r\n";

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// -1 if nothing listens there.
int connect_to(uint16_t port) {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const timeval patience{.tv_sec = kPatience.count()};
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address = loopback(port);
  if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return socket;
  close(socket);
  return -1;
}

void send_all(int socket, std::string_view bytes) {
  for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent)) {
    sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent <= 0) return;
  }
}

ssize_t receive_into(int socket, std::string& text) {
  std::array<char, 16384> piece{};
  const ssize_t count = recv(socket, piece.data(), piece.size(), 0);
  if (count > 0) text.append(piece.data(), count);
  return count;
}

void pump(int one, int other) {
  std::array<pollfd, 2> ends{{{one, POLLIN, 0}, {other, POLLIN, 0}}};
  while (poll(ends.data(), ends.size(), static_cast<int>(kPatience.count()) * 1000) > 0) {
    const size_t from = ends[0].revents != 0 ? 0 : 1;
    std::string bytes;
    if (receive_into(ends.at(from).fd, bytes) <= 0) return;
    send_all(ends.at(1 - from).fd, bytes);
  }
}

}  // namespace

std::string request_head(std::string_view method, std::string_view path, const Headers& headers) {
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: test\r\n", method, path);
  for (const auto& [name, value] : headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

std::string post_bytes(std::string_view body, Headers headers) {
  headers["Content-Length"] = std::to_string(body.size());
  return request_head("POST", "/v1/events", headers).append(body);
}

Client::Client(uint16_t port) : socket_(connect_to(port)) {}
Client::Client(Client&& other) noexcept : socket_(std::exchange(other.socket_, -1)), input_(std::move(other.input_)) {}

Client::~Client() {
  if (socket_ >= 0) close(socket_);
}

Client& Client::send(std::string_view bytes) {
  send_all(socket_, bytes);
  return *this;
}

bool Client::receive() {
  const ssize_t count = receive_into(socket_, input_);
  if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server did not answer");
  return count > 0;
}

Answer Client::read() {
  while (!contains(input_, kHeadEnd)) {
    if (!receive()) return {};
  }
  const size_t head_size = input_.find(kHeadEnd) + kHeadEnd.size();
  Answer answer{std::stoi(input_.substr(input_.find(' '), 4))};
  for (const std::string& line : split(input_.substr(0, head_size), '\n')) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos) answer.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  const size_t length = parse_number<size_t>(answer.headers["content-length"]).value_or(0);
  while (input_.size() < head_size + length) {
    if (!receive()) return {};
  }
  answer.body = input_.substr(head_size, length);
  input_.erase(0, head_size + length);
  return answer;
}

bool Client::readable() const {
  pollfd wanted{socket_, POLLIN, 0};
  return !input_.empty() || poll(&wanted, 1, 0) > 0;
}

void Client::vanish() {
  const linger at_once{1, 0};
  setsockopt(socket_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close(std::exchange(socket_, -1));
}

Proxy::Proxy() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, 64) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("the proxy cannot listen");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread([this] {
    std::vector<std::jthread> relays;
    for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
      relays.emplace_back([this, client] {
        relay(client);
        close(client);
      });
    }
  });
}

Proxy::~Proxy() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void Proxy::relay(int client) {
  std::string input;
  while (!contains(input, kHeadEnd)) {
    if (receive_into(client, input) <= 0) return;
  }
  ++requests_;
  if (contains(input, "\r\nProxy-Authorization: Basic ")) saw_login_ = true;
  const bool tunnel = input.starts_with("CONNECT ");
  const size_t target = input.find(' ') + 1;
  const size_t colon = input.find(':', tunnel ? target : input.find("//"));
  const int server = connect_to(static_cast<uint16_t>(std::stoi(input.substr(colon + 1, 5))));
  if (server < 0) return;
  if (tunnel) {
    send_all(client, "HTTP/1.1 200 OK\r\n\r\n");
  } else {
    // The next request may be for another port, so the connection is not kept.
    input.erase(target, input.find('/', colon) - target);
    send_all(server, input.insert(input.find('\n') + 1, "Connection: close\r\n"));
  }
  pump(client, server);
  close(server);
}

}  // namespace starsink::test
