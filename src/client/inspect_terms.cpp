// Names and derived values for the types in rookery/inspect.hpp.

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/roster.hpp"
#include "rookery/inspect.hpp"

namespace rookery {
namespace {

/// Returns the word for an enum value, or `other` for a value that only a later release of the server knows.
std::string_view pick(auto value, std::initializer_list<std::string_view> words, std::string_view other = "unknown") {
  const auto index = static_cast<std::size_t>(value);
  return index < words.size() ? words.begin()[index] : other;
}

}  // namespace

std::string_view name_of(LockQueue::Mode mode) { return pick(mode, {"exclusive", "shared", "lease"}); }

std::string_view name_of(WatchList::Kind kind) {
  return pick(kind, {"data", "children", "persistent", "recursive", "stream"});
}

std::string_view name_of(Scope scope) { return pick(scope, {"node", "children", "subtree"}); }

std::string_view name_of(Delivery delivery) { return pick(delivery, {"every", "latest", "signal"}); }

std::string_view name_of(HotPaths::Flag flag) {
  return pick(flag, {"many_children", "many_watchers", "many_notifications"});
}

std::string_view remedy_for(HotPaths::Flag flag) {
  return pick(flag,
              {"Spread the children over subdirectories, or follow them with a recursive watch or a stream "
               "instead of listing them again after each change.",
               "Let each waiter watch only its predecessor, or share one watch or cache in each process.",
               "Write less often, move what changes often to a node that few watch, or read it through a stream "
               "with latest or signal delivery."},
              "");
}

std::string_view name_of(Health health) { return pick(health, {"healthy", "degraded", "leaderless"}); }

Health health_of(const Members& list) {
  if (list.leader == 0) return Health::leaderless;
  const auto is_well = [&](const Members::Member& member) {
    return member.reachable && member.trouble.empty() && role_of(member, list) != "joining" &&
           std::ranges::none_of(member.bounds, &Members::Bound::degrades);
  };
  return std::ranges::all_of(list.members, is_well) ? Health::healthy : Health::degraded;
}

std::string_view role_of(const Members::Member& member, const Members& list) {
  if (list.members.size() == 1 && member.line.empty()) return "standalone";
  if (member.id == list.leader) return "leader";
  const std::optional<ServerLine> line = ServerLine::parse(member.line);
  if (!line) return "leaving";
  return line->is_observer ? "observer" : member.votes ? "follower" : "joining";
}

std::optional<std::int64_t> lag_of(const Members::Member& member, const Members& list) {
  if (!member.reachable && member.zxid == Zxid{}) return std::nullopt;
  return to_int(std::ranges::max(list.members, {}, &Members::Member::zxid).zxid) - to_int(member.zxid);
}

std::string text_of(SessionId session) { return fmt::format("{:#x}", static_cast<std::uint64_t>(session)); }

std::optional<SessionId> parse_session_id(std::string_view text) {
  const auto read = [](std::string_view digits, auto number, int base) -> std::optional<SessionId> {
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number, base);
    if (error != std::errc() || stop != end) return std::nullopt;
    return SessionId{static_cast<std::int64_t>(number)};
  };
  // Members with ids from 128 give out negative session ids. The hexadecimal form has no sign, so it is read as
  // unsigned.
  return text.starts_with("0x") ? read(text.substr(2), std::uint64_t{}, 16) : read(text, std::int64_t{}, 10);
}

}  // namespace rookery
