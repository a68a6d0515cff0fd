#include "member/watch/output.hpp"

#include "base/limits.hpp"

namespace rookery::watch {
namespace {

/// Buffers up to this size are joined by copying. Larger ones stay pieces of their own.
constexpr std::size_t most_copied_bytes = 256 * limits::kib;
/// Sending an EventRange reads every record of the history in that range. So an event that comes more than this many
/// bytes after the end of the last range starts a new range.
constexpr std::uint64_t longest_gap_bytes = 64 * limits::kib;

}  // namespace

void Output::append_frame(Buffer frame) {
  seal_tail();
  tail_ = std::move(frame);
  seal_tail();
  ++new_frames_;
}

void Output::append_frame(std::shared_ptr<const SharedValue> frame) {
  push_shared(std::move(frame));
  ++new_frames_;
}

void Output::end_frame(std::size_t start, std::size_t offset, std::shared_ptr<const SharedValue> value) {
  const std::size_t length = tail_.size() - start - wire::length_bytes + value->bytes().size();
  wire::store(tail_.data() + start, static_cast<std::int32_t>(length));
  Buffer after;
  after.append(tail_.view().substr(offset));
  tail_.truncate(offset);
  push_shared(std::move(value));
  tail_ = std::move(after);
  ++new_frames_;
}

void Output::push_shared(std::shared_ptr<const SharedValue> value) {
  seal_tail();
  piece_size_ += value->bytes().size();
  admitted_ += value->bytes().size();  // The value takes none of this output's own memory, so it is no backlog.
  pieces_.emplace_back(SharedPart{std::move(value)});
}

void Output::defer_event(const EventRange& event) {
  auto* last = is_range_open_ && tail_.empty() && !pieces_.empty() ? std::get_if<EventRange>(&pieces_.back()) : nullptr;
  if (last != nullptr &&
      static_cast<std::uint64_t>(event.begin) <= static_cast<std::uint64_t>(last->end) + longest_gap_bytes) {
    last->end = event.end;
    last->ends_before_parent = event.ends_before_parent;
    return;
  }
  if (tail_.size() <= most_copied_bytes) tail_.shrink();
  seal_tail();
  std::get<EventRange>(pieces_.emplace_back(event)).number = ++last_range_number_;
  ++ranges_;
  is_range_open_ = true;
}

const EventRange& Output::first_range() const {
  ROOKERY_CHECK(is_behind());
  const auto is_range = [](const Piece& piece) { return std::holds_alternative<EventRange>(piece); };
  return std::get<EventRange>(*std::ranges::find_if(pieces_, is_range));
}

void Output::limit_tail() {
  if (tail_.size() < most_copied_bytes) return;
  if (tail_.size() < 2 * most_copied_bytes) tail_.shrink();
  seal_tail();
}

void Output::seal_tail() {
  if (tail_.empty()) return;
  piece_size_ += tail_.size();
  piece_capacity_ += tail_.capacity();
  pieces_.emplace_back(std::exchange(tail_, {}));
}

void Output::push_front(Buffer bytes) {
  piece_size_ += bytes.size();
  piece_capacity_ += bytes.capacity();
  pieces_.emplace_front(std::move(bytes));
}

Buffer Output::pop_front() {
  Buffer bytes = std::move(std::get<Buffer>(pieces_.front()));
  pieces_.pop_front();
  piece_size_ -= bytes.size();
  piece_capacity_ -= bytes.capacity();
  return bytes;
}

bool Output::gather(std::size_t enough_bytes, const Feed& feed) {
  if (pieces_.empty()) return !tail_.empty();
  Buffer out = std::holds_alternative<Buffer>(pieces_.front()) ? pop_front() : Buffer();
  for (bool goes_on = true; goes_on && !pieces_.empty() && out.size() < enough_bytes;)
    goes_on = gather_first(out, enough_bytes, feed);
  if (pieces_.empty() && out.size() + tail_.size() <= 2 * enough_bytes) {
    out.append(tail_.view());
    tail_ = std::move(out);
    return !tail_.empty();
  }
  if (out.empty()) return pieces_.empty() || std::holds_alternative<Buffer>(pieces_.front());
  push_front(std::move(out));
  return true;
}

/// Moves bytes from the first piece to `out`. Returns true if that has used the piece up.
bool Output::gather_first(Buffer& out, std::size_t enough_bytes, const Feed& feed) {
  if (const auto* bytes = std::get_if<Buffer>(&pieces_.front())) {
    if (bytes->size() > enough_bytes) return false;
    out.append(pop_front().view());
    return true;
  }

  if (auto* part = std::get_if<SharedPart>(&pieces_.front())) {
    // Growing the buffer step by step would copy each value several times.
    out.reserve(std::min(enough_bytes - out.size(), piece_size_) + std::min(tail_.size(), enough_bytes));
    const std::string_view next = part->value->bytes().substr(part->sent, enough_bytes - out.size());
    out.append(next);
    piece_size_ -= next.size();
    part->sent += next.size();
    if (part->sent < part->value->bytes().size()) return false;
  } else {
    auto& range = std::get<EventRange>(pieces_.front());
    const std::size_t size_before = out.size();
    new_frames_ += feed(range, out, enough_bytes);
    admitted_ += out.size() - size_before;
    if (range.begin < range.end) return false;
    --ranges_;
  }
  pieces_.pop_front();
  return true;
}

Buffer Output::hand_over() {
  ROOKERY_CHECK(can_hand_over());
  Buffer bytes = pieces_.empty() ? std::exchange(tail_, {}) : pop_front();
  in_transport_ = bytes.size();
  lent_capacity_ = bytes.capacity();
  return bytes;
}

void Output::on_sent(Buffer rest) {
  ROOKERY_CHECK(lent_capacity_ != 0 && rest.size() <= in_transport_);
  const std::size_t sent = in_transport_ - rest.size();
  admitted_ -= std::min(sent, admitted_);
  has_progressed_ = has_progressed_ || sent > 0;
  is_socket_full_ = !rest.empty();
  in_transport_ = 0;
  lent_capacity_ = 0;

  if (rest.empty()) {
    // The buffer is kept for the next frames, which saves an allocation.
    rest.clear();
    if (!has_queued()) tail_ = std::move(rest);
  } else if (pieces_.empty() && rest.size() + tail_.size() <= most_copied_bytes) {
    rest.append(tail_.view());
    tail_ = std::move(rest);
  } else {
    push_front(std::move(rest));
  }
}

}  // namespace rookery::watch
