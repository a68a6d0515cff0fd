#include "member/replica/health.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/log.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

/// The share of a time limit from which a member counts as strained.
constexpr double strain_threshold = 0.5;
/// A checkpoint's time limit is its size divided by this speed, or `checkpoint_time_limit` if that is longer. A large
/// write to the log gets the time that it takes at this speed, on top of `log_time_limit`.
constexpr std::size_t min_bytes_per_second = 10 * limits::mib;
static_assert(min_bytes_per_second * (checkpoint_time_limit / 1s) == 50 * limits::mib,
              "health.hpp and docs/ensemble.md give this size.");
/// An entry counts as long once this member has worked on it for this time.
constexpr Millis long_entry_time = 200ms;
/// After a pause, the threads that write to the disk get this long to report the writes that they have finished.
constexpr Millis time_to_report_writes = 200ms;
/// A member begins to serve only if its state has every write that was committed more than this long ago.
constexpr Millis max_age_to_serve = 2s;
static_assert(max_age_to_serve < lag_time_limit, "A member must not be sick as soon as it begins to serve.");
/// The same bound for a member that knows of no committed write that it lacks: see `has_caught_up`.
constexpr Millis max_age_to_serve_after_election = 6s;
/// A member that has stepped aside returns early if no majority has been well for this long.
constexpr Millis max_time_without_well_majority = 3s;
/// A member that steps aside again within this time of its return has had a relapse.
constexpr std::chrono::minutes relapse_window{10};

bool is_within(const std::optional<Instant>& time, Instant::duration span, Instant now) {
  return time && now - *time < span;
}

double share_of(Instant::duration time, Millis time_limit) { return std::chrono::duration<double>(time) / time_limit; }

bool is_well(const Condition& condition) { return condition.is_well(); }
bool can_vote(const Condition& condition) { return !condition.has_slow_log; }
/// Release 0.2.0 does not say whether it is in touch with a leader, so it is assumed to be.
bool serves_with_leader(const Condition& condition) {
  return condition.is_serving() && (condition.is_in_touch || condition.readiness == Readiness::unknown);
}

}  // namespace

void Health::on_checkpoint_started(std::size_t bytes, Instant now) {
  const std::chrono::seconds time_needed(bytes / min_bytes_per_second);
  saving_ = {now, std::max<Millis>(checkpoint_time_limit, time_needed)};
}

void Health::on_resumed(Instant now) {
  // A process that is paused again and again must still be diagnosed. Each pause would put `diagnose` off by
  // `time_to_report_writes`, so a further pause does that only if a diagnosis has been made in between.
  if (!resumed_at_) resumed_at_ = now;
  others_serve_since_.reset();
}

/// Each step uses the result of the one before: the lag, the diagnosis, the decision to step aside, the readiness.
void Health::tick(const Prerequisites& prerequisites, Instant now) {
  // A leader's own commit index is known to be the latest only while its lease runs.
  if (quorum_.leads_with_majority(now) && driver_.has_committed_own_term())
    lag_.on_commit(driver_.committed(), now - quorum_.time_past_lease(now), now);
  lag_.on_applied(last_finished());
  excuse_long_entry(now);
  note_large_write(now);
  diagnose(now);
  step_aside_or_return(now);
  condition_.readiness = readiness(prerequisites, now);
  condition_.is_in_touch = quorum_.is_in_touch(now);

  if (count_other_voters(serves_with_leader, now) == 0) {
    others_serve_since_.reset();
  } else if (!others_serve_since_) {
    others_serve_since_ = now;
  }
}

/// A large transaction keeps every member busy for seconds, and later entries wait on all of them. That says nothing
/// against this member, unless a majority has finished the transaction before it.
void Health::excuse_long_entry(Instant now) {
  if (!is_applying_) return unfinished_.reset();
  const LogIndex index = driver_.applied().index;
  if (!unfinished_ || unfinished_->index != index) unfinished_ = {index, now, now};

  const auto has_finished = [&](const RaftMember& voter) {
    const Peers::Peer* peer = peers_.reachable(voter, now);
    return peer != nullptr && peer->applied >= index;
  };
  unfinished_->is_excused =
      now - unfinished_->first_seen >= long_entry_time && !driver_.log().membership().has_majority(has_finished);
  if (unfinished_->is_excused) lag_.excuse(unfinished_->last_seen, now);
  unfinished_->last_seen = now;
}

/// A large write also holds up the writes behind it, and those that come while the store is still flushing it. So its
/// extra time is remembered for them.
void Health::note_large_write(Instant now) {
  const std::chrono::seconds time(driver_.log().largest_write_bytes() / min_bytes_per_second);
  if (time == 0s) return;
  large_write_time_ = time;
  large_write_seen_ = now;
}

Health::Symptoms Health::measure(Instant now) const {
  Symptoms symptoms;
  if (!safeguards_.keep(Safeguard::notice_sickness)) return symptoms;
  // A member that has just started or regained its quorum is expected to be behind, and does not serve yet.
  if (condition_.is_serving() || condition_.readiness == Readiness::stepped_aside)
    symptoms.behind = share_of(lag_.time_behind(now), lag_time_limit);
  const Instant oldest_write = driver_.log().oldest_write().value_or(now);
  const Millis extra_time = oldest_write <= large_write_seen_ + large_write_time_ ? large_write_time_ : Millis(0);
  symptoms.log = share_of(now - oldest_write, log_time_limit + extra_time);
  if (saving_) symptoms.checkpoint = share_of(now - saving_->started, saving_->time_limit);
  return symptoms;
}

