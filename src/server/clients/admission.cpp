#include "server/clients/admission.hpp"

#include <algorithm>

#include "base/descriptors.hpp"

namespace rookery::server {
namespace {

/// Clients may not take these file descriptors, or the store could not open its next file.
constexpr std::size_t reserved_descriptors = 128;
/// Each event loop has four descriptors. An I/O thread has a loop, and so has the handshake thread that goes with it.
constexpr std::size_t descriptors_of_io_thread = 8;

std::size_t descriptors_for_clients(const config::Config& config) {
  const std::size_t limit = raise_descriptor_limit();
  return limit - std::min(reserved_descriptors + config.io_threads * descriptors_of_io_thread, limit / 2);
}

}  // namespace

Admission::Admission(const config::Config& config) : config_(config), descriptors_(descriptors_for_clients(config)) {}

std::variant<Admission::Permit, member::Bound> Admission::admit(Protocol protocol, const std::string& address) {
  const std::scoped_lock lock(mutex_);
  Counts& counts = counts_of(protocol);
  const auto found = counts.by_address.find(address);
  const std::size_t from_address = found == counts.by_address.end() ? 0 : found->second;
  if (const auto bound = config_.exceeded_limit(from_address, counts.total)) return *bound;
  // HTTP must leave a quarter of the descriptors to ZooKeeper's clients.
  const bool has_share = protocol != Protocol::http || http_.total < descriptors_ / 4 * 3;
  if (!has_share || zookeeper_.total + http_.total >= descriptors_) return member::Bound::open_files;

  ++counts.by_address[address];
  ++counts.total;
  return Permit(shared_from_this(), protocol, address);
}

Admission::Permit::~Permit() {
  if (!admission_) return;
  const std::scoped_lock lock(admission_->mutex_);
  Counts& counts = admission_->counts_of(protocol_);
  --counts.total;
  std::size_t& from_address = counts.by_address.at(address_);
  --from_address;
  if (from_address == 0) counts.by_address.erase(address_);
}

}  // namespace rookery::server
