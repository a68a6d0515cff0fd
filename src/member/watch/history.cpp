#include "member/watch/history.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/proto.hpp"
#include "member/watch/history.pb.h"

namespace rookery::watch {
namespace {

/// A block is sealed once its ACLs reach this size, because sealing copies them all in one step.
constexpr std::size_t most_acl_bytes = 4 * limits::mib;
constexpr std::size_t largest_block_bytes = 240 * limits::kib;
constexpr std::size_t block_slack_bytes = 16 * limits::kib;  // Room for a block's last record and its ACLs.
/// When a reader needs a block from the disk, this many further blocks are read ahead.
constexpr std::size_t blocks_ahead = 4;
/// One call of `trim` may drop as many blocks as were added since the last call, plus this many.
constexpr std::size_t most_trimmed_blocks = 1'024;
constexpr std::size_t extension_bytes = 16 * limits::mib;
/// One checkpoint saves at most this many of the filters that were built for blocks of release 0.2.0.
constexpr std::size_t most_saved_filters = 256;

/// For the index of removals. Writing out a memtable this large takes 1 to 2 ms. Smaller ones mean more runs to search.
constexpr std::size_t largest_memtable_bytes = 1 * limits::mib;
/// A block's filter is sized for records of this size. Few records are smaller.
constexpr std::size_t small_record_bytes = 120;

Cursor operator+(Cursor cursor, std::size_t bytes) { return Cursor{static_cast<std::uint64_t>(cursor) + bytes}; }
std::size_t operator-(Cursor end, Cursor start) {
  return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(start);
}

}  // namespace

History::History(Retention retention, HistoryHost host)
    : retention_(retention),
      // Trimming drops whole blocks, so a small history needs small ones.
      block_bytes_(std::min<std::size_t>(largest_block_bytes, retention.bytes / 16)),
      cache_(std::move(host)),
      removals_(std::min<std::size_t>(largest_memtable_bytes, retention.bytes / 16),
                {.store = [this](std::shared_ptr<Block> page) { return store_page(std::move(page)); },
                 .fetch = [this](BlockNumber number, WorkMeter& work) { return fetch(*find(number), work).block; },
                 .read_ahead = [this](BlockNumber number) { read_ahead(*find(number)); }}) {}

void History::load(std::uint64_t id, std::string_view value) {
  if (id == 0) {
    const auto record = parse_own<pb::HistoryRecord>(value);
    floor_ = Zxid{record.floor()};
    next_number_ = next_number_at_trim_ = first_unwritten_ = first_unsaved_ = record.next_block();
    first_indexed_ = record.first_indexed_block() == 0 ? next_number_ : record.first_indexed_block();
    last_private_acl_replaced_ = Zxid{record.last_private_acl_replaced()};
    removals_.load_memtable(record.recent_removals());
    return;
  }
  const auto record = parse_own<pb::BlockRecord>(value);
  // `find` computes a block's position from its number.
  ROOKERY_CHECK(blocks_.empty() || id == blocks_.back().number + 1);
  const Cursor start = head_;
  head_ = start + record.record_bytes();
  blocks_.push_back({id, start, head_, Zxid{record.last_zxid()}, record.last_unix_ms(), record.stored_bytes()});
  bytes_ += record.stored_bytes();
  if (!record.filter().empty()) blocks_.back().filter = PathFilter({record.filter().begin(), record.filter().end()});
  if (record.has_run()) removals_.load_run(id, record.run());
}

void History::append(const state::Change& change, state::Stamp stamp) { add_record(change, stamp, false); }
void History::begin_large_append(const state::Change& change, state::Stamp stamp) { add_record(change, stamp, true); }

bool History::copy_piece() {
  const std::string_view piece = gap_.data.substr(0, limits::copy_piece_bytes);
  gap_.block->fill(gap_.offset, piece);
  gap_.offset += piece.size();
  gap_.data.remove_prefix(piece.size());
  if (gap_.data.empty()) gap_.block.reset();
  return gap_.data.empty();
}

void History::add_record(const state::Change& change, state::Stamp stamp, bool leaves_gap) {
  if (!open_filter_) {
    blocks_.push_back(
        {.number = next_number_++, .start = head_, .block = std::make_shared<Block>(block_bytes_ + block_slack_bytes)});
    open_filter_.emplace(block_bytes_ / small_record_bytes);
  }
  BlockInfo& info = blocks_.back();
  info.block->append(change, stamp.zxid, leaves_gap);
  if (leaves_gap) {
    const std::string_view data = change.data.value_or("");
    gap_ = {info.block, info.block->record_bytes() - data.size(), data};
  }
  open_filter_->add(change.path);
  head_ = info.end = info.start + info.block->record_bytes();
  info.last_zxid = stamp.zxid;
  info.last_unix_ms = std::max(info.last_unix_ms, stamp.unix_ms);
  const std::size_t added = info.block->size() - info.size;
  info.size += added;
  bytes_ += added;
  unsaved_bytes_ += added;
  if (change.acl->id > last_acl_id_) count_new_acl(*change.acl);
  const bool has_many_acls = info.block->size() - info.block->record_bytes() >= most_acl_bytes;
  if (info.block->record_bytes() + new_acl_bytes_ >= block_bytes_ || has_many_acls) seal();

  if (change.type == ChangeType::removed) removals_.add(change.path, stamp.zxid, *change.acl);
  if (change.old_acl != nullptr && !change.old_acl->is_public()) last_private_acl_replaced_ = stamp.zxid;
}

/// Sealing copies a block's ACLs, so a series of large new ones must not pile up in one block. Only an ACL's first use
/// counts towards the block's size. Otherwise every small write to a node with a large ACL would fill a block.
void History::count_new_acl(const state::SharedAcl& acl) {
  last_acl_id_ = acl.id;
  if (!acl.is_public()) new_acl_bytes_ += acl.encoded.size();
}

void History::seal() {
  new_acl_bytes_ = 0;
  if (!open_filter_) return;
  blocks_.back().block->seal();
  blocks_.back().filter = std::move(*open_filter_).finish();
  open_filter_.reset();
}

/// A page of the removal index gets the previous block's zxid and time, so that it is trimmed right after that block.
BlockNumber History::store_page(std::shared_ptr<Block> page) {
  seal();
  ROOKERY_CHECK(!blocks_.empty());
  const std::size_t size = page->stored().size();
  blocks_.push_back({next_number_, head_, head_, last_zxid(), blocks_.back().last_unix_ms, size, std::move(page)});
  bytes_ += size;
  unsaved_bytes_ += size;
  return next_number_++;
}

void History::trim(std::int64_t unix_ms) {
  const bool is_extended = extension_.use_count() > 1;
  const auto must_go = [&](const BlockInfo& info) {
    if (is_extended) return bytes_ > retention_.bytes + extension_bytes;
    return bytes_ > retention_.bytes || unix_ms - info.last_unix_ms > retention_.age.count();
  };
  std::size_t left = most_trimmed_blocks + (next_number_ - next_number_at_trim_);
  next_number_at_trim_ = next_number_;
  for (; left > 0 && !blocks_.empty() && must_go(blocks_.front()); --left) drop_oldest();
  cache_.tidy();
}

void History::start_anew(Zxid floor) {
  while (!blocks_.empty()) drop_oldest();
  floor_ = floor;
}

void History::drop_oldest() {
  BlockInfo& oldest = blocks_.front();
  if (is_open(oldest)) open_filter_.reset();
  floor_ = oldest.last_zxid;
  removals_.forget(oldest.number, floor_);
  bytes_ -= oldest.size;
  if (oldest.number < first_unwritten_) {
    dropped_.push_back(oldest.number);
  } else {
    unsaved_bytes_ -= oldest.size;
  }
  cache_.erase(oldest.number);
  cache_.discard(std::move(oldest.block));
  blocks_.pop_front();
}

History::BlockInfos::const_iterator History::first_block_after(Zxid zxid) const {
  return std::ranges::upper_bound(blocks_, zxid, {}, &BlockInfo::last_zxid);
}

Cursor History::block_after(Zxid zxid) const {
  ROOKERY_CHECK(zxid >= floor_);
  const auto info = first_block_after(zxid);
  return info == blocks_.end() ? head_ : info->start;
}

bool History::may_match(const BlockInfo& info, std::span<const PathFilter::Key> keys) const {
  if (info.is_page()) return false;
  if (keys.empty()) return true;
  if (info.filter) return info.filter->may_contain_any(keys);
  return !is_open(info) || open_filter_->so_far().may_contain_any(keys);
}

bool History::may_contain(PathFilter::Key key, const ZxidRange& range, WorkMeter& work) const {
  for (auto info = first_block_after(range.after); info != blocks_.end(); ++info) {
    work.add(1);
    if (may_match(*info, {&key, 1})) return true;
    if (info->last_zxid > range.last) break;
  }
  return false;
}

bool History::can_scan_within(std::size_t most_work, Zxid after, std::span<const PathFilter::Key> filter_keys) const {
  std::size_t work = 0;
  for (auto info = first_block_after(after); info != blocks_.end() && work < most_work; ++info) {
    if (info->is_page()) continue;
    work += filter_keys.size();
    // A scan loads the block, and then takes about three times as long again to visit its records.
    if (may_match(*info, filter_keys)) work += 4 * WorkMeter::for_bytes(info->size);
  }
  return work < most_work;
}

bool History::is_indexed_back_to(Zxid zxid) const {
  const auto info = first_block_after(zxid);
  return info == blocks_.end() || info->number >= first_indexed_;
}

bool History::index_back_to(Zxid zxid, WorkMeter& work) {
  for (; !is_indexed_back_to(zxid); --first_indexed_) {
    BlockInfo* info = find(first_indexed_ - 1);
    if (info->is_page()) continue;
    if (work.is_slice_over()) return false;

    const std::shared_ptr<Block> block = fetch(*info, work).block;
    for (BlockNumber back = 1; back <= blocks_ahead && back < info->number; ++back) {
      const BlockInfo* earlier = find(info->number - back);
      if (earlier != nullptr && earlier->last_zxid > zxid && !earlier->is_page()) read_ahead(*earlier);
    }
    if (!block) return false;
    if (!info->filter) build_filter(*info, *block);
    block->for_each([this](const Record& record) {
      if (record.type == ChangeType::removed) removals_.add(record);
      if (record.old_acl != Block::public_acl)
        last_private_acl_replaced_ = std::max(last_private_acl_replaced_, record.zxid);
    });
    work.add(2 * WorkMeter::for_bytes(info->size));
  }
  return true;
}

void History::build_filter(BlockInfo& info, const Block& block) {
  PathFilter::Builder filter(std::min(largest_block_bytes, block.record_bytes()) / small_record_bytes);
  block.for_each([&](const Record& record) { filter.add(record.path); });
  info.filter = std::move(filter).finish();
  newly_filtered_.push_back(info.number);
}

void History::write_to(Checkpoint& checkpoint) {
  seal();
  pb::HistoryRecord whole;
  removals_.save_memtable(*whole.mutable_recent_removals());
  whole.set_first_indexed_block(first_indexed_);
  whole.set_last_private_acl_replaced(to_int(last_private_acl_replaced_));
  whole.set_floor(to_int(floor_));
  whole.set_next_block(next_number_);
  put_record(checkpoint.records, Table::history_index, 0, whole);
  for (const BlockNumber number : std::exchange(dropped_, {})) checkpoint.records.erase(Table::history_index, number);
  checkpoint.keep_blocks_from = cache_.lowest_needed(blocks_.empty() ? next_number_ : blocks_.front().number);

  for (std::size_t saved = 0; saved < most_saved_filters && !newly_filtered_.empty(); ++saved) {
    if (const BlockInfo* info = find(newly_filtered_.back())) write_record(*info, checkpoint.records);
    newly_filtered_.pop_back();
  }
  for (; first_unwritten_ < next_number_; ++first_unwritten_) {
    const BlockInfo* info = find(first_unwritten_);
    if (info == nullptr) continue;
    write_record(*info, checkpoint.records);
    checkpoint.new_blocks.push_back({info->number, {info->block, &info->block->stored()}});
  }
  unsaved_bytes_ = 0;
}

void History::write_record(const BlockInfo& info, RecordSet& records) const {
  pb::BlockRecord record;
  record.set_last_zxid(to_int(info.last_zxid));
  record.set_last_unix_ms(info.last_unix_ms);
  record.set_record_bytes(info.end - info.start);
  record.set_stored_bytes(info.size);
  if (info.filter) record.mutable_filter()->Add(info.filter->words().begin(), info.filter->words().end());
  if (removals_.starts_run(info.number)) removals_.save_run(info.number, *record.mutable_run());
  put_record(records, Table::history_index, info.number, record);
}

void History::saved() {
  for (; first_unsaved_ < first_unwritten_; ++first_unsaved_) {
    if (BlockInfo* info = find(first_unsaved_)) cache_.insert(info->number, info->size, std::move(info->block));
  }
}

History::BlockInfo* History::find(BlockNumber number) {
  if (blocks_.empty() || number < blocks_.front().number) return nullptr;
  return &blocks_.at(number - blocks_.front().number);
}

BlockCache::Fetched History::fetch(const BlockInfo& info, WorkMeter& work) {
  if (info.block) return {info.block};
  BlockCache::Fetched fetched = cache_.fetch(info.number, info.size);
  if (!fetched.block) work.await_disk();
  if (fetched.is_first_use) {
    ROOKERY_CHECK(fetched.block->record_bytes() == info.end - info.start);
    work.add(WorkMeter::for_bytes(info.size));
  }
  return fetched;
}

void History::read_ahead(const BlockInfo& info) {
  if (!info.block) cache_.read_ahead(info.number, info.size);
}

Scan::Scan(History& history, Cursor from, std::span<const PathFilter::Key> filter_keys)
    : history_(history), filter_keys_(filter_keys), block_start_(from) {
  ROOKERY_CHECK(history.holds(from));
  work_.begin_slice(limits::scan_records);
}

bool Scan::enter_block() {
  if (awaits_disk()) return false;
  block_start_ = cursor();
  offset_ = 0;
  block_ = nullptr;
  History::BlockInfos& blocks = history_.blocks_;
  for (auto info = std::ranges::upper_bound(blocks, block_start_, {}, &History::BlockInfo::end); info != blocks.end();
       ++info) {
    if (info->is_page()) continue;
    // Once the slice is over, the scan enters the next block whatever its filter says. Otherwise it would have to
    // return null although it is neither at the head nor waiting for the disk.
    work_.add(filter_keys_.size());
    if (!work_.is_slice_over() && !history_.may_match(*info, filter_keys_)) {
      block_start_ = info->end;
      continue;
    }
    BlockCache::Fetched fetched = history_.fetch(*info, work_);
    if (fetched.is_first_use) read_ahead(info);
    if (!fetched.block) {
      zxid_before_missing_ = info == blocks.begin() ? history_.floor() : std::prev(info)->last_zxid;
      return false;
    }
    if (!filter_keys_.empty() && !info->filter && !history_.is_open(*info)) {
      history_.build_filter(*info, *fetched.block);
      work_.add(WorkMeter::for_bytes(info->size));
    }
    block_ = pinned_.emplace_back(std::move(fetched.block)).get();
    offset_ = block_start_ - info->start;
    block_start_ = info->start;
    return true;
  }
  return false;
}

void Scan::read_ahead(const History::BlockInfos::iterator& current) {
  auto info = std::next(current);
  for (std::size_t seen = 0; seen < blocks_ahead && info != history_.blocks_.end(); ++info) {
    if (info->is_page()) continue;
    ++seen;
    work_.add(filter_keys_.size());
    if (history_.may_match(*info, filter_keys_)) history_.read_ahead(*info);
  }
}

}  // namespace rookery::watch
