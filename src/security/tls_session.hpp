#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "security/tls_context.hpp"

struct ssl_st;

namespace rookery::security {

/// One end of a TLS connection, between buffers: it never sees the socket.
class TlsSession {
 public:
  /// It consumes `from_wire` and appends to `to_wire`. Both must outlive it, and so must a context with a secret.
  TlsSession(const TlsContext& context, bool is_dialler, Buffer& from_wire, Buffer& to_wire);

  /// Goes on with the handshake, and then decrypts all that has come. False if the connection has failed.
  bool decrypt(Buffer& plain);
  /// Only once it is established. False if the connection has failed.
  bool encrypt(std::string_view plain);
  /// Says that nothing more will come.
  void finish();
  const std::string& failure() const { return failure_; }

  /// The other end has proved itself.
  bool is_established() const { return is_established_; }
  /// Whether the other end's certificate is for this host name or IP address.
  bool certifies(const std::string& host) const;
  /// That of the other end's certificate, or empty if it showed none.
  std::string subject() const;
  /// Before the handshake: says which host is meant, for a proxy that stands for several.
  void ask_for(const std::string& host);

 private:
  bool can_go_on(int outcome);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> connection_;
  bool uses_secret_;
  bool is_established_ = false;
  std::string failure_;
};

}  // namespace rookery::security
