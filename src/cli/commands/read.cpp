// The commands `ls`, `tree`, `get` and `stat`.

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <unistd.h>

#include "cli/json_line.hpp"
#include "cli/listing.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

struct ListArguments : NodeArguments {
  bool is_long = false;
  bool is_recursive = false;
  bool with_stat = false;
};

struct TreeArguments : NodeArguments {
  std::optional<int> depth;
};

struct GetArguments : NodeArguments {
  bool with_stat = false;
  bool as_base64 = false;
  bool as_hex = false;
};

Stat stat_of(const Client& client, const std::string& path) {
  const std::optional<Stat> stat = reply_of(client.exists(path), path);
  if (!stat) throw CommandError(Error::no_node, path);
  return *stat;
}

void show_stat(const NodeArguments& arguments, const Stat& stat) {
  arguments.json ? JsonLine().add("path", arguments.path).add(stat).print() : print_stat(stat);
}

/// Walks the tree, prints an error for each node that this login may not list, and returns the exit status.
int visit_all(const Client& client, const std::string& root, Visitor visitor) {
  ErrorTally errors;
  visitor.on_denied = [&](const std::string& path) { errors.note(Error::no_auth, path); };
  walk(client, root, visitor);
  return errors.status();
}

/// The columns have fixed widths, because each row is printed before the later ones are known.
void print_child(const ListArguments& arguments, const Page::Child& child, const std::string& name) {
  if (arguments.json) {
    JsonLine line(child, arguments.is_long);
    return (arguments.is_recursive ? line.add("path", name) : line).print();
  }
  constexpr std::string_view columns = "{:<1} {:>7} {:>8} {:>8} {:<24} ";
  const Stat& stat = child.stat;
  if (arguments.is_long && child.readable) {
    fmt::print(columns, stat.ephemeral_owner == SessionId{} ? '-' : 'e', stat.version, stat.data_length,
               stat.num_children, time_text(stat.mtime));
  } else if (arguments.is_long) {
    fmt::print(columns, '?', '?', '?', '?', '?');
  }
  fmt::print("{}\n", for_terminal(name));
}

int list(const ListArguments& arguments) {
  const Client client = connect_in_sync(arguments.access);
  int status = exit_status::ok;
  if (arguments.is_recursive) {
    stat_of(client, arguments.path);
    const auto print = [&](const Visit& visit) { print_child(arguments, *visit.node, visit.path); };
    status = visit_all(client, arguments.path, {.before_children = print});
  } else {
    Listing listing(client, arguments.path, arguments.is_long);
    while (true) {
      const std::vector<Page::Child> page = reply_of(listing.next(), arguments.path);
      if (page.empty()) break;
      for (const Page::Child& child : page) print_child(arguments, child, child.name);
    }
  }
  if (arguments.with_stat) show_stat(arguments, stat_of(client, arguments.path));
  return status;
}

int draw_tree(const TreeArguments& arguments) {
  const Client client = connect_in_sync(arguments.access);
  const Stat root = stat_of(client, arguments.path);
  arguments.json ? show_stat(arguments, root) : fmt::print("{}\n", for_terminal(arguments.path));
  // For each ancestor of the node, whether it was the last sibling, so that no vertical line is drawn below it.
  std::vector<bool> has_ended;
  Visitor visitor;
  if (arguments.depth) visitor.max_depth = *arguments.depth;
  visitor.before_children = [&](const Visit& visit) {
    if (arguments.json) return JsonLine(*visit.node, true).add("path", visit.path).print();
    has_ended.resize(visit.depth - 1);
    std::string line;
    for (const bool is_blank : has_ended) line += is_blank ? "    " : "│   ";
    has_ended.push_back(visit.is_last);
    const std::int32_t hidden = visit.depth == visitor.max_depth ? visit.node->stat.num_children : 0;
    fmt::print("{}{} {}{}\n", line, visit.is_last ? "└──" : "├──", for_terminal(visit.node->name),
               hidden > 0 ? fmt::format(" (+{})", hidden) : "");
  };
  return visit_all(client, arguments.path, visitor);
}

