#include "member/state/reconfig.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/proto.hpp"
#include "member/state/state.pb.h"

namespace rookery::state {
namespace {

constexpr std::size_t most_members = 255;
constexpr ReconfigRefusal malformed{
    Error::bad_arguments,
    "a server line must read server.ID=HOST:PORT:PORT[:observer][;[HOST:]CLIENT_PORT], each with its own ID"};

ReconfigRefusal edit(Roster& roster, const Reconfig& change) {
  if (!change.new_members.empty()) {
    const std::optional<Roster> members = parse_roster(change.new_members);
    roster = members.value_or(Roster());
    return members ? ReconfigRefusal{} : malformed;
  }
  for (const std::string_view text : split_list(change.leaving, ",")) {
    MemberId id = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
    if (error != std::errc() || end != text.end()) return {Error::bad_arguments, "a leaving member is named by its id"};
    std::erase_if(roster, [id](const ServerLine& server) { return server.id == id; });
  }
  std::optional<Roster> joining = parse_roster(change.joining);
  if (!joining) return malformed;
  if (change.needs_client_ports && std::ranges::count(*joining, 0, &ServerLine::client_port) > 0) {
    return {Error::bad_arguments, "a joining member's line must have its client port"};
  }
  std::erase_if(roster, [&](const ServerLine& server) { return find_line(*joining, server.id) != nullptr; });
  roster.insert(roster.end(), joining->begin(), joining->end());
  std::ranges::sort(roster, {}, &ServerLine::id);
  return {};
}

}  // namespace

std::string Reconfig::encode() const {
  pb::Reconfig body;
  body.set_joining(joining);
  body.set_leaving(leaving);
  body.set_new_members(new_members);
  body.set_expected_version(expected_version);
  body.set_needs_client_ports(needs_client_ports);
  body.set_least_voters(least_voters);
  body.mutable_reachable()->Assign(reachable.begin(), reachable.end());
  return body.SerializeAsString();
}

Reconfig Reconfig::decode(std::string_view body) {
  const auto stored = parse_own<pb::Reconfig>(body);
  return {stored.joining(),
          stored.leaving(),
          stored.new_members(),
          stored.expected_version(),
          stored.needs_client_ports(),
          stored.least_voters(),
          {stored.reachable().begin(), stored.reachable().end()}};
}

ReconfigRefusal change_roster(Roster& roster, Zxid version, const Reconfig& change, MemberId origin) {
  if (change.expected_version != -1 && change.expected_version != to_int(version)) {
    return {Error::bad_version, "the membership has changed since the version that was given"};
  }
  const bool was_single = roster.empty();
  const ReconfigRefusal refusal = edit(roster, change);
  if (refusal.error != Error::ok) return refusal;
  if (roster.size() > most_members) return {Error::bad_arguments, "an ensemble has at most 255 members"};
  if (was_single && find_line(roster, origin) == nullptr)
    return {Error::bad_arguments, "a single server needs a line for itself first"};

  std::set<std::pair<std::string_view, std::uint16_t>> addresses;
  std::size_t voters = 0;
  std::size_t reachable_voters = 0;
  for (const ServerLine& server : roster) {
    const bool is_new_address = addresses.emplace(server.host, server.peer_port).second;
    if (!is_new_address) return {Error::bad_arguments, "two members would have the same address"};
    if (server.is_observer) continue;
    ++voters;
    reachable_voters += std::ranges::count(change.reachable, server.id);
  }
  if (voters == 0) return {Error::bad_arguments, "no participant would be left"};
  if (voters < change.least_voters)
    return {Error::bad_arguments, "going down to one participant needs standaloneEnabled=false"};
  if (reachable_voters <= voters / 2) {
    return {Error::new_config_no_quorum,
            "no majority of the new participants can be reached: start those that join first"};
  }
  return {};
}

}  // namespace rookery::state
