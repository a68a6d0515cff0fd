// Generates the man page from the commands' own descriptions.

#include <fmt/format.h>

#include <algorithm>

#include "cli/connect.hpp"
#include "cli/exit.hpp"

namespace rookery::cli {
namespace {

/// Escapes `text` for roff.
std::string roff(std::string_view text) {
  std::string result = text.starts_with('.') ? "\\&" : "";
  for (const char character : text) {
    switch (character) {
      case '\\':
        result += "\\e";
        break;
      case '-':
        result += "\\-";
        break;
      case '\'':
        result += "\\(aq";
        break;
      case '`':
        result += "\\(ga";
        break;
      case '~':
        result += "\\(ti";
        break;
      default:
        result += character;
    }
  }
  return result;
}

std::string default_of(const Option& option) {
  const auto text = []<class T>(const T* value) -> std::string {
    if constexpr (std::is_same_v<T, int> || std::is_same_v<T, double> || std::is_same_v<T, std::string>)
      return fmt::format("{}", *value);
    return "";
  };
  const std::string value = std::visit(text, option.target);
  return value.empty() || option.is_required ? "" : fmt::format(" (default: {})", value);
}

void print_option(const Option& option) {
  std::string names = option.names;
  if (const std::size_t comma = names.find(','); comma != std::string::npos) names.insert(comma + 1, " ");
  fmt::print(".TP\n\\f{}{}\\fR", option.is_positional() ? 'I' : 'B', roff(names));
  if (!option.placeholder.empty()) fmt::print(" \\fI{}\\fR", roff(option.placeholder));
  fmt::print("\n{}\n", roff(option.help + default_of(option)));
}

void print_examples(const Command& command) {
  for (const Example& example : command.examples)
    fmt::print(".PP\n{}:\n.RS\n.EX\n{}\n.EE\n.RE\n", roff(example.purpose), roff(example.line));
}

bool is_among(const Option& option, const std::vector<Option>& others) {
  return std::ranges::any_of(
      others, [&](const Option& other) { return other.names == option.names && other.help == option.help; });
}

/// Prints the section for `command` and its subcommands. The options in `common` are left out, because the manual
/// describes them once for all commands.
void print_command(const Command& command, const std::string& parent, const std::vector<Option>& common) {
  const std::string name = parent + " " + command.name;
  fmt::print(".SS {}", roff(name));
  for (const Option& option : command.options) {
    if (!option.is_positional()) continue;
    const std::string word = roff(option.names) + (option.is_repeated() ? "..." : "");
    fmt::print(" {}", option.is_required ? word : "[" + word + "]");
  }
  fmt::print("\n{}.\n", roff(command.summary));
  if (!command.details.empty()) fmt::print("{}\n", roff(command.details));
  const bool has_common =
      std::ranges::all_of(common, [&](const Option& one) { return is_among(one, command.options); });
  if (has_common) fmt::print("Takes the connection options.\n");
  for (const Option& option : command.options) {
    if (!has_common || !is_among(option, common)) print_option(option);
  }
  print_examples(command);
  for (const Command& sub : command.subcommands) print_command(sub, name, common);
}

int print_manual() {
  const Command root = program();
  Access access;
  const std::vector<Option> common = with_access_options({}, access);
  fmt::print(".TH ROOKERY 1 \"\" \"rookery {}\" \"User Commands\"\n.nh\n.ad l\n", ROOKERY_VERSION);
  fmt::print(".SH NAME\nrookery \\- {}\n", roff(root.summary));
  fmt::print(".SH SYNOPSIS\n\\fBrookery\\fR \\fISUBCOMMAND\\fR [\\fIOPTION\\fR...] [\\fIARGUMENT\\fR...]\n");
  fmt::print(".SH DESCRIPTION\n");
  for (const Command& command : root.subcommands)
    fmt::print(".TP 12\n.B {}\n{}\n", command.name, roff(command.summary));
  fmt::print(".SH CONNECTION OPTIONS\n");
  for (const Option& option : common) print_option(option);
  fmt::print(".SH SUBCOMMANDS\nA subcommand of a subcommand also takes the options of its parent.\n");
  for (const Command& command : root.subcommands) print_command(command, root.name, common);
  fmt::print(".SH EXIT STATUS\nThe subcommands for nodes, sessions and watches use all of these, and others 0 to 2.\n");
  for (std::size_t status = 0; status < exit_status::meanings.size(); ++status)
    fmt::print(".TP\n.B {}\n{}\n", status, roff(exit_status::meanings[status]));
  return exit_status::ok;
}

}  // namespace

Command manual_command() {
  return {"manual", "Print the man page, in roff", {}, print_manual, {{"rookery manual | man -l -", "Read it"}}};
}

}  // namespace rookery::cli
