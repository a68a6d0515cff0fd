#pragma once

#include <optional>

#include "member/replica/condition.hpp"
#include "member/replica/lag.hpp"
#include "member/replica/peers.hpp"

namespace rookery::replica {

// The times of promise P10. docs/ensemble.md states them for operators.

/// A member is sick if a write to its log has waited this long,
inline constexpr Millis log_time_limit{2'000};
/// or if saving a checkpoint has taken this long (a very large checkpoint gets more time),
inline constexpr Millis checkpoint_time_limit{5'000};
/// or if it has known of a committed entry for this long without applying it.
inline constexpr Millis lag_time_limit{3'000};
/// A member that is this far behind steps aside even if only a minority of the voters is well.
inline constexpr Millis longest_lag{10'000};
/// A member that has stepped aside returns after this long without strain. Each relapse doubles the time.
inline constexpr Millis stable_period{5'000};
inline constexpr Millis longest_stable_period{60'000};

/// Judges this member by what it gets done, and decides from that whether it serves clients and whether it may lead.
/// Every probe, word and metric reports the one `Condition` that results.
class Health {
 public:
  /// What the rest of the replica knows about this member's place in the ensemble.
  struct Standing {
    /// Why this member's ensemble must not serve at all, if there is such a reason.
    std::optional<Readiness> hindrance;
    bool has_replayed = false;  ///< It has applied all that was in the log when it started.
    bool has_vote = false;      ///< It has its vote, or is an observer and needs none.
  };

  Health(const Driver& driver, const Peers& peers, Safeguards safeguards)
      : driver_(driver), peers_(peers), safeguards_(safeguards) {}

  void on_checkpoint_started(std::size_t bytes, Instant now);
  void on_checkpoint_saved() { saving_.reset(); }
  void on_leader_commit(LogIndex index, Instant as_of, Instant now) { lag_.on_commit(index, as_of, now); }
  /// The process has just come back from a pause, so news of completed writes may still be waiting for it.
  void on_resumed(Instant now);

  void tick(const Standing& standing, Instant now);

  const Condition& condition() const { return condition_; }
  /// For how long this member must be well before it returns, if it has stepped aside.
  Millis required_stable_period() const { return probation_; }
  Instant::duration time_behind(Instant now) const { return lag_.time_behind(now); }
  /// The state is older than a few heartbeats. This is far from being sick, and is the time to slow the clients down.
  bool is_falling_behind(Instant now) const;
  /// For a member that does not serve: it may again at any moment, and knows of no other member that does. Its clients
  /// would gain nothing by moving.
  bool is_worth_waiting_for(Instant now) const;
  /// This member leads and is sick, and an election would succeed and give a leader that is well.
  bool should_hand_over(Instant now) const;

 private:
  struct Saving {
    Instant started;
    Millis time_limit;
  };

  /// Symptoms are measured as the share of the time limit that is used up, so 1 means sick.
  struct Symptoms {
    double log = 0;
    double checkpoint = 0;
    double behind = 0;
  };

  Symptoms examine(Instant now) const;
  void diagnose(Instant now);
  void step_aside_or_return(Instant now);
  Readiness readiness(const Standing& standing, Instant now) const;
  bool has_caught_up(Instant now) const;
  /// Counts the other voters that can be heard and whose condition passes the test.
  std::size_t other_voters(bool (*test)(const Condition&), Instant now) const;

  const Driver& driver_;
  const Peers& peers_;
  Safeguards safeguards_;

  Lag lag_;
  std::optional<Saving> saving_;
  std::optional<Instant> resumed_;  ///< From the end of a pause until the next diagnosis.
  std::optional<Instant> strained_;
  std::optional<Instant> log_strained_;
  std::optional<Instant> others_serve_since_;
  Condition condition_{Readiness::no_quorum};

  bool is_in_episode_ = false;
  bool is_aside_ = false;
  Millis probation_ = stable_period;
  std::optional<Instant> returned_;
  Instant majority_was_well_;
};

}  // namespace rookery::replica
