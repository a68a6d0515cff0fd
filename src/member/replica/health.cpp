#include "member/replica/health.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace rookery::replica {
namespace {

using namespace std::chrono_literals;

/// The share of a time limit from which a member counts as strained.
constexpr double strain = 0.5;
/// A checkpoint above 50 MiB is given the time that it needs at this speed.
constexpr std::size_t slowest_checkpoint_bytes_a_second = 10 * limits::mib;
/// After a pause, the threads that write to the disk get this long to report what they have finished.
constexpr Millis time_to_report_writes = 200ms;
/// A member begins to serve only with a state that was complete this recently.
constexpr Millis caught_up_within = 2s;
constexpr Millis caught_up_across_election = 6s;
/// A member that has stepped aside comes back early once the majority has not been well for this long.
constexpr Millis time_without_majority = 3s;
/// A member that falls sick again within this time of its return has had a relapse.
constexpr std::chrono::minutes relapse_within{10};

bool is_within(const std::optional<Instant>& time, Instant::duration span, Instant now) {
  return time && now - *time < span;
}

double share_of(Instant::duration time, Millis time_limit) { return std::chrono::duration<double>(time) / time_limit; }

bool is_well(const Condition& condition) { return condition.is_well(); }
bool serves_with_leader(const Condition& condition) {
  return condition.is_serving() && (condition.is_in_touch || condition.readiness == Readiness::unknown);
}
bool can_vote(const Condition& condition) { return !condition.has_slow_log; }

}  // namespace

void Health::on_checkpoint_started(std::size_t bytes, Instant now) {
  saving_ = {now,
             std::max<Millis>(checkpoint_time_limit, std::chrono::seconds(bytes / slowest_checkpoint_bytes_a_second))};
}

void Health::on_resumed(Instant now) {
  // A process that is paused again and again must still be examined, so it gets this grace only every other time.
  if (!resumed_) resumed_ = now;
  others_serve_since_.reset();
}

void Health::tick(const Standing& standing, Instant now) {
  if (peers_.leads(now) && driver_.has_committed_own_term())
    lag_.on_commit(driver_.committed(), std::min(now, peers_.vouches_until(now)), now);
  lag_.on_applied(driver_.applied().index);
  diagnose(now);
  step_aside_or_return(now);
  condition_.readiness = readiness(standing, now);
  condition_.is_in_touch = peers_.is_in_touch(now);
  if (other_voters(serves_with_leader, now) == 0) {
    others_serve_since_.reset();
  } else if (!others_serve_since_) {
    others_serve_since_ = now;
  }
}

Health::Symptoms Health::examine(Instant now) const {
  Symptoms symptoms;
  if (!safeguards_.keep(Safeguard::notice_sickness)) return symptoms;
  // A member that has just started or come back into touch is expected to be behind, and does not serve yet.
  if (condition_.is_serving() || condition_.readiness == Readiness::stepped_aside)
    symptoms.behind = share_of(lag_.time_behind(now), lag_time_limit);
  symptoms.log = share_of(now - driver_.log().oldest_write().value_or(now), log_time_limit);
  if (saving_) symptoms.checkpoint = share_of(now - saving_->started, saving_->time_limit);
  return symptoms;
}

void Health::diagnose(Instant now) {
  if (is_within(resumed_, time_to_report_writes, now)) return;
  resumed_.reset();
  const Symptoms symptoms = examine(now);
  if (std::max({symptoms.log, symptoms.checkpoint, symptoms.behind}) >= strain) strained_ = now;
  if (symptoms.log >= strain) log_strained_ = now;
  condition_.is_strained = is_within(strained_, stable_period, now);
  condition_.has_slow_log = is_within(log_strained_, stable_period, now);
  condition_.is_lagging = symptoms.behind >= strain;

  // A disk that hangs also makes the member fall behind, and the disk is the cause to name.
  const Ailment ailment = symptoms.log >= 1          ? Ailment::log
                          : symptoms.checkpoint >= 1 ? Ailment::checkpoint
                          : symptoms.behind >= 1     ? Ailment::behind
                                                     : Ailment::none;
  condition_.ailment = ailment;

  // A slow disk makes the ailment come and go with each write, so the log tells only of the whole episode.
  if (!is_in_episode_ && ailment != Ailment::none) {
    is_in_episode_ = true;
    log::warning("this member is sick: {}", describe(ailment));
  } else if (is_in_episode_ && !condition_.is_strained) {
    is_in_episode_ = false;
    log::info("this member is well again");
  }
}

