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

/// A catch-up takes about this many times the memory of its setWatches request.
constexpr std::size_t catch_up_growth = 3;

/// The memory that a request will need besides its frame. `input` starts with a part of that frame.
std::size_t extra_bytes_for(std::string_view input, std::size_t frame_bytes) {
  const OpCode op = wire::Reader(input.substr(wire::length_bytes)).read<wire::RequestHeader>().op;
  if (op == OpCode::set_watches || op == OpCode::set_watches2) return catch_up_growth * frame_bytes;
  return frame_bytes > limits::large_value_bytes ? frame_bytes : 0;  // A large write is copied before it is taken.
}

}  // namespace

Wait Pipeline::advance(ClientSession& client, Turn& turn) {
  if (client.word) return continue_word(client);
  const std::size_t unsent = client.output.size();
  if (client.queue.writes_in_flight() == 0) turn.reads_wait = run_last_reads(client, turn);

  std::size_t taken = 0;
  const Wait wait = turn.reads_wait == Wait::turn ? Wait::turn : take_frames(client, turn, taken);
  // Requests are taken only while there is room for their replies, so those replies are no backlog.
  if (client.output.size() > unsent) client.output.reset_backlog();
  if (taken > 0) {
    client.count_requests(taken);
    client.note_sign_of_life();
  }
  return wait;
}

Wait Pipeline::take_frames(ClientSession& client, Turn& turn, std::size_t& taken) {
  const std::size_t pause_bytes = budget_.pause_bytes(client);
  while (client.phase() == Phase::open || client.phase() == Phase::awaiting_handshake) {
    if (client.set_watches.is_running()) {
      turn.last_op = OpCode::set_watches;
      turn.work += heavy_turn_work;
      return service_.is_mid_transaction() ? Wait::transaction : client.set_watches.run(client, service_);
    }
    const std::size_t unsent = client.output.size();
    if (unsent + client.queue.promised_bytes() >= pause_bytes || client.awaits_inquiry || client.awaits_job()) break;

    const wire::Frame frame = wire::peek_frame(client.input.view(), client.max_frame_length());
    if (frame.status == wire::Frame::Status::incomplete) return await_rest_of_frame(client, frame, turn);
    if (frame.status == wire::Frame::Status::too_long) return refuse_long_frame(client, frame);

    if (taken % lookahead == 0) prefetch_for_reads(service_.machine.tree(), client.input.view());
    const MustWait must_wait =
        client.phase() == Phase::open ? take_request(client, frame.body, turn) : take_first_frame(client, frame.body);
    if (must_wait) return *must_wait;
    client.input.consume(frame.size);
    ++taken;
    if (is_over(turn, frame.size + client.output.size() - unsent) && !client.input.view().empty()) return Wait::turn;
  }
  return Wait::replies;
}

/// Adds a request of that many bytes, with its reply, to the turn. The clock is read only now and then.
bool Pipeline::is_over(Turn& turn, std::size_t bytes) {
  constexpr std::size_t bytes_per_unit = 256;
  constexpr std::size_t work_between_clocks = 256;
  turn.work += 1 + bytes / bytes_per_unit;
  if (turn.work - turn.work_at_clock < work_between_clocks) return false;
  turn.work_at_clock = turn.work;
  return host_.now().steady >= turn.ends;
}

Wait Pipeline::await_rest_of_frame(ClientSession& client, const wire::Frame& frame, const Turn& turn) {
  Input& input = client.input;
  const bool is_small = frame.size <= std::max(std::min(input.credit(), budget_.share()), budget_.small_bytes());
  const bool has_header = input.view().size() >= wire::length_bytes + wire::encoded_size(wire::RequestHeader{});
  if (is_small || !has_header || input.is_reserved()) return Wait::input;
  // A client stands in only one line at a time, and its earlier request is already in one.
  if (turn.reads_wait) return Wait::replies;
  const std::size_t extra_bytes = extra_bytes_for(input.view(), frame.size);
  if (!budget_.admit(client, frame.size + extra_bytes)) return Wait::buffers;
  input.reserve(frame.size, extra_bytes);
  return Wait::input;
}

/// A four-letter word comes in place of a handshake. Read as a length, its letters are far too large a number.
Wait Pipeline::refuse_long_frame(ClientSession& client, const wire::Frame& frame) {
  if (client.phase() == Phase::open) {
    client.close_at(Bound::request_bytes,
                    fmt::format("a request of {} bytes is too large", frame.size - wire::length_bytes));
    return Wait::replies;
  }
  client.word = host_.answer_word(client.input.view().substr(0, wire::length_bytes));
  if (!client.word) {
    client.close("it does not speak the ZooKeeper protocol");
    return Wait::replies;
  }
  client.count_requests(1);
  client.finish();
  return continue_word(client);
}

