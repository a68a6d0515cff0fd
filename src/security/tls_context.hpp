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

/// The credentials that one end of a TLS connection presents, and what it requires of the other end. A context can be
/// used both to connect and to accept. Its copies share one OpenSSL context.
class TlsContext {
 public:
  /// For links between members, where each end presents a certificate that the other's trust store must accept.
  /// `prefix` is the prefix of the settings in zoo.cfg, such as "ssl.quorum". Throws Failure.
  static TlsContext with_certificates(const TlsSettings& settings, std::string_view prefix);
  /// For accepting clients on secureClientPort. Throws Failure.
  static TlsContext for_client_port(const TlsSettings& settings);
  /// For a client. Without a key store the client presents no certificate, and without a trust store it trusts the
  /// system's authorities. Throws Failure.
  static TlsContext for_client(const TlsOptions& options);
  /// For links between members, where both ends prove that they know the secret in `file` (a TLS 1.3 pre-shared key).
  /// Throws Failure.
  static TlsContext with_secret(const std::filesystem::path& file);

  ssl_ctx_st* native() const { return context_.get(); }
  bool uses_secret() const { return key_ != nullptr; }

 private:
  TlsContext();
  void allow_tls12();

  std::shared_ptr<std::string> key_;  ///< The pre-shared key. It is on the heap because OpenSSL keeps a pointer to it.
  std::shared_ptr<ssl_ctx_st> context_;
};

/// The advice in error messages for an operator whose ensemble secret is missing or too short.
inline constexpr std::string_view how_to_make_a_secret =
    "run `(umask 077; openssl rand -hex 32 > ensemble.secret)`, copy that file to every member, and name it in zoo.cfg "
    "as ensemble.secretFile";

/// Returns why this thread's last OpenSSL call failed, and clears OpenSSL's error queue.
std::string take_openssl_error();

}  // namespace rookery::security
