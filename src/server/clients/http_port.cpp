#include "server/clients/http_port.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <boost/intrusive/list.hpp>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "security/tls_stream.hpp"
#include "server/certificates.hpp"
#include "server/clients/connection_counts.hpp"
#include "server/http/connection.hpp"
#include "server/http/guards.hpp"
#include "server/http/limits.hpp"

namespace rookery::server {
namespace {

using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

constexpr Millis sweep_interval{100};
/// While buffers are short, HTTP gets turns of this length, so that finished answers are sent and do not pile up.
constexpr Millis hurried_turn_time{10};
constexpr std::size_t small_read_bytes = 1 * limits::kib;
/// An answer can be this many times as large as a node, since JSON escapes a byte with up to six.
constexpr std::size_t largest_answer_in_nodes = 8;
constexpr char tls_handshake_record = 0x16;

}  // namespace

class HttpPort::Socket final : public Hook, net::Socket::Events, http::Transport {
 public:
  Socket(Sockets& owner, http::Site& site, net::Socket socket)
      : owner_(owner),
        socket_(std::move(socket)),
        connection_(site, *this,
                    {{socket_.remote_address(), socket_.remote_port()}, net::is_loopback(socket_.remote_address())}) {
    socket_.report_to(*this);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() = default;

  /// Lets the connection do what it can. This destroys the socket if the connection has ended.
  void run();
  const std::string& address() const { return socket_.remote_address(); }

  Instant due = Instant::max();
  std::size_t held_bytes = 0;  ///< The connection's buffers, as last counted.

 private:
  void on_connected() override { run(); }
  void on_read(std::size_t size) override;
  void on_writable() override;
  void on_lost(const std::string& reason) override;
  std::size_t send(std::string_view bytes) override { return tls_ ? tls_->send(bytes) : socket_.write(bytes); }
  void request_run() override;

  bool decrypt(std::string_view bytes);
  void count_buffers();

  Sockets& owner_;
  std::vector<char> arrived_ = std::vector<char>(small_read_bytes);
  net::Socket socket_;
  std::unique_ptr<security::TlsStream> tls_;
  bool has_heard_ = false;
  bool is_reading_ = false;
  http::Connection connection_;
};

class HttpPort::Sockets {
 public:
  Sockets(net::Loop& loop, const config::Config& config, Listener& listener, std::function<admin::MemberView()> view)
      : site{config, current_time, std::move(view), http::own_host_names(config)}, loop_(loop), listener_(listener) {}
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;
  ~Sockets() { close_all(); }

  void listen(std::uint16_t port);
  void schedule(Socket& socket);
  void close(Socket& socket);
  void close_all();
  void evict_if_full();

  http::Site site;
  std::optional<Certificates> certificates;
  std::size_t held_bytes = 0;
  LogLimit refusals;

 private:
  void admit(net::Socket accepted);
  void run_ready();
  void sweep();

