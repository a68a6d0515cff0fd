#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "rookery/client.hpp"

namespace rookery::cli {

/// The watches that zkCli's commands set. Their events are printed as they come.
class ShellWatches {
 public:
  enum class Kind { children, data, persistent, recursive };

  /// Throws Stop.
  void set(const std::string& path, Kind kind);
  /// Whether there was one.
  bool remove(const std::string& path, Kind kind) { return watches_.erase({path, kind}) > 0; }
  void clear() { watches_.clear(); }

  std::atomic<bool> is_printing = true;

 private:
  std::map<std::pair<std::string, Kind>, Watch> watches_;
};

/// The program's commands that need only a session, under their own names and zkCli's, and zkCli's further ones.
std::vector<Command> session_commands(ShellWatches& watches);

}  // namespace rookery::cli
