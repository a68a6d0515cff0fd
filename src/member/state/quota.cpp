#include "member/state/quota.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "rookery/path.hpp"

namespace rookery::state {

std::string usage_text(Growth used) { return fmt::format("count={},bytes={}", used.nodes, used.data_bytes); }

bool is_usage_node(const Node& node, std::string_view path) {
  return node.name() == quota_usage_name && is_below(parent_of(path), quota_root_path);
}

Growth count_usage(const Tree& tree, std::string_view usage_path) {
  const Node* top = tree.find(parent_of(usage_path).substr(quota_root_path.size()));
  if (top == nullptr) return {};
  const Growth own = growth_of_create(top->data.bytes());
  if (!top->family) return own;
  return {own.nodes + top->family->descendants, own.data_bytes + top->family->descendant_data_bytes};
}

void Quota::find_nearest(const Node& quota_root, std::string_view path) {
  // The nodes under /zookeeper/quota mirror the paths that have quotas. The deepest one with limits wins.
  const Node* mirror = &quota_root;
  for (std::size_t end = 0; end < path.size();) {
    const std::size_t start = end + 1;
    end = std::min(path.find('/', start), path.size());
    mirror = mirror->child(path.substr(start, end - start));
    if (mirror == nullptr) return;
    if (const Node* limits = mirror->child(quota_limits_name)) {
      quota_path_ = path.substr(0, end);
      limits_ = limits;
      usage_ = mirror->child(quota_usage_name);
    }
  }
}

bool Quota::is_within_limits(Growth growth) const {
  const QuotaFigures usage = figures_.of(*usage_);
  const QuotaFigures limits = figures_.of(*limits_);
  const auto fits = [this](std::string_view key, std::int64_t added, std::int64_t used, std::int64_t soft,
                           std::int64_t hard) {
    if (added == 0) return true;
    if (hard >= 0) return used + added <= hard;
    if (soft >= 0 && used <= soft && used + added > soft)
      log::warning("{} has passed its soft quota of {}={}", quota_path_, key, soft);
    return true;
  };
  return fits("count", growth.nodes, usage.count, limits.count, limits.count_hard_limit) &&
         fits("bytes", growth.data_bytes, usage.bytes, limits.bytes, limits.byte_hard_limit);
}

Growth Quota::usage_after(Growth growth) const {
  ROOKERY_CHECK(usage_ != nullptr);
  const QuotaFigures usage = figures_.of(*usage_);
  return {usage.count + growth.nodes, usage.bytes + growth.data_bytes};
}

}  // namespace rookery::state
