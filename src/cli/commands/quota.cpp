// Quotas are stored as nodes under /zookeeper/quota. These commands maintain those nodes in the same way as zkCli.

#include "member/state/quota.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/json_line.hpp"
#include "cli/listing.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

using state::quota_figure;
using state::quota_limits_name;
using state::quota_root_path;
using state::quota_usage_name;

struct Kind {
  const char* names;
  const char* key;  ///< The limit's name in the data of the zookeeper_limits node.
  const char* help;
};

constexpr std::array<Kind, 4> kinds{{
    {"-n,--nodes", "count", "The soft limit on nodes, the path's own included; passing it is only logged"},
    {"-b,--bytes", "bytes", "The soft limit on their data"},
    {"-N,--hard-nodes", "countHardLimit", "The hard limit on nodes; a server with enforceQuota refuses to pass it"},
    {"-B,--hard-bytes", "byteHardLimit", "The hard limit on their data"},
}};

/// The value of each limit, in the order of `kinds`.
using Limits = std::array<std::optional<std::int64_t>, kinds.size()>;

struct Arguments : NodeArguments {
  std::array<std::optional<std::string>, kinds.size()> wanted;
  std::array<bool, kinds.size()> unwanted{};
};

/// Returns the node under /zookeeper/quota that holds the quota of `path`.
std::string quota_node_of(std::string_view path) {
  return fmt::format("{}{}", quota_root_path, path == "/" ? "" : path);
}
std::string limits_path(std::string_view path) { return child_path(quota_node_of(path), quota_limits_name); }
std::string usage_path(std::string_view path) { return child_path(quota_node_of(path), quota_usage_name); }

Limits parse_limits(std::string_view text) {
  Limits limits;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    if (const std::int64_t figure = quota_figure(text, kinds[kind].key); figure >= 0) limits[kind] = figure;
  }
  return limits;
}

std::string text_of(const Limits& limits) {
  return fmt::format("count={},bytes={}=;byteHardLimit={};countHardLimit={}", limits[0].value_or(-1),
                     limits[1].value_or(-1), limits[3].value_or(-1), limits[2].value_or(-1));
}

Client connect_for_quotas(const Arguments& arguments) {
  Client client = connect_in_sync(arguments.access);
  if (!reply_of(client.exists(std::string(quota_root_path)), quota_root_path))
    throw Failure("quotas cannot be reached through a chroot: give --server without one, and the whole path");
  return client;
}

Node read_limits(const Client& client, const std::string& path) {
  Outcome<Node> limits = client.get(limits_path(path));
  if (limits.error == Error::no_node) throw CommandError(exit_status::not_found, fmt::format("{} has no quota", path));
  return reply_of(std::move(limits), limits_path(path));
}

void print_quota(const Client& client, const Arguments& arguments) {
  const Limits limits = parse_limits(read_limits(client, arguments.path).data);
  const Limits used = parse_limits(reply_of(client.get(usage_path(arguments.path)), usage_path(arguments.path)).data);
  if (arguments.json) {
    JsonLine line;
    line.add("path", arguments.path).add("used_nodes", used[0]).add("used_bytes", used[1]);
    line.add("nodes", limits[0]).add("bytes", limits[1]).add("hard_nodes", limits[2]).add("hard_bytes", limits[3]);
    return line.print();
  }
  const auto cell = [](std::optional<std::int64_t> figure) { return figure ? std::to_string(*figure) : "-"; };
  print_table({{"", "USED", "SOFT", "HARD"},
               {"nodes", cell(used[0]), cell(limits[0]), cell(limits[2])},
               {"bytes", cell(used[1]), cell(limits[1]), cell(limits[3])}});
}

int show(const Arguments& arguments) {
  print_quota(connect_for_quotas(arguments), arguments);
  return exit_status::ok;
}

