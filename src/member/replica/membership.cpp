#include "member/replica/membership.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "member/replica/libraft.hpp"

namespace rookery::replica {

const RaftMember* Membership::find(DiskId disk) const {
  const auto found = std::ranges::find(members, disk, &RaftMember::disk);
  return found == members.end() ? nullptr : &*found;
}

bool Membership::is_voter(DiskId disk) const {
  const RaftMember* member = find(disk);
  return member != nullptr && member->is_voter;
}

std::size_t Membership::voters() const { return std::ranges::count(members, true, &RaftMember::is_voter); }

// A server in libraft's configuration has only an id, a role and an address. Messages are routed by id, so the address
// is free to carry our other fields, as three decimal numbers: "ENSEMBLE MEMBER DISK".

std::string Membership::encode() const {
  raft_configuration configuration{};
  for (const RaftMember& member : members) {
    const std::string address = fmt::format("{} {} {}", ensemble, member.id, member.disk);
    ROOKERY_CHECK(raft_configuration_add(&configuration, member.disk, address.c_str(),
                                         member.is_voter ? RAFT_VOTER : RAFT_STANDBY) == 0);
  }
  raft_buffer buffer{};
  ROOKERY_CHECK(raft_configuration_encode(&configuration, &buffer) == 0);
  std::string encoded(static_cast<const char*>(buffer.base), buffer.len);
  raft_free(buffer.base);
  raft_configuration_close(&configuration);
  return encoded;
}

Membership Membership::decode(std::string_view encoded) {
  raft_configuration configuration = decode_configuration(encoded);
  Membership membership;
  for (const raft_server& server : std::span(configuration.servers, configuration.n)) {
    std::size_t end = 0;
    membership.ensemble = std::stoull(server.address, &end);
    membership.members.push_back({server.id, std::stoull(server.address + end), server.role == RAFT_VOTER});
  }
  raft_configuration_close(&configuration);
  return membership;
}

}  // namespace rookery::replica
