#include "server/peers/peer_port.hpp"

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/clock.hpp"

namespace rookery::server {

void Complaints::add(const std::string& message) {
  constexpr std::chrono::seconds period{30};
  constexpr std::size_t most_in_a_period = 30;
  if (const Instant now = current_time(); now - since_ >= period) {
    since_ = now;
    made_.clear();
  }
  if (made_.size() < most_in_a_period && made_.insert(message).second) log::warning("{}", message);
}

PeerPort::PeerPort(net::Loop& loop, const config::Config& config, const PeerSecurity& security,
                   std::function<void(net::Socket)> on_accepted)
    : loop_(loop),
      security_(security),
      on_accepted_(std::move(on_accepted)),
      is_everywhere_(config.peers_on_every_interface && security.is_encrypted()) {
  const ServerLine* own = find_line(config.settings.servers, config.settings.member);
  if (own == nullptr) return;
  host_ = own->host;
  port_ = own->peer_port;
  const std::error_code error = listen(is_everywhere_ ? net::Addresses{.found = {""}} : net::look_up(host_));
  // A name or an address may yet become ours, as they do in a container that has just started.
  if (error == std::errc::address_in_use || error == std::errc::permission_denied)
    throw Failure(fmt::format("{}; check server.{} and myid", cannot_listen(error.message()), own->id));
}

void PeerPort::move_to(const ServerLine& own) {
  if (own.host == host_ && own.peer_port == port_) return;
  host_ = own.host;
  port_ = own.peer_port;
  lookup_.reset();
  look_up_later(Millis(0));
}

void PeerPort::look_up_later(Millis delay) {
  timer_.emplace(loop_, delay, [this] {
    const auto listen_or_warn = [this](const net::Addresses& addresses) {
      if (const std::error_code error = listen(addresses))
        complaints_.add(cannot_listen(error.message()) + "; trying again");
    };
    if (is_everywhere_) return listen_or_warn({.found = {""}});
    lookup_.emplace(loop_, host_, listen_or_warn);
  });
}

/// Arranges another attempt unless it succeeds.
std::error_code PeerPort::listen(const net::Addresses& addresses) {
  look_up_later(Millis(250));
  if (addresses.found.empty()) complaints_.add(cannot_listen(addresses.error) + "; trying again");
  std::error_code error;
  for (const std::string& address : addresses.found) {
    if (const std::string objection = security_.objection_to(address); !objection.empty()) {
      complaints_.add(cannot_listen(objection));
      continue;
    }
    try {
      acceptor_.emplace(loop_, address, port_).start(on_accepted_);
      timer_.reset();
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
