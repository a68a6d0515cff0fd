#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "member/state/acl.hpp"

namespace rookery::watch {

/// Counts the work of a long job, so that the job can run in short slices with other requests served in between.
///
/// One unit of work is about the time that it takes to visit one record of the history or one node of the tree. Work is
/// counted instead of timed so that a simulation replays exactly.
class WorkMeter {
 public:
  /// The work of one slice, which takes up to about half a millisecond.
  static constexpr std::size_t slice = 16'384;

  /// The work of copying or hashing this many bytes. The result is capped so that a slice which starts by loading a
  /// huge value still has time to get past that value.
  static constexpr std::size_t for_bytes(std::size_t bytes) { return std::min(bytes / 64, slice / 2); }
  /// The work of looking up a path in a hash table.
  static constexpr std::size_t for_path(std::string_view path) { return 8 + for_bytes(path.size()); }
  /// The work of checking an ACL that does not let everyone read.
  static std::size_t for_private_acl(const state::Caller& reader) { return 16 + reader.identities.size() / 4; }

  void begin_slice(std::size_t units = slice) {
    slice_end_ = done_ + units;
    awaits_disk_ = false;
  }
  void end_slice() { slice_end_ = done_; }
  /// Ends the slice because the job needs a block that is not in memory. The completion of a background job follows.
  void await_disk() {
    end_slice();
    awaits_disk_ = true;
  }
  void add(std::size_t units) { done_ += units; }

  /// Checks the ACL, and counts the work of that.
  bool lets_read(const state::SharedAcl& acl, const state::Caller& reader) {
    if (acl.is_public()) return true;
    add(for_private_acl(reader));
    return acl.permits(reader, permission::read);
  }

  std::size_t done() const { return done_; }
  bool is_slice_over() const { return done_ >= slice_end_; }
  bool awaits_disk() const { return awaits_disk_; }

 private:
  std::size_t done_ = 0;
  std::size_t slice_end_ = 0;
  bool awaits_disk_ = false;
};

}  // namespace rookery::watch
