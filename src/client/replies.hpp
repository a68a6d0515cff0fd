#pragma once

// Decodes the body of a reply into the user's types. A malformed body fails the reader.

#include "client/address.hpp"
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
/// The handle was made with the request, and the session reads the position.
inline void decode(wire::Reader& /*body*/, const Chroot& /*chroot*/, Stream& /*stream*/) {}

/// The error of the part that made a multi fail, or ok.
Error failure_of(const std::vector<PartResult>& parts);

}  // namespace rookery::client
