// Frames, reads and writes, and their order. The rarer requests are in the other pipeline_*.cpp files.

#include "member/requests/pipeline.hpp"

#include "member/requests/bound_replies.hpp"
#include "member/requests/ensemble_requests.hpp"
#include "member/requests/handshake.hpp"
#include "member/requests/login.hpp"
#include "member/requests/lookahead.hpp"
#include "member/requests/reads.hpp"

namespace rookery::member {
namespace {

using Phase = Connection::Phase;
using Wait = Connection::Wait;
using wire::OpCode;

constexpr std::size_t write_reply_bytes = 128;
/// The header of a sync that no client asked for.
constexpr wire::RequestHeader unasked{0, OpCode::error};

bool is_write(OpCode op) {
  switch (op) {
    case OpCode::create:
    case OpCode::create2:
    case OpCode::create_container:
    case OpCode::create_ttl:
    case OpCode::remove:
    case OpCode::set_data:
    case OpCode::set_acl:
    case OpCode::multi:
    case OpCode::sync:
    case OpCode::close_session:
      return true;
    default:
      return false;
  }
}

/// A member that has left may have acknowledged any write from before its leaving, so that must be applied here too.
bool knows_all_writes_of_others(const replica::Replica& replica) {
  const replica::Log& log = replica.driver().log();
  return replica.is_alone() && replica.is_serving() &&
         log.membership_at(log.last()).first <= replica.driver().applied().index;
}

}  // namespace

/// A request in `Connection::waiting`. A write leaves its body out.
struct Pipeline::Waiting {
  bool is_write = false;
  wire::RequestHeader header;
  std::uint32_t promised_bytes = 0;
  std::int64_t arrived = 0;
  std::string_view body;

