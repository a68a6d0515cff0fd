#pragma once

#include <memory>

#include "client/loop.hpp"
#include "rookery/options.hpp"
#include "security/tls_context.hpp"

namespace rookery::client {

/// Makes TLS links. A link reports `on_connected` only after the server's certificate has been verified.
class TlsDialler {
 public:
  /// Throws std::invalid_argument if the key store or the trust store cannot be used.
  explicit TlsDialler(const TlsOptions& options);

  std::shared_ptr<Link> dial(Loop& loop, const Address& address, const std::string& server_name,
                             std::shared_ptr<Link::Listener> listener) const;

 private:
  security::TlsContext context_;
};

}  // namespace rookery::client
