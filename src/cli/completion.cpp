#include "cli/completion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/check.hpp"
#include "cli/connect.hpp"
#include "cli/exit.hpp"
#include "cli/listing.hpp"
#include "cli/output.hpp"
#include "cli/parser.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

constexpr std::size_t most_nodes = 200;
/// The timeout for looking up nodes. It is short because the user is waiting after pressing Tab.
constexpr double patience_seconds = 1;

// The scripts contain no command or option names. They call `rookery completion for`, so they never go out of date.

constexpr std::string_view bash_script = R"script(# bash completion for rookery
_rookery() {
  local line=${COMP_LINE:0:COMP_POINT} words typed kind word rest
  # COMP_WORDS would split HOST:PORT. The dot keeps a last word that is still empty.
  # shellcheck disable=SC2162
  IFS=$' \t' read -a words <<<"$line."
  typed=${words[-1]%.}
  words[-1]=$typed
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\t' read -r word _; do
      rest=${word:${#typed}}
      [[ -z $rest ]] || printf -v rest %q "$rest"
      COMPREPLY+=("$2$rest")
    done
  } < <("${1/#\~/$HOME}" completion for -- "${words[@]:1}" 2>/dev/null)
  if [[ $kind == files ]]; then
    compopt -o default
  elif [[ ${COMPREPLY[0]-} == */ ]]; then
    compopt -o nospace
  fi
}
complete -F _rookery rookery
)script";

constexpr std::string_view zsh_script = R"script(#compdef rookery
_rookery() {
  local -a lines finished unfinished
  local line word
  lines=("${(@f)$(${(Q)~words[1]} completion for -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
  [[ $lines[1] == files ]] && { _files; return }
  for line in "${(@)lines[2,-1]}"; do
    word=${line%%$'\t'*}
    if [[ $word == */ ]]; then
      unfinished+=("$word")
    else
      finished+=("${${word//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
    fi
  done
  compadd -S '' -a unfinished
  _describe rookery finished
}
if [[ $funcstack[1] == _rookery ]]; then _rookery "$@"; else compdef _rookery rookery; fi
)script";

constexpr std::string_view fish_script = R"script(# fish completion for rookery
function __rookery_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct | string unescape)
    set -l lines ($words[1] completion for -- $words[2..] "$typed" 2>/dev/null)
    if test "$lines[1]" = files
        __fish_complete_path "$typed"
    else
        string join -- \n $lines[2..]
    end
end
complete -c rookery -f -a '(__rookery_complete)'
)script";

const Option* find_option(const std::vector<Option>& options, const std::string& word) {
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return !option.is_positional() && ("," + option.names + ",").find("," + word + ",") != std::string::npos;
  });
  return found == options.end() ? nullptr : &*found;
}

/// Tracks the words before the cursor, to know which command they name and what kind of word comes next.
class Place {
 public:
  explicit Place(const Command& root) { enter(root); }

  /// Processes the next word of the line.
  void pass(const std::string& word) {
    if (awaited_ != nullptr) {
      note(awaited_->long_name() + "=" + word);
      awaited_ = nullptr;
      return;
    }
    if (!is_past_options && word.starts_with('-')) {
      is_past_options = word == "--";
      const Option* option = find_option(options, word);
      if (option != nullptr && !option->is_flag()) {
        awaited_ = option;
      } else {
        note(word);
      }
      return;
    }
    const auto sub = std::ranges::find(command->subcommands, word, &Command::name);
    if (sub != command->subcommands.end() && positionals == 0) return enter(*sub);
    ++positionals;
  }

  bool awaits_value() const { return awaited_ != nullptr; }

  /// Returns the option that the next word would be a value of, assuming that the word does not start with a dash.
  const Option* next_target() const {
    if (awaited_ != nullptr) return awaited_;
    std::size_t index = 0;
    for (const Option& option : command->options) {
      if (!option.is_positional()) continue;
      if (index == positionals || option.is_repeated()) return &option;
      ++index;
    }
    return nullptr;
  }

  /// Connects with the server and login options that the line has so far.
  Client reach_server() {
    access_.timeout_seconds = patience_seconds;
    run_command({.name = "rookery", .options = access_options_, .run = [] { return 0; }}, access_words_);
    return connect(access_, Login::if_given);
  }

  const Command* command = nullptr;
  std::vector<Option> options;  ///< The named options of `command` and of its parent commands.
  std::size_t positionals = 0;
  bool is_past_options = false;

