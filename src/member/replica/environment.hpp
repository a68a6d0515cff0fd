#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/durable.hpp"
#include "member/replica/membership.hpp"
#include "member/replica/peer_network.hpp"
#include "member/replica/safeguards.hpp"

namespace rookery::replica {

class LogDisk {
 public:
  /// Returns at once. Writes become durable in order, and the member is told how many have.
  virtual void write_log(LogWrite write) = 0;
  /// Only for an entry that is durable.
  virtual LogEntry read_entry(LogIndex index) = 0;

 protected:
  ~LogDisk() = default;
};

/// What replication needs of the world.
class Environment : public LogDisk {
 public:
  virtual DiskId disk_id() = 0;
  /// Good enough for passwords.
  virtual std::string random_bytes(std::size_t count) = 0;
  virtual PeerNetwork& network() = 0;
  virtual std::unique_ptr<SnapshotReader> read_snapshot() = 0;
  virtual std::unique_ptr<SnapshotWriter> write_snapshot() = 0;
  /// The free space on the log's volume when the last checkpoint was saved.
  virtual std::uint64_t free_log_bytes() = 0;
  /// Only a simulation waives one.
  virtual Safeguards safeguards() { return {}; }

  /// Never 0.
  std::uint64_t random_id() {
    std::uint64_t id = 0;
    random_bytes(sizeof id).copy(reinterpret_cast<char*>(&id), sizeof id);
    return id | 1;
  }

 protected:
  ~Environment() = default;
};

}  // namespace rookery::replica
