#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "security/settings.hpp"

struct ssl_ctx_st;
namespace rookery {
struct TlsOptions;
}

namespace rookery::security {

/// What one end of a TLS connection proves, and what it demands of the other. It serves to dial and to accept.
class TlsContext {
 public:
  /// Each end shows a certificate that the other's trust store vouches for. `prefix` is that of the settings' keys,
  /// such as "ssl.quorum". Throws Failure.
  static TlsContext with_certificates(const TlsSettings& settings, std::string_view prefix);
  /// For secureClientPort. Throws Failure.
  static TlsContext for_client_port(const TlsSettings& settings);
  /// Without a key store it shows no certificate, and without a trust store it trusts the system's. Throws Failure.
  static TlsContext for_client(const TlsOptions& options);
  /// Each end knows the secret in `file`. Throws Failure.
  static TlsContext with_secret(const std::filesystem::path& file);

  ssl_ctx_st* native() const { return context_.get(); }
  bool uses_secret() const { return key_ != nullptr; }

 private:
  TlsContext();
  void allow_tls12();

  std::unique_ptr<std::string> key_;  ///< OpenSSL's callbacks point here.
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

/// The advice for an operator who has no secret, or a poor one.
inline constexpr std::string_view how_to_make_a_secret =
    "run `(umask 077; openssl rand -hex 32 > ensemble.secret)`, copy that file to every member, and name it in zoo.cfg "
    "as ensemble.secretFile";

/// Why this thread's last call of OpenSSL failed. Forgets it.
std::string take_openssl_error();

}  // namespace rookery::security