 private:
  void enter(const Command& next) {
    command = &next;
    for (const Option& option : next.options) {
      if (!option.is_positional() && find_option(options, option.long_name()) == nullptr) options.push_back(option);
    }
  }

  /// Remembers `word` if it is an option that `reach_server` needs.
  void note(const std::string& word) {
    if (word.starts_with("--") && find_option(access_options_, word.substr(0, word.find('='))) != nullptr)
      access_words_.push_back(word);
  }

  const Option* awaited_ = nullptr;
  Access access_;
  std::vector<Option> access_options_ = with_access_options({}, access_);
  std::vector<std::string> access_words_;
};

std::vector<Candidate> nodes_from(const Client& client, const std::string& typed) {
  const std::string parent(parent_of(typed));
  const std::string start(base_name(typed));
  // A page starts after a given name. To start at `start`, ask for the page after a name that sorts just before it.
  const std::string before =
      start.empty() ? "" : start.substr(0, start.size() - 1) + static_cast<char>(start.back() - 1) + '\xff';
  std::vector<Candidate> found;
  for (const Page::Child& child : Listing(client, parent, false, before).next().payload) {
    if (!child.name.starts_with(start)) break;
    if (found.size() == most_nodes) {
      // This extra candidate keeps the shell from filling in a prefix that only the first 200 names share.
      found.push_back({typed, "and more"});
      break;
    }
    found.push_back({child_path(parent, child.name)});
  }
  if (found.size() == 1 && client.exists(found[0].word).payload.value_or(Stat{}).num_children > 0) found[0].word += '/';
  return found;
}

bool takes_file(const Option& option) {
  if (option.is_node || !option.choices.empty()) return false;
  const std::string& name = option.placeholder.empty() ? option.names : option.placeholder;
  return std::ranges::any_of(std::array{"FILE", "DIR", "ZOO_CFG", "BACKUP", "PATH", "COMMAND"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

Command script_command(const std::string& shell, std::string_view script, const std::string& example) {
  return {shell,
          "Print the script for " + shell,
          {},
          [script] {
            fmt::print("{}", script);
            return exit_status::ok;
          },
          {{example, "Turn it on in this " + shell}}};
}

Command query_command() {
  const auto words = std::make_shared<std::vector<std::string>>();
  return {"for",
          "What the scripts ask: 'files' or 'words', and then the candidates for the last word",
          {{"WORD", "", words.get(), "The command line after 'rookery'"}},
          [words] {
            if (words->empty()) words->emplace_back();
            const Completions found = complete(program(), *words);
            fmt::print("{}\n", found.takes_file ? "files" : "words");
            for (const auto& [word, help] : found.candidates) fmt::print("{}\t{}\n", shown(word), help);
            return exit_status::ok;
          },
          {{"rookery completion for -- serve --da", "The options of serve that start with --da"}}};
}

}  // namespace

Completions complete(const Command& root, const std::vector<std::string>& words) {
  ROOKERY_CHECK(!words.empty());
  Place place(root);
  std::for_each(words.begin(), words.end() - 1, [&](const std::string& word) { place.pass(word); });
  const std::string& typed = words.back();
  Completions found;
  const auto offer = [&](const std::string& word, const std::string& help) {
    if (word.starts_with(typed)) found.candidates.push_back({word, help});
  };

  if (!place.awaits_value() && !place.is_past_options && typed.starts_with('-')) {
    for (const Option& option : place.options) offer(option.long_name(), option.help);
    offer("--help", "Print the help");
    return found;
  }
  if (!place.awaits_value() && place.positionals == 0) {
    for (const Command& sub : place.command->subcommands) offer(sub.name, sub.summary);
  }
  const Option* target = place.next_target();
  if (target == nullptr) return found;
  for (const std::string& choice : target->choices) offer(choice, "");
  found.takes_file = takes_file(*target);
  if (target->is_node && typed.empty()) offer("/", "");
  if (!target->is_node || !typed.starts_with('/')) return found;
  try {
    return {nodes_from(place.reach_server(), typed)};
  } catch (const std::exception&) {
    return {};  // The user sees the error when the command itself runs.
  }
}

Command completion_command() {
  return {
      .name = "completion",
      .summary = "Print a script that completes subcommands, options and node paths in your shell",
      .examples = {{"source <(rookery completion bash)", "In ~/.bashrc"}},
      .subcommands = {script_command("bash", bash_script, "source <(rookery completion bash)"),
                      script_command("zsh", zsh_script, "source <(rookery completion zsh)"),
                      script_command("fish", fish_script, "rookery completion fish | source"), query_command()},
  };
}

}  // namespace rookery::cli
