#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace rookery::watch {

/// A set of the four kinds of watch, which can all be on one path at once.
using Kinds = std::uint8_t;

namespace kind {
inline constexpr Kinds data = 1;  ///< Once. Set by exists too.
inline constexpr Kinds children = 2;
inline constexpr Kinds persistent = 4;
inline constexpr Kinds recursive = 8;
inline constexpr Kinds once = data | children;
inline constexpr Kinds any = 15;
}  // namespace kind

/// All that one watcher has on one path.
struct Watch {
  std::uint32_t seat : 24 = 0;  ///< The watcher's number in the Table.
  Kinds kinds : 4 = 0;
  bool pays_for_text : 1 = false;  ///< The path counts against its allowance.
};

/// The watches on one path, in no order. Most paths have one, which takes no allocation.
class Audience {
 public:
  std::size_t size() const { return crowd_ ? crowd_->size() : std::size_t{has_one_}; }
  std::span<Watch> watches() { return {crowd_ ? crowd_->data() : &one_, size()}; }
  std::span<const Watch> watches() const { return {crowd_ ? crowd_->data() : &one_, size()}; }

  void push_back(Watch watch) {
    if (crowd_) {
      crowd_->push_back(watch);
    } else if (has_one_) {
      crowd_ = std::make_unique<std::vector<Watch>>(std::initializer_list<Watch>{one_, watch});
    } else {
      one_ = watch;
      has_one_ = true;
    }
  }

  void pop_back() {
    if (!crowd_) {
      has_one_ = false;
    } else if (crowd_->size() == 2) {
      one_ = crowd_->front();
      crowd_.reset();
    } else {
      crowd_->pop_back();
      if (crowd_->size() < crowd_->capacity() / 8) crowd_->shrink_to_fit();
    }
  }

  /// Has at least the kinds of all the watches.
  Kinds maybe() const { return maybe_; }
  void set_maybe(Kinds kinds) { maybe_ = kinds; }

 private:
  std::unique_ptr<std::vector<Watch>> crowd_;  ///< All of them, if there are several.
  Watch one_;
  bool has_one_ = false;
  Kinds maybe_ = 0;
};

static_assert(sizeof(Audience) == 16);

}  // namespace rookery::watch
