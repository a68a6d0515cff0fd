#pragma once

#include "member/replica/environment.hpp"
#include "support/memory_disk.hpp"

namespace rookery::replica {

struct MemoryLogDisk final : LogDisk {
  test::MemoryDisk memory;

  void write_log(LogWrite write) override { memory.begin_log_write(std::move(write)); }
  LogEntry read_entry(LogIndex index) override { return memory.read_entry(index); }

  /// Writes and syncs in one step.
  void store(LogWrite write) {
    write_log(std::move(write));
    memory.finish_log_writes();
  }
};

inline LogEntry make_entry(Term term, EntryKind kind, std::string payload) {
  return {term, kind, std::make_shared<const std::string>(std::move(payload))};
}

/// Disks 1 to `voters` vote, and the next `observers` do not.
inline Membership make_membership(DiskId voters, DiskId observers = 0) {
  Membership membership{.ensemble = 7};
  for (DiskId disk = 1; disk <= voters + observers; ++disk) membership.members.push_back({disk, disk, disk <= voters});
  return membership;
}

}  // namespace rookery::replica
