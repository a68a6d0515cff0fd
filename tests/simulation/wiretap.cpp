#include "simulation/wiretap.hpp"

#include "simulation/violation.hpp"
#include "wire/operations.hpp"
#include "wire/stream.hpp"

namespace rookery::test {
namespace {

using wire::OpCode;

/// Appends `bytes` to `buffer`, and then takes each whole frame out of the buffer and calls `visit` with it.
void for_each_frame(Buffer& buffer, std::string_view bytes, const auto& visit) {
  buffer.append(bytes);
  while (true) {
    const wire::Frame frame = wire::peek_frame(buffer.view(), SIZE_MAX);
    if (frame.status != wire::Frame::Status::whole) return;
    visit(wire::Reader(frame.body));
    buffer.consume(frame.size);
  }
}

}  // namespace

bool changes_tree(OpCode op) {
  return op == OpCode::create || op == OpCode::remove || op == OpCode::set_data || op == OpCode::multi;
}

void Wiretap::on_dial() { connection_.emplace(Connection{.number = oracle_.add_connection()}); }

void Wiretap::on_sent(std::string_view bytes) {
  for_each_frame(connection_->sent, bytes,
                 [this](wire::Reader frame) { connection_->view ? note_request(frame) : note_handshake(frame); });
}

void Wiretap::on_received(std::string_view bytes) {
  for_each_frame(connection_->received, bytes, [this](wire::Reader frame) {
    connection_->has_session ? check_message(frame) : check_handshake_reply(frame);
  });
}

void Wiretap::on_expiry(SessionId session) {
  const auto contact = last_contact_.extract(session);
  if (!contact) return;
  timeline_.note("a session of {} expires", client_);
  const Duration silence = timeline_.now() - contact.mapped();
  require(silence > stock_read_timeout(),
          "P6: the session of {} expires {} ms after the last reply or event, with a timeout of {} ms", client_,
          silence / Millis(1), timeout_.count());
}

std::optional<Instant> Wiretap::stock_client_gives_up_at() const {
  const auto contact = last_contact_.find(connection_->session);
  if (!connection_->has_session || contact == last_contact_.end()) return std::nullopt;
  return contact->second + stock_read_timeout();
}

void Wiretap::note_handshake(wire::Reader frame) {
  const auto handshake = frame.read<wire::ConnectRequest>();
  connection_->session = handshake.session;
  connection_->view.emplace(oracle_, "the socket of " + client_, handshake.last_zxid_seen);
}

void Wiretap::note_request(wire::Reader frame) {
  Pending& request = connection_->pending.emplace_back(Pending{frame.read<wire::RequestHeader>(), timeline_.now()});
  const OpCode op = request.header.op;
  if (changes_tree(op)) {
    request.write = &oracle_.expect(connection_->number, std::string(frame.rest()));
  } else if (op == OpCode::sync) {
    // A sync need not reach the log, so the reads that follow it must show whether it has worked.
    connection_->committed_at_sync = oracle_.machine().last_zxid();
  } else if (op == OpCode::get_data) {
    const auto read = frame.read<wire::ReadRequest>();
    if (read.path != wire::extensions_path) request.read_path = read.path;
    request.sets_watch = read.watch;
    request.least_zxid = connection_->committed_at_sync;
  } else if (op == OpCode::set_watches) {
    request.watches_since = frame.read<Zxid>();
    for (const std::string& path : frame.read<std::vector<std::string>>())
      connection_->view->add_watch(path, request.watches_since);
  }
}

void Wiretap::check_handshake_reply(wire::Reader frame) {
  const SessionId asked = connection_->session;
  const SessionId granted = frame.read<wire::ConnectReply>().session;
  if (granted == SessionId{}) {
    require(asked != SessionId{} && !is_alive(asked), "P6: {} is told that its session has expired, and it has not",
            client_);
    ++expiries_told;
    return;
  }
  require(is_alive(granted), "P6: {} is given a session that has expired", client_);
  connection_->session = granted;
  connection_->has_session = true;
  note_contact();
}

void Wiretap::check_message(wire::Reader frame) {
  const auto header = frame.read<wire::ReplyHeader>();
  // A stream is checked where the user reads it, since it continues across connections. Stock clients have no streams.
  if (header.xid == wire::xid::stream) return;
  if (header.xid == wire::xid::event) {
    connection_->view->check_event(std::string(frame.read<wire::WatchEvent>().path));
  } else if (header.xid == wire::xid::ping && !frame.rest().empty()) {
    // A heartbeat, which a member sends while it restores watches. It answers no request.
    require(is_alive(connection_->session), "P6: {} gets a heartbeat after its session has expired", client_);
  } else {
    check_reply({header.xid, header.zxid, header.error, std::string(frame.rest())});
  }
  note_contact();
}

void Wiretap::check_reply(const Message& reply) {
  std::deque<Pending>& pending = connection_->pending;
  // The reply to a ping may overtake requests that wait for the member's work for other clients.
  const auto first_ping =
      std::ranges::find(pending, wire::xid::ping, [](const Pending& one) { return one.header.xid; });
  if (reply.xid == wire::xid::ping && first_ping != pending.end())
    std::rotate(pending.begin(), first_ping, std::next(first_ping));
  require(!pending.empty() && pending.front().header.xid == reply.xid, "P3: {} gets reply {} out of order", client_,
          reply.xid);
  const Pending request = std::move(pending.front());
  pending.pop_front();
  require(is_alive(connection_->session), "P6: {} gets a reply after its session has expired", client_);
  longest_wait = std::max(longest_wait, timeline_.now() - request.sent);

  if (request.header.op == OpCode::set_watches) {
    // This reply repeats the request's zxid on purpose. The missed events must have come before it all the same.
    require(reply.zxid == request.watches_since, "P4: restoring its watches moves {} on to zxid {}", client_,
            to_int(reply.zxid));
    return connection_->view->check_reply(connection_->view->last_zxid());
  }

  // `check_write` needs the view as it was before this reply. `check_read` may add a watch, which starts after it.
  if (request.write != nullptr) check_write(*request.write, reply);
  connection_->view->check_reply(reply.zxid);
  if (!request.read_path.empty()) connection_->view->check_read(request.read_path, request.sets_watch, reply);
  require(reply.zxid >= request.least_zxid, "P5: {} reads at zxid {}, but {} was committed before its sync", client_,
          to_int(reply.zxid), to_int(request.least_zxid));
}

void Wiretap::check_write(const Oracle::Write& write, const Message& reply) const {
  require(write.is_done, "P2: {} gets the reply to a write that is not committed", client_);
  require(reply.error == write.error && reply.zxid == write.zxid && reply.body == write.reply,
          "P2: {} gets a reply that differs from the outcome in the log at zxid {}", client_, to_int(write.zxid));
  require(reply.error == Error::session_moved || reply.zxid > connection_->view->last_zxid(),
          "P3: {} saw its write at zxid {} in an earlier reply", client_, to_int(reply.zxid));
}

}  // namespace rookery::test
