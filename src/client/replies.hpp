#pragma once

// Decodes replies into the user's types. Each `decode` marks its reader as failed if the body is malformed.

#include <type_traits>
#include <utility>
#include <vector>

#include "client/address.hpp"
#include "client/call.hpp"
#include "client/checkpoint.hpp"
#include "client/inspect.hpp"
#include "rookery/members.hpp"
#include "rookery/operations.hpp"
#include "wire/jute.hpp"

namespace rookery::client {

void decode(wire::Reader& body, const Chroot& chroot, Created& created);
void decode(wire::Reader& body, const Chroot& chroot, std::vector<std::string>& paths);
void decode(wire::Reader& body, const Chroot& chroot, std::vector<PartResult>& parts);
void decode(wire::Reader& body, const Chroot& chroot, Page& page);
void decode(wire::Reader& body, const Chroot& chroot, std::string& predecessor);
void decode(wire::Reader& body, const Chroot& chroot, Members& list);
void decode(wire::Reader& body, const Chroot& chroot, MembersChanged& changed);

inline void decode(wire::Reader& body, const Chroot& /*chroot*/, Node& node) { body(node.data, node.stat); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, Children& list) { body(list.names, list.stat); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, NodeAcl& node) { body(node.acl, node.stat); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, Stat& stat) { body(stat); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, std::optional<Stat>& stat) { body(stat.emplace()); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, std::int32_t& count) { body(count); }
inline void decode(wire::Reader& body, const Chroot& /*chroot*/, std::vector<Identity>& who) { body(who); }
inline void decode(wire::Reader& /*body*/, const Chroot& /*chroot*/, bool& is_watched) { is_watched = true; }
inline void decode(wire::Reader& /*body*/, const Chroot& /*chroot*/, Done& /*done*/) {}
/// There is nothing to decode. The Stream was made along with the request, and the session reads its start position.
inline void decode(wire::Reader& /*body*/, const Chroot& /*chroot*/, Stream& /*stream*/) {}

/// Returns the error of the part that made a multi fail, or `ok` if no part failed.
Error failure_of(const std::vector<PartResult>& parts);

/// Turns the answer to `request` into the outcome that operations.hpp describes. The C++ client and the HTTP API both
/// use this. `payload` is the value to decode into. Only a stream needs one, because its handle already exists.
template <class Reply>
Outcome<Reply> decode_reply(const Request& request, const Answer& answer, const Chroot& chroot, Reply payload = {}) {
  Outcome<Reply> outcome{answer.error, std::move(payload), answer.zxid, answer.generation};
  if (outcome) {
    wire::Reader body(answer.body);
    decode(body, chroot, outcome.payload);
    // Any error but `outcome_unknown` would tell the caller that a write had no effect.
    if (!body.ok()) outcome.error = request.is_write ? Error::outcome_unknown : Error::marshalling_error;
  }
  if (!outcome) outcome.payload = Reply{};
  if (outcome.error == request.tolerated) outcome.error = Error::ok;
  if constexpr (std::is_same_v<Reply, std::vector<PartResult>>) {
    // The reply header of a failed multi says `ok`. The parts of a multi-read fail on their own.
    if (outcome && request.is_write) outcome.error = failure_of(outcome.payload);
  }
  return outcome;
}

}  // namespace rookery::client
