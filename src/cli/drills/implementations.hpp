#pragma once

// The interfaces through which the drills use locks and cached configuration. They let one drill test different
// implementations, including deliberately broken ones.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "rookery/client.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::drills {

/// A lock that was granted.
struct Grant {
  std::string path;
  Zxid token{};
  std::function<recipes::LockState()> state;
  std::function<void()> release;
};

/// Acquires a lock by creating a sequential node in `directory` and waiting for its turn. Throws Exception if the
/// client is closed meanwhile.
using Acquire = std::function<Grant(const Client&, const std::string& directory)>;

Grant acquire_mutex(const Client& client, const std::string& directory);
/// A lock with the herd effect: every waiter watches the holder.
Grant acquire_naively(const Client& client, const std::string& directory);

/// Returns the paths of the children of a lock's directory in queue order, starting with the holder.
std::vector<std::string> queue_in(const Client& client, const std::string& directory);

/// A cache of one node whose data is a number.
class NumberCache {
 public:
  struct Hooks {
    std::function<int(std::string_view)> parse;  ///< Throws to reject a version.
    std::function<void(int)> listener;
  };

  virtual ~NumberCache() = default;
  virtual std::optional<int> current() const = 0;
  /// Why the server's current version is not in effect, or an empty string if it is.
  virtual std::string problem() const = 0;
};

using MakeCache =
    std::function<std::unique_ptr<NumberCache>(const Client&, const std::string& path, NumberCache::Hooks)>;

/// Caches the node with recipes::Config, and so also exercises the TreeCache that Config is built on.
std::unique_ptr<NumberCache> make_config_cache(const Client& client, const std::string& path, NumberCache::Hooks hooks);

struct Implementations {
  Acquire acquire = acquire_mutex;
  MakeCache make_cache = make_config_cache;
};

}  // namespace rookery::drills
