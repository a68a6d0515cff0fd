#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "member/replica/membership.hpp"
#include "member/state/machine.hpp"

namespace rookery::test {

class Ensemble;
class Node;

/// The reference that members and clients are compared with. It takes each log entry at the instant when the first
/// member commits it, and applies it to a state machine that never restarts and has no checkpoints.
class Oracle {
 public:
  struct Change {
    Zxid zxid{};
    ChangeType type{};
    std::string path;
    std::string data;
  };

  /// A write that a client has sent. The fields after `is_done` are filled in when it is committed.
  struct Write {
    std::uint64_t connection = 0;
    std::size_t place = 0;  ///< Counts the writes of its connection, from 0.
    bool is_done = false;
    Error error = Error::ok;
    Zxid zxid{};
    std::string reply;
  };

  using ExpiryListeners = std::list<std::function<void(SessionId)>>;

  explicit Oracle(Ensemble& ensemble);

  /// Takes the entries that this member has committed since the last call. Each must be durable on a majority, and be
  /// the same on every member.
  void observe(Node& node);
  /// Checks that the member's state is the oracle's own state at the member's applied index.
  void check_state(Node& node) const;

  /// Turns off the checks of one member, for a test that gives that member data of its own making.
  void ignore(MemberId member) { ignored_.insert(member); }

  /// Returns a number for a client's new connection.
  std::uint64_t add_connection();
  /// Notes that a client is sending a write with this body, which no write may have had before. The writes of a
  /// connection must be applied in order, without a gap, and at most once (P3).
  const Write& expect(std::uint64_t connection, const std::string& body);

  const state::Machine& machine() const { return machine_; }
  LogIndex committed() const { return entries_.size() - 1; }
  Instant committed_at(LogIndex index) const { return entries_.at(index).time; }
  /// The committed membership, and the index of its entry.
  const std::pair<LogIndex, replica::Membership>& membership() const { return membership_; }
  std::span<const Change> changes(Zxid after, Zxid up_to) const;
  /// The last change of `path` up to that zxid, or null.
  const Change* last_change(const std::string& path, Zxid up_to) const;
  bool has_changed(const std::string& path, Zxid after, Zxid up_to) const;
  std::uint64_t digest() const { return entries_.back().digest; }

  /// Each is called for every session that expires, at the instant when the expiry is committed.
  ExpiryListeners expiry_listeners;

 private:
  struct Committed {
    LogEntry entry;
    std::uint64_t digest = 0;  ///< Of the state after the entry is applied.
    Instant time;
  };
  struct WriteCounts {
    std::size_t sent = 0;
    std::size_t done = 0;
  };

  void check_durable(Node& leader, LogIndex index, Term term) const;
  void apply(const LogEntry& entry);
  void execute(const state::Batch& batch, const state::Command& command);

  Ensemble& ensemble_;
  state::Machine machine_;
  std::vector<Committed> entries_;  ///< By index.
  std::pair<LogIndex, replica::Membership> membership_;
  std::map<MemberId, LogIndex> observed_;  ///< The last entry that has been taken from each member.
  std::set<MemberId> ignored_;
  std::map<Term, replica::DiskId> leaders_;
  std::vector<Change> changes_;
  std::unordered_map<std::string, Write> writes_;  ///< By body.
  std::vector<WriteCounts> connections_;           ///< By number.
};

}  // namespace rookery::test
