#include "member/requests/client_sessions.hpp"

#include <algorithm>
#include <vector>

namespace rookery::member {
namespace {

using Phase = ClientSession::Phase;

/// In its turn at the log, a client may propose this much.
constexpr std::int64_t log_quantum = 16 * limits::kib;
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

template <class Hook>
ClientSession* take_first(Line<Hook>& line) {
  if (line.empty()) return nullptr;
  ClientSession* const first = &line.front();
  line.pop_front();
  return first;
}

}  // namespace

ClientSessions::ClientSessions(Service& service, Host& host, replica::Replica& replica, const Proposals& proposals,
                               BufferBudget& budget, Pipeline& pipeline)
    : service_(service), host_(host), replica_(replica), proposals_(proposals), budget_(budget), pipeline_(pipeline) {
  replica.session_tracker().on_confirmed([this](SessionId session, Instant time) {
    const auto found = by_session_.find(session);
    if (found != by_session_.end()) found->second->on_confirmed(time);
  });
}

ClientSession& ClientSessions::open(Link& link, ClientInfo info) {
  ++last_serial_;
  std::unique_ptr<ClientSession>& client = all_[last_serial_];
  client = std::make_unique<ClientSession>(service_, host_, replica_, last_serial_, link, std::move(info));
  ++connections_;
  budget_.set_connection_count(connections_);
  client->ask_for_input(budget_.share());
  return *client;
}

void ClientSessions::receive(ClientSession& client, Buffer input, bool at_once) {
  client.input.take_back(std::move(input), service_.now.steady);
  if (client.is_closed()) return;
  if (!client.output.is_socket_full()) client.share.last_progress = service_.now.steady;
  if (at_once) return advance(client);
  client.share.wait = Wait::turn;
  schedule(client);
  budget_.count(client);
}

/// A transport on the core thread calls this from inside `Link::send`, and `send` then acts on the progress.
bool ClientSessions::on_sent(ClientSession& client, Buffer rest) {
  client.on_sent(std::move(rest));
  if (sending_to_ == &client) return false;
  if (client.output.has_pieces()) {
    service_.outbox.note(client);
  } else {
    service_.outbox.note_urgent(client);
  }
  return true;
}

void ClientSessions::on_disconnected(ClientSession& client) {
  client.close();
  if (!client.is_released()) release(client);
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
    if (!client->is_closed() && client->share.wait == Wait::turn) schedule(*client);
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

// Turns.

/// Gives the client a turn. It gets a share of the log only if no other client is in line for that.
void ClientSessions::advance(ClientSession& client) {
  Pipeline::Turn turn{.write_bytes = awaiting_log_.empty() ? static_cast<std::int64_t>(proposals_.room()) : 0};
  advance(client, turn);
}

/// Runs the client's requests until one must wait, and arranges for the client's next turn.
void ClientSessions::advance(ClientSession& client, Pipeline::Turn& turn) {
  ClientSession::Share& share = client.share;
  client.TurnHook::unlink();
  if (client.is_closed()) return;
  if (is_suspended(client)) {
    share.wait = Wait::turn;
    client.WaitHook::unlink();
    return budget_.count(client);
  }

  const bool has_new_input = share.wait == Wait::input || share.wait == Wait::turn;
  turn.ends = service_.timer.last() + slice_time / 2;
  share.wait = pipeline_.advance(client, turn);
  share.is_heavy = turn.work >= Pipeline::heavy_turn_work || client.word != nullptr;
  budget_.end_call();
  // The member now stops reading this socket, so it cannot see the client's pings. The bytes that have just arrived
  // count as a sign of life instead.
  if (has_new_input && share.wait != Wait::input && !client.input.view().empty()) client.note_sign_of_life();

  stand_in_line(client, turn.reads_wait.value_or(share.wait));
  if (share.wait == Wait::turn) schedule(client);
  if (share.wait == Wait::input) client.ask_for_input(budget_.share());
  const Instant arrived = client.input.arrived();
  // Sending at once writes the replies while they are still in the processor's cache.
  if (client.output.has_queued() && !client.is_closed()) {
    send(client);
  } else {
    budget_.count(client);
  }

  const Instant end = service_.timer.lap([&] {
    const bool is_word = client.timeout() == Millis(0) && client.phase() != Phase::awaiting_handshake;
    if (is_word) return "a four-letter word from " + client.peer.address;
    return describe_request(turn.last_op, "", client.caller.session, client.peer.address);
  });
  if (turn.reads > 0) service_.totals.reads.add(end - arrived, turn.reads);
}

/// A client that still waits for the same thing keeps its place.
void ClientSessions::stand_in_line(ClientSession& client, Wait wait) {
  if (client.share.line != wait) client.WaitHook::unlink();
  client.share.line = wait;
  if (client.WaitHook::is_linked()) return;
  switch (wait) {
    case Wait::log:
      return awaiting_log_.push_back(client);
    case Wait::buffers:
      return budget_.enqueue(client);
    case Wait::transaction:
      return awaiting_transaction_.push_back(client);
    case Wait::long_read:
      return awaiting_long_read_.push_back(client);
    case Wait::job:
      return awaiting_job_.push_back(client);
    case Wait::replies:  // `send` schedules the client once the socket has taken some of its replies.
    case Wait::input:
    case Wait::turn:
      return;
  }
}

void ClientSessions::schedule(ClientSession& client) {
  if (!client.TurnHook::is_linked()) (client.share.is_heavy ? heavy_ : light_).push_back(client);
}

void ClientSessions::on_job_done() {
  while (ClientSession* client = take_first(awaiting_job_)) schedule(*client);
  for (const std::uint64_t serial : std::exchange(awaiting_block_, {})) {
    if (const auto found = all_.find(serial); found != all_.end()) service_.outbox.note(*found->second);
  }
}

bool ClientSessions::has_scheduled() {
  return !light_.empty() || !heavy_.empty() || (!awaiting_log_.empty() && log_has_room()) || budget_.can_call() ||
         (!awaiting_transaction_.empty() && !service_.is_mid_transaction()) ||
         (!awaiting_long_read_.empty() && pipeline_.may_begin_long_read());
}

/// Each line has a slice of its own, so that no line can starve another.
void ClientSessions::run_scheduled() {
  run_slice([this] { return take_first(light_); });
  run_slice([this] { return service_.is_mid_transaction() ? nullptr : take_first(awaiting_transaction_); });
  run_slice([this] { return pipeline_.may_begin_long_read() ? take_first(awaiting_long_read_) : nullptr; });
  run_slice([this] { return budget_.call_next(); });
  share_out_log();
  run_slice([this] { return take_first(heavy_); });
}

template <class TakeNext>
void ClientSessions::run_slice(const TakeNext& take_next) {
  constexpr int most_turns = 256;
  const Instant end = service_.timer.last() + slice_time;
  for (int turns = 0; turns < most_turns && service_.timer.last() < end; ++turns) {
    ClientSession* const client = take_next();
    if (client == nullptr) return;
    advance(*client);
    budget_.end_call();
    // If the client is already first in the heavy line again, end the slice, so that one long job does not take it all.
    if (!heavy_.empty() && &heavy_.front() == client) return;
  }
}

/// Deficit round robin: each client in line gets the same number of bytes, whatever the size of its writes.
void ClientSessions::share_out_log() {
  constexpr int most_rounds = 4'096;
  const Instant end = service_.timer.last() + slice_time;
  for (int rounds = 0; rounds < most_rounds && log_has_room() && service_.timer.last() < end; ++rounds) {
    ClientSession* const client = take_first(awaiting_log_);
    if (client == nullptr) return;
    std::int64_t& credit = client->share.log_credit;
    credit = awaiting_log_.empty() ? log_quantum : credit + log_quantum;
    if (credit <= 0) {
      awaiting_log_.push_back(*client);
      continue;
    }
    Pipeline::Turn turn{.write_bytes = credit};
    advance(*client, turn);
    credit = std::min<std::int64_t>(turn.write_bytes, 0);
    // `log_has_room` is true while the member does not serve, so that waiting clients get suspended or closed. Stop if
    // this client is back in line and the proposer is still full.
    if (!replica_.proposer().has_room() && client->WaitHook::is_linked()) return;
  }
}

// Output.

void ClientSessions::flush() {
  service_.outbox.begin_flush();
  flush(&watch::Outbox::take_urgent);
  flush(&watch::Outbox::take_other);
}

void ClientSessions::flush(watch::Watcher* (watch::Outbox::*take_next)()) {
  constexpr std::size_t most_clients = 4'096;
  constexpr std::size_t clients_between_clocks = 8;
  const Instant end = service_.timer.last() + slice_time;
  for (std::size_t flushed = 0; flushed < most_clients && service_.timer.last() < end; ++flushed) {
    watch::Watcher* const watcher = (service_.outbox.*take_next)();
    if (watcher == nullptr) break;
    auto& client = static_cast<ClientSession&>(*watcher);
    const bool is_much = client.output.size() > limits::small_message_bytes || client.output.has_pieces();
    if (client.has_lost_event) client.close_at(Bound::buffer_bytes, "its events do not fit");
    if (!client.is_closed()) send(client);
    if (client.is_closed() && !client.is_released()) release(client);
    if (is_much || (flushed + 1) % clients_between_clocks == 0)
      service_.timer.lap([&] { return "sending to " + client.peer.address; });
  }
}

/// Hands over the client's next output, and acts on whatever progress the transport has reported so far.
void ClientSessions::send(ClientSession& client) {
  using Sending = ClientSession::Sending;
  // A flush is about to close a client that has lost an event, and nothing may be sent to that client before.
  if (client.has_lost_event) return;
  ClientSession::Share& share = client.share;
  service_.outbox.on_flushed(client);
  sending_to_ = &client;
  const Sending sending = client.send_output(budget_.piece_bytes());
  sending_to_ = nullptr;
  if (sending == Sending::goes_on) service_.outbox.note(client);
  if (sending == Sending::awaits_block) awaiting_block_.insert(client.serial);

  const bool has_progressed = client.output.take_progress();
  if (has_progressed) share.last_progress = share.last_sent = service_.now.steady;
  // While the member takes no input from the client, it cannot see the client's pings. So when the client reads its
  // output, that counts as a sign of life instead.
  if (has_progressed && share.wait != Wait::input) client.note_sign_of_life();

  const bool is_all_sent = client.output.empty() && client.queue.empty() && !client.word;
  if (client.phase() == Phase::finishing && is_all_sent) return client.close();
  client.close_if_too_far_behind();
  if (client.is_closed()) return;

  const bool has_reads_to_run = client.queue.writes_in_flight() == 0 && !client.queue.empty();
  const bool is_job_done = client.take_job_done();
  if (is_job_done || (has_progressed && (share.wait == Wait::replies || has_reads_to_run))) schedule(client);
  service_.streams.unblock(client);
  budget_.count(client);
}

void ClientSessions::release(ClientSession& client) {
  service_.watches.remove_all(client);
  service_.streams.close_all(client);
  service_.outbox.on_flushed(client);
  pipeline_.forget(client);
  const SessionId session = client.caller.session;
  const auto attached = by_session_.find(session);
  if (attached != by_session_.end() && attached->second == &client) by_session_.erase(attached);
  if (!by_session_.contains(session)) replica_.session_tracker().cancel_confirmation(session);
  client.release();
  --connections_;
  budget_.set_connection_count(connections_);
  budget_.count(client);
  ROOKERY_CHECK(client.share.counted_bytes == 0 && client.watch_bytes == 0);
}

// Time limits.

void ClientSessions::sweep() {
  for (auto next = all_.begin(); next != all_.end();) {
    ClientSession& client = *next->second;
    if (!client.is_closed()) sweep(client);
    const bool is_pointed_to = client.queue.writes_in_flight() > 0 || client.is_in_outbox || client.is_urgent;
    next = client.is_released() && !is_pointed_to ? all_.erase(next) : std::next(next);
  }
  ROOKERY_CHECK(!all_.empty() || by_session_.empty());
  if (const std::optional<BufferBudget::Shortage> shortage = budget_.shortage()) close_stalled(*shortage);
}

void ClientSessions::sweep(ClientSession& client) {
  const Instant now = service_.now.steady;
  ClientSession::Share& share = client.share;

  // A client that has read all that it could and waits for the member is not silent by its own fault.
  const bool waits_for_member = share.wait != Wait::input && !client.output.is_socket_full();
  if (waits_for_member && (client.output.empty() || client.output.is_behind())) client.note_sign_of_life();
  if (client.set_watches.is_running()) {
    if (!is_suspended(client)) client.set_watches.send_heartbeat_if_due(client, service_);
  } else if (needs_heartbeat(client)) {
    client.send_heartbeat();
  }
  if (client.has_output_to_poll()) service_.outbox.note(client);
  const bool is_held_back = client.phase() == Phase::finishing && !client.output.empty();
  if (!client.holds_up_buffer() && !is_held_back) share.last_progress = now;

  close_if_suspended_too_long(client);
  const bool has_local_session = client.is_local() && !client.is_sessionless;
  if (has_local_session && now - client.confirmed_at() > client.timeout()) client.close();
  // No lease limits how long a connection lasts before its handshake, or while its last replies are unread.
  const bool has_lease = client.phase() == Phase::open || client.phase() == Phase::attaching;
  const Instant since = client.phase() == Phase::finishing ? share.last_progress : client.opened.steady;
  if (!has_lease && now - since > limits::handshake_time) client.close();

  client.free_idle_buffers();
  budget_.count(client);
}

/// A client whose input waits for other clients' work cannot get its pings answered, and would soon give up. One that
/// waits for a log which has stopped should give up, and try another member. Rookery's client takes no such heartbeat.
bool ClientSessions::needs_heartbeat(const ClientSession& client) const {
  const ClientSession::Share& share = client.share;
  const Instant now = service_.now.steady;
  if (share.wait == Wait::input || now - share.last_sent < client.timeout() / 3) return false;
  if (client.phase() != Phase::open || client.knows_extensions || !client.output.empty() || is_suspended(client))
    return false;
  if (service_.is_mid_transaction() || pipeline_.has_long_read() || share.line == Wait::long_read) return true;
  const bool log_moves = proposals_.size() == 0 || now - proposals_.last_applied() < client.timeout() / 4;
  return log_moves && (share.line == Wait::buffers || share.line == Wait::log);
}

/// Closes clients that hold buffers and have stopped reading or sending, until the others hold little enough. It takes
/// first the ones that have stalled for longest.
void ClientSessions::close_stalled(const BufferBudget::Shortage& shortage) {
  const auto bytes_of = [](const ClientSession* client) {
    return std::max(client->share.counted_bytes, client->output.size());
  };
  const Instant stalled_since = service_.now.steady - shortage.stall_time;
  std::vector<ClientSession*> holders;
  for (const auto& [serial, client] : all_) {
    if (!client->is_closed() && client->holds_up_buffer() && client->share.last_progress <= stalled_since)
      holders.push_back(client.get());
  }
  // Clients with small buffers go last, since closing them frees next to nothing.
  std::ranges::stable_sort(holders, {}, [&](const ClientSession* holder) {
    return std::pair(bytes_of(holder) <= limits::small_message_bytes, holder->share.last_progress);
  });
  std::size_t left = budget_.total();
  for (ClientSession* holder : holders) {
    if (left <= shortage.target_bytes) return;
    left -= std::min(bytes_of(holder), left);
    holder->close_at(Bound::buffer_bytes, "it holds buffers, and has stopped reading or sending");
  }
}

}  // namespace rookery::member
