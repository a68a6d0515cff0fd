#include "server/clients/http_port.hpp"

#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <boost/intrusive/list.hpp>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "server/http/connection.hpp"
#include "server/http/guards.hpp"
#include "server/http/limits.hpp"

namespace rookery::server {
namespace {

namespace intrusive = boost::intrusive;

template <class Tag>
using Hook = intrusive::list_base_hook<intrusive::tag<Tag>, intrusive::link_mode<intrusive::auto_unlink>>;
template <class T, class ItsHook>
using Queue = intrusive::list<T, intrusive::base_hook<ItsHook>, intrusive::constant_time_size<false>>;
using ReadyHook = Hook<struct Ready>;
using WaitingHook = Hook<struct Waiting>;

constexpr Millis sweep_interval{100};
/// While buffers are filling, HTTP gets turns of this length, so that finished answers are sent and do not pile up.
constexpr Millis hurried_turn_time{2};
/// While others wait for buffers, a client that holds some is closed if it has not read or sent a byte for this long.
constexpr Millis stall_time{2'000};
/// This many waiting connections try again at a time, since the first few may take all the room that there is.
constexpr std::size_t woken_together = 32;

constexpr std::size_t small_read_bytes = 2 * limits::kib;
/// An answer is copied to the transport in pieces of this size.
constexpr std::size_t write_bytes = 128 * limits::kib;
/// An answer can be this many times as large as a node, since JSON escapes a byte with up to six.
constexpr std::size_t largest_answer_in_nodes = 8;

http::Peer peer_of(Transports::Arrival arrival, const config::HttpSettings& settings) {
  const bool is_on_loopback = net::is_loopback(arrival.peer.address);
  return {std::move(arrival.peer), is_on_loopback, arrival.is_encrypted,
          settings.has_client_identities ? std::move(arrival.certified_subject) : ""};
}

}  // namespace

/// Joins the state of an HTTP connection to its transport.
class HttpPort::Connection final : public ReadyHook, public WaitingHook, public Transport::Reports, http::Transport {
 public:
  Connection(Connections& owner, http::Site& site, member::Link& transport, http::Peer peer)
      : link(transport), owner_(owner), http_(site, *this, std::move(peer)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  /// Lets the connection do what it can. This destroys the connection if it has ended.
  void run();
  const std::string& address() { return http_.peer().endpoint.address; }
  bool is_waiting_for_buffers() const { return WaitingHook::is_linked(); }
  /// Whether the connection holds buffers because its client has yet to read an answer or to send a body.
  bool is_waiting_for_client() const { return is_socket_full_ || body_bytes_ > 0; }

  member::Link& link;
  Instant due = Instant::max();
  Instant last_progress = current_time();
  std::size_t held_bytes = 0;  ///< The connection's buffers, as last counted.

 private:
  void on_received(Buffer input) override;
  void on_sent(Buffer rest) override;
  void on_writable() override;
  void on_disconnected() override;

  std::size_t send(std::string_view bytes) override;
  void request_run() override;
  bool may_take_large_message() override;

  void ask_for_input();
  void count_buffers();

  Connections& owner_;
  std::size_t credit_ = 0;  ///< Above zero while the transport has been asked for input.
  bool is_busy_ = false;    ///< The last read has brought so much that more is likely to follow.
  /// The room that has been granted for a large body, which is being read.
  std::size_t body_bytes_ = 0;
  bool is_body_held_up_ = false;  ///< A large body waits for room, so the client is not to blame for its silence.

  std::size_t bytes_in_transport_ = 0;
  std::size_t bytes_written_ = 0;  ///< The socket has taken these, and `send` has not said so yet.
  bool is_sending_ = false;
  bool is_socket_full_ = false;

  http::Connection http_;
};

/// Owns the connections, gives them turns, and keeps their buffers within a bound.
///
/// Once the buffers are half full, a large body waits in its socket, and a large reply waits in the member. A message
/// that has been let in counts with its whole size at once and is never held up again, so the waiting always ends.
class HttpPort::Connections {
 public:
  Connections(Sockets& sockets, const config::Config& config, std::function<admin::MemberView()> view);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections() { site_.member = nullptr; }

