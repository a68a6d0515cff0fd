#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "member/replica/forwarder.hpp"
#include "member/replica/founding.hpp"
#include "member/replica/health.hpp"
#include "member/replica/membership_reconciler.hpp"
#include "member/replica/proposer.hpp"
#include "member/replica/quorum.hpp"
#include "member/replica/session_tracker.hpp"
#include "member/replica/snapshot_transfers.hpp"
#include "member/replica/status_exchange.hpp"

namespace rookery::replica {

/// Everything that one member does to be part of an ensemble. Replica owns these parts, passes each its messages, and
/// runs their timers:
///
/// - Driver runs Raft. Proposer gets this member's commands into the log, through Forwarder if another member leads.
/// - SnapshotTransfers sends a snapshot to each follower that needs entries which the log no longer has.
/// - Peers is the table of the other members, and StatusExchange keeps it current.
/// - Quorum says whether this member is in contact with a majority, and Health whether it should serve.
/// - SessionTracker keeps sessions alive, and expires them.
/// - Founding starts a new ensemble, and MembershipReconciler changes its members.
class Replica final : private Driver::Transport {
 public:
  struct Options {
    MemberId self = 0;
    Roster configured;  ///< The server lines of zoo.cfg.
    state::Rules rules;
    bool may_found = true;  ///< If this is false, a member with no data only joins an ensemble that exists.
  };

  /// The replica keeps a reference to `now`, and the caller must keep that time current.
  Replica(Options options, StoredLog log, Position checkpoint, const state::Machine& machine, Environment& environment,
          const Now& now);

  /// `attachment` is empty if the message has none. A malformed message is ignored.
  void on_message(MemberId from, std::string_view bytes, std::string attachment);
  /// Returns a snapshot that is ready to be installed, or null. The caller must then commit the snapshot and restart
  /// the member from it, without using this replica again.
  std::unique_ptr<SnapshotWriter> take_snapshot();
  void on_link_up(MemberId peer);
  void on_link_down(MemberId peer);

  /// Must be called each time that `now` has been updated. Returns true if the process was paused since the last call.
  /// In that case `condition` is already up to date.
  bool notice_pause();
  void tick();
  Instant next_tick() const;

  /// Drops the log entries that a durable checkpoint covers, except those that are kept for members that are behind.
  /// `checkpoint_bytes` is the amount of log after which a checkpoint is taken.
  void compact(const Position& checkpoint, std::size_t checkpoint_bytes);
  /// Asks the leader to transfer leadership to `transferee`, or to any voter if that is 0.
  void request_leadership_transfer(MemberId transferee);

  /// Sends another member an inspection request, such as for `rookery sessions`, or the reply to one. The replica does
  /// not look inside the message. Releases before 0.2.0 ignore such messages.
  void send_inquiry(MemberId to, std::string message);
  void on_inquiry(std::function<void(MemberId from, std::string_view message)> handler) {
    inquiry_handler_ = std::move(handler);
  }

  const Condition& condition() const { return health_.condition(); }
  bool is_serving() const { return condition().is_serving(); }
  /// This member leads, and has neither followers nor observers.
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
  const Quorum& quorum() const { return quorum_; }

 private:
  Room room_to(DiskId to) override;
  bool has_backlog(DiskId to) override;
  void send(DiskId to, pb::Raft& message, Payload last_payload) override;
  void send_snapshot(DiskId to) override;

  void update_condition();
  void transfer_leadership_if_sick();
  void log_new_leader();
  std::uint64_t log_bytes_kept_for(const Peers::Peer* peer, std::size_t checkpoint_bytes) const;

  const Now& now_;
  Environment& environment_;
  PeerNetwork& network_;
  const state::Machine& machine_;
  // The driver's constructor may call the transport, which uses `peers_`, so `peers_` is constructed first. It only
  // stores its reference to the driver, and does not use the reference while its table is empty.
  Peers peers_;
  Driver driver_;
  SnapshotTransfers snapshots_;
  Quorum quorum_;
  Forwarder forwarder_;
  Proposer proposer_;
  SessionTracker session_tracker_;
  Founding founding_;
  MembershipReconciler reconciler_;
  Health health_;
  StatusExchange statuses_;

  Instant last_awake_;
  Instant next_leadership_transfer_;
  std::pair<Term, MemberId> logged_leader_;
  std::function<void(MemberId, std::string_view)> inquiry_handler_;
};

}  // namespace rookery::replica
