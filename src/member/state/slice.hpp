#pragma once

#include <cstddef>
#include <limits>

namespace rookery::state {

/// Counts the work of one slice of a transaction, so that a large transaction can pause and let the member do its other
/// work. A unit is about the time of one small write. Work is counted instead of timed, so that a simulation replays
/// exactly.
class Slice {
 public:
  explicit Slice(std::size_t units) : limit_(units) {}
  static Slice endless() { return Slice(std::numeric_limits<std::size_t>::max()); }

  /// A write walks up through all of its node's ancestors, so its work grows with the length of the path.
  void add_node(std::size_t path_bytes) { done_ += 1 + path_bytes / 64; }
  void add_acl_check(std::size_t identities) { done_ += identities / 8; }
  void add_copy(std::size_t bytes) { done_ += bytes / 2'048; }
  void add(std::size_t units) { done_ += units; }

  std::size_t done() const { return done_; }
  bool is_over() const { return done_ >= limit_; }

 private:
  std::size_t limit_;
  std::size_t done_ = 0;
};

}  // namespace rookery::state
