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
#include "member/watch/removals.hpp"
#include "member/watch/summary.hpp"

namespace rookery::watch {

/// A place between two records, in bytes. It means something only on this member, until it stops.
enum class Cursor : std::uint64_t {};

/// Every recent change, in order, once for all readers.
///
/// Blocks go to disk with the next checkpoint, and replaying the log after it makes the later ones again. Until then,
/// and for a while after they were last loaded, they are in memory. Each block has a summary, and the removals of all
/// blocks are indexed by path. Both are saved with the blocks, so they are there after a start.
class History {
 public:
  struct Retention {
    Millis age;
    std::uint64_t bytes;
  };
  using ReadBlock = std::function<Buffer(BlockNumber)>;

  History(Retention retention, ReadBlock read_block);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  /// Takes the checkpoint's records, by rising id.
  void load(std::uint64_t id, std::string_view value);

  void append(const state::Change& change, state::Stamp stamp);
  /// Forgets what is too old or too much.
  void trim(std::int64_t unix_ms);
  /// Forgets everything: the changes up to `floor` are not known here.
  void start_anew(Zxid floor);

  /// Every change with a higher zxid is kept.
  Zxid floor() const { return floor_; }
  /// Of the last change of a node.
  Zxid last_zxid() const { return spans_.empty() ? floor_ : spans_.back().last_zxid; }
  Cursor head() const { return head_; }
  bool holds(Cursor cursor) const { return cursor >= (spans_.empty() ? head_ : spans_.front().start); }
  /// Just before the first change above `zxid`, which must not be below the floor.
  Cursor after(Zxid zxid);
  /// The start of the block that holds that change, found without reading any.
  Cursor block_after(Zxid zxid) const;

  /// False only if the summaries show that no change in `range` has this key.
  bool may_hold(Summary::Key key, const ZxidRange& range, Work& work) const;
  /// Whether a Scan from `after` to the head would take less than `most_work`. Finding out takes no more than that.
  bool can_scan_within(std::size_t most_work, Zxid after, std::span<const Summary::Key> interests) const;

  /// Release 0.2.0 wrote blocks without an index. This reads them into the index, newest first and once for all
  /// readers, until it covers every change above `zxid`. False if the slice has ended first.
  bool index_back_to(Zxid zxid, Work& work);
  bool is_indexed_back_to(Zxid zxid) const;
  const Removals& removals() const { return removals_; }
  /// In the indexed part, no later setACL has replaced an ACL that kept anyone from reading.
  Zxid last_private_acl_replaced() const { return last_private_acl_replaced_; }

  std::uint64_t bytes() const { return bytes_; }
  std::size_t unsaved_bytes() const { return unsaved_bytes_; }
  bool has_trimmed() const { return !dropped_.empty(); }

  /// Adds what is new since the last checkpoint. `saved` must follow once that is durable.
  void write_to(Checkpoint& checkpoint);
  void saved();

 private:
  friend class Scan;

  struct Span {
    BlockNumber number = 0;
    Cursor start{};
    Cursor end{};
    Zxid last_zxid{};
    std::int64_t last_unix_ms = 0;
    std::size_t size = 0;
    std::shared_ptr<Block> block;  ///< Null while it is only on disk.
    /// None for a page, for the open block, and for a block from release 0.2.0 that nobody has read yet.
    std::optional<Summary> summary;

    bool is_page() const { return start == end; }
  };
  using Spans = std::deque<Span>;

  bool is_open(const Span& span) const { return open_summary_ && &span == &spans_.back(); }
  /// With no `keys`, every block but a page matches.
  bool may_match(const Span& span, std::span<const Summary::Key> keys) const;
  void summarize(Span& span, const Block& block);
  BlockNumber store_page(std::shared_ptr<Block> page);
  void write_record(const Span& span, RecordSet& records) const;
  void seal();
  void drop_oldest();
  Spans::const_iterator first_span_after(Zxid zxid) const;
  Span* find(BlockNumber number);
  std::shared_ptr<Block> fetch(Span& span, Work& work);
  void cache(const Span& span);

  Retention retention_;
  std::size_t block_bytes_;
  ReadBlock read_block_;

  Spans spans_;
  std::optional<Summary::Builder> open_summary_;  ///< While the last block is still being filled.
  Cursor head_{};
  Zxid floor_{};
  BlockNumber next_number_ = 1;
  std::uint64_t bytes_ = 0;

  Removals removals_;
  Zxid last_private_acl_replaced_{};
  BlockNumber first_indexed_ = 1;

  BlockNumber first_unwritten_ = 1;  ///< No checkpoint has this block or a later one.
  BlockNumber first_unsaved_ = 1;    ///< No durable one has.
  std::size_t unsaved_bytes_ = 0;
  std::vector<BlockNumber> dropped_;
  std::vector<BlockNumber> newly_summarized_;  ///< Their records in the checkpoint have no summary yet.

  std::deque<std::pair<BlockNumber, std::size_t>> cached_;  ///< Saved blocks in memory, oldest first, with sizes.
  std::size_t cached_bytes_ = 0;
};

/// Reads on from a cursor. Its records stay valid while it lives and nothing is appended.
class Scan {
 public:
  /// If there are `interests`, blocks that hold none of them are passed over.
  Scan(History& history, Cursor from, std::span<const Summary::Key> interests);

  /// The record at the cursor, or null at the head.
  const Record* peek() {
    if (record_size_ == 0 && !read()) return nullptr;
    return &record_;
  }
  void advance() {
    offset_ += std::exchange(record_size_, 0);
    work_.add(1);
  }

  Cursor cursor() const { return Cursor{static_cast<std::uint64_t>(block_start_) + offset_}; }
  /// How many records' worth of time it has taken.
  std::size_t work() const { return work_.done(); }

 private:
  bool read() {
    if ((block_ == nullptr || offset_ == block_->record_bytes()) && !enter_block()) return false;
    record_size_ = block_->read(offset_, record_);
    return true;
  }
  bool enter_block();
  bool may_interest(History::Span& span);

  History& history_;
  std::span<const Summary::Key> interests_;
  std::vector<std::shared_ptr<Block>> pinned_;
  const Block* block_ = nullptr;
  Cursor block_start_;
  std::size_t offset_ = 0;
  Record record_;
  std::size_t record_size_ = 0;  ///< 0 until the record at the cursor has been read.
  Work work_;
};

}  // namespace rookery::watch
