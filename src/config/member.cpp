#include "config/member.hpp"

#include <fmt/core.h>

#include "base/check.hpp"
#include "config/values.hpp"

namespace rookery::config {
namespace {

constexpr std::int64_t max_member_id = 255;  // It is the top byte of a session id.

[[noreturn]] void reject_line(const Property& line) {
  reject(line, "expected HOST:QUORUM_PORT:ELECTION_PORT[:participant|:observer][;[CLIENT_HOST:]CLIENT_PORT]");
}

std::uint16_t parse_port(std::string_view text, const Property& line) {
  const auto port = parse_number(text, 0, 65'535);
  if (!port) reject_line(line);
  return static_cast<std::uint16_t>(*port);
}

/// Checks one HOST:PORT[:PORT][:ROLE], and says whether its role is observer.
bool is_observer(std::string_view address, const Property& line) {
  const std::size_t host_end = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  if (host_end == 0 || host_end == std::string_view::npos) reject_line(line);
  auto fields = split(address.substr(host_end + 1), ':');
  const std::string role = lower_case(fields.back());
  if (role == "participant" || role == "observer") fields.pop_back();
  if (fields.empty() || fields.size() > 2) reject_line(line);
  for (const std::string_view port : fields) parse_port(port, line);
  return role == "observer";
}

}  // namespace

Member parse_member(const Property& line) {
  const auto id = parse_number(std::string_view(line.key).substr(line.key.rfind('.') + 1), 1, max_member_id);
  if (!id) reject(line, fmt::format("expected a number from 1 to {} after \"server.\"", max_member_id));
  Member member{.id = static_cast<MemberId>(*id)};

  const auto halves = split(line.value, ';');
  if (halves.size() > 2) reject_line(line);
  for (const std::string_view address : split(halves[0], '|')) member.observer |= is_observer(address, line);
  if (halves.size() == 2 && !halves[1].empty()) {
    const std::size_t colon = halves[1].rfind(':');
    if (colon != std::string_view::npos) member.client_address = without_brackets(halves[1].substr(0, colon));
    member.client_port = parse_port(halves[1].substr(colon + 1), line);
  }
  return member;
}

std::optional<MemberId> read_my_id(const std::filesystem::path& data_dir) {
  const std::filesystem::path file = data_dir / "myid";
  if (std::error_code unknown; !std::filesystem::exists(file, unknown)) return std::nullopt;
  // A lone word is a key with no value, so the reader of properties serves here too.
  const auto lines = read_properties(file);
  const std::string text = lines.empty() ? "" : lines.front().key;
  const auto id = parse_number(text, 1, max_member_id);
  if (!id) {
    throw Failure(fmt::format("{} holds \"{}\": expected a number from 1 to {}", file.string(), text, max_member_id));
  }
  return static_cast<MemberId>(*id);
}

}  // namespace rookery::config
