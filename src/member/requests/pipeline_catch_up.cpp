// setWatches, whose reply can be a long time coming, and the heartbeats that keep its client waiting.

#include "member/requests/bound_replies.hpp"
#include "member/requests/pipeline.hpp"

namespace rookery::member {
namespace {

using Wait = Connection::Wait;

/// Clients give up after two thirds of their timeout.
Millis heartbeat_interval(const Connection& connection) { return connection.timeout / 4; }

/// A catch-up must not move the client's last zxid on. Java and Go split their watches over several requests. If the
/// connection broke after the first reply, they would return with its zxid, and the other watches would lose events.
Zxid zxid_to_show(const Connection& connection, const Service& service) {
  return std::min(connection.catch_up->since(), service.machine.last_zxid());
}

}  // namespace

Pipeline::Refusal Pipeline::begin_catch_up(Connection& connection, wire::RequestHeader header, std::string_view body,
                                           const Room& room) {
  // A catch-up takes several times the memory of its request. After a restart, thousands arrive together.
  if (room.is_short && body.size() > limits::small_message_bytes) return Wait::buffers;
  connection.catch_up =
      watch::CatchUp::make(header.op, body, connection, service_.machine.tree(), service_.history, catch_up_permits_);
  if (!connection.catch_up) {
    reply(connection, header, Error::marshalling_error);
    return {};
  }
  connection.catch_up_xid = header.xid;

  const Instant now = service_.now.steady;
  if (!connection.first_catch_up_began || !connection.catch_up->wants_timed_heartbeats())
    connection.heartbeat_due = now + heartbeat_interval(connection);
  if (!connection.first_catch_up_began) connection.first_catch_up_began = now;
  return {};
}

Pipeline::Refusal Pipeline::catch_up(Connection& connection) {
  watch::CatchUp& catch_up = *connection.catch_up;
  if (catch_up.waits_for_socket()) return Wait::replies;
  hear(connection);  // Its pings are behind this request, so it is not the client that is silent.
  keep_alive(connection);

  const std::size_t unsent = connection.output.size();
  const auto progress = catch_up.run(service_.watches);
  if (connection.output.size() > unsent) {
    // Stock clients count events as contact. So these need the session confirmed, as replies do, and spare a heartbeat.
    connection.has_new_reply = true;
    if (!catch_up.wants_timed_heartbeats())
      connection.heartbeat_due = service_.now.steady + heartbeat_interval(connection);
  }
  if (progress == watch::CatchUp::Progress::unfinished) return Wait::turn;

  const Zxid zxid = zxid_to_show(connection, service_);
  connection.catch_up.reset();
  if (progress == watch::CatchUp::Progress::finished) {
    reply_outside_order(connection, {connection.catch_up_xid, wire::OpCode::set_watches}, zxid, Error::ok);
    return Wait::turn;
  }
  // Clients ignore an error here, and would go on without their watches.
  close_at(bound_of(service_.allowance.refusal()).value_or(Bound::watch_bytes), connection, "its watches do not fit");
  return {};
}

/// A heartbeat is the reply to a ping that we have not read, and that a client busy with other requests has not even
/// sent. The Java, C and Go clients take it at any time and ignore its zxid. Like any reply, it leaves only if the
/// leader has recently confirmed the session.
void Pipeline::keep_alive(Connection& connection) {
  // Rookery's own client of release 0.2.0 hangs up on a reply that it did not ask for.
  if (connection.knows_extensions && !connection.catch_up->wants_timed_heartbeats()) return;
  const Instant now = service_.now.steady;
  if (now < connection.heartbeat_due || connection.output.size() >= limits::paced_output_bytes) return;
  connection.heartbeat_due = now + heartbeat_interval(connection);

  const wire::ReplyHeader header{wire::xid::ping, zxid_to_show(connection, service_)};
  if (connection.catch_up->wants_timed_heartbeats()) {
    const std::int64_t elapsed_ms = (now - *connection.first_catch_up_began) / Millis(1);
    wire::write_frame(connection.output, header, elapsed_ms);
  } else {
    wire::write_frame(connection.output, header);
  }
  ++connection.frames_sent;
  connection.has_new_reply = true;
  service_.outbox.note(connection);
}

}  // namespace rookery::member
