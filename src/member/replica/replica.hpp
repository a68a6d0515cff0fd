#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "member/replica/founding.hpp"
#include "member/replica/health.hpp"
#include "member/replica/membership_reconciler.hpp"
#include "member/replica/proposer.hpp"
#include "member/replica/session_tracker.hpp"
#include "member/replica/transfers.hpp"

namespace rookery::replica {

/// This member's part in the ensemble. It ties the parts of this folder together and hands each its messages.
class Replica final : private Driver::Transport {
 public:
  struct Options {
    MemberId self = 0;
    Roster configured;
    state::Rules rules;
    bool may_found = true;  ///< Otherwise this member, while it is empty, only joins an ensemble that has data.
  };

  /// `now` is kept up to date by the caller.
  Replica(Options options, StoredLog log, Position checkpoint, const state::Machine& machine, Environment& environment,
          const Now& now);

  /// If it returns a snapshot, that must be committed and this member started anew before anything else.
  std::unique_ptr<SnapshotWriter> on_message(MemberId from, std::string_view bytes);
  void on_link_up(MemberId peer) { peers_.on_link_up(peer, now_.steady); }
  void on_link_down(MemberId peer);

  /// Must be called whenever `now` has been read anew. True if the process has been paused since the last call, in
  /// which case its condition is already up to date.
  bool notice_pause();
  void tick();
  Instant next_tick() const;

  /// Trims the log up to a durable checkpoint, but for what members that are behind still need.
  void compact(const Position& checkpoint, std::size_t checkpoint_bytes);
  /// Asks the leader to hand over to that member, or with 0 to any.
  void request_leadership_transfer(MemberId heir);

  /// Carries operators' questions between the members, without reading them. An earlier release ignores them.
  void send_inquiry(MemberId to, std::string message);
  void on_inquiry(std::function<void(MemberId from, std::string_view message)> take) {
    take_inquiry_ = std::move(take);
  }

  const Condition& condition() const { return health_.condition(); }
  bool is_serving() const { return condition().is_serving(); }
  /// Nobody else holds the log.
  bool is_alone() const { return driver_.is_leader() && driver_.log().membership().members.size() == 1; }

  Driver& driver() { return driver_; }
  Proposer& proposer() { return proposer_; }
  SessionTracker& session_tracker() { return session_tracker_; }
  MembershipReconciler& reconciler() { return reconciler_; }
  Health& health() { return health_; }
  const Driver& driver() const { return driver_; }
  const Proposer& proposer() const { return proposer_; }
  const SessionTracker& session_tracker() const { return session_tracker_; }
  const MembershipReconciler& reconciler() const { return reconciler_; }
  const Founding& founding() const { return founding_; }
  const Health& health() const { return health_; }
  const Peers& peers() const { return peers_; }

 private:
  Room room_to(DiskId to) override;
  void send(DiskId to, pb::Raft& message) override;
  void send_snapshot(DiskId to) override;

  void on_status(MemberId from, const pb::Envelope& envelope);
  void review_health();
  std::uint64_t log_bytes_kept_for(const Peers::Peer& peer, std::size_t checkpoint_bytes) const;

  const Now& now_;
  Environment& environment_;
  PeerNetwork& network_;
  const state::Machine& machine_;
  // These two come before the driver, which may send as it starts, and do not use it until there are peers.
  Peers peers_;
  Transfers transfers_;
  Driver driver_;
  Proposer proposer_;
  SessionTracker session_tracker_;
  Founding founding_;
  MembershipReconciler reconciler_;
  Health health_;
  Instant last_awake_;
  Instant next_hand_over_;
  std::pair<Term, MemberId> logged_leader_;
  std::function<void(MemberId, std::string_view)> take_inquiry_;
};

}  // namespace rookery::replica
