#include "server/clients/transports.hpp"

#include <algorithm>
#include <atomic>
#include <list>

#include "net/mailbox.hpp"

namespace rookery::server {
namespace {

constexpr std::size_t cache_line_bytes = 64;

void prefetch_bytes(const Buffer& buffer) {
  if (!buffer.empty()) __builtin_prefetch(buffer.view().data());
}

}  // namespace

/// Joins a transport on an I/O thread to its client on the core thread. Each stands in for the other end: it is a Link
/// to the core thread, and it takes the transport's reports.
///
/// The I/O thread makes it and destroys it. To make sure that no message still names it then, closing takes three
/// messages: the order `close`, the report `closed`, and the order `forget`.
class Transports::Connection final : member::Link, Transport::Reports {
 public:
  /// A call from the core thread to the transport.
  struct Order {
    enum class Kind : std::uint8_t { receive, send, close, forget };

    void prefetch() const { prefetch_bytes(buffer.bytes); }

    Connection* connection = nullptr;
    Kind kind{};
    member::LentInput buffer;  ///< A `send` uses only the bytes.
    Instant deadline;
  };

  /// A call from the transport to the core thread.
  struct Report {
    enum class Kind : std::uint8_t { arrived, received, sent, writable, disconnected, closed };

    void prefetch() const {
      __builtin_prefetch(connection);
      prefetch_bytes(bytes);
    }

    Connection* connection = nullptr;
    Kind kind{};
    Buffer bytes;
  };

  Connection(Group& group, std::shared_ptr<ClientSocket> socket, const OnArrival& on_arrival);
  Connection(const Connection&) = delete;
  ~Connection() = default;

  /// Runs on the I/O thread.
  void carry_out(Order& order);
  /// Runs on the core thread.
  void deliver(Report& report);

  std::list<Connection>::iterator place() const { return place_; }
  void set_place(std::list<Connection>::iterator place) { place_ = place; }

 private:
  void receive(member::LentInput input) override { pass({this, Order::Kind::receive, std::move(input)}); }
  void send(Buffer output, Instant deadline) override {
    pass({this, Order::Kind::send, {std::move(output)}, deadline});
  }
  void close() override {
    client_ = nullptr;
    pass({this, Order::Kind::close});
  }

  void on_received(Buffer input) override { pass({this, Report::Kind::received, std::move(input)}); }
  void on_sent(Buffer rest) override { pass({this, Report::Kind::sent, std::move(rest)}); }
  void on_writable() override { pass({this, Report::Kind::writable}); }
  void on_disconnected() override { pass({this, Report::Kind::disconnected}); }

  void pass(Order&& order);
  void pass(Report&& report);

  Group& group_;
  Transport::Reports* client_ = nullptr;  ///< Only the core thread uses this. It is null once the link is closed.
  const OnArrival& on_arrival_;
  std::unique_ptr<Arrival> arrival_;  ///< Until the core thread takes it.
  std::list<Connection>::iterator place_;
  /// The I/O thread writes to this for each request, so it shares no cache line with what the core thread reads.
  alignas(cache_line_bytes) Transport transport_;
};

/// The connections of one loop.
class Transports::Group {
 public:
  Group(net::Loop& core, net::Loop& loop)
      : is_on_core(&core == &loop),
        orders(core, loop, [](Connection::Order& order) { order.connection->carry_out(order); }),
        reports(loop, core, [](Connection::Report& report) { report.connection->deliver(report); }),
        shared(loop) {}

  void open(std::shared_ptr<ClientSocket> socket, const OnArrival& on_arrival) {
    Connection& connection = connections.emplace_front(*this, std::move(socket), on_arrival);
    connection.set_place(connections.begin());
    reports.send({&connection, Connection::Report::Kind::arrived});
  }

  void forget(Connection& connection) {
    connections.erase(connection.place());
    --size;
  }

  const bool is_on_core;
  net::Mailbox<Connection::Order> orders;
  net::Mailbox<Connection::Report> reports;
  alignas(cache_line_bytes) Transport::Shared shared;
  std::list<Connection> connections;
  std::atomic<std::size_t> size = 0;  ///< Also counts the connections that are on their way to this loop.
};

Transports::Connection::Connection(Group& group, std::shared_ptr<ClientSocket> socket, const OnArrival& on_arrival)
    : group_(group),
      on_arrival_(on_arrival),
      arrival_(std::make_unique<Arrival>(Arrival{{socket->tcp.remote_address(), socket->tcp.remote_port()},
                                                 socket->tls != nullptr,
                                                 std::move(socket->certified_subject)})),
      transport_(std::move(socket), group.shared, *this) {}

void Transports::Connection::pass(Order&& order) {
  group_.is_on_core ? carry_out(order) : group_.orders.send(std::move(order));
}

/// `arrived` always goes through the mailbox. Later reports use the mailbox too until `arrived` is delivered, so that
/// none overtakes it.
void Transports::Connection::pass(Report&& report) {
  group_.is_on_core && !arrival_ ? deliver(report) : group_.reports.send(std::move(report));
}

void Transports::Connection::carry_out(Order& order) {
  switch (order.kind) {
    case Order::Kind::receive:
      return transport_.receive(std::move(order.buffer));
    case Order::Kind::send:
      return transport_.send(std::move(order.buffer.bytes), order.deadline);
    case Order::Kind::close:
      transport_.close();
      // Use the mailbox even without I/O threads, because the transport may be in the middle of a report.
      return group_.reports.send({this, Report::Kind::closed});
    case Order::Kind::forget:
      return group_.forget(*this);
  }
}

void Transports::Connection::deliver(Report& report) {
  if (report.kind == Report::Kind::closed) return pass({this, Order::Kind::forget});
  if (report.kind == Report::Kind::arrived) {
    const std::unique_ptr<Arrival> arrival = std::move(arrival_);
    client_ = on_arrival_(*this, std::move(*arrival));
    if (client_ == nullptr) close();
    return;
  }
  if (client_ == nullptr) return;
  switch (report.kind) {
    case Report::Kind::received:
      return client_->on_received(std::move(report.bytes));
    case Report::Kind::sent:
      return client_->on_sent(std::move(report.bytes));
    case Report::Kind::writable:
      return client_->on_writable();
    default:
      return client_->on_disconnected();
  }
}

Transports::Transports(net::Threads& threads) {
  for (net::Loop* loop : threads.loops()) groups_.push_back(std::make_unique<Group>(threads.core(), *loop));
}

Transports::~Transports() = default;

void Transports::add(std::shared_ptr<ClientSocket> socket, const OnArrival& on_arrival) {
  Group& group = **std::ranges::min_element(groups_, {}, [](const auto& each) { return each->size.load(); });
  ++group.size;
  net::post(group.shared.poller.loop(),
            [&group, &on_arrival, socket = std::move(socket)]() mutable { group.open(std::move(socket), on_arrival); });
}

void Transports::flush() {
  for (const std::unique_ptr<Group>& group : groups_) group->orders.flush();
}

void Transports::close_all() {
  for (const std::unique_ptr<Group>& group : groups_) {
    group->shared.closer.finish();
    group->connections.clear();
  }
}

}  // namespace rookery::server
