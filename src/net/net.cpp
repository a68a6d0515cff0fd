#include "net/net.hpp"

#include <netinet/tcp.h>
#include <unistd.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <thread>

#include "base/address.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"

namespace rookery::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using TcpSocket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

constexpr Millis accept_pause{50};
/// An acceptor takes at most this many connections before the loop goes on to its other work.
constexpr int accepts_at_once = 16;

/// An IPv4 client of an IPv6 socket keeps its dotted address, because ACLs name clients in that form.
std::string text_of(const asio::ip::address& address) {
  if (address.is_v4()) return address.to_string();
  if (address.to_v6().is_v4_mapped())
    return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()).to_string();
  return asio::ip::address_v6(address.to_v6().to_bytes()).to_string();
}

/// An empty `address` stands for every interface: over IPv4, and over IPv6 too if the kernel has it.
tcp::endpoint local_endpoint(Loop& loop, const std::string& address, std::uint16_t port) {
  if (!address.empty()) return {asio::ip::make_address(address), port};
  error_code error;
  std::ignore = TcpSocket(loop).open(tcp::v6(), error);
  return {error ? tcp::v4() : tcp::v6(), port};
}

void open_for(tcp::acceptor& acceptor, const tcp::endpoint& endpoint) {
  acceptor.open(endpoint.protocol());
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
}

/// Makes a connected socket send at once and never block.
void prepare(TcpSocket& socket, error_code& error) {
  std::ignore = socket.non_blocking(true, error);
  if (!error) std::ignore = socket.set_option(tcp::no_delay(true), error);
}

}  // namespace

void post(Loop& loop, std::function<void()> job) { asio::post(loop, std::move(job)); }

struct Timer::State {
  explicit State(Loop& loop) : timer(loop) {}

  asio::steady_timer timer;
};

Timer::Timer(Loop& loop, Millis delay, std::function<void()> on_time) : state_(std::make_shared<State>(loop)) {
  state_->timer.expires_after(delay);
  state_->timer.async_wait([state = std::weak_ptr(state_), on_time = std::move(on_time)](error_code /*error*/) {
    if (!state.expired()) on_time();
  });
}

Timer::~Timer() = default;

struct Lookup::State {
  std::mutex mutex;
  Loop* loop = nullptr;  ///< Null once the Lookup is destroyed, since the loop may then be gone too.
  std::function<void(const Addresses&)> on_done;

  static void finish(const std::shared_ptr<State>& state, Addresses addresses) {
    const std::scoped_lock lock(state->mutex);
    if (state->loop == nullptr) return;
    asio::post(*state->loop, [state, addresses = std::move(addresses)] {
      if (state->loop != nullptr) state->on_done(addresses);
    });
  }
};

Lookup::Lookup(Loop& loop, const std::string& host, std::function<void(const Addresses&)> on_done)
    : state_(std::make_shared<State>()) {
  state_->loop = &loop;
  state_->on_done = std::move(on_done);
  if (is_ip_address(host)) {
    State::finish(state_, {.found = {host}});
    return;
  }
  try {
    std::thread([state = state_, host] { State::finish(state, look_up(host)); }).detach();
  } catch (const std::system_error& no_thread) {
    State::finish(state_, {.error = no_thread.what()});
  }
}

Lookup::~Lookup() {
  const std::scoped_lock lock(state_->mutex);
  state_->loop = nullptr;
}

struct Socket::State {
  explicit State(TcpSocket opened) : socket(std::move(opened)) {}

  /// Returns true if the operation has succeeded and the socket is still open. An error is reported to `on_lost`.
  bool succeeded(error_code error) const {
    if (events == nullptr) return false;
    if (error) events->on_lost(error == asio::error::eof ? "the connection was closed" : error.message());
    return !error;
  }

  void finish_connecting(error_code error) {
    if (!error) prepare(socket, error);
    if (succeeded(error)) events->on_connected();
  }

  TcpSocket socket;
  std::string remote_address;
  std::uint16_t remote_port = 0;
  Events* events = nullptr;
  bool is_full = false;
  bool is_write_requested = false;
};

Socket::Socket(Loop& loop, const std::string& address, std::uint16_t port)
    : state_(std::make_shared<State>(TcpSocket(loop))) {
  state_->remote_address = address;
  state_->socket.async_connect({asio::ip::make_address(address), port},
                               [state = state_](error_code error) { state->finish_connecting(error); });
}

void Socket::report_to(Events& events) { state_->events = &events; }
const std::string& Socket::remote_address() const { return state_->remote_address; }
std::uint16_t Socket::remote_port() const { return state_->remote_port; }

void Socket::read(std::span<char> into) {
  state_->socket.async_read_some(asio::buffer(into.data(), into.size()),
                                 [state = state_](error_code error, std::size_t size) {
                                   if (state->succeeded(error)) state->events->on_read(size);
                                 });
}

