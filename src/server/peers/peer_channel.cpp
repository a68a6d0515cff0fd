#include "server/peers/peer_channel.hpp"

#include <fmt/core.h>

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

/// A link reads at most this much at a time.
constexpr std::size_t link_read_bytes = 256 * limits::kib;
/// About this much is taken from the lanes at a time. An urgent message has to wait for it, and for what the kernel
/// holds.
constexpr std::size_t write_bytes = 128 * limits::kib;
constexpr int max_unsent_in_kernel = 128 * limits::kib;
/// After this many reads or writes in a row, the loop goes on to its other work.
constexpr int max_steps_in_a_row = 8;
/// A buffer that a burst has grown past this is freed once it is empty.
constexpr std::size_t max_idle_buffer_bytes = 8 * limits::mib;

Security security_of(const PeerSecurity& security) {
  if (!security.is_encrypted()) return Security::none;
  return security.uses_secret() ? Security::secret : Security::certificates;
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

PeerChannel::PeerChannel(net::Socket socket, bool is_dialler, PeerSecurity& security)
    : socket_(std::move(socket)), security_(security), is_dialler_(is_dialler) {
  socket_.report_to(*this);
}

void PeerChannel::open_for_messages(std::size_t max_message_bytes, bool has_lanes) {
  reader_.set_max_message_bytes(max_message_bytes);
  read_bytes_ = link_read_bytes;
  state_->has_lanes = has_lanes;
  if (has_lanes) writer_.allow_parts();
}

void PeerChannel::send(replica::PeerMessage message) {
  ROOKERY_CHECK(is_open_);
  if (is_closed_) return;
  state_->backlog += message.bytes();
  writer_.add(std::move(message));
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
  socket_.limit_unsent(max_unsent_in_kernel);
  wire_->unsent.append(fmt::format("{}{}{}", magic, protocol_version, static_cast<char>(security_of(security_))));
  on_writable();
  socket_.read(room_to_read());
}

void PeerChannel::on_lost(const std::string& reason) {
  const bool hung_up_without_preamble = is_dialler_ && is_connected_ && !has_preamble_;
  end(Ending::lost, hung_up_without_preamble
                        ? "it hangs up without a greeting; is that a ZooKeeper server, or a client port?"
                        : reason);
}

// Writing.

void PeerChannel::on_writable() {
  if (is_in_handshake_step_) return;  // The end of the step writes what is left.
  Buffer& unsent = wire_->unsent;
  for (int step = 0; step < max_steps_in_a_row; ++step) {
    if (unsent.empty()) fill_output();
    if (unsent.empty() || is_closed_) return;
    unsent.consume(socket_.write(unsent.view()));
    if (!unsent.empty()) return;
  }
  if (!writer_.empty()) socket_.request_write();
}

void PeerChannel::fill_output() {
  if (writer_.empty()) return;
  Wire& wire = *wire_;
  wire.unsent.clear();
  state_->backlog -= writer_.write(wire.session ? wire.to_encrypt : wire.unsent, write_bytes);
  if (!wire.session) return;
  const bool is_encrypted = wire.session->encrypt(wire.to_encrypt.view());
  wire.to_encrypt.clear();
  if (!is_encrypted) end(Ending::fault, fmt::format("TLS failed ({})", wire.session->failure()));
}

// Reading.

std::span<char> PeerChannel::room_to_read() {
  release_if_idle(wire_->received);
  release_if_idle(wire_->decrypted);
  return wire_->received.reserve(read_bytes_).first(read_bytes_);
}

/// Urgent messages wait in the socket behind what arrived before them. So while the reads come back full, several are
/// made in a row, and a busy loop still drains the socket quickly.
void PeerChannel::on_read(std::size_t size) {
  has_received_ = true;
  for (int step = 1; size > 0; ++step) {
    wire_->received.commit(size);
    take_input();
    if (is_closed_ || is_in_handshake_step_) return;
    size = size == link_read_bytes && step < max_steps_in_a_row ? socket_.read_available(room_to_read()) : 0;
  }
  socket_.read(room_to_read());
}

void PeerChannel::take_input() {
  if (!has_preamble_) take_preamble();
  if (!has_preamble_) return;
  if (security_.is_encrypted()) {
    if (!is_open_) return start_handshake_step();
    wire_->is_sound = wire_->session->decrypt(wire_->decrypted);
  }
  take_messages();
}

/// Checks the preamble, as far as it has arrived.
void PeerChannel::take_preamble() {
  const std::string_view start = wire_->received.view();
  if (!magic.starts_with(start.substr(0, magic.size())))
    return end(Ending::fault, std::string(describe_stranger(start)));
  if (start.size() < preamble_bytes) return;

  const char version = start[magic.size()];
  const Security security{start[magic.size() + 1]};
  if (version != protocol_version) {
    end(Ending::fault, fmt::format("it speaks version {:d} of the peer protocol, and this release version {:d}",
                                   version, protocol_version));
  } else if (security != security_of(security_)) {
    end(Ending::fault,
        fmt::format("it uses {}, and this member uses {}", name_of(security), name_of(security_of(security_))));
  } else {
    wire_->received.consume(preamble_bytes);
    has_preamble_ = true;
  }
}

/// The socket is neither read nor written until the step is done.
void PeerChannel::start_handshake_step() {
  is_in_handshake_step_ = true;
  security_.run_handshake_step(
      [&security = security_, is_dialler = is_dialler_, lent = std::weak_ptr(wire_)] {
        const std::shared_ptr<Wire> wire = lent.lock();
        if (!wire) return;
        if (!wire->session) wire->session.emplace(security.current_tls(), is_dialler, wire->received, wire->unsent);
        wire->is_sound = wire->session->decrypt(wire->decrypted);
      },
      [this, lifetime = std::weak_ptr(lifetime_)] {
        if (lifetime.expired() || is_closed_) return;
        is_in_handshake_step_ = false;
        take_messages();
        if (!is_closed_) socket_.read(room_to_read());
      });
}

void PeerChannel::take_messages() {
  Wire& wire = *wire_;
  if (wire.session) {
    // TLS may now have bytes to send: the handshake's next step, or an alert that tells the other end what has failed.
    if (!wire.unsent.empty()) on_writable();
    if (!wire.is_sound) {
      return end(Ending::fault, fmt::format("TLS failed ({}); {}", wire.session->failure(),
                                            security_.uses_secret()
                                                ? "ensemble.secretFile must hold the same secret on every member"
                                                : "each member's trust store must vouch for the other's certificate"));
    }
    if (!wire.session->is_established()) return;
  }
  if (!is_open_) {
    is_open_ = true;
    on_open();
  }
  while (!is_closed_) {
    std::optional<FrameReader::Message> message = reader_.next(wire.session ? wire.decrypted : wire.received);
    if (!message) break;
    on_message(message->envelope, std::move(message->attachment));
  }
  if (!reader_.fault().empty()) end(Ending::fault, reader_.fault());
}

}  // namespace rookery::server
