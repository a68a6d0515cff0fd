#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "server/tls_context.hpp"

struct ssl_st;

namespace rookery::server {

/// One end of a TLS connection, between buffers: it never sees the socket.
class TlsSession {
 public:
  /// It consumes `from_wire` and appends to `to_wire`. All three must outlive it.
  TlsSession(const TlsContext& context, bool is_dialler, Buffer& from_wire, Buffer& to_wire);

  /// Goes on with the handshake, and then decrypts all that has come. False if the connection has failed.
  bool decrypt(Buffer& plain);
  /// Only once it is established. False if the connection has failed.
  bool encrypt(std::string_view plain);
  const std::string& failure() const { return failure_; }

  /// The other end has proved itself.
  bool is_established() const { return is_established_; }
  /// Whether the other end's certificate is for this host name or IP address.
  bool certifies(const std::string& host) const;

 private:
  bool can_go_on(int outcome);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> connection_;
  bool uses_secret_;
  bool is_established_ = false;
  std::string failure_;
};

}  // namespace rookery::server
