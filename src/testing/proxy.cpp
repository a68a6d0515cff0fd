#include "rookery/proxy.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <deque>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "base/log.hpp"
#include "client/address.hpp"
#include "rookery/client.hpp"
#include "wire/frame.hpp"
#include "wire/records.hpp"

namespace rookery::testing {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using IoExecutor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, IoExecutor>;
using Timer = asio::basic_waitable_timer<SteadyTime::clock, asio::wait_traits<SteadyTime::clock>, IoExecutor>;

/// The proxy stops reading from a socket while it holds this many bytes for that direction, as a congested network
/// would.
constexpr std::size_t max_held_bytes = 4 << 20;

/// The faults and the byte count of one direction, shared by all connections.
struct Lane {
  bool is_black_hole = false;
  Millis latency{};
  std::uint64_t passed_bytes = 0;
};

class ConnectionPair;

/// The state that all the proxy's connections share.
struct SharedState {
  Lane to_server;
  Lane to_client;
  std::set<std::shared_ptr<ConnectionPair>> pairs;
  /// The buffer that all reads share, so that an idle connection needs none of its own.
  std::vector<char> scratch = std::vector<char>(64 << 10);
};

/// A client's connection to the proxy, together with the proxy's matching connection to the server.
class ConnectionPair : public std::enable_shared_from_this<ConnectionPair> {
 public:
  ConnectionPair(SharedState& shared, Socket client)
      : shared_(shared),
        client_(std::move(client)),
        server_(client_.get_executor()),
        up_{client_, server_, shared.to_server, Timer(client_.get_executor())},
        down_{server_, client_, shared.to_client, Timer(client_.get_executor())} {}

  void start(const tcp::resolver::results_type& server) {
    asio::async_connect(server_, server, [this, self = shared_from_this()](error_code error, const tcp::endpoint&) {
      for (Socket* socket : {&client_, &server_}) {
        if (!error) error = socket->set_option(tcp::no_delay(true), error);
        if (!error) error = socket->non_blocking(true, error);
      }
      if (error) return close();
      is_connected_ = true;
      resume();
    });
  }

  void resume() {
    for (Flow* flow : {&up_, &down_}) pump(*flow);
  }

  void close() {
    error_code ignored;
    for (Flow* flow : {&up_, &down_}) {
      ignored = flow->from.close(ignored);
      flow->timer.cancel();
    }
    is_connected_ = false;
    shared_.pairs.erase(shared_from_this());
  }

  void cut(Direction one_way) { (one_way == Direction::to_server ? up_ : down_).is_cut = true; }

  std::size_t held_bytes() const { return up_.held_bytes + down_.held_bytes; }

  /// Returns the session's id and password, taken from the server's reply to the handshake.
  std::optional<SessionKey> session() const {
    const auto reply = wire::decode<wire::ConnectReply>(wire::peek_frame(first_bytes_, first_bytes_.size()).body);
    if (!reply || reply->timeout_ms <= 0) return std::nullopt;
    return SessionKey{reply->session, std::string(reply->password)};
  }

 private:
  struct Chunk {
    SteadyTime arrived;
    std::string bytes;  ///< An empty chunk marks the end of the connection.
  };

  /// One direction of this connection.
  struct Flow {
    Socket& from;
    Socket& to;
    Lane& lane;
    Timer timer;
    std::deque<Chunk> held;
    std::size_t held_bytes = 0;
    bool is_reading = false;  ///< Stays true after the end of the connection, so that no further read starts.
    bool is_writing = false;
    bool is_cut = false;
  };

  /// Starts the next read and the next write of `flow`, as far as its faults allow.
  void pump(Flow& flow) {
    if (!is_connected_) return;
    if (!flow.is_reading && flow.held_bytes < max_held_bytes) read(flow);
    if (flow.is_writing || flow.held.empty() || flow.is_cut || flow.lane.is_black_hole) return;
    const SteadyTime due = flow.held.front().arrived + flow.lane.latency;
    if (due <= SteadyTime::clock::now()) return write(flow);
    flow.timer.expires_at(due);
    flow.timer.async_wait([this, self = shared_from_this(), &flow](error_code error) {
      if (!error) pump(flow);
    });
  }

