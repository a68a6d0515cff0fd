#include "cli/drills/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <iterator>
#include <sstream>

#include "base/check.hpp"
#include "base/text.hpp"
#include "server/config/values.hpp"

namespace rookery::drills {
namespace {

struct Form {
  Verb verb;
  std::string_view usage;
  std::string_view meaning;

  std::string_view word() const { return usage.substr(0, usage.find(' ')); }
  bool takes(std::string_view argument) const { return usage.find(argument) != std::string_view::npos; }
};

constexpr std::array forms = std::to_array<Form>({
    {Verb::cut, "cut [to-server|to-client]", "Close the connections, or silence one way of them; new ones work"},
    {Verb::refuse, "refuse", "Cut, and hang up on new connections"},
    {Verb::black_hole, "black-hole [to-server|to-client]", "Let nothing pass, one way or both"},
    {Verb::delay, "delay TIME [to-server|to-client]", "Make everything arrive later"},
    {Verb::expire, "expire", "Cut, and end the clients' sessions on the server"},
    {Verb::heal, "heal", "End refuse, black-hole and delay"},
    {Verb::wait, "wait TIME", "Pause before the next command; a TIME is like 250ms, 1.5s or 2m"},
    {Verb::repeat, "repeat", "Start the schedule again"},
    {Verb::status, "status", "Count connections and bytes"},
    {Verb::help, "help", "List the commands"},
    {Verb::quit, "quit", "Stop the proxy"},
});

std::optional<Millis> parse_time(std::string_view text) {
  constexpr Millis longest = std::chrono::hours(24);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view unit = text.substr(end - text.data());
  const double unit_ms = unit == "ms" ? 1 : unit == "s" ? 1'000 : unit == "m" ? 60'000 : 0;
  const std::chrono::duration<double, std::milli> time(number * unit_ms);
  if (error != std::errc() || unit_ms == 0 || !(number >= 0) || time > longest) return std::nullopt;
  return std::chrono::round<Millis>(time);
}

Step parse_step(std::string_view text) {
  std::istringstream words(config::lower_case(text));
  const auto next_word = [&] {
    std::string word;
    words >> word;
    return word;
  };
  const auto* const form = std::ranges::find(forms, next_word(), &Form::word);
  if (form == forms.end()) throw Failure(fmt::format("\"{}\" is not a command; \"help\" lists them", text));

  Step step{.verb = form->verb, .text = std::string(text)};
  if (form->takes("TIME")) {
    const std::optional<Millis> time = parse_time(next_word());
    if (!time) throw Failure(fmt::format("\"{}\" needs a time like 250ms, 1.5s or 2m, of up to a day", text));
    step.time = *time;
  }
  std::string rest = next_word();
  if (form->takes("to-server") && (rest == "to-server" || rest == "to-client")) {
    step.direction = rest == "to-server" ? testing::Direction::to_server : testing::Direction::to_client;
    rest = next_word();
  }
  if (!rest.empty()) throw Failure(fmt::format("\"{}\" is not of the form {}", text, form->usage));
  return step;
}

}  // namespace

std::vector<Step> parse_script(std::string_view text) {
  std::vector<Step> steps;
  for (const std::string_view line : config::split(without_byte_order_mark(text), '\n')) {
    for (const std::string_view command : config::split(line.substr(0, line.find('#')), ';')) {
      if (command.empty()) continue;
      if (!steps.empty() && steps.back().verb == Verb::repeat) throw Failure("\"repeat\" must be the last command");
      steps.push_back(parse_step(command));
    }
  }
  const auto pauses = [](const Step& step) { return step.verb == Verb::wait && step.time > Millis(0); };
  if (!steps.empty() && steps.back().verb == Verb::repeat && std::ranges::none_of(steps, pauses)) {
    throw Failure("\"repeat\" needs a \"wait\" before it");
  }
  return steps;
}

std::string script_help() {
  std::string help;
  for (const Form& form : forms) help += fmt::format("  {:<34}{}\n", form.usage, form.meaning);
  return help;
}

}  // namespace rookery::drills
