#include "json/values.hpp"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/nowide/utf/convert.hpp>

#include "base/utf8.hpp"
#include "json/permissions.hpp"

namespace rookery::json {
namespace {

/// The letters are in the order in which ZooKeeper prints them.
constexpr std::array<std::pair<char, std::int32_t>, 5> letters{{{'c', permission::create},
                                                                {'d', permission::remove},
                                                                {'r', permission::read},
                                                                {'w', permission::write},
                                                                {'a', permission::admin}}};

const boost::json::string* string_at(const value& entry, std::string_view key) {
  const value* field = entry.is_object() ? entry.get_object().if_contains(key) : nullptr;
  return field != nullptr ? field->if_string() : nullptr;
}

}  // namespace

std::string permission_letters(std::int32_t permissions) {
  std::string result;
  for (const auto& [letter, bit] : letters) {
    if ((permissions & bit) != 0) result += letter;
  }
  return result;
}

std::optional<std::int32_t> parse_permissions(std::string_view text) {
  std::int32_t permissions = 0;
  for (const char letter : text) {
    const auto* known = std::ranges::find(letters, letter, &std::pair<char, std::int32_t>::first);
    if (known == letters.end()) return std::nullopt;
    permissions |= known->second;
  }
  return permissions;
}

value text(std::string_view bytes) {
  return boost::json::string(boost::nowide::utf::convert_string<char>(bytes.begin(), bytes.end()));
}

value value_of(Zxid zxid) { return fmt::format_int(to_int(zxid)).c_str(); }

value value_of(SessionId session) {
  if (session == SessionId{}) return nullptr;
  return boost::json::string(fmt::format("{:#x}", static_cast<std::uint64_t>(session)));
}

object value_of(const Stat& stat) {
  return {{"czxid", value_of(stat.czxid)},
          {"mzxid", value_of(stat.mzxid)},
          {"pzxid", value_of(stat.pzxid)},
          {"ctime", stat.ctime},
          {"mtime", stat.mtime},
          {"version", stat.version},
          {"cversion", stat.cversion},
          {"aversion", stat.aversion},
          {"ephemeral_owner", value_of(stat.ephemeral_owner)},
          {"data_length", stat.data_length},
          {"num_children", stat.num_children}};
}

object value_of(const Identity& identity) { return {{"scheme", text(identity.scheme)}, {"id", text(identity.id)}}; }

object value_of(const AclEntry& entry) {
  object shown = value_of(entry.who);
  shown["permissions"] = permission_letters(entry.permissions);
  return shown;
}

array value_of(const Acl& acl) {
  array entries;
  for (const AclEntry& entry : acl) entries.push_back(value_of(entry));
  return entries;
}

object value_of(const Change& change, bool with_data) {
  object shown{{"zxid", value_of(change.zxid)}, {"type", name_of(change.type)}, {"path", change.path}};
  if (change.type == ChangeType::removed) {
    shown["stat"].emplace_object()["czxid"] = value_of(change.stat.czxid);
    return shown;
  }
  shown["stat"] = value_of(change.stat);
  if (with_data) put_data(shown, change.data);
  return shown;
}

object value_of(const Page::Child& child, const PageOptions& asked) {
  object shown;
  shown["name"] = child.name;
  if (asked.with_stat || asked.with_data) shown["readable"] = child.readable;
  if (asked.with_stat && child.readable) shown["stat"] = value_of(child.stat);
  if (asked.with_data && child.readable) put_data(shown, child.data);
  return shown;
}

void put_data(object& into, std::string_view bytes) {
  if (is_utf8(bytes)) {
    into["data"] = bytes;
    into["encoding"] = "utf8";
  } else {
    into["data"] = absl::Base64Escape({bytes.data(), bytes.size()});
    into["encoding"] = "base64";
  }
}

object error_of(std::string_view name, std::string_view message) {
  return {{"error", name}, {"message", text(message)}};
}

std::string_view name_of(ChangeType type) {
  if (type == ChangeType::added) return "added";
  if (type == ChangeType::removed) return "removed";
  return type == ChangeType::data_changed ? "data_changed" : "acl_changed";
}

std::optional<Acl> parse_acl(const value& given) {
  if (!given.is_array()) return std::nullopt;
  Acl acl;
  for (const value& entry : given.get_array()) {
    const auto* scheme = string_at(entry, "scheme");
    const auto* id = string_at(entry, "id");
    const auto* permissions = string_at(entry, "permissions");
    if (scheme == nullptr || id == nullptr || permissions == nullptr) return std::nullopt;
    const std::optional<std::int32_t> bits = parse_permissions(*permissions);
    if (!bits) return std::nullopt;
    acl.push_back({*bits, {std::string(*scheme), std::string(*id)}});
  }
  return acl;
}

}  // namespace rookery::json
