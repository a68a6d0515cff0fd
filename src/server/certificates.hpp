#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "base/time.hpp"
#include "security/tls_context.hpp"

namespace rookery::server {

/// The key store and trust store of a port, read again whenever their files have changed.
class Certificates {
 public:
  using Load = security::TlsContext (*)(const security::TlsSettings&);

  /// `port_key` names the port in the log. Throws Failure.
  Certificates(security::TlsSettings settings, std::string port_key, Load load = security::TlsContext::for_client_port);

  /// For the next connection. While the files are of no use, as in the middle of a renewal, the last good ones serve.
  /// The reference stays valid, and a handshake that has begun keeps the certificates that it began with.
  const security::TlsContext& current();

 private:
  /// Each file's inode, size and ctime. Unlike the mtime, that moves at a chmod and at a copy that keeps the times.
  using Versions = std::vector<std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>>;
  Versions look() const;

  security::TlsSettings settings_;
  std::string port_key_;
  Load load_;
  Versions versions_ = look();
  security::TlsContext context_;
  Instant retry_at_ = Instant::max();  ///< After a failure, whose cause may lie outside the files.
};

}  // namespace rookery::server