  net::Loop& loop_;
  Listener& listener_;
  std::optional<net::Acceptor> acceptor_;
  std::optional<net::Timer> sweeper_;
  boost::intrusive::list<Socket, boost::intrusive::constant_time_size<false>> ready_;
  bool is_run_requested_ = false;
  absl::flat_hash_map<Socket*, std::unique_ptr<Socket>> all_;
  ConnectionCounts counts_;
};

void HttpPort::Socket::run() {
  unlink();
  Sockets& owner = owner_;
  if (!connection_.run()) {
    if (tls_) tls_->finish();
    return owner.close(*this);
  }
  if (connection_.wants_input() && !is_reading_) {
    is_reading_ = true;
    socket_.read(arrived_);
  }
  due = connection_.due();
  count_buffers();
  owner.evict_if_full();
}

void HttpPort::Socket::on_read(std::size_t size) {
  is_reading_ = false;
  const std::string_view bytes(arrived_.data(), size);
  // HTTP and HTTPS share the port. The first byte tells which of them the client speaks.
  const bool is_first_read = !has_heard_;
  has_heard_ = true;
  if (is_first_read && owner_.certificates && bytes.starts_with(tls_handshake_record)) {
    tls_ = std::make_unique<security::TlsStream>(owner_.certificates->current(), false,
                                                 [this](std::string_view record) { return socket_.write(record); });
  }
  if (!tls_) {
    connection_.input().append(bytes);
  } else if (!decrypt(bytes)) {
    return owner_.close(*this);
  }
  // Most connections wait most of the time, and then hold only the small buffer.
  const std::size_t next_size = size >= small_read_bytes ? limits::http_pause_bytes : small_read_bytes;
  if (next_size != arrived_.size()) arrived_ = std::vector<char>(next_size);
  request_run();
}

bool HttpPort::Socket::decrypt(std::string_view bytes) {
  const bool is_sound = tls_->receive(bytes, connection_.input());
  const security::TlsSession& session = tls_->session();
  http::Peer& peer = connection_.peer();
  if (session.is_established() && !peer.is_encrypted) {
    peer.is_encrypted = true;
    if (owner_.site.config.http.has_client_identities) peer.certified_subject = session.subject();
  }
  if (!is_sound && !session.is_established() && owner_.refusals.allows(current_time()))
    log::warning("the HTTPS handshake with {} has failed: {}", address(), session.failure());
  return is_sound;
}

void HttpPort::Socket::on_writable() {
  if (tls_) tls_->flush();
  request_run();
}

void HttpPort::Socket::on_lost(const std::string& /*reason*/) { owner_.close(*this); }

void HttpPort::Socket::request_run() {
  count_buffers();
  owner_.schedule(*this);
}

void HttpPort::Socket::count_buffers() {
  const std::size_t bytes = connection_.held_bytes() + arrived_.size() - small_read_bytes;
  owner_.held_bytes += bytes - std::exchange(held_bytes, bytes);
}

void HttpPort::Sockets::listen(std::uint16_t port) {
  const config::HttpSettings& settings = site.config.http;
  if (settings.tls) certificates.emplace(*settings.tls, "admin.serverPort");
  const net::Addresses addresses = net::look_up(settings.address);
  if (addresses.found.empty())
    throw Failure(fmt::format("cannot find admin.serverAddress {}: {}", settings.address, addresses.error));
  const std::string& address = addresses.found.front();
  try {
    acceptor_.emplace(loop_, address, port).start([this](net::Socket accepted) { admit(std::move(accepted)); });
  } catch (const std::system_error& failure) {
    const std::string cause =
        fmt::format("cannot serve HTTP on {}: {}", host_and_port(address, port), failure.code().message());
    if (settings.is_port_chosen) throw Failure(cause + "; check admin.serverPort and admin.serverAddress");
    return log::warning("{}; running on without it. Set admin.serverPort to a free port", cause);
  }
  log::info("HTTP is at {}://{}/", settings.requires_tls ? "https" : "http", host_and_port(address, acceptor_->port()));
  if (net::is_loopback(address)) return;
  log::info("{}", settings.allows_remote_node_access
                      ? "admin.allowRemoteNodeAccess lets other machines use nodes over HTTP, as far as the ACLs allow"
                      : "other machines need the admin token or the super user for nodes over HTTP");
}

void HttpPort::Sockets::admit(net::Socket accepted) {
  std::optional<member::Bound> bound = counts_.exceeded_limit(accepted.remote_address(), site.config);
  if (!bound && !listener_.can_lend_descriptor()) bound = member::Bound::open_files;
  if (bound) {
    site.member->on_bound_reached(*bound);
    if (refusals.allows(current_time()))
      log::warning("refusing an HTTP connection from {}: the bound {} is reached", accepted.remote_address(),
                   name_of(*bound));
    return;
  }
  listener_.lend_descriptor();
  counts_.add(accepted.remote_address());
  auto socket = std::make_unique<Socket>(*this, site, std::move(accepted));
  Socket* key = socket.get();
  all_.emplace(key, std::move(socket));
  if (!sweeper_) sweep();
}

void HttpPort::Sockets::schedule(Socket& socket) {
  if (!socket.is_linked()) ready_.push_back(socket);
  if (is_run_requested_) return;
  is_run_requested_ = true;
  net::post(loop_, [this] { run_ready(); });
}

/// Runs ready connections for a bounded time, so that the rest of the loop gets its turn however many are ready.
void HttpPort::Sockets::run_ready() {
  is_run_requested_ = false;
  const bool is_short = held_bytes > site.config.settings.max_buffer_bytes / 4;
  const Instant end = current_time() + (is_short ? hurried_turn_time : limits::http_turn_time);
  while (!ready_.empty() && current_time() < end) ready_.front().run();
  if (!ready_.empty()) schedule(ready_.front());
}

void HttpPort::Sockets::sweep() {
  sweeper_.reset();
  if (all_.empty()) return;
  const Instant now = current_time();
  for (const auto& [socket, owned] : all_) {
    if (socket->due <= now) schedule(*socket);
  }
  sweeper_.emplace(loop_, sweep_interval, [this] { sweep(); });
}

/// If HTTP's buffers exceed their bound, closes the connections that hold the most.
void HttpPort::Sockets::evict_if_full() {
  const member::Settings& settings = site.config.settings;
  const std::size_t bound = std::max(settings.max_buffer_bytes, largest_answer_in_nodes * settings.max_request_bytes);
  if (held_bytes <= bound) return;
  std::vector<Socket*> holders;
  holders.reserve(all_.size());
  for (const auto& [socket, owned] : all_) holders.push_back(socket);
  std::ranges::sort(holders, std::greater(), &Socket::held_bytes);
  for (Socket* holder : holders) {
    if (held_bytes <= bound / 4 * 3) return;
    site.member->on_bound_reached(member::Bound::buffer_bytes);
    if (refusals.allows(current_time()))
      log::warning("closing an HTTP connection from {}: maxBufferBytes is used up", holder->address());
    close(*holder);
  }
}

void HttpPort::Sockets::close(Socket& socket) {
  counts_.remove(socket.address());
  held_bytes -= socket.held_bytes;
  listener_.take_back_descriptor();
  all_.erase(&socket);
}

void HttpPort::Sockets::close_all() {
  site.member = nullptr;
  for (auto next = all_.begin(); next != all_.end();) close(*(next++)->first);
}

HttpPort::HttpPort(net::Loop& loop, const config::Config& config, Listener& listener,
                   std::function<admin::MemberView()> view)
    : sockets_(std::make_unique<Sockets>(loop, config, listener, std::move(view))) {
  if (config.http.port) sockets_->listen(*config.http.port);
}

HttpPort::~HttpPort() = default;

void HttpPort::start(member::Member& member) { sockets_->site.member = &member; }
void HttpPort::close_connections() { sockets_->close_all(); }

}  // namespace rookery::server
