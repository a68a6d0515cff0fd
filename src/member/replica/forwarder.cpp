#include "member/replica/forwarder.hpp"

#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"
#include "member/state/batch.hpp"

namespace rookery::replica {

void Forwarder::forward(Payload batch) {
  pb::Envelope envelope;
  envelope.mutable_forward();
  peers_.send(peers_.leader(), envelope, std::move(batch));
}

bool Forwarder::has_lost_batches(Instant last_progress, Instant now) {
  if (now - last_progress <= driver_.current_election_timeout()) return false;
  if (!peers_.has_lanes(peers_.leader())) return true;  // Release 0.2.0 gives no receipts.
  if (receipt_ && receipt_->requested > last_progress) return driver_.applied().index >= receipt_->last_index;
  if (now >= next_request_) {
    next_request_ = now + heartbeat_interval;
    pb::Envelope envelope;
    envelope.set_receipt_request(stamp_of(now));
    peers_.send(peers_.leader(), envelope);
  }
  return false;
}

void Forwarder::on_receipt(const pb::Receipt& receipt) {
  // A stamp that is later than our last request is from before this machine rebooted.
  const Instant requested = time_of(receipt.stamp());
  if (requested < next_request_) receipt_ = {requested, receipt.last_index()};
}

void Forwarder::on_batch(DiskId from, std::string batch, const Now& now) {
  if (!driver_.can_submit()) return;
  // A removed member never sees its batches applied, so it would go on sending them to every later leader.
  if (driver_.log().membership().find(from) == nullptr) return;
  // The leader's clock decides when a node's time to live ends, so the same clock must decide when that time starts.
  state::set_time(batch, now.unix_ms);
  driver_.submit(std::make_shared<const std::string>(std::move(batch)), now.steady);
}

void Forwarder::on_receipt_request(MemberId from, std::int64_t stamp) {
  if (!driver_.is_leader()) return;
  pb::Envelope envelope;
  envelope.mutable_receipt()->set_stamp(stamp);
  envelope.mutable_receipt()->set_last_index(driver_.log().last());
  peers_.send(from, envelope);
}

}  // namespace rookery::replica