void print_hex(std::string_view data) {
  constexpr std::size_t row_bytes = 16;
  for (std::size_t offset = 0; offset < data.size(); offset += row_bytes) {
    std::string digits;
    std::string letters;
    for (const char byte : data.substr(offset, row_bytes)) {
      digits += fmt::format("{:02x} ", static_cast<unsigned char>(byte));
      letters += byte >= ' ' && byte <= '~' ? byte : '.';
    }
    fmt::print("{:08x}  {:<48} |{}|\n", offset, digits, letters);
  }
}

int get(const GetArguments& arguments) {
  if (int{arguments.json} + int{arguments.as_base64} + int{arguments.as_hex} > 1)
    fail_usage("give only one of --json, --base64 and --hex");
  const Node node = reply_of(connect_in_sync(arguments.access).get(arguments.path), arguments.path);
  if (arguments.json) {
    JsonLine().add("path", arguments.path).add_data(node.data).add(node.stat).print();
    return exit_status::ok;
  }
  if (arguments.as_base64) {
    fmt::print("{}\n", absl::Base64Escape(node.data));
  } else if (arguments.as_hex) {
    print_hex(node.data);
  } else if (isatty(STDOUT_FILENO) == 1 || arguments.with_stat || shell_client()) {
    fmt::print("{}{}", for_terminal(node.data, "\n\t"), node.data.ends_with('\n') ? "" : "\n");
  } else {
    std::fwrite(node.data.data(), 1, node.data.size(), stdout);
  }
  if (arguments.with_stat) print_stat(node.stat);
  return exit_status::ok;
}

int describe(const NodeArguments& arguments) {
  show_stat(arguments, stat_of(connect_in_sync(arguments.access), arguments.path));
  return exit_status::ok;
}

}  // namespace

Command ls_command() {
  const auto arguments = std::make_shared<ListArguments>();
  arguments->path = "/";
  return {
      "ls",
      "List a node's children, in the order of their names",
      arguments->options({
          arguments->path_option(),
          {"-l,--long", "", &arguments->is_long, "Also: e if ephemeral, version, bytes, children, time of last change"},
          {"-R,--recursive", "", &arguments->is_recursive, "All nodes below, as whole paths"},
          {"--stat", "", &arguments->with_stat, "Then print the node's own Stat"},
      }),
      on_node(arguments, list),
      {{"rookery ls /app --server zk1:2181", "On Rookery or ZooKeeper"},
       {"rookery ls -lR /app --json", "A line of JSON for each node below /app, with its Stat"}},
  };
}

Command tree_command() {
  const auto arguments = std::make_shared<TreeArguments>();
  arguments->path = "/";
  return {
      "tree",
      "Draw a node and all below it",
      arguments->options(
          {arguments->path_option(),
           {"-L,--depth", "N", &arguments->depth, "Stop after N levels, and count the children there", 1}}),
      on_node(arguments, draw_tree),
      {{"rookery tree /app --depth 2", "Its children and theirs"}},
  };
}

Command get_command() {
  const auto arguments = std::make_shared<GetArguments>();
  return {
      .name = "get",
      .summary = "Print a node's data",
      .options = arguments->options({
          required(arguments->path_option()),
          {"--stat", "", &arguments->with_stat, "Then print its Stat"},
          {"-b,--base64", "", &arguments->as_base64, "In base64"},
          {"-x,--hex", "", &arguments->as_hex, "As a hex dump"},
      }),
      .run = on_node(arguments, get),
      .examples = {{"rookery get /app/config", "Read it"}, {"rookery get /app/key > key.der", "Save its exact bytes"}},
      .details =
          "A pipe or a file gets the exact bytes. On a terminal, in the shell and with --stat, control characters and "
          "bytes that are not UTF-8 are spelt as \\xNN, and a line end is added.",
  };
}

Command stat_command() {
  const auto arguments = std::make_shared<NodeArguments>();
  return {
      "stat",
      "Print a node's versions, times, size and owner",
      arguments->options({required(arguments->path_option())}),
      on_node(arguments, describe),
      {{"rookery stat /app/leader", "Its ephemeral_owner is the session that made it"},
       {"rookery stat /app/ready >/dev/null 2>&1; echo $?", "0 if the node exists, and 3 if it does not"}},
  };
}

}  // namespace rookery::cli
