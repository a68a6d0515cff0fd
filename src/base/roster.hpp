#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"

namespace rookery {

/// `server.ID=HOST:PEER_PORT:ELECTION_PORT[:participant|:observer][;[CLIENT_HOST:]CLIENT_PORT]`
struct ServerLine {
  MemberId id = 0;
  std::string host;  ///< Without the brackets of an IPv6 address.
  std::uint16_t peer_port = 0;
  std::uint16_t election_port = 0;  ///< Kept for those who read it: elections use the peer port.
  bool is_observer = false;
  std::string client_host;
  std::uint16_t client_port = 0;  ///< 0 if the line has none.

  /// Takes a whole line, with or without spaces around its parts.
  static std::optional<ServerLine> parse(std::string_view line);
  /// As ZooKeeper writes it in /zookeeper/config.
  std::string text() const;

  bool operator==(const ServerLine&) const = default;
};

/// Who is meant to be in the ensemble, by rising id. A single server's may be empty.
using Roster = std::vector<ServerLine>;

/// Takes lines separated by commas or newlines. Nothing if one is malformed or two have the same id.
std::optional<Roster> parse_roster(std::string_view lines);
/// A line for each member, each ending in a newline.
std::string text_of(const Roster& roster);
const ServerLine* find_line(const Roster& roster, MemberId id);

/// The parts of `text` between any of `separators`, without spaces around them. Empty ones are left out.
std::vector<std::string_view> split_list(std::string_view text, std::string_view separators);

}  // namespace rookery
