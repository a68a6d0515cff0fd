#include "server/clients/listener.hpp"

#include "base/clock.hpp"
#include "base/descriptors.hpp"
#include "member/member.hpp"

namespace rookery::server {
namespace {

/// Clients may not take these file descriptors, or the store could not open its next file.
constexpr std::size_t reserved_descriptors = 128;

/// Raises the limit on file descriptors as far as it goes, and returns how many of them clients may have.
std::size_t descriptors_for_clients() {
  const std::size_t limit = raise_descriptor_limit();
  return limit - std::min(reserved_descriptors, limit / 2);
}

}  // namespace

/// Passes the calls between one transport and its session. Both are on the core thread, so each is a direct call.
class Listener::Connection final : member::Link, Transport::Reports {
 public:
  Connection(Listener& listener, net::Socket socket, const security::TlsContext* tls)
      : listener_(listener),
        member_(*listener.member_),
        transport_(std::move(socket), tls, *listener.shared_, *this),
        session_(member_.on_accepted(*this, {.peer = {address(), transport_.socket().remote_port()}})) {}

  const std::string& address() const { return transport_.socket().remote_address(); }

 private:
  void receive(member::LentInput input) override { transport_.receive(std::move(input)); }
  void send(Buffer output, Instant deadline) override { transport_.send(std::move(output), deadline); }
  void close() override {
    transport_.close();
    listener_.remove(*this);
  }

  void on_certified(std::string subject) override { member_.on_certified(session_, std::move(subject)); }
  void on_received(Buffer input) override { member_.on_received(session_, std::move(input)); }
  void on_sent(Buffer rest) override { member_.on_sent(session_, std::move(rest)); }
  void on_writable() override { member_.on_writable(session_); }
  void on_disconnected() override { member_.on_disconnected(session_); }

  Listener& listener_;
  member::Member& member_;
  Transport transport_;
  member::ClientSession& session_;
};

Listener::Listener(net::Loop& loop, const config::Config& config)
    : loop_(loop), config_(config), descriptors_(descriptors_for_clients()) {
  if (config.has_plain_port) address_ = listen(plain_, config.client_address, config.client_port, "clientPort");
  if (!config.secure_port) return;
  certificates_.emplace(config.client_tls, "secureClientPort");
  if (!address_.empty()) address_ += " and ";
  address_ += listen(secure_, config.secure_address, *config.secure_port, "secureClientPort") + " (TLS)";
}

Listener::~Listener() = default;

/// Binds `acceptor`, and returns its address. `key` names the port's setting in the messages.
std::string Listener::listen(std::optional<net::Acceptor>& acceptor, const std::string& host, std::uint16_t port,
                             std::string_view key) {
  std::string address;
  if (!host.empty()) {
    const net::Addresses addresses = net::look_up(host);
    if (addresses.found.empty()) throw Failure(fmt::format("cannot find {}Address {}: {}", key, host, addresses.error));
    address = addresses.found.front();
  }
  try {
    acceptor.emplace(loop_, address, port, config_.listen_backlog);
  } catch (const std::system_error& failure) {
    throw Failure(fmt::format("cannot listen on {0}: {1}; check {2} and {2}Address",
                              net::listening_address(loop_, address, port), failure.code().message(), key));
  }
  return net::listening_address(loop_, address, acceptor->port());
}

void Listener::start(member::Member& member) {
  const bool is_accepting = member_ != nullptr;
  member_ = &member;
  if (is_accepting) return;
  if (plain_) plain_->start([this](net::Socket socket) { admit(std::move(socket), /*is_secure=*/false); });
  if (secure_) secure_->start([this](net::Socket socket) { admit(std::move(socket), /*is_secure=*/true); });
}

void Listener::close_connections() {
  open_.clear();
  counts_ = {};
}

void Listener::admit(net::Socket socket, bool is_secure) {
  const std::string& address = socket.remote_address();
  std::optional<member::Bound> bound = counts_.exceeded_limit(address, config_);
  if (!bound && !has_descriptor()) bound = member::Bound::open_files;
  if (bound) {
    member_->on_bound_reached(*bound);
    if (refusals_.allows(current_time()))
      log::warning("refusing a connection from {}: the bound {} is reached", address, name_of(*bound));
    return;
  }
  counts_.add(address);
  auto connection =
      std::make_unique<Connection>(*this, std::move(socket), is_secure ? &certificates_->current() : nullptr);
  Connection* const key = connection.get();
  open_.emplace(key, std::move(connection));
}

/// The member often closes a connection from inside that connection's own report, so it cannot be destroyed here.
void Listener::remove(Connection& connection) {
  auto entry = open_.extract(&connection);
  ROOKERY_CHECK(entry);
  counts_.remove(connection.address());
  if (closed_.empty()) net::post(loop_, [this] { closed_.clear(); });
  closed_.push_back(std::move(entry.mapped()));
}

}  // namespace rookery::server
