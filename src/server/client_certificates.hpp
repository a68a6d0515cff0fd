#pragma once

#include <filesystem>
#include <vector>

#include "security/tls_context.hpp"

namespace rookery::server {

/// The stores of a port for clients, read again whenever their files have changed.
class ClientCertificates {
 public:
  /// `port_key` names the port in the log. Throws Failure.
  ClientCertificates(security::TlsSettings settings, std::string port_key);

  /// For the next connection. While the files are of no use, as in the middle of a renewal, the last good ones serve.
  const security::TlsContext& current();

 private:
  using Versions = std::vector<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;
  Versions look() const;

  security::TlsSettings settings_;
  std::string port_key_;
  Versions versions_ = look();
  security::TlsContext context_;
};

}  // namespace rookery::server
