#pragma once

// Each subcommand describes itself as plain data. The help, the completions and the manual are all made from that
// description, and only parser.cpp has to compile the command-line parser.

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace rookery::cli {

struct Option {
  /// Where the parsed value is stored. A bool makes the option a flag, and a vector lets it be repeated. For the other
  /// types, the initial value is the default.
  using Target = std::variant<bool*, int*, double*, std::string*, std::optional<int>*, std::optional<double>*,
                              std::optional<std::string>*, std::vector<std::string>*>;

  std::string names;        ///< Such as "-p,--port". A name without dashes is positional.
  std::string placeholder;  ///< What the help calls the value, such as "FILE".
  Target target;
  std::string help;
  double least = 0;  ///< `least` and `most` are the allowed range of a number.
  double most = std::numeric_limits<int>::max();
  bool is_required = false;
  bool is_node = false;              ///< Whether the value is a node's path, which completion looks up on the server.
  std::vector<std::string> choices;  ///< If this is not empty, the value must be one of these.

  bool is_positional() const { return !names.starts_with('-'); }
  bool is_flag() const { return std::holds_alternative<bool*>(target); }
  bool is_repeated() const { return std::holds_alternative<std::vector<std::string>*>(target); }
  std::string long_name() const { return names.substr(names.rfind(',') + 1); }
};

inline Option required(Option option) {
  option.is_required = true;
  return option;
}

inline Option node(Option option) {
  option.is_node = true;
  return option;
}

inline Option one_of(std::vector<std::string> choices, Option option) {
  option.choices = std::move(choices);
  return option;
}

struct Example {
  std::string line;  ///< The command line, as a user types it.
  std::string purpose;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Runs the command and returns its exit status, or throws Failure. The function owns the variables that `options`
  /// point to. It is empty for a command that requires a subcommand.
  std::function<int()> run;
  std::vector<Example> examples;
  /// If the command line names a subcommand, that runs instead of this command. A subcommand also accepts this
  /// command's options, before or after its own name.
  std::vector<Command> subcommands;
  std::string details;  ///< A paragraph for the help and the manual.
};

/// Returns the root command with all its subcommands. Their arguments have their default values.
Command program();

Command ls_command();
Command tree_command();
Command get_command();
Command set_command();
Command create_command();
Command rm_command();
Command stat_command();
Command acl_command();
Command quota_command();
Command watch_command();
Command history_command();
Command shell_command();
Command lock_command();
Command completion_command();
Command manual_command();
Command serve_command();
Command members_command();
Command recover_command();
Command backup_command();
Command restore_command();
Command check_command();
Command import_command();
Command export_command();
Command diff_command();
Command bench_command();
Command drill_command();
Command proxy_command();

}  // namespace rookery::cli
