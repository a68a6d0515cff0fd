#include "cli/nodes.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>

#include "cli/output.hpp"
#include "json/permissions.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

std::optional<AclEntry> parse_entry(std::string_view text) {
  const std::size_t first = text.find(':');
  const std::size_t last = text.rfind(':');
  if (first == last) return std::nullopt;
  const std::optional<std::int32_t> permissions = json::parse_permissions(text.substr(last + 1));
  if (!permissions) return std::nullopt;
  return AclEntry{*permissions,
                  {std::string(text.substr(0, first)), std::string(text.substr(first + 1, last - first - 1))}};
}

}  // namespace

std::vector<Option> NodeArguments::options(std::vector<Option> own) {
  own.push_back(json_option(json));
  return with_access_options(std::move(own), access);
}

void fail_usage(const std::string& message) { throw CommandError(exit_status::usage, message); }

std::string node_path(std::string typed) {
  if (typed.empty()) fail_usage("give a node's path, such as /app");
  if (typed.size() > 2 && typed.ends_with('/')) typed.pop_back();
  if (!is_valid_path(typed)) {
    fail_usage(fmt::format("{}: a path starts with /, and has no empty, . or .. part and no control character", typed));
  }
  return typed;
}

void check_exact_path(const std::string& typed) {
  if (node_path(typed) != typed) fail_usage(fmt::format("{}: to change that node, name it without the last /", typed));
}

Client connect_in_sync(const Access& access) {
  Client client = connect(access, Login::if_given);
  reply_of(client.sync(), "sync");
  return client;
}

void create_parents(const Client& client, std::string_view path, const std::optional<Acl>& acl) {
  for (std::vector<std::string_view> due{parent_of(path)}; !due.empty();) {
    const std::string_view parent = due.back();
    const Error error = client.create(std::string(parent), {}, CreateMode::persistent, acl).error;
    if (error == Error::no_node && parent != "/") {
      due.push_back(parent_of(parent));
    } else if (error == Error::ok || error == Error::node_exists) {
      due.pop_back();
    } else {
      throw CommandError(error, parent);
    }
  }
}

std::int64_t parse_integer(std::string_view option, std::string_view text, std::int64_t least) {
  const bool is_hex = text.starts_with("0x");
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), number, is_hex ? 16 : 10);
  if (error != std::errc{} || end != text.end() || number < least)
    fail_usage(fmt::format("{} {}: expected a whole number, at least {}", option, text, least));
  return number;
}

Acl parse_acl(std::string_view text) {
  Acl acl;
  for (std::string_view rest = text; acl.empty() || !rest.empty();) {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
    // An x509 id contains commas, so the search for the entry's end starts after the id.
    constexpr std::string_view x509 = "x509:";
    const std::size_t end =
        std::min(rest.find(',', rest.starts_with(x509) ? rest.find(':', x509.size()) : 0), rest.size());
    const std::optional<AclEntry> entry = parse_entry(rest.substr(0, end));
    if (!entry) {
      fail_usage(fmt::format("ACL entry {}: expected SCHEME:ID:PERMISSIONS out of cdrwa, such as world:anyone:r",
                             acl.size() + 1));
    }
    acl.push_back(*entry);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return acl;
}

std::string text_of(const AclEntry& entry) {
  return fmt::format("{}:{}:{}", entry.who.scheme, entry.who.id, json::permission_letters(entry.permissions));
}

Option acl_option(std::optional<std::string>& acl) {
  return {"--acl", "ACL", &acl,
          "Of each node that is made, such as auth::cdrwa,world:anyone:r; by default open to all"};
}

std::string time_text(std::int64_t unix_ms) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(unix_ms / 1'000)), unix_ms % 1'000);
}

void print_stat(const Stat& stat) {
  const auto hex = [](auto id) { return fmt::format("{:#x}", static_cast<std::uint64_t>(id)); };
  print_table({{"czxid", hex(stat.czxid)},
               {"mzxid", hex(stat.mzxid)},
               {"pzxid", hex(stat.pzxid)},
               {"ctime", time_text(stat.ctime)},
               {"mtime", time_text(stat.mtime)},
               {"version", std::to_string(stat.version)},
               {"cversion", std::to_string(stat.cversion)},
               {"aversion", std::to_string(stat.aversion)},
               {"ephemeral_owner", stat.ephemeral_owner == SessionId{} ? "-" : hex(stat.ephemeral_owner)},
               {"data_length", std::to_string(stat.data_length)},
               {"num_children", std::to_string(stat.num_children)}});
}

void ErrorTally::note(Error error, std::string_view path) {
  constexpr std::size_t most_printed = 20;
  const CommandError stop(error, path);
  ++count_;
  if (count_ == 1) status_ = stop.status();
  if (count_ <= most_printed) print_error(stop.what());
  if (count_ == most_printed + 1) print_error("further errors are not shown");
}

}  // namespace rookery::cli
