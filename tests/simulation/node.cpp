#include "simulation/node.hpp"

#include "simulation/ensemble.hpp"
#include "simulation/transport.hpp"

namespace rookery::test {

using namespace std::chrono_literals;

Node::Node(Ensemble& ensemble, member::Settings given)
    : MemoryHost(*this, std::move(given), ensemble.dice.roll()),
      ensemble_(ensemble),
      timeline_(ensemble.timeline),
      dice_(ensemble.dice.roll()) {}

std::pair<LogIndex, replica::Membership> Node::membership() {
  if (is_running()) membership_ = replica().driver().log().membership_at(replica().driver().log().last());
  return membership_;
}

void Node::boot() {
  if (is_running()) return;
  timeline_.note("member {} starts", id());
  now();  // The time that the machine was down must not be added to the new reading.
  FakeClock::now.steady = Instant(dice_.between(10s, 1h));  // Each machine's clock counts from its own boot.
  start_member();
}

void Node::start_member() {
  start();
  ensemble_.oracle.check_state(*this);
}

void Node::stop_member() {
  membership();  // Remembers it.
  while (!transports.empty()) transports.back()->on_crash();
  crash();
  ++incarnation_;
  is_syncing_ = false;
  unsynced_ = 0;
  turn_due_ = Instant::max();
}

void Node::kill(Duration unnoticed) {
  if (!is_running()) return;
  timeline_.note("member {} is killed", id());
  disk().finish_log_writes(dice_.below(disk().unfinished_log_writes() + 1));
  if (disk().is_saving() && !lies_about_syncs && dice_.percent(30)) disk().finish_save();
  stop_member();
  is_paused_ = false;
  deferred_.clear();
  ensemble_.links.close_all(id(), unnoticed);
}

void Node::replace_disk() {
  timeline_.note("member {} gets an empty disk", id());
  wipe();
  membership_ = {};
}

void Node::pause() {
  timeline_.note("member {} is paused", id());
  is_paused_ = is_running();
}

void Node::resume() {
  if (!is_paused_) return;
  is_paused_ = false;
  timeline_.note("member {} is resumed", id());
  for (Timeline::Action& call : std::exchange(deferred_, {})) run(std::move(call));
}

void Node::stall_disk(Duration time) {
  stall_log(time);
  stall_checkpoints(time);
}

void Node::stall_log(Duration time) {
  if (time > 0s) timeline_.note("the log of member {} stalls for {} ms", id(), time / 1ms);
  log_stalled_until_ = timeline_.now() + time;
}

void Node::stall_checkpoints(Duration time) {
  if (time > 0s) timeline_.note("the checkpoints of member {} stall for {} ms", id(), time / 1ms);
  checkpoints_stalled_until_ = timeline_.now() + time;
}

void Node::run(Timeline::Action call) {
  if (is_paused_) return deferred_.push_back(std::move(call));
  if (!is_running()) return;
  call();
  ensemble_.oracle.observe(*this);
}

bool Node::install_snapshot_if_ready() {
  const std::unique_ptr<SnapshotWriter> snapshot = member().take_snapshot();
  if (!snapshot) return false;
  timeline_.note("member {} installs a snapshot", id());
  ++ensemble_.snapshots_installed;
  stop_member();
  snapshot->commit();
  start_member();
  if (load_time == 0s) return true;
  pause();
  timeline_.after(load_time, [this] { resume(); });
  return true;
}

Now Node::now() {
  const Duration passed = timeline_.now() - clock_read_;
  clock_read_ = timeline_.now();
  FakeClock::now.steady += std::chrono::ceil<Duration>(passed * clock_rate);
  return {FakeClock::now.steady,
          FakeClock::now.unix_ms + (timeline_.now().time_since_epoch() + wall_clock_error) / 1ms};
}

/// The turn comes a little later, so that several calls can reach the member between two turns.
void Node::request_turn() {
  MemoryHost::request_turn();
  turns_without_rest_ = 0;
  schedule_turn(timeline_.now() + dice_.between(1us, 200us));
}

void Node::schedule_turn(Instant time) {
  if (time >= turn_due_) return;
  turn_due_ = time;
  timeline_.at(time, [this] {
    if (turn_due_ == timeline_.now()) run([this] { turn(); });
  });
}

void Node::turn() {
  if (install_snapshot_if_ready()) return;  // The new member has asked for a turn of its own.
  now();                                    // `take_turn` looks at the clock without reading it.
  serve_sockets();
  turn_due_ = Instant::max();
  const auto progress = [this] { return std::pair(replica().driver().applied().index, service().machine.last_zxid()); };
  const auto before = progress();
  take_turn();
  // A long log takes many turns to apply, which is no busy loop.
  if (progress() != before) turns_without_rest_ = 0;
  serve_sockets();
  ensemble_.oracle.observe(*this);
  const Duration idle = std::max(next_turn(), now().steady) - now().steady;
  turns_without_rest_ = idle > 0s ? 0 : turns_without_rest_ + 1;
  require(turns_without_rest_ < 200, "member {} is in a busy loop", id());
  schedule_turn(timeline_.now() + std::chrono::ceil<Duration>(idle / clock_rate) + 1us);
}

void Node::write_log(LogWrite write) {
  MemoryHost::write_log(std::move(write));
  ++unsynced_;
  schedule_sync();
}

void Node::schedule_sync() {
  if (unsynced_ == 0 || is_syncing_) return;
  is_syncing_ = true;
  on_disk(log_stalled_until_, sync_time, [this, writes = std::exchange(unsynced_, 0)] {
    is_syncing_ = false;
    if (lies_about_syncs) {
      member().on_log_written(writes);
      on_disk(log_stalled_until_, 20ms, [this, writes] { disk().finish_log_writes(writes); });
    } else {
      finish_log_writes(writes);
    }
    schedule_sync();
  });
}

void Node::save(Checkpoint checkpoint) {
  MemoryHost::save(std::move(checkpoint));
  on_disk(checkpoints_stalled_until_, save_time, [this] { finish_save(); });
}

/// A job on a volume waits for the end of that volume's stall, as a write does.
void Node::run_in_background(replica::Resource resource, std::function<void()> job, std::function<void()> done) {
  static constexpr Instant never_stalled;
  MemoryHost::run_in_background(resource, std::move(job), std::move(done));
  const Instant& stalled_until = resource == replica::Resource::log_volume    ? log_stalled_until_
                                 : resource == replica::Resource::data_volume ? checkpoints_stalled_until_
                                                                              : never_stalled;
  on_disk(stalled_until, 200us, [this, resource] { finish_job(resource); });
}

void Node::on_disk(const Instant& stalled_until, Duration time, const Timeline::Action& finish) {
  timeline_.after(dice_.between(time / 2, time), [this, incarnation = incarnation_, &stalled_until, finish] {
    if (incarnation != incarnation_) return;
    if (timeline_.now() < stalled_until) return on_disk(stalled_until, 50ms, finish);
    run([this, incarnation, finish] {
      if (incarnation == incarnation_) finish();
    });
  });
}

replica::DiskId Node::disk_id() { return keeps_disk_id ? first_disk_id_ : MemoryHost::disk_id(); }

void Node::set_peers(const Roster& peers) {
  peers_ = peers;
  for (const ServerLine& peer : peers) ensemble_.links.dial(id(), peer.id);
}

void Node::send(MemberId to, replica::PeerMessage message) { ensemble_.links.send(id(), to, std::move(message)); }

std::size_t Node::backlog(MemberId to) { return ensemble_.links.backlog(id(), to); }

bool Node::has_lanes(MemberId /*to*/) { return ensemble_.links.has_lanes; }

}  // namespace rookery::test
