#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>

#include "member/state/node.hpp"

namespace rookery::state {

/// Finds a node by its whole path with one hash lookup. No node stores its path, so a match is confirmed by comparing
/// the names of the node and its ancestors.
///
/// The index is split into 256 hash tables, so that growing rehashes only a small part of the tree at a time.
class NodeIndex {
 public:
  static constexpr std::size_t shard_count = 256;
  static constexpr std::size_t most_prefetched = 32;

  static std::size_t shard_of(std::uint32_t hash) { return hash % shard_count; }
  static std::uint32_t hash(std::string_view path) {
    return static_cast<std::uint32_t>(absl::Hash<std::string_view>()(path));
  }

  Node* find(std::string_view path) const {
    const Key key{path, hash(path)};
    const Shard& shard = shards_[shard_of(key.hash)];
    const auto found = shard.find(key);
    return found == shard.end() ? nullptr : *found;
  }

  /// Starts to bring the nodes at these paths, and their data, into the processor's cache. Takes at most
  /// `most_prefetched` paths.
  void prefetch(std::span<const std::string_view> paths) const;

  void insert(Node& node) { shards_[shard_of(node.path_hash)].insert(&node); }
  /// Prefetches ahead, which makes this several times as fast as calling `insert` for each node.
  void insert_all(const std::deque<Node*>& nodes);
  void erase(Node& node) { shards_[shard_of(node.path_hash)].erase(&node); }

  /// Visits every node, in no particular order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Shard& shard : shards_) {
      for (Node* node : shard) visit(*node);
    }
  }

 private:
  struct Key {
    std::string_view path;
    std::uint32_t hash;
  };
  /// A key for prefetching. It matches the first candidate that the table offers for this hash, without reading any
  /// node. That candidate is usually the right node.
  struct Guess {
    std::uint32_t hash;
  };
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const Key& key) const { return absl::Hash<std::uint32_t>()(key.hash); }
    std::size_t operator()(Guess guess) const { return absl::Hash<std::uint32_t>()(guess.hash); }
    std::size_t operator()(const Node* node) const { return absl::Hash<std::uint32_t>()(node->path_hash); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Node* left, const Node* right) const { return left == right; }
    bool operator()(const Node* /*node*/, Guess /*guess*/) const { return true; }
    bool operator()(const Node* node, const Key& key) const {
      return node->path_hash == key.hash && node->is_at(key.path);
    }
  };
  using Shard = absl::flat_hash_set<Node*, Hash, Equal>;

  std::array<Shard, shard_count> shards_;
};

}  // namespace rookery::state
