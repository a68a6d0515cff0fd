#pragma once

#include <functional>
#include <optional>
#include <string>

#include "offline/baseline.hpp"
#include "offline/records.hpp"
#include "server/config/config.hpp"

namespace rookery::cli {

/// Prints a warning among a command's other lines.
void say_warning(const std::string& message);

/// The store that `import` or `restore` is about to make.
///
/// For an import, everything that would keep a server from starting on it, or from taking writes, is found before the
/// first file is written. A restore often runs in a job of its own, without the server's secrets, address or memory, so
/// it only warns of the settings, and never loads the tree.
class NewStore {
 public:
  /// Checks the settings and the folders, or throws Failure. `source` is where an import is going to read.
  explicit NewStore(config::Config config, const std::optional<offline::DataFolders>& source = std::nullopt);

  /// Gives each record of the state to its argument. It may be called more than once.
  using Records = std::function<void(const offline::VisitRecord&)>;

  /// Throws Failure if an imported tree is larger than maxTreeBytes.
  void check_size(const state::Tree& tree) const;
  /// Creates the store. A restore first reads all records once, so that a damaged backup leaves no folder behind.
  void make(const Records& records) const;

 private:
  config::Config config_;
  bool is_import_;
  std::string baseline_;
};

}  // namespace rookery::cli
