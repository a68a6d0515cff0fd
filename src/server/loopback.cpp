#include "server/loopback.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <list>
#include <random>

#include "base/address.hpp"
#include "base/check.hpp"
#include "net/hosts.hpp"

namespace rookery::server {
namespace {

class Socket {
 public:
  Socket() = default;
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { ::close(descriptor_); }

  /// Sets SO_REUSEADDR as a server does, so that connections left from an earlier run do not block the port.
  void reuse_address() const {
    const int on = 1;
    ::setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }

  bool bind(std::uint16_t port) const { return at(port, ::bind); }

  /// Sends `question` and returns up to 4 KiB of answer, received until the other side closes or two seconds pass.
  std::string ask(std::uint16_t port, std::string_view question) const {
    const timeval timeout{.tv_sec = 2};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
      ::setsockopt(descriptor_, SOL_SOCKET, option, &timeout, sizeof timeout);
    if (!at(port, ::connect) || ::send(descriptor_, question.data(), question.size(), MSG_NOSIGNAL) < 0) return {};
    std::array<char, 4096> answer{};
    const ssize_t size = ::recv(descriptor_, answer.data(), answer.size(), MSG_WAITALL);
    return {answer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
  }

 private:
  bool at(std::uint16_t port, int (*call)(int, const sockaddr*, socklen_t)) const {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return call(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  int descriptor_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

}  // namespace

Roster loopback_roster(std::size_t count) {
  std::random_device source;
  std::list<Socket> held;  // The ports stay bound until all are chosen, so that none is chosen twice.
  const auto free_port = [&] {
    const Socket& probe = held.emplace_back();
    for (int attempt = 0; attempt < 1'000; ++attempt) {
      const std::uint16_t port = std::uniform_int_distribution<std::uint16_t>(20'000, 32'000)(source);
      if (probe.bind(port)) return port;
    }
    throw Failure("found no free port on 127.0.0.1");
  };
  Roster roster;
  for (MemberId id = 1; id <= count; ++id)
    roster.push_back({id, "127.0.0.1", free_port(), free_port(), false, "127.0.0.1", free_port()});
  return roster;
}

bool is_free_on_loopback(std::uint16_t port) {
  const Socket probe;
  probe.reuse_address();
  return probe.bind(port);
}

std::string connect_string(const Roster& roster) {
  std::string text;
  for (const ServerLine& line : roster) text += (text.empty() ? "" : ",") + host_and_port(line.host, line.client_port);
  return text;
}

std::string loopback_mode(std::uint16_t client_port) {
  constexpr std::string_view label = "Mode: ";
  const std::string answer = Socket().ask(client_port, "srvr");
  for (const std::string_view line : split_list(answer, "\n")) {
    if (line.starts_with(label)) return std::string(line.substr(label.size()));
  }
  return {};
}

}  // namespace rookery::server
