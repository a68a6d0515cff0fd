#include "member/member.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/handshake.hpp"
#include "member/requests/lookahead.hpp"
#include "member/state/legacy.hpp"
#include "member/state/reconfig.hpp"

namespace rookery::member {
namespace {

using Effect = state::Outcome::Effect;

constexpr Millis sweep_interval{100};

/// A message from another member that is larger than this carries entries or a snapshot.
constexpr std::size_t largest_heartbeat_bytes = 256;

/// At most this many commands are applied in one turn.
constexpr std::size_t turn_commands = 4'096;
/// Output goes to the sockets once there is this much, even in the middle of a transaction's events.
constexpr std::size_t flush_bytes = 8 * limits::mib;

replica::Replica start_replica(Service& service, Host& host) {
  const Settings& settings = service.settings;
  const state::Rules rules{settings.extended_types, settings.enforce_quota, settings.extra_schemes,
                           settings.max_tree_bytes};
  replica::Position position = load_checkpoint(service, host);
  StoredLog log = host.load_log(position.index);
  service.now = host.now();
  return {{settings.member, settings.servers, rules, settings.may_found},
          std::move(log),
          std::move(position),
          service.machine,
          host,
          service.now};
}

/// The roster starts as the server lines of the member that created the ensemble. If that member's own line says
/// 0.0.0.0, the roster lacks its host name. A member whose zoo.cfg has the name then proposes to fill it in.
void name_founder(const Service& service, Proposals& proposals) {
  state::Reconfig change{.expected_version = to_int(service.machine.roster_version())};
  for (ServerLine server : service.machine.roster()) {
    change.reachable.push_back(server.id);  // No vote changes, so no member needs to be checked.
    const ServerLine* listed = find_line(service.settings.servers, server.id);
    if (!is_every_interface(server.host) || listed == nullptr || is_every_interface(listed->host)) continue;
    server.host = listed->host;
    change.joining += server.text() + '\n';
  }
  if (!change.joining.empty()) proposals.propose(wire::OpCode::reconfig, change.encode());
}

}  // namespace

Member::Member(Settings settings, Host& host)
    : host_(host),
      service_(std::move(settings), host),
      replica_(start_replica(service_, host)),
      proposals_(service_, replica_.proposer()),
      pipeline_(service_, host, replica_, proposals_),
      clients_(service_, pipeline_, replica_),
      checkpointer_(service_, host, replica_),
      reaper_(service_, proposals_),
      inspector_(service_, host, replica_, pipeline_, proposals_, clients_) {
  enter();
}

/// Every call into the member starts with this, since any of them may leave work for a turn.
void Member::enter() {
  read_clock();
  host_.request_turn();
}

/// After the process has been paused, its state may be far out of date. So a pause must be noticed, and the clients be
/// suspended or closed, before any of them is answered.
void Member::read_clock() {
  service_.now = host_.now();
  if (replica_.notice_pause()) follow_condition();
}

bool Member::is_read_only() const { return serves_read_only(service_, replica_); }

/// Estimates the leader's wall clock. The changes in the history carry the leader's time, so a follower whose own clock
/// runs ahead would otherwise trim them too early.
std::int64_t Member::ensemble_unix_ms() const {
  const Now& now = service_.now;
  if (replica_.driver().is_leader()) return now.unix_ms;
  if (!last_stamp_) return 0;
  return std::min(now.unix_ms, last_stamp_->unix_ms + (now.steady - last_stamp_->steady) / Millis(1));
}

ClientSession& Member::on_accepted(Link& link, ClientInfo info) {
  enter();
  return clients_.open(link, std::move(info));
}

void Member::on_received(ClientSession& client, Buffer input) {
  enter();
  clients_.receive(client, std::move(input), client_share_.admits_input(service_.now.steady));
}

/// A transport on the core thread calls this from inside `Link::send`, in the middle of a flush. So this only records
/// the progress, and a flush acts on it.
void Member::on_sent(ClientSession& client, Buffer rest) {
  client.output.on_sent(std::move(rest));
  if (clients_.is_sending_to(client)) return;
  service_.outbox.note(client);
  host_.request_turn();
}

void Member::on_writable(ClientSession& client) {
  enter();
  client.output.on_writable();
  service_.outbox.note(client);
}

void Member::on_disconnected(ClientSession& client) {
  enter();
  client.close();
  clients_.flush();
}

std::unique_ptr<SnapshotWriter> Member::on_peer_message(MemberId from, std::string_view bytes) {
  enter();
  if (bytes.size() > largest_heartbeat_bytes) client_share_.note_replication();
  return replica_.on_message(from, bytes);
}

void Member::on_peer_up(MemberId peer) {
  enter();
  replica_.on_link_up(peer);
}

void Member::on_peer_down(MemberId peer) {
  enter();
  replica_.on_link_down(peer);
}

bool Member::hand_over() {
  enter();
  return replica_.reconciler().transfer_leadership(0, service_.now.steady);
}

void Member::on_log_written(std::size_t writes) {
  enter();
  replica_.driver().on_log_written(writes, service_.now.steady);
}

void Member::on_checkpoint_saved() {
  enter();
  checkpointer_.on_saved();
}

void Member::on_job_done(const std::function<void()>& done) {
  enter();
  done();
  clients_.on_job_done();
}

void Member::reset_connection_traffic() {
  for (const auto& [serial, client] : clients_.all()) client->reset_traffic();
}

Instant Member::turn() {
  read_clock();
  const Instant now = service_.now.steady;

  // New writes leave first, so that the disk and the other members work on them during the rest of the turn.
  replica_.proposer().flush(service_.now);

  // The replies to applied writes are flushed before anything else is done, because clients are waiting for them.
  // Streams read the history, so they must run after the entries are applied and the history is trimmed.
  apply_committed();
  clients_.flush();
  service_.history.trim(ensemble_unix_ms());
  service_.streams.run(now);

  // Each of these does one bounded slice, and their order does not matter.
  serve_waiting_clients();
  inspector_.run();
  checkpointer_.gather();
  if (now >= next_sweep_) {
    clients_.sweep();
    service_.hot_paths.expire(now);
    next_sweep_ = now + sweep_interval;
  }

  // The tick works out the member's condition, which decides whether clients are served. It must come after the sweep,
  // which renews the leases of clients that wait for this member, and before the leader expires any session.
  replica_.tick();
  follow_condition();
  if (replica_.driver().is_leader()) propose_as_leader();

  // The steps above may have made output and commands, which must not wait for the next turn.
  clients_.flush();
  replica_.proposer().flush(service_.now);

  if (can_apply() || checkpointer_.is_gathering() || service_.streams.has_ready() || inspector_.has_ready() ||
      clients_.has_scheduled(log_has_room()))
    return now;
  const bool reaps = is_serving() && replica_.driver().is_leader() && log_has_room();
  return std::min({next_sweep_, replica_.next_tick(), reaps ? reaper_.due() : Instant::max(),
                   service_.streams.next_due().value_or(Instant::max())});
}

void Member::serve_waiting_clients() {
  const bool is_behind = is_serving() && replica_.health().is_falling_behind(service_.now.steady);
  const std::optional<Instant> end = client_share_.begin_slice(is_behind, host_.now().steady);
  if (!end || !clients_.has_scheduled(log_has_room())) return;
  clients_.run_scheduled(log_has_room(), [&] { return host_.now().steady < *end; });
  client_share_.end_slice(host_.now().steady);
}

/// Suspends, resumes or closes the clients, to match the condition that the replica has last worked out.
void Member::follow_condition() {
  const replica::Condition before = std::exchange(followed_, condition());
  const bool has_quorum = condition().readiness != replica::Readiness::no_quorum;
  if (has_quorum && before.readiness == replica::Readiness::no_quorum) clients_.close_local_sessions();
  if (is_serving()) {
    if (before.is_serving()) return;
    clients_.resume_sessions();
    if (service_.machine.roster().empty()) return;
    log::info("this member has its quorum, and serves clients");
    return name_founder(service_, proposals_);
  }
  if (before.is_serving()) {
    if (!has_quorum) log::warning("this member has lost its quorum");
    clients_.suspend_sessions();
  }
  if (clients_.has_suspended_sessions() && !replica_.health().is_worth_waiting_for(service_.now.steady)) {
    log::warning("this member closes its clients' connections ({})", describe(condition()));
    clients_.close_ensemble_sessions();
  }
}

/// Proposes what only the leader may: the first roster, the removal of spent nodes, and the expiry of sessions.
void Member::propose_as_leader() {
  const replica::Driver& driver = replica_.driver();
  const replica::Founding& founding = replica_.founding();
  if (!has_proposed_founding_ && !founding.is_founded() && founding.may_found() &&
      replica_.proposer().is_registered()) {
    has_proposed_founding_ = true;
    proposals_.propose(state::command::found,
                       state::command::found_body(driver.log().membership().ensemble, service_.settings.servers));
  }
  if (is_serving() && log_has_room()) reaper_.run();
  while (const std::optional<SessionId> id = replica_.session_tracker().take_expired(service_.now.steady)) {
    const state::Session& session = *service_.machine.find_session(*id);
    if (expiries_.allows(service_.now.steady)) {
      log::info("session {:#x} expires after {} ms of silence", static_cast<std::uint64_t>(*id),
                session.timeout.count());
    }
    proposals_.propose(state::command::expire_session,
                       state::command::expire_session_body(*id, session.attach, driver.term()));
  }
}

void Member::apply_committed() {
  if (!batch_) checkpointer_.start_if_due();
  for (std::size_t done = 0; done < turn_commands && service_.outbox.bytes() < flush_bytes && can_apply(); ++done) {
    if (!batch_) {
      begin_entry();
    } else {
      if (next_command_ % lookahead == 0) prefetch_for_writes(service_.machine.tree(), *batch_);
      execute(batch_->next(), {batch_->id.number, next_command_});
      ++next_command_;
    }
    if (batch_ && batch_->at_end()) batch_.reset();
    if (!batch_) checkpointer_.start_if_due();
  }
}

void Member::begin_entry() {
  const std::optional<LogEntry> entry = replica_.driver().take_committed(service_.now.steady);
  if (!entry) return;
  client_share_.note_replication();
  checkpointer_.note_entry(entry->payload->size());
  const state::Batch& batch = batch_.emplace(*entry);
  next_command_ = 0;
  const bool is_admitted = service_.machine.admit(batch);
  if (!is_admitted) return batch_.reset();
  if (batch.unix_ms != 0) last_stamp_ = {service_.now.steady, batch.unix_ms};
  batch_is_ours_ = replica_.proposer().claim(batch, service_.now.steady);
}

/// Applies one command. Its events go out before its reply, so a client hears of a change before it can see it.
void Member::execute(const state::Command& command, replica::Ticket ticket) {
  state::Machine& machine = service_.machine;
  reply_.clear();
  state::Outcome outcome = machine.execute(*batch_, command, reply_);
  ClientSession* const waiting = batch_is_ours_ ? proposals_.on_applied(ticket) : nullptr;
  if (service_.settings.audit && batch_is_ours_)
    audit(waiting, command, outcome.error, reply_.view(), machine.changes());

  if (outcome.effect == Effect::new_timeline) {
    replica_.session_tracker().on_all_sessions_ended();
    return service_.history.start_anew(machine.last_zxid());
  }
  if (outcome.effect != Effect::none) {
    // This closes the session's old connection. A client that ends its own session stays connected, so that it gets
    // the events for its ephemeral nodes and then the reply.
    clients_.assign(outcome.session, waiting);
    replica_.session_tracker().on_session_changed(outcome.session, service_.now.steady);
  }
  // An expiry that is replayed from the log at a start was counted by the previous run.
  if (is_serving() && outcome.effect == Effect::ended && command.op != wire::OpCode::close_session)
    ++service_.totals.expired_sessions;
  for (const state::Change& change : machine.changes()) publish(change, {machine.last_zxid(), batch_->unix_ms});
  if (waiting == nullptr) return;
  if (command.czxid_prefix) state::legacy::answer_as_multi(command.op, outcome, reply_);
  pipeline_.complete(*waiting, ticket, outcome, reply_.view());
}

void Member::publish(const state::Change& change, state::Stamp stamp) {
  service_.hot_paths.begin_change();
  service_.streams.wake(change.path, stamp.zxid);
  service_.history.append(change, stamp);
  service_.totals.watch_events += service_.watches.fire(change, stamp.zxid);
  if (service_.outbox.bytes() >= 2 * flush_bytes) clients_.flush();
}

}  // namespace rookery::member
