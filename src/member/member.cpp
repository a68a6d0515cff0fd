#include "member/member.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/handshake.hpp"
#include "member/requests/lookahead.hpp"
#include "member/state/reconfig.hpp"

namespace rookery::member {
namespace {

using Effect = state::Outcome::Effect;

constexpr Millis sweep_interval{100};

/// A larger message from another member carries entries or a snapshot.
constexpr std::size_t largest_heartbeat_bytes = 256;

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

/// A founder whose own line says 0.0.0.0 does not know its name, so a member whose zoo.cfg has that name supplies it.
void name_founder(const Service& service, Pipeline& pipeline) {
  state::Reconfig change{.expected_version = to_int(service.machine.roster_version())};
  for (ServerLine server : service.machine.roster()) {
    change.reachable.push_back(server.id);  // No vote changes.
    const ServerLine* listed = find_line(service.settings.servers, server.id);
    if (!is_every_interface(server.host) || listed == nullptr || is_every_interface(listed->host)) continue;
    server.host = listed->host;
    change.joining += server.text() + '\n';
  }
  if (!change.joining.empty()) pipeline.propose(wire::OpCode::reconfig, change.encode());
}

}  // namespace

Member::Member(Settings settings, Host& host)
    : host_(host),
      service_(std::move(settings), host),
      replica_(start_replica(service_, host)),
      pipeline_(service_, host, replica_),
      connections_(service_, pipeline_, replica_),
      checkpointer_(service_, host, replica_),
      reaper_(service_, pipeline_),
      inspector_(service_, host, replica_, pipeline_, connections_) {
  enter();
}

void Member::enter() {
  read_clock();
  host_.request_turn();
}

/// After a long pause the state may be far out of date, so the clients must go before any of them is answered.
void Member::read_clock() {
  service_.now = host_.now();
  if (replica_.notice_pause()) follow_readiness();
}

bool Member::is_read_only() const { return serves_read_only(service_, replica_); }

/// The changes in the history carry the leader's time. A follower whose own clock runs ahead must not age them by it.
std::int64_t Member::ensemble_unix_ms() const {
  const Now& now = service_.now;
  if (replica_.driver().is_leader()) return now.unix_ms;
  if (!last_stamp_) return 0;
  return std::min(now.unix_ms, last_stamp_->unix_ms + (now.steady - last_stamp_->steady) / Millis(1));
}

Connection& Member::on_accepted(Link& link, Endpoint peer) {
  enter();
  return connections_.open(link, std::move(peer));
}

void Member::on_received(Connection& connection, std::string_view bytes) {
  enter();
  connections_.receive(connection, bytes, client_share_.admits_input(service_.now.steady));
}

void Member::on_writable(Connection& connection) {
  enter();
  service_.outbox.note(connection);
}

void Member::on_disconnected(Connection& connection) {
  enter();
  pipeline_.close(connection);
  connections_.flush();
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

void Member::reset_connection_traffic() {
  for (const auto& [age, connection] : connections_.all()) connection->traffic = {};
}

Instant Member::turn() {
  read_clock();
  const Instant now = service_.now.steady;
  replica_.proposer().flush(service_.now);  // First, so that the disk and the others work while we do.
  apply_committed();
  connections_.flush();
  service_.history.trim(ensemble_unix_ms());
  service_.streams.run(now);
  serve_waiting_clients();
  inspector_.run();
  checkpointer_.gather();
  if (now >= next_sweep_) {
    connections_.sweep();
    service_.hot_paths.expire(now);
    next_sweep_ = now + sweep_interval;
  }
  replica_.tick();
  follow_readiness();
  if (replica_.driver().is_leader()) lead();
  connections_.flush();
  replica_.proposer().flush(service_.now);

  if (can_apply() || checkpointer_.is_gathering() || service_.streams.has_ready() || inspector_.has_ready() ||
      connections_.has_scheduled(log_has_room()))
    return now;
  const bool reaps = is_serving() && replica_.driver().is_leader() && log_has_room();
  return std::min({next_sweep_, replica_.next_tick(), reaps ? reaper_.due() : Instant::max(),
                   service_.streams.next_due().value_or(Instant::max())});
}

void Member::serve_waiting_clients() {
  const bool is_behind = is_serving() && replica_.health().is_falling_behind(service_.now.steady);
  const std::optional<Instant> end = client_share_.begin_slice(is_behind, host_.now().steady);
  if (!end || !connections_.has_scheduled(log_has_room())) return;
  connections_.run_scheduled(log_has_room(), [&] { return host_.now().steady < *end; });
  client_share_.end_slice(host_.now().steady);
}

void Member::follow_readiness() {
  const replica::Condition before = std::exchange(followed_, condition());
  const bool has_quorum = condition().readiness != replica::Readiness::no_quorum;
  if (has_quorum && before.readiness == replica::Readiness::no_quorum) connections_.close_sessions(/*local=*/true);
  if (is_serving()) {
    if (before.is_serving()) return;
    connections_.resume_sessions();
    if (service_.machine.roster().empty()) return;
    log::info("this member has its quorum, and serves clients");
    return name_founder(service_, pipeline_);
  }
  if (before.is_serving()) {
    if (!has_quorum) log::warning("this member has lost its quorum");
    connections_.suspend_sessions();
  }
  if (connections_.has_suspended_sessions() && !replica_.health().is_worth_waiting_for(service_.now.steady)) {
    log::warning("this member closes its clients' connections ({})", describe(condition()));
    connections_.close_sessions(/*local=*/false);
  }
}

/// The commands that only the leader proposes.
void Member::lead() {
  const replica::Driver& driver = replica_.driver();
  const replica::Founding& founding = replica_.founding();
  if (!has_proposed_founding_ && !founding.is_founded() && founding.may_found() &&
      replica_.proposer().is_registered()) {
    has_proposed_founding_ = true;
    pipeline_.propose(state::command::found,
                      state::command::found_body(driver.log().membership().ensemble, service_.settings.servers));
  }
  if (is_serving() && log_has_room()) reaper_.run();
  while (const std::optional<SessionId> id = replica_.session_tracker().take_expired(service_.now.steady)) {
    const state::Session& session = *service_.machine.find_session(*id);
    if (expiries_.allows(service_.now.steady)) {
      log::info("session {:#x} expires after {} ms of silence", static_cast<std::uint64_t>(*id),
                session.timeout.count());
    }
    pipeline_.propose(state::command::expire_session,
                      state::command::expire_session_body(*id, session.attach, driver.term()));
  }
}

void Member::apply_committed() {
  if (!batch_) checkpointer_.start_if_due();
  std::size_t executed = 0;
  for (std::size_t done = 0; done < turn_commands && service_.outbox.bytes() < flush_bytes && can_apply(); ++done) {
    if (!batch_) {
      begin_entry();
      executed = 0;
    } else {
      if (executed++ % lookahead == 0) prefetch_for_writes(service_.machine.tree(), *batch_);
      execute(batch_->next());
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
  if (!service_.machine.admit(batch)) return batch_.reset();
  if (batch.unix_ms != 0) last_stamp_ = {service_.now.steady, batch.unix_ms};
  batch_is_ours_ = replica_.proposer().claim(batch, service_.now.steady);
}

void Member::execute(const state::Command& command) {
  state::Machine& machine = service_.machine;
  reply_.clear();
  const state::Outcome outcome = machine.execute(*batch_, command, reply_);
  Connection* proposer = batch_is_ours_ ? pipeline_.take_proposer() : nullptr;
  if (service_.settings.audit && batch_is_ours_)
    audit(proposer, command, outcome.error, reply_.view(), machine.changes());

  if (outcome.effect == Effect::new_timeline) {
    replica_.session_tracker().on_all_sessions_ended();
    return service_.history.start_anew(machine.last_zxid());
  }
  if (outcome.effect != Effect::none) {
    // A client that closes its own session still gets the events of that, and then the reply.
    connections_.assign(outcome.session, proposer);
    replica_.session_tracker().on_session_changed(outcome.session, service_.now.steady);
  }
  // What is replayed at a start has been counted before.
  if (is_serving() && outcome.effect == Effect::ended && command.op != wire::OpCode::close_session)
    ++service_.totals.expired_sessions;
  for (const state::Change& change : machine.changes()) publish(change, {machine.last_zxid(), batch_->unix_ms});
  if (proposer != nullptr) pipeline_.complete(*proposer, outcome, reply_.view());
}

void Member::publish(const state::Change& change, state::Stamp stamp) {
  service_.hot_paths.begin_change();
  service_.streams.wake(change.path, stamp.zxid);
  service_.history.append(change, stamp);
  service_.totals.watch_events += service_.watches.fire(change, stamp.zxid);
  if (service_.outbox.bytes() >= 2 * flush_bytes) connections_.flush();
}

}  // namespace rookery::member
