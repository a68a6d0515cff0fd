#pragma once

// The recipes as the drills see them, so that one drill can judge different ones.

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

/// Queues in `directory` with a sequential node, and waits for its turn. Throws Exception once the client is closed.
using Acquire = std::function<Grant(const Client&, const std::string& directory)>;

Grant acquire_mutex(const Client& client, const std::string& directory);
/// The lock with a herd: every waiter watches the holder.
Grant acquire_naively(const Client& client, const std::string& directory);

/// The children of a lock's directory, as paths, with the holder first.
std::vector<std::string> queue_in(const Client& client, const std::string& directory);

/// Keeps up with a number that is the data of one node.
class Follower {
 public:
  struct Hooks {
    std::function<int(std::string_view)> parse;  ///< Throws to refuse a version.
    std::function<void(int)> listener;
  };

  virtual ~Follower() = default;
  virtual std::optional<int> current() const = 0;
  /// Why the server's version is not in effect.
  virtual std::string problem() const = 0;
};

using Follow = std::function<std::unique_ptr<Follower>(const Client&, const std::string& path, Follower::Hooks)>;

/// By a Config, and so by the TreeCache beneath it.
std::unique_ptr<Follower> follow_config(const Client& client, const std::string& path, Follower::Hooks hooks);

struct Subjects {
  Acquire acquire = acquire_mutex;
  Follow follow = follow_config;
};

}  // namespace rookery::drills
