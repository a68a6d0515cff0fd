#pragma once

// Reading directories and trees of any size, a page at a time. ZooKeeper has no pages, so there a directory's names
// are held all at once.

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "rookery/client.hpp"

namespace rookery::cli {

template <class Op>
using Pending = std::future<Outcome<typename Op::Reply>>;

/// Sends the request, and does not wait for its reply.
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

/// A node's children in the order of their names. The next page is always on its way.
class Listing {
 public:
  Listing(Client client, std::string path, bool with_stat, std::string after = {});

  /// Empty at the end.
  Outcome<std::vector<Page::Child>> next();

 private:
  Outcome<std::vector<Page::Child>> next_of_names();

  Client client_;
  std::string path_;
  bool with_stat_;
  std::string after_;
  Pending<op::ListPage> page_;
  Pending<op::GetChildren> all_names_;
  std::vector<std::string> names_;  ///< Those still to come, in reverse.
};

struct Visit {
  std::string path;
  std::size_t depth = 0;  ///< 1 for the root's children.
  bool is_last = false;   ///< Among its siblings.
  const Page::Child* node = nullptr;
};

struct Visitor {
  std::size_t most_depth = static_cast<std::size_t>(-1);
  std::function<void(const Visit&)> before_children = [](const Visit& /*visit*/) {};
  /// Also for the root.
  std::function<void(const std::string& path)> after_children = [](const std::string& /*path*/) {};
  /// For a node whose children this login may not list.
  std::function<void(const std::string& path)> on_closed = [](const std::string& /*path*/) {};
};

/// Goes through all below `root`, depth first. Nodes that vanish meanwhile are no error. Throws Stop.
void walk(const Client& client, const std::string& root, const Visitor& visitor);

}  // namespace rookery::cli
