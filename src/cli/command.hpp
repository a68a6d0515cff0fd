#pragma once

// A subcommand describes itself in plain data, so that only parser.cpp compiles the command-line parser, and so that
// the help, the completions and the manual all come from one description.

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace rookery::cli {

struct Option {
  /// Where the value goes. A bool is a flag, a vector may be repeated, and what the others hold is their default.
  using Target = std::variant<bool*, int*, double*, std::string*, std::optional<int>*, std::optional<double>*,
                              std::optional<std::string>*, std::vector<std::string>*>;

  std::string names;        ///< Such as "-p,--port". A name without dashes is positional.
  std::string placeholder;  ///< For the value, in the help.
  Target target;
  std::string help;
  double least = 0;  ///< For numbers.
  double most = std::numeric_limits<int>::max();
  bool is_required = false;
  bool is_node = false;              ///< The value is a node's path, which the shell completes.
  std::vector<std::string> choices;  ///< If there are any, the value must be one of them.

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
  std::string line;  ///< As it is typed.
  std::string purpose;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Owns what the options point at. Returns the exit status, or throws Failure. Empty if a subcommand must be named.
  std::function<int()> run;
  std::vector<Example> examples;
  /// One that is named runs in this one's place. It also takes this one's options, before or after its name.
  std::vector<Command> subcommands;
  std::string details;  ///< A paragraph for the help and the manual.
};

/// The whole program, with each command's arguments at their defaults.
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
