#include "support/wire_client.hpp"

#include <algorithm>

namespace rookery::test {

void WireClient::dial(MemoryHost& host, std::string address) {
  cut();
  is_greeted_ = false;
  unsent_.clear();
  received_.clear();
  host_ = &host;
  host.clients_.push_back(this);
  connection_ = &host.member().on_accepted(*this, {.peer = {std::move(address), 50'000}});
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

void WireClient::receive(member::LentInput input) {
  ROOKERY_CHECK(is_open() && !input_);
  input_ = std::move(input);
}

void WireClient::send(Buffer output, Instant /*deadline*/) {
  ROOKERY_CHECK(is_open() && !is_blocked_ && !output.empty());
  const std::size_t taken = std::min(output.size(), room);
  if (room != unlimited) room -= taken;
  bytes_received += taken;
  received_.append(output.view().substr(0, taken));
  output.consume(taken);
  for (;;) {
    const wire::Frame frame = wire::peek_frame(received_.view(), unlimited);
    if (frame.status != wire::Frame::Status::whole) break;
    take_frame(frame.body);
    received_.consume(frame.size);
  }
  is_blocked_ = !output.empty();
  host_->member().on_sent(*connection_, std::move(output));
}

/// Moves one chunk into the member's input buffer, and returns whether there was one to move.
bool WireClient::read_input() {
  if (!input_ || unsent_.empty()) return false;
  const std::string_view chunk = unsent_.view().substr(0, std::min(chunk_bytes, input_->room()));
  input_->bytes.append(chunk);
  unsent_.consume(chunk.size());
  if (!input_->must_return()) return true;
  Buffer bytes = std::move(input_->bytes);
  input_.reset();
  if (!is_greeted_) host_->member().on_certified(*connection_, subject);
  host_->member().on_received(*connection_, std::move(bytes));
  return true;
}

void WireClient::take_frame(std::string_view body) {
  wire::Reader reader(body);
  if (!is_greeted_) {
    is_greeted_ = true;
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
  input_.reset();
  is_blocked_ = false;
  std::erase(std::exchange(host_, nullptr)->clients_, this);
}

bool WireClient::serve() {
  const bool is_writable = is_blocked_ && room > 0;
  if (is_writable) {
    is_blocked_ = false;
    host_->member().on_writable(*connection_);
  }
  const bool has_read = read_input();
  return is_writable || has_read;
}

}  // namespace rookery::test
