#include "member/requests/pipeline.hpp"

#include "member/requests/audit.hpp"
#include "member/requests/bound_replies.hpp"
#include "member/requests/ensemble_requests.hpp"
#include "member/requests/extensions.hpp"
#include "member/requests/handshake.hpp"
#include "member/requests/lookahead.hpp"
#include "member/requests/reads.hpp"

namespace rookery::member {
namespace {

using Phase = ClientSession::Phase;
using wire::Kind;
using wire::OpCode;

/// The header of a sync that the member adds by itself. Such a sync gets no reply.
constexpr wire::RequestHeader internal_sync{0, OpCode::error};

/// Whether this is the only member, and has applied every write that a former member could have acknowledged. Those
/// writes all lie before the last change of the membership.
bool has_applied_all_writes_of_others(const replica::Replica& replica) {
  const replica::Log& log = replica.driver().log();
  return replica.is_alone() && replica.is_serving() &&
         log.membership_at(log.last()).first <= replica.driver().applied().index;
}

}  // namespace

Wait Pipeline::advance(ClientSession& client, Room& room) {
  if (client.queue.writes_in_flight() == 0) run_queued_reads(client);

  const std::size_t unsent = client.output.size();
  std::size_t taken = 0;
  const Wait wait = take_frames(client, room, taken);
  // Requests are taken only while there is room for their replies, so those replies are no backlog.
  if (client.output.size() > unsent) client.output.reset_backlog();

  if (untimed_reads_ > 0) {
    service_.totals.reads.add(host_.now().steady - client.input.arrived(), untimed_reads_);
    untimed_reads_ = 0;
  }
  if (taken > 0) {
    client.count_requests(taken);
    client.note_sign_of_life();
  }
  return wait;
}

Wait Pipeline::take_frames(ClientSession& client, Room& room, std::size_t& taken) {
  const std::size_t pause_bytes = room.is_short ? limits::small_message_bytes : limits::pause_bytes;
  while (client.phase() == Phase::open || client.phase() == Phase::awaiting_handshake) {
    if (client.set_watches.is_running()) return client.set_watches.run(client, service_);
    if (client.output.size() + client.queue.promised_bytes() >= pause_bytes || client.awaits_inquiry) break;

    const wire::Frame frame = wire::peek_frame(client.input.view(), client.max_frame_length());
    if (frame.status == wire::Frame::Status::incomplete) return await_rest_of_frame(client, frame, room);
    if (frame.status == wire::Frame::Status::too_long) {
      refuse_long_frame(client, frame);
      break;
    }

    if (taken % lookahead == 0) prefetch_for_reads(service_.machine.tree(), client.input.view());
    const MustWait must_wait =
        client.phase() == Phase::open ? take_request(client, frame.body, room) : take_first_frame(client, frame.body);
    if (must_wait) return *must_wait;
    client.input.consume(frame.size);
    ++taken;
    if (is_turn_over_) {
      is_turn_over_ = false;
      return Wait::turn;
    }
  }
  return Wait::replies;
}

/// A large frame gets all its room at once or none, so that half-read frames cannot fill the buffers and block each
/// other.
Wait Pipeline::await_rest_of_frame(ClientSession& client, const wire::Frame& frame, const Room& room) {
  if (frame.size <= limits::small_message_bytes || client.input.has_room_for(frame.size)) return Wait::input;
  if (room.is_short) return Wait::buffers;
  client.input.make_room_for(frame.size);
  return Wait::input;
}

/// A four-letter word comes in place of a handshake. Read as a length, its letters are far too large a number.
void Pipeline::refuse_long_frame(ClientSession& client, const wire::Frame& frame) {
  if (client.phase() == Phase::open) {
    return client.close_at(Bound::request_bytes,
                           fmt::format("a request of {} bytes is too large", frame.size - wire::length_bytes));
  }
  const auto answer = host_.answer_word(client.input.view().substr(0, wire::length_bytes));
  if (!answer) return client.close("it does not speak the ZooKeeper protocol");
  std::string text;
  for (bool is_whole = false; !is_whole;) is_whole = answer->write_slice(text);
  client.output.append_text(text);
  client.count_requests(1);
  client.finish();
}

Pipeline::MustWait Pipeline::take_first_frame(ClientSession& client, std::string_view frame) {
  if (!client.is_sessionless && replica_.is_serving() && !replica_.proposer().has_room()) return Wait::log;
  take_handshake(client, frame, service_, replica_, proposals_, host_);
  return {};
}

Pipeline::MustWait Pipeline::take_request(ClientSession& client, std::string_view frame, Room& room) {
  wire::Reader reader(frame);
  const auto header = reader.read<wire::RequestHeader>();
  if (!reader.ok()) {
    client.close("a request has no header");
    return {};
  }
  const std::string_view body = reader.rest();
  const bool needs_login =
      !service_.settings.required_schemes.empty() && header.op != OpCode::auth && header.op != OpCode::sasl;
  if (needs_login && !has_required_login(client, service_.settings)) {
    if (service_.client_warnings.allows(service_.now.steady))
      log::warning("refusing a client at {}: it lacks the login that is required", client.peer.address);
    client.reply_with_zxid(header, {}, Error::session_closed_require_auth);
    return {};
  }

  const wire::Operation& operation = wire::describe(header.op);
  if (operation.privilege == wire::Privilege::super_user && !is_super_user(client.caller))
    return refuse(client, header, body, Error::no_auth);
  // ZooKeeper treats a part of a multi that is sent alone as an unknown request.
  const Kind kind = operation.use == wire::Use::only_in_multi ? Kind::unknown : operation.kind;
  if (kind == Kind::read) return take_read(client, header, body, room);
  if (kind != Kind::write && kind != Kind::command) return take_exclusive(client, kind, header, body, room);

  auto proposal = state::make_proposal(service_.machine, client.caller, header.op, body);
  if (proposal) return take_write(client, header, *proposal);
  if (!client.queue.empty()) return Wait::replies;
  client.reply(header, proposal.error());
  return {};
}

/// Answers with `error` once the client's earlier requests have been answered, and writes that to the audit log.
Pipeline::MustWait Pipeline::refuse(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                    Error error) {
  if (!client.queue.empty()) return Wait::replies;
  if (service_.settings.audit) audit_refusal(client, header.op, body, error);
  client.reply(header, error);
  return {};
}

Pipeline::MustWait Pipeline::take_read(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                       Room& room) {
  if (header.op == OpCode::watch_predecessor && !reads::index_siblings(service_.machine.tree(), client.caller, body))
    return Wait::turn;
  // A stream may resume from a zxid that it got from a member further ahead. Only a sync shows whether that zxid
  // exists.
  if (header.op == OpCode::open_stream && !client.is_local() && starts_ahead(service_, body)) {
    if (!client.queue.empty()) return Wait::replies;
    const std::string root = wire::encode(std::string_view("/"));
    const MustWait must_wait = take_write(client, internal_sync, {OpCode::sync, root});
    if (!must_wait) client.queue.push_read(header, body, 0, client.input.arrived());
    return must_wait;
  }

  // Estimating the reply's size costs a look-up, so it is skipped when any reply could be made right now.
  const std::size_t largest_reply = service_.settings.max_reply_bytes;
  if (room.is_short || room.left < largest_reply || !client.queue.empty()) {
    const std::size_t expected =
        std::max(estimate_read(service_, client, header.op, body), client.queue.largest_write());
    if (room.is_short && expected > limits::small_message_bytes) return Wait::buffers;
    if (!client.queue.empty()) {
      // A queued read must run before the next write is applied, with or without room. So a large one is not queued.
      if (expected > limits::pause_bytes) return Wait::replies;
      client.queue.push_read(header, body, expected, client.input.arrived());
      return {};
    }
    if (expected > std::max(room.left, limits::small_message_bytes) && expected <= largest_reply) {
      room.wanted = expected;
      return Wait::buffers;
    }
  }
  answer_read(service_, client, header, body);
  client.note_reply(header);
  ++untimed_reads_;
  is_turn_over_ = wire::describe(header.op).may_be_slow && host_.now().steady - service_.now.steady > limits::turn_time;
  return {};
}

/// Proposes a command for the client, or answers at once if the log is not needed.
Pipeline::MustWait Pipeline::take_write(ClientSession& client, wire::RequestHeader header,
                                        const state::Proposal& proposal) {
  // Queued reads with no write ahead of them are waiting for room. A write behind them would force them to run.
  if (client.queue.writes_in_flight() == 0 && !client.queue.empty()) return Wait::replies;
  if (client.is_local()) {
    client.reply(header, proposal.op == OpCode::close_session ? Error::ok : Error::not_read_only);
  } else if (header.op == OpCode::sync && proposals_.size() == 0 && has_applied_all_writes_of_others(replica_)) {
    client.reply(header, Error::ok, wire::encode(wire::Reader(proposal.body).read<std::string_view>()));
  } else {
    if (!replica_.proposer().has_room()) return Wait::log;
    const replica::Ticket ticket = proposals_.propose_write(client, proposal);
    client.queue.push_write(header, ticket, proposal.body.size(), client.input.arrived());
  }
  if (proposal.op == OpCode::close_session) client.finish();
  return {};
}

/// Takes one of the rare requests that run only once all earlier requests of the client have been answered.
Pipeline::MustWait Pipeline::take_exclusive(ClientSession& client, Kind kind, wire::RequestHeader header,
                                            std::string_view body, const Room& room) {
  if (!client.queue.empty()) return Wait::replies;
  switch (kind) {
    case Kind::ensemble:
      return take_ensemble_request(client, header, body);
    case Kind::control:
      return take_control(client, header, body, room);
    case Kind::inquiry:
      defer(client, header, body);
      return {};
    case Kind::unknown:
      client.reply_with_zxid(header, Zxid{-1}, Error::unimplemented);
      return {};
    case Kind::read:
    case Kind::write:
    case Kind::command:
      break;
  }
  wire::wrong_kind(header.op);
}

Pipeline::MustWait Pipeline::take_ensemble_request(ClientSession& client, wire::RequestHeader header,
                                                   std::string_view body) {
  const EnsembleDecision decision = decide_ensemble_request({service_, replica_, host_.network()}, header.op, body);
  if (decision.error != Error::ok) return refuse(client, header, body, decision.error);
  if (decision.proposes_reconfig) return take_write(client, header, {OpCode::reconfig, decision.body});
  client.reply(header, Error::ok, decision.body);
  return {};
}

/// These handlers decode the body themselves, because ZooKeeper answers a malformed one differently for each request.
Pipeline::MustWait Pipeline::take_control(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                          const Room& room) {
  switch (header.op) {
#define ROOKERY_CONTROL(name, opcode, privilege, Body, handler, ...) \
  case OpCode::name:                                                 \
    return this->handler(client, header, Body{body}, room);
#include "wire/operations.def"
    default:
      wire::wrong_kind(header.op);
  }
}

Pipeline::MustWait Pipeline::take_auth(ClientSession& client, wire::RequestHeader header, wire::Raw body,
                                       const Room& /*room*/) {
  answer_auth(client, header, body.bytes, service_);
  return {};
}

Pipeline::MustWait Pipeline::take_sasl(ClientSession& client, wire::RequestHeader header, wire::Raw body,
                                       const Room& /*room*/) {
  answer_sasl(client, header, body.bytes, service_, host_);
  return {};
}

Pipeline::MustWait Pipeline::take_set_watches(ClientSession& client, wire::RequestHeader header, wire::Raw body,
                                              const Room& room) {
  // A catch-up takes several times the memory of its request, and thousands arrive together after a restart.
  if (room.is_short && body.bytes.size() > limits::small_message_bytes) return Wait::buffers;
  client.set_watches.begin(client, header, body.bytes, service_, catch_up_permits_);
  return {};
}

Pipeline::MustWait Pipeline::take_read_checkpoint(ClientSession& client, wire::RequestHeader header, wire::Raw body,
                                                  const Room& /*room*/) {
  answer_read_checkpoint(client, header, body.bytes, replica_.driver().applied().index, service_, host_);
  return {};
}

void Pipeline::defer(ClientSession& client, wire::RequestHeader header, std::string_view body) {
  client.awaits_inquiry = true;
  deferred_.push_back({client.serial, header, std::string(body)});
}

Pipeline::Deferred Pipeline::take_deferred() {
  Deferred request = std::move(deferred_.front());
  deferred_.pop_front();
  return request;
}

void Pipeline::answer_deferred(ClientSession& client, wire::RequestHeader header, Error error, std::string_view body) {
  ROOKERY_CHECK(client.awaits_inquiry);
  client.awaits_inquiry = false;
  client.reply(header, error, body, service_.now.steady - client.input.arrived());
  service_.outbox.note(client, body.size());
}

void Pipeline::complete(ClientSession& client, replica::Ticket ticket, const state::Outcome& outcome,
                        std::string_view body) {
  if (client.is_closed()) return client.queue.end_write();
  const std::size_t unsent = client.output.size();
  const RequestQueue::Request write = client.queue.pop_write(ticket);
  if (client.phase() == Phase::attaching) {
    finish_handshake(client, outcome, service_);
  } else {
    answer_write(client, write, outcome, body);
    run_queued_reads(client);
  }
  service_.outbox.note(client, client.output.size() - unsent);
}

void Pipeline::answer_write(ClientSession& client, const RequestQueue::Request& write, const state::Outcome& outcome,
                            std::string_view body) {
  if (write.header.op == internal_sync.op) return;
  const Instant now = service_.now.steady;
  const std::chrono::nanoseconds latency = write.age(now);
  service_.totals.writes.add(latency);
  if (wire::describe(write.header.op).kind == Kind::ensemble) {
    // An operator who has this reply may stop the members that have left, so the reply waits until they have lost
    // their votes. It waits for at most a quarter of the timeout, so that the client does not give up.
    if (outcome.error == Error::ok)
      client.delay_output(now + client.timeout() / 4, ClientSession::Delay::unless_membership_settles);
    if (!outcome.reason.empty() && service_.client_warnings.allows(now))
      log::warning("a change of members is refused: {}", outcome.reason);
    if (write.header.op == OpCode::change_members)
      return client.reply(write.header, Error::ok, members_changed(outcome.error, outcome.reason), latency);
  }
  if (outcome.error != Error::ok || write.header.op == OpCode::multi) {
    if (const auto at_bound = reply_at_bound(service_, client, write.header.op, outcome.error, body))
      return client.reply(write.header, at_bound->error, at_bound->body, latency);
  }
  client.reply(write.header, outcome.error, body, latency);
}

/// Applying the log never waits for a socket. So reads that have a write behind them run even without room for their
/// replies, and only reads at the end of the queue can wait.
void Pipeline::run_queued_reads(ClientSession& client) {
  while (client.queue.starts_with_read()) {
    const bool has_room = client.output.size() < limits::pause_bytes;
    if (!has_room && client.queue.writes_in_flight() == 0) return;
    if (client.output.backlog() > limits::backlog_bytes)
      return client.close_at(Bound::backlog_bytes, "it reads its replies too slowly for the writes that it sends");
    const RequestQueue::Request read = client.queue.pop_read();
    const std::chrono::nanoseconds latency = read.age(service_.now.steady);
    answer_read(service_, client, read.header, read.body);
    client.note_reply(read.header, latency);
    service_.totals.reads.add(latency);
    if (has_room) client.output.reset_backlog();
  }
}

}  // namespace rookery::member
