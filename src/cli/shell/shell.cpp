#include <absl/strings/match.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "base/text.hpp"
#include "cli/interrupt.hpp"
#include "cli/nodes.hpp"
#include "cli/output.hpp"
#include "cli/parser.hpp"
#include "cli/shell/line_editor.hpp"
#include "cli/shell/shell_commands.hpp"
#include "cli/shell/words.hpp"

namespace rookery::cli {
namespace {

constexpr std::size_t listed_lines = 20;

struct Arguments {
  Access access;
  bool json = false;
  bool keeps_going = false;
};

std::string history_file() {
  if (const char* named = secure_getenv("ROOKERY_HISTORY")) return named;
  const char* home = secure_getenv("HOME");
  return home == nullptr ? "" : std::string(home) + "/.rookery_history";
}

/// Whether a line must be kept out of the history. That applies to `addauth`, to a mistyped command whose first
/// argument is "digest", and to an ACL such as auth:USER:PASSWORD:cdrwa, which people commonly give to zkCli.
bool may_hold_password(const std::vector<std::string>& words) {
  if (absl::EqualsIgnoreCase(words[0], "addauth") || (words.size() > 1 && words[1] == "digest")) return true;
  return std::ranges::any_of(words, [](const std::string& word) {
    const std::string entries = "," + word;
    const std::size_t entry = entries.find(",auth:");
    return entry != std::string::npos && entries.find(",auth::") != entry;
  });
}

class Shell {
 public:
  explicit Shell(Arguments arguments) : arguments_(std::move(arguments)) { open(); }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell() { close(); }

  int run_interactively() {
    catch_interrupts();
    std::signal(SIGTERM, SIG_DFL);
    LineEditor editor(history_file(), [this](const auto& words) { return complete(commands(), words); });
    fmt::print(stderr, "Type help for the commands. Tab completes, and Ctrl-D leaves.\n");
    while (!has_quit_) {
      const std::optional<std::string> line = editor.read(prompt());
      if (!line) break;
      was_interrupted = false;
      const std::size_t known = lines_.size();
      run_and_report([&] { return run(*line); });
      std::signal(SIGTERM, SIG_DFL);  // The command may have installed a handler for SIGTERM.
      if (lines_.size() > known) editor.remember(lines_.back());
    }
    return exit_status::ok;
  }

  int run_script() {
    int first_failure = exit_status::ok;
    std::string line;
    for (int number = 1; !has_quit_ && std::getline(std::cin, line); ++number) {
      line = without_byte_order_mark(line);
      const int status = run_and_report([&] { return run(line); });
      if (status == exit_status::ok) continue;
      const bool stops = !arguments_.keeps_going || was_interrupted;
      print_error(fmt::format("line {} failed{}", number, stops ? ", so the script stops" : ""));
      if (stops) return status;
      if (first_failure == exit_status::ok) first_failure = status;
    }
    if (std::ferror(stdin) != 0) throw Failure("cannot read the script from the standard input");
    return first_failure;
  }

 private:
  void open() {
    shell_client() = connect(arguments_.access, Login::if_given);
    generation_ = shell_client()->status().generation;
  }

  void close() {
    watches_.clear();
    shell_client().reset();
  }

  std::string prompt() const {
    const Status status = shell_client() ? shell_client()->status() : Status{.state = State::closed};
    return fmt::format("rookery {}> ",
                       status.state == State::connected ? for_terminal(status.server) : name_of(status.state));
  }

  int run(const std::string& line) {
    if (line.find('\0') != std::string::npos) fail_usage("the line holds a zero byte: a script must be UTF-8 text");
    // A script with CR line ends reads as one line. If it started with a comment, it would do nothing and succeed.
    if (line.find_first_not_of('\r', line.find('\r')) != std::string::npos)
      fail_usage("the line holds a carriage return: a script's lines must end in LF or CRLF");
    Words words = split_words(line);
    if (words.list.empty()) return exit_status::ok;
    const std::string& name = words.list.front();
    if (name != "redo" && !may_hold_password(words.list)) lines_.push_back(line);
    if (!words.problem.empty()) fail_usage(words.problem);
    if (name == "history" && words.list.size() == 1) return list_lines();

    Command root = commands();
    // Keep only the named command. Setting up the parser for every command would take most of a script's time.
    std::erase_if(root.subcommands, [&](const Command& command) { return command.name != name; });
    if (root.subcommands.empty()) fail_usage(fmt::format("{}: no such command; help lists them", name));
    if (std::ranges::count(own_commands(), name, &Command::name) == 0) check_session();
    for (const Option& option : root.subcommands.front().options) {
      if (option.names == "--json") *std::get<bool*>(option.target) = arguments_.json;
    }
    return run_command(root, words.list);
  }

