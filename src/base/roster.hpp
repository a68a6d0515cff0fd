#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/durable.hpp"

namespace rookery {

/// One member's line in zoo.cfg:
/// `server.ID=HOST:PEER_PORT:ELECTION_PORT[:participant|:observer][;[CLIENT_HOST:]CLIENT_PORT]`
struct ServerLine {
  MemberId id = 0;
  std::string host;  ///< An IPv6 address is stored without its brackets.
  std::uint16_t peer_port = 0;
  std::uint16_t election_port = 0;  ///< Only kept so that the line can be shown again. Elections use the peer port.
  bool is_observer = false;
  std::string client_host;
  std::uint16_t client_port = 0;  ///< 0 if the line has no client port.

  /// Parses a whole line, ignoring spaces around its parts. Returns nullopt if the line is malformed.
  static std::optional<ServerLine> parse(std::string_view line);
  /// Formats the line as ZooKeeper does in /zookeeper/config.
  std::string text() const;

  bool operator==(const ServerLine&) const = default;
};

/// The members that the operator wants in the ensemble, sorted by id. A single server may have an empty roster.
using Roster = std::vector<ServerLine>;

/// Parses server lines separated by commas or newlines. Returns nullopt if a line is malformed or two lines have the
/// same id.
std::optional<Roster> parse_roster(std::string_view lines);
/// Formats one line for each member. Every line ends in a newline.
std::string text_of(const Roster& roster);
const ServerLine* find_line(const Roster& roster, MemberId id);

/// Splits `text` at any of the characters in `separators`, trims the parts, and leaves out the empty ones.
std::vector<std::string_view> split_list(std::string_view text, std::string_view separators);

}  // namespace rookery
