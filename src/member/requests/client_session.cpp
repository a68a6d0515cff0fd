#include "member/requests/client_session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "member/requests/reads.hpp"
#include "member/watch/event_feeder.hpp"

namespace rookery::member {

ClientSession::ClientSession(Service& service, Host& host, replica::Replica& replica, std::uint64_t number, Link& link,
                             ClientInfo info)
    : serial(number),
      peer(std::move(info.peer)),
      is_sessionless(info.is_sessionless),
      opened(service.now),
      share{.last_progress = service.now.steady, .last_sent = service.now.steady},
      service_(service),
      host_(host),
      replica_(replica),
      link_(&link) {
  caller = {.unrestricted = service.settings.skip_acl, .identities = {{"ip", peer.address}}};
  knows_extensions = info.knows_extensions;
  address = service.addresses.find_or_add(peer.address);
}

ClientSession::~ClientSession() = default;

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
  service_.outbox.note_urgent(*this);
}

void ClientSession::close_at(Bound bound, std::string_view reason) {
  if (is_closed()) return;
  service_.bounds.note(bound, service_.now.steady);
  close(fmt::format("the bound {} is reached: {}", name_of(bound), reason));
}

void ClientSession::reply(wire::RequestHeader header, Error error, std::string_view body,
                          std::chrono::nanoseconds latency) {
  output.write_frame(wire::ReplyHeader{header.xid, service_.visible_zxid(), error}, wire::Raw{body});
  note_reply(header, latency);
}

void ClientSession::reply_with_zxid(wire::RequestHeader header, Zxid zxid, Error error, std::string_view body) {
  output.write_frame(wire::ReplyHeader{header.xid, zxid, error}, wire::Raw{body});
  note_reply(header);
  if (error != Error::ok) finish();
}

void ClientSession::send_heartbeat() {
  output.write_frame(wire::ReplyHeader{wire::xid::ping, service_.visible_zxid()});
  require_confirmation();
  service_.outbox.note_urgent(*this);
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
  if (has_uncleared_reply_) {
    service_.outbox.note_urgent(*this);
  } else if (awaits_clearance()) {
    service_.outbox.note(*this);
  }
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

void ClientSession::ask_for_input(std::size_t most_credit) {
  if (!input.is_lent()) link_->receive(input.lend(max_frame_length(), most_credit));
}

ClientSession::Sending ClientSession::send_output(std::size_t piece_bytes) {
  using Stop = watch::EventFeeder::Stop;
  const bool has_replies_or_events = awaits_clearance();
  const bool may_send = output.can_hand_over() && clear_output();
  // A stream's batches need no lease, so their remains need none either.
  if (may_send) has_leftover_ = has_replies_or_events;
  bool has_bytes = may_send;
  Stop stop = Stop::enough;
  if (may_send && output.has_pieces()) {
    watch::EventFeeder feeder(service_.watches, service_.history, *this);
    has_bytes = output.gather(piece_bytes, std::bind_front(&watch::EventFeeder::feed, &feeder));
    stop = feeder.stop();
    if (!output.is_behind()) journal.reset();
  }

  const std::uint64_t frames = output.take_frame_count();
  traffic_.sent += frames;
  service_.traffic.sent += frames;
  // The lease lasts at least 3/4 of the timeout, and a client gives up after 2/3. That leaves 1/12 for the transport to
  // write the output, of which it may use 1/16.
  const Instant deadline = timeout() == Millis(0) ? Instant::max() : service_.now.steady + timeout() / 16;
  if (has_bytes) link_->send(output.hand_over(), deadline);
  // An event that an ACL has withheld still advances `last_event`, but leaves nothing to send.
  if (!output.has_queued()) cleared_event_ = last_event;
  if (output.empty()) has_leftover_ = false;

  if (!may_send || !output.can_hand_over() || stop == Stop::lost) return Sending::idle;
  return stop == Stop::awaits_block ? Sending::awaits_block : Sending::goes_on;
}

void ClientSession::on_sent(Buffer rest) {
  if (rest.empty() && !output.has_pieces()) has_leftover_ = false;
  output.on_sent(std::move(rest));
}

void ClientSession::close_if_too_far_behind() {
  // The events of one-shot watches stop counting against the allowance as they are sent.
  const std::size_t backlog = output.backlog();
  if (event_bytes > backlog) service_.allowance.give_back(*this, std::exchange(event_bytes, backlog) - backlog);

  const bool is_too_large = backlog - event_bytes + (journal ? journal->bytes() : 0) > limits::backlog_bytes;
  if (is_too_large || (output.is_behind() && !service_.history.holds(output.first_range().begin)))
    close_at(Bound::backlog_bytes, "it has fallen too far behind its watches; its session lives on");
}

void ClientSession::await_job(replica::Resource resource, std::function<void()> job) {
  ROOKERY_CHECK(!awaits_job_);
  awaits_job_ = true;
  if (!self_) self_ = std::make_shared<ClientSession*>(this);
  host_.run_in_background(resource, std::move(job), [weak = std::weak_ptr(self_)] {
    const std::shared_ptr<ClientSession*> self = weak.lock();
    if (!self) return;
    ClientSession& client = **self;
    client.awaits_job_ = false;
    client.is_job_done_ = true;
    client.service_.outbox.note_urgent(client);
  });
}

void ClientSession::release() {
  ROOKERY_CHECK(is_closed() && !is_released());
  link_->close();
  link_ = nullptr;
  TurnHook::unlink();
  WaitHook::unlink();
  set_watches.abandon();
  // Dropping a reader of the checkpoint may delete files, and dropping a SASL exchange waits for the library's lock.
  if (backup) host_.run_in_background(replica::Resource::data_volume, [dropped = std::move(backup)] {}, nullptr);
  if (login.sasl) host_.run_in_background(replica::Resource::processor, [dropped = std::move(login.sasl)] {}, nullptr);
  large_write.reset();
  long_read.reset();
  word.reset();
  input = {};
  queue.drop_requests();
  output = {};
  journal.reset();
  service_.allowance.give_back(*this, std::exchange(event_bytes, 0));
}

std::size_t ClientSession::held_bytes() const {
  return input.held_bytes() + queue.held_bytes() + held_output_bytes() + set_watches.held_bytes() +
         (long_read ? long_read->held_bytes() : 0);
}

void ClientSession::free_idle_buffers() {
  input.free_if_idle();
  queue.free_if_idle();
  output.free_if_idle();
}

}  // namespace rookery::member
