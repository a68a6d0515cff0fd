#pragma once

#include <optional>
#include <string>

#include "server/certificates.hpp"
#include "server/config/config.hpp"

namespace rookery::server {

/// How members authenticate each other: with certificates, with a shared secret, or not at all. Links without either
/// are allowed only on loopback.
class PeerSecurity {
 public:
  /// Throws Failure if the secret or certificates cannot be loaded, or if there are none and a listed server is not on
  /// loopback.
  explicit PeerSecurity(const config::Config& config);

  bool is_encrypted() const { return certificates_ || secret_; }
  /// The context for a new connection, with the certificates that were last read. Null if links are not encrypted.
  const security::TlsContext* current_tls();
  /// Whether the certificate of a member that this one dials must be for that member's host.
  bool checks_dialled_hosts() const { return checks_dialled_hosts_; }
  /// The same, for a member that dials this one.
  bool checks_dialling_hosts() const { return checks_dialling_hosts_; }

  /// Returns the reason why no link with that host name or IP address is allowed, or an empty string if one is.
  std::string objection_to(const std::string& host) const;

 private:
  std::optional<WatchedCertificates> certificates_;
  std::optional<security::TlsContext> secret_;
  bool checks_dialled_hosts_;
  bool checks_dialling_hosts_;
};

}  // namespace rookery::server
