#pragma once

// The entries of the log. Each entry is a batch of commands. So that all members get the same result, a batch also
// holds everything else that the result depends on: the time, the callers' identities, and some of the settings.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"
#include "base/roster.hpp"
#include "base/time.hpp"
#include "member/state/acl.hpp"
#include "wire/operations.hpp"

namespace rookery::state {

namespace pb {
class Batch;
}

/// The settings that can change the outcome of a write. The member that proposes a batch supplies its own.
struct Rules {
  bool extended_types = false;
  bool enforce_quota = false;
  std::vector<std::string> extra_schemes;
  std::uint64_t max_tree_bytes = 0;
};

/// The commands that only a server proposes. They are not in the table of operations, so no client can send them.
namespace command {
inline constexpr wire::OpCode open_session{-0x5201};
inline constexpr wire::OpCode attach_session{-0x5202};
inline constexpr wire::OpCode expire_session{-0x5203};
inline constexpr wire::OpCode reap{-0x5204};
inline constexpr wire::OpCode found{-0x5205};
// legacy.hpp uses -0x5206.

std::string open_session_body(std::string_view password, Millis timeout);
std::string attach_session_body(SessionId session, std::string_view password, Millis timeout);
std::string expire_session_body(SessionId session, std::uint64_t attach, Term term);
std::string reap_body(std::string_view path);
std::string found_body(std::uint64_t ensemble, const Roster& roster);
}  // namespace command

struct Command {
  static constexpr std::int32_t no_caller = -1;

  std::int32_t caller = no_caller;  ///< An index into the batch's callers.
  wire::OpCode op{};
  std::string_view body;
  std::optional<Zxid> czxid_prefix;  ///< The log stores this as a command of its own. See legacy.hpp.

  static void fields(auto& self, auto& visit) { visit(self.caller, self.op, self.body); }
};

/// A member picks a random origin at each start, and numbers its batches under that origin.
struct BatchId {
  MemberId member = 0;
  std::uint64_t origin = 0;
  std::uint64_t number = 0;  ///< The batch with number 0 is the registration of the origin.
};

/// The entry that makes `id.origin` the member's origin. It takes effect only if the member's origin is still
/// `replaces` when the entry is applied. legacy.hpp explains `resets_behaviours`.
std::string registration(BatchId id, std::uint64_t replaces, bool resets_behaviours = false);

/// Replaces the time in the payload of a batch.
void set_time(std::string& payload, std::int64_t unix_ms);

/// A large command, which is copied in pieces into what will be the payload of its batch.
class LargeCommand {
 public:
  explicit LargeCommand(std::size_t body_bytes);

  /// Copies the next piece of `body`, and returns true once all of it has been copied.
  bool copy_piece(std::string_view body);

 private:
  friend class BatchBuilder;

  std::string payload_;
};

class BatchBuilder {
 public:
  explicit BatchBuilder(const Rules& rules);
  ~BatchBuilder();

  /// Returns the index by which the commands of this batch refer to the caller.
  std::int32_t add_caller(const Caller& caller);
  /// `behaviour` is the lowest version that can apply the command.
  void add(const Command& command, wire::BehaviourVersion behaviour = 1) {
    behaviour_ = std::max(behaviour_, behaviour);
    if (command.czxid_prefix) add_czxid_prefix(*command.czxid_prefix);
    append(command);
  }

  /// The same for the first command of a batch, if `copy` has its body.
  void add(const Command& command, wire::BehaviourVersion behaviour, LargeCommand&& copy);

  /// Returns the payload of the entry, and starts the next batch.
  std::string finish(BatchId id, std::int64_t unix_ms);

 private:
  void add_czxid_prefix(Zxid czxid);
  void append(const Command& command);

  std::unique_ptr<pb::Batch> batch_;
  /// The payload so far. It starts with the field `commands`, and `finish` appends the other fields. So a large command
  /// is copied only once.
  std::string payload_;
  wire::BehaviourVersion behaviour_ = 1;
};

/// A committed batch, which is read one command at a time.
class Batch {
 public:
  /// Throws Failure if the batch needs a behaviour version that this release does not know.
  explicit Batch(const LogEntry& entry);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  bool at_end() const { return unread_.rest().empty(); }
  /// The encoded commands that `next` has not returned yet.
  std::string_view unread() const { return unread_.rest(); }
  Command next();
  /// A command without a caller is the server's own, and no ACL restricts it.
  const Caller& caller_of(const Command& command) const;

  // state.proto describes these fields.
  BatchId id;
  wire::BehaviourVersion behaviour = 1;
  wire::BehaviourVersion known_behaviour = 0;
  std::uint64_t replaces = 0;
  bool resets_behaviours = false;
  std::int64_t unix_ms = 0;
  Rules rules;

  Term term = 0;  ///< The Raft term of the log entry.

 private:
  std::vector<Caller> callers_;
  std::shared_ptr<const std::string> payload_;  ///< Commands point into this string, and are not copied.
  wire::Reader unread_{""};
};

}  // namespace rookery::state
