#include "member/requests/client_session.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace rookery::member {

ClientSession::ClientSession(Service& service, replica::Replica& replica, std::uint64_t number, Link& link,
                             ClientInfo info)
    : serial(number),
      peer(std::move(info.peer)),
      is_sessionless(info.is_sessionless),
      opened(service.now),
      share{.last_idle = service.now.steady},
      service_(service),
      replica_(replica),
      link_(&link) {
  caller = {.unrestricted = service.settings.skip_acl, .identities = {{"ip", peer.address}}};
  knows_extensions = info.knows_extensions;
}

void ClientSession::on_handshake(const Handshake& handshake) {
  ROOKERY_CHECK(phase_ == Phase::awaiting_handshake);
  handshake_ = handshake;
  // The leader starts the lease when it applies the handshake's command, which is later than now.
  confirmed_at_ = service_.now.steady;
}

void ClientSession::begin_attach() {
  ROOKERY_CHECK(phase_ == Phase::awaiting_handshake);
  phase_ = Phase::attaching;
}

void ClientSession::answer_handshake(SessionId session, std::string_view password, bool is_local) {
  ROOKERY_CHECK(phase_ == Phase::awaiting_handshake || phase_ == Phase::attaching);
  const bool has_session = session != SessionId{};
  const wire::ConnectReply answer{0, has_session ? static_cast<std::int32_t>(timeout().count()) : 0, session, password};
  if (handshake_.has_read_only_flag) {
    output.write_frame(answer, is_local);
  } else {
    output.write_frame(answer);
  }
  caller.session = session;
  is_local_ = is_local;
  phase_ = has_session || is_sessionless ? Phase::open : Phase::finishing;
}

void ClientSession::finish() {
  if (!is_closed()) phase_ = Phase::finishing;
}

void ClientSession::close(std::string_view reason) {
  if (is_closed()) return;
  if (!reason.empty()) {
    ++service_.totals.dropped_connections;
    if (service_.client_warnings.allows(service_.now.steady))
      log::warning("closing the connection from {} port {}: {}", peer.address, peer.port, reason);
  }
  phase_ = Phase::closed;
  service_.outbox.note(*this);
}

void ClientSession::close_at(Bound bound, std::string_view reason) {
  if (is_closed()) return;
  service_.bounds.note(bound, service_.now.steady);
  close(fmt::format("the bound {} is reached: {}", name_of(bound), reason));
}

void ClientSession::reply(wire::RequestHeader header, Error error, std::string_view body,
                          std::chrono::nanoseconds latency) {
  output.write_frame(wire::ReplyHeader{header.xid, service_.machine.last_zxid(), error}, wire::Raw{body});
  note_reply(header, latency);
}

void ClientSession::reply_with_zxid(wire::RequestHeader header, Zxid zxid, Error error, std::string_view body) {
  output.write_frame(wire::ReplyHeader{header.xid, zxid, error}, wire::Raw{body});
  note_reply(header);
  if (error != Error::ok) finish();
}

void ClientSession::count_requests(std::uint64_t count) {
  traffic_.received += count;
  service_.traffic.received += count;
}

void ClientSession::note_sign_of_life() {
  const Instant now = service_.now.steady;
  if (is_local_ || replica_.session_tracker().touch(caller.session, now)) confirmed_at_ = now;
}

void ClientSession::on_confirmed(Instant time) {
  confirmed_at_ = std::max(confirmed_at_, time);
  if (awaits_clearance()) service_.outbox.note(*this);
}

bool ClientSession::is_delayed() const {
  if (!delay_ || service_.now.steady >= delay_->until) return false;
  if (delay_->kind == Delay::fixed) return true;
  const bool is_in_roster = find_line(service_.machine.roster(), service_.settings.member) != nullptr;
  return is_in_roster && !replica_.reconciler().is_settled();
}

/// Returns whether the queued output may leave now.
///
/// Stock clients count both replies and events as contact with the server, and give up only after two thirds of their
/// timeout without any. So a reply or an event may leave only if the session's lease is sure to last longer than that.
/// Then a client that is cut off learns of it before its session can expire.
bool ClientSession::clear_output() {
  if (!awaits_clearance()) return true;
  if (is_delayed()) return false;
  delay_.reset();

  const Instant now = service_.now.steady;
  const bool is_stale = now - confirmed_at_ > replica::reply_window(timeout());
  // The check is skipped for a session that has ended and for a local (read-only) one, because neither has a lease.
  if (is_stale && service_.machine.find_session(caller.session) != nullptr) {
    replica::SessionTracker& tracker = replica_.session_tracker();
    if (has_uncleared_reply_) {
      if (!tracker.confirm(caller.session, now)) return false;
      confirmed_at_ = now;
    } else if (!tracker.cover_event(caller.session, confirmed_at_, timeout(), now)) {
      return false;
    }
  }
  has_uncleared_reply_ = false;
  cleared_event_ = last_event;
  return true;
}

std::size_t ClientSession::max_frame_length() const {
  return phase_ == Phase::awaiting_handshake ? limits::handshake_bytes : service_.settings.max_request_bytes;
}

void ClientSession::ask_for_input() {
  if (!input.is_lent()) link_->receive(input.lend(max_frame_length()));
}

void ClientSession::send_output() {
  const std::uint64_t frames = output.take_frame_count();
  traffic_.sent += frames;
  service_.traffic.sent += frames;
  if (output.can_hand_over() && clear_output()) link_->send(output.hand_over(), Instant::max());
  // An event that an ACL has withheld still advances `last_event`, but leaves nothing to send.
  if (!output.has_queued()) cleared_event_ = last_event;
}

void ClientSession::release() {
  ROOKERY_CHECK(is_closed() && !is_released());
  link_->close();
  link_ = nullptr;
  set_watches.abandon();
  backup.reset();
  input = {};
  queue.drop_requests();
  output = {};
}

std::size_t ClientSession::held_bytes() const {
  return input.held_bytes() + queue.held_bytes() + output.held_bytes() + set_watches.held_bytes();
}

void ClientSession::free_idle_buffers() {
  input.free_if_idle();
  queue.free_if_idle();
  output.free_if_idle();
}

}  // namespace rookery::member