std::size_t Socket::read_available(std::span<char> into) {
  error_code ignored;  // The next `read` meets the same error, and reports it.
  return state_->socket.read_some(asio::buffer(into.data(), into.size()), ignored);
}

std::size_t Socket::write(std::string_view bytes) {
  if (state_->is_full) return 0;
  error_code error;
  const std::size_t sent = state_->socket.write_some(asio::buffer(bytes), error);
  if (sent == bytes.size()) return sent;
  if (error == asio::error::would_block) error = {};
  state_->is_full = true;
  state_->socket.async_wait(tcp::socket::wait_write, [state = state_, error](error_code later) {
    state->is_full = false;
    if (state->succeeded(error ? error : later)) state->events->on_writable();
  });
  return sent;
}

void Socket::request_write() {
  if (state_->is_full || state_->is_write_requested) return;
  state_->is_write_requested = true;
  asio::post(state_->socket.get_executor(), [state = state_] {
    state->is_write_requested = false;
    if (state->succeeded({})) state->events->on_writable();
  });
}

void Socket::limit_unsent(int bytes) {
  // The socket works without the option too, so an error is ignored.
  setsockopt(state_->socket.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

void Socket::close() {
  if (!state_) return;
  state_->events = nullptr;
  error_code ignored;
  std::ignore = state_->socket.close(ignored);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

struct Acceptor::State : std::enable_shared_from_this<State> {
  explicit State(Loop& io) : loop(io), acceptor(io) {}

  void await_connections() {
    acceptor.async_wait(tcp::acceptor::wait_read, [weak = weak_from_this()](error_code /*error*/) {
      if (const auto self = weak.lock()) self->accept_some();
    });
  }

  void accept_some() {
    for (int count = 0; count < accepts_at_once && acceptor.is_open(); ++count) {
      tcp::endpoint peer;
      auto size = static_cast<socklen_t>(peer.capacity());
      Descriptor accepted(accept4(acceptor.native_handle(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (accepted.get() < 0) {
        if (errno == EAGAIN) break;
        if (errno == ECONNABORTED || errno == EPROTO) continue;  // The other end has already gone.
        return pause(std::generic_category().message(errno));
      }
      const int on = 1;
      setsockopt(accepted.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      on_accepted({std::move(accepted), text_of(peer.address()), peer.port()});
    }
    if (acceptor.is_open()) await_connections();
  }

  /// The usual cause is that no file descriptor is left. Trying again at once would only spin.
  void pause(const std::string& reason) {
    if (failures.allows(current_time())) log::warning("cannot accept a connection: {}", reason);
    retry = std::make_unique<Timer>(loop, accept_pause, [this] { await_connections(); });
  }

  Loop& loop;
  tcp::acceptor acceptor;
  std::function<void(Accepted)> on_accepted;
  std::unique_ptr<Timer> retry;
  LogLimit failures;
};

Acceptor::Acceptor(Loop& loop, const std::string& address, std::uint16_t port, int backlog)
    : state_(std::make_shared<State>(loop)) {
  try {
    const tcp::endpoint endpoint = local_endpoint(loop, address, port);
    open_for(state_->acceptor, endpoint);
    state_->acceptor.bind(endpoint);
    state_->acceptor.listen(backlog < 0 ? std::numeric_limits<int>::max() : backlog);
    state_->acceptor.non_blocking(true);
  } catch (const boost::system::system_error& failure) {
    throw std::system_error(failure.code().value(), std::generic_category());
  }
}

Acceptor::~Acceptor() {
  error_code ignored;
  std::ignore = state_->acceptor.close(ignored);
}

void Acceptor::start(std::function<void(Socket)> on_accepted) {
  start_bare([&loop = state_->loop, protocol = state_->acceptor.local_endpoint().protocol(),
              on_accepted = std::move(on_accepted)](Accepted accepted) {
    const auto state = std::make_shared<Socket::State>(TcpSocket(loop));
    error_code error;
    if (state->socket.assign(protocol, accepted.descriptor.get(), error)) return;
    accepted.descriptor.release();
    prepare(state->socket, error);
    if (error) return;
    state->remote_address = std::move(accepted.address);
    state->remote_port = accepted.port;
    asio::post(loop, [state] {
      if (state->succeeded({})) state->events->on_connected();
    });
    on_accepted(Socket(state));
  });
}

void Acceptor::start_bare(std::function<void(Accepted)> on_accepted) {
  state_->on_accepted = std::move(on_accepted);
  state_->await_connections();
}

std::uint16_t Acceptor::port() const { return state_->acceptor.local_endpoint().port(); }

std::string listening_address(Loop& loop, const std::string& address, std::uint16_t port) {
  return host_and_port(local_endpoint(loop, address, port).address().to_string(), port);
}

bool can_bind(Loop& loop, std::uint16_t port) {
  const tcp::endpoint endpoint = local_endpoint(loop, {}, port);
  tcp::acceptor probe(loop);
  open_for(probe, endpoint);
  error_code error;
  return !probe.bind(endpoint, error);
}

}  // namespace rookery::net
