#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <memory>

#include "member/requests/pipeline.hpp"

namespace rookery::member {

/// Owns the sessions of all connected clients. It gives each its fair turns at the core thread and at the log, and
/// flushes their output.
class ClientSessions {
 public:
  using BySerial = absl::btree_map<std::uint64_t, std::unique_ptr<ClientSession>>;

  ClientSessions(Service& service, Host& host, replica::Replica& replica, const Proposals& proposals,
                 BufferBudget& budget, Pipeline& pipeline);

  ClientSession& open(Link& link, ClientInfo info);
  /// Takes back the client's input buffer. Its requests run now if `at_once`, and otherwise in `run_scheduled`.
  void receive(ClientSession& client, Buffer input, bool at_once);
  /// Takes back the client's output buffer. Returns true if a flush has to act on that.
  bool on_sent(ClientSession& client, Buffer rest);
  void on_disconnected(ClientSession& client);

  /// Closes the connection that `session` has on this member, if any, and puts `client` in its place unless null.
  void assign(SessionId session, ClientSession* client);
  /// Closes the read-only sessions, which exist only while the member has no quorum.
  void close_local_sessions();
  void close_ensemble_sessions();
  /// Takes no more requests from the ensemble's sessions, while the member waits for its quorum to come back. A client
  /// loses its connection once it has too little of its timeout left to wait any longer.
  void suspend_sessions();
  void resume_sessions();
  bool has_suspended_sessions() const { return is_suspended_; }

  /// Gives turns to some of the clients that can go on without new input.
  void run_scheduled();
  bool has_scheduled();
  bool has_transaction_waiters() const { return !awaiting_transaction_.empty(); }
  void on_job_done();

  /// Hands the output of clients in the outbox to their transports, and releases those that have been closed. With many
  /// clients in the outbox, it leaves some for the next call.
  void flush();
  /// Enforces the time limits, and frees closed sessions. It must be called a few times a second.
  void sweep();

  /// Returns null unless the session is connected to this member.
  const ClientSession* find(SessionId session) const;
  /// Includes closed sessions until the next sweep after their last write has been applied.
  const BySerial& all() const { return all_; }

 private:
  bool is_suspended(const ClientSession& client) const;
  void close_if_suspended_too_long(ClientSession& client);

  void advance(ClientSession& client);
  void advance(ClientSession& client, Pipeline::Turn& turn);
  void stand_in_line(ClientSession& client, Wait wait);
  void schedule(ClientSession& client);
  bool log_has_room() const { return !replica_.is_serving() || proposals_.room() > 0; }
  void share_out_log();
  template <class TakeNext>
  void run_slice(const TakeNext& take_next);

  void flush(watch::Watcher* (watch::Outbox::*take_next)());
  void send(ClientSession& client);
  void release(ClientSession& client);

  void sweep(ClientSession& client);
  bool needs_heartbeat(const ClientSession& client) const;
  void close_stalled(const BufferBudget::Shortage& shortage);

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  const Proposals& proposals_;
  BufferBudget& budget_;
  Pipeline& pipeline_;

  BySerial all_;
  std::uint64_t last_serial_ = 0;
  std::size_t connections_ = 0;  ///< Those of `all_` that have not been released.
  absl::flat_hash_map<SessionId, ClientSession*> by_session_;
  const ClientSession* sending_to_ = nullptr;
  bool is_suspended_ = false;

  // The clients that wait for a turn. Those whose last turn was short have a line of their own, so that they do not
  // wait for every flooding client.
  Line<TurnHook> light_;
  Line<TurnHook> heavy_;
  Line<WaitHook> awaiting_log_;
  Line<WaitHook> awaiting_transaction_;
  Line<WaitHook> awaiting_long_read_;
  Line<WaitHook> awaiting_job_;
  absl::btree_set<std::uint64_t>
      awaiting_block_;  ///< The serials of clients whose next events are being read from disk.
};

}  // namespace rookery::member
