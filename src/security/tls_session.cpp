#include "security/tls_session.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/check.hpp"
#include "security/subject.hpp"

namespace rookery::security {
namespace {

Buffer& buffer_of(BIO* bio) { return *static_cast<Buffer*>(BIO_get_data(bio)); }

int append_to_buffer(BIO* bio, const char* bytes, std::size_t size, std::size_t* taken) {
  buffer_of(bio).append({bytes, size});
  *taken = size;
  return 1;
}

int take_from_buffer(BIO* bio, char* bytes, std::size_t size, std::size_t* given) {
  BIO_clear_retry_flags(bio);
  *given = buffer_of(bio).view().copy(bytes, size);
  buffer_of(bio).consume(*given);
  if (*given == 0) BIO_set_retry_read(bio);
  return *given > 0 ? 1 : 0;
}

/// Returns a BIO that reads and writes `buffer` directly. OpenSSL's own memory BIO would cost an extra copy in each
/// direction.
BIO* bio_over(Buffer& buffer) {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "Buffer");
    BIO_meth_set_write_ex(made, append_to_buffer);
    BIO_meth_set_read_ex(made, take_from_buffer);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  BIO* bio = BIO_new(method);
  ROOKERY_CHECK(bio != nullptr);
  BIO_set_data(bio, &buffer);
  BIO_set_init(bio, 1);
  return bio;
}

/// OpenSSL needs an empty error queue before each call. Looking at the queue is much quicker than clearing it.
void clear_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

}  // namespace

TlsSession::TlsSession(const TlsContext& context, bool is_dialler, Buffer& from_wire, Buffer& to_wire)
    : connection_(SSL_new(context.native()), SSL_free), from_wire_(from_wire), uses_secret_(context.uses_secret()) {
  ROOKERY_CHECK(connection_ != nullptr);
  SSL_set_bio(connection_.get(), bio_over(from_wire), bio_over(to_wire));
  is_dialler ? SSL_set_connect_state(connection_.get()) : SSL_set_accept_state(connection_.get());
}

bool TlsSession::decrypt(Buffer& plain) {
  clear_errors();
  if (!is_established_) {
    if (const int outcome = SSL_do_handshake(connection_.get()); outcome != 1) return can_go_on(outcome);
    if (uses_secret_ && SSL_session_reused(connection_.get()) != 1) {
      failure_ = "the secret was not used";
      return false;
    }
    is_established_ = true;
  }
  // `room` fits a whole TLS record and OpenSSL does not read ahead, so no plaintext stays inside OpenSSL after a read.
  while (!from_wire_.empty()) {
    const std::span<char> room = plain.reserve(SSL3_RT_MAX_PLAIN_LENGTH);
    std::size_t size = 0;
    if (SSL_read_ex(connection_.get(), room.data(), room.size(), &size) != 1) return can_go_on(0);
    plain.commit(size);
  }
  return true;
}

bool TlsSession::encrypt(std::string_view plain) {
  clear_errors();
  std::size_t size = 0;
  if (SSL_write_ex(connection_.get(), plain.data(), plain.size(), &size) == 1) return true;
  failure_ = take_openssl_error();
  return false;
}

void TlsSession::finish() {
  if (is_established_ && failure_.empty()) SSL_shutdown(connection_.get());
  ERR_clear_error();
}

bool TlsSession::can_go_on(int outcome) {
  const int error = SSL_get_error(connection_.get(), outcome);
  if (error == SSL_ERROR_WANT_READ) return true;
  failure_ = error == SSL_ERROR_ZERO_RETURN ? "the other end hung up" : take_openssl_error();
  if (const long verdict = SSL_get_verify_result(connection_.get()); verdict != X509_V_OK)
    failure_ += std::string(": ") + X509_verify_cert_error_string(verdict);
  return false;
}

bool TlsSession::certifies(const std::string& host) const {
  X509* certificate = SSL_get0_peer_certificate(connection_.get());
  // OpenSSL would match a host such as ".example.org" against every name in that domain.
  if (certificate == nullptr || host.empty() || host.starts_with('.')) return false;
  return X509_check_ip_asc(certificate, host.c_str(), 0) == 1 ||
         X509_check_host(certificate, host.data(), host.size(), 0, nullptr) == 1;
}

std::string TlsSession::subject() const {
  const X509* certificate = SSL_get0_peer_certificate(connection_.get());
  return certificate == nullptr ? "" : subject_of(certificate);
}

void TlsSession::ask_for(const std::string& host) {
  const bool is_address =
      host.find(':') != std::string::npos || host.find_first_not_of("0123456789.") == std::string::npos;
  if (!is_address) SSL_set_tlsext_host_name(connection_.get(), host.c_str());
}

}  // namespace rookery::security
