#include "cli/shell/shell_commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "cli/nodes.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

using Kind = ShellWatches::Kind;

Option& option_of(Command& command, std::string_view long_name) {
  const auto found = std::ranges::find(command.options, long_name, &Option::long_name);
  ROOKERY_CHECK(found != command.options.end());
  return *found;
}

template <class T>
T& target_of(Command& command, std::string_view long_name) {
  return *std::get<T*>(option_of(command, long_name).target);
}

Command& named(std::vector<Command>& commands, std::string_view name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  ROOKERY_CHECK(found != commands.end());
  return *found;
}

/// Returns the program's commands that connect to one server, without their connection options. Removing those options
/// frees -s, -c and -d for their meanings in zkCli.
std::vector<Command> commands_of_program() {
  Access access;
  const std::vector<Option> connection_options = with_access_options({}, access);
  std::vector<Command> commands;
  for (Command& command : program().subcommands) {
    // These commands take over the process and its signals, so they cannot run inside the shell.
    if (command.name == "shell" || command.name == "lock" || command.name == "backup") continue;
    const auto is_connection_option = [&](const Option& own) {
      return std::ranges::count(connection_options, own.names, &Option::names);
    };
    const std::size_t erased = std::erase_if(command.options, is_connection_option);
    if (erased == connection_options.size()) commands.push_back(std::move(command));
  }
  return commands;
}

/// Returns `command`, or its subcommand `sub`, under zkCli's name for it. A subcommand also gets its parent's options.
Command alias(const std::string& name, Command command, const std::string& sub = {}) {
  if (!sub.empty()) {
    Command inner = named(command.subcommands, sub);
    std::ranges::copy_if(command.options, std::back_inserter(inner.options), std::not_fn(&Option::is_positional));
    inner.name = command.name + " " + sub;
    command = std::move(inner);
  }
  return {name, "zkCli's name for " + command.name, std::move(command.options), std::move(command.run)};
}

/// Adds the flag -w to `command`. The watch is set before the read, so that no change after the printed state is
/// missed.
void add_watch_flag(Command& command, ShellWatches& watches, Kind kind) {
  const auto is_wanted = std::make_shared<bool>();
  command.options.push_back({"-w,--watch", "", is_wanted.get(), "Also set a one-shot watch"});
  command.run = [is_wanted, &watches, kind, &path = target_of<std::string>(command, "PATH"), run = command.run] {
    if (*is_wanted) watches.set(node_path(path), kind);
    return run();
  };
}

void add_zkcli_spellings(std::vector<Command>& commands, ShellWatches& watches) {
  for (const char* name : {"ls", "get", "set", "acl"}) option_of(named(commands, name), "--stat").names = "-s,--stat";
  add_watch_flag(named(commands, "ls"), watches, Kind::children);
  add_watch_flag(named(commands, "get"), watches, Kind::data);
  add_watch_flag(named(commands, "stat"), watches, Kind::data);

  Command& create = named(commands, "create");
  option_of(create, "--sequential").names = "-s,--sequential";
  option_of(create, "--container").names = "-c,--container";
  create.options.push_back({"PERMITTED", "", option_of(create, "--acl").target, "The same as --acl"});

  commands.push_back(alias("delete", named(commands, "rm")));
  Command delete_all = alias("deleteall", named(commands, "rm"));
  delete_all.summary += " -r";
  delete_all.run = [&is_recursive = target_of<bool>(delete_all, "--recursive"), run = delete_all.run] {
    is_recursive = true;
    return run();
  };
  commands.push_back(std::move(delete_all));
  commands.push_back(alias("getAcl", named(commands, "acl")));
  commands.push_back(alias("setAcl", named(commands, "acl"), "set"));
  commands.push_back(alias("listquota", named(commands, "quota")));
  commands.push_back(alias("setquota", named(commands, "quota"), "set"));
  commands.push_back(alias("delquota", named(commands, "quota"), "rm"));
}

/// Makes a command whose only argument is a path, which defaults to the root.
Command on_path(std::string name, std::string summary, void (*body)(const Client&, const std::string&)) {
  const auto path = std::make_shared<std::string>("/");
  return {std::move(name), std::move(summary), {node({"PATH", "", path.get(), "The node"})}, [path, body] {
            body(*shell_client(), node_path(*path));
            return exit_status::ok;
          }};
}

Command config_command(ShellWatches& watches) {
  struct Flags {
    bool with_stat = false;
    bool with_watch = false;
  };
  const auto flags = std::make_shared<Flags>();
  return {"config",
          "Print the ensemble's server lines",
          {{"-s,--stat", "", &flags->with_stat, "Then print their Stat"},
           {"-w,--watch", "", &flags->with_watch, "Also set a one-shot watch"}},
          [flags, &watches] {
            if (flags->with_watch) watches.set("/zookeeper/config", Kind::data);
            const Node config = reply_of(shell_client()->call(op::GetConfig()), "config");
            fmt::print("{}\n", for_terminal(config.data, "\n"));
            if (flags->with_stat) print_stat(config.stat);
            return exit_status::ok;
          }};
}

Command addauth_command() {
  const auto login = std::make_shared<Credentials>();
  return {"addauth",
          "Log in, besides the logins so far; the line stays out of the history",
          {required({"SCHEME", "", &login->scheme, "Such as digest"}),
           required({"SECRET", "", &login->secret, "For digest, USER:PASSWORD"})},
          [login] {
            // Without a colon, a server would take the password for the user's name and write it to its audit log.
            if (login->scheme == "digest" && login->secret.find(':') == std::string::npos)
              fail_usage("a digest login is USER:PASSWORD");
            reply_of(shell_client()->add_auth(login->scheme, login->secret), "addauth");
            return exit_status::ok;
          }};
}

