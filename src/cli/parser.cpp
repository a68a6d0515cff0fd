#include "cli/parser.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <sstream>
#include <type_traits>

#include "cli/exit.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

/// CLI11 treats some words specially, even after "--": "[a,b]" is a list, and "++" ends a subcommand. Putting this
/// character in front of a word prevents that. The character is removed again before the value is used.
constexpr char literal_mark = '\x01';

/// Puts `literal_mark` before each word that can only be a value. That includes all words after the first "--", which
/// is itself dropped.
std::vector<std::string> marked(const std::vector<std::string>& words) {
  std::vector<std::string> result;
  bool is_past_options = false;
  for (const std::string& word : words) {
    if (word == "--" && !is_past_options) {
      is_past_options = true;
      continue;
    }
    const bool is_value = is_past_options || word.empty() || word.find_first_of("[{+%\x01") == 0;
    result.push_back(is_value ? literal_mark + word : word);
  }
  return result;
}

template <class Number>
Number parse_number(const Option& option, const std::string& text) {
  Number number{};
  const char* text_end = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), text_end, number);
  if (error != std::errc{} || end != text_end || !(number >= option.least && number <= option.most)) {
    throw CLI::ValidationError(fmt::format("{} {}: expected a {} from {} to {}", option.long_name(), text,
                                           std::is_integral_v<Number> ? "whole number" : "number", option.least,
                                           option.most));
  }
  return number;
}

template <class T>
void assign(T& target, const Option& option, const std::vector<std::string>& texts) {
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    target = texts;
  } else if constexpr (std::is_same_v<T, std::string>) {
    target = texts.back();
  } else if constexpr (std::is_arithmetic_v<T>) {
    target = parse_number<T>(option, texts.back());
  } else {
    assign(target.emplace(), option, texts);
  }
}

void check_choice(const Option& option, const std::string& text) {
  if (option.choices.empty() || std::ranges::count(option.choices, text) > 0) return;
  throw CLI::ValidationError(
      fmt::format("{} {}: expected one of {}", option.long_name(), text, fmt::join(option.choices, ", ")));
}

void add(CLI::App& parser, const Option& option, bool* target) { parser.add_flag(option.names, *target, option.help); }

template <class T>
void add(CLI::App& parser, const Option& option, T* target) {
  const auto take = [&option, target](std::vector<std::string> texts) {
    for (std::string& text : texts) {
      if (text.starts_with(literal_mark)) text.erase(0, 1);
      check_choice(option, text);
    }
    assign(*target, option, texts);
    return true;
  };
  CLI::Option* added = parser.add_option(option.names, CLI::callback_t(take), option.help);
  added->type_name(option.placeholder)->required(option.is_required);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    added->take_all();
    if (added->get_positional()) added->expected(option.is_required ? 1 : 0, -1)->allow_extra_args();
  } else if (!added->get_positional()) {
    added->take_last();  // The last value wins, so a user can override a default that a wrapper script passes.
  }
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    if (!option.is_required) added->default_str(fmt::format("{}", *target));
  }
}

std::string footer_of(const Command& command) {
  std::string footer = wrapped(command.details);
  if (!command.examples.empty()) footer += footer.empty() ? "Examples:" : "\n\nExamples:";
  for (const Example& example : command.examples)
    footer += fmt::format("\n  # {}\n  {}", example.purpose, example.line);
  return footer;
}

/// A command's parser, with those of its subcommands.
struct Parser {
  Parser(CLI::App& parser, const Command& described, std::vector<const Option*> inherited)
      : app(&parser), command(&described) {
    app->footer(footer_of(described));
    app->require_subcommand(0, 1);
    const auto add_option = [&](const Option& option) {
      std::visit([&](auto* target) { add(*app, option, target); }, option.target);
    };
    for (const Option& option : described.options) {
      std::erase_if(inherited, [&](const Option* other) { return other->names == option.names; });
      add_option(option);
    }
    for (const Option* option : inherited) add_option(*option);
    for (const Option& option : described.options) {
      if (!option.is_positional()) inherited.push_back(&option);
    }
    for (const Command& sub : described.subcommands)
      subparsers.emplace_back(*app->add_subcommand(sub.name, sub.summary), sub, inherited);
  }

  const Parser& chosen() const {
    const auto sub = std::ranges::find_if(subparsers, [](const Parser& parser) { return parser.app->parsed(); });
    return sub == subparsers.end() ? *this : sub->chosen();
  }

  CLI::App* app;
  const Command* command;
  std::vector<Parser> subparsers;
};

}  // namespace

int run_command(const Command& root, const std::vector<std::string>& words) {
  CLI::App app(root.summary, root.name);
  app.set_version_flag("--version", "rookery " ROOKERY_VERSION);
  const Parser parser(app, root, {});
  try {
    std::vector<std::string> stack = marked(words);
    std::ranges::reverse(stack);
    app.parse(stack);
  } catch (const CLI::ParseError& error) {
    // CLI11 reads data such as "-hello" as the flag -h. Printing the help and exiting with 0 would look like a
    // successful write, so this is a usage error.
    const bool is_stray_help = error.get_name() == "CallForHelp" && std::ranges::count(words, "-h") == 0 &&
                               std::ranges::count(words, "--help") == 0;
    if (error.get_exit_code() == 0 && !is_stray_help) return app.exit(error);
    std::string message =
        is_stray_help ? "-h must stand alone; put -- before data that starts with a dash" : error.what();
    std::erase(message, literal_mark);
    print_note(for_terminal(message) + "\nRun with --help for more information.");
    return exit_status::usage;
  }
  if (const Command* command = parser.chosen().command; command->run) return command->run();
  fmt::print(stderr, "{}", app.help());
  return exit_status::usage;
}

}  // namespace rookery::cli
