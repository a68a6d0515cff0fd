#include "member/state/node_index.hpp"

#include <algorithm>

#include "base/check.hpp"

namespace rookery::state {
namespace {

/// Prefetches three cache lines, which is enough for a node with its name or for a small value.
void prefetch_start(const void* object) {
  constexpr std::size_t line_bytes = 64;
  for (std::size_t line = 0; line < 3; ++line) __builtin_prefetch(static_cast<const char*>(object) + line * line_bytes);
}

}  // namespace

void NodeIndex::prefetch(std::span<const std::string_view> paths) const {
  ROOKERY_CHECK(paths.size() <= most_prefetched);
  // There are three steps: the table's slot, the node, and the node's data and parent. Each step reads the memory that
  // the step before has fetched. So each step is done for all paths before the next begins, and the fetches overlap.
  std::array<Guess, most_prefetched> guesses{};
  for (std::size_t at = 0; at < paths.size(); ++at) {
    guesses[at] = {hash(paths[at])};
    shards_[shard_of(guesses[at].hash)].prefetch(guesses[at]);
  }
  std::array<const Node*, most_prefetched> nodes{};
  std::size_t count = 0;
  for (const Guess guess : std::span(guesses).first(paths.size())) {
    const Shard& shard = shards_[shard_of(guess.hash)];
    const auto found = shard.find(guess);
    if (found == shard.end()) continue;
    prefetch_start(*found);
    nodes[count++] = *found;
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
    // Fetch the hash of the node 32 places ahead, and the table's slot for the node 16 places ahead.
    __builtin_prefetch(&nodes[std::min(at + 2 * ahead, nodes.size() - 1)]->path_hash);
    const Guess next{nodes[std::min(at + ahead, nodes.size() - 1)]->path_hash};
    shards_[shard_of(next.hash)].prefetch(next);
    insert(*nodes[at]);
  }
}

}  // namespace rookery::state
