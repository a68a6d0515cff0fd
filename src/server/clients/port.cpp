#include "server/clients/port.hpp"

#include "base/clock.hpp"

namespace rookery::server {

Port::Port(Sockets& sockets, Protocol protocol, std::optional<Handshakes::Options> tls, Handlers handlers)
    : sockets_(sockets), loop_(*sockets.threads.loops().front()), protocol_(protocol), handlers_(std::move(handlers)) {
  if (!tls) return;
  handshakes_.emplace(sockets.threads.core(), std::move(*tls),
                      [this](std::shared_ptr<ClientSocket> socket) { establish(std::move(socket)); });
}

std::uint16_t Port::bind(const std::string& address, std::uint16_t port, int backlog) {
  return acceptor_.emplace(loop_, address, port, backlog).port();
}

void Port::start() {
  if (handshakes_) handshakes_->start();
  net::post(loop_, [this] { acceptor_->start_bare([this](net::Accepted accepted) { admit(std::move(accepted)); }); });
}

void Port::admit(net::Accepted accepted) {
  auto verdict = sockets_.admission->admit(protocol_, accepted.address);
  if (const auto* bound = std::get_if<member::Bound>(&verdict)) {
    if (refusals_.allows(current_time())) {
      log::warning("refusing {} connection from {}: the bound {} is reached",
                   protocol_ == Protocol::http ? "an HTTP" : "a", accepted.address, name_of(*bound));
    }
    return net::post(sockets_.threads.core(), [this, reached = *bound] { handlers_.on_refused(reached); });
  }
  auto socket = std::make_shared<ClientSocket>(std::move(accepted), std::get<Admission::Permit>(std::move(verdict)));
  handshakes_ ? handshakes_->add(std::move(socket)) : establish(std::move(socket));
}

void Port::establish(std::shared_ptr<ClientSocket> socket) {
  sockets_.transports.add(std::move(socket), handlers_.on_arrival);
}

}  // namespace rookery::server
