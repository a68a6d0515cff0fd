#include "support/wire_client.hpp"

#include <algorithm>

namespace rookery::test {

void WireClient::dial(MemoryHost& host, std::string address) {
  cut();
  is_greeted_ = is_asked_ = is_blocked_ = false;
  unsent_.clear();
  received_.clear();
  host_ = &host;
  host.clients_.push_back(this);
  connection_ = &host.member().on_accepted(*this, {std::move(address), 50'000});
}

void WireClient::send_handshake(Millis timeout) {
  wire::write_frame(unsent_,
                    wire::ConnectRequest{0, last_zxid, static_cast<std::int32_t>(timeout.count()), session, password});
}

bool WireClient::connect(MemoryHost& host, Millis timeout) {
  dial(host);
  send_handshake(timeout);
  host.settle();
  return is_attached();
}

void WireClient::cut() {
  if (is_open()) host_->member().on_disconnected(*connection_);
  ROOKERY_CHECK(!is_open());
}

std::int32_t WireClient::post(const Request& request) {
  const std::int32_t xid = request.op == wire::OpCode::ping ? wire::xid::ping : ++last_xid_;
  wire::write_frame(unsent_, wire::RequestHeader{xid, request.op}, wire::Raw{request.body});
  return xid;
}

Message WireClient::call(const Request& request) {
  const std::int32_t xid = post(request);
  if (is_open()) host_->settle();
  const auto found = std::ranges::find(inbox, xid, &Message::xid);
  if (found == inbox.end()) return {.error = Error::connection_loss};
  Message reply = std::move(*found);
  inbox.erase(found);
  return reply;
}

std::size_t WireClient::send(std::string_view bytes) {
  ROOKERY_CHECK(is_open());
  const std::size_t taken = std::min(bytes.size(), room);
  if (room != unlimited) room -= taken;
  is_blocked_ = taken < bytes.size();
  bytes_received += taken;
  received_.append(bytes.substr(0, taken));
  while (true) {
    const wire::Frame frame = wire::peek_frame(received_.view(), unlimited);
    if (frame.status != wire::Frame::Status::whole) return taken;
    take_frame(frame.body);
    received_.consume(frame.size);
  }
}

void WireClient::take_frame(std::string_view body) {
  wire::Reader reader(body);
  if (!std::exchange(is_greeted_, true)) {
    const auto reply = reader.read<wire::ConnectReply>();
    session = reply.session;
    password = reply.password;
  } else {
    const auto header = reader.read<wire::ReplyHeader>();
    if (header.xid > 0) last_zxid = std::max(last_zxid, header.zxid);
    inbox.push_back({header.xid, header.zxid, header.error, std::string(reader.rest())});
  }
  ROOKERY_CHECK(reader.ok());
}

void WireClient::close() {
  ROOKERY_CHECK(is_open());
  std::erase(std::exchange(host_, nullptr)->clients_, this);
}

bool WireClient::serve() {
  const bool is_writable = is_open() && is_blocked_ && room > 0;
  if (is_writable) {
    is_blocked_ = false;
    host_->member().on_writable(*connection_);
  }
  if (!is_open() || !is_asked_ || unsent_.empty()) return is_writable;
  is_asked_ = false;
  const std::string_view chunk = unsent_.view().substr(0, chunk_bytes);
  unsent_.consume(chunk.size());
  host_->member().on_received(*connection_, chunk);
  return true;
}

}  // namespace rookery::test
