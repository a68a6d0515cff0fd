#include "server/clients/listener.hpp"

#include "member/member.hpp"

namespace rookery::server {

void Listener::Connection::open_session(Transports::Arrival arrival) {
  session_ = &member_.on_accepted(*this, {.peer = std::move(arrival.peer)});
  if (arrival.is_encrypted) member_.on_certified(*session_, std::move(arrival.certified_subject));
}

/// Destroys this object, often inside an `on_` method below. So those must not use `this` after calling the member.
void Listener::Connection::close() {
  member::Link& transport = transport_;
  listener_.open_.erase(&transport);
  transport.close();
}

void Listener::Connection::on_received(Buffer input) { member_.on_received(*session_, std::move(input)); }
void Listener::Connection::on_sent(Buffer rest) { member_.on_sent(*session_, std::move(rest)); }
void Listener::Connection::on_writable() { member_.on_writable(*session_); }
void Listener::Connection::on_disconnected() { member_.on_disconnected(*session_); }

Listener::Listener(Sockets& sockets, const config::Config& config) : core_(sockets.threads.core()), config_(config) {
  if (config.has_plain_port) {
    plain_.emplace(sockets, Protocol::zookeeper, std::nullopt, handlers());
    port_ = bind(*plain_, config.client_address, config.client_port, "clientPort");
  }
  if (!config.secure_port) return;
  const Handshakes::Options tls{.port_key = "secureClientPort",
                                .tls = config.client_tls,
                                .timeout = limits::handshake_time,
                                .threads = std::max<std::size_t>(config.io_threads, 1)};
  secure_.emplace(sockets, Protocol::zookeeper, tls, handlers());
  secure_port_ = bind(*secure_, config.secure_address, *config.secure_port, "secureClientPort");
  address_ += " (TLS)";
}

Listener::~Listener() = default;

Port::Handlers Listener::handlers() {
  return {[this](member::Link& transport, Transports::Arrival arrival) { return open(transport, std::move(arrival)); },
          [this](member::Bound bound) {
            if (member_ != nullptr) member_->on_bound_reached(bound);
          }};
}

/// Binds `port`, adds it to `address_`, and returns its number. `key` names the port's setting in the messages.
std::uint16_t Listener::bind(Port& port, const std::string& host, std::uint16_t number, std::string_view key) {
  std::string address;
  if (!host.empty()) {
    const net::Addresses addresses = net::look_up(host);
    if (addresses.found.empty()) throw Failure(fmt::format("cannot find {}Address {}: {}", key, host, addresses.error));
    address = addresses.found.front();
  }
  try {
    number = port.bind(address, number, config_.listen_backlog);
  } catch (const std::system_error& failure) {
    throw Failure(fmt::format("cannot listen on {0}: {1}; check {2} and {2}Address",
                              net::listening_address(core_, address, number), failure.code().message(), key));
  }
  if (!address_.empty()) address_ += " and ";
  address_ += net::listening_address(core_, address, number);
  return number;
}

void Listener::start(member::Member& member) {
  member_ = &member;
  if (is_accepting_) return;
  is_accepting_ = true;
  if (plain_) plain_->start();
  if (secure_) secure_->start();
}

void Listener::close_connections() {
  member_ = nullptr;
  for (const auto& [transport, connection] : open_) transport->close();
  open_.clear();
}

Transport::Reports* Listener::open(member::Link& transport, Transports::Arrival arrival) {
  if (member_ == nullptr) return nullptr;
  Connection& connection = open_.try_emplace(&transport, *this, transport).first->second;
  connection.open_session(std::move(arrival));
  return &connection;
}

}  // namespace rookery::server
