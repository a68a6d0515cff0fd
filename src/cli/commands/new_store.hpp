#pragma once

#include <functional>
#include <optional>
#include <string>

#include "offline/baseline.hpp"
#include "offline/records.hpp"
#include "server/config/config.hpp"

namespace rookery::cli {

/// Prints a warning on standard output, among the command's other lines.
void print_warning(const std::string& message);

/// The store that `import` or `restore` is about to create.
///
/// An import checks everything that would keep a server from starting on the store, or from accepting writes, before it
/// writes the first file. A restore often runs as a separate job that lacks the server's secrets, address or memory. So
/// a restore only warns about the settings, and never loads the tree.
class NewStore {
 public:
  /// Checks the settings and the folders, or throws Failure. `source` is the folders that an import will read, and is
  /// empty for a restore.
  explicit NewStore(config::Config config, const std::optional<offline::DataFolders>& source = std::nullopt);

  /// A function that passes each record of the state to a visitor. It may be called more than once.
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
