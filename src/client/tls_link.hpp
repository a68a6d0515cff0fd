#pragma once

#include <memory>

#include "client/loop.hpp"
#include "rookery/options.hpp"
#include "security/tls_context.hpp"

namespace rookery::client {

/// Makes links that count as connected once the server has proved itself.
class TlsDialler {
 public:
  /// Throws std::invalid_argument if a store is of no use.
  explicit TlsDialler(const TlsOptions& options);

  std::shared_ptr<Link> dial(Loop& loop, const Address& address, const std::string& server_name,
                             std::shared_ptr<Link::Listener> listener) const;

 private:
  security::TlsContext context_;
};

}  // namespace rookery::client
