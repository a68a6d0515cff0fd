#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "base/log.hpp"
#include "member/requests/link.hpp"
#include "net/net.hpp"
#include "security/tls_stream.hpp"

namespace rookery::server {

/// A client's socket, with its TLS and its framing. It runs on the thread of the socket's loop, and knows nothing of
/// the member: it only fills the input buffers that it is lent, and writes the output buffers that it is given.
///
/// It must not be destroyed from inside one of its own reports. Call `close` there, and destroy it later.
class Transport final : public member::Link, net::Socket::Events {
 public:
  /// The reports to the client's session. member::Member describes each of them.
  class Reports {
   public:
    virtual void on_certified(std::string subject) = 0;
    virtual void on_received(Buffer input) = 0;
    virtual void on_sent(Buffer rest) = 0;
    virtual void on_writable() = 0;
    virtual void on_disconnected() = 0;

   protected:
    ~Reports() = default;
  };

  /// What the transports of one thread share.
  struct Shared {
    /// Large reads go here first, so that an idle connection holds no buffer of this size.
    std::array<char, 128 * limits::kib> burst{};
    Buffer decrypted;
    LogLimit failed_handshakes;
  };

  /// `tls` is null on the plain port.
  Transport(net::Socket socket, const security::TlsContext* tls, Shared& shared, Reports& reports);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport() = default;

  void receive(member::LentInput input) override;
  void send(Buffer output, Instant deadline) override;
  void close() override;

  const net::Socket& socket() const { return socket_; }

 private:
  void on_connected() override {}
  void on_read(std::size_t size) override;
  void on_writable() override;
  void on_lost(const std::string& reason) override;

  std::string_view read_on(std::size_t size);
  bool decrypt(std::string_view bytes);

  net::Socket socket_;
  Shared& shared_;
  Reports& reports_;
  std::unique_ptr<security::TlsStream> tls_;
  std::optional<member::LentInput> input_;  ///< A read is under way exactly while this is set.
  bool is_closed_ = false;
  std::array<char, 2 * limits::kib> first_bytes_{};  ///< Each read starts here. Most lone requests fit.
};

}  // namespace rookery::server
