#pragma once

#include <cstdint>
#include <mutex>
#include <thread>
#include <tuple>
#include <vector>

#include "base/time.hpp"
#include "security/tls_context.hpp"

namespace rookery::server {

/// The TLS context of a port. Its key store and trust store are loaded again whenever their files have changed.
class Certificates {
 public:
  using Load = security::TlsContext (*)(const security::TlsSettings&);

  /// `port_key` is the name of the port in log lines. Throws Failure.
  Certificates(security::TlsSettings settings, std::string port_key, Load load = security::TlsContext::for_client_port);

  /// Looks at the files, and returns the context for the next connection. If the changed files cannot be loaded, as in
  /// the middle of a renewal, the last good certificates stay in use. This waits for the disk. Any thread may call it.
  security::TlsContext refresh();

 private:
  /// The inode, size and ctime of each file. Unlike the mtime, the ctime also changes on a chmod and on a copy that
  /// preserves times.
  using Versions = std::vector<std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>>;
  Versions read_versions() const;

  security::TlsSettings settings_;
  std::string port_key_;
  Load load_;
  std::mutex mutex_;  ///< Guards the fields below.
  Versions versions_ = read_versions();
  security::TlsContext context_;
  /// When to retry a failed load even if no file has changed, because the cause may have been temporary.
  Instant retry_at_ = Instant::max();
};

/// Certificates for a thread that must not wait for the disk. Another thread looks at the files four times a second.
class WatchedCertificates {
 public:
  /// Throws Failure.
  WatchedCertificates(security::TlsSettings settings, std::string port_key, Certificates::Load load);

  /// Returns the context for the next connection. The reference stays valid, and a handshake in progress keeps the
  /// certificates that it started with.
  const security::TlsContext& current();

 private:
  void watch(const std::stop_token& stop);

  Certificates certificates_;
  std::mutex mutex_;  ///< Guards `latest_`.
  security::TlsContext latest_ = certificates_.refresh();
  security::TlsContext current_ = latest_;
  std::jthread watcher_;
};

}  // namespace rookery::server
