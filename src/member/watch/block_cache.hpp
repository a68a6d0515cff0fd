#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "base/durable.hpp"
#include "base/time.hpp"
#include "member/watch/block.hpp"

namespace rookery::watch {

/// What the history needs from its member's host.
struct HistoryHost {
  using Job = std::function<void()>;

  /// Only the jobs that are given to `on_data_volume` call this.
  std::function<Buffer(BlockNumber)> read_block;
  /// Runs `job` on the thread of the data volume, and then `done` on the core thread.
  std::function<void(Job job, Job done)> on_data_volume;
  /// Runs and destroys `job` on a thread that never waits for a disk.
  std::function<void(Job job)> on_processor;
  std::function<Instant()> now;
};

/// Holds up to 8 MiB of the history's saved blocks, and reads other blocks from the disk in the background.
///
/// A reader that misses a block comes back for it when a background job has completed, which may be many turns later.
/// So a block that was read for a reader is *reserved*: it cannot be evicted until it has been fetched once, or a
/// second has passed. Further reads wait, in order, while 8 MiB are being read or are reserved. Every read therefore
/// lets some reader advance, however many of them compete.
class BlockCache {
 public:
  explicit BlockCache(HistoryHost host) : host_(std::move(host)) {}
  BlockCache(const BlockCache&) = delete;
  BlockCache& operator=(const BlockCache&) = delete;

  struct Fetched {
    std::shared_ptr<Block> block;  ///< If this is null, the block will be read, and the completion of a job follows.
    bool is_first_use = false;     ///< Nobody else has fetched the block since it was read from the disk.
  };
  Fetched fetch(BlockNumber number, std::size_t size);
  /// Starts to read a block that will probably be fetched soon, unless the disk has enough to do.
  void read_ahead(BlockNumber number, std::size_t size);

  /// Adds a block that a checkpoint has just saved.
  void insert(BlockNumber number, std::size_t size, std::shared_ptr<Block> block);
  /// Forgets a block that has been trimmed from the history.
  void erase(BlockNumber number);
  /// Takes a block that is no longer needed, so that the core thread does not have to free its memory.
  void discard(std::shared_ptr<Block> block);
  /// Ends old reservations, evicts blocks, and frees them. Must be called in every turn.
  void tidy();

  /// Whether the completion of a job is sure to follow.
  bool is_reading() const { return !reading_.empty(); }
  /// Changes whenever a reader that has missed a block should try again.
  std::uint64_t completions() const { return completions_; }
  /// The lowest of `number` and the numbers of the blocks that are being read. Those must stay on the disk.
  BlockNumber lowest_needed(BlockNumber number) const;

 private:
  enum class State : std::uint8_t { queued, reading, reserved, cached };
  struct Entry {
    std::size_t size = 0;
    State state = State::queued;
    bool is_awaited = false;  ///< A reader has missed the block, so the block is reserved once it has been read.
    bool is_unused = true;
    std::shared_ptr<Block> block;
  };

  void start_queued_reads();
  void start_read(BlockNumber number, Entry& entry);
  void on_read(BlockNumber number, std::shared_ptr<Block> block);
  void end_reservation(BlockNumber number, Entry& entry);
  void make_evictable(BlockNumber number, Entry& entry);

  HistoryHost host_;
  absl::btree_map<BlockNumber, Entry> entries_;

  // The blocks in each state. All but `reserved_` may also name blocks that have been erased since.
  std::deque<BlockNumber> queued_;
  absl::btree_map<BlockNumber, std::size_t> reading_;     ///< With the size of each block.
  std::deque<std::pair<BlockNumber, Instant>> reserved_;  ///< With the time at which each reservation ends.
  std::deque<BlockNumber> cached_;

  std::size_t reading_bytes_ = 0;
  std::size_t reserved_bytes_ = 0;
  std::size_t cached_bytes_ = 0;
  std::uint64_t completions_ = 0;
  bool has_erased_queued_ = false;

  std::vector<std::shared_ptr<Block>> discarded_;
  std::size_t discarded_bytes_ = 0;
};

}  // namespace rookery::watch
