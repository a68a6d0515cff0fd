#pragma once

#include <optional>
#include <string_view>

#include "member/checkpointer.hpp"
#include "member/client_share.hpp"
#include "member/inspect/inspector.hpp"
#include "member/reaper.hpp"
#include "member/requests/connections.hpp"

namespace rookery::member {

/// One member of an ensemble, without its I/O: bytes, completed writes and time go in, and it tells its host and its
/// links what to do. One thread calls it, and every call is short.
class Member {
 public:
  /// Loads the checkpoint and the log. Throws Failure if they do not fit together.
  Member(Settings settings, Host& host);

  /// The connection may be passed to the calls below until its link is closed.
  Connection& on_accepted(Link& link, Endpoint peer);
  void on_received(Connection& connection, std::string_view bytes);
  void on_writable(Connection& connection);
  void on_disconnected(Connection& connection);
  /// For a connection that the host has refused or closed by itself.
  void on_bound_reached(Bound bound) { service_.bounds.note(bound, host_.now().steady); }

  /// If it returns a snapshot, the host must drop this member and its queued writes, commit the snapshot and make a
  /// new member.
  [[nodiscard]] std::unique_ptr<SnapshotWriter> on_peer_message(MemberId from, std::string_view bytes);
  void on_peer_up(MemberId peer);
  void on_peer_down(MemberId peer);

  void on_log_written(std::size_t writes);
  void on_checkpoint_saved();

  /// Does a bounded share of all that is pending. Returns when it wants its next turn, if it requests none before.
  Instant turn();

  /// Before a planned stop: if this member leads, starts handing that over. False if there is nothing to wait for.
  bool hand_over();

  const replica::Condition& condition() const { return replica_.condition(); }
  /// It takes clients: it has a quorum, has caught up and has not stepped aside.
  bool is_serving() const { return replica_.is_serving(); }
  /// It serves and has its vote, so an operator may go on to restart the next member.
  bool is_ready() const { return condition().is_ready(); }
  bool is_read_only() const;

  const Service& service() const { return service_; }
  const Connections::ByAge& connections() const { return connections_.all(); }
  const replica::Replica& replica() const { return replica_; }
  const Traffic& traffic() const { return pipeline_.traffic(); }
  std::size_t commands_in_flight() const { return pipeline_.commands_in_flight(); }
  void reset_traffic() { pipeline_.traffic() = {}; }
  void reset_connection_traffic();

 private:
  void enter();
  void read_clock();
  std::int64_t ensemble_unix_ms() const;
  bool can_apply() const { return batch_ || (replica_.driver().has_entries_to_apply() && !checkpointer_.is_behind()); }
  void apply_committed();
  void serve_waiting_clients();
  void begin_entry();
  void execute(const state::Command& command);
  void publish(const state::Change& change, state::Stamp stamp);
  void follow_readiness();
  void lead();
  bool log_has_room() const { return !is_serving() || replica_.proposer().has_room(); }

  Host& host_;
  Service service_;
  replica::Replica replica_;
  Pipeline pipeline_;
  Connections connections_;
  Checkpointer checkpointer_;
  Reaper reaper_;
  Inspector inspector_;
  ClientShare client_share_;

  std::optional<state::Batch> batch_;  ///< Being applied.
  bool batch_is_ours_ = false;
  Buffer reply_;
  replica::Condition followed_{replica::Readiness::no_quorum};  ///< The condition that the connections last followed.
  std::optional<Now> last_stamp_;  ///< The leader's time in the last entry, and when that entry was applied here.
  bool has_proposed_founding_ = false;
  Instant next_sweep_;
  LogLimit expiries_;
};

}  // namespace rookery::member
