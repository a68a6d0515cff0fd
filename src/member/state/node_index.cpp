#include "member/state/node_index.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace rookery::state {
namespace {

/// Enough for a node with its name, and for a small value.
void prefetch_start(const void* object) {
  constexpr std::size_t line_bytes = 64;
  for (std::size_t line = 0; line < 3; ++line) __builtin_prefetch(static_cast<const char*>(object) + line * line_bytes);
}

}  // namespace

void NodeIndex::prefetch(std::span<const std::string_view> paths) const {
  ROOKERY_CHECK(paths.size() <= most_prefetched);
  // Each step needs what the one before has fetched, so all paths take it before any takes the next.
  std::array<Guess, most_prefetched> guesses{};
  for (std::size_t at = 0; at < paths.size(); ++at) {
    guesses[at] = {hash(paths[at])};
    shards_[shard_of(guesses[at].hash)].prefetch(guesses[at]);
  }
  std::array<const Node*, most_prefetched> nodes{};
  std::size_t count = 0;
  for (const Guess guess : std::span(guesses).first(paths.size())) {
    const Shard& shard = shards_[shard_of(guess.hash)];
    if (const auto found = shard.find(guess); found != shard.end()) prefetch_start(nodes[count++] = *found);
  }
  for (const Node* node : std::span(nodes).first(count)) {
    if (const void* data = node->data.address()) prefetch_start(data);
    if (node->parent != nullptr) prefetch_start(node->parent);
  }
}

void NodeIndex::insert_all(const std::deque<Node*>& nodes) {
  constexpr std::size_t ahead = 16;
  for (Shard& shard : shards_) shard.reserve(shard.size() + nodes.size() / shard_count);
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    __builtin_prefetch(&nodes[std::min(at + 2 * ahead, nodes.size() - 1)]->path_hash);
    const Guess next{nodes[std::min(at + ahead, nodes.size() - 1)]->path_hash};
    shards_[shard_of(next.hash)].prefetch(next);
    insert(*nodes[at]);
  }
}

}  // namespace rookery::state
