#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/state/tree.hpp"

namespace rookery::watch {

/// Gives each watched path a small id. Ids are dense, and the id of a removed path is used again.
///
/// To save memory, a path whose node exists is stored as a pointer to that node. Any other path is stored as its last
/// component and a pointer to its prefix, which it shares with its siblings.
class PathIds {
 public:
  using Id = std::uint32_t;

  explicit PathIds(const state::Tree& tree);
  PathIds(const PathIds&) = delete;
  PathIds& operator=(const PathIds&) = delete;
  ~PathIds();

  bool empty() const { return entries_.empty(); }
  std::optional<Id> find(std::string_view path) const;
  /// `path` must not have an id yet. It need not be a valid path.
  Id add(std::string_view path);
  void remove(Id id);

  std::string text_of(Id id) const;
  bool has_node(Id id) const { return entries_[id].has_node; }
  /// If a node now exists at `path`, replaces the stored text with a pointer to that node.
  void attach(Id id, std::string_view path);
  /// Must be called for each node that leaves the tree, before it is freed.
  void detach(const state::Node& node);

 private:
  /// The last component of a path, or a prefix up to the last slash. The bytes follow this header in one allocation.
  struct Text {
    Text* prefix;  ///< Null if this text is itself a prefix.
    std::uint32_t size;
    std::uint32_t users;  ///< For a prefix, the number of paths that share it.

    static Text* make(Text* prefix, std::string_view bytes);
    std::string_view view() const { return {reinterpret_cast<const char*>(this + 1), size}; }
  };
  struct ByText {
    using is_transparent = void;
    static std::string_view view(const Text* text) { return text->view(); }
    static std::string_view view(std::string_view text) { return text; }
    bool operator()(const auto& left, const auto& right) const { return view(left) < view(right); }
  };
  struct Entry {
    union {
      const state::Node* node;
      Text* name;
    };
    std::uint32_t hash;
    bool has_node;
  };

  struct Key {
    std::string_view path;
    std::uint32_t hash;
  };
  struct Hash {
    using is_transparent = void;
    static std::size_t spread(std::uint32_t hash) { return absl::Hash<std::uint32_t>()(hash); }
    std::size_t operator()(Id id) const { return spread((*entries)[id].hash); }
    std::size_t operator()(const Key& key) const { return spread(key.hash); }
    std::size_t operator()(const state::Node* node) const { return spread(node->path_hash); }
    const std::deque<Entry>* entries;
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(Id left, Id right) const { return left == right; }
    bool operator()(Id id, const Key& key) const;
    bool operator()(Id id, const state::Node* node) const;
    const std::deque<Entry>* entries;
  };
  using Shard = absl::flat_hash_set<Id, Hash, Equal>;

  Text* keep_text(std::string_view path);
  void free_text(Text* name);

  const state::Tree& tree_;
  std::deque<Entry> entries_;
  std::vector<Id> unused_;
  std::vector<Shard> shards_;  ///< Sharded like state::NodeIndex, so that growth rehashes only a small part.
  absl::btree_set<Text*, ByText> prefixes_;
};

}  // namespace rookery::watch
