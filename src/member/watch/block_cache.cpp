#include "member/watch/block_cache.hpp"

#include <algorithm>
#include <utility>

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t cache_bytes = 8 * limits::mib;
/// No read starts while the blocks that are being read or are reserved add up to this much.
constexpr std::size_t most_promised_bytes = 8 * limits::mib;
/// Blocks are read ahead only below this much, so that they do not delay the blocks that readers wait for.
constexpr std::size_t most_read_ahead_bytes = 2 * limits::mib;
/// A reservation has to end, because its reader may have disconnected or stopped reading its socket.
constexpr Millis reservation_time{1'000};
/// Freeing less than this takes no longer than waking another thread would.
constexpr std::size_t quick_free_bytes = 1 * limits::mib;

}  // namespace

BlockCache::Fetched BlockCache::fetch(BlockNumber number, std::size_t size) {
  const auto [place, is_new] = entries_.try_emplace(number, Entry{.size = size});
  Entry& entry = place->second;
  if (!entry.block) {
    entry.is_awaited = true;
    if (is_new) queued_.push_back(number);
    start_queued_reads();
    return {};
  }
  if (entry.state == State::reserved) {
    end_reservation(number, entry);
    make_evictable(number, entry);
    start_queued_reads();
  }
  return {entry.block, std::exchange(entry.is_unused, false)};
}

void BlockCache::read_ahead(BlockNumber number, std::size_t size) {
  if (!queued_.empty() || reading_bytes_ + reserved_bytes_ + size > most_read_ahead_bytes) return;
  const auto [place, is_new] = entries_.try_emplace(number, Entry{.size = size});
  if (is_new) start_read(number, place->second);
}

void BlockCache::insert(BlockNumber number, std::size_t size, std::shared_ptr<Block> block) {
  const auto [place, is_new] =
      entries_.try_emplace(number, Entry{.size = size, .is_unused = false, .block = std::move(block)});
  ROOKERY_CHECK(is_new);
  make_evictable(number, place->second);
}

void BlockCache::erase(BlockNumber number) {
  const auto place = entries_.find(number);
  if (place == entries_.end()) return;
  Entry& entry = place->second;
  if (entry.state == State::queued) has_erased_queued_ = true;
  if (entry.state == State::reserved) end_reservation(number, entry);
  if (entry.state == State::cached) cached_bytes_ -= entry.size;
  discard(std::move(entry.block));
  entries_.erase(place);
}

void BlockCache::discard(std::shared_ptr<Block> block) {
  if (!block) return;
  discarded_bytes_ += block->stored().size();
  discarded_.push_back(std::move(block));
}

void BlockCache::tidy() {
  while (!reserved_.empty() && reserved_.front().second <= host_.now()) {
    const BlockNumber number = reserved_.front().first;
    end_reservation(number, entries_.at(number));
    make_evictable(number, entries_.at(number));
  }
  start_queued_reads();
  // The readers of a block that was trimmed before it could be read must wake up, to find out that it is gone.
  if (has_erased_queued_) host_.on_data_volume([] {}, [this] { ++completions_; });
  has_erased_queued_ = false;

  while (!cached_.empty() && (cached_bytes_ > cache_bytes || !entries_.contains(cached_.front()))) {
    erase(cached_.front());
    cached_.pop_front();
  }
  if (discarded_bytes_ >= quick_free_bytes) host_.on_processor([blocks = std::exchange(discarded_, {})] {});
  discarded_.clear();
  discarded_bytes_ = 0;
}

BlockNumber BlockCache::lowest_needed(BlockNumber number) const {
  return reading_.empty() ? number : std::min(number, reading_.begin()->first);
}

void BlockCache::start_queued_reads() {
  for (; !queued_.empty() && reading_bytes_ + reserved_bytes_ < most_promised_bytes; queued_.pop_front()) {
    const auto place = entries_.find(queued_.front());
    if (place != entries_.end()) start_read(place->first, place->second);
  }
}

void BlockCache::start_read(BlockNumber number, Entry& entry) {
  entry.state = State::reading;
  reading_.emplace(number, entry.size);
  reading_bytes_ += entry.size;
  // The job may outlive this cache, so it takes along everything that it uses.
  const auto block = std::make_shared<std::shared_ptr<Block>>();
  host_.on_data_volume([block, number, read = host_.read_block] { *block = std::make_shared<Block>(read(number)); },
                       [this, block, number] { on_read(number, std::move(*block)); });
}

void BlockCache::on_read(BlockNumber number, std::shared_ptr<Block> block) {
  ++completions_;
  reading_bytes_ -= reading_.at(number);
  reading_.erase(number);
  if (const auto place = entries_.find(number); place == entries_.end()) {
    discard(std::move(block));
  } else if (Entry& entry = place->second; entry.is_awaited) {
    entry.block = std::move(block);
    entry.state = State::reserved;
    reserved_.emplace_back(number, host_.now() + reservation_time);
    reserved_bytes_ += entry.size;
  } else {
    entry.block = std::move(block);
    make_evictable(number, entry);
  }
  start_queued_reads();
}

void BlockCache::end_reservation(BlockNumber number, Entry& entry) {
  reserved_.erase(std::ranges::find(reserved_, number, &std::pair<BlockNumber, Instant>::first));
  reserved_bytes_ -= entry.size;
}

void BlockCache::make_evictable(BlockNumber number, Entry& entry) {
  entry.state = State::cached;
  cached_.push_back(number);
  cached_bytes_ += entry.size;
}

}  // namespace rookery::watch
