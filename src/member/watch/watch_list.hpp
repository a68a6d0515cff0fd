#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace rookery::watch {

/// A bit set of the four kinds of watch. A watcher can have all four on one path.
using Kinds = std::uint8_t;

namespace kind {
inline constexpr Kinds data = 1;  ///< Set by getData and by exists.
inline constexpr Kinds children = 2;
inline constexpr Kinds persistent = 4;
inline constexpr Kinds recursive = 8;
inline constexpr Kinds once = data | children;
inline constexpr Kinds lasting = persistent | recursive;
inline constexpr Kinds any = 15;
}  // namespace kind

/// The watches that one watcher has on one path.
struct Watch {
  std::uint32_t slot : 24 = 0;  ///< The watcher's slot in the Table.
  Kinds kinds : 4 = 0;
  bool is_charged_for_path : 1 = false;  ///< Whether the path's length counts against the watcher's memory limit.
};

/// The watches on one path, in any order. Most paths have a single watcher, and the list then allocates no memory.
class WatchList {
 public:
  std::size_t size() const { return many_ ? many_->size() : std::size_t{has_one_}; }
  std::span<Watch> watches() { return {many_ ? many_->data() : &one_, size()}; }
  std::span<const Watch> watches() const { return {many_ ? many_->data() : &one_, size()}; }

  void push_back(Watch watch) {
    if (many_) {
      many_->push_back(watch);
    } else if (has_one_) {
      many_ = std::make_unique<std::vector<Watch>>(std::initializer_list<Watch>{one_, watch});
    } else {
      one_ = watch;
      has_one_ = true;
    }
  }

  void pop_back() {
    if (!many_) {
      has_one_ = false;
    } else if (many_->size() == 2) {
      one_ = many_->front();
      many_.reset();
    } else {
      many_->pop_back();
      if (many_->size() < many_->capacity() / 8) many_->shrink_to_fit();
    }
  }

  /// A superset of the kinds of all the watches. An event that matches none of these kinds skips the list.
  Kinds possible_kinds() const { return possible_kinds_; }
  void set_possible_kinds(Kinds kinds) { possible_kinds_ = kinds; }

 private:
  std::unique_ptr<std::vector<Watch>> many_;  ///< Holds all the watches if there are two or more.
  Watch one_;
  bool has_one_ = false;
  Kinds possible_kinds_ = 0;
};

static_assert(sizeof(WatchList) == 16);

}  // namespace rookery::watch
