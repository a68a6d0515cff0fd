#include "unit/server/peers.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <fstream>
#include <iostream>

#include "base/check.hpp"
#include "base/file.hpp"
#include "base/limits.hpp"

namespace rookery::server {
namespace {

using namespace std::chrono_literals;

SteadyTime now() { return std::chrono::steady_clock::now(); }

sockaddr_in loopback(std::uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

}  // namespace

RawSocket::RawSocket() : descriptor_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}
RawSocket::~RawSocket() { ::close(descriptor_); }

std::uint16_t RawSocket::reserve() const {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  const int yes = 1;
  ROOKERY_CHECK(::bind(descriptor_, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                ::setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
                ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size) == 0);
  return ntohs(address.sin_port);
}

void RawSocket::listen() const {
  ROOKERY_CHECK(::listen(descriptor_, 16) == 0 && ::fcntl(descriptor_, F_SETFL, O_NONBLOCK) == 0);
}

bool RawSocket::turn_away() const {
  const int accepted = ::accept(descriptor_, nullptr, nullptr);
  return accepted >= 0 && ::close(accepted) == 0;
}

void RawSocket::connect(std::uint16_t port) const {
  const sockaddr_in address = loopback(port);
  ROOKERY_CHECK(::connect(descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
}

void RawSocket::send(std::string_view bytes) const {
  ROOKERY_CHECK(::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes));
}

bool RawSocket::is_closed() const {
  std::array<char, 1024> bytes{};
  const ssize_t size = ::recv(descriptor_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  return size == 0 || (size < 0 && errno != EAGAIN);
}

void BridgedLinks::start(net::Loop& core, std::size_t io_threads, const config::Config& config, std::uint64_t disk,
                         PeerLinks::Handlers handlers) {
  threads_.emplace(core, io_threads);
  bridge_.emplace(core, *threads_->loops().front(), config, disk, std::move(handlers));
  threads_->start();
}

void BridgedLinks::reset() {
  if (threads_) threads_->stop();
  bridge_.reset();
  threads_.reset();
}

Peers::Peers() : io_(std::make_unique<boost::asio::io_context>(1)), stderr_(::dup(STDERR_FILENO)) {
  std::string name = std::filesystem::temp_directory_path() / "rookery-peers-XXXXXX";
  ROOKERY_CHECK(mkdtemp(name.data()) != nullptr);
  folder = name;
  const int file = ::creat((folder / "log").c_str(), S_IRUSR | S_IWUSR);
  ::dup2(file, STDERR_FILENO);
  ::close(file);
}

Peers::~Peers() {
  peers_.clear();
  ::dup2(stderr_, STDERR_FILENO);
  ::close(stderr_);
  if (HasFailure()) std::cerr << log();
  remove_all(folder);
}

ServerLine Peers::line(MemberId id, const std::string& host) {
  auto& [socket, port] = ports_[id];
  if (port == 0) port = socket.reserve();
  return {.id = id, .host = host, .peer_port = port, .election_port = 1};
}

Peer& Peers::start(MemberId id, const Roster& servers, config::Config config, std::uint64_t disk) {
  config.settings.member = id;
  config.settings.servers = servers;
  Peer& peer = peers_.emplace_back();
  const auto change_to = [&peer](bool is_up) {
    return [&peer, is_up](MemberId other) {
      EXPECT_NE(std::exchange(peer.is_up[other], is_up), is_up);
      peer.changes.push_back((is_up ? "+" : "-") + std::to_string(other));
    };
  };
  const auto receive = [&peer](MemberId from, std::string_view envelope, const std::string& attachment) {
    EXPECT_TRUE(peer.is_up[from]);
    if (!envelope.empty()) peer.received[from].push_back(std::string(envelope) + attachment);
  };
  peer.links.start(*io_, io_threads, config, disk != 0 ? disk : peers_.size(),
                   PeerLinks::Handlers{change_to(true), change_to(false), receive});
  peer.links->set_peers(servers);
  return peer;
}

std::string Peers::refusal(MemberId id, const Roster& servers, const config::Config& config) {
  config::Config listed = config;
  listed.settings.member = id;
  listed.settings.servers = servers;
  try {
    const PeerLinks links(*io_, listed, 1, {});  // Without `set_peers` it dials nobody.
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

bool Peers::eventually(const std::function<bool()>& condition) {
  for (const SteadyTime deadline = now() + 30s; !condition();) {
    if (now() > deadline) return false;
    if (now() >= next_beat_) {
      next_beat_ = now() + 100ms;
      for (Peer& peer : peers_) {
        if (!peer.links || !peer.beats) continue;
        for (const auto& other : peer.is_up) peer.links->send(other.first, {"", replica::Lane::urgent});
      }
    }
    io_->restart();
    const auto waits_for_other_threads = make_work_guard(*io_);
    io_->run_one_for(5ms);
  }
  return true;
}

bool Peers::links_up(Peer& one, MemberId one_id, Peer& other, MemberId other_id) {
  return eventually([&] { return one.is_up[other_id] && other.is_up[one_id]; });
}

bool Peers::logs(std::string_view text) {
  return eventually([&] { return lines_with(text) > 0; });
}

void Peers::run_for(Millis time) {
  EXPECT_TRUE(eventually([end = now() + time] { return now() >= end; }));
}

void Peers::expect_delivery(Peer& from, MemberId from_id, Peer& to, MemberId to_id) {
  std::vector<std::string> sent;
  for (std::size_t count = 1; count < 2'000; ++count) sent.emplace_back(count, static_cast<char>(count));
  for (const char filling : {'a', 'b', 'c'})
    sent.emplace_back(config::Config().settings.max_request_bytes + 4 * limits::mib, filling);
  sent.emplace_back("last");
  for (const std::string& message : sent) {
    const bool has_attachment = message.size() % 3 == 2 || message.front() == 'b';
    const replica::Payload attachment = has_attachment ? std::make_shared<std::string>(message.substr(1)) : nullptr;
    from.links->send(to_id, {has_attachment ? message.substr(0, 1) : message, replica::Lane::bulk, attachment});
  }
  EXPECT_GT(from.links->backlog(to_id), 15 * limits::mib);
  ASSERT_TRUE(eventually([&] { return to.received[from_id].size() == sent.size(); }));
  EXPECT_TRUE(to.received[from_id] == sent);
  EXPECT_TRUE(eventually([&] { return from.links->backlog(to_id) == 0; }));
}

std::string Peers::log() const { return read_small_file(folder / "log"); }

std::size_t Peers::lines_with(std::string_view text) const {
  std::ifstream lines(folder / "log");
  std::size_t count = 0;
  for (std::string one; std::getline(lines, one);) count += one.find(text) != std::string::npos ? 1 : 0;
  return count;
}

std::filesystem::path Peers::write(const std::string& name, std::string_view bytes) const {
  std::ofstream(folder / name, std::ios::binary) << bytes;
  return folder / name;
}

config::Config Peers::with_secret(std::string_view secret) {
  return {.secret_file = write("secret" + std::to_string(++secrets_), secret)};
}

}  // namespace rookery::server
