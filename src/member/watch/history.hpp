#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/durable.hpp"
#include "base/time.hpp"
#include "member/watch/block.hpp"
#include "member/watch/block_cache.hpp"
#include "member/watch/path_filter.hpp"
#include "member/watch/removal_index.hpp"

namespace rookery::watch {

/// A position between two records of the history, as a byte offset. A cursor is valid only in the process that made it.
enum class Cursor : std::uint64_t {};

/// The recent changes to the tree, in the order of their zxids. All streams and catch-ups read this one copy.
///
/// Changes are appended to blocks. A new block stays in memory until a checkpoint has saved it. After a restart,
/// replaying the log rebuilds the blocks that were not saved. Saved blocks are read back in the background, through a
/// BlockCache. Each block has a Bloom filter of its paths, and the removals of all blocks are indexed by path. The
/// filters and the index are saved with the blocks, so a restart does not have to rebuild them.
class History {
 public:
  struct Retention {
    Millis age;
    std::uint64_t bytes;
  };

  History(Retention retention, HistoryHost host);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  /// Loads one of the history's records from the checkpoint. The records must come in the order of their ids.
  void load(std::uint64_t id, std::string_view value);

  void append(const state::Change& change, state::Stamp stamp);
  /// The same for a large value, which is not copied yet. `copy_piece` must then be called until it returns true,
  /// before another change is appended, a stream reads the history, or a checkpoint starts.
  void begin_large_append(const state::Change& change, state::Stamp stamp);
  bool copy_piece();
  /// Drops the oldest blocks until the history is within its retention, by both age and size. If thousands of blocks
  /// must go at once, that takes several calls. Must be called in every turn.
  void trim(std::int64_t unix_ms);
  /// For as long as the result exists, the history keeps blocks of any age, and up to 16 MiB beyond its retention.
  [[nodiscard]] std::shared_ptr<const void> extend_retention() const { return extension_; }
  /// Drops all blocks. The history then begins with the first change after `floor`.
  void start_anew(Zxid floor);

  /// The history holds every change with a zxid above the floor.
  Zxid floor() const { return floor_; }
  /// The zxid of the newest change, or the floor if the history is empty.
  Zxid last_zxid() const { return blocks_.empty() ? floor_ : blocks_.back().last_zxid; }
  /// The position after the newest change.
  Cursor head() const { return head_; }
  /// Whether the changes after `cursor` are all still kept.
  bool holds(Cursor cursor) const { return cursor >= (blocks_.empty() ? head_ : blocks_.front().start); }
  /// Returns the start of the block that has the first change above `zxid`. `zxid` must not be below the floor.
  Cursor block_after(Zxid zxid) const;

  /// Returns false only if the filters show that no change in `range` has this key.
  bool may_contain(PathFilter::Key key, const ZxidRange& range, WorkMeter& work) const;
  /// Whether a Scan from `after` to the head would take less than `most_work`. The estimate costs no more than that.
  bool can_scan_within(std::size_t most_work, Zxid after, std::span<const PathFilter::Key> filter_keys) const;

  /// Release 0.2.0 wrote blocks without indexing their removals. This indexes such blocks, newest first, until the
  /// index covers every change above `zxid`. Each block is indexed only once. Returns false if the slice ends first,
  /// which it does when a block is not in memory.
  bool index_back_to(Zxid zxid, WorkMeter& work);
  bool is_indexed_back_to(Zxid zxid) const;
  const RemovalIndex& removals() const { return removals_; }
  /// The zxid of the last setACL on a node that not everyone could read. Only indexed blocks are taken into account.
  Zxid last_private_acl_replaced() const { return last_private_acl_replaced_; }

  /// Whether a block is being read from the disk, so that the completion of a background job is sure to follow.
  bool is_reading() const { return cache_.is_reading(); }
  /// Changes whenever the readers that wait for a block should try again.
  std::uint64_t completed_reads() const { return cache_.completions(); }

  std::uint64_t bytes() const { return bytes_; }
  std::size_t unsaved_bytes() const { return unsaved_bytes_; }
  /// Whether blocks have been dropped that the last checkpoint still holds.
  bool has_trimmed() const { return !dropped_.empty(); }

  /// Adds everything that has changed since the last checkpoint. Call `saved` once `checkpoint` is durable.
  void write_to(Checkpoint& checkpoint);
  void saved();

 private:
  friend class Scan;

  /// What stays in memory about each block.
  struct BlockInfo {
    BlockNumber number = 0;
    Cursor start{};
    Cursor end{};
    Zxid last_zxid{};
    std::int64_t last_unix_ms = 0;
    std::size_t size = 0;
    std::shared_ptr<Block> block;  ///< Null once the block is saved. It is then in the cache or only on disk.
    /// Empty for a page of the removal index, for the open block, and for a block of release 0.2.0 that has not been
    /// read yet.
    std::optional<PathFilter> filter;

    bool is_page() const { return start == end; }
  };
  using BlockInfos = std::deque<BlockInfo>;

