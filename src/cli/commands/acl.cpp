#include <fmt/core.h>

#include <deque>

#include "cli/json_line.hpp"
#include "cli/listing.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

constexpr std::size_t writes_in_flight = 1'000;

struct Arguments : NodeArguments {
  std::string acl;
  std::optional<int> version;
  bool is_recursive = false;
  bool with_stat = false;
};

int show(const Arguments& arguments) {
  const NodeAcl node = reply_of(connect_in_sync(arguments.access).get_acl(arguments.path), arguments.path);
  if (arguments.json) {
    JsonLine().add("path", arguments.path).add(node.acl).add(node.stat).print();
    return exit_status::ok;
  }
  for (const AclEntry& entry : node.acl) fmt::print("{}\n", for_terminal(text_of(entry)));
  if (arguments.with_stat) print_stat(node.stat);
  return exit_status::ok;
}

/// Sets the ACL of every node below `root`. Children come before their parent, because the new ACL may forbid this
/// login to list the parent.
void set_below(const Client& client, const std::string& root, const Acl& acl, ErrorTally& errors) {
  std::deque<std::pair<std::string, Pending<op::SetAcl>>> sent;
  const auto wait_until_at_most = [&](std::size_t count) {
    for (; sent.size() > count; sent.pop_front()) {
      auto& [path, reply] = sent.front();
      if (const Error error = reply.get().error; error == Error::no_auth) {
        errors.note(error, path);
      } else if (error != Error::ok && error != Error::no_node) {
        throw CommandError(error, path);
      }
    }
  };
  const auto set_one = [&](const std::string& path) {
    if (path != root) sent.emplace_back(path, send(client, op::SetAcl(path, acl)));
    wait_until_at_most(writes_in_flight);
  };
  walk(client, root,
       {.after_children = set_one, .on_denied = [&](const std::string& path) { errors.note(Error::no_auth, path); }});
  wait_until_at_most(0);
}

int set(const Arguments& arguments) {
  if (arguments.version && arguments.is_recursive) fail_usage("--if-version is for one node");
  const Acl acl = parse_acl(arguments.acl);
  const Client client = connect_in_sync(arguments.access);
  ErrorTally errors;
  if (arguments.is_recursive) set_below(client, arguments.path, acl, errors);
  const Stat stat =
      reply_of(client.set_acl(arguments.path, acl, arguments.version.value_or(any_version)), arguments.path);
  if (arguments.json) {
    JsonLine().add("path", arguments.path).add(stat).print();
  } else if (arguments.with_stat) {
    print_stat(stat);
  }
  return errors.status();
}

}  // namespace

Command acl_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      .name = "acl",
      .summary = "Print a node's ACL, or set it",
      .options =
          arguments->options({arguments->path_option(), {"--stat", "", &arguments->with_stat, "Print its Stat"}}),
      .run = on_node(arguments, show),
      .examples = {{"rookery acl /app", "An entry a line"}},
      .subcommands = {{
          "set",
          "Replace a node's ACL",
          {
              required(arguments->path_option()),
              required({"ACL", "", &arguments->acl, "SCHEME:ID:PERMISSIONS,... The scheme auth stands for this login"}),
              {"-R,--recursive", "", &arguments->is_recursive, "And that of all below it"},
              {"-v,--if-version", "N", &arguments->version, "Only if the ACL is at this version (aversion)",
               any_version},
          },
          on_exact_node(arguments, set),
          {{"rookery acl set /app auth::cdrwa,world:anyone:r -R --digest-file login", "Others may only read"}},
      }},
      .details =
          "The permissions are c to create and d to delete children, r to read and list, w to write, and a to set the "
          "ACL.",
  };
}

}  // namespace rookery::cli
