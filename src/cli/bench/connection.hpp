#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "base/time.hpp"
#include "cli/bench/bench.hpp"
#include "client/login.hpp"
#include "security/tls_stream.hpp"
#include "wire/frame.hpp"
#include "wire/records.hpp"

namespace rookery::bench {

class Connection;

/// A request that awaits its reply.
struct Request {
  SteadyTime sent;
  wire::OpCode op{};
  std::uint32_t node = 0;  ///< The number of the node, by which the sender checks the reply.
};

/// Decides what to send, and handles what arrives. This base class sends nothing, and expects every reply to be a
/// success.
class Traffic {
 public:
  virtual ~Traffic() = default;

  /// Called when `connection` may have room for more requests.
  virtual void refill(Connection& /*connection*/) {}
  virtual void on_reply(Connection& connection, const Request& request, Error error, std::string_view body);
  virtual void on_event(Connection& /*connection*/, std::string_view /*body*/) {}
  virtual void on_batch(Connection& /*connection*/, Error /*error*/, std::string_view /*body*/) {}

  /// Describes the first wrong answer. It is stored instead of thrown, so that the session can still be closed cleanly.
  const std::optional<std::string>& fault() const { return fault_; }

 protected:
  [[gnu::cold]] void note_fault(const Connection& connection, std::string_view what);

 private:
  std::optional<std::string> fault_;
};

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return number_; }
  void reset(int number = -1);

 private:
  int number_;
};

/// One session on a non-blocking socket. A failure closes the socket and throws Failure, unless the session was being
/// closed anyway.
///
/// It shares the login with the C++ client, but not `client::Session`. That class allocates memory for each request,
/// and one core must send millions of requests a second here.
class Connection {
 public:
  /// Connects, and queues the handshake. `index` is the connection's position in its pool.
  Connection(const Address& server, std::size_t index, std::size_t depth, const Plan& plan,
             const security::TlsContext* tls);

  /// Connects again for a new session, and queues the handshake. No request may be in flight.
  void dial();

  const std::string& server() const { return server_; }
  std::size_t index() const { return index_; }
  int socket() const { return socket_.get(); }
  bool is_open() const { return socket_.get() >= 0; }
  bool has_session() const { return session_timeout_ > Millis::zero(); }
  /// Whether the handshake and the login have finished.
  bool is_ready() const { return is_ready_; }
  bool is_idle() const { return sent_ == answered_; }
  bool has_unsent() const { return !out_.empty() && (!tls_ || tls_->session().is_established()); }
  bool has_room() const { return sent_ - answered_ < depth_ && out_.size() < max_unsent_bytes && !closing_; }

  /// The time of the last `read_clock`. Requests and replies are timed with it, so that the clock is read once for each
  /// batch.
  SteadyTime now() const { return now_; }
  void read_clock() { now_ = std::chrono::steady_clock::now(); }
  /// Makes the next requests count as sent at `time`, which may be in the past.
  void set_clock(SteadyTime time) { now_ = time; }

  template <class... Body>
  void send(wire::OpCode op, std::uint32_t node, const Body&... body) {
    request_numbered(sent_) = {now_, op, node};
    wire::write_frame(out_, wire::RequestHeader{xid_of(sent_++), op}, body...);
  }

  /// Queues a ping if the session needs one by `time`.
  void keep_alive(SteadyTime time);
  /// Queues a close_session request behind the requests in flight.
  void close_session();

  void flush();
  /// Reads from the socket once, and returns the number of replies, events and batches. All connections share
  /// `scratch`, so that it stays in the processor's cache.
  std::size_t receive(Buffer& scratch, Traffic& traffic);

 private:
  static constexpr std::size_t max_unsent_bytes = 256 << 10;

  /// The result is always positive, because negative xids have special meanings.
  static std::int32_t xid_of(std::uint64_t number) { return static_cast<std::int32_t>(number & 0x3fff'ffff) + 1; }

  Request& request_numbered(std::uint64_t number) { return requests_[number & (requests_.size() - 1)]; }
  void connect();
  void take_handshake(std::string_view frame);
  void take_login_reply(std::string_view frame);
  void continue_login(const client::Login::Step& step, Error error);
  std::size_t write(std::string_view bytes);
  void decrypt(Buffer& in, std::size_t arrived);
  bool take_answer(std::string_view frame, Traffic& traffic);
  void on_hang_up();
  [[noreturn]] void fail(std::string_view what);

  const Address& address_;
  std::string server_;
  std::size_t index_;
  std::size_t depth_;
  Millis timeout_;
  const rookery::Options& client_;
  const security::TlsContext* tls_context_;
  std::string server_name_;
  Descriptor socket_;
  std::unique_ptr<security::TlsStream> tls_;
  std::unique_ptr<client::Login> login_;  ///< Set from the handshake until the connection is ready.
  Buffer out_;
  Buffer partial_;                 ///< The start of a frame whose rest has not arrived.
  std::vector<Request> requests_;  ///< The requests in flight, in a ring whose size is a power of two.
  std::uint64_t sent_ = 0;
  std::uint64_t answered_ = 0;
  SteadyTime now_;
  SteadyTime last_ping_;
  Millis session_timeout_{};
  bool is_ready_ = false;
  bool closing_ = false;
};

}  // namespace rookery::bench
