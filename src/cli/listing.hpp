#pragma once

// Reads directories and trees of any size, one page at a time. ZooKeeper has no paged listing, so with a ZooKeeper
// server all the names in a directory are held in memory.

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "rookery/client.hpp"

namespace rookery::cli {

template <class Op>
using Pending = std::future<Outcome<typename Op::Reply>>;

/// Sends a request and returns a future for its reply.
template <class Op>
Pending<Op> send(const Client& client, const Op& operation) {
  std::promise<Outcome<typename Op::Reply>> promise;
  Pending<Op> future = promise.get_future();
  client.submit(
      operation,
      [promise = std::move(promise)](Outcome<typename Op::Reply> outcome) mutable {
        promise.set_value(std::move(outcome));
      },
      run_inline);
  return future;
}

/// Lists a node's children in order of name. The next page is requested while the caller processes the current one.
class Listing {
 public:
  Listing(Client client, std::string path, bool with_stat, std::string after = {});

  /// Returns the next page of children, or an empty page at the end.
  Outcome<std::vector<Page::Child>> next();

 private:
  Outcome<std::vector<Page::Child>> next_of_names();

  Client client_;
  std::string path_;
  bool with_stat_;
  std::string after_;
  Pending<op::ListPage> page_;
  Pending<op::GetChildren> all_names_;
  std::vector<std::string> names_;  ///< Without paged listing: the names not yet returned, in reverse order.
};

struct Visit {
  std::string path;
  std::size_t depth = 0;  ///< 1 for the root's children.
  bool is_last = false;   ///< Whether the node is the last of its siblings.
  const Page::Child* node = nullptr;
};

struct Visitor {
  std::size_t max_depth = static_cast<std::size_t>(-1);
  std::function<void(const Visit&)> before_children = [](const Visit& /*visit*/) {};
  /// Unlike `before_children`, this is also called for the root.
  std::function<void(const std::string& path)> after_children = [](const std::string& /*path*/) {};
  /// Called for a node whose children this login is not allowed to list.
  std::function<void(const std::string& path)> on_denied = [](const std::string& /*path*/) {};
};

/// Visits every node below `root`, depth first. A node that is deleted during the walk is not an error. Throws
/// CommandError.
void walk(const Client& client, const std::string& root, const Visitor& visitor);

}  // namespace rookery::cli
