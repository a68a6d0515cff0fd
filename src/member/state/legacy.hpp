#pragma once

// Compatibility with release 0.2.0: what is needed to replay its log, and to serve beside it in a rolling upgrade.
// That release differs from later ones in three ways.
//
// 1. It does not register a behaviour version. It marks the top 24 bits of its origin instead, and it uses version 2
//    only if the origins of all members have that mark. Release 0.1.0 has no mark, and knows only version 1.
//
// 2. It has no check_czxid. In version 2, a write on condition of a czxid is a "czxid prefix": a command that holds the
//    czxid, followed by the write.
//
// 3. Its checkpoints leave out the versions that other members have registered. A member that loads such a checkpoint,
//    after its own upgrade or as a snapshot, has therefore lost versions that the other members still have. That member
//    sets `resets_behaviours` in its registration, which makes all members forget all versions at the same log index.
//    Each member then registers its version again with its next batch. Until it does, it counts as version 2.

#include <cstdint>
#include <string_view>

#include "base/buffer.hpp"
#include "base/result.hpp"
#include "member/state/machine.hpp"
#include "member/state/proposal.hpp"

namespace rookery::state::legacy {

/// Makes an origin from a random number, with the mark that lets members of 0.2.0 go on using version 2.
std::uint64_t marked_origin(std::uint64_t random);

/// The behaviour version of a member that has not registered one.
wire::BehaviourVersion behaviour_of(std::uint64_t origin);

/// The opcode of a czxid prefix in the log. The body of the prefix is the czxid.
inline constexpr wire::OpCode czxid_prefix{-0x5206};

/// Whether the write must fail with bad_version, because its node has another czxid than its prefix demands.
bool violates_czxid_prefix(const Tree& tree, const Command& write);

/// Proposes `write` with a czxid prefix. This keeps HTTP's If-Match working while version 2 is the active one. The
/// result is `unimplemented` if a prefix cannot express the write, or if not all members can apply a prefix.
Result<Proposal> with_czxid_prefix(const Machine& machine, const Caller& caller, const GuardedWrite& write);

/// The client of a write that was proposed `with_czxid_prefix` has sent a multi. This turns the outcome and the reply
/// of the write into those of that multi.
void answer_as_multi(wire::OpCode write, Outcome& outcome, Buffer& reply);

}  // namespace rookery::state::legacy
