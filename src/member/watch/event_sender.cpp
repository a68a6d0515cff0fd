#include "member/watch/event_sender.hpp"

namespace rookery::watch {

void EventSender::send_without_room(Watcher& watcher, bool is_lasting) {
  Output& output = watcher.output;
  if (is_lasting) {
    output.defer_event(event_.place);
    return outbox_.note(watcher);
  }

  const bool is_shared = frame_.size() >= state::Value::least_shared_bytes;
  // An event that follows a range or a shared frame splits the output, which takes up to two more pieces.
  const std::size_t piece_bytes = output.is_behind() || is_shared ? 2 * Output::piece_bytes : 0;
  const std::size_t bytes = piece_bytes + (is_shared ? 0 : frame_.size());
  const bool is_paid = allowance_.take(watcher, bytes);
  if (is_paid) watcher.event_bytes += bytes;
  const std::size_t unpaid_bytes = (is_paid ? 0 : bytes) + (is_shared && !shared_frame_ ? frame_.size() : 0);
  const std::size_t shared_bytes = is_shared ? values_.bytes() / 2 : 0;
  if (unpaid_bytes > 0 && outbox_.unflushed_bytes() + shared_bytes > room_.most_unflushed_bytes) {
    watcher.has_lost_event = true;
    return outbox_.note_urgent(watcher);
  }

  if (is_shared) {
    if (!shared_frame_) shared_frame_ = values_.share(state::Value(frame_.view()), watcher.address);
    output.append_frame(shared_frame_);
  } else {
    output.limit_tail();
    output.append_frame(frame_.view());
  }
  outbox_.note(watcher, is_paid ? 0 : bytes);
}

}  // namespace rookery::watch
