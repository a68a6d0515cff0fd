#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "member/replica/condition.hpp"
#include "member/replica/driver.hpp"
#include "rookery/types.hpp"

namespace rookery::replica {

namespace pb {
class Envelope;
class Status;
}  // namespace pb

/// The table of the other members: who each one is, whether it has a link, and what it has last said about itself.
/// Every message to or from another member passes through here.
class Peers {
 public:
  struct Peer {
    bool is_linked = false;
    /// When the peer's last message arrived. It is the clock's zero for a peer whose messages are ignored.
    Instant last_heard;
    DiskId disk = 0;
    std::uint64_t ensemble = 0;  ///< 0 if the peer has no data.

    // From the peer's last status.
    Instant status_arrived;
    std::int64_t stamp = 0;  ///< The status's own stamp, or 0 if the peer has sent no status on this link.
    Instant echo;            ///< Our latest stamp that the peer had received. The peer was in `term` after that time.
    Term term = 0;
    LogIndex applied = 0;
    Zxid zxid{};
    bool forbids_founding = false;
    Condition condition;
    std::uint64_t supported_ensemble = 0;
    /// A leader knows of every watch event that the peer had sent to its clients by this time.
    Instant events_reported_until;

    /// How long our stamps take to come back. That includes up to a heartbeat interval of waiting at the peer.
    Instant::duration round_trip{};
    /// For a peer that is behind our checkpoint: when it last made progress, from the log or in receiving a snapshot.
    std::optional<Instant> last_progress;
    /// For a peer of another ensemble: that ensemble has had a leader at some time since we first heard from the peer.
    bool has_had_leader = false;
  };

  /// The term, the leader, and the number of links made so far.
  using Route = std::tuple<Term, MemberId, std::uint64_t>;

  Peers(MemberId self, PeerNetwork& network, const Driver& driver) : self_(self), network_(network), driver_(driver) {}

  /// Notes the sender of a message. Returns false if the message must be ignored, because the sender belongs to another
  /// ensemble or runs on a copy of another member's data folder.
  bool admit(MemberId from, const pb::Envelope& envelope, Instant now);
  /// Records a status that `admit` has let in.
  void record_status(MemberId from, const pb::Status& status, Instant now);
  void on_link_up(MemberId peer);
  void on_link_down(MemberId peer);
  void on_progress(MemberId peer, Instant now) { peers_.at(peer).last_progress = now; }
  /// Adds a blank entry for each other member in Raft's membership that has none yet.
  void add_raft_members();

  /// Fills in the sender's fields of the envelope, and sends it. A `payload` stands for the envelope's
  /// `attached_field`. It is copied there only if it is small, or if the link takes no attachments.
  void send(MemberId to, pb::Envelope& envelope, Payload payload = nullptr);
  bool has_lanes(MemberId to) const { return network_.has_lanes(to); }

  const std::map<MemberId, Peer>& all() const { return peers_; }
  /// Returns null if the table has no such member.
  const Peer* find(MemberId member) const;
  /// Returns the peer if it has a link, and one of its messages was admitted within the last `election_timeout`.
  const Peer* reachable(MemberId member, Instant now) const;
  /// The same, but returns null if the member with that id now has another disk, or is this member.
  const Peer* reachable(const RaftMember& member, Instant now) const;
  /// Unlike `reachable`, this counts this member itself.
  bool is_reachable(const RaftMember& member, Instant now) const {
    return member.disk == driver_.self() || reachable(member, now) != nullptr;
  }
  /// Returns the peer if it belonged to another ensemble when it was last heard, however long ago that was.
  const Peer* foreign(MemberId member) const;
  /// The linked peer that has that disk, or 0.
  MemberId member_with(DiskId disk) const;
  /// The leader, or 0 if none is known or there is no link with it.
  MemberId leader() const { return driver_.is_leader() ? self_ : member_with(driver_.leader()); }
  /// Changes whenever messages that were sent to the leader may have been lost, and so must be sent again.
  Route route() const { return {driver_.term(), leader(), links_made_}; }
  /// Changes whenever the `is_linked`, `disk`, `echo`, `term` or `round_trip` of any peer may have changed.
  std::uint64_t revision() const { return revision_; }

 private:
  bool is_foreign(const Peer& peer) const;
  /// The member that is known to have that disk, or 0.
  MemberId owner_of(DiskId disk) const;
  /// Forgets everything about the peer but its disk.
  void reset(Peer& peer, DiskId disk);

  MemberId self_;
  PeerNetwork& network_;
  const Driver& driver_;

  std::map<MemberId, Peer> peers_;
  std::uint64_t links_made_ = 0;
  std::uint64_t revision_ = 0;
};

}  // namespace rookery::replica
