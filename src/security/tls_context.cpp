#include "security/tls_context.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <array>

#include "base/check.hpp"
#include "base/file.hpp"
#include "rookery/options.hpp"
#include "security/credentials.hpp"

namespace rookery::security {
namespace {

constexpr std::size_t min_secret_bytes = 32;
constexpr std::string_view key_identity = "rookery";
/// A pre-shared key is tied to one cipher suite, so only that suite is offered. If the handshake chose another, it
/// would look for a certificate.
constexpr const char* key_suite = "TLS_AES_128_GCM_SHA256";

const unsigned char* octets(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

int make_keyed_session(SSL* connection, SSL_SESSION** session) {
  constexpr std::array<unsigned char, 2> key_suite_id{0x13, 0x01};
  const auto& key = *static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)));
  *session = SSL_SESSION_new();
  ROOKERY_CHECK(*session != nullptr && SSL_SESSION_set1_master_key(*session, octets(key), key.size()) == 1 &&
                SSL_SESSION_set_cipher(*session, SSL_CIPHER_find(connection, key_suite_id.data())) == 1 &&
                SSL_SESSION_set1_id_context(*session, octets(key_identity), key_identity.size()) == 1 &&
                SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION) == 1);
  return 1;
}

int offer_key(SSL* connection, const EVP_MD* /*digest*/, const unsigned char** identity, std::size_t* size,
              SSL_SESSION** session) {
  *identity = octets(key_identity);
  *size = key_identity.size();
  return make_keyed_session(connection, session);
}

int find_key(SSL* connection, const unsigned char* /*identity*/, std::size_t /*size*/, SSL_SESSION** session) {
  return make_keyed_session(connection, session);
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  ROOKERY_CHECK(context_ != nullptr);
  SSL_CTX_set_min_proto_version(native(), TLS1_3_VERSION);
  // Session resumption is off, so every connection authenticates from scratch.
  SSL_CTX_set_session_cache_mode(native(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(native(), 0);
  // This applies with a pre-shared key too. No certificate is trusted then, so a peer cannot use a certificate in place
  // of the secret.
  SSL_CTX_set_verify(native(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

TlsContext TlsContext::with_certificates(const TlsSettings& settings, std::string_view prefix) {
  TlsContext context;
  Credentials(settings.key_store, fmt::format("{}.keyStore", prefix)).present_in(context.native());
  Credentials(settings.trust_store, fmt::format("{}.trustStore", prefix)).trust_in(context.native());
  return context;
}

void TlsContext::allow_tls12() {
  SSL_CTX_set_min_proto_version(native(), TLS1_2_VERSION);
  SSL_CTX_set_options(native(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  ROOKERY_CHECK(SSL_CTX_set_cipher_list(native(), "ECDHE+AESGCM:ECDHE+CHACHA20") == 1);
}

TlsContext TlsContext::for_client_port(const TlsSettings& settings) {
  TlsContext context;
  if (settings.allows_tls12) context.allow_tls12();
  SSL_CTX_set_mode(context.native(), SSL_MODE_RELEASE_BUFFERS);  // Saves memory, because most clients are idle.
  Credentials(settings.key_store, "ssl.keyStore").present_in(context.native());
  if (settings.client_auth == ClientAuth::none) {
    SSL_CTX_set_verify(context.native(), SSL_VERIFY_NONE, nullptr);
    return context;
  }
  if (settings.client_auth == ClientAuth::want) SSL_CTX_set_verify(context.native(), SSL_VERIFY_PEER, nullptr);
  Credentials(settings.trust_store, "ssl.trustStore").trust_in(context.native());
  return context;
}

TlsContext TlsContext::for_client(const TlsOptions& options) {
  TlsContext context;
  context.allow_tls12();
  if (!options.key_store.empty())
    Credentials({options.key_store, options.key_store_password}, "keyStore").present_in(context.native());
  if (options.trust_store.empty()) {
    SSL_CTX_set_default_verify_paths(context.native());
  } else {
    Credentials({options.trust_store, options.trust_store_password}, "trustStore").trust_in(context.native());
  }
  return context;
}

TlsContext TlsContext::with_secret(const std::filesystem::path& file) {
  const std::string secret = read_secret(file);
  if (secret.size() < min_secret_bytes) {
    throw Failure(fmt::format("the secret in {} is too short, at {} characters of at least {}; {}", file.string(),
                              secret.size(), min_secret_bytes, how_to_make_a_secret));
  }
  TlsContext context;
  context.key_ = std::make_shared<std::string>(SHA256_DIGEST_LENGTH, '\0');
  SHA256(octets(secret), secret.size(), reinterpret_cast<unsigned char*>(context.key_->data()));
  SSL_CTX_set_app_data(context.native(), context.key_.get());
  ROOKERY_CHECK(SSL_CTX_set_ciphersuites(context.native(), key_suite) == 1);
  // OpenSSL treats a pre-shared key as a resumed session. With SSL_VERIFY_PEER, it resumes a session only if a session
  // id context is set.
  SSL_CTX_set_session_id_context(context.native(), octets(key_identity), key_identity.size());
  SSL_CTX_set_psk_use_session_callback(context.native(), offer_key);
  SSL_CTX_set_psk_find_session_callback(context.native(), find_key);
  return context;
}

std::string take_openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

}  // namespace rookery::security
