#include "member/watch/history.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/proto.hpp"
#include "member/watch/history.pb.h"

namespace rookery::watch {
namespace {

constexpr std::size_t largest_block_bytes = 240 * limits::kib;
constexpr std::size_t block_slack_bytes = 16 * limits::kib;  // For the record that fills it, and the ACLs.
constexpr std::size_t cache_bytes = 8 * limits::mib;

constexpr std::size_t largest_removals_table_bytes = 4 * limits::mib;
/// A record takes about this much, or more.
constexpr std::size_t small_record_bytes = 120;

Cursor operator+(Cursor cursor, std::size_t bytes) { return Cursor{static_cast<std::uint64_t>(cursor) + bytes}; }
std::size_t operator-(Cursor end, Cursor start) {
  return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(start);
}

}  // namespace

History::History(Retention retention, ReadBlock read_block)
    : retention_(retention),
      // Trimming drops whole blocks, so a small history needs small ones.
      block_bytes_(std::min<std::size_t>(largest_block_bytes, retention.bytes / 16)),
      read_block_(std::move(read_block)),
      removals_(std::min<std::size_t>(largest_removals_table_bytes, retention.bytes / 16),
                {.store = [this](std::shared_ptr<Block> page) { return store_page(std::move(page)); },
                 .fetch = [this](BlockNumber number, Work& work) { return fetch(*find(number), work); }}) {}

void History::load(std::uint64_t id, std::string_view value) {
  if (id == 0) {
    const auto record = parse_own<pb::HistoryRecord>(value);
    floor_ = Zxid{record.floor()};
    next_number_ = first_unwritten_ = first_unsaved_ = record.next_block();
    first_indexed_ = record.first_indexed_block() == 0 ? next_number_ : record.first_indexed_block();
    last_private_acl_replaced_ = Zxid{record.last_private_acl_replaced()};
    removals_.load_table(record.recent_removals());
    return;
  }
  const auto record = parse_own<pb::BlockRecord>(value);
  const Cursor start = std::exchange(head_, head_ + record.record_bytes());
  spans_.push_back({id, start, head_, Zxid{record.last_zxid()}, record.last_unix_ms(), record.stored_bytes()});
  bytes_ += record.stored_bytes();
  if (!record.summary().empty()) spans_.back().summary = Summary({record.summary().begin(), record.summary().end()});
  if (record.has_run()) removals_.load_run(id, record.run());
}

void History::append(const state::Change& change, state::Stamp stamp) {
  if (!open_summary_) {
    spans_.push_back(
        {.number = next_number_++, .start = head_, .block = std::make_shared<Block>(block_bytes_ + block_slack_bytes)});
    open_summary_.emplace(block_bytes_ / small_record_bytes);
  }
  Span& span = spans_.back();
  span.block->append(change, stamp.zxid);
  open_summary_->add(change.path);
  head_ = span.end = span.start + span.block->record_bytes();
  span.last_zxid = stamp.zxid;
  span.last_unix_ms = std::max(span.last_unix_ms, stamp.unix_ms);
  const std::size_t added = span.block->size() - std::exchange(span.size, span.block->size());
  bytes_ += added;
  unsaved_bytes_ += added;
  if (span.block->record_bytes() >= block_bytes_) seal();

  if (change.type == ChangeType::removed) removals_.add(change.path, stamp.zxid, *change.acl);
  if (change.old_acl != nullptr && !change.old_acl->is_public()) last_private_acl_replaced_ = stamp.zxid;
}

void History::seal() {
  if (!open_summary_) return;
  spans_.back().block->seal();
  spans_.back().summary = std::move(*open_summary_).finish();
  open_summary_.reset();
}

/// A page takes the zxid and the time of the block before it, so that it is trimmed right after that block.
BlockNumber History::store_page(std::shared_ptr<Block> page) {
  seal();
  ROOKERY_CHECK(!spans_.empty());
  const std::size_t size = page->stored().size();
  spans_.push_back({next_number_, head_, head_, last_zxid(), spans_.back().last_unix_ms, size, std::move(page)});
  bytes_ += size;
  unsaved_bytes_ += size;
  return next_number_++;
}

void History::trim(std::int64_t unix_ms) {
  const auto is_too_old = [&](const Span& span) { return unix_ms - span.last_unix_ms > retention_.age.count(); };
  while (!spans_.empty() && (bytes_ > retention_.bytes || is_too_old(spans_.front()))) drop_oldest();
}

void History::start_anew(Zxid floor) {
  while (!spans_.empty()) drop_oldest();
  floor_ = floor;
}

void History::drop_oldest() {
  const Span& oldest = spans_.front();
  if (is_open(oldest)) open_summary_.reset();
  floor_ = oldest.last_zxid;
  removals_.forget(oldest.number, floor_);
  bytes_ -= oldest.size;
  if (oldest.number < first_unwritten_) {
    dropped_.push_back(oldest.number);
  } else {
    unsaved_bytes_ -= oldest.size;
  }
  spans_.pop_front();
}

History::Spans::const_iterator History::first_span_after(Zxid zxid) const {
  return std::ranges::upper_bound(spans_, zxid, {}, &Span::last_zxid);
}

Cursor History::block_after(Zxid zxid) const {
  ROOKERY_CHECK(zxid >= floor_);
  const auto span = first_span_after(zxid);
  return span == spans_.end() ? head_ : span->start;
}

Cursor History::after(Zxid zxid) {
  Scan scan(*this, block_after(zxid), {});
  while (scan.peek() != nullptr && scan.peek()->zxid <= zxid) scan.advance();
  return scan.cursor();
}

bool History::may_match(const Span& span, std::span<const Summary::Key> keys) const {
  if (span.is_page()) return false;
  if (keys.empty()) return true;
  if (span.summary) return span.summary->may_hold_any(keys);
  return !is_open(span) || open_summary_->so_far().may_hold_any(keys);
}

bool History::may_hold(Summary::Key key, const ZxidRange& range, Work& work) const {
  for (auto span = first_span_after(range.after); span != spans_.end(); ++span) {
    work.add(1);
    if (may_match(*span, {&key, 1})) return true;
    if (span->last_zxid > range.last) break;
  }
  return false;
}

bool History::can_scan_within(std::size_t most_work, Zxid after, std::span<const Summary::Key> interests) const {
  std::size_t work = 0;
  for (auto span = first_span_after(after); span != spans_.end() && work < most_work; ++span) {
    if (span->is_page()) continue;
    work += interests.size();
    // Looking at each record takes about three times as long as loading the block.
    if (may_match(*span, interests)) work += 4 * Work::for_bytes(span->size);
  }
  return work < most_work;
}

bool History::is_indexed_back_to(Zxid zxid) const {
  const auto span = first_span_after(zxid);
  return span == spans_.end() || span->number >= first_indexed_;
}

bool History::index_back_to(Zxid zxid, Work& work) {
  for (; !is_indexed_back_to(zxid); --first_indexed_) {
    Span* span = find(first_indexed_ - 1);
    if (span->is_page()) continue;
    if (work.is_slice_over()) return false;

    const std::shared_ptr<Block> block = fetch(*span, work);
    if (!span->summary) summarize(*span, *block);
    block->for_each([this](const Record& record) {
      if (record.type == ChangeType::removed) removals_.add(record);
      if (record.old_acl != Block::public_acl)
        last_private_acl_replaced_ = std::max(last_private_acl_replaced_, record.zxid);
    });
    work.add(2 * Work::for_bytes(span->size));
  }
  return true;
}

void History::summarize(Span& span, const Block& block) {
  Summary::Builder summary(std::min(largest_block_bytes, block.record_bytes()) / small_record_bytes);
  block.for_each([&](const Record& record) { summary.add(record.path); });
  span.summary = std::move(summary).finish();
  newly_summarized_.push_back(span.number);
}

void History::write_to(Checkpoint& checkpoint) {
  seal();
  pb::HistoryRecord whole;
  removals_.save_table(*whole.mutable_recent_removals());
  whole.set_first_indexed_block(first_indexed_);
  whole.set_last_private_acl_replaced(to_int(last_private_acl_replaced_));
  whole.set_floor(to_int(floor_));
  whole.set_next_block(next_number_);
  put_record(checkpoint.records, Table::history_index, 0, whole);
  for (const BlockNumber number : std::exchange(dropped_, {})) checkpoint.records.erase(Table::history_index, number);
  checkpoint.keep_blocks_from = spans_.empty() ? next_number_ : spans_.front().number;

  for (const BlockNumber number : std::exchange(newly_summarized_, {})) {
    if (const Span* span = find(number)) write_record(*span, checkpoint.records);
  }
  for (; first_unwritten_ < next_number_; ++first_unwritten_) {
    const Span* span = find(first_unwritten_);
    if (span == nullptr) continue;
    write_record(*span, checkpoint.records);
    checkpoint.new_blocks.push_back({span->number, {span->block, &span->block->stored()}});
  }
  unsaved_bytes_ = 0;
}

void History::write_record(const Span& span, RecordSet& records) const {
  pb::BlockRecord record;
  record.set_last_zxid(to_int(span.last_zxid));
  record.set_last_unix_ms(span.last_unix_ms);
  record.set_record_bytes(span.end - span.start);
  record.set_stored_bytes(span.size);
  if (span.summary) record.mutable_summary()->Add(span.summary->words().begin(), span.summary->words().end());
  if (removals_.starts_run(span.number)) removals_.save_run(span.number, *record.mutable_run());
  put_record(records, Table::history_index, span.number, record);
}

void History::saved() {
  for (; first_unsaved_ < first_unwritten_; ++first_unsaved_) {
    if (const Span* span = find(first_unsaved_)) cache(*span);
  }
}

History::Span* History::find(BlockNumber number) {
  if (spans_.empty() || number < spans_.front().number) return nullptr;
  return &spans_.at(number - spans_.front().number);
}

std::shared_ptr<Block> History::fetch(Span& span, Work& work) {
  if (span.block) return span.block;
  work.add(Work::for_bytes(span.size));
  auto block = span.block = std::make_shared<Block>(read_block_(span.number));
  ROOKERY_CHECK(block->record_bytes() == span.end - span.start);
  cache(span);
  return block;
}

void History::cache(const Span& span) {
  cached_.emplace_back(span.number, span.size);
  for (cached_bytes_ += span.size; cached_bytes_ > cache_bytes; cached_.pop_front()) {
    const auto [number, size] = cached_.front();
    if (Span* oldest = find(number)) oldest->block.reset();
    cached_bytes_ -= size;
  }
}

Scan::Scan(History& history, Cursor from, std::span<const Summary::Key> interests)
    : history_(history), interests_(interests), block_start_(from) {
  ROOKERY_CHECK(history.holds(from));
  work_.begin_slice(limits::scan_records);
}

bool Scan::enter_block() {
  block_start_ = cursor();
  offset_ = 0;
  block_ = nullptr;
  History::Spans& spans = history_.spans_;
  for (auto span = std::ranges::upper_bound(spans, block_start_, {}, &History::Span::end); span != spans.end();
       ++span) {
    if (span->is_page()) continue;
    // Out of time, it stops in the next block even if that is of no interest: its reader needs a record to stop at.
    if (!work_.is_slice_over() && !may_interest(*span)) {
      block_start_ = span->end;
      continue;
    }
    block_ = pinned_.emplace_back(history_.fetch(*span, work_)).get();
    offset_ = block_start_ - span->start;
    block_start_ = span->start;
    return true;
  }
  return false;
}

bool Scan::may_interest(History::Span& span) {
  if (!interests_.empty() && !span.summary && !history_.is_open(span)) {
    history_.summarize(span, *history_.fetch(span, work_));
    work_.add(Work::for_bytes(span.size));
  }
  work_.add(interests_.size());
  return history_.may_match(span, interests_);
}

}  // namespace rookery::watch
