#pragma once

#include <functional>
#include <optional>
#include <string>

#include "net/threads.hpp"
#include "server/certificates.hpp"
#include "server/config/config.hpp"

namespace rookery::server {

/// How members authenticate each other: with certificates, with a shared secret, or not at all. Links without either
/// are allowed only on loopback.
///
/// A step of a TLS handshake takes up to several milliseconds. So if links are encrypted, this class has a thread for
/// those steps.
class PeerSecurity {
 public:
  /// Throws Failure if the secret or certificates cannot be loaded, or if there are none and a listed server is not on
  /// loopback.
  PeerSecurity(net::Loop& loop, const config::Config& config);

  bool is_encrypted() const { return certificates_ || secret_; }
  bool uses_secret() const { return secret_.has_value(); }
  /// Runs `step` on the handshakes' thread, and then `done` on the loop.
  void run_handshake_step(std::function<void()> step, std::function<void()> done);
  /// The context for a new connection, with the certificates that were last read. Only a step may call this.
  security::TlsContext current_tls();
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
  std::optional<net::Threads> handshakes_;  ///< Declared last, because its thread uses the members above.
};

}  // namespace rookery::server
