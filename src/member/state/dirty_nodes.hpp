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
/// `freeze` hands them to a checkpoint, which saves them a slice at a time while writes go on. A node that is about
/// to change before its turn is saved on the spot, so the checkpoint is exactly the tree as it was frozen.
class DirtyNodes {
 public:
  using Save = std::function<void(const Node&)>;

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

  /// A rough size of the next checkpoint.
  std::size_t bytes() const { return bytes_; }

  /// Nodes up to this id were loaded from the checkpoint.
  void mark_saved(std::uint64_t last_id) { last_saved_id_ = last_id; }

  /// Returns the ids of the saved nodes that are gone.
  std::vector<std::uint64_t> freeze(std::uint64_t last_id, Save save) {
    ROOKERY_CHECK(frozen_.empty());
    frozen_.swap(changed_);
    generation_ ^= generation_bit;
    bytes_ = 0;
    last_saved_id_ = last_id;
    save_ = std::move(save);
    return std::exchange(erased_, {});
  }

  /// Saves one more frozen node. False if none was left.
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
  // A node's slot is 0 if it is clean, and else its position + 1 in the list that the top bit names.
  static constexpr std::uint32_t generation_bit = 1U << 31;
  static std::size_t position(const Node& node) { return (node.dirty_slot & ~generation_bit) - 1; }

  void save(Node*& entry) {
    if (entry == nullptr) return;
    save_(*entry);
    std::exchange(entry, nullptr)->dirty_slot = 0;
  }

  std::vector<Node*> changed_;
  std::vector<Node*> frozen_;
  std::vector<std::uint64_t> erased_;
  Save save_;
  std::size_t next_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t last_saved_id_ = 0;
  std::uint32_t generation_ = 0;
};

}  // namespace rookery::state