void Health::step_aside_or_return(Instant now) {
  if (!is_aside_ && condition_.ailment == Ailment::none) return;
  const std::size_t well = other_voters(is_well, now);
  const bool majority_is_well = well >= driver_.log().membership().majority();
  if (majority_is_well) majority_was_well_ = now;

  if (is_aside_) {
    // A slow member is better than none, but only if it does not serve old data.
    const bool is_needed = now - majority_was_well_ > time_without_majority && has_caught_up(now);
    if (is_within(strained_, probation_, now) && !is_needed) return;
    is_aside_ = false;
    returned_ = now;
    log::info("this member returns, since {}", is_needed ? "no majority is well without it" : "it has stayed well");
  } else if (majority_is_well || (well > 0 && lag_.time_behind(now) >= longest_lag)) {
    is_aside_ = true;
    probation_ =
        is_within(returned_, relapse_within, now) ? std::min(2 * probation_, longest_stable_period) : stable_period;
    log::warning("this member steps aside, since {} and others can serve. It returns after {} s of good health",
                 describe(condition_.ailment), probation_ / 1s);
  }
}

Readiness Health::readiness(const Standing& standing, Instant now) const {
  if (standing.hindrance) return *standing.hindrance;
  if (!peers_.has_quorum(now)) return Readiness::no_quorum;
  if (is_aside_) return Readiness::stepped_aside;
  if (!standing.has_replayed || (!condition_.is_serving() && !has_caught_up(now))) return Readiness::catching_up;
  return standing.has_vote ? Readiness::ready : Readiness::awaiting_vote;
}

bool Health::has_caught_up(Instant now) const {
  // On slow disks a new leader needs seconds to learn its commit index, and commits nothing new meanwhile. A member
  // that was up to date until the election need not wait for that.
  const bool knows_of_no_later_commit = lag_.time_behind(now) == Instant::duration();
  const Millis oldest = knows_of_no_later_commit ? caught_up_across_election : caught_up_within;
  return is_within(lag_.complete_as_of(), oldest + driver_.slow_link_allowance(), now);
}

bool Health::is_falling_behind(Instant now) const {
  return !is_within(lag_.complete_as_of(), 4 * heartbeat_interval + driver_.slow_link_allowance(), now);
}

bool Health::is_worth_waiting_for(Instant now) const {
  const bool may_return =
      condition_.readiness == Readiness::no_quorum || condition_.readiness == Readiness::catching_up;
  // When the quorum comes back, the members learn of it a moment apart.
  const bool is_left_out = others_serve_since_ && now - *others_serve_since_ > driver_.current_election_timeout();
  return may_return && !is_aside_ && peers_.is_linked_to_majority() && !is_left_out;
}

bool Health::should_hand_over(Instant now) const {
  if (!driver_.is_leader() || (condition_.ailment == Ailment::none && !is_aside_)) return false;
  // Each voter must sync its vote. If too few can, a hand-over would only leave the ensemble without any leader.
  const std::size_t votes = other_voters(can_vote, now) + (can_vote(condition_) ? 1 : 0);
  return other_voters(is_well, now) > 0 && votes >= driver_.log().membership().majority();
}

std::size_t Health::other_voters(bool (*test)(const Condition&), Instant now) const {
  return std::ranges::count_if(driver_.log().membership().members, [&](const RaftMember& holder) {
    const Peers::Peer* peer = peers_.reachable(holder, now);
    return holder.is_voter && peer != nullptr && test(peer->condition);
  });
}

}  // namespace rookery::replica
