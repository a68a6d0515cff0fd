#pragma once

#include <string_view>

#include "base/buffer.hpp"
#include "member/state/slice.hpp"
#include "member/state/writes.hpp"

namespace rookery::state {

/// Applies all parts of a multi under one zxid, or none of them. Either way, the reply has a result for each part.
class Multi {
 public:
  /// `request` must be well formed. The reply starts at `reply_start` in its buffer.
  Multi(std::string_view request, std::size_t reply_start) : parts_(request), reply_start_(reply_start) {}

  /// Goes on until the slice is over. Returns true once the multi has been committed or rolled back.
  bool resume(const WriteContext& context, Buffer& reply, Slice& slice);

 private:
  enum class Stage : std::uint8_t { unstarted, running_parts, ending };

  void run_part(const WriteContext& context, wire::OpCode op, Buffer& reply, Slice& slice);

  wire::Reader parts_;
  std::size_t reply_start_;
  Stage stage_ = Stage::unstarted;
  std::size_t succeeded_ = 0;
  bool has_failed_ = false;
};

}  // namespace rookery::state
