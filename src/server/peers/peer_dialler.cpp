#include "server/peers/peer_dialler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/address.hpp"

namespace rookery::server {
namespace {

using Ending = PeerChannel::Ending;

constexpr Millis first_retry_delay{2};
/// Keeps the doubling of the delay from overflowing.
constexpr unsigned max_doublings = 10;
static_assert(first_retry_delay * (1 << max_doublings) >= PeerDialler::max_retry_delay);

/// A restart, or two members that dial each other at once, makes a few attempts fail. So this many failures are not
/// logged, unless they need an operator.
constexpr unsigned quiet_failures = 5;

}  // namespace

void PeerDialler::dial() {
  if (const std::string objection = security_.objection_to(line_.host); !objection.empty())
    return on_failed(Ending::fault, objection);
  lookup_.emplace(loop_, line_.host, [this](const net::Addresses& addresses) {
    if (addresses.found.empty()) return on_failed(Ending::lost, addresses.error);
    const std::string& address = addresses.found[next_address_ % addresses.found.size()];
    ++next_address_;
    // The address is checked as well as the name, because even "localhost" can resolve to another machine.
    if (const std::string objection = security_.objection_to(address); !objection.empty())
      return on_failed(Ending::fault, objection);
    attempt_ = &connect_(net::Socket(loop_, address, line_.peer_port));
  });
}

void PeerDialler::on_failed(Ending ending, const std::string& reason) {
  attempt_ = nullptr;
  if (!reason.empty() && (ending == Ending::fault || failures_ >= quiet_failures)) {
    warnings_.warn(
        fmt::format("no link with member {} at {}: {}", line_.id, host_and_port(line_.host, line_.peer_port), reason));
  }
  dial_later();
}

void PeerDialler::on_linked(const PeerChannel& link) {
  if (attempt_ == &link) attempt_ = nullptr;
  stop();
}

void PeerDialler::on_unlinked(bool was_stable) {
  if (was_stable) failures_ = 0;
  dial_later();
}

void PeerDialler::dial_later() {
  const Millis delay = std::min(first_retry_delay * (1 << std::min(failures_, max_doublings)), max_retry_delay);
  ++failures_;
  retry_.emplace(loop_, delay, [this] { dial(); });
}

void PeerDialler::stop() {
  retry_.reset();
  lookup_.reset();
  if (attempt_ != nullptr) attempt_->close();
  attempt_ = nullptr;
}

}  // namespace rookery::server
