#pragma once

// The server's one socket layer: timers, name look-ups and TCP on an event loop, for clients, HTTP and peers. Only
// net.cpp includes Asio's sockets. No object here calls back from inside one of its own functions or after it is
// destroyed, and each may be destroyed from inside its callback.

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/time.hpp"
#include "net/hosts.hpp"

namespace boost::asio {
class io_context;
}

namespace rookery::net {

using Loop = boost::asio::io_context;

/// Calls `job` after the work that is already waiting on the loop, unless the loop stops first.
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

/// Looks up a host name on a thread of its own, so that a slow look-up holds up neither others nor the server's exit.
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

  /// Must be called before control returns to the loop. `on_connected` follows, for an accepted socket too.
  void report_to(Events& events);
  const std::string& remote_address() const;
  /// Known only for an accepted socket.
  std::uint16_t remote_port() const;

  /// Starts a read, which ends in `on_read` or `on_lost`.
  void read(std::span<char> into);
  /// Reads what has already arrived, without waiting, and returns its size.
  std::size_t read_available(std::span<char> into);
  /// Writes what fits without waiting, and returns its size. If that is not all, `on_writable` or `on_lost` follows.
  std::size_t write(std::string_view bytes);
  /// Asks for `on_writable` as soon as the loop's present work is done and the socket has room.
  void request_write();
  /// For a connected socket: `write` takes no more while about this much is waiting in the kernel to be sent. The
  /// kernel would otherwise queue megabytes, and nothing can overtake what it has queued.
  void limit_unsent(int bytes);
  void close();

 private:
  friend class Acceptor;
  struct State;
  explicit Socket(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// A connection that belongs to no loop yet. It sends at once and never blocks.
struct Accepted {
  Descriptor descriptor;
  std::string address;
  std::uint16_t port = 0;
};

class Acceptor {
 public:
  /// Binds the port, or throws std::system_error. `address` is an IP address, or empty for every interface. A negative
  /// `backlog` stands for the system's maximum.
  Acceptor(Loop& loop, const std::string& address, std::uint16_t port, int backlog = -1);
  Acceptor(const Acceptor&) = delete;
  ~Acceptor();

  /// Until one of these is called, connections wait in the kernel's backlog.
  void start(std::function<void(Socket)> on_accepted);
  void start_bare(std::function<void(Accepted)> on_accepted);
  std::uint16_t port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// The address on which an Acceptor with these arguments listens, for messages. An example is "[::]:2181".
std::string listening_address(Loop& loop, const std::string& address, std::uint16_t port);

/// Whether the port is free on every interface. This does not listen on it, so no client can connect meanwhile.
bool can_bind(Loop& loop, std::uint16_t port);

}  // namespace rookery::net
