#include "member/requests/set_watches.hpp"

#include "member/requests/bound_replies.hpp"
#include "member/requests/client_session.hpp"

namespace rookery::member {
namespace {

/// This is well below the two thirds of its timeout after which a client gives up.
Millis heartbeat_interval(const ClientSession& client) { return client.timeout() / 4; }

}  // namespace

void SetWatches::begin(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service,
                       watch::CatchUp::Permits& permits) {
  ROOKERY_CHECK(!is_running());
  catch_up_ = watch::CatchUp::make(header.op, body, client, service.machine.tree(), service.history, permits);
  if (!catch_up_) return client.reply(header, Error::marshalling_error);
  xid_ = header.xid;

  // For a client that asks for timed heartbeats, one series of them runs through all of its setWatches requests.
  const Instant now = service.now.steady;
  if (!first_began_ || !catch_up_->wants_timed_heartbeats()) heartbeat_due_ = now + heartbeat_interval(client);
  if (!first_began_) first_began_ = now;
}

Wait SetWatches::run(ClientSession& client, Service& service) {
  using Progress = watch::CatchUp::Progress;
  if (catch_up_->waits_for_socket()) return Wait::replies;
  // The client's pings are queued behind this request, so the silence is not the client's.
  client.note_sign_of_life();
  send_heartbeat_if_due(client, service);

  const std::size_t unsent = client.output.size();
  const Progress progress = catch_up_->run(service.watches);
  if (client.output.size() > unsent) {
    // Stock clients count events as contact. So these events need a confirmed session, and replace a heartbeat.
    client.require_confirmation();
    if (!catch_up_->wants_timed_heartbeats()) heartbeat_due_ = service.now.steady + heartbeat_interval(client);
  }
  if (progress == Progress::unfinished) return Wait::turn;
  if (progress == Progress::awaits_disk) return Wait::job;

  const Zxid zxid = zxid_to_show(service);
  catch_up_.reset();
  if (progress == Progress::finished) {
    client.reply_with_zxid({xid_, wire::OpCode::set_watches}, zxid, Error::ok);
    return Wait::turn;
  }
  // Clients ignore an error in this reply, and would go on without their watches. So the connection has to close.
  client.close_at(bound_of(service.allowance.refusal()).value_or(Bound::watch_bytes), "its watches do not fit");
  return Wait::replies;
}

/// A heartbeat is a reply to a ping that the member has not read, and that a busy client may not even have sent. The
/// Java, C and Go clients accept such a reply at any time, and ignore its zxid.
void SetWatches::send_heartbeat_if_due(ClientSession& client, Service& service) {
  // Rookery's own client of release 0.2.0 hangs up on a reply that it did not ask for.
  if (client.knows_extensions && !catch_up_->wants_timed_heartbeats()) return;
  const Instant now = service.now.steady;
  if (now < heartbeat_due_ || client.output.size() >= limits::paced_output_bytes) return;
  heartbeat_due_ = now + heartbeat_interval(client);

  const wire::ReplyHeader header{wire::xid::ping, zxid_to_show(service)};
  if (catch_up_->wants_timed_heartbeats()) {
    const std::int64_t elapsed_ms = (now - *first_began_) / Millis(1);
    client.output.write_frame(header, elapsed_ms);
  } else {
    client.output.write_frame(header);
  }
  client.require_confirmation();
  service.outbox.note(client);
}

/// The reply must not advance the last zxid that the client has seen. The Java and Go clients split their watches over
/// several requests. If the connection broke after the first reply, they would return with the zxid of that reply, and
/// the watches of the other requests would miss events.
Zxid SetWatches::zxid_to_show(const Service& service) const {
  return std::min(catch_up_->since(), service.machine.last_zxid());
}

}  // namespace rookery::member
