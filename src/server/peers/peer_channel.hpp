#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "net/net.hpp"
#include "security/tls_session.hpp"

namespace rookery::server {

/// Whole frames, to and from another member.
///
/// Each end first sends ten bytes in the clear: "ROOKPEER", the protocol's version and its kind of security, so that a
/// mismatch can be named. The TLS handshake follows, if there is one, and then frames behind big-endian 32-bit sizes.
class PeerChannel : private net::Socket::Events {
 public:
  /// Without `tls` all is in the clear.
  PeerChannel(net::Socket socket, bool is_dialler, const security::TlsContext* tls);

  /// Only after `on_open`. The frames of one turn of the loop share a write.
  void send(std::string_view frame);
  std::size_t backlog() const { return to_wire_.size() + to_encrypt_.size(); }
  /// Nothing is reported after this.
  void close();

  bool is_dialler() const { return is_dialler_; }
  bool is_closed() const { return is_closed_; }
  const std::string& remote_address() const { return socket_.remote_address(); }

 protected:
  enum class Ending {
    lost,   ///< As happens whenever a member stops.
    fault,  ///< Something that an operator must put right.
  };

  ~PeerChannel() = default;

  /// The other end speaks our protocol and has proved what `tls` demands.
  virtual void on_open() = 0;
  virtual void on_frame(std::string_view frame) = 0;
  /// The channel has closed itself.
  virtual void on_ended(Ending ending, const std::string& reason) = 0;

  /// Until this is called, frames and buffers are small.
  void allow_frames_of(std::size_t bytes) { most_frame_bytes_ = bytes; }
  bool certifies(const std::string& host) const { return session_ && session_->certifies(host); }
  /// Whether any byte has come since the last call.
  bool take_sign_of_life() { return std::exchange(has_heard_, false); }
  bool is_connected() const { return is_connected_; }
  void end(Ending ending, const std::string& reason);

 private:
  void on_connected() override;
  void on_read(std::size_t size) override;
  void on_writable() override;
  void on_lost(const std::string& reason) override;

  void read();
  bool take_preamble();
  bool decrypt();
  void take_frames(Buffer& input);

  net::Socket socket_;
  const security::TlsContext* tls_;
  bool is_dialler_;
  bool is_connected_ = false;
  bool has_preamble_ = false;
  bool is_open_ = false;
  bool is_closed_ = false;
  bool has_heard_ = false;
  std::size_t most_frame_bytes_ = 1024;
  Buffer from_wire_;
  Buffer decrypted_;
  Buffer to_encrypt_;
  Buffer to_wire_;
  std::optional<security::TlsSession> session_;
};

}  // namespace rookery::server
