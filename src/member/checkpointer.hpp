#pragma once

#include <optional>

#include "member/replica/replica.hpp"
#include "member/service.hpp"
#include "member/state/checkpoint.hpp"

namespace rookery::member {

/// Fills the service from the stored checkpoint, and returns the checkpoint's position in the log.
replica::Position load_checkpoint(Service& service, Host& host);

/// Decides when to take a checkpoint, and gathers it in slices. At most one checkpoint is under way.
class Checkpointer {
 public:
  Checkpointer(Service& service, Host& host, replica::Replica& replica)
      : service_(service),
        host_(host),
        replica_(replica),
        last_started_(service.now.steady),
        saved_roster_version_(service.machine.roster_version()) {}

  void note_entry(std::size_t bytes) {
    log_bytes_ += bytes;
    last_entry_ = service_.now.steady;
  }

  /// May be called only between two log entries, since a checkpoint is the state at one log index.
  void start_if_due();
  /// Gathers one slice, and hands the checkpoint to the host once it is whole.
  void gather();
  void on_saved();

  bool is_gathering() const { return writer_.has_value(); }
  /// Whether applying must pause. The changes that are kept for the next checkpoint would otherwise grow without bound.
  bool is_behind() const { return position_ && unsaved_bytes() >= most_unsaved_bytes() / 2 * 3; }
  /// Whether pipelined writes should wait in their sockets. This becomes true before `is_behind` does, so clients that
  /// send one write at a time are still served.
  bool is_falling_behind() const { return position_ && unsaved_bytes() >= most_unsaved_bytes(); }

 private:
  std::size_t unsaved_bytes() const;
  std::size_t most_unsaved_bytes() const;

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  std::size_t log_bytes_ = 0;
  Instant last_started_;
  Instant last_entry_;
  Zxid saved_roster_version_;
  /// A slow checkpoint is followed by another at once, which tests the disk again. Otherwise members with equally slow
  /// disks would each seem well between their checkpoints, and would step aside for each other in turn.
  bool was_slow_ = false;

  std::optional<replica::Position> position_;  ///< Set while a checkpoint is gathered or saved.
  Checkpoint checkpoint_;
  std::optional<state::CheckpointWriter> writer_;
  bool is_whole_ = false;  ///< The checkpoint is gathered, and not yet handed to the host.
};

}  // namespace rookery::member
