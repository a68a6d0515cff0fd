#include "client/streams.hpp"

#include <algorithm>

#include "client/extensions.hpp"
#include "wire/stream.hpp"

namespace rookery {

std::optional<Zxid> Stream::position() const {
  return mailbox() ? static_cast<const client::StreamBox&>(*mailbox()).position() : std::nullopt;
}

Zxid Stream::server_zxid() const {
  return mailbox() ? static_cast<const client::StreamBox&>(*mailbox()).server_zxid.load() : Zxid{};
}

namespace client {
namespace {

std::optional<BatchType> type_of(wire::BatchKind kind) {
  switch (kind) {
    case wire::BatchKind::changes:
      return BatchType::changes;
    case wire::BatchKind::contents:
      return BatchType::contents;
    case wire::BatchKind::loaded:
      return BatchType::loaded;
    case wire::BatchKind::signal:
      return BatchType::signal;
    default:
      return std::nullopt;
  }
}

bool has_position(BatchType type) { return type != BatchType::contents && type != BatchType::restart; }

}  // namespace

StreamBox::StreamBox(std::shared_ptr<Loop> loop, std::uint64_t stream_id, std::string server_path,
                     const StreamOptions& how)
    : Mailbox(std::move(loop)), id(stream_id), path(std::move(server_path)), options(how) {}

std::size_t StreamBox::unread_bytes() const {
  const std::lock_guard lock(mutex_);
  return unread_bytes_;
}

std::optional<Zxid> StreamBox::position() const {
  const std::lock_guard lock(mutex_);
  return position_;
}

void StreamBox::start_at(Zxid position) {
  const std::lock_guard lock(mutex_);
  position_ = position;
}

bool StreamBox::admit(std::deque<Item>& /*queued*/, Item& item) {
  unread_bytes_ += item.bytes;
  return true;
}

bool StreamBox::on_taken(const Item& item) {
  if (has_position(item.outcome.payload.type)) position_ = item.outcome.payload.position;
  unread_bytes_ -= item.bytes;
  read_since_wake_ += item.bytes;
  if (read_since_wake_ < credit_step()) return false;
  read_since_wake_ = 0;
  return true;
}

std::int64_t StreamTable::room(const Entry& entry) {
  // The batches of an incomplete transaction are not counted. Otherwise a transaction larger than the buffer could
  // never arrive.
  const std::size_t buffer = entry.box->options.buffer_bytes;
  return static_cast<std::int64_t>(buffer - std::min(buffer, entry.box->unread_bytes()));
}

void StreamTable::add(const std::shared_ptr<StreamBox>& box, Zxid position) {
  Entry& entry = entries_[box->id];
  entry.box = box;
  entry.credit = room(entry);
  if (!box->options.contents) {
    entry.position = position;
    box->start_at(position);
  }
  review(box->id);
}

void StreamTable::set_ensemble(std::uint64_t id, std::uint64_t ensemble) {
  if (const auto found = entries_.find(id); found != entries_.end()) found->second.ensemble = ensemble;
}

bool StreamTable::receive(const wire::ReplyHeader& header, wire::Reader body, std::size_t frame_bytes,
                          Generation generation) {
  const auto batch = body.read<wire::BatchHeader>();
  const auto found = entries_.find(batch.stream);
  if (!body.ok() || found == entries_.end()) return body.ok();
  if (header.error != Error::ok) {
    end(batch.stream, header.error);
    return true;
  }

  Entry& entry = found->second;
  while (!body.rest().empty()) {
    const auto change = body.read<wire::Change>();
    entry.partial.push_back(
        {change.zxid, change.type, chroot_.to_user(change.path), change.stat, std::string(change.data.value_or(""))});
  }
  const std::optional<BatchType> type = type_of(batch.kind);
  if (!body.ok() || (!type && batch.kind != wire::BatchKind::partial)) return false;

  entry.box->server_zxid = header.zxid;
  entry.credit -= static_cast<std::int64_t>(frame_bytes);
  entry.partial_bytes += frame_bytes;
  if (type) {
    entry.has_contents = !has_position(*type);
    if (has_position(*type)) entry.position = batch.position;
    Batch whole{*type, entry.position.value_or(Zxid{}), header.zxid, std::exchange(entry.partial, {})};
    entry.box->push({Error::ok, std::move(whole), header.zxid, generation}, std::exchange(entry.partial_bytes, 0));
  } else if (entry.partial_bytes > entry.box->options.max_transaction_bytes) {
    entry.box->end(Error::reply_too_large);
  }
  review(batch.stream);
  return true;
}

void StreamTable::review(std::uint64_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (entry.box->has_ended()) {
    requests_.push_back(close_stream_frame(id));
    entries_.erase(found);
    return;
  }
  const std::int64_t free = room(entry);
  const std::int64_t grant = free - entry.credit;
  if (free == 0 || grant < static_cast<std::int64_t>(entry.box->credit_step())) return;
  entry.credit = free;
  requests_.push_back(grant_credit_frame(id, grant));
}

void StreamTable::end(std::uint64_t id, Error reason) {
  const auto entry = entries_.extract(id);
  if (entry) entry.mapped().box->end(reason);
}

std::map<std::uint64_t, std::string> StreamTable::reopen(Generation generation) {
  requests_.clear();
  std::map<std::uint64_t, std::string> frames;
  for (auto& [id, entry] : entries_) {
    if (entry.has_contents) {
      entry.has_contents = false;
      entry.box->push({.payload = {.type = BatchType::restart}, .generation = generation});
    }
    entry.partial = {};
    entry.partial_bytes = 0;
    entry.credit = room(entry);

    StreamOptions options = entry.box->options;
    options.contents = !entry.position;
    options.after = entry.position;
    options.or_oldest = false;  // Skipping to the oldest change would hide a gap from the reader.
    frames[id] = open_stream_frame(id, entry.box->path, options, entry.credit, entry.ensemble);
  }
  return frames;
}

}  // namespace client
}  // namespace rookery
