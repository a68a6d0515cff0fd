#pragma once

#include <optional>
#include <string>

#include "server/certificates.hpp"
#include "server/config/config.hpp"

namespace rookery::server {

/// How members prove themselves to each other, and where a link may go if they do not.
class PeerSecurity {
 public:
  /// Throws Failure if the keys cannot be loaded, or a listed server needs some and there are none.
  explicit PeerSecurity(const config::Config& config);

  bool is_encrypted() const { return certificates_ || secret_; }
  /// For the next connection, with the certificates that are on disk now. Null if links are in the clear.
  const security::TlsContext* current_tls();
  bool checks_dialled_hosts() const { return checks_dialled_hosts_; }
  bool checks_dialling_hosts() const { return checks_dialling_hosts_; }

  /// Why no link may go to or come from that host name or IP address. Empty if one may.
  std::string objection_to(const std::string& host) const;

 private:
  std::optional<Certificates> certificates_;
  std::optional<security::TlsContext> secret_;
  bool checks_dialled_hosts_;
  bool checks_dialling_hosts_;
};

}  // namespace rookery::server
