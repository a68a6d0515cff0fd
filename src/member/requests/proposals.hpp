#pragma once

#include <deque>
#include <string_view>

#include "member/replica/proposer.hpp"
#include "member/requests/client_session.hpp"

namespace rookery::member {

/// The commands that this member has proposed and not yet applied, each with the client that waits for its outcome.
/// Every command of this member is proposed through here, so that none can be mistaken for another.
class Proposals {
 public:
  Proposals(const Service& service, replica::Proposer& proposer) : service_(service), proposer_(proposer) {}

  /// Proposes a client's write, under that client's identities.
  replica::Ticket propose_write(ClientSession& client, const state::Proposal& proposal) {
    return add(proposer_.propose(client.caller, client.caller_slot, proposal, service_.now), &client);
  }

  /// Proposes a command on the server's own authority. A client waits for it only if it opens or resumes a session.
  replica::Ticket propose(wire::OpCode op, std::string_view body, ClientSession* waiting = nullptr) {
    return add(proposer_.propose(op, body, service_.now), waiting);
  }

  /// Must be called for each of this member's commands as it is applied. Returns the waiting client, or null.
  ClientSession* on_applied(replica::Ticket ticket) {
    ROOKERY_CHECK(!pending_.empty() && pending_.front().ticket == ticket);
    ClientSession* const waiting = pending_.front().waiting;
    pending_.pop_front();
    return waiting;
  }

  bool is_applied(replica::Ticket ticket) const { return pending_.empty() || ticket < pending_.front().ticket; }
  std::size_t size() const { return pending_.size(); }

 private:
  struct Pending {
    replica::Ticket ticket;
    ClientSession* waiting = nullptr;
  };

  replica::Ticket add(replica::Ticket ticket, ClientSession* waiting) {
    pending_.push_back({ticket, waiting});
    return ticket;
  }

  const Service& service_;
  replica::Proposer& proposer_;
  std::deque<Pending> pending_;
};

}  // namespace rookery::member
