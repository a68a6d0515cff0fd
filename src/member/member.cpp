#include "member/member.hpp"

#include <algorithm>

#include "base/address.hpp"
#include "member/requests/handshake.hpp"
#include "member/state/reconfig.hpp"

namespace rookery::member {
namespace {

constexpr Millis sweep_interval{100};

/// A message from another member that is larger than this carries entries or a snapshot.
constexpr std::size_t largest_heartbeat_bytes = 256;

/// At most this many sessions are proposed for expiry in one turn.
constexpr int turn_expiries = 256;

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
    change.reachable.push_back(server.id);  // The voters stay the same, so no member needs to be checked.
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
      budget_(service_),
      pipeline_(service_, host, replica_, proposals_, budget_),
      clients_(service_, host, replica_, proposals_, budget_, pipeline_),
      checkpointer_(service_, host, replica_),
      executor_(service_, host, replica_, proposals_, budget_, pipeline_, clients_, checkpointer_),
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
  service_.timer.start(service_.now.steady);
  if (replica_.notice_pause()) follow_condition();
}

bool Member::is_read_only() const { return serves_read_only(service_, replica_); }

/// Estimates the leader's wall clock. The changes in the history carry the leader's time, so a follower whose own clock
/// runs ahead would otherwise trim them too early.
std::int64_t Member::ensemble_unix_ms() const {
  const Now& now = service_.now;
  if (replica_.driver().is_leader()) return now.unix_ms;
  const std::optional<Now>& stamp = executor_.last_stamp();
  if (!stamp) return 0;
  return std::min(now.unix_ms, stamp->unix_ms + (now.steady - stamp->steady) / Millis(1));
}

ClientSession& Member::on_accepted(Link& link, ClientInfo info) {
  enter();
  return clients_.open(link, std::move(info));
}

void Member::on_received(ClientSession& client, Buffer input) {
  enter();
  clients_.receive(client, std::move(input), client_share_.admits_input(service_.now.steady));
}

/// A transport on the core thread calls this from inside `Link::send`, so it must not read the clock as other calls do.
void Member::on_sent(ClientSession& client, Buffer rest) {
  const bool needs_flush = clients_.on_sent(client, std::move(rest));
  if (needs_flush) host_.request_turn();
}

void Member::on_writable(ClientSession& client) {
  enter();
  client.output.on_writable();
  service_.outbox.note(client);
}

void Member::on_disconnected(ClientSession& client) {
  enter();
  clients_.on_disconnected(client);
}

void Member::on_peer_message(MemberId from, std::string_view bytes, std::string attachment) {
  enter();
  if (bytes.size() + attachment.size() > largest_heartbeat_bytes) client_share_.note_replication();
  replica_.on_message(from, bytes, std::move(attachment));
  service_.timer.lap([from] { return fmt::format("a message from member {}", from); });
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
  service_.timer.lap("the end of a background job");
  clients_.on_job_done();
}

Instant Member::turn() {
  read_clock();
  const Instant now = service_.now.steady;

  // New writes leave first, so that the disk and the other members work on them during the rest of the turn.
  replica_.proposer().flush(service_.now);

  // The replies to applied writes are flushed before anything else is done, because clients are waiting for them.
  // Streams read the history, so they must run after the entries are applied and the history is trimmed.
  TurnTimer& timer = service_.timer;
  apply_committed();
  clients_.flush();
  service_.history.trim(ensemble_unix_ms());
  if (may_run_streams()) service_.streams.run(now);
  timer.lap("the streams");

  // Each of these does one bounded slice, and their order does not matter.
  serve_waiting_clients();
  checkpointer_.gather();
  if (!service_.is_mid_transaction()) inspector_.run();
  service_.watches.tidy();
  if (now >= next_sweep_) {
    timer.lap("an inquiry");
    clients_.sweep();
    service_.hot_paths.expire(now);
    next_sweep_ = now + sweep_interval;
    timer.lap("checking the connections");
  }

  // The tick works out the member's condition, which decides whether clients are served. It must come after the sweep,
  // which renews the leases of clients that wait for this member, and before the leader expires any session.
  replica_.health().set_applying(executor_.is_inside_entry());
  replica_.tick();
  follow_condition();
  if (replica_.driver().is_leader()) propose_as_leader();

  // The steps above may have made commands and output, which must not wait for the next turn.
  replica_.proposer().flush(service_.now);
  if (!service_.outbox.empty()) {
    timer.lap("replication");
    clients_.flush();
  }
  timer.lap("replication");
  timer.end_turn(service_.totals.turns);
  return next_turn();
}

Instant Member::next_turn() {
  const bool has_work = executor_.has_work() || pipeline_.has_long_read() || !service_.outbox.empty() ||
                        checkpointer_.is_gathering() || (may_run_streams() && service_.streams.has_ready()) ||
                        inspector_.has_ready() || service_.watches.needs_tidying() || clients_.has_scheduled();
  if (has_work) return service_.now.steady;
  const std::optional<Instant> stream_due = may_run_streams() ? service_.streams.next_due() : std::nullopt;
  return std::min({next_sweep_, replica_.next_tick(), may_reap() ? reaper_.due() : Instant::max(),
                   stream_due.value_or(Instant::max())});
}

/// The tree must not change during a long read, so no committed command is applied until that read is done.
void Member::apply_committed() {
  pipeline_.continue_long_read();
  if (!pipeline_.has_long_read()) {
    const bool readers_wait =
        clients_.has_transaction_waiters() || service_.streams.has_ready() || inspector_.has_ready();
    const bool has_applied = executor_.run(readers_wait);
    if (has_applied) client_share_.note_replication();
  }
  pipeline_.set_has_commands(executor_.has_work());
  proposals_.set_throttled(checkpointer_.is_falling_behind());
}

bool Member::may_run_streams() const { return !service_.is_mid_transaction() && budget_.has_room_for_streams(); }

bool Member::may_reap() const {
  return is_serving() && replica_.driver().is_leader() && !service_.is_mid_transaction() &&
         proposals_.has_room_for_server();
}

void Member::serve_waiting_clients() {
  const bool is_behind = is_serving() && replica_.health().is_falling_behind(service_.now.steady);
  const bool may_serve = client_share_.begin_slice(is_behind, service_.timer.last());
  if (!may_serve || !clients_.has_scheduled()) return;
  clients_.run_scheduled();
  client_share_.end_slice(service_.timer.last());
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

/// Proposes what only the leader may: the first roster, the removal of empty containers and expired TTL nodes, and the
/// expiry of sessions.
void Member::propose_as_leader() {
  const replica::Driver& driver = replica_.driver();
  const replica::Founding& founding = replica_.founding();
  if (!has_proposed_founding_ && !founding.is_founded() && founding.may_found() &&
      replica_.proposer().is_registered()) {
    has_proposed_founding_ = true;
    proposals_.propose(state::command::found,
                       state::command::found_body(driver.log().membership().ensemble, service_.settings.servers));
  }
  if (may_reap()) reaper_.run();
  for (int expiries = 0; expiries < turn_expiries; ++expiries) {
    const std::optional<SessionId> id = replica_.session_tracker().take_expired(service_.now.steady);
    if (!id) return;
    // The session may be gone already. After a restore, ending all the restored sessions takes several turns, and their
    // leases are dropped only afterwards.
    if (service_.machine.find_session(*id) == nullptr) continue;
    const state::Session& session = *service_.machine.find_session(*id);
    if (expiries_.allows(service_.now.steady)) {
      log::info("session {:#x} expires after {} ms of silence", static_cast<std::uint64_t>(*id),
                session.timeout.count());
    }
    proposals_.propose(state::command::expire_session,
                       state::command::expire_session_body(*id, session.attach, driver.term()));
  }
}

}  // namespace rookery::member
