#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "security/tls_context.hpp"

struct ssl_st;

namespace rookery::security {

/// One end of a TLS connection. It reads from one buffer and writes to another, and never touches the socket.
class TlsSession {
 public:
  /// The session consumes ciphertext from `from_wire` and appends ciphertext to `to_wire`. Both buffers must outlive
  /// the session, and so must `context` if it uses a secret. `is_dialler` is true for the end that opened the
  /// connection.
  TlsSession(const TlsContext& context, bool is_dialler, Buffer& from_wire, Buffer& to_wire);

  /// Continues the handshake if it is unfinished, and then decrypts everything received into `plain`. Returns false if
  /// the connection has failed.
  bool decrypt(Buffer& plain);
  /// Call this only after the handshake has finished. Returns false if the connection has failed.
  bool encrypt(std::string_view plain);
  /// Writes TLS's close_notify alert, which tells the other end that no more data will come.
  void finish();
  const std::string& failure() const { return failure_; }

  /// Whether the handshake has finished, which means that the other end has authenticated as the context requires.
  bool is_established() const { return is_established_; }
  /// Whether the other end's certificate is for this host name or IP address.
  bool certifies(const std::string& host) const;
  /// The subject of the other end's certificate, or an empty string if it presented none.
  std::string subject() const;
  /// Sets the server name (SNI), which a proxy in front of several hosts needs. Call this before the handshake.
  void ask_for(const std::string& host);

 private:
  bool can_go_on(int outcome);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> connection_;
  const Buffer& from_wire_;
  bool uses_secret_;
  bool is_established_ = false;
  std::string failure_;
};

}  // namespace rookery::security
