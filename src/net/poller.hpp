#pragma once

// PolledSocket is for clients' sockets, of which there can be thousands. Unlike a Socket, it can move from one loop to
// another, needs no buffer while it waits, and makes no system calls other than its reads and writes.

#include <boost/intrusive/list_hook.hpp>
#include <memory>
#include <span>
#include <string_view>

#include "net/net.hpp"

namespace rookery::net {

/// Watches many sockets for one event loop, which sees them all as a single descriptor. The poller serves ready sockets
/// in short slices, first come first served. So however many are ready, the loop's other work is not held up.
class Poller {
 public:
  /// Throws Failure if no file descriptor is left.
  explicit Poller(Loop& loop);
  Poller(const Poller&) = delete;
  /// Every socket must have been unwatched before the poller is destroyed.
  ~Poller();

  Loop& loop() const { return loop_; }

 private:
  friend class PolledSocket;
  struct State;

  Loop& loop_;
  std::shared_ptr<State> state_;
};

class PolledSocket
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  class Events {
   public:
    /// The state of the socket may have changed. The socket may be destroyed from inside this call.
    virtual void on_ready() = 0;

   protected:
    ~Events() = default;
  };

  explicit PolledSocket(Accepted accepted);
  PolledSocket(const PolledSocket&) = delete;
  ~PolledSocket() { unwatch(); }

  const std::string& remote_address() const { return accepted_.address; }
  std::uint16_t remote_port() const { return accepted_.port; }

  /// From now until `unwatch`, only the poller's thread may use the socket.
  void watch(Poller& poller, Events& events);
  void unwatch();
  /// Asks for `on_ready`, after the sockets that are already waiting for theirs.
  void request_ready();

  /// Whether `read` may find bytes or the end of the input. If not, `on_ready` follows when that changes.
  bool can_read() const { return can_read_; }
  /// Whether `write` may find room. If not, `on_ready` follows when that changes.
  bool can_write() const { return can_write_; }
  /// The other end sends no more. What it has sent before may still be unread.
  bool has_hung_up() const { return has_hung_up_; }
  /// A read has met the end of the input, or the connection has failed. Nothing more can be done with the socket.
  bool is_lost() const { return is_lost_; }

  // These never wait, and return how many bytes they have moved.
  std::size_t read(std::span<char> into);
  /// Reads, but leaves the bytes in the socket.
  std::size_t peek(std::span<char> into);
  std::size_t write(std::string_view bytes);

  /// How much of what has been written the other end has not taken yet.
  std::size_t undelivered_bytes() const;
  /// Sets `can_write` and asks for `on_ready`. By itself, the kernel reports room only once half its buffer is free.
  void retry_writing();

 private:
  friend class Poller;
  std::size_t receive(std::span<char> into, int flags);

  Poller::State* poller_ = nullptr;
  Events* events_ = nullptr;
  bool can_read_ = false;
  bool can_write_ = true;
  bool has_hung_up_ = false;
  bool is_lost_ = false;
  Accepted accepted_;
};

}  // namespace rookery::net
