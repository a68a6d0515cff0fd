#include "cli/completion.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/exit.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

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
            for (const auto& [word, help] : found.candidates) fmt::print("{}\t{}\n", for_terminal(word), help);
            return exit_status::ok;
          },
          {{"rookery completion for -- serve --da", "The options of serve that start with --da"}}};
}

}  // namespace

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
