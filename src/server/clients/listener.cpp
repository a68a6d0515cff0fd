#include "server/clients/listener.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>
#include <boost/asio/steady_timer.hpp>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "base/descriptors.hpp"
#include "member/member.hpp"
#include "net/asio_tcp.hpp"
#include "net/hosts.hpp"
#include "security/tls_stream.hpp"
#include "server/certificates.hpp"

namespace rookery::server {
using namespace net;
namespace {

/// Clients may not take these, or the store could not open its next file.
constexpr std::size_t reserved_descriptors = 128;
constexpr Millis accept_pause{50};

/// Raises the limit on descriptors as far as it goes, and returns how many of them clients may have.
std::size_t descriptors_for_clients() {
  const std::size_t limit = raise_descriptor_limit();
  return limit - std::min(reserved_descriptors, limit / 2);
}

std::string text_of_endpoint(const tcp::endpoint& endpoint) {
  return host_and_port(endpoint.address().to_string(), endpoint.port());
}

}  // namespace

class Listener::Acceptor {
 public:
  struct Port {
    explicit Port(asio::io_context& io) : acceptor(io), pause(io) {}
    std::uint16_t number() const { return acceptor.local_endpoint().port(); }
    std::string address() const { return text_of_endpoint(acceptor.local_endpoint()); }

    tcp::acceptor acceptor;
    asio::steady_timer pause;
    std::optional<Certificates> certificates;
  };

  Acceptor(asio::io_context& io, const config::Config& config);
  ~Acceptor() { close_connections(); }

  void start(member::Member& started) {
    if (std::exchange(member, &started) != nullptr) return;
    if (plain) accept(*plain);
    if (secure) accept(*secure);
  }
  void close_connections();
  void forget(const std::shared_ptr<Socket>& socket, const std::string& address);
  bool has_descriptor() const { return sockets_.size() + lent_descriptors < descriptors_; }
  bool may_lend() const { return has_descriptor() && lent_descriptors < descriptors_ / 4 * 3; }

  std::size_t lent_descriptors = 0;
  std::optional<Port> plain;
  std::optional<Port> secure;
  member::Member* member = nullptr;
  std::array<char, 128 * limits::kib> burst{};  ///< Shared, so that an idle connection holds no buffer of this size.
  Buffer decrypted;                             ///< Shared too.
  LogLimit refusals;

 private:
  void listen(Port& port, const std::string& address, std::uint16_t number, std::string_view key);
  void accept(Port& port);
  void admit(TcpSocket accepted, Port& port);
  std::optional<member::Bound> exceeded_limit(const std::string& address) const;

  asio::io_context& io_;
  const config::Config& config_;
  std::size_t descriptors_ = descriptors_for_clients();
  absl::flat_hash_set<std::shared_ptr<Socket>> sockets_;
  absl::flat_hash_map<std::string, std::size_t> count_by_address_;
};

class Listener::Socket final : public member::Link, public std::enable_shared_from_this<Socket> {
 public:
  Socket(Acceptor& acceptor, TcpSocket socket) : acceptor_(acceptor), socket_(std::move(socket)) {}

  void encrypt(const security::TlsContext& context) {
    tls_ =
        std::make_unique<security::TlsStream>(context, false, [this](std::string_view bytes) { return write(bytes); });
  }

  void start(member::Endpoint peer) { connection_ = &acceptor_.member->on_accepted(*this, std::move(peer)); }

  void receive() override {
    socket_.async_read_some(asio::buffer(first_), [self = shared_from_this()](error_code error, std::size_t size) {
      if (self->connection_ != nullptr) self->on_read(error, size);
    });
  }

  std::size_t send(std::string_view bytes) override { return tls_ ? tls_->send(bytes) : write(bytes); }

  std::string certified_subject() const override { return tls_ ? tls_->session().subject() : ""; }

  void close() override {
    const std::string& address = connection_->peer.address;
    if (tls_) tls_->finish();
    abandon();
    acceptor_.forget(shared_from_this(), address);
  }

