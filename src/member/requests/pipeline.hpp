#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.hpp"
#include "member/replica/replica.hpp"
#include "member/requests/connection.hpp"
#include "member/service.hpp"
#include "wire/multi.hpp"

namespace rookery::member {

/// Takes a connection's requests in order and answers them in order.
///
/// A read is answered on the spot, unless a write of the same connection is ahead of it. It then waits for that
/// write, and runs before the next one applies; but it holds no later write back from the log.
class Pipeline {
 public:
  Pipeline(Service& service, Host& host, replica::Replica& replica)
      : service_(service), host_(host), replica_(replica) {}

  /// In the buffers that all connections share.
  struct Room {
    bool is_short = false;  ///< Large messages wait.
    std::size_t left = 0;
    std::size_t wanted = 0;  ///< By a reply that waits because it is larger than `left`.
  };

  /// Does all that can be done for the connection now.
  Connection::Wait advance(Connection& connection, Room& room);

  /// Proposes a command that no connection waits for, and returns its number among this member's.
  std::uint64_t propose(wire::OpCode op, std::string_view body);
  bool is_applied(std::uint64_t command) const { return command <= applied_; }

  /// A request that the Inspector answers, in its own time.
  struct Deferred {
    std::uint64_t asker = 0;  ///< The serial of its connection.
    wire::RequestHeader header;
    std::string body;
  };
  bool has_deferred() const { return !deferred_.empty(); }
  Deferred take_deferred();
  void answer_deferred(Connection& connection, wire::RequestHeader header, Error error, std::string_view body);

  /// The connection that the next of this member's commands to be applied came from, if any.
  Connection* take_proposer();
  /// Answers that command, and the reads that were waiting for it.
  void complete(Connection& connection, const state::Outcome& outcome, std::string_view body);

  /// Notes a sign of life.
  void hear(Connection& connection);

  /// For a connection that is catching up. Sends a heartbeat if its client might otherwise time out.
  void keep_alive(Connection& connection);

  /// Marks the connection as closed; its socket goes at the next flush. A `reason` is logged.
  void close(Connection& connection, std::string_view reason = {});
  /// The same, and counts that the connection has reached `bound`.
  void close_at(Bound bound, Connection& connection, std::string_view reason);

  Traffic& traffic() { return traffic_; }
  const Traffic& traffic() const { return traffic_; }
  std::size_t commands_in_flight() const { return proposers_.size(); }

 private:
  /// Null if the request was taken, and else why it must wait.
  using Refusal = std::optional<Connection::Wait>;
  struct Waiting;

  Connection::Wait take_frames(Connection& connection, Room& room);
  Connection::Wait await_rest(Connection& connection, const wire::Frame& frame, Room& room);
  Refusal take_handshake(Connection& connection, std::string_view frame);

  Refusal take_request(Connection& connection, std::string_view frame, Room& room);
  Refusal take_read(Connection& connection, wire::RequestHeader header, std::string_view body, Room& room);
  Refusal take_write(Connection& connection, wire::RequestHeader header, wire::OpCode command, std::string_view body);
  Refusal take_about_members(Connection& connection, wire::RequestHeader header, std::string_view body);
  void answer_write(Connection& connection, const Waiting& write, const state::Outcome& outcome, std::string_view body);
  void take_exclusive(Connection& connection, wire::RequestHeader header, std::string_view body);
  void defer(Connection& connection, wire::RequestHeader header, std::string_view body);
  void take_sasl(Connection& connection, wire::RequestHeader header, std::string_view body);
  /// An error ends the connection.
  void reply_outside_order(Connection& connection, wire::RequestHeader header, Zxid zxid, Error error,
                           std::string_view body = {});
  bool is_well_formed(wire::OpCode op, std::string_view body);
  Refusal begin_catch_up(Connection& connection, wire::RequestHeader header, std::string_view body, const Room& room);
  Refusal catch_up(Connection& connection);

  void enqueue(Connection& connection, const Waiting& request);
  Waiting dequeue(Connection& connection);
  void run_waiting_reads(Connection& connection);
  void reply(Connection& connection, wire::RequestHeader header, Error error, std::string_view body = {},
             std::chrono::nanoseconds latency = {});
  void note_answer(Connection& connection, wire::RequestHeader header, std::chrono::nanoseconds latency = {});

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  std::deque<Connection*> proposers_;  ///< One for each unapplied command of this member.
  std::uint64_t applied_ = 0;
  std::deque<Deferred> deferred_;
  std::vector<wire::Operation> parts_;
  watch::CatchUp::Permits catch_up_permits_;
  Traffic traffic_;
  std::uint64_t untimed_reads_ = 0;  ///< One look at the clock times all the reads of a burst.
  bool is_overtime_ = false;         ///< The last request has used up its connection's turn.
  LogLimit closings_;
};

}  // namespace rookery::member