  /// Throws if the session has closed or expired, so that a script does not continue as if its ephemeral nodes still
  /// existed.
  void check_session() {
    const Status status = shell_client() ? shell_client()->status() : Status{.state = State::closed};
    if (status.state == State::closed)
      throw CommandError(exit_status::unreachable, "there is no session: connect starts one");
    if (generation_ != status.generation) {
      generation_ = status.generation;
      throw CommandError(
          exit_status::unreachable,
          "the session has expired, with its ephemeral nodes and watches; the next command runs in a new one");
    }
  }

  int list_lines() const {
    for (std::size_t index = lines_.size() - std::min(lines_.size(), listed_lines); index < lines_.size(); ++index)
      fmt::print("{} - {}\n", index, for_terminal(lines_[index]));
    return exit_status::ok;
  }

  int help(const std::vector<std::string>& topic) {
    const Command root = commands();
    if (!topic.empty()) {
      std::vector<std::string> words = topic;
      words.emplace_back("--help");
      return run_command(root, words);
    }
    std::vector<Row> rows;
    rows.reserve(root.subcommands.size());
    for (const Command& command : root.subcommands) rows.push_back({command.name, command.summary});
    print_table(rows);
    return exit_status::ok;
  }

  int redo(std::size_t index) {
    if (index >= lines_.size()) fail_usage(fmt::format("there is no line {}: history lists them", index));
    return run(std::string(lines_[index]));
  }

  int reconnect(const std::optional<std::string>& server) {
    close();
    if (server) arguments_.access.server = server;
    open();
    return exit_status::ok;
  }

  /// Returns the commands that control the shell itself. They need no session.
  std::vector<Command> own_commands() {
    const auto topic = std::make_shared<std::vector<std::string>>();
    const auto server = std::make_shared<std::optional<std::string>>();
    const auto number = std::make_shared<int>();
    const auto plain = [](auto action) {
      return [action] {
        action();
        return exit_status::ok;
      };
    };
    return {
        {"connect",
         "End the session and start another, with the login that the shell was started with",
         {{"SERVER", "HOST:PORT", server.get(), "By default the same as before"}},
         [this, server] { return reconnect(*server); }},
        {"close", "End the session", {}, plain([this] { close(); })},
        {"redo",
         "Run an earlier line again; history without a path lists them",
         {required({"NUMBER", "", number.get(), "The number of the line in the history"})},
         [this, number] { return redo(*number); }},
        {"version", "Print this program's version", {}, plain([] { fmt::print("rookery {}\n", ROOKERY_VERSION); })},
        {"help",
         "List the commands, or describe one",
         {{"NAME", "", topic.get(), "A command"}},
         [this, topic] { return help(*topic); }},
        {"quit", "Leave the shell", {}, plain([this] { has_quit_ = true; })},
        {"exit", "The same", {}, plain([this] { has_quit_ = true; })},
    };
  }

  /// Returns all the commands. They are rebuilt for each line, so that no argument carries over from the previous line.
  Command commands() {
    Command root{.subcommands = session_commands(watches_)};
    std::ranges::move(own_commands(), std::back_inserter(root.subcommands));
    return root;
  }

  Arguments arguments_;
  ShellWatches watches_;
  Generation generation_ = 0;
  std::vector<std::string> lines_;
  bool has_quit_ = false;
};

}  // namespace

Command shell_command() {
  const auto arguments = std::make_shared<Arguments>();
  return {
      .name = "shell",
      .summary = "Type commands in one session, under these names or zkCli's, or run a script of them",
      .options = with_access_options(
          {{"-k,--keep-going", "", &arguments->keeps_going, "Go on after a line of a script has failed"},
           json_option(arguments->json)},
          arguments->access),
      .run =
          [arguments] {
            Shell shell(*arguments);
            return isatty(STDIN_FILENO) == 1 ? shell.run_interactively() : shell.run_script();
          },
      .examples = {{"rookery shell --server zk1:2181", "With a history, and completion on Tab"},
                   {"rookery shell < setup.txt", "A script; the status is that of the line that failed"}},
      .details =
          "The history is kept in ~/.rookery_history, or in the file that ROOKERY_HISTORY names. "
          "If that variable is empty, no history is kept.",
  };
}

}  // namespace rookery::cli