/// A word reports counts and not the contents of nodes, so it need not wait for a transaction that has paused. Health
/// checks rely on that.
Wait Pipeline::continue_word(ClientSession& client) {
  if (client.output.size() >= limits::paced_output_bytes) return Wait::replies;
  std::string text;
  const bool is_whole = client.word->write_slice(text);
  client.output.append_text(text);
  client.output.reset_backlog();
  if (!is_whole) return Wait::turn;
  client.word.reset();
  service_.outbox.note_urgent(client);  // The flush closes the connection, even if this slice was empty.
  return Wait::replies;
}

Pipeline::MustWait Pipeline::take_first_frame(ClientSession& client, std::string_view frame) {
  if (!client.is_sessionless && replica_.is_serving() && !replica_.proposer().has_room()) return Wait::log;
  take_handshake(client, frame, service_, replica_, proposals_, host_);
  return {};
}

Pipeline::MustWait Pipeline::take_request(ClientSession& client, std::string_view frame, Turn& turn) {
  wire::Reader reader(frame);
  const auto header = reader.read<wire::RequestHeader>();
  if (!reader.ok()) {
    client.close("a request has no header");
    return {};
  }
  const std::string_view body = reader.rest();
  turn.last_op = header.op;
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
  if (kind == Kind::read) return take_read(client, header, body, turn);
  if (kind != Kind::write && kind != Kind::command) return take_exclusive(client, kind, header, body, turn);

  const MustWait must_wait = prepare_write(client, header, body, turn);
  if (!must_wait) client.large_write.reset();
  return must_wait;
}

/// Copies a large request in pieces, checks the request, and takes it if it is well formed.
Pipeline::MustWait Pipeline::prepare_write(ClientSession& client, wire::RequestHeader header, std::string_view body,
                                           Turn& turn) {
  if (body.size() > limits::large_value_bytes) {
    if (!client.large_write) client.large_write.emplace(body.size());
    turn.work += heavy_turn_work;
    const bool is_copied = client.large_write->copy_piece(body);
    if (!is_copied) return Wait::turn;
  }
  // Checking a large multi is slow, so it is done only once the client has a share of the log.
  if (body.size() > limits::small_message_bytes && turn.write_bytes <= 0 && !client.is_local() && !turn.reads_wait)
    return Wait::log;

  auto proposal = state::make_proposal(service_.machine, client.caller, header.op, body);
  if (proposal) {
    if (client.large_write && !proposal->czxid_prefix) proposal->copy = &*client.large_write;
    return take_write(client, header, *proposal, turn);
  }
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
                                       Turn& turn) {
  if (header.op == OpCode::watch_predecessor && !reads::index_siblings(service_.machine.tree(), client.caller, body))
    return Wait::turn;
  // A stream may resume from a zxid that it got from a member further ahead. Only a sync shows whether that zxid
  // exists.
  if (header.op == OpCode::open_stream && !client.is_local() && starts_ahead(service_, body)) {
    if (!client.queue.empty()) return Wait::replies;
    const std::string root = wire::encode(std::string_view("/"));
    const MustWait must_wait = take_write(client, internal_sync, {OpCode::sync, root}, turn);
    if (!must_wait) client.queue.push_read(header, body, 0, client.input.arrived());
    return must_wait;
  }

  if (client.queue.empty()) {
    turn.reads_wait = start_read(client, header, body);
    if (turn.reads_wait) return queue_read(client, header, body);
  } else if (header.op != OpCode::ping || !may_overtake(client, body, turn)) {
    return queue_read(client, header, body);
  }
  answer_read(service_, client, header, body);
  client.note_reply(header);
  ++turn.reads;
  if (wire::describe(header.op).may_be_slow) turn.work += 2 * heavy_turn_work;
  return {};
}

/// Queues a read behind the client's earlier requests.
Pipeline::MustWait Pipeline::queue_read(ClientSession& client, wire::RequestHeader header, std::string_view body) {
  std::size_t expected = 0;
  if (client.queue.writes_in_flight() > 0) {
    // This read must run before the client's next write is applied, in one step and with or without room. So it is not
    // queued if it is long, or if there is no room for it now.
    expected = std::max(estimate_read(service_, client, header.op, body), client.queue.largest_write());
    const std::size_t most = wire::describe(header.op).is_sliced ? limits::long_read_bytes : limits::pause_bytes;
    if (expected > most || (!budget_.is_plentiful() && expected > budget_.small_bytes())) return Wait::replies;
  }
  client.queue.push_read(header, body, expected, client.input.arrived());
  return {};
}

