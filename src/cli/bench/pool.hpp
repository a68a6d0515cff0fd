#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "cli/bench/connection.hpp"

namespace rookery::bench {

/// Thrown to leave a run that the user has interrupted.
class Interruption : public std::exception {};

/// A run's connections, and the loop that serves them.
class Pool {
 public:
  Pool(const Plan& plan, const std::atomic<bool>& interrupted);

  /// Opens `count` sessions, spread over the servers in turn, and waits until they have logged in.
  std::vector<Connection*> open(std::size_t count, std::size_t depth);
  Connection& open(std::size_t depth) { return *open(1, depth).front(); }

  /// Starts a new session in place of one that has ended, and does not wait for it.
  void reopen(Connection& connection);

  std::deque<Connection>& connections() { return connections_; }

  /// Serves `traffic` until `done` returns true, which is checked after each poll. Throws Failure on a wrong answer, a
  /// lost connection or a timeout. Throws Interruption if the user interrupts the run.
  void run(Traffic& traffic, const std::function<bool()>& done);

  /// Lets `traffic` send on a connection now. Otherwise it gets to send only after an event on that socket.
  void refill_and_flush(Connection& connection, Traffic& traffic);

  bool is_idle() const;

  /// While this is false, `run` ignores an interruption.
  void set_interruptible(bool interruptible) { interruptible_ = interruptible; }
  /// While this is true, `run` polls without sleeping, so that scheduled requests leave on time.
  void set_spinning(bool spinning) { spinning_ = spinning; }

 private:
  std::size_t poll_once(Traffic& traffic);
  void flush(Connection& connection, Traffic& traffic);
  void watch(const Connection& connection, int operation, bool writable);

  const Plan& plan_;
  const std::atomic<bool>& interrupted_;
  bool interruptible_ = true;
  bool spinning_ = false;
  std::optional<security::TlsContext> tls_;
  Descriptor epoll_;
  std::deque<Connection> connections_;
  std::vector<bool> awaits_writable_;
  Buffer scratch_;
  SteadyTime next_pings_;
};

}  // namespace rookery::bench
