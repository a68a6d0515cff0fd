#include "member/replica/membership.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>

#include "member/replica/libraft.hpp"

namespace rookery::replica {
namespace {

/// Takes a number and the character after it from the front of `text`.
std::optional<std::uint64_t> take_decimal(std::string_view& text) {
  std::uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || next == end) return std::nullopt;
  text = {next + 1, end};
  return number;
}

}  // namespace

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

/// libraft's encoding has a byte for the format and a count of 8 bytes. Then each server has an id of 8 bytes, an
/// address that ends in a zero, and a byte for its role. The addresses and the roles say everything, so only they are
/// read, and the rest is checked by encoding the result again.
bool Membership::is_well_formed(std::string_view encoded) {
  constexpr std::size_t header_bytes = 9;
  constexpr std::size_t id_bytes = 8;
  constexpr std::size_t max_members = 1'024;  // libraft needs quadratic time to add the members.
  Membership membership;
  std::string_view rest = encoded.substr(std::min(header_bytes, encoded.size()));
  while (rest.size() > id_bytes && membership.members.size() < max_members) {
    rest.remove_prefix(id_bytes);
    const std::optional<std::uint64_t> ensemble = take_decimal(rest);
    const std::optional<std::uint64_t> id = take_decimal(rest);
    const std::optional<std::uint64_t> disk = take_decimal(rest);
    if (!ensemble || !id || !disk || rest.empty() || *disk == 0 || membership.find(*disk) != nullptr) return false;
    membership.ensemble = *ensemble;
    membership.members.push_back({*disk, *id, rest.front() == RAFT_VOTER});
    rest.remove_prefix(1);
  }
  return membership.voters() > 0 && membership.encode() == encoded;
}

}  // namespace rookery::replica
