#include "server/peers/peer_connection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/check.hpp"
#include "base/limits.hpp"
#include "server/peers/peer.pb.h"

namespace rookery::server {
namespace {

/// A connection must become a link within this time of its start.
constexpr Millis handshake_timeout{5'000};
static_assert(handshake_timeout > PeerConnection::connect_timeout);
/// A link that is silent for this long is closed.
constexpr std::chrono::seconds silence_timeout{5};
/// A link that has lasted this long does not count as a failed attempt when it ends.
constexpr Millis time_to_be_stable{1'000};

// A member may connect again while its old link is still open here, for example after its machine has rebooted. The new
// connection waits to see what becomes of the old link.

/// The old link stays if it is still being heard once the new connection has waited this long.
constexpr Millis time_to_prove_alive{300};
/// The old link is closed once it has been silent for this long while the new connection was waiting.
constexpr Millis time_to_yield{1'000};
static_assert(time_to_prove_alive < time_to_yield && time_to_yield < handshake_timeout);

/// A link may have this many unsent bytes, plus one message. Senders watch the backlog and stop long before this, so
/// only a peer that sends and never reads can reach the bound. As many received bytes may wait for the member.
constexpr std::size_t max_backlog_bytes = 256 * limits::mib;

/// Unlike `ParseFromArray`, this does not make protobuf log which required fields are missing.
bool parse_quietly(google::protobuf::MessageLite& message, std::string_view frame) {
  return message.ParsePartialFromArray(frame.data(), static_cast<int>(frame.size())) && message.IsInitialized();
}

/// The messages of the handshake are urgent, so that no later message overtakes them.
replica::PeerMessage greeting(const google::protobuf::MessageLite& message) {
  return {message.SerializeAsString(), replica::Lane::urgent, nullptr};
}

}  // namespace

PeerConnection::PeerConnection(Owner& owner, net::Loop& loop, PeerSecurity& security, std::size_t max_message_bytes,
                               net::Socket socket, std::optional<MemberId> dialled)
    : PeerChannel(std::move(socket), dialled.has_value(), security),
      owner_(owner),
      loop_(loop),
      security_(security),
      max_message_bytes_(max_message_bytes),
      dialled_(dialled) {}

/// The link is not closed here, because the sender must not be called back from inside its own call.
void PeerConnection::send_message(replica::PeerMessage message) {
  ROOKERY_CHECK(stage_ == Stage::linked);
  if (state()->backlog > max_backlog_bytes + max_message_bytes_) has_overflowed_ = true;
  if (!has_overflowed_) send(std::move(message));
}

void PeerConnection::on_tick() {
  age_ += tick_interval;
  const bool has_heard = take_has_received();
  silent_for_ = has_heard ? Millis(0) : silent_for_ + tick_interval;
  if (stage_ == Stage::linked) {
    if (silent_for_ >= silence_timeout)
      end(Ending::lost, fmt::format("it has been silent for {} s", silence_timeout.count()));
    if (has_overflowed_) end(Ending::fault, "it does not read what it is sent");
    if (state()->undelivered > max_backlog_bytes + max_message_bytes_)
      end(Ending::lost, "it sends more than this member can take in");
  } else if (age_ >= (is_connected() ? handshake_timeout : connect_timeout)) {
    end(Ending::lost, "it does not answer");
  } else if (stage_ == Stage::contending) {
    contend();
  }
}

// Events of the channel.

void PeerConnection::on_open() {
  self_ = owner_.identity();
  proto::Hello hello;
  hello.set_from(self_.id);
  if (is_dialler()) hello.set_to(*dialled_);
  hello.set_disk(self_.disk);
  hello.set_process(self_.process);
  hello.set_host(self_.host);
  hello.set_takes_parts(true);
  send(greeting(hello));
}

void PeerConnection::on_message(std::string_view envelope, std::string attachment) {
  if (stage_ == Stage::linked) return owner_.on_message(peer(), envelope, std::move(attachment));
  if (stage_ == Stage::awaiting_hello) {
    proto::Hello hello;
    const bool is_complete = parse_quietly(hello, envelope);
    other_ = {hello.from(), hello.disk(), hello.process(), hello.host()};
    sought_by_other_ = hello.to();
    other_takes_parts_ = hello.takes_parts();
    if (is_complete && peer() != 0) return on_hello();
  } else {
    proto::Verdict verdict;
    const bool is_complete = parse_quietly(verdict, envelope);
    if (is_complete) return on_verdict(verdict.has_refusal() ? std::optional(verdict.refusal()) : std::nullopt);
  }
  end(Ending::fault, "its greeting makes no sense");
}

void PeerConnection::on_ended(Ending ending, const std::string& reason) {
  if (stage_ == Stage::linked) return owner_.on_unlinked(peer(), age_ >= time_to_be_stable, reason);
  const bool is_logged = stage_ == Stage::refused;  // `refuse` has already logged its reason.
  if (is_dialler()) return owner_.on_dial_failed(*dialled_, ending, is_logged ? "" : reason);
  if (!is_logged && ending == Ending::fault)
    owner_.warn(/*is_member=*/peer() != 0, fmt::format("no link with {}: {}", remote_address(), reason));
}

// The handshake.

void PeerConnection::on_hello() {
  if (other_.process == self_.process)
    return end(Ending::lost, fmt::format("that address leads back to this member, {}", self_.id));
  if (peer() == self_.id) return refuse(describe_repeated_id(self_));
  const MemberId sought = is_dialler() ? *dialled_ : sought_by_other_;
  const MemberId reached = is_dialler() ? peer() : self_.id;
  if (sought != reached) {
    return refuse(fmt::format("the address given for member {} leads to member {}; check the server lines and myid",
                              sought, reached));
  }
  check_host();
}

/// The other end's certificate must name its remote address, or the host in its server line. A member that dials in may
/// instead have a certificate for the host in its hello, provided that this host resolves to its remote address.
void PeerConnection::check_host() {
  const bool is_checked = is_dialler() ? security_.checks_dialled_hosts() : security_.checks_dialling_hosts();
  const ServerLine* listed = owner_.listed_line(peer());
  if (!is_checked || certifies(remote_address()) || (listed != nullptr && certifies(listed->host)))
    return on_host_checked();

  const std::string refusal =
      fmt::format("the certificate of member {} is not for its host {} (ssl.quorum.hostnameVerification)", peer(),
                  listed != nullptr ? listed->host : remote_address());
  if (is_dialler() || !certifies(other_.host)) return refuse(refusal);
  stage_ = Stage::checking_host;
  lookup_.emplace(loop_, other_.host, [this, refusal](const net::Addresses& addresses) {
    if (is_closed()) return;
    if (std::ranges::count(addresses.found, remote_address()) == 0) return refuse(refusal);
    on_host_checked();
  });
}

void PeerConnection::on_host_checked() {
  stage_ = Stage::awaiting_verdict;
  // The other end's verdict may already have arrived during the look-up.
  if (!this_end_decides() || other_agrees_) agree_unless_linked();
}

void PeerConnection::on_verdict(const std::optional<std::string>& refusal) {
  if (refusal) return end(Ending::fault, *refusal);
  other_agrees_ = true;
  if (stage_ == Stage::awaiting_verdict) return agree_unless_linked();
  if (stage_ != Stage::agreed) return;
  // The other end has decided for this connection. If another has become the link since this end agreed, then either
  // the other end has given that one up, or two servers have the same id.
  if (PeerConnection* old = owner_.link_to(peer())) {
    if (old->other_.process != other_.process) return end(Ending::fault, describe_repeated_id(old->other_));
    old->yield_to(*this);
  }
  become_link();
}

void PeerConnection::agree_unless_linked() {
  if (owner_.link_to(peer()) != nullptr) {
    stage_ = Stage::contending;
    return;
  }
  if (!owner_.has_room_for_link()) return refuse(fmt::format("member {} has too many links", self_.id));
  send(greeting(proto::Verdict()));
  stage_ = Stage::agreed;
  if (this_end_decides()) become_link();
}

/// Runs at each tick while an older link with the same member is in the way.
void PeerConnection::contend() {
  PeerConnection* old = owner_.link_to(peer());
  if (old == nullptr) return agree_unless_linked();
  contended_for_ += tick_interval;
  if (std::min(old->silent_for_, contended_for_) >= time_to_yield) {
    old->yield_to(*this);
    agree_unless_linked();
  } else if (contended_for_ > time_to_prove_alive && old->silent_for_ == Millis(0)) {
    if (old->other_.process != other_.process) return refuse(describe_repeated_id(old->other_));
    end(Ending::lost, "");  // This is only a spare connection from the same process, which is not worth a warning.
  }
}

void PeerConnection::become_link() {
  stage_ = Stage::linked;
  age_ = {};
  open_for_messages(max_message_bytes_, other_takes_parts_);
  owner_.on_linked(*this);
}

void PeerConnection::refuse(const std::string& reason) {
  proto::Verdict verdict;
  verdict.set_refusal(reason);
  send(greeting(verdict));
  stage_ = Stage::refused;
  owner_.warn(/*is_member=*/true, fmt::format("refusing a link with {}: {}", remote_address(), reason));
}

void PeerConnection::yield_to(const PeerConnection& newer) {
  end(Ending::lost, fmt::format("it has connected anew, from {}", newer.remote_address()));
}

std::string PeerConnection::describe_repeated_id(const Identity& rival) const {
  return fmt::format("the id {} is repeated: two running servers have it{}; give each its own myid", peer(),
                     rival.disk == other_.disk ? ", on copies of one data folder" : "");
}

}  // namespace rookery::server
