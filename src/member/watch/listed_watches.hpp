#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "wire/records.hpp"

namespace rookery::watch {

/// Goes through the watches of a setWatches request in order, and can be kept from one slice of work to the next.
class ListedWatches {
 public:
  /// The five lists of a request, in their order.
  enum class List : std::uint8_t { data, exists, children, persistent, recursive };

  /// The bytes of `request` must outlive this object.
  explicit ListedWatches(const wire::SetWatches2Request& request)
      : lists_{request.once.data, request.once.exists, request.once.children, request.persistent, request.recursive},
        next_(lists_.front().begin()) {
    skip_ended_lists();
  }

  bool at_end() const { return next_ == std::default_sentinel; }
  List list() const { return static_cast<List>(list_); }
  std::string_view path() const { return *next_; }
  void advance() {
    ++next_;
    skip_ended_lists();
  }

 private:
  void skip_ended_lists() {
    while (at_end() && list_ + 1 < lists_.size()) next_ = lists_[++list_].begin();
  }

  std::array<wire::PathList, 5> lists_;
  std::size_t list_ = 0;
  wire::PathList::Iterator next_;
};

}  // namespace rookery::watch
