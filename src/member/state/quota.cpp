#include "member/state/quota.hpp"

#include <algorithm>
#include <charconv>

#include "base/log.hpp"
#include "rookery/path.hpp"

namespace rookery::state {
namespace {

std::int64_t figure(const Node& node, std::string_view key) {
  return quota_figure(node.data.bytes().value_or(""), key);
}

}  // namespace

std::int64_t quota_figure(std::string_view text, std::string_view key) {
  std::int64_t value = -1;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view pair = rest.substr(0, rest.find_first_of(",;"));
    if (pair.starts_with(key) && pair.substr(key.size()).starts_with('=')) {
      std::from_chars(pair.begin() + key.size() + 1, pair.end(), value);
    }
    rest.remove_prefix(std::min(pair.size() + 1, rest.size()));
  }
  // Clients can write any number into these nodes. The clamp keeps the sums of such numbers from overflowing.
  constexpr std::int64_t largest = std::int64_t{1} << 62;
  return std::clamp(value, -largest, largest);
}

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
  const auto fits = [this](std::int64_t added, std::string_view key, std::string_view hard_key) {
    if (added == 0) return true;
    const std::int64_t used = figure(*usage_, key);
    if (const std::int64_t hard = figure(*limits_, hard_key); hard >= 0) return used + added <= hard;
    if (const std::int64_t soft = figure(*limits_, key); soft >= 0 && used <= soft && used + added > soft) {
      log::warning("{} has passed its soft quota of {}={}", quota_path_, key, soft);
    }
    return true;
  };
  return fits(growth.nodes, "count", "countHardLimit") && fits(growth.data_bytes, "bytes", "byteHardLimit");
}

Growth Quota::usage_after(Growth growth) const {
  ROOKERY_CHECK(usage_ != nullptr);
  return {figure(*usage_, "count") + growth.nodes, figure(*usage_, "bytes") + growth.data_bytes};
}

}  // namespace rookery::state
