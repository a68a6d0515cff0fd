#pragma once

#include <deque>
#include <string_view>

#include "member/replica/proposer.hpp"
#include "member/requests/client_session.hpp"
#include "member/requests/write_window.hpp"

namespace rookery::member {

/// The commands that this member has proposed and not yet applied, each with the client that waits for its outcome.
/// Every command of this member is proposed through here, so that none can be mistaken for another.
class Proposals {
 public:
  Proposals(const Service& service, replica::Proposer& proposer) : service_(service), proposer_(proposer) {}

  /// What a command counts against the WriteWindow.
  static std::size_t weight_of(const state::Proposal& proposal) {
    constexpr std::size_t command_bytes = 32;
    return command_bytes + proposal.body.size() + proposal.extra_weight;
  }

  /// Proposes a client's write, under that client's identities.
  replica::Ticket propose_write(ClientSession& client, const state::Proposal& proposal) {
    return add(proposer_.propose(client.caller, client.caller_slot, proposal, service_.now), &client,
               weight_of(proposal));
  }

  /// Proposes a command on the server's own authority. A client waits for it only if it opens or resumes a session.
  replica::Ticket propose(wire::OpCode op, std::string_view body, ClientSession* waiting = nullptr) {
    return add(proposer_.propose(op, body, service_.now), waiting, weight_of({op, body}));
  }

  /// Must be called for each of this member's commands as it is applied. Returns the waiting client, or null.
  ClientSession* on_applied(replica::Ticket ticket) {
    ROOKERY_CHECK(!pending_.empty() && pending_.front().ticket == ticket);
    ClientSession* const waiting = pending_.front().waiting;
    bytes_ -= pending_.front().bytes;
    pending_.pop_front();
    last_applied_ = service_.now.steady;
    window_.on_applied(ticket, service_.now.steady);
    return waiting;
  }

  bool is_applied(replica::Ticket ticket) const { return pending_.empty() || ticket < pending_.front().ticket; }
  std::size_t size() const { return pending_.size(); }
  Instant last_applied() const { return last_applied_; }

  /// How many more bytes of pipelined writes may be proposed now. One write may go beyond that.
  std::size_t room() const {
    if (is_throttled_ || !proposer_.has_room()) return 0;
    // However large the writes are, one can be read while a second is synced and a third is applied.
    constexpr std::size_t least_commands = 3;
    if (bytes_ >= window_.bytes()) return pending_.size() < least_commands ? 1 : 0;
    return window_.bytes() - bytes_;
  }
  /// The server's own work, such as reaping, gets room even while a flood keeps the window full.
  bool has_room_for_server() const { return proposer_.has_room() && bytes_ < 2 * window_.bytes(); }
  /// While this is set, the window is closed.
  void set_throttled(bool is_throttled) { is_throttled_ = is_throttled; }

 private:
  struct Pending {
    replica::Ticket ticket;
    ClientSession* waiting = nullptr;
    std::size_t bytes = 0;
  };

  replica::Ticket add(replica::Ticket ticket, ClientSession* waiting, std::size_t bytes) {
    window_.on_proposed(ticket, bytes_, bytes_ + bytes, service_.now.steady);
    bytes_ += bytes;
    pending_.push_back({ticket, waiting, bytes});
    return ticket;
  }

  const Service& service_;
  replica::Proposer& proposer_;
  std::deque<Pending> pending_;
  std::size_t bytes_ = 0;
  WriteWindow window_;
  Instant last_applied_;
  bool is_throttled_ = false;
};

}  // namespace rookery::member
