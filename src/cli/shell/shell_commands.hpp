#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "rookery/client.hpp"

namespace rookery::cli {

/// The watches set by zkCli-style commands such as `get -w` and `addWatch`. Their events are printed as they arrive.
class ShellWatches {
 public:
  enum class Kind { children, data, persistent, recursive };

  /// Sets a watch on the server. Throws CommandError.
  void set(const std::string& path, Kind kind);
  /// Removes a watch, and returns whether it existed.
  bool remove(const std::string& path, Kind kind) { return watches_.erase({path, kind}) > 0; }
  void clear() { watches_.clear(); }

  std::atomic<bool> is_printing = true;

 private:
  std::map<std::pair<std::string, Kind>, Watch> watches_;
};

/// Returns the shell's commands that use the session: the program's own commands, their zkCli aliases, and the commands
/// that only zkCli has.
std::vector<Command> session_commands(ShellWatches& watches);

}  // namespace rookery::cli
