#include "server/clients/handshakes.hpp"

#include <absl/container/node_hash_map.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <optional>

#include "base/clock.hpp"
#include "base/limits.hpp"
#include "base/log.hpp"

namespace rookery::server {
namespace {

using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

constexpr char tls_handshake_record = 0x16;

}  // namespace

class Handshakes::Handshake final : public Hook, net::PolledSocket::Events {
 public:
  Handshake(Queue& queue, std::shared_ptr<ClientSocket> socket);
  Handshake(const Handshake&) = delete;
  ~Handshake() = default;

  /// Answers the client's hello, which is the costly step. Like `on_ready`, this may destroy the handshake.
  void begin();

 private:
  void on_ready() override;
  void await_client();
  void await_hello();
  void proceed();
  void pass_on();
  void end();

  Queue& queue_;
  const ClientSocket* const key_;
  std::shared_ptr<ClientSocket> socket_;
  std::optional<net::Timer> timeout_;
};

/// The handshakes of one thread.
///
/// When thousands of clients come at once, their hellos wait in line, and a handshake that has begun goes ahead of
/// them. Otherwise every handshake would end only when all do, and the clients might give up before that.
class Handshakes::Queue {
 public:
  Queue(Handshakes& handshakes, net::Loop& loop) : owner(handshakes), poller(loop) {}

  void add(const std::shared_ptr<ClientSocket>& socket) { all.try_emplace(socket.get(), *this, socket); }

  void line_up(Handshake& handshake) {
    waiting_.push_back(handshake);
    plan_next();
  }

  Handshakes& owner;
  net::Poller poller;
  LogLimit failures;
  std::array<char, 4 * limits::kib> arrived{};
  absl::node_hash_map<const ClientSocket*, Handshake> all;

 private:
  /// One handshake begins in each pass of the loop, so the poller serves those that have begun in between.
  void plan_next() {
    if (is_next_planned_ || waiting_.empty()) return;
    is_next_planned_ = true;
    net::post(poller.loop(), [this] {
      is_next_planned_ = false;
      if (!waiting_.empty()) waiting_.front().begin();
      plan_next();
    });
  }

  boost::intrusive::list<Handshake, boost::intrusive::constant_time_size<false>> waiting_;
  bool is_next_planned_ = false;
};

Handshakes::Handshake::Handshake(Queue& queue, std::shared_ptr<ClientSocket> socket)
    : queue_(queue), key_(socket.get()), socket_(std::move(socket)) {
  socket_->tcp.watch(queue_.poller, *this);
  await_client();
}

void Handshakes::Handshake::await_client() {
  timeout_.emplace(queue_.poller.loop(), queue_.owner.options_.timeout, [this] { end(); });
}

void Handshakes::Handshake::on_ready() {
  if (socket_->tls) return proceed();
  if (!is_linked()) return await_hello();
  // A client that has given up while it waited in line costs no handshake.
  if (socket_->tcp.has_hung_up()) end();
}

void Handshakes::Handshake::await_hello() {
  char first = 0;
  const bool has_spoken = socket_->tcp.can_read() && socket_->tcp.peek({&first, 1}) == 1;
  if (socket_->tcp.is_lost()) return end();
  if (!has_spoken) return;
  if (first != tls_handshake_record && queue_.owner.options_.allows_plain) return pass_on();
  timeout_.reset();
  queue_.line_up(*this);
}

void Handshakes::Handshake::begin() {
  unlink();
  if (socket_->tcp.has_hung_up()) return end();
  socket_->tls =
      std::make_unique<security::TlsStream>(queue_.owner.certificates_.refresh(), /*is_dialler=*/false,
                                            [&tcp = socket_->tcp](std::string_view bytes) { return tcp.write(bytes); });
  await_client();
  proceed();
}

/// Reads no further than the end of a record, so that the client's first request stays in the socket for the transport.
void Handshakes::Handshake::proceed() {
  net::PolledSocket& tcp = socket_->tcp;
  security::TlsStream& tls = *socket_->tls;
  const security::TlsSession& session = tls.session();
  if (!session.is_established() && tcp.can_read()) {
    const std::size_t wanted = std::min(tls.missing_bytes(), queue_.arrived.size());
    const std::size_t size = tcp.read(std::span(queue_.arrived).first(wanted));
    if (Buffer none; !tls.receive({queue_.arrived.data(), size}, none)) {
      if (queue_.failures.allows(current_time()))
        log::warning("the TLS handshake with {} has failed: {}", tcp.remote_address(), session.failure());
      return end();
    }
  }
  const bool is_flushed = tls.flush();
  if (tcp.is_lost()) return end();
  if (session.is_established() && is_flushed) {
    socket_->certified_subject = session.subject();
    return pass_on();
  }
  if (!session.is_established() && tcp.can_read()) tcp.request_ready();
}

void Handshakes::Handshake::pass_on() {
  socket_->tcp.unwatch();
  queue_.owner.on_established_(std::move(socket_));
  end();
}

/// Destroys this object.
void Handshakes::Handshake::end() { queue_.all.erase(queue_.all.find(key_)); }

Handshakes::Handshakes(net::Loop& core, Options options, OnEstablished on_established)
    : options_(std::move(options)),
      on_established_(std::move(on_established)),
      certificates_(options_.tls, options_.port_key),
      threads_(core, options_.threads, "handshake", net::Threads::Priority::low) {
  for (net::Loop* loop : threads_.loops()) queues_.push_back(std::make_unique<Queue>(*this, *loop));
}

Handshakes::~Handshakes() { threads_.stop(); }

void Handshakes::add(std::shared_ptr<ClientSocket> socket) {
  Queue& queue = *queues_[added_++ % queues_.size()];
  net::post(queue.poller.loop(), [&queue, socket = std::move(socket)] { queue.add(socket); });
}

}  // namespace rookery::server
