#pragma once

// ZooKeeper's quotas. The limits and the usage of a path P are the data of two ordinary nodes,
// /zookeeper/quota<P>/zookeeper_limits and /zookeeper/quota<P>/zookeeper_stats. The code here only reads those nodes.
// The Applier writes the usage.

#include <cstdint>
#include <string>
#include <string_view>

#include "member/state/quota_figures.hpp"
#include "member/state/tree.hpp"

namespace rookery::state {

inline constexpr std::string_view quota_limits_name = "zookeeper_limits";
inline constexpr std::string_view quota_usage_name = "zookeeper_stats";

/// An amount of the two things that a quota limits. It is negative for a write that shrinks the tree.
struct Growth {
  std::int64_t nodes = 0;
  std::int64_t data_bytes = 0;
};

inline Growth growth_of_create(wire::Bytes data) { return {1, std::ssize(data.value_or(""))}; }
inline Growth growth_of_remove(const Node& node) { return {-1, -static_cast<std::int64_t>(node.data.size())}; }
inline Growth growth_of_set_data(const Node& node, wire::Bytes data) {
  return {0, std::ssize(data.value_or("")) - static_cast<std::int64_t>(node.data.size())};
}

/// Formats the data of a usage node, such as "count=2,bytes=5".
std::string usage_text(Growth used);

/// Whether `node`, which is at `path`, holds the usage of a quota.
bool is_usage_node(const Node& node, std::string_view path);

/// The present size of the subtree that the usage node at `usage_path` counts. It is zero if the subtree is missing.
Growth count_usage(const Tree& tree, std::string_view usage_path);

/// The nearest quota at or above a path, if there is one.
class Quota {
 public:
  Quota(const Tree& tree, std::string_view path) : figures_(tree.quota_figures()) {
    const Node* root = tree.quota_root();
    if (root != nullptr && root->child_count() > 0) find_nearest(*root, path);
  }

  /// Whether the hard limits leave room for `growth`. Logs a warning if `growth` crosses a soft limit.
  bool allows(Growth growth) const { return usage_ == nullptr || is_within_limits(growth); }

  /// Null if no quota covers the path, or if the quota has no usage node.
  Node* usage_node() const { return usage_; }
  /// The recorded usage plus `growth`. The quota must have a usage node.
  Growth usage_after(Growth growth) const;

 private:
  void find_nearest(const Node& quota_root, std::string_view path);
  bool is_within_limits(Growth growth) const;

  QuotaFiguresCache& figures_;
  std::string_view quota_path_;
  const Node* limits_ = nullptr;
  Node* usage_ = nullptr;
};

}  // namespace rookery::state
