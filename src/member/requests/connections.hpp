#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "member/requests/pipeline.hpp"

namespace rookery::member {

/// Owns the connections: moves their bytes, gives them turns, and keeps all their buffers within one bound.
class Connections {
 public:
  using ByAge = absl::btree_map<std::uint64_t, std::unique_ptr<Connection>>;

  Connections(Service& service, Pipeline& pipeline, replica::Replica& replica);

  Connection& open(Link& link, Endpoint peer);
  /// Unless `at_once`, the requests wait for `run_scheduled`.
  void receive(Connection& connection, std::string_view bytes, bool at_once);

  /// Makes `connection` the session's only one on this member; null leaves it none.
  void assign(SessionId session, Connection* connection);
  /// Closes either the connections of local, read-only sessions, or those of all other sessions.
  void close_sessions(bool local);
  /// Takes no more requests from sessions, while the member waits for its quorum to come back. A client that has too
  /// little of its timeout left to wait any longer loses its connection.
  void suspend_sessions();
  void resume_sessions();
  bool has_suspended_sessions() const { return is_suspended_; }

  /// Gives a turn to the connections that can go on without new input, for as long as `has_time`.
  void run_scheduled(bool log_has_room, const std::function<bool()>& has_time);
  bool has_scheduled(bool log_has_room) const;

  /// Hands the outbox to the sockets, and releases the connections that have closed.
  void flush();
  /// Must be called a few times a second.
  void sweep();

  /// Null unless the session is connected to this member.
  const Connection* of(SessionId session) const;
  /// Closed ones stay in it for a moment.
  const ByAge& all() const { return all_; }

 private:
  bool is_short_of_buffers() const { return held_bytes_ > service_.settings.max_buffer_bytes / 4 * 3; }
  bool is_jammed() const;
  bool is_suspended(const Connection& connection) const;
  void close_if_out_of_time(Connection& connection);
  void advance(Connection& connection);
  void schedule(Connection& connection, std::deque<Connection*>& queue);
  void on_confirmed(SessionId session, Instant time);
  bool may_send(Connection& connection);
  void send(Connection& connection);
  void count_buffers(Connection& connection);
  void make_room();
  void evict(Instant clear_before, std::size_t enough_bytes);
  void release(Connection& connection);

  Service& service_;
  Pipeline& pipeline_;
  replica::Replica& replica_;

  ByAge all_;
  std::uint64_t opened_ = 0;
  absl::flat_hash_map<SessionId, Connection*> by_session_;
  std::deque<Connection*> runnable_;
  std::deque<Connection*> awaiting_log_;  ///< They go on even while buffers are short, since that frees their input.
  std::deque<Connection*> awaiting_buffers_;
  std::deque<Connection*> awaiting_room_;  ///< Each for one reply that would pass the bound by itself.
  std::size_t wanted_bytes_ = 0;           ///< By the largest of those.
  std::size_t held_bytes_ = 0;
  bool is_suspended_ = false;
};

}  // namespace rookery::member
