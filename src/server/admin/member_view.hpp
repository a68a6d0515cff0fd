#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "member/member.hpp"
#include "server/config/config.hpp"

namespace rookery::admin {

/// The version that Rookery reports as ZooKeeper's. Clients and monitors choose features by the leading number, and
/// parse the rest with a pattern that requires a build date.
inline constexpr std::string_view zookeeper_version =
    "3.9.3-rookery-" ROOKERY_VERSION ", built on 1970-01-01 00:00 UTC";
inline constexpr std::string_view not_serving = "This ZooKeeper instance is not currently serving requests";

/// How long the disk writes took. The server measures these, because the member does no I/O.
struct HostTimes {
  member::Durations log_syncs;
  member::Durations checkpoints;
};

/// What the four-letter words, the admin commands and the metrics can see of a running member.
struct MemberView {
  member::Member& member;
  const config::Config& config;
  const HostTimes& times;
  Now started;
  std::function<std::uint64_t()> data_bytes;
  std::function<std::uint64_t()> log_bytes;

  /// Whether the four-letter words and admin commands answer with figures instead of `not_serving`. Scripts for rolling
  /// restarts take such an answer as the sign to restart the next member.
  bool is_running() const { return member.is_ready() || member.is_read_only(); }
  /// The member's role in ZooKeeper's terms: "standalone", "leader", "follower", "observer", "read-only" or "looking".
  std::string_view mode() const;
  /// One more than the number of nodes, because ZooKeeper counts the root twice.
  std::size_t znode_count() const { return member.service().machine.tree().node_count() + 1; }
  std::size_t connection_count() const;
  /// Returns the first open connection with a serial number above `serial`, and sets `serial` to its number. Returns
  /// null if there is none. Serial numbers start at 1.
  member::ClientSession* next_connection(std::uint64_t& serial) const;
  Millis uptime() const;
};

inline std::int64_t in_ms(std::chrono::nanoseconds time) { return std::chrono::duration_cast<Millis>(time).count(); }
double average_ms(const member::Traffic& traffic);

}  // namespace rookery::admin
