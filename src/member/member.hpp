#pragma once

#include <optional>
#include <string_view>

#include "member/checkpointer.hpp"
#include "member/client_share.hpp"
#include "member/executor.hpp"
#include "member/inspect/inspector.hpp"
#include "member/reaper.hpp"
#include "member/requests/client_sessions.hpp"

namespace rookery::member {

/// One member of an ensemble, without its I/O. It is given bytes, completed disk writes and the time, and it tells its
/// host and its clients' links what to do. Only the core thread calls it, and every call is short.
class Member {
 public:
  /// Loads the checkpoint and the log. Throws Failure if they do not fit together.
  Member(Settings settings, Host& host);

  // The calls from a client's transport; see link.hpp. The session is valid until the member closes its link.

  ClientSession& on_accepted(Link& link, ClientInfo info);
  /// The client has proved in its TLS handshake that it owns a certificate. This must come before its first input.
  void on_certified(ClientSession& client, std::string subject) { client.login.certified_subject = std::move(subject); }
  /// Returns the buffer that `Link::receive` has lent.
  void on_received(ClientSession& client, Buffer input);
  /// Returns the buffer from `Link::send`, with the bytes that the socket did not take.
  void on_sent(ClientSession& client, Buffer rest);
  /// The socket has room again.
  void on_writable(ClientSession& client);
  void on_disconnected(ClientSession& client);

  /// Counts a connection that the host has refused or closed by itself.
  void on_bound_reached(Bound bound) { service_.bounds.note(bound, host_.now().steady); }

  /// `attachment` is empty if the message has none: see replica::PeerMessage.
  void on_peer_message(MemberId from, std::string_view bytes, std::string attachment = {});
  /// The host must call this before each turn. If it returns a snapshot, the host must drop this member and its jobs,
  /// commit the snapshot, and make a new member.
  [[nodiscard]] std::unique_ptr<SnapshotWriter> take_snapshot() { return replica_.take_snapshot(); }
  void on_peer_up(MemberId peer);
  void on_peer_down(MemberId peer);

  void on_log_written(std::size_t writes);
  void on_checkpoint_saved();
  /// Runs the `done` of a job that was given to `Host::run_in_background`.
  void on_job_done(const std::function<void()>& done);

  /// Does a bounded share of all pending work. Returns the time of the next turn, unless one is requested earlier.
  Instant turn();

  /// Starts to transfer the leadership before a planned stop. Returns false if there is no transfer to wait for.
  bool hand_over();

  const replica::Condition& condition() const { return replica_.condition(); }
  /// Whether the member takes clients: it has a quorum, has caught up and has not stepped aside.
  bool is_serving() const { return replica_.is_serving(); }
  /// Whether the member serves and has its vote, so that an operator may go on to restart the next member.
  bool is_ready() const { return condition().is_ready(); }
  bool is_read_only() const;

  const Service& service() const { return service_; }
  const ClientSessions::BySerial& clients() const { return clients_.all(); }
  const replica::Replica& replica() const { return replica_; }
  const Traffic& traffic() const { return service_.traffic; }
  std::size_t commands_in_flight() const { return proposals_.size(); }
  void reset_traffic() { service_.traffic = {}; }

 private:
  void enter();
  void read_clock();
  std::int64_t ensemble_unix_ms() const;
  void apply_committed();
  bool may_run_streams() const;
  void serve_waiting_clients();
  void follow_condition();
  void propose_as_leader();
  bool may_reap() const;
  Instant next_turn();

  Host& host_;
  Service service_;
  replica::Replica replica_;
  Proposals proposals_;
  BufferBudget budget_;
  Pipeline pipeline_;
  ClientSessions clients_;
  Checkpointer checkpointer_;
  Executor executor_;
  Reaper reaper_;
  Inspector inspector_;
  ClientShare client_share_;

  replica::Condition followed_{replica::Readiness::no_quorum};  ///< The condition that the connections last followed.
  bool has_proposed_founding_ = false;
  Instant next_sweep_;
  LogLimit expiries_;
};

}  // namespace rookery::member
