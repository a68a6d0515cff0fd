#include "member/requests/client_sessions.hpp"

#include <algorithm>
#include <vector>

namespace rookery::member {
namespace {

using Phase = ClientSession::Phase;

/// When a large reply does not fit in the free buffer space, the member closes clients that have held buffers for this
/// long. Until then, those clients have time to read their replies.
constexpr Millis time_to_read{5'000};
/// A member without a quorum keeps its clients waiting for at most this long after its last contact with a leader.
/// ZooKeeper's usual `syncLimit` comes to the same time.
constexpr Millis longest_suspension{10'000};
/// A suspended client is let go with this much of its timeout left, so that it can find another member.
constexpr Millis time_to_move{4'000};

bool has_ensemble_session(const ClientSession& client) {
  return !client.is_local() && (client.phase() == Phase::attaching || client.caller.session != SessionId{});
}

/// Whether the client reads without a session, and has not agreed to stale reads from a member without a quorum.
bool is_ensemble_reader(const ClientSession& client) { return client.is_sessionless && !client.is_local(); }

void schedule(ClientSession& client, std::deque<ClientSession*>& queue) {
  if (client.share.is_scheduled) return;
  client.share.is_scheduled = true;
  queue.push_back(&client);
}

}  // namespace

ClientSessions::ClientSessions(Service& service, Pipeline& pipeline, replica::Replica& replica)
    : service_(service), pipeline_(pipeline), replica_(replica) {
  replica.session_tracker().on_confirmed([this](SessionId session, Instant time) {
    const auto found = by_session_.find(session);
    if (found != by_session_.end()) found->second->on_confirmed(time);
  });
}

ClientSession& ClientSessions::open(Link& link, ClientInfo info) {
  ++last_serial_;
  std::unique_ptr<ClientSession>& client = all_[last_serial_];
  client = std::make_unique<ClientSession>(service_, replica_, last_serial_, link, std::move(info));
  advance(*client);
  return *client;
}

void ClientSessions::receive(ClientSession& client, Buffer input, bool at_once) {
  client.input.take_back(std::move(input), service_.now.steady);
  if (client.is_closed()) return;
  if (!at_once) {
    client.share.wait = Wait::turn;
    schedule(client, runnable_);
    return count_buffers(client);
  }
  advance(client);
  if (client.share.wait == Wait::buffers) client.note_sign_of_life();
}

void ClientSessions::assign(SessionId session, ClientSession* client) {
  const auto old = by_session_.extract(session);
  if (old && old.mapped() != client) old.mapped()->close();
  if (client != nullptr && !client->is_closed()) by_session_[session] = client;
}

const ClientSession* ClientSessions::find(SessionId session) const {
  const auto found = by_session_.find(session);
  return found == by_session_.end() || found->second->is_closed() ? nullptr : found->second;
}

void ClientSessions::close_local_sessions() {
  for (const auto& [serial, client] : all_) {
    if (client->is_local()) client->close();
  }
}

void ClientSessions::close_ensemble_sessions() {
  for (const auto& [serial, client] : all_) {
    if (has_ensemble_session(*client) || is_ensemble_reader(*client)) client->close();
  }
  is_suspended_ = false;
}

void ClientSessions::suspend_sessions() {
  is_suspended_ = true;
  for (const auto& [serial, client] : all_) {
    if (is_ensemble_reader(*client)) client->close();
    close_if_suspended_too_long(*client);
  }
}

void ClientSessions::resume_sessions() {
  if (!is_suspended_) return;
  is_suspended_ = false;
  for (const auto& [serial, client] : all_) {
    if (!client->is_closed() && client->share.wait == Wait::turn) schedule(*client, runnable_);
  }
}

bool ClientSessions::is_suspended(const ClientSession& client) const {
  return is_suspended_ && has_ensemble_session(client);
}

void ClientSessions::close_if_suspended_too_long(ClientSession& client) {
  if (!is_suspended(client)) return;
  const Instant::duration cut_off_for = service_.now.steady - replica_.quorum().last_contact();
  if (cut_off_for > std::min(longest_suspension, client.timeout() - time_to_move)) client.close();
}

/// Runs the client's requests until one must wait, and arranges for the client's next turn.
void ClientSessions::advance(ClientSession& client) {
  if (client.is_closed()) return;
  if (is_suspended(client)) {
    client.share.wait = Wait::turn;
    return count_buffers(client);
  }

  const std::size_t bound = service_.settings.max_buffer_bytes;
  Pipeline::Room room{is_short_of_buffers(), bound - std::min(held_bytes_, bound)};
  const std::uint64_t received = client.traffic().received;
  const bool had_read_all = client.output.empty();
  client.share.wait = pipeline_.advance(client, room);
  if (had_read_all && client.traffic().received != received) client.share.last_idle = service_.now.steady;
  largest_awaited_reply_ = std::max(largest_awaited_reply_, room.wanted);

  switch (client.share.wait) {
    case Wait::input:
      client.ask_for_input();
      break;
    case Wait::replies:  // `send` schedules the client once the socket has taken some of its replies.
      break;
    case Wait::log:
      schedule(client, awaiting_log_);
      break;
    case Wait::buffers:
      schedule(client, room.wanted > 0 ? awaiting_large_reply_ : awaiting_buffers_);
      break;
    case Wait::job:
      schedule(client, awaiting_job_);
      break;
    case Wait::turn:
      schedule(client, runnable_);
      break;
  }
  if (client.output.empty()) return count_buffers(client);
  // Flushing at once writes the replies while they are still in the processor's cache.
  service_.outbox.note(client);
  flush();
}

bool ClientSessions::has_scheduled(bool log_has_room) const {
  return !runnable_.empty() || (!awaiting_log_.empty() && log_has_room) ||
         (!awaiting_buffers_.empty() && !is_short_of_buffers());
}

void ClientSessions::on_job_done() {
  runnable_.insert(runnable_.end(), awaiting_job_.begin(), awaiting_job_.end());
  awaiting_job_.clear();
}

void ClientSessions::run_scheduled(bool log_has_room, const std::function<bool()>& has_time) {
  // A client that needs another turn goes to the back of its queue. Each queue gets at least one turn even if the time
  // is up, so that no queue can starve another.
  const auto run = [&](Queue& queue, const auto& may_run) {
    constexpr std::size_t most_turns = 32;
    for (std::size_t left = std::min(queue.size(), most_turns); left > 0 && may_run(); --left) {
      ClientSession& client = *queue.front();
      queue.pop_front();
      client.share.is_scheduled = false;
      advance(client);
      if (!has_time()) return;
    }
  };
  run(awaiting_buffers_, [this] { return !is_short_of_buffers(); });
  run(awaiting_log_, [=] { return log_has_room; });
  run(runnable_, [] { return true; });
}

void ClientSessions::flush() {
  const auto flush_one = [this](watch::Watcher& watcher) {
    auto& client = static_cast<ClientSession&>(watcher);
    if (client.has_lost_event) client.close_at(Bound::buffer_bytes, "its events do not fit");
    if (!client.is_closed()) send(client);
    if (client.is_closed() && !client.is_released()) release(client);
  };
  service_.outbox.drain(flush_one);
  if (held_bytes_ <= service_.settings.max_buffer_bytes) return;
  evict(Instant::max(), service_.settings.max_buffer_bytes / 2);
  service_.outbox.drain(flush_one);
}

/// Hands over the client's new output, and acts on whatever progress the transport has reported so far.
void ClientSessions::send(ClientSession& client) {
  sending_to_ = &client;
  client.send_output();
  sending_to_ = nullptr;

  const bool has_progressed = client.output.take_progress();
  // While the member takes no input from the client, it cannot see the client's pings. So when the client reads its
  // output, that counts as a sign of life instead.
  if (has_progressed && client.share.wait != Wait::input) client.note_sign_of_life();

  if (client.phase() == Phase::finishing && client.output.empty() && client.queue.empty()) return client.close();
  if (client.output.backlog() > limits::backlog_bytes)
    return client.close_at(Bound::backlog_bytes, "it has fallen too far behind its watches; its session lives on");

  const bool has_reads_to_run = client.queue.writes_in_flight() == 0 && !client.queue.empty();
  if (has_progressed && (client.share.wait == Wait::replies || has_reads_to_run)) schedule(client, runnable_);
  service_.streams.unblock(client);
  count_buffers(client);
}

void ClientSessions::release(ClientSession& client) {
  service_.watches.remove_all(client);
  service_.streams.close_all(client);
  const SessionId session = client.caller.session;
  const auto attached = by_session_.find(session);
  if (attached != by_session_.end() && attached->second == &client) by_session_.erase(attached);
  if (!by_session_.contains(session)) replica_.session_tracker().cancel_confirmation(session);
  client.release();
  count_buffers(client);
  ROOKERY_CHECK(client.share.counted_bytes == 0 && client.watch_bytes == 0);
}

void ClientSessions::sweep() {
  const bool is_deadlocked = are_buffers_deadlocked();
  for (auto next = all_.begin(); next != all_.end();) {
    ClientSession& client = *next->second;
    if (!client.is_released()) sweep(client, is_deadlocked);
    const bool is_pointed_to = client.queue.writes_in_flight() > 0 || client.share.is_scheduled || client.is_in_outbox;
    next = client.is_released() && !is_pointed_to ? all_.erase(next) : std::next(next);
  }
  ROOKERY_CHECK(!all_.empty() || (held_bytes_ == 0 && by_session_.empty()));
  make_room();
}

void ClientSessions::sweep(ClientSession& client, bool is_deadlocked) {
  const Instant now = service_.now.steady;
  ClientSession::Share& share = client.share;

  // A client that has read everything and waits for the member is not silent by its own fault. The exception is a wait
  // for buffers, which other clients can prolong without end: a session can still expire during such a wait.
  const bool waits_for_member = share.wait != Wait::input && client.output.empty();
  if (waits_for_member && share.wait != Wait::buffers) client.note_sign_of_life();
  if (client.set_watches.is_running() && !is_suspended(client))
    client.set_watches.send_heartbeat_if_due(client, service_);
  if (client.has_output_to_poll()) service_.outbox.note(client);

  const bool is_blameless = waits_for_member && !(is_deadlocked && share.wait == Wait::buffers);
  if (is_blameless || (client.input.is_idle() && client.output.empty())) share.last_idle = now;

  close_if_suspended_too_long(client);
  const bool has_local_session = client.is_local() && !client.is_sessionless;
  if (has_local_session && now - client.confirmed_at() > client.timeout()) client.close();
  // No lease limits how long a connection lasts before its handshake, or while its last replies are unread.
  const bool has_lease = client.phase() == Phase::open || client.phase() == Phase::attaching;
  const Instant since = client.phase() == Phase::finishing ? share.last_idle : client.opened.steady;
  if (!has_lease && now - since > limits::handshake_time) client.close();

  client.free_idle_buffers();
  count_buffers(client);
}

void ClientSessions::count_buffers(ClientSession& client) {
  // An empty buffer is kept for the client's next burst only while three quarters of the bound are free.
  if (held_bytes_ > service_.settings.max_buffer_bytes / 4) client.free_idle_buffers();
  held_bytes_ -= client.share.counted_bytes;
  client.share.counted_bytes = client.held_bytes();
  held_bytes_ += client.share.counted_bytes;
}

/// Whether the clients that wait for buffers hold so many themselves that the shortage may never end.
bool ClientSessions::are_buffers_deadlocked() const {
  std::size_t bytes = 0;
  for (const ClientSession* waiter : awaiting_buffers_) bytes += waiter->share.counted_bytes;
  return is_short_of_buffers() && bytes > service_.settings.max_buffer_bytes / 2;
}

void ClientSessions::make_room() {
  const Instant now = service_.now.steady;
  const std::size_t bound = service_.settings.max_buffer_bytes;
  if (is_short_of_buffers()) {
    evict(now - limits::hoarding_time, bound / 2);
  } else if (largest_awaited_reply_ > 0) {
    evict(now - time_to_read, bound - std::min(largest_awaited_reply_, bound));
  }
  // The clients with large replies try again, and ask for room again if theirs still does not fit.
  runnable_.insert(runnable_.end(), awaiting_large_reply_.begin(), awaiting_large_reply_.end());
  awaiting_large_reply_.clear();
  largest_awaited_reply_ = 0;
}

/// Closes clients until the others hold at most `target_bytes`. It picks only among those that have held their buffers
/// since before `idle_before`, and takes first the ones that have held them longest.
void ClientSessions::evict(Instant idle_before, std::size_t target_bytes) {
  std::vector<ClientSession*> holders;
  for (const auto& [serial, client] : all_) {
    if (client->share.counted_bytes > 0 && client->share.last_idle < idle_before) holders.push_back(client.get());
  }
  // Clients with small buffers go last, since closing them frees next to nothing.
  std::ranges::stable_sort(holders, {}, [](const ClientSession* holder) {
    return std::pair(holder->share.counted_bytes <= limits::small_message_bytes, holder->share.last_idle);
  });
  std::size_t left = held_bytes_;
  for (ClientSession* holder : holders) {
    if (left <= target_bytes) return;
    left -= holder->share.counted_bytes;
    holder->close_at(Bound::buffer_bytes, "it has held its share the longest");
  }
}

}  // namespace rookery::member
