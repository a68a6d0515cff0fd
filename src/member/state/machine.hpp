#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "base/buffer.hpp"
#include "base/time.hpp"
#include "member/state/batch.hpp"
#include "member/state/change.hpp"
#include "member/state/origins.hpp"
#include "member/state/transaction.hpp"
#include "member/state/tree.hpp"
#include "wire/body.hpp"

namespace rookery::state {

struct Session {
  std::string password;
  Millis timeout{};
  std::uint64_t attach = 0;  ///< The number of the session's latest connection. Only that connection may write.

  bool has_password(std::string_view given) const;
};

/// The result of a command, apart from the body of its reply and its changes to the tree.
struct Outcome {
  enum class Effect : std::uint8_t {
    none,
    attached,      ///< `session` was opened or resumed.
    ended,         ///< `session` was closed or has expired.
    new_timeline,  ///< The data was restored or recovered: all sessions have ended, and the zxid has jumped.
  };

  Error error = Error::ok;
  Effect effect = Effect::none;
  SessionId session{};
  std::string_view reason;  ///< Says in words why a reconfig was refused.
};

/// The replicated state. The same entries, in the same order, give every member the same state and the same replies.
class Machine {
 public:
  /// Returns whether the batch is the next in sequence from the member that proposed it (see Origins). If it is, the
  /// caller must execute all its commands in order. If it is not, the caller must drop it.
  bool admit(const Batch& batch) { return origins_.admit(batch); }

  /// Appends the body of the reply, if there is one, to `reply`.
  Outcome execute(const Batch& batch, const Command& command, Buffer& reply);

  /// Like `execute`, but in slices. A multi, or the end of a session with many ephemeral nodes, stops when the slice is
  /// over, and returns nothing. The tree then shows a part of the transaction, and `resume` must be called with the
  /// same batch, command and reply until it returns the outcome.
  std::optional<Outcome> start(const Batch& batch, const Command& command, Buffer& reply, Slice& slice);
  std::optional<Outcome> resume(const Batch& batch, const Command& command, Buffer& reply, Slice& slice);

  /// The changes that the last command made to the tree. They all have the zxid `last_zxid`.
  std::span<const Change> changes() const { return changes_.list; }

  /// After a very large transaction, gives away the memory of its changes, so that another thread can free it.
  std::optional<Changes> take_large_changes();

  void offer_copy(std::string_view source, Value copy) { tree_.offer_copy(source, std::move(copy)); }
  void before_freeing(Tree::NodeVisit visit) { tree_.before_freeing(std::move(visit)); }

  Zxid last_zxid() const { return last_zxid_; }
  const Tree& tree() const { return tree_; }
  const absl::flat_hash_map<SessionId, Session>& sessions() const { return sessions_; }
  const absl::btree_set<SessionId>& session_ids() const { return session_ids_; }
  const Session* find_session(SessionId id) const;
  /// How many sessions the next checkpoint has to write.
  std::size_t changed_session_count() const { return changed_sessions_.size(); }
  Origin origin_of(MemberId member) const { return origins_.of(member); }
  /// No member may propose a command that needs a higher behaviour version than this.
  wire::BehaviourVersion active_behaviour() const { return origins_.active_behaviour(roster_); }
  /// Whether `needed` is at most the active version. Nearly all commands need only version 1, so that case is quick.
  bool allows(wire::BehaviourVersion needed) const { return needed == 1 || needed <= active_behaviour(); }
  bool lacks_behaviours() const { return origins_.lacks_behaviours(roster_); }

  /// The id of the ensemble that this state belongs to. It is 0 until an ensemble has been founded.
  std::uint64_t ensemble() const { return ensemble_; }
  const Roster& roster() const { return roster_; }
  Zxid roster_version() const { return roster_version_; }

 private:
  friend class CheckpointLoader;
  friend class CheckpointWriter;

  /// A handler that returns nothing has put the rest of its work into `unfinished_`.
  using Started = std::optional<Outcome>;

  struct EndOfSession {
    SessionId session;
  };
  /// The sessions of restored data all end before the roster of the new ensemble is set.
  struct EndOfTimeline {
    Roster roster;
    std::optional<SessionId> ending;
  };

  Started dispatch(const Batch& batch, const Command& command, Buffer& reply, Slice& slice);

  // A client's requests.
  Started execute_request(const Batch& batch, const Command& command, Buffer& reply, Slice& slice);
  Outcome write(const Batch& batch, const Command& command, Buffer& reply, Slice& slice);
  Outcome reconfig(const Batch& batch, const Command& command, Buffer& reply);

  // The handlers of the ROOKERY_COMMAND rows in wire/operations.def.
  Started sync(const Batch& batch, const Caller& caller, std::string_view path, Buffer& reply);
  Started multi(const Batch& batch, const Caller& caller, wire::Raw request, Buffer& reply);
  Started close_session(const Batch& batch, const Caller& caller, wire::NoBody request, Buffer& reply);

  // The server's own commands.
  Outcome open_session(const Batch& batch, std::string_view body);
  Outcome attach_session(std::string_view body);
  Started expire_session(const Batch& batch, std::string_view body);
  void reap(const Batch& batch, std::string_view body, Slice& slice);
  Started found(const Batch& batch, std::string_view body);

  Started begin_to_end(const Batch& batch, SessionId id);
  /// These two return false if the slice is over first.
  bool end_session(const Batch& batch, SessionId id, Slice& slice);
  bool end_timeline(const Batch& batch, EndOfTimeline& end, Slice& slice);
  void set_roster(Roster roster, Stamp stamp);
  /// Uses up the next zxid.
  Stamp next_stamp(const Batch& batch);

  Tree tree_;
  absl::flat_hash_map<SessionId, Session> sessions_;
  absl::btree_set<SessionId> session_ids_;           ///< Sorted, so that sessions can be listed a page at a time.
  absl::flat_hash_set<SessionId> changed_sessions_;  ///< Those that have changed since the last checkpoint.
  Origins origins_;
  Zxid last_zxid_{};
  std::uint64_t last_session_serial_ = 0;
  std::uint64_t ensemble_ = 0;
  Roster roster_;
  Zxid roster_version_{};

  Changes changes_;
  std::variant<std::monostate, Multi, EndOfSession, EndOfTimeline> unfinished_;
};

}  // namespace rookery::state
