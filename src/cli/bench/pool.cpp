#include "cli/bench/pool.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/check.hpp"
#include "base/descriptors.hpp"

namespace rookery::bench {
namespace {

constexpr Millis longest_sleep{20};

void require(bool succeeded) {
  if (!succeeded) throw Failure(fmt::format("cannot wait for sockets: {}", std::strerror(errno)));
}

}  // namespace

Pool::Pool(const Plan& plan, const std::atomic<bool>& interrupted)
    : plan_(plan), interrupted_(interrupted), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  require(epoll_.get() >= 0);
  raise_descriptor_limit();
  if (plan.client.tls) tls_ = security::TlsContext::for_client(*plan.client.tls);
}

std::vector<Connection*> Pool::open(std::size_t count, std::size_t depth) {
  constexpr std::size_t wave = 32;  // Connect 32 at a time, because ZooKeeper's listen queue holds only 50.
  std::vector<Connection*> opened;
  Traffic none;
  while (opened.size() < count) {
    const std::size_t first = opened.size();
    while (opened.size() < std::min(count, first + wave)) {
      const std::size_t index = connections_.size();
      Connection& connection = connections_.emplace_back(plan_.servers[index % plan_.servers.size()], index, depth,
                                                         plan_, tls_ ? &*tls_ : nullptr);
      awaits_writable_.push_back(false);
      watch(connection, EPOLL_CTL_ADD, false);
      refill_and_flush(connection, none);
      opened.push_back(&connection);
    }
    run(none, [&] { return std::ranges::all_of(std::span(opened).subspan(first), &Connection::is_ready); });
  }
  return opened;
}

void Pool::reopen(Connection& connection) {
  connection.dial();
  watch(connection, EPOLL_CTL_ADD, false);
}

void Pool::run(Traffic& traffic, const std::function<bool()>& done) {
  SteadyTime last_answer = std::chrono::steady_clock::now();
  while (!done()) {
    const std::size_t answers = poll_once(traffic);
    if (traffic.fault()) throw Failure(*traffic.fault());
    if (interruptible_ && interrupted_) throw Interruption();

    const SteadyTime now = std::chrono::steady_clock::now();
    if (answers > 0) last_answer = now;
    if (now - last_answer > plan_.timeout) {
      const auto waiting = std::ranges::find_if(connections_, [](const Connection& connection) {
        return connection.is_open() && !(connection.is_ready() && connection.is_idle());
      });
      throw Failure(waiting == connections_.end()
                        ? fmt::format("a watcher still lacks an event after {} s", plan_.timeout.count())
                        : fmt::format("{} has not answered for {} s", waiting->server(), plan_.timeout.count()));
    }
    if (now >= next_pings_) {
      next_pings_ = now + longest_sleep;
      for (Connection& connection : connections_) {
        connection.keep_alive(now);
        flush(connection, traffic);
      }
    }
  }
}

void Pool::refill_and_flush(Connection& connection, Traffic& traffic) {
  connection.read_clock();
  traffic.refill(connection);
  flush(connection, traffic);
}

bool Pool::is_idle() const {
  return std::ranges::all_of(connections_, [](const Connection& one) { return one.is_idle() || !one.is_open(); });
}

std::size_t Pool::poll_once(Traffic& traffic) {
  std::array<epoll_event, 256> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), spinning_ ? 0 : longest_sleep.count());
  require(count >= 0 || errno == EINTR);
  std::size_t answers = 0;
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    Connection& connection = connections_[event.data.u64];
    answers += connection.receive(scratch_, traffic);
    traffic.refill(connection);
    flush(connection, traffic);
  }
  return answers;
}

void Pool::flush(Connection& connection, Traffic& traffic) {
  // Large requests fill the output buffer before the pipeline is full, so refill each time that the buffer empties.
  while (connection.is_open() && connection.has_unsent()) {
    connection.flush();
    if (connection.has_unsent()) break;
    traffic.refill(connection);
  }
  if (connection.is_open() && connection.has_unsent() != awaits_writable_[connection.index()]) {
    watch(connection, EPOLL_CTL_MOD, connection.has_unsent());
  }
}

void Pool::watch(const Connection& connection, int operation, bool writable) {
  epoll_event event{.events = writable ? EPOLLIN | EPOLLOUT : EPOLLIN, .data = {.u64 = connection.index()}};
  require(epoll_ctl(epoll_.get(), operation, connection.socket(), &event) == 0);
  awaits_writable_[connection.index()] = writable;
}

}  // namespace rookery::bench