/// Decides whether the client's oldest request, a read, can be answered now, and returns nothing if so. For a long read
/// it starts the slices and returns `Wait::replies`. The caller must keep that read at the front of the queue.
Pipeline::MustWait Pipeline::start_read(ClientSession& client, wire::RequestHeader header, std::string_view body) {
  if (service_.is_mid_transaction() && must_await_transaction(service_, header.op, body)) return Wait::transaction;
  // Estimating the reply's size costs a look-up, so it is skipped when the reply can be made whatever its size.
  const bool is_sliced = wire::describe(header.op).is_sliced;
  if (!is_sliced && budget_.is_plentiful()) return {};

  const std::size_t expected = estimate_read(service_, client, header.op, body, &service_.shared_values);
  const std::size_t bytes = std::min(expected, service_.settings.max_reply_bytes);
  const bool is_long = is_sliced && expected > limits::long_read_bytes;
  if (is_long && !may_begin_long_read()) return Wait::long_read;
  if (!budget_.admit(client, bytes)) return Wait::buffers;
  if (!is_long) return {};

  client.long_read = std::make_unique<LongRead>(service_, header, body, bytes);
  long_reader_ = &client;
  long_read_began_ = service_.timer.last();
  return Wait::replies;
}

/// Whether a ping may be answered ahead of the client's earlier requests, because those wait for the member's work for
/// other clients. Stock clients take the reply to a ping at any time. Rookery's client of release 0.2.0 does not, so
/// later releases say in the body of their pings that they do.
bool Pipeline::may_overtake(const ClientSession& client, std::string_view ping, const Turn& turn) const {
  const bool waits_for_others = turn.reads_wait || service_.is_mid_transaction() || has_long_read();
  return waits_for_others && (!client.knows_extensions || wire::Reader(ping).read<bool>());
}

/// Proposes a command for the client, or answers at once if the log is not needed.
Pipeline::MustWait Pipeline::take_write(ClientSession& client, wire::RequestHeader header,
                                        const state::Proposal& proposal, Turn& turn) {
  // The queued reads are waiting for buffers or a transaction. They would have to run before this write is applied,
  // with or without room, so the write waits.
  if (client.queue.writes_in_flight() == 0 && !client.queue.empty()) return Wait::replies;
  if (client.is_local()) {
    client.reply(header, proposal.op == OpCode::close_session ? Error::ok : Error::not_read_only);
  } else if (header.op == OpCode::sync && proposals_.size() == 0 && has_applied_all_writes_of_others(replica_)) {
    client.reply(header, Error::ok, wire::encode(wire::Reader(proposal.body).read<std::string_view>()));
  } else {
    // A client that waits for each small write cannot flood the log, so it does not wait for those that can.
    const bool is_lone = client.queue.empty() && proposal.body.size() <= limits::small_message_bytes;
    if (!replica_.proposer().has_room() || (turn.write_bytes <= 0 && !is_lone)) return Wait::log;
    turn.write_bytes -= static_cast<std::int64_t>(Proposals::weight_of(proposal));
    const replica::Ticket ticket = proposals_.propose_write(client, proposal);
    client.queue.push_write(header, ticket, proposal.body.size(), client.input.arrived());
  }
  if (proposal.op == OpCode::close_session) client.finish();
  return {};
}