/// Throws if an ancestor or descendant of `path` has a quota. A write counts only against the nearest quota, so a
/// nested quota would make the outer one's usage wrong.
void refuse_nesting(const Client& client, const std::string& path) {
  const auto refuse = [&](std::string_view other) {
    throw CommandError(exit_status::conflict, fmt::format("{}: quotas cannot nest, and {} has one", path, other));
  };
  for (std::string_view above = parent_of(path); above != "/"; above = parent_of(above)) {
    if (reply_of(client.exists(limits_path(above)), above)) refuse(above);
  }
  walk(client, quota_node_of(path), {.before_children = [&](const Visit& visit) {
         if (visit.node->name == quota_limits_name) refuse(parent_of(visit.path).substr(quota_root_path.size()));
       }});
}

void create_quota(const Client& client, const std::string& path, const Limits& limits) {
  if (!reply_of(client.exists(path), path)) throw CommandError(Error::no_node, path);
  refuse_nesting(client, path);
  create_parents(client, limits_path(path), std::nullopt);
  // The usage node is created with zeros, and the server computes the real values.
  reply_of(client.multi(
               {op::Create(limits_path(path), text_of(limits)), op::Create(usage_path(path), state::usage_text({}))}),
           quota_node_of(path));
}

int set(const Arguments& arguments) {
  const std::string& path = arguments.path;
  if (path == "/" || is_in_scope(path, "/zookeeper", Scope::subtree))
    fail_usage(fmt::format("{} cannot have a quota", path));
  Limits limits;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    if (const auto& text = arguments.wanted[kind]) limits[kind] = parse_integer(kinds[kind].names + 3, *text, 0);
  }
  if (limits == Limits()) fail_usage("give --nodes, --bytes, --hard-nodes or --hard-bytes");

  const Client client = connect_for_quotas(arguments);
  if (Outcome<Node> found = client.get(limits_path(path)); found.error == Error::no_node) {
    create_quota(client, path, limits);
  } else {
    const Node old = reply_of(std::move(found), limits_path(path));
    std::ranges::transform(limits, parse_limits(old.data), limits.begin(),
                           [](auto given, auto kept) { return given ? given : kept; });
    reply_of(client.set(limits_path(path), text_of(limits), old.stat.version), limits_path(path));
  }
  print_quota(client, arguments);
  return exit_status::ok;
}

int remove(const Arguments& arguments) {
  const std::string& path = arguments.path;
  const Client client = connect_for_quotas(arguments);
  const Node old = read_limits(client, path);
  if (std::ranges::count(arguments.unwanted, true) > 0) {
    Limits limits = parse_limits(old.data);
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
      if (arguments.unwanted[kind]) limits[kind].reset();
    }
    reply_of(client.set(limits_path(path), text_of(limits), old.stat.version), limits_path(path));
    print_quota(client, arguments);
    return exit_status::ok;
  }
  reply_of(client.multi({op::Remove(limits_path(path)), op::Remove(usage_path(path))}), quota_node_of(path));
  // Remove the empty ancestors under /zookeeper/quota too. The removal fails at the first one that another quota needs.
  for (std::string_view above = path; above != "/"; above = parent_of(above)) {
    const Outcome<Done> removed = client.remove(quota_node_of(above));
    if (!removed) break;
  }
  return exit_status::ok;
}

}  // namespace

Command quota_command() {
  const auto arguments = std::make_shared<Arguments>();
  std::vector<Option> setting{required(arguments->path_option())};
  std::vector<Option> removing = setting;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    setting.push_back({kinds[kind].names, "N", &arguments->wanted[kind], kinds[kind].help});
    removing.push_back({kinds[kind].names, "", &arguments->unwanted[kind], "Only this limit"});
  }
  return {
      "quota",
      "Print a subtree's quota and what it uses, or set or remove the quota",
      arguments->options({arguments->path_option()}),
      on_node(arguments, show),
      {{"rookery quota /app", "Nodes and bytes, used and allowed"}},
      {{"set",
        "Set limits on a subtree, and keep its other ones",
        std::move(setting),
        on_node(arguments, set),
        {{"rookery quota set /app --nodes 50000 --hard-nodes 100000", "A warning, and then refusals"}}},
       {"rm",
        "Remove a subtree's quota, or some of its limits",
        std::move(removing),
        on_node(arguments, remove),
        {{"rookery quota rm /app --hard-nodes", "Keep counting, and refuse no node"}}}},
  };
}

}  // namespace rookery::cli
