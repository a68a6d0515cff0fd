#include "offline/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "offline/compression.hpp"
#include "offline/epoch.hpp"
#include "offline/transaction.hpp"

namespace rookery::offline {
namespace {

using wire::OpCode;

// A log has a file header, then entries, and then padding of zeros. An entry is a long with the Adler-32 of its
// payload, an int with the payload's length, the payload, and the byte `end_of_entry`.
constexpr std::string_view magic_and_version("ZKLG\0\0\0\2", 8);
constexpr std::size_t file_header_bytes = 16;
constexpr std::size_t entry_header_bytes = 12;
constexpr char end_of_entry = 0x42;

/// The payload of the entry at the start of `rest`. Returns nothing if the entry is incomplete or has a wrong checksum.
std::optional<std::string_view> intact_payload(std::string_view rest) {
  wire::Reader reader(rest);
  const auto sum = reader.read<std::uint64_t>();
  const auto payload = reader.read<std::string_view>();
  const char last_byte = reader.read<char>();
  if (last_byte != end_of_entry || payload.empty() || adler_sum(payload) != sum) return std::nullopt;
  return payload;
}

/// Decides whether a broken entry was cut short by a crash, or is damaged. `written` runs from the start of an entry
/// that is not intact to the padding at the end of the file. Returns true if those bytes can be the beginning of a
/// single entry.
bool is_torn(std::string_view written) {
  if (written.size() <= entry_header_bytes) return true;
  const auto sum = wire::load<std::uint64_t>(written.data());
  const auto length = wire::load<std::int32_t>(written.data() + sizeof sum);
  const std::string_view payload = written.substr(entry_header_bytes);
  if (!std::in_range<std::uint32_t>(sum) || std::cmp_greater(payload.size(), length)) return false;
  // By its length field, the entry extends into the padding. A crash causes that, but so can a damaged length field. If
  // only the length is damaged, the checksum matches a shorter payload. If more is damaged, an intact entry follows
  // somewhere.
  std::uint32_t so_far = adler_sum({});
  for (std::size_t at = 0; at < payload.size(); ++at) {
    if (payload[at] == end_of_entry && (so_far == sum || intact_payload(payload.substr(at + 1)))) return false;
    so_far = adler_sum(payload.substr(at, 1), so_far);
  }
  return true;
}

std::size_t entry_bytes(std::string_view payload) { return entry_header_bytes + payload.size() + sizeof end_of_entry; }

EntrySummary::Kind kind_of_entry(OpCode type) {
  if (type == transaction_type::create_session) return EntrySummary::Kind::opens_session;
  if (type == OpCode::close_session) return EntrySummary::Kind::closes_session;
  return type == OpCode::error ? EntrySummary::Kind::failed : EntrySummary::Kind::writes;
}

}  // namespace

void scan_log(std::string_view bytes, const std::function<void(const EntrySummary&)>& visit) {
  bytes.remove_prefix(std::min(bytes.size(), file_header_bytes));
  while (const auto payload = intact_payload(bytes)) {
    wire::Reader body(*payload);
    const auto header = body.read<TransactionHeader>();
    if (!body.ok()) return;
    visit({header.zxid, header.session, kind_of_entry(header.type)});
    bytes.remove_prefix(entry_bytes(*payload));
  }
}

Replayed replay_log(std::string_view bytes, ZooKeeperState& zookeeper, const Progress& progress) {
  // ZooKeeper pads its logs with zeros. If it crashed while it created the file, even the header may be incomplete.
  const std::size_t end = bytes.find_last_not_of('\0') + 1;
  const std::size_t compared = std::min(end, magic_and_version.size());
  if (bytes.substr(0, compared) != magic_and_version.substr(0, compared))
    throw Failure("it does not start as a ZooKeeper log does");

  Replayed replayed;
  state::Changes changes;
  for (std::size_t at = file_header_bytes; at < end;) {
    const auto payload = intact_payload(bytes.substr(at));
    if (!payload) {
      if (!is_torn(bytes.substr(at, end - at))) {
        throw Failure(fmt::format("the entry at byte {} is damaged; the data is whole up to zxid {:#x}", at,
                                  to_int(zookeeper.last_zxid)));
      }
      replayed.torn_at = at;
      break;
    }
    wire::Reader body(*payload);
    const auto header = body.read<TransactionHeader>();
    if (!body.ok()) throw Failure(fmt::format("the entry at byte {} is too short", at));
    at += entry_bytes(*payload);
    progress("Replaying a log", at, end);

    // The first log usually begins before the snapshot. Once replaying has begun, a zxid that goes back is an error.
    if (header.zxid <= zookeeper.last_zxid && replayed.transactions == 0) continue;
    if (!follows(header.zxid, zookeeper.last_zxid)) {
      throw Failure(fmt::format("there is a gap: zxid {:#x} comes after {:#x}", to_int(header.zxid),
                                to_int(zookeeper.last_zxid)));
    }
    apply_transaction(zookeeper, header, body, changes);
    ++replayed.transactions;
  }
  return replayed;
}

}  // namespace rookery::offline
