#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/durable.hpp"
#include "base/time.hpp"
#include "replica/position.hpp"

struct raft;
struct raft_event;

namespace rookery::replica {

/// Runs libraft, which only decides, and keeps the log that it decides about.
class Driver {
 public:
  /// Queues a write. Writes become durable in order, and `log_written` tells of that.
  using WriteLog = std::function<void(LogWrite)>;

  /// With an empty log, founds an ensemble of one. Throws Failure if the log does not fit the member or the checkpoint.
  Driver(MemberId self, StoredLog log, Position checkpoint, WriteLog write_log, Instant now);
  ~Driver();

  bool is_leader() const;
  Term term() const { return vote_.term; }

  /// Only on the leader.
  void submit(std::shared_ptr<const std::string> payload, Instant now);
  void log_written(std::size_t writes, Instant now);

  bool has_committed() const { return applied_.index < committed_; }
  /// Moves on by one committed entry, and returns it if it is one for the state machine.
  std::optional<LogEntry> take_committed(Instant now);
  const Position& applied() const { return applied_; }

  /// A checkpoint at `position` is durable, so the log before it can go.
  void compact(const Position& position, Instant now);

 private:
  LogIndex last_index() const { return first_ + entries_.size() - 1; }
  LogEntry& at(LogIndex index) { return entries_.at(index - first_); }
  void found();
  void check_log_fits();
  void start(Instant now);
  void step(raft_event& event, Instant now);
  void write(LogWrite write);

  MemberId self_;
  WriteLog write_log_;
  std::unique_ptr<raft> raft_;

  Vote vote_;
  LogIndex first_;
  std::deque<LogEntry> entries_;  ///< A command's payload goes once it has been applied.
  std::deque<LogIndex> writing_;  ///< For each queued write, the last index that it makes durable.
  LogIndex durable_ = 0;
  LogIndex committed_ = 0;
  Position applied_;
};

}  // namespace rookery::replica
