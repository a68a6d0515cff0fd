#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace rookery::replica {

/// Whether a member serves clients, and if not, why. The numbers are sent to the other members.
enum class Readiness : std::uint8_t {
  unknown = 0,  ///< The member runs release 0.2.0, which does not report its readiness.
  ready = 1,
  awaiting_vote = 2,  ///< The member serves, but lacks its vote, or its lost disk still counts as a voter.
  no_quorum = 3,
  catching_up = 4,
  stepped_aside = 5,     ///< The member is or was sick, and leaves the clients to healthier members.
  awaiting_members = 6,  ///< The data was imported, restored or recovered, and the other members must link first.
  giving_way = 7,        ///< The other listed members form a different ensemble, which serves instead.
};

/// Why a member is sick: its log writes or its checkpoint take too long, or it is too far behind in applying the log.
/// health.hpp has the time limits. The numbers are sent to the other members.
enum class Ailment : std::uint8_t { none = 0, log = 1, checkpoint = 2, behind = 3 };

/// A member's own view of its health. Each member tells the others its condition ten times a second.
struct Condition {
  Readiness readiness = Readiness::unknown;
  Ailment ailment = Ailment::none;
  /// In the last 5 s the member has used up half of one of the time limits. When all members slow down together, the
  /// first one to fall sick sees from this flag that the others are no better.
  bool is_strained = false;
  /// In the last 5 s a log write has used up half of its time limit, so the member may not sync a vote in time.
  bool has_slow_log = false;
  /// The member's lag is at least half of the lag at which it counts as sick.
  bool is_lagging = false;
  /// A leader has answered the member within the last second. A member that is out of touch goes on serving only for as
  /// long as an election may take.
  bool is_in_touch = false;

  /// A member of release 0.2.0 is taken to be ready and well, so that the others count on it during an upgrade.
  bool is_ready() const { return readiness == Readiness::ready || readiness == Readiness::unknown; }
  bool is_serving() const { return is_ready() || readiness == Readiness::awaiting_vote; }
  bool is_well() const { return is_serving() && !is_strained; }
  /// A member whose log hangs acknowledges no entry, so a majority that needs this member would commit nothing.
  bool can_sync_log() const { return ailment != Ailment::log; }
  /// The member has a quorum, so its ensemble has a leader that takes writes, or had one moments ago.
  bool has_leader() const {
    return is_serving() || readiness == Readiness::catching_up || readiness == Readiness::stepped_aside;
  }

  bool operator==(const Condition&) const = default;
};

/// A few words for operators, such as "no quorum".
std::string_view name_of(Readiness readiness);
/// One word, for the label of a metric.
std::string_view name_of(Ailment ailment);
/// A clause about a member, such as "its log does not sync in time".
std::string_view describe(Ailment ailment);
/// The readiness, followed by the ailment if there is one.
std::string describe(const Condition& condition);

}  // namespace rookery::replica
