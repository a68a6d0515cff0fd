#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "security/tls_session.hpp"

namespace rookery::security {

/// TLS over a socket that never blocks. It holds at most one slice that the socket has not taken, and nothing while
/// idle.
class TlsStream {
 public:
  /// Gives bytes to the socket, and returns how many it took.
  using Write = std::function<std::size_t(std::string_view)>;

  TlsStream(const TlsContext& context, bool is_dialler, Write write);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  /// Appends what `bytes` from the socket decrypt to; they may lie in the free space of `plain`. False once the
  /// connection has failed or ended.
  bool receive(std::string_view bytes, Buffer& plain);
  /// Returns how much of `plain` has reached the socket whole. The next call must start with the rest.
  std::size_t send(std::string_view plain);
  /// For when the socket has room again. True if nothing is left.
  bool flush();
  /// Tells the other end that nothing was cut off, if the socket has room for that.
  void finish();

  TlsSession& session() { return session_; }
  const TlsSession& session() const { return session_; }

 private:
  Buffer from_wire_;
  Buffer to_wire_;
  TlsSession session_;
  Write write_;
  std::size_t encrypted_ = 0;  ///< Of the caller's bytes, and not yet reported as sent.
};

}  // namespace rookery::security
