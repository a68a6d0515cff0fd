#include "simulation/trial.hpp"

namespace rookery::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration step_time = 20ms;
constexpr Duration for_good = 1h;
constexpr Millis probe_timeout = 4s;
constexpr Duration probe_interval = 1500ms;
/// A probe waits this long before its write. That is over a quarter of its timeout, so the write cannot be answered
/// unless the leader has confirmed the session again since the handshake.
constexpr Duration probe_pace = 1100ms;

// The limits that the trial enforces.

/// From a new client's first attempt on a healthy member until its write is answered.
constexpr Duration time_to_be_served = 8s;
/// A dead session may expire this much after its timeout, because a sick leader may take this long to be replaced.
constexpr Duration time_to_find_sickness = replica::lag_time_limit + 2 * replica::election_timeout;
/// A new leader starts each timeout anew, and adds this much for the old leader's lease and for unreported events.
constexpr Duration new_leader_allowance = replica::leader_lease + probe_timeout / 4;
/// How long a member may serve without a committed write. The 500 ms are for the heartbeats that tell it of the commit,
/// or whose absence tells it that it is cut off.
constexpr Duration most_staleness = replica::lag_time_limit + 500ms;
/// From the moment that a returning member has loaded its snapshot until it serves.
constexpr Duration time_to_catch_up = 8s;

}  // namespace

Trial::Trial(Ensemble& ensemble, Faults& faults)
    : ensemble_(ensemble),
      timeline_(ensemble.timeline),
      faults_(faults),
      dice_(ensemble.dice.roll()),
      failover_allowance_(time_to_find_sickness),
      first_term_(ensemble.leader()->replica().driver().term()) {}

