#pragma once

// ZooKeeper's SASL logins, implemented with Cyrus SASL. They authenticate the client, and do not encrypt the
// connection.

#include <memory>
#include <string>

#include "base/sasl_exchange.hpp"
#include "rookery/options.hpp"
#include "security/settings.hpp"

namespace rookery::security {

class Keytab;

class SaslServer {
 public:
  /// Throws Failure if the keytab is unusable or the mechanism is not installed.
  explicit SaslServer(SaslSettings settings);
  ~SaslServer();

  /// Starts the server's side of a login. Do not call `step` on the result after this SaslServer has been destroyed.
  std::unique_ptr<SaslExchange> start() const;

 private:
  class Exchange;

  SaslSettings settings_;
  std::unique_ptr<Keytab> keytab_;
};

/// Starts the client's side of a login. With Kerberos, the first step may block while it contacts the KDC.
std::unique_ptr<SaslExchange> start_login(const SaslOptions& options, const std::string& host);

}  // namespace rookery::security
