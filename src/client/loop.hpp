#pragma once

// The client's threads, timers and sockets. These interfaces hide Asio, which only loop.cpp includes.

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

/// One TCP connection, used only on the I/O thread. Until the link is closed, it calls its listener and keeps the
/// listener alive.
class Link {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_connected() = 0;
    /// The listener consumes what it can from `input`. The rest is passed again, with the next bytes appended.
    virtual void on_received(Buffer& input) = 0;
    virtual void on_writable() = 0;
    virtual void on_broken(std::string_view problem) = 0;
  };

  virtual ~Link() = default;
  /// Returns how many bytes the socket took. If it did not take all, `on_writable` or `on_broken` is called later.
  virtual std::size_t write(std::string_view bytes) = 0;
  virtual void close() = 0;
};

/// The task queues of the I/O thread and of the callback thread. Any thread may add tasks.
class Loop {
 public:
  virtual ~Loop() = default;

  /// Runs `task` on the I/O thread.
  virtual void post(Task task) = 0;
  /// Runs `task` on the I/O thread when `current_time()` reaches `time`, unless the ticket is cancelled first.
  virtual Ticket at(Instant time, Task task) = 0;
  /// Resolves the host, without any cache, and connects. Call this only on the I/O thread.
  virtual std::shared_ptr<Link> dial(const Address& address, std::shared_ptr<Link::Listener> listener) = 0;

  /// Hands `task` to `executor` or, if that is empty, to the callback thread.
  virtual void deliver(const Executor& executor, Task task) = 0;
  virtual bool on_callback_thread() const = 0;
};

/// Whether the calling thread is the I/O thread of any Loop in this process.
bool on_io_thread();

/// The two threads that run a Loop. Only the user's handles own this object, so a user's thread normally runs the
/// destructor, which joins both threads.
class Threads {
 public:
  Threads();
  /// Waits for the work in progress to finish.
  ~Threads();

  const std::shared_ptr<Loop>& loop() const { return loop_; }

 private:
  std::shared_ptr<Loop> loop_;
  std::thread io_;
  std::thread callbacks_;
};

}  // namespace rookery::client
