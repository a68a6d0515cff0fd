#pragma once

// A stream as its reader meets it.

#include <optional>
#include <string>
#include <vector>

#include "support/wire_client.hpp"
#include "wire/extension.pb.h"
#include "wire/stream.hpp"

namespace rookery::test {

inline constexpr std::uint64_t ample_credit = std::uint64_t{1} << 40;

inline Request open_stream(const watch::StreamRequest& wanted) {
  wire::pb::OpenStream open;
  open.set_id(wanted.id);
  open.set_path(wanted.path);
  open.set_scope(static_cast<std::int32_t>(wanted.scope));
  open.set_delivery(static_cast<std::int32_t>(wanted.delivery));
  if (wanted.after) open.set_after(to_int(*wanted.after));
  if (wanted.contents) open.set_contents(true);
  open.set_with_data(wanted.with_data);
  open.set_window_ms(static_cast<std::uint32_t>(wanted.window.count()));
  open.set_progress_ms(static_cast<std::uint32_t>(wanted.progress.count()));
  open.set_max_changes_per_second(wanted.max_changes_per_second);
  open.set_credit(wanted.credit);
  return {wire::OpCode::open_stream, open.SerializeAsString()};
}

inline Request grant_credit(std::uint64_t credit) {
  wire::pb::GrantCredit grant;
  grant.set_credit(credit);
  return {wire::OpCode::grant_credit, grant.SerializeAsString()};
}

struct Batch {
  struct Change {
    Zxid zxid{};
    ChangeType type{};
    std::string path;
    Stat stat;
    std::optional<std::string> data;
    Zxid sent_at{};
  };

  explicit Batch(const Message& message)
      : error(message.error),
        sent_at(message.zxid),
        frame_bytes(wire::length_bytes + wire::encoded_size(wire::ReplyHeader{}) + message.body.size()) {
    wire::Reader reader(message.body);
    const auto header = reader.read<wire::BatchHeader>();
    kind = header.kind;
    position = header.position;
    while (!reader.rest().empty()) {
      const auto change = reader.read<wire::Change>();
      changes.push_back({change.zxid, change.type, std::string(change.path), change.stat,
                         std::optional<std::string>(change.data), sent_at});
    }
    ROOKERY_CHECK(message.xid == wire::xid::stream && reader.ok());
  }

  Error error;
  Zxid sent_at;  ///< The server's last zxid at the time.
  std::size_t frame_bytes;
  wire::BatchKind kind{};
  Zxid position{};
  std::vector<Change> changes;
};

/// Empties the inbox, which must hold nothing but batches and replies.
inline std::vector<Batch> take_batches(WireClient& client) {
  std::vector<Batch> batches;
  for (const Message& message : std::exchange(client.inbox, {})) {
    if (message.xid < 0) batches.emplace_back(message);
  }
  return batches;
}

}  // namespace rookery::test
