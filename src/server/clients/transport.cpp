#include "server/clients/transport.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "base/clock.hpp"

namespace rookery::server {
namespace {

/// One read takes no more than this, so that a large frame does not hold up the other sockets.
constexpr std::size_t most_read_bytes = 512 * limits::kib;
/// A client that has hung up is disconnected once the session has neither read from it nor written to it for this long.
constexpr Millis time_after_hang_up{2'000};
/// A full socket is looked at this often, to see whether its client is still reading.
constexpr Millis progress_interval{400};

}  // namespace

Transport::Transport(std::shared_ptr<ClientSocket> socket, Shared& shared, Reports& reports)
    : socket_(std::move(socket)), shared_(shared), reports_(reports) {
  socket_->tcp.watch(shared_.poller, *this);
}

void Transport::receive(member::LentInput input) {
  ROOKERY_CHECK(!input_);
  input_ = std::move(input);
  if (can_read() || input_->room() == 0) socket_->tcp.request_ready();
}

void Transport::send(Buffer output, Instant deadline) {
  net::PolledSocket& tcp = socket_->tcp;
  if (current_time() <= deadline)
    output.consume(socket_->tls ? socket_->tls->send(output.view()) : tcp.write(output.view()));
  owes_on_writable_ = !output.empty();
  // epoll reports only that a full socket has room again. It reports neither a failed write nor a missed deadline, so
  // we request `on_ready` ourselves.
  if (tcp.is_lost() || (owes_on_writable_ && tcp.can_write())) tcp.request_ready();
  if (!tcp.can_write() && !progress_timer_) watch_slow_reader();
  if (hang_up_timer_) limit_time_after_hang_up();
  reports_.on_sent(std::move(output));
}

void Transport::close() {
  shared_.closer.close(std::move(socket_));
  input_.reset();
  progress_timer_.reset();
  hang_up_timer_.reset();
}

/// Any report may close the transport, so `socket_` is checked after each.
void Transport::on_ready() {
  if (is_disconnected_) return;
  net::PolledSocket& tcp = socket_->tcp;
  // TLS may hold the end of a record, or a message of its own, even if the session has no output.
  if (socket_->tls) socket_->tls->flush();
  if (owes_on_writable_ && tcp.can_write()) {
    owes_on_writable_ = false;
    reports_.on_writable();
    if (!socket_) return;
  }

  // The requests that came before the end of the input are delivered first, and the end only with the next buffer.
  if (input_ && has_tls_ended_) return disconnect();
  if (input_) read();
  if (!socket_) return;
  if (tcp.is_lost()) return disconnect();
  if (can_read()) {
    tcp.request_ready();
  } else if (tcp.has_hung_up() || has_tls_ended_) {
    limit_time_after_hang_up();
  }
}

void Transport::read() {
  if (socket_->tcp.can_read() && input_->room() > 0) socket_->tls ? read_encrypted() : read_plain();
  if (!input_->must_return()) return;
  Buffer input = std::move(input_->bytes);
  input_.reset();
  reports_.on_received(std::move(input));
}

void Transport::read_plain() {
  Buffer& bytes = input_->bytes;
  const std::size_t room = std::min(input_->room(), most_read_bytes);
  const std::span<char> free = bytes.reserve(0);
  const std::size_t frame_bytes = wire::peek_frame(bytes.view(), input_->max_frame_length).size;
  // A large frame goes straight into the room that the member has made for it. Reading past that room would make the
  // buffer grow, and copy the frame.
  const bool has_room_for_large_frame =
      frame_bytes > std::max(limits::small_message_bytes, bytes.size()) && frame_bytes <= bytes.size() + free.size();
  if (free.size() >= room || has_room_for_large_frame)
    return bytes.commit(socket_->tcp.read(free.first(std::min(room, free.size()))));
  const std::span<char> arrived = std::span(shared_.arrived).first(std::min(room, shared_.arrived.size()));
  bytes.append({arrived.data(), socket_->tcp.read(arrived)});
}

void Transport::read_encrypted() {
  security::TlsStream& tls = *socket_->tls;
  // A record is of no use until it is whole, so the rest of one is read even if there is no room for it.
  const std::size_t wanted = std::min(std::max(input_->room(), tls.missing_bytes()), shared_.arrived.size());
  const std::size_t size = socket_->tcp.read(std::span(shared_.arrived).first(wanted));
  // TLS reserves room for a whole record. Decrypting straight into the input would make each small request hold that.
  shared_.decrypted.clear();
  has_tls_ended_ = !tls.receive({shared_.arrived.data(), size}, shared_.decrypted);
  input_->bytes.append(shared_.decrypted.view());
}

/// The kernel may take many seconds to report room for a slow reader, which would then seem to have stopped.
void Transport::watch_slow_reader() {
  progress_timer_.emplace(shared_.poller.loop(), progress_interval, [this, before = socket_->tcp.undelivered_bytes()] {
    progress_timer_.reset();
    net::PolledSocket& tcp = socket_->tcp;
    if (tcp.can_write()) return;
    if (tcp.undelivered_bytes() != before) tcp.retry_writing();
    watch_slow_reader();
  });
}

/// The end of the input is found by reading, and a session that waits lends no buffer to read into. It may wait for
/// long, and must not keep a dead client's session alive meanwhile. But the client may also have closed only its own
/// direction, as netcat does after a four-letter word, and still want the answer. So it gets some time.
void Transport::limit_time_after_hang_up() {
  hang_up_timer_.emplace(shared_.poller.loop(), time_after_hang_up, [this] {
    // If the socket is full, the client may still be reading. `on_ready` restarts this timer when there is room again.
    if (socket_->tcp.can_write()) disconnect();
  });
}

void Transport::disconnect() {
  if (is_disconnected_) return;
  is_disconnected_ = true;
  reports_.on_disconnected();
}

}  // namespace rookery::server
