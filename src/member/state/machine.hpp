#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/time.hpp"
#include "member/state/batch.hpp"
#include "member/state/change.hpp"
#include "member/state/tree.hpp"
#include "wire/multi.hpp"

namespace rookery::state {

struct Session {
  std::string password;
  Millis timeout{};
  std::uint64_t attach = 0;  ///< Counts its connections. Only the last may write.

  bool has_password(std::string_view given) const;
};

struct Origin {
  std::uint64_t id = 0;
  std::uint64_t last_number = 0;
};

struct Outcome {
  enum class Effect : std::uint8_t {
    none,
    attached,      ///< `session` was opened or resumed.
    ended,         ///< `session` was closed or has expired.
    new_timeline,  ///< The data was restored or recovered: all sessions have ended, and the zxid has leapt.
  };

  Error error = Error::ok;
  Effect effect = Effect::none;
  SessionId session{};
  std::string_view reason;  ///< For a refused reconfig.
};

/// The replicated state. The same entries, in the same order, give every member the same state and the same replies.
class Machine {
 public:
  /// Whether the batch is the next of its origin; if so, all its commands must be executed, in order.
  bool admit(const Batch& batch);

  /// Adds the body of the reply, if there is one, to `reply`.
  Outcome execute(const Batch& batch, const Command& command, Buffer& reply);

  /// What the last command did to the tree, all under `last_zxid`.
  std::span<const Change> changes() const { return changes_.list; }

  void before_freeing(Tree::NodeVisit visit) { tree_.before_freeing(std::move(visit)); }

  Zxid last_zxid() const { return last_zxid_; }
  const Tree& tree() const { return tree_; }
  const absl::flat_hash_map<SessionId, Session>& sessions() const { return sessions_; }
  const absl::btree_set<SessionId>& session_ids() const { return session_ids_; }
  const Session* find_session(SessionId id) const;
  Origin origin_of(MemberId member) const;
  /// False while a member, reachable or not, last ran a release that would stop at a command with `made_at`.
  bool all_know_made_at() const;

  /// The ensemble that the roster is from; 0 before the first.
  std::uint64_t ensemble() const { return ensemble_; }
  const Roster& roster() const { return roster_; }
  Zxid roster_version() const { return roster_version_; }

 private:
  friend class CheckpointLoader;
  friend class CheckpointWriter;

  Outcome open_session(const Batch& batch, std::string_view body);
  Outcome attach_session(std::string_view body);
  Outcome expire_session(const Batch& batch, std::string_view body);
  Outcome end_session(const Batch& batch, SessionId id);
  void reap(const Batch& batch, std::string_view body);
  Outcome found(const Batch& batch, std::string_view body);
  Outcome reconfig(const Batch& batch, const Caller& caller, std::string_view body, Buffer& reply);
  void set_roster(Roster roster, Stamp stamp);
  Outcome run_request(const Batch& batch, const Command& command, Buffer& reply);
  Stamp next_stamp(const Batch& batch);

  Tree tree_;
  absl::flat_hash_map<SessionId, Session> sessions_;
  absl::btree_set<SessionId> session_ids_;           ///< In order, so that they can be listed a page at a time.
  absl::flat_hash_set<SessionId> changed_sessions_;  ///< Since the last checkpoint.
  absl::btree_map<MemberId, Origin> origins_;
  Zxid last_zxid_{};
  std::uint64_t last_session_serial_ = 0;
  std::uint64_t ensemble_ = 0;
  Roster roster_;
  Zxid roster_version_{};

  Changes changes_;
  std::vector<wire::Operation> parts_;
};

}  // namespace rookery::state
