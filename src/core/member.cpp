#include "core/member.hpp"

#include <algorithm>

namespace rookery::core {
namespace {

using Effect = state::Outcome::Effect;

constexpr Millis sweep_interval{100};
/// After a longer gap between turns it was the server that was silent, not its clients.
constexpr Millis frozen_time{500};
constexpr std::size_t turn_commands = 4'096;
/// Output goes to the sockets once there is this much, even in the middle of a transaction's events.
constexpr std::size_t flush_bytes = 8 * limits::mib;

replica::Driver start_driver(Service& service, Host& host) {
  replica::Position position = load_checkpoint(service, host);
  StoredLog log = host.load_log(position.index);
  return {service.settings.member, std::move(log), std::move(position),
          [&host](LogWrite write) { host.write_log(std::move(write)); }, host.now().steady};
}

state::Rules rules_of(const Settings& settings) {
  return {settings.extended_types, settings.enforce_quota, settings.extra_schemes, settings.max_tree_bytes};
}

std::uint64_t random_origin(Host& host) {
  return wire::load<std::uint64_t>(host.random_bytes(sizeof(std::uint64_t)).data()) | 1;
}

}  // namespace

Member::Member(Settings settings, Host& host)
    : host_(host),
      service_(std::move(settings), host),
      driver_(start_driver(service_, host)),
      proposer_(service_.settings.member, random_origin(host), rules_of(service_.settings), driver_, service_.machine),
      pipeline_(service_, host, proposer_, leases_),
      connections_(service_, pipeline_, leases_),
      checkpointer_(service_, host, driver_),
      reaper_(service_, pipeline_) {
  enter();
}

void Member::enter() {
  service_.now = host_.now();
  host_.request_turn();
}

Connection& Member::on_accepted(Link& link, Endpoint peer) {
  enter();
  return connections_.open(link, std::move(peer));
}

void Member::on_received(Connection& connection, std::string_view bytes) {
  enter();
  connections_.receive(connection, bytes);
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

void Member::on_log_written(std::size_t writes) {
  enter();
  driver_.log_written(writes, service_.now.steady);
}

void Member::on_checkpoint_saved() {
  enter();
  checkpointer_.on_saved();
}

void Member::reset_connection_traffic() {
  for (const auto& [age, connection] : connections_.all()) connection->traffic = {};
}

Instant Member::turn() {
  service_.now = host_.now();
  const Instant now = service_.now.steady;
  if (now - std::exchange(last_turn_, now) > frozen_time && is_serving()) grant_leases();

  proposer_.flush(service_.now);  // First, so that the disk works while we do.
  apply_committed();
  connections_.flush();
  service_.history.trim(service_.now.unix_ms);
  service_.streams.run(now);
  const bool has_room = is_serving() && proposer_.has_room();
  connections_.run_scheduled(has_room);
  checkpointer_.gather();
  if (now >= next_sweep_) {
    connections_.sweep();
    next_sweep_ = now + sweep_interval;
  }
  if (is_serving()) expire_sessions();
  if (has_room) reaper_.run();
  connections_.flush();
  proposer_.flush(service_.now);

  if (can_apply() || checkpointer_.is_gathering() || service_.streams.has_ready() ||
      connections_.has_scheduled(is_serving() && proposer_.has_room())) {
    return now;
  }
  return std::min({next_sweep_, is_serving() ? leases_.next_check() : Instant::max(),
                   has_room ? reaper_.due() : Instant::max(), service_.streams.next_due().value_or(Instant::max())});
}

void Member::apply_committed() {
  if (!batch_) checkpointer_.start_if_due();
  for (std::size_t done = 0; done < turn_commands && service_.outbox.bytes() < flush_bytes && can_apply(); ++done) {
    if (!batch_) {
      begin_entry();
    } else {
      execute(batch_->next());
    }
    if (batch_ && batch_->at_end()) batch_.reset();
    if (!batch_) checkpointer_.start_if_due();
  }
}

void Member::begin_entry() {
  const std::optional<LogEntry> entry = driver_.take_committed(service_.now.steady);
  if (!entry) return;
  checkpointer_.note_entry(entry->payload->size());
  const state::Batch& batch = batch_.emplace(*entry);
  if (!service_.machine.admit(batch)) return batch_.reset();
  batch_is_ours_ = proposer_.claim(batch);
  if (batch_is_ours_ && batch.id.number == 0) grant_leases();
}

void Member::execute(const state::Command& command) {
  state::Machine& machine = service_.machine;
  reply_.clear();
  const state::Outcome outcome = machine.execute(*batch_, command, reply_);
  Connection* proposer = batch_is_ours_ ? pipeline_.take_proposer() : nullptr;

  if (outcome.effect == Effect::attached) {
    connections_.assign(outcome.session, proposer);
    leases_.grant(outcome.session, machine.find_session(outcome.session)->timeout, service_.now.steady);
  } else if (outcome.effect == Effect::ended) {
    // A client that closes its own session still gets the events of that, and then the reply.
    if (proposer == nullptr) connections_.assign(outcome.session, nullptr);
    leases_.revoke(outcome.session);
  }
  for (const state::Change& change : machine.changes()) publish(change, {machine.last_zxid(), batch_->unix_ms});
  if (proposer != nullptr) pipeline_.complete(*proposer, outcome, reply_.view());
}

void Member::publish(const state::Change& change, state::Stamp stamp) {
  service_.streams.wake(change.path, stamp.zxid);
  service_.history.append(change, stamp);
  service_.watches.fire(change, stamp.zxid);
  if (service_.outbox.bytes() >= 2 * flush_bytes) connections_.flush();
}

void Member::grant_leases() {
  for (const auto& [id, session] : service_.machine.sessions()) leases_.grant(id, session.timeout, service_.now.steady);
}

void Member::expire_sessions() {
  while (const std::optional<SessionId> id = leases_.take_expired(service_.now.steady)) {
    const state::Session& session = *service_.machine.find_session(*id);
    if (expiries_.allows(service_.now.steady)) {
      log::info("session {:#x} expires after {} ms of silence", static_cast<std::uint64_t>(*id),
                session.timeout.count());
    }
    connections_.assign(*id, nullptr);  // From here on nothing may tell its client that it lives.
    pipeline_.propose(state::command::expire_session,
                      state::command::expire_session_body(*id, session.attach, driver_.term()));
  }
}

}  // namespace rookery::core
