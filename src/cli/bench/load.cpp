#include "cli/bench/load.hpp"

#include <algorithm>
#include <limits>

#include "cli/bench/group.hpp"
#include "cli/bench/requests.hpp"

namespace rookery::bench {
namespace {

using wire::OpCode;

/// Keeps each connection's pipeline full of requests.
class RequestLoad : public Load {
 public:
  RequestLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : pool_(pool), clients_(pool, plan.connections, plan.depth, send_sync), requests_(plan, subtree) {}

  void start() override {
    for (Connection* client : clients_.members()) pool_.refill_and_flush(*client, *this);
  }
  bool is_finished() const override { return requests_.is_exhausted() && pool_.is_idle(); }
  bool is_drained() const override { return pool_.is_idle(); }

 protected:
  Pool& pool_;
  Group clients_;
  Requests requests_;

 private:
  void refill(Connection& connection) override {
    if (is_stopped() || !clients_.has(connection)) return;
    requests_.send(connection, clients_.index_of(connection), std::numeric_limits<std::size_t>::max());
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    latencies.add(connection.now() - request.sent);
    if (error != Error::ok) [[unlikely]] {
      Traffic::on_reply(connection, request, error, body);
    } else if (!requests_.is_correct(request, body)) [[unlikely]] {
      note_fault(connection, "sent a reply with the wrong contents");
    }
  }
};

/// An open loop: requests fall due at a fixed rate, on each connection in turn, however fast the server answers. A
/// request that is sent late is still timed from when it was due, so a stall shows in the latency of every request that
/// it delays.
class PacedLoad final : public RequestLoad {
 public:
  PacedLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : RequestLoad(plan, pool, subtree), interval_(1.0 / plan.rate), sent_(plan.connections) {}

  void start() override {
    pool_.set_spinning(true);
    started_ = now_ = std::chrono::steady_clock::now();
  }

  void advance() override {
    now_ = std::chrono::steady_clock::now();
    for (Connection* client : clients_.members()) {
      if (client->has_room() && next_due(*client) <= now_) pool_.refill_and_flush(*client, *this);
    }
  }

  bool is_drained() const override {
    return pool_.is_idle() && (requests_.is_exhausted() || std::ranges::all_of(clients_.members(), [&](auto* client) {
                                 return next_due(*client) > now_;
                               }));
  }

 private:
  SteadyTime next_due(const Connection& connection) const {
    const std::size_t index = clients_.index_of(connection);
    const auto number = static_cast<double>(sent_[index] * sent_.size() + index);
    return started_ + std::chrono::duration_cast<SteadyTime::duration>(number * interval_);
  }

  void refill(Connection& connection) override {
    if (!clients_.has(connection)) return;
    const std::size_t index = clients_.index_of(connection);
    for (; connection.has_room() && next_due(connection) <= now_; ++sent_[index]) {
      connection.set_clock(next_due(connection));
      requests_.send(connection, index, 1);
    }
  }

  Seconds interval_;
  std::vector<std::uint64_t> sent_;
  SteadyTime started_;
  /// This stops advancing when the load stops. The requests that were due by then are still sent.
  SteadyTime now_;
};

/// Each client repeatedly connects, opens a session, creates an ephemeral node and closes the session. It uses the same
/// name each time, so the create fails if the node has outlived its session.
class SessionLoad final : public Load {
 public:
  SessionLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : pool_(pool), subtree_(subtree), clients_(pool, plan.connections, 1, send_sync), rounds_(plan.connections) {
    subtree.created.size = plan.connections;
  }

  void start() override {
    for (Round& round : rounds_) round.began = std::chrono::steady_clock::now();
    for (Connection* client : clients_.members()) pool_.refill_and_flush(*client, *this);
  }
  bool is_drained() const override {
    return pool_.is_idle() && std::ranges::all_of(clients_.members(), &Connection::is_ready);
  }

 private:
  struct Round {
    SteadyTime began;
    std::optional<OpCode> answered;
  };

  void refill(Connection& connection) override {
    if (!clients_.has(connection) || !connection.is_ready() || !connection.is_idle()) return;
    const auto index = static_cast<std::uint32_t>(clients_.index_of(connection));
    Round& round = rounds_[index];
    if (round.answered == OpCode::close_session) {
      round = {.began = std::chrono::steady_clock::now()};
      pool_.reopen(connection);
    } else if (round.answered == OpCode::create) {
      connection.send(OpCode::close_session, 0);
    } else if (!is_stopped()) {
      connection.send(OpCode::create, 0, subtree_.creation(subtree_.created.path(index), index, CreateMode::ephemeral));
    }
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    Traffic::on_reply(connection, request, error, body);
    Round& round = rounds_[clients_.index_of(connection)];
    round.answered = request.op;
    if (request.op == OpCode::close_session) latencies.add(connection.now() - round.began);
  }

  Pool& pool_;
  Subtree& subtree_;
  Group clients_;
  std::vector<Round> rounds_;
};

}  // namespace

std::unique_ptr<Load> Load::open(const Plan& plan, Pool& pool, Subtree& subtree) {
  if (plan.mix == Mix::stream || plan.mix == Mix::stream_events) return open_streams(plan, pool, subtree);
  if (plan.mix == Mix::events || plan.mix == Mix::rereads) return open_watches(plan, pool, subtree);
  if (plan.mix == Mix::sessions) return std::make_unique<SessionLoad>(plan, pool, subtree);
  if (plan.rate > 0) return std::make_unique<PacedLoad>(plan, pool, subtree);
  return std::make_unique<RequestLoad>(plan, pool, subtree);
}

}  // namespace rookery::bench
