#include "security/tls_stream.hpp"

#include <algorithm>

namespace rookery::security {
namespace {

constexpr std::size_t slice_bytes = 64 << 10;
/// The connection fails if this much ciphertext is unsent. TLS answers some messages by itself, so a peer that keeps
/// sending them and never reads could otherwise fill our memory.
constexpr std::size_t max_unsent_bytes = 2 * slice_bytes;

}  // namespace

TlsStream::TlsStream(const TlsContext& context, bool is_dialler, Write write)
    : session_(context, is_dialler, from_wire_, to_wire_), write_(std::move(write)) {}

bool TlsStream::receive(std::string_view bytes, Buffer& plain) {
  follow_records(bytes);
  from_wire_.append(bytes);
  const bool is_ok = session_.decrypt(plain);
  from_wire_.shrink();
  flush();  // Flush after a failure too, because the pending alert tells the other end what went wrong.
  return is_ok && to_wire_.size() <= max_unsent_bytes;
}

/// The last two bytes of a record's header give the length of its body.
void TlsStream::follow_records(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t taken = std::min(bytes.size(), missing_bytes());
    if (body_left_ > 0) {
      body_left_ -= taken;
    } else {
      header_size_ += static_cast<std::uint8_t>(bytes.copy(header_.data() + header_size_, taken));
      if (header_size_ < header_.size()) return;
      body_left_ = std::size_t{static_cast<std::uint8_t>(header_[3])} << 8 | static_cast<std::uint8_t>(header_[4]);
      header_size_ = 0;
    }
    bytes.remove_prefix(taken);
  }
}

std::size_t TlsStream::send(std::string_view plain) {
  std::size_t sent = 0;
  while (flush()) {
    sent += std::exchange(encrypted_, 0);
    const std::string_view slice = plain.substr(sent, slice_bytes);
    // Encryption fails only if the session has already failed, and `receive` has reported that failure.
    if (slice.empty() || !session_.encrypt(slice)) break;
    encrypted_ = slice.size();
  }
  return sent;
}

bool TlsStream::flush() {
  if (!to_wire_.empty()) to_wire_.consume(write_(to_wire_.view()));
  if (!to_wire_.empty()) return false;
  to_wire_.shrink();
  return true;
}

void TlsStream::finish() {
  session_.finish();
  flush();
}

}  // namespace rookery::security
