#include "server/peers/peer_channel.hpp"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/check.hpp"
#include "base/limits.hpp"

namespace rookery::server {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view magic = "ROOKPEER";
constexpr char protocol_version = 1;
constexpr std::size_t preamble_bytes = magic.size() + 2;
static_assert(preamble_bytes == 10);
enum class Security : char { none = 'N', secret = 'S', certificates = 'C' };

/// At most this much is read, or encrypted, at a time.
constexpr std::size_t step_bytes = 256 * limits::kib;
/// A buffer that a burst has grown past this is freed once it is empty.
constexpr std::size_t max_idle_buffer_bytes = 8 * limits::mib;

Security security_of(const security::TlsContext* tls) {
  if (tls == nullptr) return Security::none;
  return tls->uses_secret() ? Security::secret : Security::certificates;
}

std::string_view name_of(Security security) {
  if (security == Security::secret) return "ensemble.secretFile";
  return security == Security::certificates ? "sslQuorum" : "neither a secret nor TLS";
}

/// Guesses from its first bytes what has connected in place of a Rookery member.
std::string_view describe_stranger(std::string_view start) {
  // In ZooKeeper, these start an election connection, a follower's FOLLOWERINFO and an observer's OBSERVERINFO.
  if (start.starts_with("\xff\xff\xff\xff") || start.starts_with("\0\0\0\x0b"sv) || start.starts_with("\0\0\0\x10"sv))
    return "it speaks like a ZooKeeper server, and Rookery and ZooKeeper cannot share an ensemble";
  if (start.starts_with("\x16\x03"))
    return "it is no Rookery member: it starts with TLS, as a ZooKeeper server with sslQuorum does";
  return "it is no Rookery member; a peer port serves nobody else";
}

void release_if_idle(Buffer& buffer) {
  if (!buffer.empty()) return;
  if (buffer.capacity() > max_idle_buffer_bytes) {
    buffer.shrink();
  } else {
    buffer.clear();
  }
}

}  // namespace

PeerChannel::PeerChannel(net::Socket socket, bool is_dialler, const security::TlsContext* tls)
    : socket_(std::move(socket)), tls_(tls), is_dialler_(is_dialler) {
  socket_.report_to(*this);
}

void PeerChannel::send(std::string_view frame) {
  ROOKERY_CHECK(is_open_);
  if (is_closed_) return;
  Buffer& output = session_ ? to_encrypt_ : to_wire_;
  const std::uint32_t size = htobe32(static_cast<std::uint32_t>(frame.size()));
  std::memcpy(output.extend(sizeof size), &size, sizeof size);
  output.append(frame);
  socket_.request_write();
}

void PeerChannel::close() {
  is_closed_ = true;
  socket_.close();
}

void PeerChannel::end(Ending ending, const std::string& reason) {
  if (is_closed_) return;
  close();
  on_ended(ending, reason);
}

void PeerChannel::on_connected() {
  is_connected_ = true;
  to_wire_.append(fmt::format("{}{}{}", magic, protocol_version, static_cast<char>(security_of(tls_))));
  on_writable();
  read();
}

void PeerChannel::on_lost(const std::string& reason) {
  const bool hung_up_without_preamble = is_dialler_ && is_connected_ && !has_preamble_;
  end(Ending::lost, hung_up_without_preamble
                        ? "it hangs up without a greeting; is that a ZooKeeper server, or a client port?"
                        : reason);
}

void PeerChannel::on_writable() {
  do {
    if (to_wire_.empty() && !to_encrypt_.empty()) {
      const std::string_view part = to_encrypt_.view().substr(0, step_bytes);
      const bool is_encrypted = session_->encrypt(part);
      if (!is_encrypted) return end(Ending::fault, fmt::format("TLS failed ({})", session_->failure()));
      to_encrypt_.consume(part.size());
    }
    if (!to_wire_.empty()) to_wire_.consume(socket_.write(to_wire_.view()));
    release_if_idle(to_wire_);
  } while (to_wire_.empty() && !to_encrypt_.empty());
  release_if_idle(to_encrypt_);
}

void PeerChannel::read() {
  release_if_idle(from_wire_);
  release_if_idle(decrypted_);
  const std::size_t step = std::min(max_frame_bytes_, step_bytes);
  socket_.read(from_wire_.reserve(step).first(step));
}

void PeerChannel::on_read(std::size_t size) {
  has_received_ = true;
  from_wire_.commit(size);
  if (!has_preamble_) take_preamble();
  if (session_) decrypt();
  if (is_closed_) return;
  if (has_preamble_ && (!session_ || session_->is_established())) {
    if (!is_open_) {
      is_open_ = true;
      on_open();
    }
    take_frames(session_ ? decrypted_ : from_wire_);
  }
  if (!is_closed_) read();
}

/// Checks the preamble, as far as it has arrived. Once it is whole and matches ours, starts the TLS session.
void PeerChannel::take_preamble() {
  const std::string_view start = from_wire_.view();
  if (!magic.starts_with(start.substr(0, magic.size())))
    return end(Ending::fault, std::string(describe_stranger(start)));
  if (start.size() < preamble_bytes) return;

  const char version = start[magic.size()];
  const Security security{start[magic.size() + 1]};
  if (version != protocol_version) {
    end(Ending::fault, fmt::format("it speaks version {:d} of the peer protocol, and this release version {:d}",
                                   version, protocol_version));
  } else if (security != security_of(tls_)) {
    end(Ending::fault,
        fmt::format("it uses {}, and this member uses {}", name_of(security), name_of(security_of(tls_))));
  } else {
    from_wire_.consume(preamble_bytes);
    if (tls_ != nullptr) session_.emplace(*tls_, is_dialler_, from_wire_, to_wire_);
    has_preamble_ = true;
  }
}

void PeerChannel::decrypt() {
  const bool is_sound = session_->decrypt(decrypted_);
  // TLS may now have bytes to send: the handshake's next step, or an alert that tells the other end what has failed.
  if (!to_wire_.empty()) to_wire_.consume(socket_.write(to_wire_.view()));
  if (is_sound) return;
  end(Ending::fault,
      fmt::format("TLS failed ({}); {}", session_->failure(),
                  tls_->uses_secret() ? "ensemble.secretFile must hold the same secret on every member"
                                      : "each member's trust store must vouch for the other's certificate"));
}

void PeerChannel::take_frames(Buffer& input) {
  std::uint32_t size = 0;
  while (!is_closed_ && input.size() >= sizeof size) {
    std::memcpy(&size, input.data(), sizeof size);
    size = be32toh(size);
    if (size > max_frame_bytes_) {
      return end(Ending::fault,
                 fmt::format("it sent a message of {} bytes, and the limit is {}; jute.maxbuffer must be "
                             "the same on every member",
                             size, max_frame_bytes_));
    }
    if (input.size() < sizeof size + size) return;
    on_frame(input.view().substr(sizeof size, size));
    input.consume(sizeof size + size);
  }
}

}  // namespace rookery::server
