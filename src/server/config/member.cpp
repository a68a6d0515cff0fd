#include "server/config/member.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/roster.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

constexpr std::int64_t max_member_id = 255;  // A member's id is the top byte of the session ids that it hands out.

struct Listed {
  ServerLine server;
  const Property* line;
};

ServerLine parse_line(const Property& line) {
  const std::string_view key = plain_key(line.key);
  if (!parse_number(key.substr(key.find('.') + 1), 1, max_member_id))
    reject(line, fmt::format("expected a number from 1 to {} after \"server.\"", max_member_id));
  if (line.value.find('|') != std::string::npos) reject(line, "Rookery takes one address for each member: keep one");
  std::optional<ServerLine> server = ServerLine::parse(fmt::format("{}={}", key, line.value));
  if (!server)
    reject(line, "expected HOST:PEER_PORT:ELECTION_PORT[:participant|:observer][;[CLIENT_HOST:]CLIENT_PORT]");
  return std::move(*server);
}

std::map<MemberId, Listed> parse_lines(const std::vector<Property>& lines) {
  std::map<MemberId, Listed> listed;
  for (const Property& line : lines) {
    const ServerLine server = parse_line(line);
    for (const auto& [id, other] : listed) {
      if (id == server.id) reject_repeated_id(line, *other.line);
      if (other.server.host == server.host && other.server.peer_port == server.peer_port)
        reject(line, fmt::format("{} at {} has the same host and peer port", other.line->key, other.line->place()));
    }
    listed.emplace(server.id, Listed{server, &line});
  }
  if (!lines.empty() && std::ranges::all_of(listed, [](const auto& entry) { return entry.second.server.is_observer; }))
    reject(lines.back(), "every listed server is an observer, and at least one must vote");
  return listed;
}

std::optional<MemberId> read_my_id(const std::filesystem::path& file) {
  if (std::error_code unknown; !std::filesystem::exists(file, unknown)) return std::nullopt;
  // The properties parser reads a lone word as a key without a value, so it can read this file too.
  const auto lines = read_properties(file);
  const std::string text = lines.empty() ? "" : lines.front().key;
  const auto id = parse_number(text, 1, max_member_id);
  if (!id) {
    throw Failure(fmt::format("{} holds \"{}\": expected a number from 1 to {}", file.string(), text, max_member_id));
  }
  return static_cast<MemberId>(*id);
}

/// Takes the client address and port from this server's own server.N line. They must agree with clientPort and
/// clientPortAddress if the file sets those too. A value from the command line overrides both.
void take_client_address(const ServerLine& member, const Property& line, Draft& draft) {
  Config& config = draft.config;
  const auto overridden = [](const std::optional<Property>& property) { return property && property->line == 0; };
  const auto disagree = [&](const Property& other) {
    reject(line, fmt::format("this disagrees with {}={} at {}", other.key, other.value, other.place()));
  };
  if (!overridden(draft.client_port)) {
    if (draft.client_port && config.client_port != member.client_port) disagree(*draft.client_port);
    config.client_port = member.client_port;
    draft.client_port = line;
  }
  if (overridden(draft.client_address)) return;
  if (draft.client_address && !is_every_interface(config.client_address) &&
      config.client_address != member.client_host) {
    disagree(*draft.client_address);
  }
  if (!is_every_interface(member.client_host)) config.client_address = member.client_host;
}

/// Warns if peerType disagrees with this server's own server.N line. As in ZooKeeper, the line wins.
void check_peer_type(const Listed& own, const Draft& draft) {
  if (!draft.peer_type || (lower_case(draft.peer_type->value) == "observer") == own.server.is_observer) return;
  draft.warn(message_about(*draft.peer_type,
                           fmt::format("this is ignored, because {} at {} makes this server {}", own.line->key,
                                       own.line->place(), own.server.is_observer ? "an observer" : "a voter")));
}

}  // namespace

void reject_repeated_id(const Property& line, const Property& earlier) {
  reject(line, fmt::format("this id is repeated: {} has it too", earlier.place()));
}

void finish_membership(Draft& draft) {
  member::Settings& settings = draft.config.settings;
  const std::map<MemberId, Listed> listed = parse_lines(draft.member_lines);
  const std::filesystem::path id_file = draft.config.data_dir / "myid";
  const std::optional<MemberId> my_id = read_my_id(id_file);
  if (my_id) settings.member = *my_id;
  if (listed.empty()) return;

  const bool is_standalone = listed.size() == 1 && settings.standalone_enabled;
  const auto own = is_standalone && !my_id ? listed.begin() : listed.find(my_id.value_or(0));
  if (own == listed.end()) {
    if (is_standalone) {
      return draft.warn(message_about(draft.member_lines.front(),
                                      fmt::format("this server's myid is {}, so this line is ignored", *my_id)));
    }
    std::vector<MemberId> ids;
    ids.reserve(listed.size());
    for (const auto& entry : listed) ids.push_back(entry.first);
    const std::string trouble = my_id ? fmt::format("holds {0}, but no server.{0} is listed", *my_id) : "is missing";
    throw Failure(fmt::format("{} {}: it must hold the number of this server's own line in {}, one of {}",
                              id_file.string(), trouble, draft.member_lines.front().source, fmt::join(ids, ", ")));
  }

  settings.member = own->first;
  if (own->second.server.client_port != 0) take_client_address(own->second.server, *own->second.line, draft);
  check_peer_type(own->second, draft);
  if (is_standalone) return;
  for (const auto& entry : listed) settings.servers.push_back(entry.second.server);
}

}  // namespace rookery::config