Command whoami_command() {
  return {"whoami", "Print this connection's identities", {}, [] {
            for (const Identity& who : reply_of(shell_client()->call(op::WhoAmI()), "whoami"))
              fmt::print("{}:{}\n", for_terminal(who.scheme), for_terminal(who.id));
            return exit_status::ok;
          }};
}

Command add_watch_command(ShellWatches& watches) {
  const auto path = std::make_shared<std::string>();
  const auto mode = std::make_shared<std::string>("PERSISTENT_RECURSIVE");
  return {"addWatch",
          "Set a watch that stays, and print its events as they come",
          {required(node({"PATH", "", path.get(), "It need not exist"})),
           one_of({"PERSISTENT", *mode}, {"-m,--mode", "MODE", mode.get(), "PERSISTENT leaves out what is below"})},
          [path, mode, &watches] {
            watches.set(node_path(*path), *mode == "PERSISTENT" ? Kind::persistent : Kind::recursive);
            return exit_status::ok;
          }};
}

Command remove_watches_command(ShellWatches& watches) {
  struct Arguments {
    std::string path;
    std::array<bool, 4> kinds{};
    bool all = false;
    bool locally = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  auto& [children, data, persistent, recursive] = arguments->kinds;
  return {"removewatches",
          "Remove this shell's watches on a path",
          {
              required(node({"PATH", "", &arguments->path, "The node"})),
              {"-c,--children", "", &children, "That of ls -w"},
              {"-d,--data", "", &data, "That of get -w or stat -w"},
              {"-p,--persistent", "", &persistent, "That of addWatch -m PERSISTENT"},
              {"-r,--recursive", "", &recursive, "That of addWatch"},
              {"-a,--all", "", &arguments->all, "Of any kind, which is the default"},
              {"-l,--locally", "", &arguments->locally,
               "Accepted as in zkCli. Watches are removed even without a connection"},
          },
          [arguments, &watches] {
            const std::string path = node_path(arguments->path);
            const bool all = arguments->all || std::ranges::count(arguments->kinds, true) == 0;
            bool has_removed = false;
            for (const Kind kind : {Kind::children, Kind::data, Kind::persistent, Kind::recursive}) {
              if (all || arguments->kinds[static_cast<std::size_t>(kind)]) has_removed |= watches.remove(path, kind);
            }
            if (!has_removed) throw CommandError(exit_status::not_found, path + ": no such watch");
            return exit_status::ok;
          }};
}

Command print_watches_command(ShellWatches& watches) {
  const auto choice = std::make_shared<std::string>();
  return {"printwatches",
          "Turn the printing of watch events on or off",
          {one_of({"on", "off"}, {"STATE", "", choice.get(), "on or off; with neither, says which it is"})},
          [choice, &watches] {
            if (choice->empty()) {
              fmt::print("{}\n", watches.is_printing ? "on" : "off");
            } else {
              watches.is_printing = *choice == "on";
            }
            return exit_status::ok;
          }};
}

}  // namespace

void ShellWatches::set(const std::string& path, Kind kind) {
  const Client& client = *shell_client();
  const auto [place, is_new] = watches_.try_emplace({path, kind}, client.make_watch());
  const Watch& watch = place->second;
  if (is_new) {
    watch.listen([this, path](const Outcome<Event>& event) {
      constexpr std::array names{"", "NodeCreated", "NodeDeleted", "NodeDataChanged", "NodeChildrenChanged"};
      if (!is_printing || event.error == Error::closed) return;
      const auto type = static_cast<std::size_t>(event.payload.type);
      const std::string_view what = event && type < names.size() ? names[type] : name_of(event.error);
      const std::string line = fmt::format("WATCHER: {} {}\n", what, for_terminal(event ? event.payload.path : path));
      std::fputs(line.c_str(), stdout);
      std::fflush(stdout);
    });
  }
  const WatchMode mode = kind == Kind::recursive ? WatchMode::recursive : WatchMode::persistent;
  const Error error = kind == Kind::children ? client.get_children(path, watch).error
                      : kind == Kind::data   ? client.exists(path, watch).error
                                             : client.add_watch(path, mode, watch).error;
  if (error == Error::ok) return;
  if (is_new) watches_.erase(place);
  throw CommandError(error, path);
}

std::vector<Command> session_commands(ShellWatches& watches) {
  std::vector<Command> commands = commands_of_program();
  add_zkcli_spellings(commands, watches);
  commands.insert(commands.end(),
                  {
                      on_path("sync", "Wait until this member has every acknowledged write",
                              [](const Client& client, const std::string& path) { reply_of(client.sync(path), path); }),
                      on_path("getAllChildrenNumber", "Count the nodes below a node",
                              [](const Client& client, const std::string& path) {
                                fmt::print("{}\n", reply_of(client.call(op::CountDescendants(path)), path));
                              }),
                      on_path("getEphemerals", "List this session's ephemeral nodes whose paths start with PATH",
                              [](const Client& client, const std::string& path) {
                                std::vector<std::string> paths = reply_of(client.call(op::GetEphemerals(path)), path);
                                std::ranges::sort(paths);
                                for (const std::string& one : paths) fmt::print("{}\n", for_terminal(one));
                              }),
                      config_command(watches),
                      addauth_command(),
                      whoami_command(),
                      add_watch_command(watches),
                      remove_watches_command(watches),
                      print_watches_command(watches),
                  });
  return commands;
}

}  // namespace rookery::cli
