#pragma once

// The log's entries. Each is a batch of commands, with everything that a replica would otherwise have to take from
// its surroundings to apply them: the time, the callers' identities and the settings that change an outcome.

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
#include "wire/records.hpp"

namespace rookery::state {

namespace pb {
class Batch;
}

/// The newest rules of applying that this release knows. A batch names the oldest that can apply it: 2 if a command
/// has `made_at`, and else 1.
inline constexpr std::uint32_t behaviour_version = 2;

struct Rules {
  bool extended_types = false;
  bool enforce_quota = false;
  std::vector<std::string> extra_schemes;
  std::uint64_t max_tree_bytes = 0;
};

/// Commands beside the clients' own writes. A client that sends one of these numbers is cut off.
namespace command {
inline constexpr wire::OpCode open_session{-0x5201};
inline constexpr wire::OpCode attach_session{-0x5202};
inline constexpr wire::OpCode expire_session{-0x5203};
inline constexpr wire::OpCode reap{-0x5204};
inline constexpr wire::OpCode found{-0x5205};
/// Holds the next command's `made_at`. Only BatchBuilder and Batch see it.
inline constexpr wire::OpCode made_at{-0x5206};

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
  Zxid made_at{};  ///< Unless 0, the write fails with bad_version if its node has another czxid.

  static void fields(auto& self, auto& visit) { visit(self.caller, self.op, self.body); }
};

/// A member picks a random origin at each start and numbers its batches under it, so each is applied exactly once.
struct BatchId {
  MemberId member = 0;
  std::uint64_t origin = 0;
  std::uint64_t number = 0;  ///< 0 registers the origin.
};

/// An origin's id also says whether its member can apply `made_at`, since that is all that every release keeps of it.
std::uint64_t marked_origin(std::uint64_t random);
bool knows_made_at(std::uint64_t origin);

/// The entry that makes `id.origin` the member's origin, if `replaces` is that when it is applied.
std::string registration(BatchId id, std::uint64_t replaces);

/// Replaces the time in the payload of a batch.
void set_time(std::string& payload, std::int64_t unix_ms);

class BatchBuilder {
 public:
  explicit BatchBuilder(const Rules& rules);
  ~BatchBuilder();

  std::int32_t add_caller(const Caller& caller);
  void add(const Command& command) {
    if (command.made_at != Zxid{}) add_made_at(command.made_at);
    wire::write(commands_, command);
  }

  /// Returns the payload of the entry, and starts the next.
  std::string finish(BatchId id, std::int64_t unix_ms);

 private:
  void add_made_at(Zxid czxid);

  std::unique_ptr<pb::Batch> batch_;
  Buffer commands_;
};

/// A committed batch, read command by command.
class Batch {
 public:
  /// Throws Failure if a newer release wrote it.
  explicit Batch(const LogEntry& entry);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  bool at_end() const { return unread_.rest().empty(); }
  std::string_view unread() const { return unread_.rest(); }
  Command next();
  const Caller& caller_of(const Command& command) const;

  BatchId id;
  std::uint64_t replaces = 0;
  Term term = 0;
  std::int64_t unix_ms = 0;
  Rules rules;

 private:
  std::vector<Caller> callers_;
  std::string commands_;
  wire::Reader unread_{""};
};

}  // namespace rookery::state
