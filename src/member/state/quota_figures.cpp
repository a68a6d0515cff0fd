#include "member/state/quota_figures.hpp"

#include <algorithm>
#include <charconv>

namespace rookery::state {
namespace {

/// This is well above the length of any text that the server or ZooKeeper's tools write.
constexpr std::size_t longest_uncached_text = 256;

template <class Visit>
void for_each_pair(std::string_view text, Visit&& visit) {
  while (!text.empty()) {
    const std::string_view pair(text.begin(),
                                std::ranges::find_if(text, [](char at) { return at == ',' || at == ';'; }));
    visit(pair);
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
  }
}

/// Leaves `value` alone unless `pair` is `key`, an equals sign and a number.
void read_number(std::string_view pair, std::string_view key, std::int64_t& value) {
  if (pair.size() <= key.size() || pair[key.size()] != '=' || !pair.starts_with(key)) return;
  std::from_chars(pair.begin() + key.size() + 1, pair.end(), value);
  // Clients can write any number into these nodes. The clamp keeps the sums of such numbers from overflowing.
  constexpr std::int64_t largest = std::int64_t{1} << 62;
  value = std::clamp(value, -largest, largest);
}

}  // namespace

std::int64_t quota_figure(std::string_view text, std::string_view key) {
  std::int64_t value = -1;
  for_each_pair(text, [&](std::string_view pair) { read_number(pair, key, value); });
  return value;
}

QuotaFigures QuotaFigures::parse(std::string_view text) {
  QuotaFigures figures;
  for_each_pair(text, [&](std::string_view pair) {
    if (pair.empty()) return;
    read_number(pair, "count", figures.count);
    read_number(pair, "bytes", figures.bytes);
    read_number(pair, "countHardLimit", figures.count_hard_limit);
    read_number(pair, "byteHardLimit", figures.byte_hard_limit);
  });
  return figures;
}

QuotaFigures QuotaFiguresCache::of(const Node& node) {
  const std::string_view text = node.data.bytes().value_or("");
  if (text.size() <= longest_uncached_text) return QuotaFigures::parse(text);
  const auto [place, is_new] = by_node_id_.try_emplace(node.id);
  Entry& entry = place->second;
  if (is_new || entry.mzxid != node.mzxid || entry.version != node.version)
    entry = {node.mzxid, node.version, QuotaFigures::parse(text)};
  return entry.figures;
}

}  // namespace rookery::state
