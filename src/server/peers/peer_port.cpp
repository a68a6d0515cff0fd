#include "server/peers/peer_port.hpp"

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/log.hpp"

namespace rookery::server {
namespace {

constexpr Millis retry_delay{250};

/// To net::Acceptor, an empty address means all of the machine's addresses.
net::Addresses all_addresses() { return {.found = {""}}; }

}  // namespace

PeerPort::PeerPort(net::Loop& loop, const config::Config& config, const PeerSecurity& security,
                   std::function<void(net::Socket)> on_accepted)
    : loop_(loop),
      security_(security),
      on_accepted_(std::move(on_accepted)),
      listens_on_all_addresses_(config.peers_on_every_interface && security.is_encrypted()) {
  const ServerLine* own = find_line(config.settings.servers, config.settings.member);
  if (own == nullptr) return;
  host_ = own->host;
  port_ = own->peer_port;
  const std::error_code error = listen(listens_on_all_addresses_ ? all_addresses() : net::look_up(host_));
  // Other failures are not fatal, and `listen` tries again. In a container that has just started, the name may not
  // resolve yet, or the address may not be assigned yet.
  if (error == std::errc::address_in_use || error == std::errc::permission_denied)
    throw Failure(fmt::format("{}; check server.{} and myid", cannot_listen(error.message()), own->id));
}

void PeerPort::move_to(const ServerLine& own) {
  if (own.host == host_ && own.peer_port == port_) return;
  host_ = own.host;
  port_ = own.peer_port;
  lookup_.reset();
  listen_later(Millis(0));
}

void PeerPort::listen_later(Millis delay) {
  retry_.emplace(loop_, delay, [this] {
    const auto listen_or_warn = [this](const net::Addresses& addresses) {
      const std::error_code error = listen(addresses);
      if (error) warnings_.warn(cannot_listen(error.message()) + "; trying again");
    };
    if (listens_on_all_addresses_) return listen_or_warn(all_addresses());
    lookup_.emplace(loop_, host_, listen_or_warn);
  });
}

/// Listens on the first of the addresses that works. If none does, schedules another attempt, and returns the last
/// error from the system, if there was one.
std::error_code PeerPort::listen(const net::Addresses& addresses) {
  listen_later(retry_delay);
  if (addresses.found.empty()) warnings_.warn(cannot_listen(addresses.error) + "; trying again");
  std::error_code error;
  for (const std::string& address : addresses.found) {
    if (const std::string objection = security_.objection_to(address); !objection.empty()) {
      warnings_.warn(cannot_listen(objection));
      continue;
    }
    try {
      acceptor_.emplace(loop_, address, port_).start(on_accepted_);
      retry_.reset();
      log::info("listening for other members on {}", host_and_port(address.empty() ? "*" : address, port_));
      return {};
    } catch (const std::system_error& failure) {
      error = failure.code();
      if (error == std::errc::address_in_use) break;
    }
  }
  return error;
}

std::string PeerPort::cannot_listen(std::string_view reason) const {
  return fmt::format("cannot listen for other members on {}: {}", host_and_port(host_, port_), reason);
}

}  // namespace rookery::server
