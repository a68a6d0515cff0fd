#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "simulation/timeline.hpp"
#include "support/memory_host.hpp"

namespace rookery::test {

class Ensemble;
class Transport;

/// A simulated machine. It runs one member, and has a clock of its own and a disk whose writes take time.
class Node final : private FakeClock, public MemoryHost {
 public:
  Node(Ensemble& ensemble, member::Settings given);

  using MemoryHost::now;

  MemberId id() const { return settings.member; }
  const replica::Replica& replica() { return member().replica(); }
  bool is_awake() const { return is_running() && !is_paused_; }
  bool is_serving() { return is_awake() && member().is_serving(); }
  bool dials(MemberId peer) const { return is_running() && find_line(peers_, peer) != nullptr; }
  /// The latest membership in the member's log, and the index of its entry. It is remembered while the member is down.
  std::pair<LogIndex, replica::Membership> membership();

  void boot();
  /// Kills the process. A random prefix of the unfinished log writes reaches the disk. The peers see their links close
  /// after `unnoticed`.
  void kill(Duration unnoticed = {});
  void replace_disk();
  /// Stops the process as SIGSTOP does. The machine's clock runs on.
  void pause();
  void resume();
  /// No write becomes durable for `time`. A time of 0 ends a stall.
  void stall_disk(Duration time);
  /// These stall only the log's volume, or only the checkpoints' volume.
  void stall_log(Duration time);
  void stall_checkpoints(Duration time);

  /// Runs `call`, which calls the member, and then lets the oracle see what the member has committed. If the process is
  /// paused, the call waits until it is resumed. If the process is down or is killed first, the call is dropped.
  void run(Timeline::Action call);

  // Each sync of the log, and each save of a checkpoint, takes between half of this time and all of it.
  Duration sync_time = std::chrono::milliseconds(1);
  Duration save_time = std::chrono::milliseconds(5);
  Duration load_time{};  ///< How long the member is silent while it loads a snapshot.
  Millis wall_clock_error{};
  double clock_rate = 1;
  bool lies_about_syncs = false;
  bool keeps_disk_id = false;  ///< Whether an empty disk gets the id of the disk that it replaces.

  /// The open connections of shipped clients. Each adds and removes itself.
  std::vector<std::shared_ptr<Transport>> transports;

  Now now() override;
  void request_turn() override;
  void write_log(LogWrite write) override;
  void save(Checkpoint checkpoint) override;
  void run_in_background(replica::Resource resource, std::function<void()> job, std::function<void()> done) override;
  replica::DiskId disk_id() override;
  void set_peers(const Roster& peers) override;
  Millis discovery_time() override { return Millis(200); }
  void send(MemberId to, replica::PeerMessage message) override;
  std::size_t backlog(MemberId to) override;
  bool has_lanes(MemberId to) override;

 private:
  void start_member();
  void stop_member();
  bool install_snapshot_if_ready();
  void schedule_turn(Instant time);
  void turn();
  void schedule_sync();
  /// Runs `finish` after about `time`, or after the stall if that is later. It is dropped if the member stops
  /// meanwhile.
  void on_disk(const Instant& stalled_until, Duration time, const Timeline::Action& finish);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Dice dice_;
  const replica::DiskId first_disk_id_ = MemoryHost::disk_id();
  Roster peers_;
  std::pair<LogIndex, replica::Membership> membership_;

  std::uint64_t incarnation_ = 0;  ///< Rises each time that the member stops.
  bool is_paused_ = false;
  std::deque<Timeline::Action> deferred_;  ///< The calls that wait for the pause to end.
  Instant clock_read_;
  Instant turn_due_ = Instant::max();
  std::size_t turns_without_rest_ = 0;  ///< Successive turns that asked for another at once, with no new input.

  bool is_syncing_ = false;
  std::size_t unsynced_ = 0;  ///< Log writes for which no sync has begun.
  Instant log_stalled_until_;
  Instant checkpoints_stalled_until_;
};

}  // namespace rookery::test
