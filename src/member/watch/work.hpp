#pragma once

#include <algorithm>
#include <cstddef>

namespace rookery::watch {

/// The time that a job has taken, and where its present slice ends. The unit is the time to pass over one record of
/// the history or one node of the tree. It is counted rather than measured, so that a simulation replays exactly.
class Work {
 public:
  /// The work of loading or summing up a block. It is capped, so that a slice which starts by loading a huge value
  /// still gets past that value.
  static constexpr std::size_t for_bytes(std::size_t bytes) { return std::min<std::size_t>(bytes / 64, 8'192); }

  void begin_slice(std::size_t units) { slice_end_ = done_ + units; }
  void end_slice() { slice_end_ = done_; }
  void add(std::size_t units) { done_ += units; }

  std::size_t done() const { return done_; }
  bool is_slice_over() const { return done_ >= slice_end_; }

 private:
  std::size_t done_ = 0;
  std::size_t slice_end_ = 0;
};

}  // namespace rookery::watch
