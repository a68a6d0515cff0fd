#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>

#include "server/config/config.hpp"

namespace rookery::server {

/// Counts open connections, in all and by client address, for maxCnxns and maxClientCnxns.
class ConnectionCounts {
 public:
  /// Returns the bound that one more connection from `address` would exceed, if any.
  std::optional<member::Bound> exceeded_limit(const std::string& address, const config::Config& config) const {
    const auto found = by_address_.find(address);
    return config.exceeded_limit(found == by_address_.end() ? 0 : found->second, total_);
  }

  void add(const std::string& address) {
    ++by_address_[address];
    ++total_;
  }

  void remove(const std::string& address) {
    std::size_t& count = by_address_.at(address);
    --count;
    --total_;
    if (count == 0) by_address_.erase(address);
  }

  std::size_t total() const { return total_; }

 private:
  absl::flat_hash_map<std::string, std::size_t> by_address_;
  std::size_t total_ = 0;
};

}  // namespace rookery::server
