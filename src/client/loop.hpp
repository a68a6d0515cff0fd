#pragma once

// The client's threads, timers and sockets. This is all that it needs of Asio, which only loop.cpp sees.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "base/buffer.hpp"
#include "base/clock.hpp"
#include "client/address.hpp"
#include "rookery/callback.hpp"

namespace rookery::client {

inline constexpr Instant never = Instant::max();

/// `start + wait`, or `never` where that would overflow.
inline Instant later(Instant start, Millis wait) {
  return wait >= std::chrono::duration_cast<Millis>(never - start) ? never : start + std::max(wait, Millis(0));
}

/// One TCP connection, used on the I/O thread. It calls its listener until it is closed, and keeps it alive so long.
class Link {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_connected() = 0;
    /// What is left in `input` is there again next time, with more behind it.
    virtual void on_received(Buffer& input) = 0;
    virtual void on_writable() = 0;
    virtual void on_broken(std::string_view problem) = 0;
  };

  virtual ~Link() = default;
  /// Returns how much the socket took. If that is not all, `on_writable` or `on_broken` follows.
  virtual std::size_t write(std::string_view bytes) = 0;
  virtual void close() = 0;
};

/// The work of the I/O thread and of the callback thread. Any thread may add to it.
class Loop {
 public:
  virtual ~Loop() = default;

  /// Runs `task` on the I/O thread.
  virtual void post(Task task) = 0;
  /// Runs `task` on the I/O thread at that `current_time`, unless it is cancelled.
  virtual Ticket at(Instant time, Task task) = 0;
  /// Looks up the host anew and connects. Only on the I/O thread.
  virtual std::shared_ptr<Link> dial(const Address& address, std::shared_ptr<Link::Listener> listener) = 0;

  /// Hands `task` to `executor` or, if that is empty, to the callback thread.
  virtual void deliver(const Executor& executor, Task task) = 0;
  virtual bool on_callback_thread() const = 0;
};

/// Of any loop.
bool on_io_thread();

/// Runs a loop. Only the user's handles own this, so that it is usually their thread that waits for the two to end.
class Threads {
 public:
  Threads();
  /// Lets the work that is under way finish.
  ~Threads();

  const std::shared_ptr<Loop>& loop() const { return loop_; }

 private:
  std::shared_ptr<Loop> loop_;
  std::thread io_;
  std::thread callbacks_;
};

}  // namespace rookery::client
