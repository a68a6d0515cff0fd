#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "base/check.hpp"
#include "member/state/node.hpp"

namespace rookery::state {

/// The nodes that have changed since the last checkpoint.
///
/// `freeze` hands these nodes to a checkpoint, which saves a few at a time while writes go on. If a frozen node is
/// about to change before it has been saved, it is saved at once. So the checkpoint shows the tree exactly as it was at
/// the call of `freeze`.
class DirtyNodes {
 public:
  using Save = std::function<void(const Node&)>;

  /// Must be called before any change to a node, and for each new node.
  void before_change(Node& node) {
    if (node.dirty_slot != 0) {
      if ((node.dirty_slot & generation_bit) == generation_) return;
      save(frozen_[position(node)]);
    }
    changed_.push_back(&node);
    node.dirty_slot = generation_ | static_cast<std::uint32_t>(changed_.size());
    bytes_ += sizeof(Node) + node.name_size + node.data.size();
  }

  /// `before_change` must have been called for the node.
  void before_free(Node& node) {
    changed_[position(node)] = nullptr;
    if (node.id <= last_saved_id_) erased_.push_back(node.id);
  }

  /// An estimate of the size of the next checkpoint.
  std::size_t bytes() const { return bytes_; }

  /// Notes that the stored checkpoint has the nodes with ids up to `last_id`, so deleting one must erase its record.
  void mark_saved(std::uint64_t last_id) { last_saved_id_ = last_id; }

  /// Starts a checkpoint, whose nodes will be passed to `save`. Returns the ids of the nodes that the last checkpoint
  /// has and that have been deleted since.
  std::vector<std::uint64_t> freeze(std::uint64_t last_id, Save save) {
    ROOKERY_CHECK(frozen_.empty());
    frozen_.swap(changed_);
    generation_ ^= generation_bit;
    bytes_ = 0;
    last_saved_id_ = last_id;
    save_ = std::move(save);
    return std::exchange(erased_, {});
  }

  /// At most this many nodes are passed to `save`.
  std::size_t frozen_count() const { return frozen_.size(); }

  /// Saves the next frozen node, unless that has been saved already. Returns false if no frozen node was left.
  bool save_next() {
    if (next_ == frozen_.size()) {
      frozen_.clear();
      next_ = 0;
      return false;
    }
    save(frozen_[next_++]);
    return true;
  }

 private:
  // `Node::dirty_slot` is 0 for a node that has not changed. Otherwise its lower 31 bits hold the node's position in a
  // list, plus 1. That list is `changed_` if the top bit equals `generation_`, and `frozen_` if not. So `freeze` moves
  // all nodes from one list to the other by flipping `generation_`, without touching any node.
  static constexpr std::uint32_t generation_bit = 1U << 31;
  static std::size_t position(const Node& node) { return (node.dirty_slot & ~generation_bit) - 1; }

  void save(Node*& entry) {
    if (entry == nullptr) return;
    save_(*entry);
    entry->dirty_slot = 0;
    entry = nullptr;
  }

  std::vector<Node*> changed_;  ///< An entry is null once its node has been freed.
  std::vector<Node*> frozen_;   ///< An entry is null once its node has been saved or freed.
  std::vector<std::uint64_t> erased_;
  Save save_;
  std::size_t next_ = 0;  ///< The position in `frozen_` at which `save_next` goes on.
  std::size_t bytes_ = 0;
  std::uint64_t last_saved_id_ = 0;
  std::uint32_t generation_ = 0;
};

}  // namespace rookery::state
