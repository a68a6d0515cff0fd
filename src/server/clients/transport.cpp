#include "server/clients/transport.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "base/clock.hpp"

namespace rookery::server {

Transport::Transport(net::Socket socket, const security::TlsContext* tls, Shared& shared, Reports& reports)
    : socket_(std::move(socket)), shared_(shared), reports_(reports) {
  socket_.report_to(*this);
  if (tls == nullptr) return;
  tls_ = std::make_unique<security::TlsStream>(*tls, /*is_dialler=*/false,
                                               [this](std::string_view bytes) { return socket_.write(bytes); });
}

void Transport::receive(member::LentInput input) {
  ROOKERY_CHECK(!input_);
  input_ = std::move(input);
  socket_.read(first_bytes_);
}

void Transport::on_read(std::size_t size) {
  const std::string_view bytes = read_on(size);
  bool is_sound = true;
  if (tls_) {
    is_sound = decrypt(bytes);
  } else {
    input_->bytes.append(bytes);
  }

  // The requests that came before the end of a TLS stream are still delivered, as they are before a plain close.
  if (input_->must_return()) {
    Buffer input = std::move(input_->bytes);
    input_.reset();
    reports_.on_received(std::move(input));
  } else if (is_sound) {
    socket_.read(first_bytes_);
  }
  if (!is_sound && !is_closed_) reports_.on_disconnected();
}

/// Returns the `size` bytes that a read has brought. If they fill their buffer, more have probably arrived, and those
/// are added with a second system call.
std::string_view Transport::read_on(std::size_t size) {
  if (size < first_bytes_.size()) return {first_bytes_.data(), size};
  std::ranges::copy(first_bytes_, shared_.burst.begin());
  return {shared_.burst.data(), size + socket_.read_available(std::span(shared_.burst).subspan(size))};
}

/// Adds what `bytes` decrypt to to the input. Returns false once the TLS stream has failed or ended.
bool Transport::decrypt(std::string_view bytes) {
  const security::TlsSession& session = tls_->session();
  const bool was_established = session.is_established();
  // TLS reserves room for a whole record. Decrypting straight into the input would make each small request hold that.
  shared_.decrypted.clear();
  const bool is_sound = tls_->receive(bytes, shared_.decrypted);
  input_->bytes.append(shared_.decrypted.view());
  if (!was_established && session.is_established()) reports_.on_certified(session.subject());
  if (!is_sound && !session.is_established() && shared_.failed_handshakes.allows(current_time()))
    log::warning("the TLS handshake with {} has failed: {}", socket_.remote_address(), session.failure());
  return is_sound;
}

void Transport::send(Buffer output, Instant /*deadline*/) {
  output.consume(tls_ ? tls_->send(output.view()) : socket_.write(output.view()));
  reports_.on_sent(std::move(output));
}

void Transport::on_writable() {
  // TLS may hold the end of a record, or a message of its own, even if the session has no output.
  if (tls_) tls_->flush();
  reports_.on_writable();
}

void Transport::on_lost(const std::string& /*reason*/) { reports_.on_disconnected(); }

void Transport::close() {
  if (tls_) tls_->finish();
  socket_.close();
  is_closed_ = true;
  input_.reset();
}

}  // namespace rookery::server
