#pragma once

#include <map>
#include <optional>

#include "replica/driver.hpp"
#include "state/machine.hpp"

namespace rookery::replica {

namespace pb {
class Envelope;
class Status;
}  // namespace pb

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
    std::int64_t stamp = 0;  ///< Its last; 0 until it has sent a status on this link.
    Instant echo;            ///< Our last stamp that it had seen when it was in `term`.
    Term term = 0;
    LogIndex applied = 0;
    Zxid zxid{};
    bool sees_data = false;
  };

  Peers(MemberId self, Network& network, const Driver& driver, const state::Machine& machine)
      : self_(self), network_(network), driver_(driver), machine_(machine) {}

  /// Notes that a message has come. False if it is from another ensemble, and must be ignored.
  bool admit(MemberId from, const pb::Envelope& envelope, Instant now);
  void on_status(MemberId from, const pb::Status& status, Instant now);
  void on_link_up(MemberId peer, Instant now);
  void on_link_down(MemberId peer);

  /// Sends our status if it is due or has changed.
  void tick(Instant now);
  Instant next_tick() const { return peers_.empty() ? Instant::max() : next_status_; }

  void send(MemberId to, pb::Envelope& envelope);

  const std::map<MemberId, Peer>& all() const { return peers_; }
  /// Null unless that member is of our ensemble, or empty, and has been heard just now.
  const Peer* reachable(MemberId member, Instant now) const;
  bool is_reachable(const Membership::Holder& holder, Instant now) const;
  /// A reachable member that belongs to an ensemble; 0 if there is none.
  MemberId member_with_data(Instant now) const;
  /// 0 if no linked member has that disk.
  MemberId member_with(DiskId disk) const;
  /// 0 if none is known and linked.
  MemberId leader() const { return driver_.is_leader() ? self_ : member_with(driver_.leader()); }
  /// Changes whenever what was sent to the leader may have been lost.
  std::tuple<Term, MemberId, std::uint64_t> route() const { return {driver_.term(), leader(), links_made_}; }

  /// We lead, and no other leader was elected more than an election timeout ago.
  bool leads(Instant now) const;
  /// We have been in touch with such a leader lately, allowing for an election.
  bool has_quorum(Instant now) const;

 private:
  Instant majority_echo(Instant now) const;
  void send_status(MemberId to, Instant now);

  MemberId self_;
  Network& network_;
  const Driver& driver_;
  const state::Machine& machine_;

  std::map<MemberId, Peer> peers_;
  std::uint64_t links_made_ = 0;
  std::optional<Instant> contact_;  ///< When a leader in touch with its majority last knew of us.
  Instant next_status_;
  std::pair<Term, bool> announced_;
  bool was_told_unlisted_ = false;
};

inline std::int64_t stamp_of(Instant time) { return time.time_since_epoch().count(); }
inline Instant time_of(std::int64_t stamp) { return Instant(Instant::duration(stamp)); }

}  // namespace rookery::replica