  void read(Flow& flow) {
    flow.is_reading = true;
    // Peeking at one byte waits for data without consuming it, so the data can then be read into the shared buffer. A
    // read of zero bytes would not wait.
    flow.from.async_receive(asio::buffer(&peeked_, 1), Socket::message_peek,
                            [this, self = shared_from_this(), &flow](error_code error, std::size_t /*one*/) {
                              const std::size_t size =
                                  error ? 0 : flow.from.read_some(asio::buffer(shared_.scratch), error);
                              hold(flow, {shared_.scratch.data(), size});
                            });
  }

  void hold(Flow& flow, std::string_view bytes) {
    constexpr std::size_t handshake_bytes = 64;
    if (&flow == &down_) first_bytes_ += bytes.substr(0, handshake_bytes - first_bytes_.size());
    flow.held.push_back({SteadyTime::clock::now(), std::string(bytes)});
    flow.held_bytes += bytes.size();
    flow.is_reading = bytes.empty();
    pump(flow);
  }

  void write(Flow& flow) {
    if (flow.held.front().bytes.empty()) return close();
    flow.is_writing = true;
    // A failed write does not close the connection. The read in the opposite direction sees the end too, and passes it
    // on subject to that direction's faults.
    asio::async_write(flow.to, asio::buffer(flow.held.front().bytes),
                      [this, self = shared_from_this(), &flow](error_code /*error*/, std::size_t written) {
                        flow.lane.passed_bytes += written;
                        flow.held_bytes -= flow.held.front().bytes.size();
                        flow.held.pop_front();
                        flow.is_writing = false;
                        pump(flow);
                      });
  }

  SharedState& shared_;
  Socket client_;
  Socket server_;
  Flow up_;
  Flow down_;
  bool is_connected_ = false;
  char peeked_ = 0;
  std::string first_bytes_;
};

tcp::resolver::results_type resolve(asio::io_context& context, const client::Address& address) {
  error_code error;
  auto found = tcp::resolver(context).resolve(address.host, std::to_string(address.port), {}, error);
  if (error) throw std::runtime_error(fmt::format("cannot find {}: {}", printable(address.host), error.message()));
  return found;
}

}  // namespace

/// The proxy's thread and its sockets. Only that thread touches the mutable state; other threads go through `run`.
class Proxy::Relay {
 public:
  Relay(const client::Address& server, const client::Address& listen)
      : server_address(server.text()), server_(resolve(context_, server)) {
    const tcp::endpoint local = *resolve(context_, listen).begin();
    try {
      acceptor_ = Acceptor(context_, local);
    } catch (const boost::system::system_error& error) {
      throw std::runtime_error(fmt::format("cannot listen on {}: {}", listen.text(), error.code().message()));
    }
    own_address = {listen.host, acceptor_.local_endpoint().port()};
    accept();
    thread_ = std::thread([this] { context_.run(); });
  }

  ~Relay() {
    run([this] {
      acceptor_.close();
      pause_.cancel();
      cut();
    });
    thread_.join();
  }

  /// Runs `step` on the relay's thread, then resumes every connection so that it sees any changed faults. Returns when
  /// both are done.
  void run(const std::function<void()>& step) {
    std::promise<void> done;
    std::future<void> finished = done.get_future();
    asio::post(context_, [this, &step, done = std::move(done)]() mutable {
      step();
      for (const auto& pair : std::set(shared.pairs)) pair->resume();
      done.set_value();
    });
    finished.get();
  }

  void cut() {
    std::map<SessionId, SessionKey> sessions;
    for (const auto& pair : std::set(shared.pairs)) {
      if (const auto session = pair->session()) sessions[session->id] = *session;
      pair->close();
    }
    if (!sessions.empty()) last_cut = std::move(sessions);
  }

  void change(Direction direction, const std::function<void(Lane&)>& edit) {
    run([&] {
      if (direction != Direction::to_client) edit(shared.to_server);
      if (direction != Direction::to_server) edit(shared.to_client);
    });
  }

