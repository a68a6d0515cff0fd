#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "net/net.hpp"
#include "security/tls_session.hpp"

namespace rookery::server {

/// Carries whole frames to and from another member, over one TCP connection and optionally TLS.
///
/// Each end first sends an unencrypted preamble of ten bytes: "ROOKPEER", the protocol's version and its kind of
/// security. So if the two ends do not match, the log can say how they differ. The TLS handshake follows, if there is
/// one. After that, each frame is sent as a big-endian 32-bit size and then that many bytes.
class PeerChannel : private net::Socket::Events {
 public:
  /// Why a channel has closed itself.
  enum class Ending {
    lost,   ///< The connection broke or timed out, as it does whenever a member stops.
    fault,  ///< Something is wrong that an operator must put right.
  };

  /// If `tls` is null, nothing is encrypted.
  PeerChannel(net::Socket socket, bool is_dialler, const security::TlsContext* tls);

  /// Must not be called before `on_open`. The frames that are sent in one turn of the loop share one write.
  void send(std::string_view frame);
  std::size_t backlog() const { return to_wire_.size() + to_encrypt_.size(); }
  /// Closes the channel without calling `on_ended`. No callback follows.
  void close();

  bool is_dialler() const { return is_dialler_; }
  bool is_closed() const { return is_closed_; }
  const std::string& remote_address() const { return socket_.remote_address(); }

 protected:
  ~PeerChannel() = default;

  /// The preambles match, and the TLS handshake, if there is one, has succeeded.
  virtual void on_open() = 0;
  virtual void on_frame(std::string_view frame) = 0;
  /// The channel has closed itself. `reason` is for the log, and calls the other end "it".
  virtual void on_ended(Ending ending, const std::string& reason) = 0;

  /// The limit starts at 1 KiB, so that a connection costs little memory until the two members have finished their
  /// handshake.
  void set_max_frame_bytes(std::size_t bytes) { max_frame_bytes_ = bytes; }
  /// Whether the other end has shown a certificate for that host name or IP address.
  bool certifies(const std::string& host) const { return session_ && session_->certifies(host); }
  /// Returns whether any byte has arrived since the last call.
  bool take_has_received() { return std::exchange(has_received_, false); }
  bool is_connected() const { return is_connected_; }
  /// Closes the channel and calls `on_ended`, unless the channel is already closed.
  void end(Ending ending, const std::string& reason);

 private:
  void on_connected() override;
  void on_read(std::size_t size) override;
  void on_writable() override;
  void on_lost(const std::string& reason) override;

  void read();
  void take_preamble();
  void decrypt();
  void take_frames(Buffer& input);

  net::Socket socket_;
  const security::TlsContext* tls_;
  bool is_dialler_;
  bool is_connected_ = false;
  bool has_preamble_ = false;
  bool is_open_ = false;
  bool is_closed_ = false;
  bool has_received_ = false;
  std::size_t max_frame_bytes_ = 1024;
  // With TLS, bytes pass from `from_wire_` to `decrypted_`, and from `to_encrypt_` to `to_wire_`. Without TLS, only the
  // two wire buffers are used.
  Buffer from_wire_;
  Buffer decrypted_;
  Buffer to_encrypt_;
  Buffer to_wire_;
  std::optional<security::TlsSession> session_;
};

}  // namespace rookery::server
