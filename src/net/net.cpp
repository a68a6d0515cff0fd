#include "net/net.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mutex>
#include <thread>

#include "net/asio_tcp.hpp"

namespace rookery::net {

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
  Loop* loop = nullptr;  ///< Null once nobody waits, when the loop may be gone too.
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

  /// Whether there is good news for anyone. Reports an error itself.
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
  if (state_->is_full || std::exchange(state_->is_write_requested, true)) return;
  asio::post(state_->socket.get_executor(), [state = state_] {
    state->is_write_requested = false;
    if (state->succeeded({})) state->events->on_writable();
  });
}

void Socket::close() {
  if (!state_) return;
  state_->events = nullptr;
  error_code ignored;
  std::ignore = state_->socket.close(ignored);
}

struct Acceptor::State : std::enable_shared_from_this<State> {
  State(Loop& io, std::function<void(Socket)> take) : loop(io), acceptor(io), on_accepted(std::move(take)) {}

  void accept() {
    acceptor.async_accept(loop, [weak = weak_from_this()](error_code error, TcpSocket accepted) {
      if (const auto self = weak.lock()) error ? self->pause() : self->hand_over(std::move(accepted));
    });
  }

  /// Most likely there is no descriptor left.
  void pause() {
    retry = std::make_unique<Timer>(loop, Millis(50), [this] { accept(); });
  }

  void hand_over(TcpSocket accepted) {
    accept();
    error_code error;
    const tcp::endpoint peer = accepted.remote_endpoint(error);
    if (error) return;  // It has already gone.
    const auto state = std::make_shared<Socket::State>(std::move(accepted));
    state->remote_address = text_of(peer.address());
    state->remote_port = peer.port();
    asio::post(loop, [state] { state->finish_connecting({}); });
    on_accepted(Socket(state));
  }

  Loop& loop;
  tcp::acceptor acceptor;
  std::function<void(Socket)> on_accepted;
  std::unique_ptr<Timer> retry;
};

Acceptor::Acceptor(Loop& loop, const std::string& address, std::uint16_t port, std::function<void(Socket)> on_accepted)
    : state_(std::make_shared<State>(loop, std::move(on_accepted))) {
  try {
    listen_on(state_->acceptor,
              address.empty() ? every_interface(loop, port) : tcp::endpoint(asio::ip::make_address(address), port));
  } catch (const boost::system::system_error& failure) {
    throw std::system_error(failure.code().value(), std::generic_category());
  }
  state_->accept();
}

Acceptor::~Acceptor() = default;

std::uint16_t Acceptor::port() const { return state_->acceptor.local_endpoint().port(); }

}  // namespace rookery::net
