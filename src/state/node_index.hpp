#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "state/node.hpp"

namespace rookery::state {

/// Finds a node by its whole path with one probe, though no node stores that path.
///
/// It is split into many tables, so that growing rehashes only a small part of the tree at a time.
class NodeIndex {
 public:
  static std::uint32_t hash(std::string_view path) {
    return static_cast<std::uint32_t>(absl::Hash<std::string_view>()(path));
  }

  Node* find(std::string_view path) const {
    const Key key{path, hash(path)};
    const Shard& shard = shards_[key.hash >> shard_shift];
    const auto found = shard.find(key);
    return found == shard.end() ? nullptr : *found;
  }

  void insert(Node& node) { shards_[node.path_hash >> shard_shift].insert(&node); }
  void erase(Node& node) { shards_[node.path_hash >> shard_shift].erase(&node); }

  /// In no order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Shard& shard : shards_) {
      for (Node* node : shard) visit(*node);
    }
  }

 private:
  static constexpr int shard_shift = 24;

  struct Key {
    std::string_view path;
    std::uint32_t hash;
  };
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(const Key& key) const { return absl::Hash<std::uint32_t>()(key.hash); }
    std::size_t operator()(const Node* node) const { return absl::Hash<std::uint32_t>()(node->path_hash); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Node* left, const Node* right) const { return left == right; }
    bool operator()(const Node* node, const Key& key) const {
      return node->path_hash == key.hash && node->is_at(key.path);
    }
  };
  using Shard = absl::flat_hash_set<Node*, Hash, Equal>;

  std::array<Shard, std::size_t{1} << (32 - shard_shift)> shards_;
};

}  // namespace rookery::state
