// What a session does with the bytes that arrive.

#include <algorithm>

#include "base/log.hpp"
#include "client/extensions.hpp"
#include "client/session.hpp"
#include "rookery/path.hpp"
#include "security/sasl.hpp"
#include "wire/stream.hpp"

namespace rookery::client {
namespace {

constexpr std::size_t reply_header_bytes = 16;
constexpr std::size_t max_handshake_bytes = 1024;
/// Events and batches cannot be skipped, so `max_reply_bytes` is not for them. No server makes one this large.
constexpr std::size_t max_unasked_bytes = 1 << 30;
/// Watches are restored in pieces, as stock clients do it, so that no one request keeps the server busy.
constexpr std::size_t max_restoring_bytes = 128 << 10;

}  // namespace

void Session::receive(Buffer& input, Instant now) {
  // After a freeze the clock comes first: these bytes may be old.
  tick(now);
  while (phase_ == Phase::handshake || has_connection()) {
    const std::size_t skipped = std::min(to_skip_, input.size());
    input.consume(skipped);
    to_skip_ -= skipped;
    if (to_skip_ > 0) return;
    to_skip_ = receive_frame(input.view(), now);
    if (to_skip_ == 0) return;
  }
  to_skip_ = 0;
}

/// Returns the size of the frame that it has dealt with, which need not have arrived whole; 0 if it needs more.
std::size_t Session::receive_frame(std::string_view bytes, Instant now) {
  using Arrived = wire::Frame::Status;
  const bool is_handshake = phase_ == Phase::handshake;
  const wire::Frame frame = wire::peek_frame(bytes, is_handshake ? max_handshake_bytes : SIZE_MAX);
  if (frame.size == 0) return 0;
  if (frame.status == Arrived::too_long || frame.size < wire::length_bytes + reply_header_bytes) {
    disconnect("it does not speak ZooKeeper's protocol", now);
    return 0;
  }
  if (is_handshake) {
    if (frame.status != Arrived::whole) return 0;
    on_handshake(wire::Reader(frame.body), now);
    return frame.size;
  }

  const auto header = wire::decode<wire::ReplyHeader>(bytes.substr(wire::length_bytes));
  if (!header) return 0;
  const bool is_unasked = header->xid == wire::xid::event || header->xid == wire::xid::stream;
  if (frame.size - wire::length_bytes > (is_unasked ? max_unasked_bytes : options_.max_reply_bytes)) {
    on_reply(*header, std::nullopt, now);
    return frame.size;
  }
  if (frame.status != Arrived::whole) return 0;

  const std::string_view body = frame.body.substr(reply_header_bytes);
  if (header->xid == wire::xid::event) {
    on_event(*header, wire::Reader(body), now);
  } else if (header->xid == wire::xid::ping && restoring_ > 0 && body.size() == sizeof(std::int64_t)) {
    // A heartbeat in a long catch-up, which says how long after our first set_watches the server made it.
    note_answered(restoring_since_ + Millis(std::clamp<std::int64_t>(wire::load<std::int64_t>(body.data()), 0,
                                                                     (now - restoring_since_) / Millis(1))));
  } else if (header->xid != wire::xid::stream) {
    on_reply(*header, body, now);
  } else if (!streams_.receive(*header, wire::Reader(body), frame.size, status_.generation)) {
    disconnect("it sent a malformed batch", now);
  } else {
    last_zxid_ = std::max(last_zxid_, header->zxid);
  }
  return frame.size;
}

void Session::on_handshake(wire::Reader reply, Instant now) {
  const auto granted = reply.read<wire::ConnectReply>();
  if (!reply.ok()) return disconnect("it sent a malformed handshake", now);
  if (granted.timeout_ms <= 0) {
    if (status_.session.id == SessionId{}) return disconnect("it refused a new session", now);
    return expire(status_.server + ": the session has expired", now);
  }
  status_.session = {granted.session, std::string(granted.password)};
  status_.session_timeout = Millis(granted.timeout_ms);
  status_.read_only = reply.read<bool>();
  phase_ = Phase::greeting;
  note_answered(last_sent_);

  if (!options_.sasl) return greet(now);
  sasl_ = security::start_login(*options_.sasl, server_name_);
  continue_sasl("", now);
}

void Session::continue_sasl(wire::Bytes token, Instant now) {
  using Progress = SaslExchange::Step::Status;
  if (!sasl_) return greet(now);
  if (!token) return disconnect("it offers no SASL login", now);
  const SaslExchange::Step step = sasl_->step(*token);
  // Unlike the server's refusal, this may pass: a ticket is renewed, or the KDC comes back.
  if (step.status == Progress::failed) return disconnect("cannot log in: " + step.problem, now);
  if (step.status == Progress::done) sasl_.reset();
  if (!sasl_ && step.token.empty()) return greet(now);
  send(request_frame(wire::OpCode::sasl, std::string_view(step.token)), {Purpose::sasl}, now);
}

void Session::greet(Instant now) {
  for (const std::string& frame : auth_frames_) send(frame, {Purpose::credentials}, now);
  if (status_.generation > 1 && status_.state == State::connecting) {
    send(request_frame(wire::OpCode::sync, std::string_view("/")), {}, now);
  }
  send(request_frame(wire::OpCode::get_data, wire::ReadRequest{wire::extensions_path}), {Purpose::features}, now);
}

void Session::note_answered(Instant sent) {
  if (alive_at_ >= sent) return;
  alive_at_ = sent;
  board_.certain_until = hang_up_at();
}

void Session::open(Features features, Instant now) {
  phase_ = Phase::open;
  features.persistent_watches = status_.features.persistent_watches;
  status_.features = features;
  status_.problem.clear();
  enter(State::connected, now);

  restoring_since_ = now;
  const std::size_t max_bytes = std::min(max_restoring_bytes, options_.max_request_bytes);
  for (const std::string& frame : watches_.restoring_requests(heard_zxid_, max_bytes)) {
    send(frame, {Purpose::restore_watches}, now);
    ++restoring_;
  }
  for (const auto& [id, frame] : streams_.reopen(status_.generation)) {
    features.streams ? send(frame, {.purpose = Purpose::reopen_stream, .stream = id}, now)
                     : streams_.end(id, Error::unsupported);
  }
}

void Session::on_event(const wire::ReplyHeader& header, wire::Reader body, Instant now) {
  const auto event = body.read<wire::WatchEvent>();
  if (!body.ok() || !event.path.starts_with('/')) return disconnect("it sent a malformed event", now);
  board_.events.fetch_add(1, std::memory_order_relaxed);
  last_zxid_ = std::max(last_zxid_, header.zxid);
  // More events of the same transaction may follow, so only the one before it is known to be complete.
  if (restoring_ == 0 && header.zxid > heard_zxid_) heard_zxid_ = Zxid{to_int(header.zxid) - 1};
  watches_.fire(event, header.zxid, status_.generation);
}

/// Without a body, the reply was too large.
void Session::on_reply(const wire::ReplyHeader& header, std::optional<std::string_view> body, Instant now) {
  const std::optional<Flight> flight = pipeline_.land(header.xid);
  if (!flight) return disconnect(fmt::format("it answered request {} out of turn", header.xid), now);

  Answer answer{exact_error(header.error, body.value_or("")), status_.generation, header.zxid, body.value_or("")};
  const bool is_unknown_op = header.error == Error::unimplemented && header.zxid == Zxid{-1};
  if (is_unknown_op) answer.error = Error::unsupported;
  const bool ends_connection = is_unknown_op || header.error == Error::session_expired ||
                               header.error == Error::session_moved || header.error == Error::auth_failed;
  const bool is_login = header.xid == wire::xid::auth || flight->purpose == Purpose::sasl;
  if (!is_login && !ends_connection) note_answered(flight->sent);
  was_of_use_ = was_of_use_ || (phase_ == Phase::open && restoring_ == 0 && flight->purpose != Purpose::reopen_stream);

  last_zxid_ = std::max(last_zxid_, header.zxid);
  if (flight->purpose == Purpose::restore_watches) --restoring_;
  if (phase_ == Phase::open && restoring_ == 0) heard_zxid_ = std::max(heard_zxid_, header.zxid);

  if (flight->call) {
    on_user_reply(*flight->call, answer, !body);
  } else if (header.error != Error::session_expired && header.error != Error::session_moved) {
    on_own_reply(*flight, answer, now);
  }

  // The server hangs up after these. Doing so first keeps further requests from being lost on the way.
  if (!ends_connection || phase_ == Phase::ended) return;
  if (header.error == Error::session_expired) return expire(status_.server + ": the session has expired", now);
  disconnect(fmt::format("it answered {}", name_of(header.error)), now);
}

void Session::on_own_reply(const Flight& flight, const Answer& answer, Instant now) {
  const bool failed = answer.error != Error::ok;
  // No other attempt would go better.
  const bool is_login = flight.purpose == Purpose::credentials || flight.purpose == Purpose::sasl;
  if ((failed && is_login) || answer.error == Error::session_closed_require_auth) {
    status_.problem = fmt::format("{}: it did not accept the credentials: {}", status_.server, name_of(answer.error));
    return end(answer.error, answer.error, now);
  }
  switch (flight.purpose) {
    case Purpose::sasl:
      return continue_sasl(wire::Reader(answer.body).read<wire::Bytes>(), now);
    case Purpose::features: {
      const bool is_rookery = !failed && options_.use_extensions;
      return open(parse_features(is_rookery ? wire::Reader(answer.body).read<std::string_view>() : ""), now);
    }
    case Purpose::restore_watches:
      if (failed) watches_.end_all(answer.error, status_.generation);
      return;
    case Purpose::reopen_stream:
      if (failed) return streams_.end(flight.stream, answer.error);
      return streams_.set_ensemble(flight.stream, parse_stream_opened(answer.body).value_or(StreamStart{}).ensemble);
    case Purpose::close:
      return end(Error::closed, answer.error, now);
    default:
      return;
  }
}

void Session::on_user_reply(Call& call, Answer answer, bool was_skipped) {
  const Request& request = call.request;
  if (request.watch) note_watch(call, answer, !was_skipped && !call.is_finished());
  if (answer.error == Error::unsupported && request.needs != nullptr) {
    status_.features.*request.needs = false;
    board_.publish(status_, state_since_);
  }
  if (answer.error == Error::ok && request.is_auth && std::ranges::count(auth_frames_, request.frame) == 0) {
    auth_frames_.push_back(request.frame);
  }
  if (answer.error == Error::ok && request.stream) {
    const std::optional<StreamStart> start = parse_stream_opened(answer.body);
    if (!start) answer.error = Error::marshalling_error;
    request.stream->server_zxid = answer.zxid;
    streams_.add(request.stream, start.value_or(StreamStart{}).position);
    if (start) streams_.set_ensemble(request.stream->id, start->ensemble);
  }

  if (was_skipped) return call.abandon(Error::reply_too_large, answer.generation);
  // A member that lost its leader may say these of a write that it had already passed on.
  if (answer.error == Error::connection_loss || answer.error == Error::operation_timeout) {
    return call.abandon(answer.error, answer.generation);
  }
  call.finish(answer);
}

void Session::note_watch(const Call& call, const Answer& answer, bool is_wanted) {
  const Request& request = call.request;
  watches_.answered(request.watch_key);
  if (answer.error != Error::ok && answer.error != request.tolerated) return;
  WatchKey key = request.watch_key;
  if (key.path.empty()) {
    const std::string name = parse_predecessor(answer.body).value_or("");
    if (name.empty()) return;
    key.path = child_path(request.watch_parent, name);
  }
  watches_.add(key, is_wanted ? request.watch : nullptr, answer.error == Error::no_node);
}

}  // namespace rookery::client
