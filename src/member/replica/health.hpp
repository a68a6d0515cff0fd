#pragma once

#include <optional>

#include "member/replica/condition.hpp"
#include "member/replica/lag.hpp"
#include "member/replica/quorum.hpp"

namespace rookery::replica {

// The times after which a sick member steps aside and returns. docs/ensemble.md states them for operators.

/// A member is sick if a write to its log has waited this long. An entry above 10 MiB gets more time.
inline constexpr Millis log_time_limit{2'000};
/// A member is sick if saving a checkpoint has taken this long. A checkpoint above 50 MiB gets more time.
inline constexpr Millis checkpoint_time_limit{5'000};
/// A member is sick if it has known of a committed entry for this long without applying it. The time that it spends
/// on one long entry does not count until a majority has finished that entry.
inline constexpr Millis lag_time_limit{3'000};
/// A member that is this far behind steps aside even if only one other voter is well.
inline constexpr Millis longest_lag{10'000};
static_assert(longest_lag > lag_time_limit, "Only a sick member steps aside.");
/// A member that has stepped aside returns after this long without strain. Each relapse doubles the time, up to
/// `longest_stable_period`.
inline constexpr Millis stable_period{5'000};
inline constexpr Millis longest_stable_period{60'000};

/// Judges this member by how long its work takes, and decides whether it serves clients and whether it should lead.
/// Every probe, four-letter word and metric reports the one `Condition` that results.
///
/// A member is *strained* once it has used up half of one of the three time limits, and *sick* once it has used up a
/// whole one. It is *well* if it serves and has not been strained for `stable_period`. A sick member *steps aside*,
/// which means that it stops serving clients, but only if enough other members are well to serve in its place.
class Health {
 public:
  /// The facts from other parts of the replica that decide whether this member is ready.
  struct Prerequisites {
    /// The readiness to report if this member's ensemble must not serve at all.
    std::optional<Readiness> reason_not_to_serve;
    bool has_replayed = false;  ///< The member has applied everything that was in the log when it started.
    bool has_vote = false;      ///< The member has its vote, or is an observer and needs none.
  };

  Health(const Driver& driver, const Peers& peers, const Quorum& quorum, Safeguards safeguards)
      : driver_(driver), peers_(peers), quorum_(quorum), safeguards_(safeguards) {}

  void on_checkpoint_started(std::size_t bytes, Instant now);
  void on_checkpoint_saved() { saving_.reset(); }
  bool is_saving_checkpoint() const { return saving_.has_value(); }
  /// Says whether the last entry that was taken from the driver is only partly applied. Must be called before `tick`.
  void set_applying(bool is_applying) { is_applying_ = is_applying; }
  /// The last entry that is applied in full.
  LogIndex last_finished() const { return driver_.applied().index - (is_applying_ ? 1 : 0); }
  void on_leader_commit(LogIndex index, Instant as_of, Instant now) { lag_.on_commit(index, as_of, now); }
  /// This process has just resumed after a pause, so writes may have finished that it has not yet been told about.
  void on_resumed(Instant now);

  /// Brings `condition` up to date.
  void tick(const Prerequisites& prerequisites, Instant now);

  const Condition& condition() const { return condition_; }
  /// How long this member must go without strain before it returns, if it has stepped aside.
  Millis required_stable_period() const { return required_stable_period_; }
  Instant::duration time_behind(Instant now) const { return lag_.time_behind(now); }
  /// The state is more than four heartbeats old. The member is far from sick, but should slow its clients down.
  bool is_falling_behind(Instant now) const;
  /// For a member that does not serve: whether its clients should stay connected and wait. They should if the member
  /// may serve again at any moment, and it knows of no other member that serves.
  bool is_worth_waiting_for(Instant now) const;
  /// This member leads but is sick or has stepped aside, another voter is well, and an election would succeed.
  bool should_transfer_leadership(Instant now) const;

 private:
  struct Saving {
    Instant started;
    Millis time_limit;
  };

  struct UnfinishedEntry {
    LogIndex index = 0;
    Instant first_seen;
    Instant last_seen;
    bool is_excused = false;
  };

  /// The share of each time limit that is used up. At 0.5 the member is strained, and at 1 it is sick.
  struct Symptoms {
    double log = 0;
    double checkpoint = 0;
    double behind = 0;
  };

  void excuse_long_entry(Instant now);
  void note_large_write(Instant now);
  Symptoms measure(Instant now) const;
  void diagnose(Instant now);
  void step_aside_or_return(Instant now);
  Readiness readiness(const Prerequisites& prerequisites, Instant now) const;
  bool has_caught_up(Instant now) const;
  /// Counts the other voters that are reachable and whose condition passes the test.
  std::size_t count_other_voters(bool (*test)(const Condition&), Instant now) const;

  const Driver& driver_;
  const Peers& peers_;
  const Quorum& quorum_;
  Safeguards safeguards_;

  Lag lag_;
  bool is_applying_ = false;
  std::optional<UnfinishedEntry> unfinished_;  ///< The entry that was partly applied at the last tick.
  std::optional<Saving> saving_;               ///< The checkpoint that is being saved.
  std::optional<Instant> resumed_at_;          ///< Set from the end of a pause until the next diagnosis.
  std::optional<Instant> last_strain_;
  std::optional<Instant> last_log_strain_;
  std::optional<Instant> others_serve_since_;  ///< Set while another voter serves and is in touch with a leader.
  Millis large_write_time_{};                  ///< The extra time that the last large write to the log has been given.
  Instant large_write_seen_;                   ///< The last tick at which that write was unfinished.
  Condition condition_{Readiness::no_quorum};

  bool has_logged_sickness_ = false;
  bool has_stepped_aside_ = false;
  Millis required_stable_period_ = stable_period;
  std::optional<Instant> last_return_;
  Instant majority_last_well_;  ///< Kept up to date only while this member is sick or has stepped aside.
};

}  // namespace rookery::replica
