#include "cli/completion.hpp"

#include <algorithm>

#include "base/check.hpp"
#include "cli/connect.hpp"
#include "cli/listing.hpp"
#include "cli/parser.hpp"
#include "rookery/path.hpp"

namespace rookery::cli {
namespace {

constexpr std::size_t max_nodes = 200;
/// The timeout for looking up nodes. It is short because the user is waiting after pressing Tab.
constexpr double lookup_timeout_seconds = 1;

const Option* find_option(const std::vector<Option>& options, const std::string& word) {
  const auto found = std::ranges::find_if(options, [&](const Option& option) {
    return !option.is_positional() && ("," + option.names + ",").find("," + word + ",") != std::string::npos;
  });
  return found == options.end() ? nullptr : &*found;
}

/// Tracks the words before the cursor, to know which command they name and what kind of word comes next.
class LineState {
 public:
  explicit LineState(const Command& root) { enter(root); }

  /// Processes the next word of the line.
  void add_word(const std::string& word) {
    if (awaited_ != nullptr) {
      keep_if_access_option(awaited_->long_name() + "=" + word);
      awaited_ = nullptr;
      return;
    }
    if (!is_past_options && word.starts_with('-')) {
      is_past_options = word == "--";
      const Option* option = find_option(options, word);
      if (option != nullptr && !option->is_flag()) {
        awaited_ = option;
      } else {
        keep_if_access_option(word);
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
  Client connect_to_server() {
    access_.timeout_seconds = lookup_timeout_seconds;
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

  /// Remembers `word` if it is an option that `connect_to_server` needs.
  void keep_if_access_option(const std::string& word) {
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
    if (found.size() == max_nodes) {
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

}  // namespace

Completions complete(const Command& root, const std::vector<std::string>& words) {
  ROOKERY_CHECK(!words.empty());
  LineState line(root);
  std::for_each(words.begin(), words.end() - 1, [&](const std::string& word) { line.add_word(word); });
  const std::string& typed = words.back();
  Completions found;
  const auto offer = [&](const std::string& word, const std::string& help) {
    if (word.starts_with(typed)) found.candidates.push_back({word, help});
  };

  if (!line.awaits_value() && !line.is_past_options && typed.starts_with('-')) {
    for (const Option& option : line.options) offer(option.long_name(), option.help);
    offer("--help", "Print the help");
    return found;
  }
  if (!line.awaits_value() && line.positionals == 0) {
    for (const Command& sub : line.command->subcommands) offer(sub.name, sub.summary);
  }
  const Option* target = line.next_target();
  if (target == nullptr) return found;
  for (const std::string& choice : target->choices) offer(choice, "");
  found.takes_file = takes_file(*target);
  if (target->is_node && typed.empty()) offer("/", "");
  if (!target->is_node || !typed.starts_with('/')) return found;
  try {
    return {nodes_from(line.connect_to_server(), typed)};
  } catch (const std::exception&) {
    return {};  // The user sees the error when the command itself runs.
  }
}

}  // namespace rookery::cli
