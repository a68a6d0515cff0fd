#pragma once

#include <optional>
#include <string_view>

#include "server/http/client.hpp"
#include "server/http/reader.hpp"

namespace rookery::http {

/// An HTTP client's socket. It never calls the connection from inside one of these.
class Transport {
 public:
  /// Takes what it can without waiting. If that is not all, a `run` follows once there is room.
  virtual std::size_t send(std::string_view bytes) = 0;
  virtual void request_run() = 0;

 protected:
  ~Transport() = default;
};

/// One HTTP connection without its I/O. It answers requests one at a time, in order.
class Connection {
 public:
  Connection(Site& site, Transport& transport, Peer peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { client_.waiter.forget(); }

  Peer& peer() { return client_.peer; }
  /// Where received bytes go, before a `run`.
  Buffer& input() { return input_; }
  bool wants_input() const;

  /// Does what can be done now, for a short time. False once the socket should close.
  [[nodiscard]] bool run();
  /// When it needs a `run` even if nothing happens.
  Instant due() const { return std::min(is_waiting_for_us() ? Instant::max() : deadline_, client_.due()); }
  std::size_t held_bytes() const { return input_.capacity() + reader_.held_bytes() + client_.held_bytes(); }

 private:
  enum class Phase {
    open,
    closing,    ///< Once its output is sent.
    lingering,  ///< Refused in mid-request. To close with input unread would reset it, and could lose the answer.
  };

  bool is_waiting_for_us() const { return answering_ && client_.output.empty(); }
  bool start_request();
  void finish_request(const Response& response);
  bool flush();

  Transport& transport_;
  Buffer input_;
  Reader reader_;
  Phase phase_ = Phase::open;
  Instant deadline_;  ///< For the client's next step: to start a request, to finish it, or to take some output.
  Client client_;
  std::optional<Task<Response>> answering_;
};

}  // namespace rookery::http
