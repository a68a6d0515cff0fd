#include "member/requests/connections.hpp"

#include <algorithm>
#include <array>

namespace rookery::member {
namespace {

using Phase = Connection::Phase;
using Wait = Connection::Wait;

/// A reply that does not fit waits this long for the large ones before it to be read.
constexpr Millis time_to_read{5'000};
/// A member without a quorum keeps a client waiting for at most this long after its last contact with a leader, which
/// is ZooKeeper's usual `syncLimit`. It leaves the client this much of its timeout to find another member.
constexpr Millis longest_suspension{10'000};
constexpr Millis time_to_move{4'000};

bool has_ensemble_session(const Connection& connection) {
  return !connection.is_local && (connection.phase == Phase::attaching || connection.caller.session != SessionId{});
}

std::array<Buffer*, 3> buffers_of(Connection& connection) {
  return {&connection.input, &connection.waiting, &connection.output};
}

void free_empty_buffers(Connection& connection) {
  for (Buffer* buffer : buffers_of(connection)) {
    if (buffer->empty()) buffer->shrink();
  }
}

}  // namespace

Connections::Connections(Service& service, Pipeline& pipeline, replica::Replica& replica)
    : service_(service), pipeline_(pipeline), replica_(replica) {
  replica.session_tracker().on_confirmed([this](SessionId session, Instant time) { on_confirmed(session, time); });
}

Connection& Connections::open(Link& link, Endpoint peer) {
  Connection& connection = *(all_[++opened_] = std::make_unique<Connection>());
  connection.serial = opened_;
  connection.link = &link;
  connection.caller = {.unrestricted = service_.settings.skip_acl, .identities = {{"ip", peer.address}}};
  connection.peer = std::move(peer);
  connection.opened = service_.now;
  connection.last_clear = service_.now.steady;
  advance(connection);
  return connection;
}

void Connections::receive(Connection& connection, std::string_view bytes, bool at_once) {
  connection.is_receiving = false;
  connection.input.append(bytes);
  connection.input_arrived = service_.now.steady;
  if (!at_once && !connection.is_closed()) {
    connection.wait = Wait::turn;
    schedule(connection, runnable_);
    return count_buffers(connection);
  }
  advance(connection);
  if (connection.wait == Wait::buffers) pipeline_.hear(connection);
}

void Connections::assign(SessionId session, Connection* connection) {
  if (const auto old = by_session_.extract(session); old && old.mapped() != connection) pipeline_.close(*old.mapped());
  if (connection != nullptr && !connection->is_closed()) by_session_[session] = connection;
}

const Connection* Connections::of(SessionId session) const {
  const auto found = by_session_.find(session);
  return found == by_session_.end() || found->second->is_closed() ? nullptr : found->second;
}

void Connections::close_sessions(bool local) {
  for (const auto& [age, connection] : all_) {
    const bool is_client = has_ensemble_session(*connection) || connection->is_sessionless;
    if (local ? connection->is_local : is_client && !connection->is_local) pipeline_.close(*connection);
  }
  if (!local) is_suspended_ = false;
}

void Connections::suspend_sessions() {
  is_suspended_ = true;
  for (const auto& [age, connection] : all_) {
    if (connection->is_sessionless && !connection->is_local) pipeline_.close(*connection);
    close_if_out_of_time(*connection);
  }
}

void Connections::resume_sessions() {
  if (!is_suspended_) return;
  is_suspended_ = false;
  for (const auto& [age, connection] : all_) {
    if (!connection->is_closed() && connection->wait == Wait::turn) schedule(*connection, runnable_);
  }
}

bool Connections::is_suspended(const Connection& connection) const {
  return is_suspended_ && has_ensemble_session(connection);
}

void Connections::close_if_out_of_time(Connection& connection) {
  if (!is_suspended(connection)) return;
  const Instant::duration cut_off_for = service_.now.steady - replica_.peers().last_contact();
  if (cut_off_for > std::min(longest_suspension, connection.timeout - time_to_move)) pipeline_.close(connection);
}

void Connections::advance(Connection& connection) {
  if (connection.is_closed()) return;
  if (is_suspended(connection)) {
    connection.wait = Wait::turn;
    return count_buffers(connection);
  }
  const std::size_t bound = service_.settings.max_buffer_bytes;
  Pipeline::Room room{is_short_of_buffers(), bound - std::min(held_bytes_, bound)};
  connection.wait = pipeline_.advance(connection, room);
  wanted_bytes_ = std::max(wanted_bytes_, room.wanted);
  if (connection.wait == Wait::input && !std::exchange(connection.is_receiving, true)) connection.link->receive();
  if (connection.wait == Wait::log) schedule(connection, awaiting_log_);
  if (connection.wait == Wait::buffers) schedule(connection, room.wanted > 0 ? awaiting_room_ : awaiting_buffers_);
  if (connection.wait == Wait::turn) schedule(connection, runnable_);
  if (connection.output.empty()) return count_buffers(connection);
  service_.outbox.note(connection);
  flush();  // While the replies are still in the cache.
}

void Connections::schedule(Connection& connection, std::deque<Connection*>& queue) {
  if (!std::exchange(connection.is_scheduled, true)) queue.push_back(&connection);
}

bool Connections::has_scheduled(bool log_has_room) const {
  return !runnable_.empty() || (!awaiting_log_.empty() && log_has_room) ||
         (!awaiting_buffers_.empty() && !is_short_of_buffers());
}

void Connections::run_scheduled(bool log_has_room, const std::function<bool()>& has_time) {
  // Those who ask again go to the back. Each queue gets at least one turn, so that none can starve another.
  const auto run = [&](std::deque<Connection*>& queue, const auto& may_run) {
    constexpr std::size_t most_turns = 32;
    for (std::size_t left = std::min(queue.size(), most_turns); left > 0 && may_run(); --left) {
      Connection& connection = *queue.front();
      queue.pop_front();
      connection.is_scheduled = false;
      advance(connection);
      if (!has_time()) return;
    }
  };
  run(awaiting_buffers_, [this] { return !is_short_of_buffers(); });
  run(awaiting_log_, [=] { return log_has_room; });
  run(runnable_, [] { return true; });
}

void Connections::flush() {
  const auto flush_one = [this](watch::Watcher& watcher) {
    auto& connection = static_cast<Connection&>(watcher);
    if (connection.overflowed) pipeline_.close_at(Bound::buffer_bytes, connection, "its events do not fit");
    if (!connection.is_closed()) send(connection);
    if (connection.is_closed()) release(connection);
  };
  service_.outbox.drain(flush_one);
  if (held_bytes_ <= service_.settings.max_buffer_bytes) return;
  evict(Instant::max(), service_.settings.max_buffer_bytes / 2);
  service_.outbox.drain(flush_one);
}

void Connections::on_confirmed(SessionId session, Instant time) {
  const auto found = by_session_.find(session);
  if (found == by_session_.end()) return;
  Connection& connection = *found->second;
  connection.confirmed = std::max(connection.confirmed, time);
  if (connection.awaits_clearance()) service_.outbox.note(connection);
}

/// Stock clients count both replies and events as contact with the server. Either may leave only if the session's lease
/// is sure to outlast the client's patience, so that the client knows that it is cut off before its session expires.
bool Connections::may_send(Connection& connection) {
  if (!connection.awaits_clearance()) return true;
  const Instant now = service_.now.steady;
  if (connection.hold) {
    const bool is_listed = find_line(service_.machine.roster(), service_.settings.member) != nullptr;
    const bool is_cut_short =
        connection.hold->ends_with_settled_votes && (!is_listed || replica_.reconciler().is_settled());
    if (now < connection.hold->until && !is_cut_short) return false;
    connection.hold.reset();
  }
  const SessionId session = connection.caller.session;
  if (now - connection.confirmed > replica::reply_window(connection.timeout) &&
      service_.machine.find_session(session) != nullptr) {
    replica::SessionTracker& tracker = replica_.session_tracker();
    if (connection.has_new_reply) {
      if (!tracker.confirm(session, now)) return false;
      connection.confirmed = now;
    } else if (!tracker.cover_event(session, connection.confirmed, connection.timeout, now)) {
      return false;
    }
  }
  connection.has_new_reply = false;
  connection.cleared_event = connection.last_event;
  return true;
}

void Connections::send(Connection& connection) {
  pipeline_.traffic().sent += connection.frames_sent;
  connection.traffic.sent += std::exchange(connection.frames_sent, 0);
  Buffer& output = connection.output;
  const std::size_t sent = !output.empty() && may_send(connection) ? connection.link->send(output.view()) : 0;
  output.consume(sent);
  if (output.empty()) connection.cleared_event = connection.last_event;  // An event that an ACL withholds has no bytes.
  connection.output_due -= std::min(sent, connection.output_due);
  // Its pings may be among the requests that we are not taking, so reading has to count as its sign of life.
  if (sent > 0 && connection.wait != Wait::input) pipeline_.hear(connection);

  if (output.empty()) {
    output.clear();
    if (connection.phase == Phase::finishing && connection.waiting.empty()) return pipeline_.close(connection);
  } else if (output.size() > connection.output_due + limits::backlog_bytes) {
    return pipeline_.close_at(Bound::backlog_bytes, connection,
                              "it has fallen too far behind its watches; its session lives on");
  }
  const bool has_reads_to_run = connection.writes_in_flight == 0 && !connection.waiting.empty();
  if (sent > 0 && (connection.wait == Wait::replies || has_reads_to_run)) schedule(connection, runnable_);
  service_.streams.unblock(connection);
  count_buffers(connection);
}

void Connections::count_buffers(Connection& connection) {
  // An empty buffer is kept for the next burst only while there is plenty.
  if (held_bytes_ > service_.settings.max_buffer_bytes / 4) free_empty_buffers(connection);
  const std::size_t bytes = connection.input.capacity() + connection.waiting.capacity() + connection.output.capacity() +
                            (connection.catch_up ? connection.catch_up->bytes() : 0);
  held_bytes_ += bytes - std::exchange(connection.held_bytes, bytes);
}

/// Whether those who wait for buffers hold so many themselves that the shortage may never end.
bool Connections::is_jammed() const {
  std::size_t bytes = 0;
  for (const Connection* waiter : awaiting_buffers_) bytes += waiter->held_bytes;
  return is_short_of_buffers() && bytes > service_.settings.max_buffer_bytes / 2;
}

void Connections::sweep() {
  const Instant now = service_.now.steady;
  const bool jammed = is_jammed();
  for (auto next = all_.begin(); next != all_.end();) {
    Connection& connection = *next->second;
    if (connection.link == nullptr) {
      const bool is_referred_to = connection.writes_in_flight > 0 || connection.is_scheduled || connection.listed;
      next = is_referred_to ? std::next(next) : all_.erase(next);
      continue;
    }
    ++next;
    const bool waits_for_us = connection.wait != Wait::input && connection.output.empty();
    // Other clients can draw out a wait for buffers. A client that lives gives it up in time, as in a stalled network.
    if (waits_for_us && connection.wait != Wait::buffers) pipeline_.hear(connection);
    if (connection.catch_up && !is_suspended(connection)) pipeline_.keep_alive(connection);
    if (connection.hold || connection.cleared_event != connection.last_event) service_.outbox.note(connection);
    close_if_out_of_time(connection);
    const bool has_local_session = connection.is_local && !connection.is_sessionless;
    if (has_local_session && now - connection.confirmed > connection.timeout) pipeline_.close(connection);
    const bool is_excused = waits_for_us && !(jammed && connection.wait == Wait::buffers);
    if (is_excused || (connection.input.empty() && connection.output.empty())) connection.last_clear = now;
    const bool has_lease = connection.phase == Phase::open || connection.phase == Phase::attaching;
    const Instant since = connection.phase == Phase::finishing ? connection.last_clear : connection.opened.steady;
    if (!has_lease && now - since > limits::handshake_time) pipeline_.close(connection);
    free_empty_buffers(connection);
    count_buffers(connection);
  }
  make_room();
}

void Connections::make_room() {
  const Instant now = service_.now.steady;
  const std::size_t bound = service_.settings.max_buffer_bytes;
  const std::size_t wanted = std::min(std::exchange(wanted_bytes_, 0), bound);
  if (is_short_of_buffers()) {
    evict(now - limits::hoarding_time, bound / 2);
  } else if (wanted > 0) {
    evict(now - time_to_read, bound - wanted);
  }
  for (Connection* waiter : std::exchange(awaiting_room_, {})) runnable_.push_back(waiter);
}

/// Closes connections that have not been clear since the given time, the longest first, down to `enough_bytes`.
void Connections::evict(Instant clear_before, std::size_t enough_bytes) {
  std::vector<Connection*> holders;
  for (const auto& [age, connection] : all_) {
    if (connection->held_bytes > 0 && connection->last_clear < clear_before) holders.push_back(connection.get());
  }
  // Small holders go last, since they free next to nothing.
  std::ranges::stable_sort(holders, {}, [](const Connection* holder) {
    return std::pair(holder->held_bytes <= limits::small_message_bytes, holder->last_clear);
  });
  std::size_t left = held_bytes_;
  for (Connection* holder : holders) {
    if (left <= enough_bytes) return;
    left -= holder->held_bytes;
    pipeline_.close_at(Bound::buffer_bytes, *holder, "it has held its share the longest");
  }
}

void Connections::release(Connection& connection) {
  if (connection.link == nullptr) return;
  std::exchange(connection.link, nullptr)->close();
  service_.watches.remove_all(connection);
  service_.streams.close_all(connection);
  const auto attached = by_session_.find(connection.caller.session);
  if (attached != by_session_.end() && attached->second == &connection) by_session_.erase(attached);
  if (!by_session_.contains(connection.caller.session))
    replica_.session_tracker().cancel_confirmation(connection.caller.session);
  connection.catch_up.reset();
  connection.backup.reset();
  for (Buffer* buffer : buffers_of(connection)) *buffer = Buffer();
  count_buffers(connection);
}

}  // namespace rookery::member
