#include "watch/history.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "base/proto.hpp"
#include "watch/history.pb.h"

namespace rookery::watch {
namespace {

constexpr std::size_t largest_block_bytes = 240 * limits::kib;
constexpr std::size_t block_slack_bytes = 16 * limits::kib;  // For the record that fills it, and the ACLs.
constexpr std::size_t cache_bytes = 8 * limits::mib;

/// Loading or summing up this many bytes takes about as long as a reader spends on one record.
constexpr std::size_t bytes_per_work = 64;

Cursor operator+(Cursor cursor, std::size_t bytes) { return Cursor{static_cast<std::uint64_t>(cursor) + bytes}; }
std::size_t operator-(Cursor end, Cursor start) {
  return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(start);
}

}  // namespace

History::History(Retention retention, ReadBlock read_block)
    : retention_(retention),
      // Trimming drops whole blocks, so a small history needs small ones.
      block_bytes_(std::min<std::size_t>(largest_block_bytes, retention.bytes / 16)),
      read_block_(std::move(read_block)) {}

void History::load(std::uint64_t id, std::string_view value) {
  if (id == 0) {
    const auto record = parse_own<pb::HistoryRecord>(value);
    floor_ = Zxid{record.floor()};
    next_number_ = first_unwritten_ = first_unsaved_ = record.next_block();
    return;
  }
  const auto record = parse_own<pb::BlockRecord>(value);
  const Cursor start = std::exchange(head_, head_ + record.record_bytes());
  spans_.push_back({id, start, head_, Zxid{record.last_zxid()}, record.last_unix_ms(), record.stored_bytes()});
  bytes_ += record.stored_bytes();
}

void History::append(const state::Change& change, state::Stamp stamp) {
  if (!open_) {
    spans_.push_back(
        {.number = next_number_++, .start = head_, .block = std::make_shared<Block>(block_bytes_ + block_slack_bytes)});
    open_ = true;
  }
  Span& span = spans_.back();
  span.block->append(change, stamp.zxid);
  head_ = span.end = span.start + span.block->record_bytes();
  span.last_zxid = stamp.zxid;
  span.last_unix_ms = std::max(span.last_unix_ms, stamp.unix_ms);
  const std::size_t added = span.block->size() - std::exchange(span.size, span.block->size());
  bytes_ += added;
  unsaved_bytes_ += added;
  if (span.block->record_bytes() >= block_bytes_) seal();
}

void History::seal() {
  if (std::exchange(open_, false)) spans_.back().block->seal();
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
  if (is_open(oldest)) open_ = false;
  floor_ = oldest.last_zxid;
  bytes_ -= oldest.size;
  if (oldest.number < first_unwritten_) {
    dropped_.push_back(oldest.number);
  } else {
    unsaved_bytes_ -= oldest.size;
  }
  spans_.pop_front();
}

Cursor History::block_after(Zxid zxid) const {
  ROOKERY_CHECK(zxid >= floor_);
  const auto span = std::ranges::upper_bound(spans_, zxid, {}, &Span::last_zxid);
  return span == spans_.end() ? head_ : span->start;
}

Cursor History::after(Zxid zxid) {
  Scan scan(*this, block_after(zxid), {});
  while (scan.peek() != nullptr && scan.peek()->zxid <= zxid) scan.advance();
  return scan.cursor();
}

void History::write_to(Checkpoint& checkpoint) {
  seal();
  pb::HistoryRecord whole;
  whole.set_floor(to_int(floor_));
  whole.set_next_block(next_number_);
  put_record(checkpoint.records, Table::history_index, 0, whole);
  for (const BlockNumber number : std::exchange(dropped_, {})) checkpoint.records.erase(Table::history_index, number);
  checkpoint.keep_blocks_from = spans_.empty() ? next_number_ : spans_.front().number;

  for (; first_unwritten_ < next_number_; ++first_unwritten_) {
    const Span* span = find(first_unwritten_);
    if (span == nullptr) continue;
    pb::BlockRecord record;
    record.set_last_zxid(to_int(span->last_zxid));
    record.set_last_unix_ms(span->last_unix_ms);
    record.set_record_bytes(span->end - span->start);
    record.set_stored_bytes(span->size);
    put_record(checkpoint.records, Table::history_index, span->number, record);
    checkpoint.new_blocks.push_back({span->number, {span->block, &span->block->stored()}});
  }
  unsaved_bytes_ = 0;
}

void History::saved() {
  for (; first_unsaved_ < first_unwritten_; ++first_unsaved_) {
    if (const Span* span = find(first_unsaved_)) cache(*span);
  }
}

History::Span& History::span_at(Cursor cursor) { return *std::ranges::upper_bound(spans_, cursor, {}, &Span::end); }

History::Span* History::find(BlockNumber number) {
  if (spans_.empty() || number < spans_.front().number) return nullptr;
  return &spans_.at(number - spans_.front().number);
}

std::shared_ptr<Block> History::fetch(Span& span) {
  if (span.block) return span.block;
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
}

bool Scan::enter_block() {
  block_start_ = cursor();
  offset_ = 0;
  block_ = nullptr;
  while (block_start_ != history_.head()) {
    History::Span& span = history_.span_at(block_start_);
    // Out of time, it stops in the next block even if that is of no interest: its reader needs a record to stop at.
    if (work_ < limits::scan_records && !may_interest(span)) {
      block_start_ = span.end;
      continue;
    }
    if (!span.block) work_ += span.size / bytes_per_work;
    block_ = pinned_.emplace_back(history_.fetch(span)).get();
    offset_ = block_start_ - span.start;
    block_start_ = span.start;
    return true;
  }
  return false;
}

bool Scan::may_interest(History::Span& span) {
  if (interests_.empty() || history_.is_open(span)) return true;
  if (!span.summary) {
    span.summary = std::make_unique<Summary>(*history_.fetch(span));
    work_ += span.size / bytes_per_work;
  }
  work_ += interests_.size();
  return std::ranges::any_of(interests_, [&](Summary::Key key) { return span.summary->may_hold(key); });
}

}  // namespace rookery::watch
