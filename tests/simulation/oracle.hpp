#pragma once

#include <functional>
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

/// The truth that members and clients are held to: it takes each entry at the instant that any member commits it, and
/// applies it to a state machine that never restarts and has no checkpoints.
class Oracle {
 public:
  struct Change {
    Zxid zxid{};
    ChangeType type{};
    std::string path;
    std::string data;

    bool operator==(const Change&) const = default;
  };

  /// A client's write or sync.
  struct Write {
    std::uint64_t connection = 0;
    std::size_t place = 0;  ///< Among those of its connection.
    bool is_done = false;
    Error error = Error::ok;
    Zxid zxid{};
    std::string reply;
  };

  explicit Oracle(Ensemble& ensemble);

  /// Takes what that member has newly committed, which must be durable on a majority and the same everywhere.
  void observe(Node& node);
  /// Its state must be the one that the log gives at its index.
  void check_state(Node& node) const;

  /// For a member whose data the test has made up.
  void ignore(MemberId member) { ignored_.insert(member); }

  /// A client is sending this request, and nobody has sent the same before. The result is filled in at its commit.
  const Write& expect(std::uint64_t connection, const std::string& body);

  const state::Machine& machine() const { return machine_; }
  LogIndex committed() const { return entries_.size() - 1; }
  Instant committed_at(LogIndex index) const { return entries_.at(index).time; }
  const std::pair<LogIndex, replica::Membership>& membership() const { return membership_; }
  std::span<const Change> changes(Zxid after, Zxid up_to) const;
  /// The last change of that path up to that zxid, or null.
  const Change* last_change(const std::string& path, Zxid up_to) const;
  std::uint64_t digest() const { return entries_.back().digest; }

  /// Is called for each session that expires.
  std::function<void(SessionId)> on_expiry;

 private:
  struct Committed {
    LogEntry entry;
    std::uint64_t digest = 0;  ///< Of the state after it.
    Instant time;
  };
  struct Counts {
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
  std::map<MemberId, LogIndex> observed_;
  std::set<MemberId> ignored_;
  std::map<Term, replica::DiskId> leaders_;
  std::vector<Change> changes_;
  std::unordered_map<std::string, Write> writes_;
  std::unordered_map<std::uint64_t, Counts> connections_;
};

}  // namespace rookery::test
