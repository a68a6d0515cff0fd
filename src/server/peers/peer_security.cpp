#include "server/peers/peer_security.hpp"

#include <fmt/core.h>

#include "base/check.hpp"
#include "net/hosts.hpp"

namespace rookery::server {

PeerSecurity::PeerSecurity(net::Loop& loop, const config::Config& config)
    : checks_dialled_hosts_(config.peers_use_tls && config.peer_tls.verifies_servers),
      checks_dialling_hosts_(checks_dialled_hosts_ && config.peer_tls.verifies_clients) {
  if (config.peers_use_tls) {
    certificates_.emplace(config.peer_tls, "sslQuorum", [](const security::TlsSettings& settings) {
      return security::TlsContext::with_certificates(settings, "ssl.quorum");
    });
  } else if (!config.secret_file.empty()) {
    secret_ = security::TlsContext::with_secret(config.secret_file);
  }
  for (const ServerLine& server : config.settings.servers) {
    if (const std::string objection = objection_to(server.host); !objection.empty())
      throw Failure(fmt::format("server.{}: {}", server.id, objection));
  }
  if (is_encrypted()) handshakes_.emplace(loop, 1, "peer-tls").start();
}

void PeerSecurity::run_handshake_step(std::function<void()> step, std::function<void()> done) {
  net::post(*handshakes_->loops().front(),
            [&loop = handshakes_->core(), step = std::move(step), done = std::move(done)]() mutable {
              step();
              net::post(loop, std::move(done));
            });
}

security::TlsContext PeerSecurity::current_tls() { return certificates_ ? certificates_->current() : *secret_; }

std::string PeerSecurity::objection_to(const std::string& host) const {
  if (is_encrypted() || net::is_loopback(host)) return "";
  return fmt::format("{} is not a loopback address, so the members need a shared secret (or sslQuorum): {}", host,
                     security::how_to_make_a_secret);
}

}  // namespace rookery::server
