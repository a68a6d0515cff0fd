#pragma once

// SASL logins as ZooKeeper makes them, through Cyrus SASL. They prove who the client is, and encrypt nothing.

#include <memory>
#include <string>

#include "base/sasl_exchange.hpp"
#include "rookery/options.hpp"
#include "security/settings.hpp"

namespace rookery::security {

class Keytab;

class SaslServer {
 public:
  /// Throws Failure if the keytab is of no use, or the mechanism is not installed.
  explicit SaslServer(SaslSettings settings);
  ~SaslServer();

  /// It must not take a step once this server is gone.
  std::unique_ptr<SaslExchange> start() const;

 private:
  class Exchange;

  SaslSettings settings_;
  std::unique_ptr<Keytab> keytab_;
};

/// The client's end. With Kerberos, its first step may wait for the KDC.
std::unique_ptr<SaslExchange> start_login(const SaslOptions& options, const std::string& host);

}  // namespace rookery::security
