#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <string>
#include <variant>

#include "server/config/config.hpp"

namespace rookery::server {

enum class Protocol : std::uint8_t { zookeeper, http };

/// Counts the open connections, and keeps them within maxClientCnxns, maxCnxns and the limit on open files. Each
/// protocol has its own counts, but the two share the files. Any thread may use this.
class Admission : public std::enable_shared_from_this<Admission> {
 public:
  /// A connection is counted until its permit is destroyed.
  class Permit {
   public:
    Permit(Permit&&) = default;
    ~Permit();

   private:
    friend class Admission;
    Permit(std::shared_ptr<Admission> admission, Protocol protocol, std::string address)
        : admission_(std::move(admission)), protocol_(protocol), address_(std::move(address)) {}

    std::shared_ptr<Admission> admission_;
    Protocol protocol_;
    std::string address_;
  };

  /// Raises the process's limit on open files as far as it goes.
  explicit Admission(const config::Config& config);

  /// Returns a permit for one more connection, or the bound that forbids it.
  std::variant<Permit, member::Bound> admit(Protocol protocol, const std::string& address);

 private:
  struct Counts {
    absl::flat_hash_map<std::string, std::size_t> by_address;
    std::size_t total = 0;
  };

  Counts& counts_of(Protocol protocol) { return protocol == Protocol::http ? http_ : zookeeper_; }

  const config::Config& config_;
  const std::size_t descriptors_;
  std::mutex mutex_;
  Counts zookeeper_;
  Counts http_;
};

}  // namespace rookery::server
