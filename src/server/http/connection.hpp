#pragma once

#include <optional>
#include <string_view>

#include "server/http/client.hpp"
#include "server/http/reader.hpp"

namespace rookery::http {

/// The socket of an HTTP connection. An implementation must not call back into the Connection from these functions.
class Transport {
 public:
  /// Writes as much as possible without blocking, and returns the number of bytes written. If bytes remain, the
  /// transport calls Connection::run once the socket is writable.
  virtual std::size_t send(std::string_view bytes) = 0;
  /// Asks for Connection::run to be called soon.
  virtual void request_run() = 0;
  /// Whether there is buffer space for a large reply from the member. If not, Connection::run is called again later.
  virtual bool may_take_large_message() = 0;

 protected:
  ~Transport() = default;
};

/// The state of one HTTP connection, without any I/O. It answers requests one at a time, in order.
class Connection {
 public:
  Connection(Site& site, Transport& transport, Peer peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { client_.waiter.forget(); }

  Peer& peer() { return client_.peer; }
  /// The transport appends received bytes here and then calls `run`.
  Buffer& input() { return input_; }
  bool wants_input() const;

  /// Reads requests and writes responses until it must wait or its time slice ends. Returns false if the socket should
  /// be closed.
  [[nodiscard]] bool run();
  /// The time at which `run` must be called even if nothing else happens.
  Instant due() const { return std::min(is_waiting_for_us() ? Instant::max() : deadline_, client_.due()); }
  std::size_t held_bytes() const { return input_.capacity() + reader_.held_bytes() + client_.held_bytes(); }
  /// What the current request has gathered so far for its answer.
  std::size_t gathered_bytes() const { return client_.gathered_bytes; }
  /// The largest possible size of the body being read, or 0 outside a body.
  std::size_t expected_body_bytes() const { return phase_ == Phase::open ? reader_.expected_body_bytes() : 0; }
  /// Gives the client its whole timeout again. The transport calls this while it holds the client's input back.
  void restart_timeout() { deadline_ = client_.site.now() + client_.site.config.http.idle_time; }

 private:
  enum class Phase {
    open,
    closing,  ///< The connection closes once its output has been sent.
    /// A request was rejected before it was fully read. Input is discarded for two seconds, because closing a socket
    /// with unread input resets it, and the client could lose the response.
    lingering,
  };

  /// Whether the client is waiting for the server. The idle timeout does not run during that time.
  bool is_waiting_for_us() const { return answering_ && client_.output.empty(); }
  bool start_request();
  Coroutine<Done> answer_request();
  void finish_request();
  bool flush();

  Transport& transport_;
  Buffer input_;
  Reader reader_;
  Phase phase_ = Phase::open;
  /// The connection is closed unless the client starts a request, finishes one, or reads some output by this time.
  Instant deadline_;
  Client client_;
  std::optional<Coroutine<Done>> answering_;
};

}  // namespace rookery::http
