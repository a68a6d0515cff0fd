#pragma once

// A subcommand describes itself in plain data, so that only main.cpp compiles the command-line parser.

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace rookery::cli {

struct Option {
  /// Where the value goes. A bool is a flag, a vector may be repeated, and what the others hold is their default.
  using Target = std::variant<bool*, int*, double*, std::string*, std::optional<int>*, std::optional<std::string>*,
                              std::vector<std::string>*>;

  std::string names;        ///< Such as "-p,--port". A name without dashes is positional.
  std::string placeholder;  ///< For the value, in the help.
  Target target;
  std::string help;
  double least = 0;  ///< For numbers.
  double most = std::numeric_limits<int>::max();
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Owns what the options point at. Returns the exit status, or throws Failure.
  std::function<int()> run;
};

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