void Trial::run() {
  using Fault = std::pair<void (Trial::*)(), std::string_view>;
  std::vector<Fault> faults{{&Trial::pause_repeatedly, "repeated pauses"},
                            {&Trial::jump_wall_clock, "a jumping wall clock"},
                            {&Trial::slow_all_disks, "slow disks everywhere"}};
  if (ensemble_.oracle.membership().second.voters() >= 3) {
    faults.insert(faults.end(), {{&Trial::hang_log, "a hung log disk"},
                                 {&Trial::slow_log, "a slow log disk"},
                                 {&Trial::hang_checkpoints, "a hung checkpoint disk"},
                                 {&Trial::slow_checkpoints, "a slow checkpoint disk"},
                                 {&Trial::slow_all_links, "slow links everywhere"},
                                 {&Trial::cut_one_way, "a one-way link"},
                                 {&Trial::return_far_behind, "a member that returns far behind"},
                                 {&Trial::lose_leader_on_slow_disks, "a lost leader on slow disks"}});
  }
  const auto [fault, name] = dice_.pick(faults);
  victim_ = dice_.percent(50) ? ensemble_.leader() : dice_.pick(members());
  timeline_.note("the trial begins: {}, on member {}", name, victim_->id());
  Node& busy = healthy_node();
  writers_.emplace_back(ensemble_, busy, 30s, 2 * step_time,
                        std::min<std::size_t>(busy.settings.checkpoint_bytes / 4, 1'000));
  try {
    (this->*fault)();
  } catch (const Violation& violation) {
    throw Violation(fmt::format("with {} on member {}: {}", name, victim_->id(), violation.what()));
  }
}

void Trial::hang_log() {
  victim_->stall_log(for_good);
  observe(5s);
}

void Trial::slow_log() {
  victim_->sync_time = dice_.between(200ms, 4s);
  observe(5s);
}

void Trial::hang_checkpoints() {
  victim_->stall_checkpoints(for_good);
  observe(5s);
}

void Trial::slow_checkpoints() {
  victim_->save_time = dice_.between(200ms, 8s);
  observe(5s);
}

/// The pauses are too short for an election, so a dead session may outlive its timeout by no more than they last.
void Trial::pause_repeatedly() {
  const Duration pause = dice_.between(300ms, 750ms);
  const Duration period = dice_.between(1500ms, 3s);
  failover_allowance_ = 0s;
  each_step_ = [=, this, began = timeline_.now()] {
    if ((timeline_.now() - began) % period >= pause) return victim_->resume();
    if (victim_->is_awake()) victim_->pause();
    paused_ += step_time;
  };
  observe(3s);
}

void Trial::jump_wall_clock() {
  failover_allowance_ = 0s;
  each_step_ = [this, jumped = Instant()]() mutable {
    const Instant now = timeline_.now();
    if (now - jumped > 2s) {
      victim_->wall_clock_error = dice_.one_of<Millis>({-48h, -2h, -30s, 30s, 2h, 48h});
      jumped = now;
    }
    if (now - jumped < 500ms) return;  // Until then, the last write may be from before the jump.
    const std::int64_t off_by = ensemble_.oracle.machine().tree().find("/")->mtime - ensemble_.leader()->now().unix_ms;
    require(std::abs(off_by) < 500, "a write has a time that is {} ms from the leader's", off_by);
  };
  observe(3s);
}

void Trial::cut_one_way() {
  const auto blockage = dice_.one_of({Links::Blockage::delays, Links::Blockage::loses});
  const bool is_outward = dice_.percent(50);
  const bool is_with_all = victim_ == ensemble_.leader() || dice_.percent(50);
  for (const Node* other : members()) {
    if (!is_with_all && other != ensemble_.leader()) continue;
    ensemble_.links.block(is_outward ? victim_->id() : other->id(), is_outward ? other->id() : victim_->id(), blockage);
  }
  observe(5s);
}

void Trial::return_far_behind() {
  victim_->kill();
  if (dice_.percent(50)) victim_->replace_disk();
  observe(2s);
  const std::size_t installed = ensemble_.snapshots_installed;
  victim_->load_time = dice_.between(0s, 4s);
  faults_.boot(*victim_);
  const Instant deadline = timeline_.now() + victim_->load_time + time_to_catch_up;
  while (!victim_->is_awake() || !victim_->member().is_ready()) {
    require(ensemble_.snapshots_installed <= installed + 1, "the member needs a second snapshot");
    require(timeline_.now() < deadline, "the member has not caught up in time");
    step();
  }
}

void Trial::slow_all_disks() {
  keep_all_clients([this] {
    const Duration sync_time = dice_.between(2s, 3s);
    for (Node* node : members()) node->sync_time = sync_time;
  });
}

void Trial::slow_all_links() {
  keep_all_clients([this] { ensemble_.links.quality.latency = dice_.between(300ms, 800ms); });
}

/// When all members are equally slow, stepping aside would only make things worse, so no member may do it.
void Trial::keep_all_clients(const std::function<void()>& start_fault) {
  for (Node* node : members()) writers_.emplace_back(ensemble_, *node, 60s, step_time, 100);
  const auto each_has_written = [this](std::size_t writes) {
    return std::ranges::all_of(writers_, [=](const SteadyWriter& writer) { return writer.writes >= writes; });
  };
  while (!each_has_written(1)) step();
  start_fault();
  for (SteadyWriter& writer : writers_) writer.writes = 0;
  for (const Instant deadline = timeline_.now() + 60s; !each_has_written(3);) {
    require(timeline_.now() < deadline, "writes have stopped");
    step();
    for (SteadyWriter& writer : writers_)
      require(writer.library().dials() == 1, "member {} has let a client go", writer.member());
  }
}

void Trial::lose_leader_on_slow_disks() {
  victim_ = ensemble_.leader();
  const Duration sync_time = dice_.between(500ms, 2500ms);
  for (Node* node : members()) node->sync_time = sync_time;
  victim_->kill();
  const Instant deadline = timeline_.now() + 10s + 20 * sync_time;
  while (ensemble_.leader() == nullptr) {
    require(timeline_.now() < deadline, "no new leader is elected");
    step();
  }
}

void Trial::observe(Duration time) {
  const Instant end = timeline_.now() + time;
  for (Instant next_probe = timeline_.now(); timeline_.now() < end || !probes_.empty(); step()) {
    if (timeline_.now() < next_probe || timeline_.now() >= end) continue;
    next_probe += probe_interval;
    probes_.emplace_back(ensemble_, healthy_node(), timeline_.now());
  }
}

void Trial::step() {
  if (each_step_) each_step_();
  Node* leader = ensemble_.leader();
  if (!failed_over_ && leader != nullptr && leader->replica().driver().term() != first_term_)
    failed_over_ = timeline_.now();
  for (SteadyWriter& writer : writers_) writer.step();
  probes_.remove_if([this](Probe& probe) { return step_probe(probe); });
  paused_at_last_step_ = paused_;
  check_staleness();
  timeline_.run_for(step_time);
}

Trial::Probe::Probe(Ensemble& ensemble, Node& node, Instant now)
    : writer(ensemble, node, probe_timeout, probe_pace, 10), started(now) {}

bool Trial::step_probe(Probe& probe) {
  ShippedClient& library = probe.writer.library();
  const Instant now = timeline_.now();
  if (library.last_sent() != probe.last_sent) {
    probe.last_sent = library.last_sent();
    probe.paused_before_silence = paused_at_last_step_;
  }
  if (probe.writer.writes == 0) {
    require(now - probe.started < time_to_be_served, "P10: member {} serves no new session", probe.writer.member());
    probe.writer.step();
    return false;
  }
  if (!probe.silent_session) {
    probe.silent_session = library.session();
    library.vanish(for_good);
    return false;
  }

  if (ensemble_.oracle.machine().find_session(*probe.silent_session) == nullptr) return true;
  const Instant counted_from =
      std::max(probe.last_sent + failover_allowance_, failed_over_ ? *failed_over_ + new_leader_allowance : Instant());
  require(now < counted_from + probe_timeout + paused_ - probe.paused_before_silence + 200ms,
          "P10: a dead session of {} ms lives for {} ms", probe_timeout.count(), (now - probe.last_sent) / 1ms);
  return false;
}

void Trial::check_staleness() {
  for (Node* node : members()) {
    const bool is_behind =
        node->is_serving() && node->replica().driver().applied().index < ensemble_.oracle.committed();
    if (!is_behind) continue;
    const Duration age = timeline_.now() - ensemble_.oracle.committed_at(node->replica().driver().applied().index + 1);
    require(age < most_staleness + 2 * ensemble_.links.quality.latency,
            "P10: member {} serves without a write that was committed {} ms ago", node->id(), age / 1ms);
  }
}

/// Returns a member other than the victim, unless the victim is the only member.
Node& Trial::healthy_node() {
  std::vector<Node*> healthy = members();
  if (healthy.size() > 1) std::erase(healthy, victim_);
  return *dice_.pick(healthy);
}

std::vector<Node*> Trial::members() {
  std::vector<Node*> nodes;
  for (const auto& raft_member : ensemble_.oracle.membership().second.members)
    nodes.push_back(&ensemble_[raft_member.id]);
  return nodes;
}

}  // namespace rookery::test