  static void fields(auto& self, auto& visit) {
    visit(self.is_write, self.header, self.promised_bytes, self.arrived, self.body);
  }
  std::chrono::nanoseconds age(Instant now) const { return now - Instant(Instant::duration(arrived)); }
};

Wait Pipeline::advance(Connection& connection, Room& room) {
  if (connection.writes_in_flight == 0) run_waiting_reads(connection);
  const std::uint64_t received = connection.traffic.received;
  const bool was_clear = connection.output.empty();
  const Wait wait = take_frames(connection, room);
  if (untimed_reads_ > 0)
    service_.totals.reads.add(host_.now().steady - connection.input_arrived, std::exchange(untimed_reads_, 0));
  if (connection.traffic.received != received) {
    traffic_.received += connection.traffic.received - received;
    hear(connection);
    if (was_clear) connection.last_clear = service_.now.steady;
  }
  return wait;
}

Wait Pipeline::take_frames(Connection& connection, Room& room) {
  const std::size_t pause_bytes = room.is_short ? limits::small_message_bytes : limits::pause_bytes;
  const std::size_t unsent = connection.output.size();
  // Whatever stops the loop, the replies made in it were made while there was room.
  const auto stop = [&](Wait wait) {
    if (connection.output.size() > unsent) connection.output_due = connection.output.size();
    return wait;
  };
  std::size_t taken = 0;
  while (connection.phase == Phase::open || connection.phase == Phase::greeting) {
    if (connection.catch_up) {
      if (const Refusal refusal = catch_up(connection)) return stop(*refusal);
      continue;
    }
    if (connection.output.size() + connection.promised_bytes >= pause_bytes || connection.has_deferred) break;
    const bool greets = connection.phase == Phase::greeting;
    const wire::Frame frame = wire::peek_frame(connection.input.view(),
                                               greets ? limits::handshake_bytes : service_.settings.max_request_bytes);
    if (frame.status != wire::Frame::Status::whole) return stop(await_rest(connection, frame, room));

    if (taken++ % lookahead == 0) prefetch_for_reads(service_.machine.tree(), connection.input.view());
    const Refusal refusal =
        greets ? take_handshake(connection, frame.body) : take_request(connection, frame.body, room);
    if (refusal) return stop(*refusal);
    connection.input.consume(frame.size);
    ++connection.traffic.received;
    if (std::exchange(is_overtime_, false)) return stop(Wait::turn);
  }
  return stop(Wait::replies);
}

Wait Pipeline::await_rest(Connection& connection, const wire::Frame& frame, Room& room) {
  if (frame.status == wire::Frame::Status::incomplete) {
    // A large frame gets all its room at once or none, so that frames half read cannot block each other.
    if (frame.size <= limits::small_message_bytes || frame.size <= connection.input.capacity()) return Wait::input;
    if (room.is_short) return Wait::buffers;
    connection.input.reserve(frame.size + frame.size / 8 - connection.input.size());
    return Wait::input;
  }
  if (connection.phase == Phase::open) {
    close_at(Bound::request_bytes, connection,
             fmt::format("a request of {} bytes is too large", frame.size - wire::length_bytes));
  } else if (const auto answer = host_.answer_word(connection.input.view().substr(0, wire::length_bytes))) {
    connection.output.append(*answer);
    connection.phase = Phase::finishing;
    ++connection.traffic.received;
  } else {
    close(connection, "it does not speak the ZooKeeper protocol");
  }
  return Wait::replies;
}

Pipeline::Refusal Pipeline::take_handshake(Connection& connection, std::string_view frame) {
  if (!connection.is_sessionless && replica_.is_serving() && !replica_.proposer().has_room()) return Wait::log;
  if (const std::string subject = connection.link->certified_subject();
      !subject.empty() && !log_in_as(connection.caller, {"x509", subject}, service_.settings)) {
    close_at(Bound::identity_bytes, connection, "the subject of its certificate is too long");
    return {};
  }
  const Greeting greeting = greet(connection, frame, service_, replica_, host_);
  if (greeting.step == Greeting::Step::refuse)
    greeting.bound ? close_at(*greeting.bound, connection, greeting.text) : close(connection, greeting.text);
  if (greeting.step != Greeting::Step::propose) return {};
  // The attach may wait long for slow disks, and the session must not expire meanwhile.
  replica_.session_tracker().touch(greeting.resumes, service_.now.steady);
  propose(greeting.command, greeting.text);
  proposers_.back() = &connection;
  ++connection.writes_in_flight;
  connection.phase = Phase::attaching;
  return {};
}

Pipeline::Refusal Pipeline::take_request(Connection& connection, std::string_view frame, Room& room) {
  wire::Reader reader(frame);
  const auto header = reader.read<wire::RequestHeader>();
  if (!reader.ok()) {
    close(connection, "a request has no header");
    return {};
  }
  const std::string_view body = reader.rest();
  if (!service_.settings.required_schemes.empty() && header.op != OpCode::auth && header.op != OpCode::sasl &&
      !has_required_login(connection, service_.settings)) {
    if (closings_.allows(service_.now.steady))
      log::warning("refusing a client at {}: it lacks the login that is required", connection.peer.address);
    reply_outside_order(connection, header, {}, Error::session_closed_require_auth);
    return {};
  }
  if (is_read(header.op)) return take_read(connection, header, body, room);
  if (is_write(header.op) && is_well_formed(header.op, body)) return take_write(connection, header, header.op, body);
  if (!connection.waiting.empty()) return Wait::replies;
  if (is_about_members(header.op)) return take_about_members(connection, header, body);
  if (header.op == OpCode::set_watches || header.op == OpCode::set_watches2)
    return begin_catch_up(connection, header, body, room);
  if (is_write(header.op)) {
    reply(connection, header, Error::marshalling_error);
  } else {
    take_exclusive(connection, header, body);
  }
  return {};
}

Pipeline::Refusal Pipeline::take_read(Connection& connection, wire::RequestHeader header, std::string_view body,
                                      Room& room) {
  // The position may be from a member that is further along. Only after a sync can we tell.
  if (header.op == OpCode::open_stream && !connection.is_local && starts_ahead(service_, body)) {
    if (!connection.waiting.empty()) return Wait::replies;
    if (const Refusal refusal = take_write(connection, unasked, OpCode::sync, wire::encode(std::string_view("/"))))
      return refusal;
    enqueue(connection, {false, header, static_cast<std::uint32_t>(body.size()), 0, body});
    return {};
  }
  const std::size_t largest_reply = service_.settings.max_reply_bytes;
  if (room.is_short || room.left < largest_reply || !connection.waiting.empty()) {
    const std::size_t expected =
        std::max(estimate_read(service_, connection, header.op, body), connection.largest_write);
    if (room.is_short && expected > limits::small_message_bytes) return Wait::buffers;
    if (!connection.waiting.empty()) {
      // A reply this large is made only when there is room for it, which a later write would not wait for.
      if (expected > limits::pause_bytes) return Wait::replies;
      enqueue(connection, {false, header, static_cast<std::uint32_t>(expected + body.size()), 0, body});
      return {};
    }
    if (expected > std::max(room.left, limits::small_message_bytes) && expected <= largest_reply) {
      room.wanted = expected;
      return Wait::buffers;
    }
  }
  answer_read(service_, connection, header, body);
  note_answer(connection, header);
  ++untimed_reads_;
  is_overtime_ = may_be_slow(header.op) && host_.now().steady - service_.now.steady > limits::turn_time;
  return {};
}

Pipeline::Refusal Pipeline::take_write(Connection& connection, wire::RequestHeader header, OpCode command,
                                       std::string_view body) {
  if (connection.writes_in_flight == 0 && !connection.waiting.empty()) return Wait::replies;
  if (connection.is_local) {
    reply(connection, header, command == OpCode::close_session ? Error::ok : Error::not_read_only);
  } else if (header.op == OpCode::sync && proposers_.empty() && knows_all_writes_of_others(replica_)) {
    reply(connection, header, Error::ok, wire::encode(wire::Reader(body).read<std::string_view>()));
  } else {
    if (!replica_.proposer().has_room()) return Wait::log;
    replica_.proposer().propose(connection.caller, connection.seat, command, body, service_.now,
                                std::exchange(connection.made_at, {}));
    proposers_.push_back(&connection);
    ++connection.writes_in_flight;
    connection.largest_write = std::max(connection.largest_write, body.size());
    enqueue(connection, {true, header, static_cast<std::uint32_t>(write_reply_bytes + body.size())});
  }
  if (command == OpCode::close_session) connection.phase = Phase::finishing;
  return {};
}

void Pipeline::reply_outside_order(Connection& connection, wire::RequestHeader header, Zxid zxid, Error error,
                                   std::string_view body) {
  wire::write_frame(connection.output, wire::ReplyHeader{header.xid, zxid, error}, wire::Raw{body});
  note_answer(connection, header);
  if (error != Error::ok) connection.phase = Phase::finishing;
}

bool Pipeline::is_well_formed(OpCode op, std::string_view body) {
  if (op == OpCode::close_session) return true;
  if (op == OpCode::multi) return wire::decode_multi(op, body, parts_);
  if (op == OpCode::sync) return wire::decode<std::string_view>(body).has_value();
  wire::Reader reader(body);
  wire::read_operation(reader, op);
  return reader.ok();
}

std::uint64_t Pipeline::propose(OpCode op, std::string_view body) {
  replica_.proposer().propose(op, body, service_.now);
  proposers_.push_back(nullptr);
  return applied_ + proposers_.size();
}

Connection* Pipeline::take_proposer() {
  Connection* connection = proposers_.front();
  proposers_.pop_front();
  ++applied_;
  return connection;
}

void Pipeline::complete(Connection& connection, const state::Outcome& outcome, std::string_view body) {
  if (--connection.writes_in_flight == 0) connection.largest_write = 0;
  if (connection.is_closed()) return;
  const std::size_t unsent = connection.output.size();
  if (connection.phase == Phase::attaching) {
    if (const std::string refusal = finish_greeting(connection, outcome, service_); !refusal.empty())
      return close(connection, refusal);
    note_answer(connection, {0, state::command::open_session}, service_.now.steady - connection.opened.steady);
  } else {
    answer_write(connection, dequeue(connection), outcome, body);
    run_waiting_reads(connection);
  }
  service_.outbox.note(connection, connection.output.size() - unsent);
}

void Pipeline::answer_write(Connection& connection, const Waiting& write, const state::Outcome& outcome,
                            std::string_view body) {
  const Instant now = service_.now.steady;
  if (write.header.op == unasked.op) return;
  service_.totals.writes.add(write.age(now));
  if (is_about_members(write.header.op)) {
    // Whoever has the reply may stop the members that left. It must not wait so long that the client gives up.
    if (outcome.error == Error::ok) connection.hold = {now + connection.timeout / 4, true};
    if (!outcome.reason.empty() && closings_.allows(now))
      log::warning("a change of members is refused: {}", outcome.reason);
    if (write.header.op == OpCode::change_members) {
      return reply(connection, write.header, Error::ok, members_changed(outcome.error, outcome.reason), write.age(now));
    }
  }
  if (outcome.error != Error::ok || write.header.op == OpCode::multi) {
    if (const auto refusal = reply_at_bound(service_, connection, write.header.op, outcome.error, body))
      return reply(connection, write.header, refusal->error, refusal->body, write.age(now));
  }
  reply(connection, write.header, outcome.error, body, write.age(now));
}

void Pipeline::hear(Connection& connection) {
  const Instant now = service_.now.steady;
  if (connection.is_local || replica_.session_tracker().touch(connection.caller.session, now))
    connection.confirmed = now;
}

void Pipeline::close(Connection& connection, std::string_view reason) {
  if (connection.is_closed()) return;
  if (!reason.empty()) ++service_.totals.dropped_connections;
  if (!reason.empty() && closings_.allows(service_.now.steady)) {
    log::warning("closing the connection from {} port {}: {}", connection.peer.address, connection.peer.port, reason);
  }
  connection.phase = Phase::closed;
  service_.outbox.note(connection);
}

void Pipeline::close_at(Bound bound, Connection& connection, std::string_view reason) {
  if (connection.is_closed()) return;
  service_.bounds.note(bound, service_.now.steady);
  close(connection, fmt::format("the bound {} is reached: {}", name_of(bound), reason));
}

void Pipeline::enqueue(Connection& connection, const Waiting& request) {
  wire::write(connection.waiting, Waiting{request.is_write, request.header, request.promised_bytes,
                                          connection.input_arrived.time_since_epoch().count(), request.body});
  connection.promised_bytes += request.promised_bytes;
}

/// Its body is valid until the next `enqueue`.
Pipeline::Waiting Pipeline::dequeue(Connection& connection) {
  const auto request = wire::Reader(connection.waiting.view()).read<Waiting>();
  connection.waiting.consume(wire::encoded_size(request));
  connection.promised_bytes -= request.promised_bytes;
  return request;
}

/// Applying never waits for a socket, so reads with a write behind them run whether there is room or not.
void Pipeline::run_waiting_reads(Connection& connection) {
  while (!connection.waiting.empty() && !wire::Reader(connection.waiting.view()).read<bool>()) {
    const bool has_room = connection.output.size() < limits::pause_bytes;
    if (!has_room && connection.writes_in_flight == 0) return;
    if (connection.output.size() > connection.output_due + limits::backlog_bytes) {
      return close_at(Bound::backlog_bytes, connection, "it reads its replies too slowly for the writes that it sends");
    }
    const Waiting read = dequeue(connection);
    answer_read(service_, connection, read.header, read.body);
    note_answer(connection, read.header, read.age(service_.now.steady));
    service_.totals.reads.add(read.age(service_.now.steady));
    if (has_room) connection.output_due = connection.output.size();
  }
}

void Pipeline::reply(Connection& connection, wire::RequestHeader header, Error error, std::string_view body,
                     std::chrono::nanoseconds latency) {
  wire::write_frame(connection.output, wire::ReplyHeader{header.xid, service_.machine.last_zxid(), error},
                    wire::Raw{body});
  note_answer(connection, header, latency);
}

void Pipeline::note_answer(Connection& connection, wire::RequestHeader header, std::chrono::nanoseconds latency) {
  ++connection.frames_sent;
  connection.has_new_reply = true;
  connection.traffic.note_answer(latency);
  traffic_.note_answer(latency);
  connection.last_answer = {header.op, header.xid, service_.machine.last_zxid(), service_.now.unix_ms, latency};
}

}  // namespace rookery::member