void Health::diagnose(Instant now) {
  if (is_within(resumed_at_, time_to_report_writes, now)) return;
  resumed_at_.reset();

  const Symptoms symptoms = measure(now);
  if (std::max({symptoms.log, symptoms.checkpoint, symptoms.behind}) >= strain_threshold) last_strain_ = now;
  if (symptoms.log >= strain_threshold) last_log_strain_ = now;
  condition_.is_strained = is_within(last_strain_, stable_period, now);
  condition_.has_slow_log = is_within(last_log_strain_, stable_period, now);
  condition_.is_lagging = symptoms.behind >= strain_threshold;
  // A disk that hangs also makes the member fall behind. The disk is then the cause, so it is tested first.
  condition_.ailment = symptoms.log >= 1          ? Ailment::log
                       : symptoms.checkpoint >= 1 ? Ailment::checkpoint
                       : symptoms.behind >= 1     ? Ailment::behind
                                                  : Ailment::none;

  // On a slow disk the ailment comes and goes with each write, so only the start and the end of an episode are logged.
  if (!has_logged_sickness_ && condition_.ailment != Ailment::none) {
    has_logged_sickness_ = true;
    log::warning("this member is sick: {}", describe(condition_.ailment));
  } else if (has_logged_sickness_ && !condition_.is_strained) {
    has_logged_sickness_ = false;
    log::info("this member is well again");
  }
}

void Health::step_aside_or_return(Instant now) {
  if (!has_stepped_aside_ && condition_.ailment == Ailment::none) return;
  const std::size_t well_voters = count_other_voters(is_well, now);
  const bool majority_is_well = well_voters >= driver_.log().membership().majority();
  if (majority_is_well) majority_last_well_ = now;

  if (has_stepped_aside_) {
    // A slow member is better than none, but only if it would not serve old data.
    const bool is_needed = now - majority_last_well_ > max_time_without_well_majority && has_caught_up(now);
    if (is_within(last_strain_, required_stable_period_, now) && !is_needed) return;
    has_stepped_aside_ = false;
    last_return_ = now;
    log::info("this member returns, since {}", is_needed ? "no majority is well without it" : "it has stayed well");
  } else if (majority_is_well || (well_voters > 0 && lag_.time_behind(now) >= longest_lag)) {
    has_stepped_aside_ = true;
    const bool is_relapse = is_within(last_return_, relapse_window, now);
    required_stable_period_ = is_relapse ? std::min(2 * required_stable_period_, longest_stable_period) : stable_period;
    log::warning("this member steps aside, since {} and others can serve. It returns after {} s of good health",
                 describe(condition_.ailment), required_stable_period_ / 1s);
  }
}

Readiness Health::readiness(const Prerequisites& prerequisites, Instant now) const {
  if (prerequisites.reason_not_to_serve) return *prerequisites.reason_not_to_serve;
  if (!quorum_.has_quorum(now)) return Readiness::no_quorum;
  if (has_stepped_aside_) return Readiness::stepped_aside;
  // A member must have caught up to begin serving. If it falls behind later, it stops only by stepping aside.
  if (!prerequisites.has_replayed || (!condition_.is_serving() && !has_caught_up(now))) return Readiness::catching_up;
  return prerequisites.has_vote ? Readiness::ready : Readiness::awaiting_vote;
}

bool Health::has_caught_up(Instant now) const {
  // On slow disks a new leader needs seconds to learn its commit index, and commits nothing new meanwhile. A member
  // that was up to date until the election need not wait for that.
  const bool knows_of_no_later_commit = lag_.time_behind(now) == Instant::duration::zero();
  const Millis max_age = knows_of_no_later_commit ? max_age_to_serve_after_election : max_age_to_serve;
  return is_within(lag_.complete_as_of(), max_age + driver_.slow_link_allowance(), now);
}

bool Health::is_falling_behind(Instant now) const {
  if (unfinished_ && unfinished_->is_excused) return false;
  return !is_within(lag_.complete_as_of(), 4 * heartbeat_interval + driver_.slow_link_allowance(), now);
}

bool Health::is_worth_waiting_for(Instant now) const {
  const bool may_serve_soon =
      condition_.readiness == Readiness::no_quorum || condition_.readiness == Readiness::catching_up;
  // When the quorum comes back, the members learn of it a moment apart. So this member counts as left out only after
  // others have served for an election timeout.
  const bool is_left_out = others_serve_since_ && now - *others_serve_since_ > driver_.current_election_timeout();
  return may_serve_soon && !has_stepped_aside_ && quorum_.is_linked_to_majority() && !is_left_out;
}

bool Health::should_transfer_leadership(Instant now) const {
  if (!driver_.is_leader() || (condition_.ailment == Ailment::none && !has_stepped_aside_)) return false;
  // Each voter must sync its vote. If too few can, a transfer would only leave the ensemble without any leader.
  const std::size_t votes = count_other_voters(can_vote, now) + (can_vote(condition_) ? 1 : 0);
  return count_other_voters(is_well, now) > 0 && votes >= driver_.log().membership().majority();
}

std::size_t Health::count_other_voters(bool (*test)(const Condition&), Instant now) const {
  return driver_.log().membership().count_voters([&](const RaftMember& voter) {
    const Peers::Peer* peer = peers_.reachable(voter, now);
    return peer != nullptr && test(peer->condition);
  });
}

}  // namespace rookery::replica