  void abandon() {
    connection_ = nullptr;
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  std::size_t write(std::string_view bytes) {
    if (is_full_) return 0;
    error_code error;
    const std::size_t sent = socket_.write_some(asio::buffer(bytes), error);
    if (sent == bytes.size()) return sent;
    is_full_ = true;
    const bool is_broken = error && error != asio::error::would_block;
    socket_.async_wait(tcp::socket::wait_write, [self = shared_from_this(), is_broken](error_code failure) {
      self->is_full_ = false;
      if (self->connection_ == nullptr) return;
      if (self->tls_ && !is_broken) self->tls_->flush();
      member::Member& member = *self->acceptor_.member;
      is_broken || failure ? member.on_disconnected(*self->connection_) : member.on_writable(*self->connection_);
    });
    return sent;
  }

  void on_read(error_code error, std::size_t size) {
    if (error) return acceptor_.member->on_disconnected(*connection_);
    if (size < first_.size()) return deliver({first_.data(), size});
    auto& burst = acceptor_.burst;
    std::ranges::copy(first_, burst.begin());
    size += socket_.read_some(asio::buffer(burst) + size, error);  // An error shows again at the next read.
    deliver({burst.data(), size});
  }

  void deliver(std::string_view bytes) {
    member::Member& member = *acceptor_.member;
    if (!tls_) return member.on_received(*connection_, bytes);
    acceptor_.decrypted.clear();
    const bool is_sound = tls_->receive(bytes, acceptor_.decrypted);
    const security::TlsSession& session = tls_->session();
    if (!is_sound && !session.is_established() && acceptor_.refusals.allows(current_time()))
      log::warning("the TLS handshake with {} has failed: {}", connection_->peer.address, session.failure());
    member.on_received(*connection_, acceptor_.decrypted.view());
    if (!is_sound && connection_ != nullptr) member.on_disconnected(*connection_);
  }

  Acceptor& acceptor_;
  TcpSocket socket_;
  member::Connection* connection_ = nullptr;
  std::unique_ptr<security::TlsStream> tls_;  ///< On the secure port.
  bool is_full_ = false;
  std::array<char, 2 * limits::kib> first_{};  ///< Enough for most requests that come alone.
};

Listener::Acceptor::Acceptor(asio::io_context& io, const config::Config& config) : io_(io), config_(config) {
  if (config.has_plain_port) listen(plain.emplace(io), config.client_address, config.client_port, "clientPort");
  if (!config.secure_port) return;
  secure.emplace(io).certificates.emplace(config.client_tls, "secureClientPort");
  listen(*secure, config.secure_address, *config.secure_port, "secureClientPort");
}

void Listener::Acceptor::close_connections() {
  for (const auto& socket : std::exchange(sockets_, {})) socket->abandon();
  count_by_address_.clear();
}

void Listener::Acceptor::listen(Port& port, const std::string& address, std::uint16_t number, std::string_view key) {
  tcp::endpoint wanted = every_interface(io_, number);
  if (!address.empty()) {
    const net::Addresses addresses = net::look_up(address);
    if (addresses.found.empty())
      throw Failure(fmt::format("cannot find {}Address {}: {}", key, address, addresses.error));
    wanted = {asio::ip::make_address(addresses.found.front()), number};
  }
  try {
    listen_on(port.acceptor, wanted, config_.listen_backlog);
  } catch (const boost::system::system_error& failure) {
    throw Failure(fmt::format("cannot listen on {0}: {1}; check {2} and {2}Address", text_of_endpoint(wanted),
                              failure.code().message(), key));
  }
}

void Listener::Acceptor::accept(Port& port) {
  port.acceptor.async_accept(io_, [this, &port](error_code error, TcpSocket accepted) {
    if (!error) {
      admit(std::move(accepted), port);
      return accept(port);
    }
    if (refusals.allows(current_time())) log::warning("cannot accept a client: {}", error.message());
    port.pause.expires_after(accept_pause);
    port.pause.async_wait([this, &port](error_code /*error*/) { accept(port); });
  });
}

void Listener::Acceptor::admit(TcpSocket accepted, Port& port) {
  error_code error;
  const tcp::endpoint peer = prepare(accepted, error);
  if (error) return;  // It has already gone.

  std::string address = text_of(peer.address());
  if (const std::optional<member::Bound> bound = exceeded_limit(address)) {
    member->on_bound_reached(*bound);
    if (refusals.allows(current_time()))
      log::warning("refusing a connection from {}: the bound {} is reached", address, name_of(*bound));
    return;
  }
  ++count_by_address_[address];
  const auto socket = std::make_shared<Socket>(*this, std::move(accepted));
  sockets_.insert(socket);
  if (port.certificates) socket->encrypt(port.certificates->current());
  socket->start({std::move(address), peer.port()});
}

std::optional<member::Bound> Listener::Acceptor::exceeded_limit(const std::string& address) const {
  const auto others = count_by_address_.find(address);
  const std::optional<member::Bound> bound =
      config_.exceeded_limit(others == count_by_address_.end() ? 0 : others->second, sockets_.size());
  return !bound && !has_descriptor() ? member::Bound::open_files : bound;
}

void Listener::Acceptor::forget(const std::shared_ptr<Socket>& socket, const std::string& address) {
  if (--count_by_address_.at(address) == 0) count_by_address_.erase(address);
  sockets_.erase(socket);
}

Listener::Listener(asio::io_context& io, const config::Config& config)
    : acceptor_(std::make_unique<Acceptor>(io, config)) {}
Listener::~Listener() = default;

void Listener::start(member::Member& member) { acceptor_->start(member); }
void Listener::close_connections() { acceptor_->close_connections(); }

bool Listener::lend_descriptor() {
  if (!acceptor_->may_lend()) return false;
  ++acceptor_->lent_descriptors;
  return true;
}

void Listener::take_back_descriptor() { --acceptor_->lent_descriptors; }

std::uint16_t Listener::port() const { return acceptor_->plain ? acceptor_->plain->number() : 0; }

std::optional<std::uint16_t> Listener::secure_port() const {
  return acceptor_->secure ? std::optional(acceptor_->secure->number()) : std::nullopt;
}

std::string Listener::address() const {
  std::string text = acceptor_->plain ? acceptor_->plain->address() : "";
  if (acceptor_->secure) text += fmt::format("{}{} (TLS)", text.empty() ? "" : " and ", acceptor_->secure->address());
  return text;
}

}  // namespace rookery::server
