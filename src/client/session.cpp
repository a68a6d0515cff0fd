#include "client/session.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "base/log.hpp"
#include "client/extensions.hpp"
#include "rookery/path.hpp"
#include "wire/operations.hpp"
#include "wire/stream.hpp"

namespace rookery::client {
namespace {

/// No further call is added to the output while this many bytes are unwritten.
constexpr std::size_t max_output_bytes = 128 << 10;
constexpr std::size_t reply_header_bytes = 16;
constexpr std::size_t max_handshake_bytes = 1024;
/// The limit for events and stream batches. `max_reply_bytes` does not apply to them, because they cannot be skipped.
/// No server sends one this large.
constexpr std::size_t max_pushed_bytes = 1 << 30;
/// The size limit of one set_watches request. Stock clients split theirs too, so that no single request keeps the
/// server busy for long.
constexpr std::size_t max_restoring_bytes = 128 << 10;

}  // namespace

Session::Session(Options options, const Chroot& chroot, SharedStatus& shared_status, Instant now)
    : options_(std::move(options)),
      shared_status_(shared_status),
      watches_(chroot),
      streams_(chroot),
      auth_frames_(auth_frames(options_.credentials)) {
  status_.session = options_.resume.value_or(SessionKey{});
  state_since_ = now;
  shared_status_.publish(status_, state_since_);
}

void Session::submit(std::shared_ptr<Call> call) {
  if (status_.state == State::closed) return call->abandon(Error::closed, status_.generation);
  if (call->only_in != 0 && call->only_in != status_.generation) {
    return call->abandon(Error::session_expired, status_.generation);
  }
  pipeline_.enqueue(std::move(call));
}

void Session::dial(const Address& server, Instant give_up_at) {
  phase_ = Phase::dialling;
  status_.server = server.text();
  server_name_ = options_.server_name.empty() ? server.host : options_.server_name;
  give_up_at_ = give_up_at;
  was_of_use_ = false;
}

void Session::connected(Instant now) {
  phase_ = Phase::handshake;
  last_sent_ = now;
  std::string password = status_.session.password;
  password.resize(std::max(password.size(), wire::password_bytes));
  const auto timeout_ms = static_cast<std::int32_t>(options_.session_timeout.count());
  wire::write_frame(pipeline_.output(), wire::ConnectRequest{0, last_zxid_, timeout_ms, status_.session.id, password},
                    options_.allow_read_only);
}

void Session::send(std::string_view frame, SentRequest sent, Instant now) {
  if (sent.purpose != Purpose::ping) shared_status_.requests.fetch_add(1, std::memory_order_relaxed);
  // An `auth` request does not renew the session on the server, so it must not postpone the next ping.
  if (!(sent.call && sent.call->request.is_auth)) last_sent_ = now;
  pipeline_.send(frame, std::move(sent), now);
}

Buffer& Session::output(Instant now) {
  if (phase_ != Phase::open || sent_close_) return pipeline_.output();
  for (const std::string& frame : streams_.take_requests()) send(frame, {}, now);
  for (const WatchKey& key : watches_.take_removals()) {
    send(request_frame(wire::OpCode::remove_watches, wire::WatchesRequest{key.path, key.kind}), {}, now);
  }
  send_calls(now);
  if (status_.state == State::closed && pipeline_.front() == nullptr) {
    send(request_frame(wire::OpCode::close_session), {Purpose::close}, now);
    sent_close_ = true;
  }
  // The flag tells Rookery that it may answer the ping ahead of earlier requests. ZooKeeper ignores it.
  if (now >= ping_at()) send(request_frame(wire::OpCode::ping, true), {Purpose::ping}, now);
  return pipeline_.output();
}

void Session::send_calls(Instant now) {
  const std::deque<SentRequest>& in_flight = pipeline_.in_flight();
  while (pipeline_.output().size() < max_output_bytes && in_flight.size() < options_.max_pending_requests) {
    const Call* next = pipeline_.front();
    if (next == nullptr) return;
    // An `auth` request is sent only when nothing else is in flight, and nothing follows it until it is answered.
    // ZooKeeper answers it out of order, and closes the connection if the credentials are wrong.
    if (!in_flight.empty() && (next->request.is_auth || in_flight.front().xid == wire::xid::auth)) return;

    const std::shared_ptr<Call> call = pipeline_.pop();
    Request& request = call->request;
    if (request.needs != nullptr && !(status_.features.*request.needs)) {
      call->abandon(Error::unsupported, status_.generation);
      continue;
    }
    if (request.watch) watches_.asked(request.watch_key);
    call->was_sent = true;
    send(request.frame, {Purpose::user, call}, now);
    if (!request.is_auth) std::string().swap(request.frame);
  }
}

void Session::receive(Buffer& input, Instant now) {
  // Check the deadlines first. If the process was paused, these bytes are old and must not revive the session.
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

/// Handles the frame at the start of `bytes`, and returns its size, or 0 if more bytes are needed. The size can exceed
/// `bytes.size()`, because an oversized reply is handled as soon as its header has arrived.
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
  const bool is_pushed = header->xid == wire::xid::event || header->xid == wire::xid::stream;
  if (frame.size - wire::length_bytes > (is_pushed ? max_pushed_bytes : options_.max_reply_bytes)) {
    on_reply(*header, std::nullopt, now);
    return frame.size;
  }
  if (frame.status != Arrived::whole) return 0;

  const std::string_view body = frame.body.substr(reply_header_bytes);
  if (header->xid == wire::xid::event) {
    on_event(*header, wire::Reader(body), now);
  } else if (header->xid == wire::xid::ping && unanswered_set_watches_ > 0 && body.size() == sizeof(std::int64_t)) {
    // Rookery sends heartbeats during a long catch-up. Each says how many milliseconds after our first set_watches
    // request the server made it, which proves that the session was alive at that time.
    const std::int64_t elapsed_ms = (now - restoring_since_) / Millis(1);
    const auto made_after_ms = std::clamp<std::int64_t>(wire::load<std::int64_t>(body.data()), 0, elapsed_ms);
    note_answered(restoring_since_ + Millis(made_after_ms));
  } else if (header->xid == wire::xid::stream) {
    on_batch(*header, wire::Reader(body), frame.size, now);
  } else {
    on_reply(*header, body, now);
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
  phase_ = Phase::logging_in;
  note_answered(last_sent_);

  login_.emplace(options_.sasl, server_name_, auth_frames_);
  continue_login(login_->start(), Error::ok, now);
}

void Session::continue_login(const Login::Step& step, Error error, Instant now) {
  for (const std::string& frame : step.requests) send(frame, {Purpose::login}, now);
  switch (step.status) {
    case Login::Step::Status::exchanging:
    case Login::Step::Status::accepted:
      return;
    case Login::Step::Status::last:
      return ask_for_features(now);
    case Login::Step::Status::refused:
      return end_unauthenticated(error, now);
    case Login::Step::Status::no_sasl:
      return disconnect("it offers no SASL login", now);
    case Login::Step::Status::sasl_failed:
      // Unlike a refusal, this is worth another attempt: a ticket may be renewed, or the KDC may come back.
      return disconnect("cannot log in: " + step.problem, now);
  }
}

/// Ends the client, because every other server would refuse the same credentials.
void Session::end_unauthenticated(Error error, Instant now) {
  status_.problem = fmt::format("{}: it did not accept the credentials: {}", status_.server, name_of(error));
  end(error, error, now);
}

/// Sends the last request of the connection's setup. Its reply leads to `open`.
void Session::ask_for_features(Instant now) {
  // A session that replaces an expired one syncs first, so that it does not see an older tree than that one saw.
  if (status_.generation > 1 && status_.state == State::connecting) {
    send(request_frame(wire::OpCode::sync, std::string_view("/")), {}, now);
  }
  send(request_frame(wire::OpCode::get_data, wire::ReadRequest{wire::extensions_path}), {Purpose::features}, now);
}

/// Records that the server has answered a request that was sent at `sent`.
void Session::note_answered(Instant sent) {
  if (alive_at_ >= sent) return;
  alive_at_ = sent;
  shared_status_.connected_until = disconnect_at();
}

/// Finishes the connection's setup. The requests that restore watches and streams go ahead of all of the user's calls.
void Session::open(Features features, Instant now) {
  phase_ = Phase::open;
  features.persistent_watches = status_.features.persistent_watches;
  status_.features = features;
  status_.problem.clear();
  enter(State::connected, now);

  restoring_since_ = now;
  const std::size_t max_bytes = std::min(max_restoring_bytes, options_.max_request_bytes);
  for (const std::string& frame : watches_.restoring_requests(watch_zxid_, max_bytes)) {
    send(frame, {Purpose::restore_watches}, now);
    ++unanswered_set_watches_;
  }
  for (const auto& [id, frame] : streams_.reopen(status_.generation)) {
    if (features.streams) {
      send(frame, {.purpose = Purpose::reopen_stream, .stream = id}, now);
    } else {
      streams_.end(id, Error::unsupported);
    }
  }
}

void Session::on_event(const wire::ReplyHeader& header, wire::Reader body, Instant now) {
  const auto event = body.read<wire::WatchEvent>();
  if (!body.ok() || !event.path.starts_with('/')) return disconnect("it sent a malformed event", now);
  shared_status_.events.fetch_add(1, std::memory_order_relaxed);
  last_zxid_ = std::max(last_zxid_, header.zxid);
  // More events of this transaction may follow, so only the previous transaction is known to be complete.
  if (unanswered_set_watches_ == 0 && header.zxid > watch_zxid_) watch_zxid_ = Zxid{to_int(header.zxid) - 1};
  watches_.fire(event, header.zxid, status_.generation);
}

void Session::on_batch(const wire::ReplyHeader& header, wire::Reader body, std::size_t frame_bytes, Instant now) {
  const bool is_well_formed = streams_.receive(header, body, frame_bytes, status_.generation);
  if (!is_well_formed) return disconnect("it sent a malformed batch", now);
  last_zxid_ = std::max(last_zxid_, header.zxid);
}

/// `body` is empty if the reply exceeds `max_reply_bytes` and is being skipped.
void Session::on_reply(const wire::ReplyHeader& header, std::optional<std::string_view> body, Instant now) {
  const std::optional<SentRequest> sent = pipeline_.match_reply(header.xid);
  if (!sent) return disconnect(fmt::format("it answered request {} out of turn", header.xid), now);

  Answer answer{exact_error(header.error, body.value_or("")), status_.generation, header.zxid, body.value_or("")};
  const bool is_unknown_op = header.error == Error::unimplemented && header.zxid == Zxid{-1};
  if (is_unknown_op) answer.error = Error::unsupported;
  const bool ends_connection = is_unknown_op || header.error == Error::session_expired ||
                               header.error == Error::session_moved || header.error == Error::auth_failed;
  const bool is_login = header.xid == wire::xid::auth || sent->purpose == Purpose::login;
  if (!is_login && !ends_connection) note_answered(sent->sent_at);
  was_of_use_ =
      was_of_use_ || (phase_ == Phase::open && unanswered_set_watches_ == 0 && sent->purpose != Purpose::reopen_stream);

  last_zxid_ = std::max(last_zxid_, header.zxid);
  if (sent->purpose == Purpose::restore_watches) {
    ROOKERY_CHECK(unanswered_set_watches_ > 0);
    --unanswered_set_watches_;
  }
  if (phase_ == Phase::open && unanswered_set_watches_ == 0) watch_zxid_ = std::max(watch_zxid_, header.zxid);

  if (sent->call) {
    on_user_reply(*sent->call, answer, !body);
  } else if (header.error != Error::session_expired && header.error != Error::session_moved) {
    on_internal_reply(*sent, answer, now);
  }

  // The server closes the connection after these errors. Closing it first keeps further requests from being sent and
  // lost.
  if (!ends_connection || phase_ == Phase::ended) return;
  if (header.error == Error::session_expired) return expire(status_.server + ": the session has expired", now);
  disconnect(fmt::format("it answered {}", name_of(header.error)), now);
}

void Session::on_internal_reply(const SentRequest& sent, const Answer& answer, Instant now) {
  const bool failed = answer.error != Error::ok;
  if (answer.error == Error::session_closed_require_auth) return end_unauthenticated(answer.error, now);
  switch (sent.purpose) {
    case Purpose::login:
      ROOKERY_CHECK(login_.has_value());
      return continue_login(login_->on_reply(answer.error, answer.body), answer.error, now);
    case Purpose::features: {
      const bool is_rookery = !failed && options_.use_extensions;
      return open(parse_features(is_rookery ? wire::Reader(answer.body).read<std::string_view>() : ""), now);
    }
    case Purpose::restore_watches:
      if (failed) watches_.end_all(answer.error, status_.generation);
      return;
    case Purpose::reopen_stream:
      if (failed) return streams_.end(sent.stream, answer.error);
      return streams_.set_ensemble(sent.stream, parse_stream_opened(answer.body).value_or(StreamStart{}).ensemble);
    case Purpose::close:
      return end(Error::closed, answer.error, now);
    case Purpose::user:
    case Purpose::ping:
    case Purpose::other:
      return;
  }
}

void Session::on_user_reply(Call& call, Answer answer, bool was_skipped) {
  const Request& request = call.request;
  if (request.watch) note_watch(call, answer, !was_skipped && !call.is_finished());
  if (answer.error == Error::unsupported && request.needs != nullptr) {
    status_.features.*request.needs = false;
    shared_status_.publish(status_, state_since_);
  }
  // The server has offered the feature, but some member of its ensemble cannot apply it at present. That can pass
  // within moments during an upgrade, so the feature stays on for the next call.
  if (answer.error == Error::unimplemented && request.needs == &Features::czxid) answer.error = Error::unsupported;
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
  // A member that has lost its leader can send these errors for a write that it had already forwarded, so the write's
  // outcome is unknown.
  if (answer.error == Error::connection_loss || answer.error == Error::operation_timeout) {
    return call.abandon(answer.error, answer.generation);
  }
  call.finish(answer);
}

/// Records the watch that a request has set on the server. Unless `is_wanted`, the watch is then removed again.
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

Instant Session::ping_at() const {
  return phase_ == Phase::open && !sent_close_ ? last_sent_ + status_.session_timeout / 4 : never;
}

Instant Session::disconnect_at() const {
  if (has_connection()) return *alive_at_ + status_.session_timeout * 2 / 3;
  return phase_ == Phase::dialling || phase_ == Phase::handshake ? give_up_at_ : never;
}

Instant Session::expire_at() const { return alive_at_ ? *alive_at_ + status_.session_timeout : never; }

Instant Session::next_tick() const {
  if (phase_ == Phase::ended) return never;
  return std::min({ping_at(), disconnect_at(), expire_at(), close_by_, pipeline_.next_expiry_check()});
}

void Session::tick(Instant now) {
  if (phase_ == Phase::ended) return;
  if (now >= close_by_) return end(Error::closed, Error::operation_timeout, now);
  if (now >= disconnect_at()) disconnect("the server did not answer in time", now);
  if (now >= expire_at()) expire("no server answered for the whole session timeout", now);
  pipeline_.expire_calls(status_.generation, now);
}

void Session::enter(State state, Instant now) {
  if (status_.state != state && status_.state != State::closed) {
    status_.state = state;
    state_since_ = now;
    ++status_.changes;
  }
  shared_status_.publish(status_, state_since_);
}

void Session::drop_connection(Error cause) {
  phase_ = Phase::down;
  to_skip_ = unanswered_set_watches_ = 0;
  login_.reset();
  pipeline_.disconnect(cause, status_.generation);
  watches_.disconnect();
}

void Session::disconnect(std::string_view problem, Instant now) {
  if (phase_ == Phase::down || phase_ == Phase::ended) return;
  status_.problem = status_.server + ": " + std::string(problem);
  if (status_.state == State::closed) return end(Error::closed, Error::connection_loss, now);
  enter(status_.state == State::connected ? State::suspended : status_.state, now);
  drop_connection(Error::connection_loss);
}

void Session::expire(std::string problem, Instant now) {
  status_.problem = std::move(problem);
  enter(State::expired, now);
  watches_.end_all(Error::session_expired, status_.generation);
  drop_connection(Error::session_expired);
  pipeline_.abandon_waiting(Error::session_expired, status_.generation);
  if (status_.state == State::closed || !options_.renew_session) return end(Error::closed, Error::session_expired, now);

  // Forget the zxids, or an ensemble that was recreated with lower zxids would refuse this client for ever. The sync in
  // `ask_for_features` keeps the new session from seeing an older tree.
  last_zxid_ = watch_zxid_ = Zxid{};
  alive_at_.reset();
  status_.session = {};
  status_.features.persistent_watches = true;
  ++status_.generation;
  enter(State::connecting, now);
}

void Session::close(Instant now) {
  if (status_.state == State::closed) return;
  // Publish the state before telling the server, so that a lock holder sees the loss before anyone else can get the
  // lock.
  enter(State::closed, now);
  close_by_ = later(now, options_.close_timeout);
  if (phase_ == Phase::down || phase_ == Phase::dialling) {
    end(Error::closed, status_.session.id == SessionId{} ? Error::ok : Error::connection_loss, now);
  }
}

void Session::end(Error cause, Error result, Instant now) {
  enter(State::closed, now);
  drop_connection(cause);
  pipeline_.abandon_waiting(cause, status_.generation);
  phase_ = Phase::ended;
  alive_at_.reset();
  close_result_ = result;
}

}  // namespace rookery::client
