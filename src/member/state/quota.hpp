#pragma once

// ZooKeeper's quotas. The limits and the usage of a path P are the data of two ordinary nodes,
// /zookeeper/quota<P>/zookeeper_limits and /zookeeper/quota<P>/zookeeper_stats, so there is no state here.

#include <cstdint>
#include <string>
#include <string_view>

#include "member/state/tree.hpp"

namespace rookery::state {

struct Growth {
  std::int64_t nodes = 0;
  std::int64_t data_bytes = 0;
};

/// Reads `key` from text such as "count=-1,bytes=-1=;countHardLimit=2". What is missing or garbled is -1: no limit.
std::int64_t quota_figure(std::string_view text, std::string_view key);

inline constexpr std::string_view quota_limits_name = "zookeeper_limits";
inline constexpr std::string_view quota_usage_name = "zookeeper_stats";

/// The data of a node of that name.
std::string usage_text(Growth used);

/// The nearest quota at or above a path, if there is one.
class Quota {
 public:
  Quota(Tree& tree, std::string_view path) : tree_(tree) {
    if (tree.quota_root().child_count() > 0) find_nearest(path);
  }

  /// Whether the hard limits leave room. Passing a soft one is logged.
  bool allows(Growth growth) const { return usage_ == nullptr || is_within_limits(growth); }

  void charge(Growth growth) {
    if (usage_ != nullptr) add_to_usage(growth);
  }

 private:
  void find_nearest(std::string_view path);
  bool is_within_limits(Growth growth) const;
  void add_to_usage(Growth growth);

  Tree& tree_;
  std::string_view quota_path_;
  const Node* limits_ = nullptr;
  Node* usage_ = nullptr;
};

/// If the new `node` holds a quota's usage, fills it in.
void start_counting(Tree& tree, Node& node, std::string_view path);

}  // namespace rookery::state
