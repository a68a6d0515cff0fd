#pragma once

// Checks a client's request before it enters the log. Every member must be able to apply whatever the log holds, so a
// request has to be well formed, and must not need a higher behaviour version than the active one.

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/result.hpp"
#include "member/state/machine.hpp"
#include "wire/operations.hpp"

namespace rookery::state {

/// A client's request that may enter the log.
struct Proposal {
  wire::OpCode op{};
  std::string_view body;
  wire::BehaviourVersion behaviour = 1;  ///< The lowest version that can apply the request.
  std::size_t extra_weight = 0;          ///< As in wire::Operation. For a multi, it is the sum over the parts.
  std::optional<Zxid> czxid_prefix;      ///< See legacy.hpp.
  LargeCommand* copy = nullptr;          ///< If set, this holds a copy of `body`, which proposing takes over.
};

/// `op` must be a write that can be sent alone, or a command. A malformed body gives `marshalling_error`, and a request
/// that some member could not apply gives `unimplemented`.
Result<Proposal> make_proposal(const Machine& machine, const Caller& caller, wire::OpCode op, std::string_view body);

/// A multi of two parts: a check_czxid, and then a write to the same node.
struct GuardedWrite {
  wire::CzxidRequest condition;
  wire::OpCode op{};
  std::string_view body;
};

/// Returns null if the well-formed body of a multi has any other shape.
std::optional<GuardedWrite> as_guarded_write(std::string_view multi);

}  // namespace rookery::state