  void start(member::Member& member);
  void schedule(Connection& connection);
  void close(Connection& connection);
  void close_all();

  bool is_short_of_buffers() const { return held_bytes_ - waiting_bytes_ > bound_ / 2; }
  void count_buffers(Connection& connection, std::size_t bytes);
  void wait_for_buffers(Connection& connection);
  void stop_waiting(Connection& connection);

 private:
  void listen(Sockets& sockets, std::uint16_t number);
  Transport::Reports* open(member::Link& transport, Transports::Arrival arrival);
  void run_ready();
  void wake_waiting();
  void sweep();
  void evict_if_full();
  void evict(Connection& connection);

  net::Loop& loop_;
  http::Site site_;
  const std::size_t bound_;
  std::size_t held_bytes_ = 0;
  std::size_t waiting_bytes_ = 0;  ///< The part of `held_bytes_` that the waiting connections hold.
  std::size_t largest_holding_ = 0;
  LogLimit evictions_;

  Queue<Connection, ReadyHook> ready_;
  Queue<Connection, WaitingHook> waiting_;
  bool is_run_requested_ = false;
  absl::node_hash_map<member::Link*, Connection> all_;  ///< By their transports.
  std::optional<net::Timer> sweeper_;
  std::optional<Port> port_;
  bool is_accepting_ = false;
};

void HttpPort::Connection::run() {
  ReadyHook::unlink();
  if (is_body_held_up_) http_.restart_timeout();
  if (!http_.run()) return owner_.close(*this);
  ask_for_input();
  due = http_.due();
  count_buffers();
}

void HttpPort::Connection::ask_for_input() {
  const std::size_t expected = http_.expected_body_bytes();
  const bool needs_room = expected > limits::small_message_bytes && expected != body_bytes_;
  if (expected != body_bytes_) body_bytes_ = 0;
  is_body_held_up_ = needs_room && owner_.is_short_of_buffers();
  if (is_body_held_up_) return owner_.wait_for_buffers(*this);
  if (needs_room) {
    owner_.stop_waiting(*this);
    body_bytes_ = expected;
    last_progress = current_time();
  }

  if (credit_ > 0 || !http_.wants_input()) return;
  const bool reads_much = body_bytes_ > 0 || (is_busy_ && !owner_.is_short_of_buffers());
  credit_ = reads_much ? limits::http_pause_bytes : small_read_bytes;
  // HTTP has no frames. A buffer with no counted capacity comes back as soon as it holds a byte.
  link.receive({.counted_capacity = 0, .credit = credit_});
}

void HttpPort::Connection::on_received(Buffer input) {
  credit_ = 0;
  is_busy_ = input.size() >= small_read_bytes;
  last_progress = current_time();
  if (http_.input().empty()) {
    http_.input() = std::move(input);
  } else {
    http_.input().append(input.view());
  }
  request_run();
}

/// The bytes stay with the caller until the transport has reported that the socket has taken them. If the transport is
/// on another thread, that is too late for this call, and the next one returns their number.
std::size_t HttpPort::Connection::send(std::string_view bytes) {
  is_sending_ = true;
  while (bytes_in_transport_ == 0 && !is_socket_full_ && bytes_written_ < bytes.size()) {
    Buffer piece;
    piece.append(bytes.substr(bytes_written_, write_bytes));
    bytes_in_transport_ = piece.size();
    link.send(std::move(piece), Instant::max());
  }
  is_sending_ = false;
  return std::exchange(bytes_written_, 0);
}

void HttpPort::Connection::on_sent(Buffer rest) {
  if (rest.size() < bytes_in_transport_) last_progress = current_time();
  bytes_written_ += bytes_in_transport_ - rest.size();
  bytes_in_transport_ = 0;
  is_socket_full_ = !rest.empty();
  if (!is_sending_) request_run();
}

void HttpPort::Connection::on_writable() {
  is_socket_full_ = false;
  request_run();
}

void HttpPort::Connection::on_disconnected() { owner_.close(*this); }

void HttpPort::Connection::request_run() {
  count_buffers();
  owner_.schedule(*this);
}

/// A request that has gathered more than `small_message_bytes` never waits, because it frees that memory only by
/// finishing.
bool HttpPort::Connection::may_take_large_message() {
  if (!owner_.is_short_of_buffers() || http_.gathered_bytes() > limits::small_message_bytes) {
    owner_.stop_waiting(*this);
    return true;
  }
  // A connection whose client is still reading runs again anyway, and what it holds must go on counting.
  if (!is_socket_full_ && bytes_in_transport_ == 0) owner_.wait_for_buffers(*this);
  return false;
}

void HttpPort::Connection::count_buffers() {
  const std::size_t large_credit = credit_ > small_read_bytes ? credit_ : 0;
  owner_.count_buffers(*this, std::max(http_.held_bytes(), body_bytes_) + large_credit + bytes_in_transport_);
}

HttpPort::Connections::Connections(Sockets& sockets, const config::Config& config,
                                   std::function<admin::MemberView()> view)
    : loop_(sockets.threads.core()),
      site_{config, current_time, std::move(view), http::own_host_names(config)},
      bound_(std::max(config.settings.max_buffer_bytes, largest_answer_in_nodes * config.settings.max_request_bytes)) {
  if (config.http.port) listen(sockets, *config.http.port);
}

void HttpPort::Connections::listen(Sockets& sockets, std::uint16_t number) {
  const config::HttpSettings& settings = site_.config.http;
  std::optional<Handshakes::Options> tls;
  // HTTP and HTTPS share the port. Where HTTPS is required, plain HTTP gets an answer that says so.
  if (settings.tls) tls = {"admin.serverPort", *settings.tls, /*allows_plain=*/true, settings.idle_time};
  const auto on_arrival = [this](member::Link& transport, Transports::Arrival arrival) {
    return open(transport, std::move(arrival));
  };
  const auto on_refused = [this](member::Bound bound) {
    if (site_.member != nullptr) site_.member->on_bound_reached(bound);
  };
  port_.emplace(sockets, Protocol::http, std::move(tls), Port::Handlers{on_arrival, on_refused});

  const net::Addresses addresses = net::look_up(settings.address);
  if (addresses.found.empty())
    throw Failure(fmt::format("cannot find admin.serverAddress {}: {}", settings.address, addresses.error));
  const std::string& address = addresses.found.front();
  try {
    number = port_->bind(address, number);
  } catch (const std::system_error& failure) {
    port_.reset();
    const std::string cause =
        fmt::format("cannot serve HTTP on {}: {}", host_and_port(address, number), failure.code().message());
    if (settings.is_port_chosen) throw Failure(cause + "; check admin.serverPort and admin.serverAddress");
    return log::warning("{}; running on without it. Set admin.serverPort to a free port", cause);
  }
  log::info("HTTP is at {}://{}/", settings.requires_tls ? "https" : "http", host_and_port(address, number));
  if (net::is_loopback(address)) return;
  log::info("{}", settings.allows_remote_node_access
                      ? "admin.allowRemoteNodeAccess lets other machines use nodes over HTTP, as far as the ACLs allow"
                      : "other machines need the admin token or the super user for nodes over HTTP");
}

void HttpPort::Connections::start(member::Member& member) {
  site_.member = &member;
  if (port_ && !is_accepting_) port_->start();
  is_accepting_ = true;
}

Transport::Reports* HttpPort::Connections::open(member::Link& transport, Transports::Arrival arrival) {
  if (site_.member == nullptr) return nullptr;
  http::Peer peer = peer_of(std::move(arrival), site_.config.http);
  Connection& connection = all_.try_emplace(&transport, *this, site_, transport, std::move(peer)).first->second;
  schedule(connection);
  if (!sweeper_) sweeper_.emplace(loop_, sweep_interval, [this] { sweep(); });
  return &connection;
}

void HttpPort::Connections::schedule(Connection& connection) {
  if (!connection.ReadyHook::is_linked()) ready_.push_back(connection);
  if (is_run_requested_) return;
  is_run_requested_ = true;
  net::post(loop_, [this] { run_ready(); });
}

/// Runs ready connections for a bounded time, so that the rest of the loop gets its turn however many are ready.
void HttpPort::Connections::run_ready() {
  is_run_requested_ = false;
  const Instant end = current_time() + (held_bytes_ > bound_ / 4 ? hurried_turn_time : limits::http_turn_time);
  while (!ready_.empty() && current_time() < end) {
    ready_.front().run();
    evict_if_full();
  }
  if (!ready_.empty()) schedule(ready_.front());
  wake_waiting();
}

void HttpPort::Connections::count_buffers(Connection& connection, std::size_t bytes) {
  const std::size_t before = std::exchange(connection.held_bytes, bytes);
  held_bytes_ += bytes - before;
  if (connection.is_waiting_for_buffers()) waiting_bytes_ += bytes - before;
}

void HttpPort::Connections::wait_for_buffers(Connection& connection) {
  if (connection.is_waiting_for_buffers()) return;
  waiting_.push_back(connection);
  waiting_bytes_ += connection.held_bytes;
}

void HttpPort::Connections::stop_waiting(Connection& connection) {
  if (!connection.is_waiting_for_buffers()) return;
  connection.WaitingHook::unlink();
  waiting_bytes_ -= connection.held_bytes;
}

void HttpPort::Connections::wake_waiting() {
  for (std::size_t woken = 0; woken < woken_together && !waiting_.empty(); ++woken) {
    Connection& connection = waiting_.front();
    // A woken connection's buffers count against the bound again. Wake it only if there is still room after that, or it
    // would go straight back to waiting.
    if (held_bytes_ - waiting_bytes_ + connection.held_bytes > bound_ / 2) return;
    stop_waiting(connection);
    schedule(connection);
  }
}

void HttpPort::Connections::sweep() {
  sweeper_.reset();
  if (all_.empty()) return;
  const Instant now = current_time();
  const bool is_room_needed = !waiting_.empty();
  for (auto next = all_.begin(); next != all_.end();) {
    Connection& connection = (next++)->second;
    const bool is_stalled = connection.is_waiting_for_client() && now - connection.last_progress > stall_time;
    if (is_room_needed && is_stalled && connection.held_bytes > limits::small_message_bytes) {
      evict(connection);
    } else if (connection.due <= now) {
      schedule(connection);
    }
  }
  largest_holding_ = 0;
  wake_waiting();
  sweeper_.emplace(loop_, sweep_interval, [this] { sweep(); });
}

/// Small messages never wait, so thousands of clients that do not read can still fill the buffers. Then the clients
/// that have made no progress for longest are closed. The largest holder does not count, since one answer of any size
/// must be able to leave.
void HttpPort::Connections::evict_if_full() {
  if (held_bytes_ <= bound_ + largest_holding_) return;
  std::vector<Connection*> holders;
  for (auto& [transport, connection] : all_) {
    if (connection.held_bytes > 0) holders.push_back(&connection);
    largest_holding_ = std::max(largest_holding_, connection.held_bytes);
  }
  if (held_bytes_ <= bound_ + largest_holding_) return;
  std::ranges::sort(holders, {}, [](const Connection* holder) {
    return std::pair(!holder->is_waiting_for_client(), holder->last_progress);
  });
  for (Connection* holder : holders) {
    if (held_bytes_ <= bound_ / 4 * 3 + largest_holding_) return;
    evict(*holder);
  }
}

void HttpPort::Connections::evict(Connection& connection) {
  site_.member->on_bound_reached(member::Bound::buffer_bytes);
  if (evictions_.allows(current_time()))
    log::warning("closing an HTTP connection from {}: maxBufferBytes is used up", connection.address());
  close(connection);
}

void HttpPort::Connections::close(Connection& connection) {
  member::Link& transport = connection.link;
  stop_waiting(connection);
  held_bytes_ -= connection.held_bytes;
  transport.close();
  all_.erase(&transport);
}

void HttpPort::Connections::close_all() {
  site_.member = nullptr;
  for (auto next = all_.begin(); next != all_.end();) close((next++)->second);
}

HttpPort::HttpPort(Sockets& sockets, const config::Config& config, std::function<admin::MemberView()> view)
    : connections_(std::make_unique<Connections>(sockets, config, std::move(view))) {}

HttpPort::~HttpPort() = default;

void HttpPort::start(member::Member& member) { connections_->start(member); }
void HttpPort::close_connections() { connections_->close_all(); }

}  // namespace rookery::server
