#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/limits.hpp"
#include "member/requests/link.hpp"
#include "server/clients/closer.hpp"

namespace rookery::server {

/// A client's socket, with its TLS and its framing. It runs on the thread of its poller, and knows nothing of the
/// member: it only fills the input buffers that it is lent, and writes the output buffers that it is given.
///
/// It must not be destroyed from inside one of its own reports. Call `close` there, and destroy it later.
class Transport final : public member::Link, net::PolledSocket::Events {
 public:
  /// The reports to the client's session. member::Member describes each of them.
  class Reports {
   public:
    virtual void on_received(Buffer input) = 0;
    virtual void on_sent(Buffer rest) = 0;
    virtual void on_writable() = 0;
    virtual void on_disconnected() = 0;

   protected:
    ~Reports() = default;
  };

  /// What the transports of one thread share.
  struct Shared {
    explicit Shared(net::Loop& loop) : poller(loop), closer(loop) {}

    net::Poller poller;
    Closer closer;
    /// Reads go here if the input has no room of its own, so that an idle connection holds no buffer.
    std::array<char, 128 * limits::kib> arrived{};
    Buffer decrypted;
  };

  /// If the socket has TLS, its handshake must be finished.
  Transport(std::shared_ptr<ClientSocket> socket, Shared& shared, Reports& reports);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport() = default;

  void receive(member::LentInput input) override;
  void send(Buffer output, Instant deadline) override;
  void close() override;

 private:
  void on_ready() override;
  bool can_read() const { return input_ && (socket_->tcp.can_read() || has_tls_ended_); }
  void read();
  void read_plain();
  void read_encrypted();
  void watch_slow_reader();
  void limit_time_after_hang_up();
  void disconnect();

  std::shared_ptr<ClientSocket> socket_;  ///< Null once the transport is closed.
  Shared& shared_;
  Reports& reports_;
  std::optional<member::LentInput> input_;
  bool owes_on_writable_ = false;
  bool has_tls_ended_ = false;
  bool is_disconnected_ = false;
  std::optional<net::Timer> progress_timer_;
  std::optional<net::Timer> hang_up_timer_;
};

}  // namespace rookery::server