/// Takes one of the rare requests that run only once all earlier requests of the client have been answered.
Pipeline::MustWait Pipeline::take_exclusive(ClientSession& client, Kind kind, wire::RequestHeader header,
                                            std::string_view body, Turn& turn) {
  if (!client.queue.empty()) return Wait::replies;
  switch (kind) {
    case Kind::ensemble:
      return take_ensemble_request(client, header, body, turn);
    case Kind::control:
      return take_control(client, header, body);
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
                                                   std::string_view body, Turn& turn) {
  const EnsembleDecision decision = decide_ensemble_request({service_, replica_, host_.network()}, header.op, body);
  if (decision.error != Error::ok) return refuse(client, header, body, decision.error);
  if (decision.proposes_reconfig) return take_write(client, header, {OpCode::reconfig, decision.body}, turn);
  client.reply(header, Error::ok, decision.body);
  return {};
}

/// These handlers decode the body themselves, because ZooKeeper answers a malformed one differently for each request.
Pipeline::MustWait Pipeline::take_control(ClientSession& client, wire::RequestHeader header, std::string_view body) {
  switch (header.op) {
#define ROOKERY_CONTROL(name, opcode, privilege, Body, handler, ...) \
  case OpCode::name:                                                 \
    return this->handler(client, header, Body{body});
#include "wire/operations.def"
    default:
      wire::wrong_kind(header.op);
  }
}

Pipeline::MustWait Pipeline::take_auth(ClientSession& client, wire::RequestHeader header, wire::Raw body) {
  answer_auth(client, header, body.bytes, service_);
  return {};
}

Pipeline::MustWait Pipeline::take_sasl(ClientSession& client, wire::RequestHeader header, wire::Raw body) {
  const bool is_answered = answer_sasl(client, header, body.bytes, service_, host_);
  return is_answered ? MustWait() : Wait::replies;
}

Pipeline::MustWait Pipeline::take_set_watches(ClientSession& client, wire::RequestHeader header, wire::Raw body) {
  if (service_.is_mid_transaction()) return Wait::transaction;
  client.set_watches.begin(client, header, body.bytes, service_, catch_up_permits_);
  return {};
}

Pipeline::MustWait Pipeline::take_read_checkpoint(ClientSession& client, wire::RequestHeader header, wire::Raw body) {
  const bool is_answered =
      answer_read_checkpoint(client, header, body.bytes, replica_.driver().applied().index, service_, host_);
  return is_answered ? MustWait() : Wait::replies;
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
  service_.outbox.note_urgent(client, body.size());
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
    run_reads_before_write(client);
    // Whatever has to wait is taken up again once the reply to the write has been sent.
    Turn turn{.ends = service_.now.steady};
    if (client.queue.writes_in_flight() == 0) run_last_reads(client, turn);
  }
  service_.outbox.note_urgent(client, client.output.size() - unsent);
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
/// replies.
void Pipeline::run_reads_before_write(ClientSession& client) {
  while (client.queue.writes_in_flight() > 0 && client.queue.starts_with_read()) {
    if (client.output.backlog() > limits::backlog_bytes + client.event_bytes)
      return client.close_at(Bound::backlog_bytes, "it reads its replies too slowly for the writes that it sends");
    const bool has_room = client.output.size() < limits::pause_bytes;
    answer_queued_read(client, /*is_short_of_room=*/!has_room);
    if (has_room) client.output.reset_backlog();
  }
}

/// Runs the queued reads of a client that has no write in flight, until one of them must wait.
Pipeline::MustWait Pipeline::run_last_reads(ClientSession& client, Turn& turn) {
  while (!client.queue.empty()) {
    const std::size_t unsent = client.output.size();
    if (client.long_read || unsent >= budget_.pause_bytes(client)) return Wait::replies;
    const RequestQueue::Request read = client.queue.front();
    turn.last_op = read.header.op;
    if (const MustWait must_wait = start_read(client, read.header, read.body)) return must_wait;
    answer_queued_read(client, /*is_short_of_room=*/false);
    client.output.reset_backlog();
    if (wire::describe(read.header.op).may_be_slow) turn.work += 2 * heavy_turn_work;
    if (is_over(turn, client.output.size() - unsent) && !client.queue.empty()) return Wait::turn;
  }
  return {};
}

void Pipeline::answer_queued_read(ClientSession& client, bool is_short_of_room) {
  const RequestQueue::Request read = client.queue.pop_read();
  const std::chrono::nanoseconds latency = read.age(service_.now.steady);
  answer_read(service_, client, read.header, read.body, is_short_of_room);
  client.note_reply(read.header, latency);
  service_.totals.reads.add(latency);
}

bool Pipeline::may_begin_long_read() const {
  return !has_long_read() && !service_.is_mid_transaction() &&
         (!has_commands_ || service_.now.steady >= next_long_read_);
}

void Pipeline::continue_long_read() {
  if (!has_long_read()) return;
  ClientSession& client = *long_reader_;
  const RequestQueue::Request read = client.queue.front();
  const auto describe = [&] {
    return describe_request(read.header.op, wire::path_of(read.header.op, read.body), client.caller.session,
                            client.peer.address);
  };
  const Instant end = service_.timer.last() + 2 * slice_time;
  constexpr int most_slices = 16;
  bool is_done = false;
  for (int slices = 0; !is_done && slices < most_slices && service_.timer.last() < end; ++slices) {
    is_done = client.long_read->resume(service_, client);
    service_.timer.lap(describe);
  }
  if (!is_done) return;

  client.queue.pop_read();
  client.output.reset_backlog();
  client.note_reply(read.header, read.age(service_.now.steady));
  service_.totals.reads.add(read.age(service_.now.steady));
  service_.outbox.note_urgent(client);
  client.long_read.reset();
  forget(client);
}

void Pipeline::forget(const ClientSession& client) {
  if (long_reader_ != &client) return;
  long_reader_ = nullptr;
  const Instant now = service_.timer.last();
  next_long_read_ = now + (now - long_read_began_);
}

}  // namespace rookery::member
