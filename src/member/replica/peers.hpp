#pragma once

#include <map>
#include <optional>

#include "member/replica/condition.hpp"
#include "member/replica/driver.hpp"
#include "member/state/machine.hpp"

namespace rookery::replica {

namespace pb {
class Envelope;
class Status;
}  // namespace pb

/// A leader confirms sessions for at most this long after a majority last answered it, and its successor adds this time
/// to every lease. Safety rests on all members using the same figure, so it never adapts.
inline constexpr Millis leader_lease{1'000};

/// What the other members have last said of themselves, and what follows from it: who is in touch with whom.
///
/// Being in touch rests on stamps of our own that come back, never on when a message arrives. A member that has been
/// frozen finds old messages in its sockets, and is not fooled by them.
class Peers {
 public:
  struct Peer {
    bool is_linked = false;
    Instant heard;
    DiskId disk = 0;
    std::uint64_t ensemble = 0;
    std::int64_t stamp = 0;          ///< Its last; 0 until it has sent a status on this link.
    Instant echo;                    ///< Our last stamp that it had seen when it was in `term`.
    Instant::duration round_trip{};  ///< Of our stamps, including up to a heartbeat interval at the other end.
    Term term = 0;
    LogIndex applied = 0;
    Zxid zxid{};
    bool forbids_founding = false;
    Condition condition;
    std::uint64_t supports = 0;   ///< The imported or restored ensemble that may count on this empty member.
    bool has_had_leader = false;  ///< For a member of another ensemble: that ensemble has taken writes since we met.
    std::optional<Instant> progressed;  ///< When it last got further in catching up, from the log or a snapshot.
    Instant status_arrived;
    Instant events_reported;  ///< A leader knows of every event that it had sent its clients by this time.
  };

  Peers(MemberId self, bool may_found, PeerNetwork& network, const Driver& driver, const state::Machine& machine)
      : self_(self), may_found_(may_found), network_(network), driver_(driver), machine_(machine) {}

  /// Notes that a message has come. False if it is from another ensemble, and must be ignored.
  bool admit(MemberId from, const pb::Envelope& envelope, Instant now);
  void on_status(MemberId from, const pb::Status& status, Instant now);
  void on_link_up(MemberId peer, Instant now);
  void on_link_down(MemberId peer);
  void on_progress(MemberId peer, Instant now) { peers_.at(peer).progressed = now; }

  /// Brings up to date whether we have a quorum.
  void review_contact(Instant now);
  /// Sends our status if it is due or has changed.
  void tick(const Condition& condition, Instant now);
  Instant next_tick() const { return peers_.empty() ? Instant::max() : next_status_; }

  void send(MemberId to, pb::Envelope& envelope);

  /// For an empty member: the ensemble that our status says we support, or 0.
  std::uint64_t supported() const { return supported_; }
  void support(std::uint64_t ensemble) { supported_ = ensemble; }

  /// Since when we have been sending clients events that no leader has acknowledged. Our status tells the leader.
  std::optional<Instant> unreported_since() const { return unreported_since_; }
  void set_unreported_since(std::optional<Instant> time) { unreported_since_ = time; }

  const std::map<MemberId, Peer>& all() const { return peers_; }
  /// Null unless that member is of our ensemble, or empty, and has been heard just now.
  const Peer* reachable(MemberId member, Instant now) const;
  /// Null also if that member now has another disk, or is this one.
  const Peer* reachable(const RaftMember& holder, Instant now) const;
  bool is_reachable(const RaftMember& holder, Instant now) const {
    return holder.disk == driver_.self() || reachable(holder, now) != nullptr;
  }
  /// It belongs to another ensemble than ours.
  bool is_foreign(const Peer& peer) const;
  /// No empty ensemble may be founded: a reachable member has data, or our own settings rule it out.
  bool forbids_founding(Instant now) const;
  /// 0 if no linked member has that disk.
  MemberId member_with(DiskId disk) const;
  /// 0 if none is known and linked.
  MemberId leader() const { return driver_.is_leader() ? self_ : member_with(driver_.leader()); }
  /// Changes whenever what was sent to the leader may have been lost.
  std::tuple<Term, MemberId, std::uint64_t> route() const { return {driver_.term(), leader(), links_made_}; }

  /// We lead, and a majority has answered us within the election timeout.
  bool leads(Instant now) const;
  /// For a leader: any successor lets the sessions live for a full timeout from this time. It is in the future unless
  /// a round trip to the majority takes nearly the whole `leader_lease`.
  Instant vouches_until(Instant now) const;
  /// A leader that could vouch for it has heard from us within the last `leader_lease`.
  bool is_in_touch(Instant now) const { return contact_ && now - *contact_ < leader_lease; }
  /// When such a leader last knew of us, even if that is long ago.
  Instant last_contact() const { return last_contact_; }
  /// We have links, whether anything passes on them or not, with enough voters for a majority.
  bool is_linked_to_majority() const;
  /// Enough voters for a majority are reachable.
  bool hears_majority(Instant now) const;
  /// By how much the election timeout must grow so that an election fits in it.
  Millis slow_link_allowance() const;
  /// We have been in touch with such a leader lately, allowing for an election.
  bool has_quorum(Instant now) const;

 private:
  Instant majority_echo(Instant now) const;
  bool is_left_behind(Instant now) const;
  void send_status(MemberId to, Instant now);

  MemberId self_;
  bool may_found_;
  PeerNetwork& network_;
  const Driver& driver_;
  const state::Machine& machine_;

  std::map<MemberId, Peer> peers_;
  std::uint64_t links_made_ = 0;
  std::optional<Instant> contact_;  ///< When a leader in touch with its majority last knew of us.
  Instant last_contact_;
  Instant next_status_;
  std::tuple<Term, bool, Condition, std::uint64_t> announced_;
  Condition condition_{Readiness::no_quorum};
  std::optional<Instant> unreported_since_;
  std::uint64_t supported_ = 0;
  bool was_told_unlisted_ = false;
};

/// The state has its roster from the ensemble whose log the driver holds.
inline bool is_founded(const state::Machine& machine, const Driver& driver) {
  return machine.ensemble() != 0 && machine.ensemble() == driver.log().membership().ensemble;
}

/// From a leader's status: the time by our clock up to which that leader vouches for what it says.
Instant vouched_time(const pb::Status& status, Instant now);

inline std::int64_t stamp_of(Instant time) { return time.time_since_epoch().count(); }
inline Instant time_of(std::int64_t stamp) { return Instant(Instant::duration(stamp)); }

}  // namespace rookery::replica
