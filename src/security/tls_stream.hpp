#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "security/tls_session.hpp"

namespace rookery::security {

/// TLS over a non-blocking socket. The stream encrypts 64 KiB at a time, and encrypts more only when the socket has
/// taken all of that. An idle stream holds no buffer.
class TlsStream {
 public:
  /// Writes bytes to the socket, and returns how many the socket accepted.
  using Write = std::function<std::size_t(std::string_view)>;

  TlsStream(const TlsContext& context, bool is_dialler, Write write);
  TlsStream(const TlsStream&) = delete;
  TlsStream& operator=(const TlsStream&) = delete;

  /// Decrypts `bytes`, which were read from the socket, and appends the result to `plain`. `bytes` may point into the
  /// free space of `plain`. Returns false once the connection has failed or ended.
  bool receive(std::string_view bytes, Buffer& plain);
  /// How many more bytes would complete the record that is arriving, or at least its header. This is never zero.
  std::size_t missing_bytes() const { return body_left_ > 0 ? body_left_ : header_.size() - header_size_; }
  /// Encrypts and writes as much of `plain` as possible. Returns the number of bytes whose ciphertext the socket has
  /// accepted completely. The next call must pass the remaining bytes again, because some of them may already be
  /// encrypted.
  std::size_t send(std::string_view plain);
  /// Writes pending ciphertext. Call this when the socket is writable again. Returns true if nothing is left to write.
  bool flush();
  /// Sends close_notify if the socket has room for it, so that the other end knows that the data was not truncated.
  void finish();

  TlsSession& session() { return session_; }
  const TlsSession& session() const { return session_; }

 private:
  void follow_records(std::string_view bytes);

  Buffer from_wire_;
  Buffer to_wire_;
  TlsSession session_;
  Write write_;
  std::size_t encrypted_ = 0;  ///< How many of the caller's bytes are encrypted but not yet reported as sent.

  // The record that is arriving.
  std::size_t body_left_ = 0;
  std::array<char, 5> header_{};
  std::uint8_t header_size_ = 0;
};

}  // namespace rookery::security
