#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string_view>

#include "simulation/faults.hpp"
#include "simulation/visitor.hpp"

namespace rookery::test {

/// Gives a calm ensemble one trouble that lasts, and checks meanwhile that the healthy members make progress (P10).
///
/// The random faults only show that nothing wrong happens. An ensemble that does nothing at all would pass them.
class Trial {
 public:
  Trial(Ensemble& ensemble, Faults& faults);

  /// Throws a Violation that names the trouble. The caller heals the ensemble afterwards.
  void run();

 private:
  /// A new client that must get a write through, and whose session must expire once it has fallen silent.
  struct Probe {
    Probe(Ensemble& ensemble, Node& node, Instant now);

    Visitor visitor;
    Instant started;
    Duration paused_before_silence{};
  };

  // The troubles. Each returns once it has lasted long enough for every check.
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

  /// Runs for that long under steady writes, sending probes to the healthy members, and then until all are through.
  void observe(Duration time);
  /// Starts `trouble` under a writer on each member. Each must keep its connection, and get further writes through.
  void keep_all_clients(const std::function<void()>& trouble);
  /// Moves the time on a little, and makes the checks that hold at every moment.
  void step();
  bool is_through(Probe& probe);
  void check_staleness();
  Node& healthy_node();
  std::vector<Node*> members();

  Ensemble& ensemble_;
  Timeline& timeline_;
  Faults& faults_;
  Dice dice_;
  Node* victim_ = nullptr;
  std::function<void()> each_step_;
  std::deque<Visitor> writers_;
  std::list<Probe> probes_;
  Duration paused_{};            ///< For how long the victim has been paused, in all.
  Duration failover_allowance_;  ///< What the trouble may add to the life of a dead session, beside the pauses.
  Term first_term_;
  std::optional<Instant> failed_over_;  ///< One trouble justifies one change of leader, so later ones excuse nothing.
};

}  // namespace rookery::test
