#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/durable.hpp"
#include "member/replica/membership.hpp"
#include "member/replica/peer_network.hpp"
#include "member/replica/safeguards.hpp"

namespace rookery::replica {

/// The storage of the Raft log, the term and the vote.
class LogDisk {
 public:
  /// Queues the write and returns at once. Writes become durable in the order in which they were queued, and
  /// `Driver::on_log_written` is then told how many have.
  virtual void write_log(LogWrite write) = 0;
  /// Waits for the disk, so a running member calls this only from a background job. The entry must be durable, and no
  /// queued write may drop or replace it.
  virtual LogEntry read_entry(LogIndex index) = 0;

 protected:
  ~LogDisk() = default;
};

/// What a background job may wait for. Each of these has a thread of its own, so a volume that hangs holds up only the
/// jobs that use it.
enum class Resource : std::uint8_t { log_volume, data_volume, processor };

/// Does the work that would hold up the core thread.
class BackgroundJobs {
 public:
  /// Runs `job` on the thread of `resource`, after the jobs that were given to that thread before. Then the core thread
  /// runs `done`, unless that is null or the member has been destroyed meanwhile. `job` must not touch the member.
  /// `job` is destroyed on the background thread, so it may own memory that is slow to free. If it throws, the server
  /// stops.
  virtual void run_in_background(Resource resource, std::function<void()> job, std::function<void()> done) = 0;

  /// For an object whose destructor frees much memory, or may wait for a disk.
  template <class Object>
  void destroy_in_background(Resource resource, Object object) {
    run_in_background(resource, [held = std::make_shared<Object>(std::move(object))] {}, nullptr);
  }

 protected:
  ~BackgroundJobs() = default;
};

/// The disk, the network and the randomness that replication uses. The server and the simulation each supply their own.
class Environment : public LogDisk, public BackgroundJobs {
 public:
  virtual DiskId disk_id() = 0;
  /// The bytes are unpredictable enough for session passwords.
  virtual std::string random_bytes(std::size_t count) = 0;
  virtual PeerNetwork& network() = 0;
  /// These two may wait for the disk, and so may the objects that they return, even when they are destroyed. So they
  /// are for background jobs on the data volume.
  virtual std::unique_ptr<SnapshotReader> read_snapshot() = 0;
  virtual std::unique_ptr<SnapshotWriter> write_snapshot() = 0;
  /// The free space on the log's volume when the last checkpoint was saved.
  virtual std::uint64_t free_log_bytes() = 0;
  /// Only tests override this.
  virtual Safeguards safeguards() { return {}; }

  /// Never returns 0, because 0 stands for "none" wherever these ids are used.
  std::uint64_t random_id() {
    std::uint64_t id = 0;
    random_bytes(sizeof id).copy(reinterpret_cast<char*>(&id), sizeof id);
    return id | 1;
  }

 protected:
  ~Environment() = default;
};

}  // namespace rookery::replica
