#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string_view>

#include "simulation/faults.hpp"
#include "simulation/steady_writer.hpp"

namespace rookery::test {

/// Gives a healthy ensemble one lasting fault, and checks that the healthy members make progress meanwhile (P10).
///
/// The random faults check safety only: an ensemble that did nothing at all while they last would pass.
class Trial {
 public:
  Trial(Ensemble& ensemble, Faults& faults);

  /// A Violation from here names the fault. The caller must heal the ensemble afterwards.
  void run();

 private:
  /// A new client that must complete one write in time. It then falls silent, and its session must expire in time.
  struct Probe {
    Probe(Ensemble& ensemble, Node& node, Instant now);

    SteadyWriter writer;
    Instant started;
    Instant last_sent;
    Duration paused_before_silence{};         ///< What `paused_` was at `last_sent`.
    std::optional<SessionId> silent_session;  ///< Set when the probe falls silent.
  };

  // The faults. Each method returns when its fault has lasted long enough for every check.
  void hang_log();
  void slow_log();
  void hang_checkpoints();
  void slow_checkpoints();
  void pause_repeatedly();
  void jump_wall_clock();
  void cut_one_way();
  void slow_all_links();
  void return_far_behind();
  void slow_all_disks();
  void lose_leader_on_slow_disks();

  /// Starts a probe on a healthy member every 1.5 s for `time`, and then runs until every probe has finished.
  void observe(Duration time);
  /// Connects a writer to each member, and calls `start_fault`. Each writer must keep its connection and go on writing.
  void keep_all_clients(const std::function<void()>& start_fault);
  /// Makes the checks that must hold at every moment, and moves the time on by 20 ms.
  void step();
  /// Returns whether the probe has finished.
  bool step_probe(Probe& probe);
  void check_staleness();
  Node& healthy_node();
  std::vector<Node*> members();

  Ensemble& ensemble_;
  Timeline& timeline_;
  Faults& faults_;
  Dice dice_;
  Node* victim_ = nullptr;
  std::function<void()> each_step_;
  std::deque<SteadyWriter> writers_;
  std::list<Probe> probes_;
  Duration paused_{};  ///< The total length of the victim's pauses.
  Duration paused_at_last_step_{};
  Duration failover_allowance_;  ///< How much later a dead session may expire under this fault, pauses aside.
  Term first_term_;
  /// When the first new leader appeared. One fault justifies one change of leader, so later changes excuse no delay.
  std::optional<Instant> failed_over_;
};

}  // namespace rookery::test