  /// The open block is the one to which changes are being appended.
  bool is_open(const BlockInfo& info) const { return open_filter_ && &info == &blocks_.back(); }
  /// Whether the block may hold a change with one of `keys`. If `keys` is empty, every block that has records matches.
  bool may_match(const BlockInfo& info, std::span<const PathFilter::Key> keys) const;
  void build_filter(BlockInfo& info, const Block& block);
  BlockNumber store_page(std::shared_ptr<Block> page);
  void write_record(const BlockInfo& info, RecordSet& records) const;
  void seal();
  void drop_oldest();
  BlockInfos::const_iterator first_block_after(Zxid zxid) const;
  BlockInfo* find(BlockNumber number);
  /// If the block is not in memory, this has it read, ends the slice and returns null.
  BlockCache::Fetched fetch(const BlockInfo& info, WorkMeter& work);
  void read_ahead(const BlockInfo& info);
  void add_record(const state::Change& change, state::Stamp stamp, bool leaves_gap);
  void count_new_acl(const state::SharedAcl& acl);

  Retention retention_;
  std::size_t block_bytes_;
  BlockCache cache_;
  std::shared_ptr<const bool> extension_ = std::make_shared<bool>();  ///< Each further owner extends the retention.

  BlockInfos blocks_;
  std::optional<PathFilter::Builder> open_filter_;  ///< Set exactly while there is an open block.
  Cursor head_{};
  Zxid floor_{};
  BlockNumber next_number_ = 1;
  BlockNumber next_number_at_trim_ = 1;
  std::uint64_t bytes_ = 0;
  std::uint64_t last_acl_id_ = 0;  ///< An ACL with a higher id is new to the history.
  std::size_t new_acl_bytes_ = 0;  ///< The size of the open block's ACLs that were new to the history.

  /// The part of a large value that has yet to be copied into its block.
  struct Gap {
    std::shared_ptr<Block> block;
    std::size_t offset = 0;
    std::string_view data;
  } gap_;

  RemovalIndex removals_;
  Zxid last_private_acl_replaced_{};
  BlockNumber first_indexed_ = 1;  ///< The removals of this block and all later ones are in the index.

  BlockNumber first_unwritten_ = 1;  ///< The first block that has not been added to a checkpoint.
  BlockNumber first_unsaved_ = 1;    ///< The first block that is not in a durable checkpoint.
  std::size_t unsaved_bytes_ = 0;
  std::vector<BlockNumber> dropped_;         ///< Blocks whose records the next checkpoint must erase.
  std::vector<BlockNumber> newly_filtered_;  ///< Blocks of release 0.2.0 whose new filters are not saved yet.
};

/// Reads the history forwards from a cursor. The paths and bytes in the records that it returns stay valid until the
/// scan is destroyed or a change is appended to the history.
class Scan {
 public:
  /// Unless `filter_keys` is empty, the scan skips blocks whose filters contain none of those keys.
  Scan(History& history, Cursor from, std::span<const PathFilter::Key> filter_keys);

  /// Returns the record at the cursor. `advance` moves past the record that was returned.
  ///
  /// Returns null at the head, and also if the next block is not in memory. In the second case the cursor is not at the
  /// head, the block will be read, and the completion of a background job follows. A new scan can then go on.
  const Record* peek() {
    if (record_size_ == 0 && !read()) return nullptr;
    return &record_;
  }
  void advance() {
    offset_ += std::exchange(record_size_, 0);
    work_.add(1 + WorkMeter::for_bytes(record_.path.size()));
  }

  Cursor cursor() const { return Cursor{static_cast<std::uint64_t>(block_start_) + offset_}; }
  /// The work that the scan has done, in the units of WorkMeter.
  std::size_t work() const { return work_.done(); }
  /// Counts work that the caller has done on a record.
  void add_work(std::size_t units) { work_.add(units); }
  /// Whether `peek` has returned null because the next block is not in memory.
  bool awaits_disk() const { return work_.awaits_disk(); }
  /// Every change with a zxid up to this one lies before the cursor. Call it after `peek`, and not at the head.
  Zxid passed() const { return Zxid{to_int(awaits_disk() ? zxid_before_missing_ : record_.zxid) - 1}; }

 private:
  bool read() {
    if ((block_ == nullptr || offset_ == block_->record_bytes()) && !enter_block()) return false;
    record_size_ = block_->read(offset_, record_);
    return true;
  }
  bool enter_block();
  void read_ahead(const History::BlockInfos::iterator& current);

  History& history_;
  std::span<const PathFilter::Key> filter_keys_;
  std::vector<std::shared_ptr<Block>> pinned_;  ///< Keeps each visited block alive if the cache evicts it.
  const Block* block_ = nullptr;
  Cursor block_start_;
  std::size_t offset_ = 0;
  Record record_;
  std::size_t record_size_ = 0;  ///< 0 until the record at the cursor has been read.
  /// The last zxid before the block that is not in memory. That transaction may go on in the block.
  Zxid zxid_before_missing_{};
  WorkMeter work_;
};

}  // namespace rookery::watch
