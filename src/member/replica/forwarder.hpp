#pragma once

#include <optional>

#include "member/replica/peers.hpp"

namespace rookery::replica {

namespace pb {
class Receipt;
}

/// Carries a follower's batches to the leader, and finds out when they have to be sent again.
///
/// A leader drops a batch that it has no room for. But a batch that has not been applied for a while may also be
/// crossing a slow link, or waiting behind a long transaction, and sending it again would then only add to the load. So
/// the follower first asks for a receipt, which names the end of the leader's log. Once the follower has applied the
/// log up to there, it knows that a batch which it has not seen was dropped.
class Forwarder {
 public:
  Forwarder(Driver& driver, Peers& peers) : driver_(driver), peers_(peers) {}

  // A follower.

  /// There must be a link with the leader.
  void forward(Payload batch);
  /// For a follower that has batches under way, and has seen none of them applied since `last_progress`. It must keep
  /// calling this, and send the batches again if the result is true.
  bool has_lost_batches(Instant last_progress, Instant now);
  void on_receipt(const pb::Receipt& receipt);

  // The leader.

  void on_batch(DiskId from, std::string batch, const Now& now);
  void on_receipt_request(MemberId from, std::int64_t stamp);

 private:
  struct Receipt {
    Instant requested;
    LogIndex last_index = 0;
  };

  Driver& driver_;
  Peers& peers_;
  std::optional<Receipt> receipt_;
  Instant next_request_;
};

}  // namespace rookery::replica
