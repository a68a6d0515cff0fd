#include "cli/drills/client_group.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>

#include "base/descriptors.hpp"

namespace rookery::drills {
namespace {

/// With fewer clients than this, a drill has nothing to measure.
constexpr std::size_t min_clients = 3;
/// Clients connect in groups of this size, which fits ZooKeeper's accept queue of 50. Otherwise the setup would itself
/// be a reconnect storm.
constexpr std::size_t connect_batch = 40;
/// File descriptors reserved for the drill's other clients and a scratch server's files.
constexpr std::size_t spare_descriptors = 160;
/// A server is considered full if it refuses clients, and accepts none, for this long.
constexpr Millis full_after{1'000};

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

ClientGroup::ClientGroup(Context& context, std::size_t wanted) : context_(context) {
  const std::size_t possible = fit_to_descriptors(wanted);
  if (!grow_to(possible, connect_batch)) {
    // When clients connect at the same time, ZooKeeper can admit more than its connection limit allows. It would not
    // admit them all again after the drill cuts their connections. So drop the last group, and connect the rest one by
    // one.
    clients_.erase(clients_.end() - std::min(clients_.size(), connect_batch), clients_.end());
    if (!grow_to(possible, 1)) {
      context.caveat(fmt::format("the server took only {} of {} clients: raise its maxClientCnxns, or its ulimit -n",
                                 clients_.size(), wanted));
    }
  }
  context.require(clients_.size() >= min_clients, "{} clients are too few to measure anything", clients_.size());
}

std::size_t ClientGroup::fit_to_descriptors(std::size_t wanted) {
  // A scratch server runs in this process, so each connection to it takes two descriptors.
  const std::size_t each = context_.settings.server ? 1 : 2;
  const std::size_t limit = raise_descriptor_limit();
  const std::size_t room = (limit - std::min(limit, spare_descriptors)) / each;
  if (room >= wanted) return wanted;
  context_.caveat(fmt::format("a limit of {} open files has room for only {} of {} clients: raise ulimit -Hn to {}",
                              limit, room, wanted, wanted * each + spare_descriptors));
  return room;
}

/// Connects clients in groups of `at_once`. A group can slip past ZooKeeper's connection limit, so the last client
/// connects alone. If that client is admitted, all the clients fit within the limit.
bool ClientGroup::grow_to(std::size_t size, std::size_t at_once) {
  while (clients_.size() < size) {
    if (!admit(std::clamp<std::size_t>(size - clients_.size() - 1, 1, at_once))) return false;
  }
  return true;
}

bool ClientGroup::admit(std::size_t count) {
  std::vector<Client> waiting;
  while (waiting.size() < count)
    waiting.push_back(context_.dial({.session_timeout = long_session, .runtime = runtime_}));
  SteadyTime last_admitted = now();
  context_.await("the clients have connected", [&] {
    const auto admitted = std::ranges::partition(waiting, std::not_fn(is_connected));
    if (!admitted.empty()) last_admitted = now();
    clients_.insert(clients_.end(), admitted.begin(), admitted.end());
    waiting.erase(admitted.begin(), admitted.end());
    return waiting.empty() || (now() - last_admitted > full_after && std::ranges::none_of(waiting, is_on_first_try));
  });
  return waiting.empty();
}

Traffic ClientGroup::traffic() const {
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
void ClientGroup::cut() const {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  const auto cut_all = [&, port = context_.server_port()] {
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

void ClientGroup::close() const {
  for (const Client& client : clients_) client.submit_close([](const Outcome<Done>& /*closed*/) {}, run_inline);
}

}  // namespace rookery::drills
