#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>
#include <iterator>
#include <memory>

#include "base/check.hpp"
#include "cli/connect.hpp"
#include "cli/listing.hpp"
#include "cli/progress.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

/// This node lists the servers, so it is expected to differ and is not compared.
constexpr std::string_view config_path = "/zookeeper/config";
/// The number of nodes whose requests are in flight at once.
constexpr std::size_t batch_nodes = 128;

struct Arguments {
  std::array<std::optional<std::string>, 2> servers;
  std::string root = "/";
  Access access;
};

/// What one server has at a path.
struct NodeState {
  Error error = Error::ok;
  Node node;
  Acl acl;
  std::vector<std::string> names;
};

/// The three pipelined requests that read one node from one server.
class NodeRead {
 public:
  NodeRead(const Client& server, const std::string& path)
      : node_(send(server, op::Get(path))),
        acl_(send(server, op::GetAcl(path))),
        children_(send(server, op::GetChildren(path))) {}

  NodeState wait() {
    NodeState found;
    const auto take = [&](auto outcome) {
      if (found.error == Error::ok) found.error = outcome.error;
      return std::move(outcome.payload);
    };
    found.node = take(node_.get());
    found.acl = take(acl_.get()).acl;
    found.names = take(children_.get()).names;
    std::ranges::sort(found.names);
    return found;
  }

 private:
  std::future<Outcome<Node>> node_;
  std::future<Outcome<NodeAcl>> acl_;
  std::future<Outcome<Children>> children_;
};

/// Lists the fields that differ. It does not print data or ACL identities, which may be secret.
std::string differences(const NodeState& a, const NodeState& b) {
  std::string text;
  const auto add = [&](std::string_view difference) { text.append(text.empty() ? "" : ", ").append(difference); };
  const auto compare = [&](std::string_view name, auto Stat::* field) {
    const auto left = static_cast<std::int64_t>(a.node.stat.*field);
    const auto right = static_cast<std::int64_t>(b.node.stat.*field);
    if (left != right) add(fmt::format("{} {} and {}", name, left, right));
  };
  if (a.node.data != b.node.data) add("data");
  if (a.acl != b.acl) add("ACL");
  compare("czxid", &Stat::czxid);
  compare("mzxid", &Stat::mzxid);
  compare("pzxid", &Stat::pzxid);
  compare("ctime", &Stat::ctime);
  compare("mtime", &Stat::mtime);
  compare("version", &Stat::version);
  compare("cversion", &Stat::cversion);
  compare("aversion", &Stat::aversion);
  compare("ephemeralOwner", &Stat::ephemeral_owner);
  compare("numChildren", &Stat::num_children);
  return text;
}

/// Describes how the node differs between the two servers. Returns an empty string if it is the same on both.
std::string compare_node(const std::string& path, const NodeState& a, const NodeState& b) {
  for (const Error error : {a.error, b.error}) {
    if (error != Error::ok && error != Error::no_node && error != Error::no_auth)
      throw Failure(fmt::format("cannot read {}: {}", path, name_of(error)));
  }
  if (a.error == Error::no_node && b.error == Error::no_node) return "in neither";
  if (a.error == Error::no_node) return "only in B";
  if (b.error == Error::no_node) return "only in A";
  if (a.error != Error::ok || b.error != Error::ok) return "not compared, as this user may not read it";
  return differences(a, b);
}

Client connect_and_sync(const Arguments& arguments, const std::optional<std::string>& server) {
  if (!server) throw Failure("name two servers: rookery diff HOST:PORT HOST:PORT");
  Access access = arguments.access;
  access.server = server;
  Client client = connect(access, Login::if_given);
  if (const Error error = client.sync().error; error != Error::ok)
    throw Failure(fmt::format("cannot sync with {}: {}", *server, name_of(error)));
  return client;
}

int diff(const Arguments& arguments) {
  if (!is_valid_path(arguments.root)) throw Failure(fmt::format("--path {}: not a valid path", arguments.root));
  const Client second = connect_and_sync(arguments, arguments.servers[1]);
  const Client first = connect_and_sync(arguments, arguments.servers[0]);
  const offline::Progress progress = progress_line();
  std::size_t compared = 0;
  std::size_t different = 0;
  for (std::vector<std::string> due{arguments.root}; !due.empty();) {
    std::vector<std::tuple<std::string, NodeRead, NodeRead>> batch;
    for (; !due.empty() && batch.size() < batch_nodes; due.pop_back()) {
      if (const std::string& path = due.back(); path != config_path)
        batch.emplace_back(path, NodeRead(first, path), NodeRead(second, path));
    }
    for (auto& [path, of_first, of_second] : batch) {
      const NodeState a = of_first.wait();
      const NodeState b = of_second.wait();
      ++compared;
      if (const std::string verdict = compare_node(path, a, b); !verdict.empty()) {
        print_line(fmt::format("{}: {}", path, verdict));
        ++different;
      }
      if (a.error != Error::ok || b.error != Error::ok) continue;
      std::vector<std::string> names;
      std::ranges::set_union(a.names, b.names, std::back_inserter(names));
      for (; !names.empty(); names.pop_back()) due.push_back(child_path(path, names.back()));
    }
    progress("Comparing the nodes found so far", compared, compared + due.size());
  }
  print_line(fmt::format("{} of {} nodes differ.", different, compared));
  return different == 0 ? 0 : 1;
}

}  // namespace

Command diff_command() {
  const auto arguments = std::make_shared<Arguments>();
  std::vector<Option> options = with_access_options(
      {
          {"A", "HOST:PORT", &arguments->servers.front(), "Rookery or ZooKeeper"},
          {"B", "HOST:PORT", &arguments->servers.back(), "The same"},
          {"--path", "PATH", &arguments->root, "Compare only this node and those below it"},
      },
      arguments->access);
  // These options name a single server, so they do not apply here.
  std::erase_if(options, [](const Option& option) {
    return option.names.ends_with("--server") || option.names.ends_with("--config") ||
           option.names.ends_with("--data-dir");
  });
  return {
      "diff",
      "Compare two running servers' trees: data, ACLs and every Stat",
      std::move(options),
      [arguments] { return diff(*arguments); },
      {{"rookery diff old:2181 new:2181 --path /app", "Compare one subtree"}},
  };
}

}  // namespace rookery::cli
