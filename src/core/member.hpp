#pragma once

#include <optional>
#include <string_view>

#include "core/checkpointer.hpp"
#include "core/connections.hpp"
#include "core/reaper.hpp"

namespace rookery::core {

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

  void on_log_written(std::size_t writes);
  void on_checkpoint_saved();

  /// Does a bounded share of all that is pending. Returns when it wants its next turn, if it requests none before.
  Instant turn();

  /// It has caught up with its log, and takes clients.
  bool is_serving() const { return proposer_.is_registered(); }

  const Service& service() const { return service_; }
  const Connections::ByAge& connections() const { return connections_.all(); }
  const replica::Leases& leases() const { return leases_; }
  const Traffic& traffic() const { return pipeline_.traffic(); }
  std::size_t commands_in_flight() const { return pipeline_.commands_in_flight(); }
  void reset_traffic() { pipeline_.traffic() = {}; }
  void reset_connection_traffic();

 private:
  void enter();
  bool can_apply() const { return batch_ || (driver_.has_committed() && !checkpointer_.is_behind()); }
  void apply_committed();
  void begin_entry();
  void execute(const state::Command& command);
  void publish(const state::Change& change, state::Stamp stamp);
  void grant_leases();
  void expire_sessions();

  Host& host_;
  Service service_;
  replica::Driver driver_;
  replica::Proposer proposer_;
  replica::Leases leases_;
  Pipeline pipeline_;
  Connections connections_;
  Checkpointer checkpointer_;
  Reaper reaper_;

  std::optional<state::Batch> batch_;  ///< Being applied.
  bool batch_is_ours_ = false;
  Buffer reply_;
  Instant last_turn_;
  Instant next_sweep_;
  LogLimit expiries_;
};

}  // namespace rookery::core
