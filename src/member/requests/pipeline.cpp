#include "member/requests/pipeline.hpp"

#include "member/inspect/inspector.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/bound_replies.hpp"
#include "member/requests/ensemble_requests.hpp"
#include "member/requests/handshake.hpp"
#include "member/requests/lookahead.hpp"
#include "member/requests/reads.hpp"

namespace rookery::member {
namespace {

using Phase = ClientSession::Phase;
using wire::OpCode;

/// The header of a sync that the member adds by itself. Such a sync gets no reply.
constexpr wire::RequestHeader internal_sync{0, OpCode::error};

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
  client.output.append_text(*answer);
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
  if (is_read(header.op)) return take_read(client, header, body, room);
  if (is_write(header.op) && is_well_formed(header.op, body)) return take_write(client, header, header.op, body);
  if (!client.queue.empty()) return Wait::replies;
  return take_exclusive(client, header, body, room);
}

Pipeline::MustWait Pipeline::take_read(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                       Room& room) {
  // A stream may resume from a zxid that it got from a member further ahead. Only a sync shows whether that zxid
  // exists.
  if (header.op == OpCode::open_stream && !client.is_local() && starts_ahead(service_, body)) {
    if (!client.queue.empty()) return Wait::replies;
    const MustWait must_wait = take_write(client, internal_sync, OpCode::sync, wire::encode(std::string_view("/")));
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
  is_turn_over_ = may_be_slow(header.op) && host_.now().steady - service_.now.steady > limits::turn_time;
  return {};
}

/// Proposes `command` for the client, or answers at once if the log is not needed.
Pipeline::MustWait Pipeline::take_write(ClientSession& client, wire::RequestHeader header, OpCode command,
                                        std::string_view body) {
  // Queued reads with no write ahead of them are waiting for room. A write behind them would force them to run.
  if (client.queue.writes_in_flight() == 0 && !client.queue.empty()) return Wait::replies;
  if (client.is_local()) {
    client.reply(header, command == OpCode::close_session ? Error::ok : Error::not_read_only);
  } else if (header.op == OpCode::sync && proposals_.size() == 0 && has_applied_all_writes_of_others(replica_)) {
    client.reply(header, Error::ok, wire::encode(wire::Reader(body).read<std::string_view>()));
  } else {
    if (!replica_.proposer().has_room()) return Wait::log;
    const replica::Ticket ticket = proposals_.propose_write(client, command, body);
    client.queue.push_write(header, ticket, body.size(), client.input.arrived());
  }
  if (command == OpCode::close_session) client.finish();
  return {};
}

/// Takes one of the rare requests that run only once all earlier requests of the client have been answered.
Pipeline::MustWait Pipeline::take_exclusive(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                            const Room& room) {
  ROOKERY_CHECK(client.queue.empty());
  if (is_about_members(header.op)) return take_about_members(client, header, body);
  if (header.op == OpCode::set_watches || header.op == OpCode::set_watches2) {
    // A catch-up takes several times the memory of its request, and thousands arrive together after a restart.
    if (room.is_short && body.size() > limits::small_message_bytes) return Wait::buffers;
    client.set_watches.begin(client, header, body, service_, catch_up_permits_);
  } else if (is_write(header.op)) {
    client.reply(header, Error::marshalling_error);
  } else if (header.op == OpCode::auth) {
    answer_auth(client, header, body, service_);
  } else if (header.op == OpCode::sasl) {
    answer_sasl(client, header, body, service_, host_);
  } else if (is_inquiry(header.op)) {
    defer(client, header, body);
  } else if (header.op == OpCode::read_checkpoint) {
    answer_read_checkpoint(client, header, body, replica_.driver().applied().index, service_, host_);
  } else {
    client.reply_with_zxid(header, Zxid{-1}, Error::unimplemented);
  }
  return {};
}

Pipeline::MustWait Pipeline::take_about_members(ClientSession& client, wire::RequestHeader header,
                                                std::string_view body) {
  const Verdict verdict = consider(header.op, body, client.caller, service_, replica_, host_.network());
  if (verdict.is_command) return take_write(client, header, OpCode::reconfig, verdict.body);
  if (service_.settings.audit && verdict.error != Error::ok) audit(&client, "reconfig", verdict.error);
  client.reply(header, verdict.error, verdict.body);
  return {};
}

void Pipeline::defer(ClientSession& client, wire::RequestHeader header, std::string_view body) {
  if (!is_super_user(client.caller)) {
    if (service_.settings.audit && header.op == OpCode::expire_session) audit_expiry(client, {}, Error::no_auth);
    return client.reply(header, Error::no_auth);
  }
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

bool Pipeline::is_well_formed(OpCode op, std::string_view body) {
  if (op == OpCode::close_session) return true;
  if (op == OpCode::multi) return wire::decode_multi(op, body, parts_);
  if (op == OpCode::sync) return wire::decode<std::string_view>(body).has_value();
  wire::Reader reader(body);
  wire::read_operation(reader, op);
  return reader.ok();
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
  if (is_about_members(write.header.op)) {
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
