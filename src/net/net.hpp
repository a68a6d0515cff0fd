#pragma once

// Timers, look-ups and TCP on the server's loop, with Asio out of sight. None of them calls back from inside one of
// its own functions, or after it is destroyed, and each may be destroyed from inside its callback.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "base/time.hpp"
#include "net/hosts.hpp"

namespace boost::asio {
class io_context;
}

namespace rookery::net {

using Loop = boost::asio::io_context;

/// Calls `job` once the loop has done all else that is ready, unless it stops first.
void post(Loop& loop, std::function<void()> job);

class Timer {
 public:
  Timer(Loop& loop, Millis delay, std::function<void()> on_time);
  Timer(const Timer&) = delete;
  ~Timer();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A name gets a thread of its own, so that a slow one holds up neither the others nor the server's exit.
class Lookup {
 public:
  Lookup(Loop& loop, const std::string& host, std::function<void(const Addresses&)> on_done);
  Lookup(const Lookup&) = delete;
  ~Lookup();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Socket {
 public:
  class Events {
   public:
    virtual void on_connected() = 0;
    virtual void on_read(std::size_t size) = 0;
    virtual void on_writable() = 0;
    /// The other end has closed the connection, or it has failed.
    virtual void on_lost(const std::string& reason) = 0;

   protected:
    ~Events() = default;
  };

  /// Starts to connect to an IP address.
  Socket(Loop& loop, const std::string& address, std::uint16_t port);
  Socket(Socket&&) = default;
  ~Socket() { close(); }

  /// Call this before the loop goes on. `on_connected` follows, for an accepted socket too.
  void report_to(Events& events);
  const std::string& remote_address() const;
  /// Only of an accepted one.
  std::uint16_t remote_port() const;

  void read(std::span<char> into);
  /// Takes what it can without waiting. If that is not all, `on_writable` or `on_lost` follows.
  std::size_t write(std::string_view bytes);
  /// Asks for `on_writable` as soon as the loop's present work is done and the socket has room.
  void request_write();
  void close();

 private:
  friend class Acceptor;
  struct State;
  explicit Socket(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

class Acceptor {
 public:
  /// `address` is an IP address, or empty for all of them. Throws std::system_error.
  Acceptor(Loop& loop, const std::string& address, std::uint16_t port, std::function<void(Socket)> on_accepted);
  Acceptor(const Acceptor&) = delete;
  ~Acceptor();

  std::uint16_t port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace rookery::net