 private:
  asio::io_context context_{1};  // Declared first, because the sockets below must be destroyed before it.

 public:
  const std::string server_address;
  client::Address own_address;
  SharedState shared;
  std::map<SessionId, SessionKey> last_cut;
  std::uint64_t accepted = 0;
  bool is_refusing = false;
  std::size_t expiring = 0;  ///< The number of `expire_sessions` calls in progress. New clients are refused meanwhile.

 private:
  using Acceptor = asio::basic_socket_acceptor<tcp, IoExecutor>;

  void accept() {
    if (!acceptor_.is_open()) return;
    acceptor_.async_accept([this](error_code error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        // The process is most likely out of file descriptors, so retrying at once would fail again.
        pause_.expires_after(Millis(10));
        return pause_.async_wait([this](error_code /*cancelled*/) { accept(); });
      }
      if (!is_refusing && expiring == 0) {
        ++accepted;
        (*shared.pairs.insert(std::make_shared<ConnectionPair>(shared, std::move(socket))).first)->start(server_);
      }
      accept();
    });
  }

  const tcp::resolver::results_type server_;
  Acceptor acceptor_{context_};
  Timer pause_{context_};
  std::thread thread_;
};

Proxy::Proxy(std::string_view server, std::string_view listen)
    : relay_(std::make_unique<Relay>(client::parse_address(server), client::parse_address(listen))) {}

Proxy::~Proxy() = default;

std::uint16_t Proxy::port() const { return relay_->own_address.port; }

std::string Proxy::address() const { return relay_->own_address.text(); }

Proxy::Counts Proxy::counts() const {
  Counts counts;
  relay_->run([&] {
    const SharedState& shared = relay_->shared;
    counts = {relay_->accepted, shared.pairs.size(), shared.to_server.passed_bytes, shared.to_client.passed_bytes};
    for (const auto& pair : shared.pairs) counts.bytes_held += pair->held_bytes();
  });
  return counts;
}

void Proxy::cut(Direction direction) {
  relay_->run([&] {
    if (direction == Direction::both) return relay_->cut();
    for (const auto& pair : relay_->shared.pairs) pair->cut(direction);
  });
}

void Proxy::refuse() {
  relay_->run([&] {
    relay_->is_refusing = true;
    relay_->cut();
  });
}

void Proxy::black_hole(Direction direction) {
  relay_->change(direction, [](Lane& lane) { lane.is_black_hole = true; });
}

void Proxy::delay(Millis latency, Direction direction) {
  // A much longer delay would overflow the clock, and a year is as good as forever.
  constexpr Millis longest = std::chrono::days(365);
  relay_->change(direction, [&](Lane& lane) { lane.latency = std::min(latency, longest); });
}

void Proxy::heal() {
  relay_->change(Direction::both, [&](Lane& lane) {
    lane = {.passed_bytes = lane.passed_bytes};
    relay_->is_refusing = false;
  });
}

std::size_t Proxy::expire_sessions() {
  std::map<SessionId, SessionKey> sessions;
  relay_->run([&] {
    ++relay_->expiring;
    sessions = std::exchange(relay_->last_cut, {});
    relay_->cut();
    sessions.merge(std::exchange(relay_->last_cut, {}));
  });
  const auto let_clients_in = [&] { relay_->run([&] { --relay_->expiring; }); };
  try {
    for (const auto& [id, session] : sessions) expire_session(relay_->server_address, session);
  } catch (...) {
    let_clients_in();
    throw;
  }
  let_clients_in();
  return sessions.size();
}

void expire_session(std::string_view connect_string, const SessionKey& session) {
  // Resuming the session here disconnects its owner. The owner may reconnect and take the session back before we have
  // closed it, so several attempts may be needed.
  constexpr int attempts = 20;
  Error error = Error::ok;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Client twin(connect_string, {.resume = session, .renew_session = false});
    if (twin.wait_until_connected(Millis(10'000)).error == Error::operation_timeout) {
      throw Exception(Error::connection_loss);
    }
    error = twin.close().error;
    if (error == Error::ok || error == Error::session_expired) return;
  }
  throw Exception(error);
}

}  // namespace rookery::testing
