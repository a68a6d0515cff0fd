#include "server/peers/peer_frames.hpp"

#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/check.hpp"
#include "base/limits.hpp"

namespace rookery::server {
namespace {

constexpr std::size_t size_bytes = sizeof(std::uint32_t);
constexpr std::size_t part_flag = std::size_t{1} << 31;
constexpr std::size_t part_bytes = 32 * limits::kib;

void append_size(Buffer& output, std::size_t size) {
  const std::uint32_t encoded = htobe32(static_cast<std::uint32_t>(size));
  std::memcpy(output.extend(size_bytes), &encoded, size_bytes);
}

std::size_t take_size(std::string_view& input) {
  std::uint32_t encoded = 0;
  std::memcpy(&encoded, input.data(), size_bytes);
  input.remove_prefix(size_bytes);
  return be32toh(encoded);
}

}  // namespace

void FrameWriter::add(replica::PeerMessage message) {
  const bool is_bulk = message.lane == replica::Lane::bulk;
  ROOKERY_CHECK(!message.attachment || (is_bulk && allows_parts_));
  (is_bulk ? bulk_ : urgent_).push_back(std::move(message));
}

std::size_t FrameWriter::write(Buffer& output, std::size_t limit) {
  std::size_t written = 0;
  while (!empty() && output.size() < limit) {
    const bool is_inside_frame = bulk_written_ > 0 && !allows_parts_;
    written += urgent_.empty() || is_inside_frame ? write_bulk(output) : write_urgent(output);
  }
  return written;
}

std::size_t FrameWriter::write_urgent(Buffer& output) {
  const std::size_t size = urgent_.front().envelope.size();
  append_size(output, size);
  output.append(urgent_.front().envelope);
  urgent_.pop_front();
  return size;
}

/// Writes up to `part_bytes` more of the first bulk message. If the message goes in parts, each call writes one part.
std::size_t FrameWriter::write_bulk(Buffer& output) {
  const replica::PeerMessage& message = bulk_.front();
  const std::string_view envelope = message.envelope;
  const std::string_view attachment = message.attachment ? std::string_view(*message.attachment) : std::string_view();
  const std::size_t size = std::min(part_bytes, message.bytes() - bulk_written_);

  if (!allows_parts_ || (attachment.empty() && envelope.size() <= part_bytes)) {
    if (bulk_written_ == 0) append_size(output, envelope.size());
  } else if (bulk_written_ == 0) {
    append_size(output, part_flag | (2 * size_bytes + size));
    append_size(output, envelope.size());
    append_size(output, attachment.size());
  } else {
    append_size(output, part_flag | size);
  }

  const std::size_t envelope_written = std::min(bulk_written_, envelope.size());
  const std::string_view of_envelope = envelope.substr(envelope_written, size);
  output.append(of_envelope);
  output.append(attachment.substr(bulk_written_ - envelope_written, size - of_envelope.size()));
  bulk_written_ += size;
  if (bulk_written_ == message.bytes()) {
    bulk_.pop_front();
    bulk_written_ = 0;
  }
  return size;
}

std::optional<FrameReader::Message> FrameReader::next(Buffer& input) {
  while (fault_.empty() && input.size() >= size_bytes) {
    std::string_view frame = input.view();
    const std::size_t header = take_size(frame);
    const std::size_t size = header & ~part_flag;
    if (!is_allowed(size) || frame.size() < size) break;
    frame = frame.substr(0, size);
    input.consume(size_bytes + size);
    if ((header & part_flag) == 0) return Message{frame, {}};

    if (missing_bytes_ == 0) begin_message(frame);
    if (fault_.empty()) add_part(frame);
    if (fault_.empty() && missing_bytes_ == 0) return Message{envelope_, std::exchange(attachment_, {})};
  }
  return std::nullopt;
}

bool FrameReader::is_allowed(std::size_t message_bytes) {
  if (message_bytes <= max_message_bytes_) return true;
  fault_ =
      fmt::format("it sent a message of {} bytes, and the limit is {}; jute.maxbuffer must be the same on every member",
                  message_bytes, max_message_bytes_);
  return false;
}

/// Takes the two sizes from the front of a message's first part.
void FrameReader::begin_message(std::string_view& part) {
  if (part.size() < 2 * size_bytes) {
    fault_ = "it sent a message in parts without giving its size";
    return;
  }
  envelope_bytes_ = take_size(part);
  const std::size_t attachment_bytes = take_size(part);
  if (!is_allowed(envelope_bytes_ + attachment_bytes)) return;
  missing_bytes_ = envelope_bytes_ + attachment_bytes;
  envelope_.clear();
  envelope_.reserve(envelope_bytes_);
  if (attachment_bytes > 0) attachment_.reserve(attachment_bytes + replica::attachment_spare_bytes);
}

void FrameReader::add_part(std::string_view part) {
  if (part.size() > missing_bytes_) {
    fault_ = "it sent a message in parts that is longer than it said";
    return;
  }
  const std::string_view of_envelope = part.substr(0, envelope_bytes_ - envelope_.size());
  envelope_.append(of_envelope);
  attachment_.append(part.substr(of_envelope.size()));
  missing_bytes_ -= part.size();
}

}  // namespace rookery::server
