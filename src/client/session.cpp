// The session's life: connecting, sending, time, and its end. session_input.cpp handles what arrives.

#include "client/session.hpp"

#include <algorithm>

namespace rookery::client {
namespace {

/// No call is added to more unwritten output than this.
constexpr std::size_t output_bytes = 128 << 10;

}  // namespace

Session::Session(Options options, const Chroot& chroot, Board& board, Instant now)
    : options_(std::move(options)), board_(board), watches_(chroot), streams_(chroot) {
  for (const Credentials& credentials : options_.credentials) auth_frames_.push_back(auth_frame(credentials));
  status_.session = options_.resume.value_or(SessionKey{});
  state_since_ = now;
  board_.publish(status_, state_since_);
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

void Session::send(std::string_view frame, Flight flight, Instant now) {
  if (flight.purpose != Purpose::ping) board_.requests.fetch_add(1, std::memory_order_relaxed);
  // The server does not take credentials as a sign of life.
  if (!(flight.call && flight.call->request.is_auth)) last_sent_ = now;
  pipeline_.send(frame, std::move(flight), now);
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
  if (now >= ping_at()) send(request_frame(wire::OpCode::ping), {Purpose::ping}, now);
  return pipeline_.output();
}

void Session::send_calls(Instant now) {
  const std::deque<Flight>& flights = pipeline_.flights();
  while (pipeline_.output().size() < output_bytes && flights.size() < options_.max_pending_requests) {
    const Call* next = pipeline_.front();
    if (next == nullptr) return;
    // Credentials travel alone: ZooKeeper answers them out of turn, and hangs up on wrong ones.
    if (!flights.empty() && (next->request.is_auth || flights.front().xid == wire::xid::auth)) return;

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

Instant Session::ping_at() const {
  return phase_ == Phase::open && !sent_close_ ? last_sent_ + status_.session_timeout / 4 : never;
}

Instant Session::hang_up_at() const {
  if (has_connection()) return *alive_at_ + status_.session_timeout * 2 / 3;
  return phase_ == Phase::dialling || phase_ == Phase::handshake ? give_up_at_ : never;
}

Instant Session::expire_at() const { return alive_at_ ? *alive_at_ + status_.session_timeout : never; }

Instant Session::next_tick() const {
  if (phase_ == Phase::ended) return never;
  return std::min({ping_at(), hang_up_at(), expire_at(), close_by_, pipeline_.next_sweep()});
}

void Session::tick(Instant now) {
  if (phase_ == Phase::ended) return;
  if (now >= close_by_) return end(Error::closed, Error::operation_timeout, now);
  if (now >= hang_up_at()) disconnect("the server did not answer in time", now);
  if (now >= expire_at()) expire("no server answered for the whole session timeout", now);
  pipeline_.sweep(status_.generation, now);
}

void Session::enter(State state, Instant now) {
  if (status_.state != state && status_.state != State::closed) {
    status_.state = state;
    state_since_ = now;
    ++status_.changes;
  }
  board_.publish(status_, state_since_);
}

void Session::drop(Error cause) {
  phase_ = Phase::down;
  to_skip_ = restoring_ = 0;
  pipeline_.disconnect(cause, status_.generation);
  watches_.disconnect();
}

void Session::disconnect(std::string_view problem, Instant now) {
  if (phase_ == Phase::down || phase_ == Phase::ended) return;
  status_.problem = status_.server + ": " + std::string(problem);
  if (status_.state == State::closed) return end(Error::closed, Error::connection_loss, now);
  enter(status_.state == State::connected ? State::suspended : status_.state, now);
  drop(Error::connection_loss);
}

void Session::expire(std::string problem, Instant now) {
  status_.problem = std::move(problem);
  enter(State::expired, now);
  watches_.end_all(Error::session_expired, status_.generation);
  drop(Error::session_expired);
  pipeline_.abandon_waiting(Error::session_expired, status_.generation);
  if (status_.state == State::closed || !options_.renew_session) return end(Error::closed, Error::session_expired, now);

  // The greeting's sync keeps the new session from seeing an older tree. Holding on to the zxid would do that too,
  // but would lock the client out of an ensemble that was started afresh.
  last_zxid_ = heard_zxid_ = Zxid{};
  alive_at_.reset();
  status_.session = {};
  status_.features.persistent_watches = true;
  ++status_.generation;
  enter(State::connecting, now);
}

void Session::close(Instant now) {
  if (status_.state == State::closed) return;
  // Whoever relies on the session hears first, and the server after.
  enter(State::closed, now);
  close_by_ = later(now, options_.close_timeout);
  if (phase_ == Phase::down || phase_ == Phase::dialling) {
    end(Error::closed, status_.session.id == SessionId{} ? Error::ok : Error::connection_loss, now);
  }
}

void Session::end(Error cause, Error result, Instant now) {
  enter(State::closed, now);
  drop(cause);
  pipeline_.abandon_waiting(cause, status_.generation);
  phase_ = Phase::ended;
  alive_at_.reset();
  close_result_ = result;
}

}  // namespace rookery::client
