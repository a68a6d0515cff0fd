#include "cli/drills/crowd.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>

#include "base/descriptors.hpp"

namespace rookery::drills {
namespace {

/// With fewer clients than this, a drill has nothing to measure.
constexpr std::size_t smallest_crowd = 3;
/// Clients connect in groups of this size, which fits ZooKeeper's accept queue of 50. Otherwise the setup would itself
/// be a reconnect storm.
constexpr std::size_t wave = 40;
/// File descriptors reserved for the drill's other clients and a scratch server's files.
constexpr std::size_t spare_descriptors = 160;
/// A server is considered full if it refuses clients, and accepts none, for this long.
constexpr Millis refusal{1'000};

bool is_connected(const Client& client) { return client.status().state == State::connected; }
bool is_on_first_try(const Client& client) { return !is_connected(client) && client.status().problem.empty(); }

bool leads_to(int descriptor, std::uint16_t port) {
  // sockaddr_in has its port at the same offset, so this works for IPv4 too.
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  return getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) == 0 &&
         (peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6) && ntohs(peer.sin6_port) == port;
}

}  // namespace

Crowd::Crowd(Stage& stage, std::size_t wanted) : stage_(stage) {
  const std::size_t possible = fit_to_descriptors(wanted);
  if (!grow_to(possible, wave)) {
    // ZooKeeper can exceed its limit when clients connect at the same time, and would not accept them all again after a
    // cut. So drop the last group, and connect the rest one by one.
    clients_.erase(clients_.end() - std::min(clients_.size(), wave), clients_.end());
    if (!grow_to(possible, 1)) {
      stage.caveat(fmt::format("the server took only {} of {} clients: raise its maxClientCnxns, or its ulimit -n",
                               clients_.size(), wanted));
    }
  }
  stage.require(clients_.size() >= smallest_crowd, "{} clients are too few to measure anything", clients_.size());
}

std::size_t Crowd::fit_to_descriptors(std::size_t wanted) {
  // A scratch server runs in this process, so each connection to it takes two descriptors.
  const std::size_t each = stage_.settings.server ? 1 : 2;
  const std::size_t limit = raise_descriptor_limit();
  const std::size_t room = (limit - std::min(limit, spare_descriptors)) / each;
  if (room >= wanted) return wanted;
  stage_.caveat(fmt::format("a limit of {} open files has room for only {} of {} clients: raise ulimit -Hn to {}",
                            limit, room, wanted, wanted * each + spare_descriptors));
  return room;
}

/// Connects clients in groups of `at_once`. The last client connects alone, which proves that the server's limit allows
/// them all.
bool Crowd::grow_to(std::size_t size, std::size_t at_once) {
  while (clients_.size() < size) {
    if (!admit(std::clamp<std::size_t>(size - clients_.size() - 1, 1, at_once))) return false;
  }
  return true;
}

bool Crowd::admit(std::size_t count) {
  std::vector<Client> waiting;
  while (waiting.size() < count) waiting.push_back(stage_.dial({.session_timeout = long_session, .runtime = runtime_}));
  SteadyTime last_admitted = now();
  stage_.await("the clients have connected", [&] {
    const auto admitted = std::ranges::partition(waiting, std::not_fn(is_connected));
    if (!admitted.empty()) last_admitted = now();
    clients_.insert(clients_.end(), admitted.begin(), admitted.end());
    waiting.erase(admitted.begin(), admitted.end());
    return waiting.empty() || (now() - last_admitted > refusal && std::ranges::none_of(waiting, is_on_first_try));
  });
  return waiting.empty();
}

Traffic Crowd::traffic() const {
  Traffic sum;
  for (const Client& client : clients_) {
    const Traffic one = client.traffic();
    sum.requests += one.requests;
    sum.events += one.events;
  }
  return sum;
}

/// This shuts the sockets down directly. A proxy would need two more descriptors for each client, and would be the
/// bottleneck of the measurement.
void Crowd::cut() const {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  const auto cut_all = [&, port = stage_.server_port()] {
    for (const int descriptor : descriptors) {
      if (leads_to(descriptor, port)) shutdown(descriptor, SHUT_RDWR);
    }
  };
  // Run on the clients' I/O thread, so that no client reconnects before the last is cut. The timer is 1 ms because a
  // timer of zero would fire on the calling thread.
  block_on<Done>([&](Callback<Done> done, const Executor& on_io_thread) {
    auto strike = [&, done = std::move(done)](const Outcome<Done>& due) {
      cut_all();
      done(due);
    };
    clients_.front().schedule(Millis(1), std::move(strike), on_io_thread);
  });
}

void Crowd::close() const {
  for (const Client& client : clients_) client.submit_close([](const Outcome<Done>& /*closed*/) {}, run_inline);
}

}  // namespace rookery::drills
