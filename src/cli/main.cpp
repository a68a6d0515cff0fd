#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <exception>
#include <type_traits>

#include "base/log.hpp"
#include "cli/command.hpp"

namespace rookery::cli {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

template <class Number>
Number parse_number(const Option& option, const std::string& text) {
  Number number{};
  const char* text_end = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), text_end, number);
  if (error != std::errc{} || end != text_end || !(number >= option.least && number <= option.most)) {
    throw CLI::ValidationError(
        fmt::format("{} {}: expected a {} from {} to {}", option.names.substr(option.names.rfind(',') + 1), text,
                    std::is_integral_v<Number> ? "whole number" : "number", option.least, option.most));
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

void add(CLI::App& parser, const Option& option, bool* target) { parser.add_flag(option.names, *target, option.help); }

template <class T>
void add(CLI::App& parser, const Option& option, T* target) {
  const auto take = [&option, target](const std::vector<std::string>& texts) {
    assign(*target, option, texts);
    return true;
  };
  CLI::Option* added = parser.add_option(option.names, CLI::callback_t(take), option.help);
  added->type_name(option.placeholder);
  if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    added->take_all();
    if (added->get_positional()) added->expected(0, -1)->allow_extra_args();
  } else if (!added->get_positional()) {
    added->take_last();  // A script's defaults can be followed by the user's own choice.
  }
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    added->default_str(fmt::format("{}", *target));
  }
}

int run(int count, char** arguments) {
  const std::vector<Command> commands = {serve_command(),   members_command(), recover_command(), backup_command(),
                                         restore_command(), check_command(),   import_command(),  export_command(),
                                         diff_command(),    bench_command(),   drill_command(),   proxy_command()};

  CLI::App program("A coordination server for ZooKeeper clients.", "rookery");
  program.set_version_flag("--version", "rookery " ROOKERY_VERSION);
  program.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* parser = program.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options) {
      std::visit([&](auto* target) { add(*parser, option, target); }, option.target);
    }
  }
  try {
    program.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? 0 : usage_status;
  }

  for (const Command& command : commands) {
    if (program.got_subcommand(command.name)) return command.run();
  }
  fmt::print(stderr, "{}", program.help());
  return usage_status;
}

}  // namespace
}  // namespace rookery::cli

int main(int count, char** arguments) {
  try {
    return rookery::cli::run(count, arguments);
  } catch (const std::exception& failure) {
    fmt::print(stderr, "rookery: {}\n", rookery::printable(failure.what()));
    return rookery::cli::failure_status;
  }
}
