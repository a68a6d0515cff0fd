#include "server/http/channel.hpp"

#include <algorithm>
#include <limits>

#include "client/extensions.hpp"
#include "member/requests/login.hpp"

namespace rookery::http {
namespace {

/// A channel closes its own session, so this timeout matters only when the channel's member has died.
constexpr std::int32_t session_timeout_ms = 10'000;

wire::Frame first_frame(const Buffer& bytes) {
  return wire::peek_frame(bytes.view(), std::numeric_limits<std::uint32_t>::max());
}

}  // namespace

Channel::Channel(Site& site, const Peer& peer, Waiter& waiter, Kind kind)
    : site_(site),
      peer_(peer),
      waiter_(waiter),
      kind_(kind),
      session_(&site.member->on_accepted(
          *this, {.peer = peer.endpoint, .is_sessionless = kind != Kind::writes, .knows_extensions = true})) {
  site.member->on_certified(*session_, peer.certified_subject);
}

Channel::~Channel() {
  if (site_.member == nullptr) return;
  if (kind_ == Kind::writes) post(client::request_frame(wire::OpCode::close_session));
  if (session_ != nullptr) site_.member->on_disconnected(*session_);
}

Coroutine<Done> Channel::open(const std::optional<Credentials>& login) {
  Buffer handshake;
  wire::write_frame(handshake, wire::ConnectRequest{.timeout_ms = session_timeout_ms}, kind_ == Kind::stale_reads);
  co_await exchange(handshake.view());  // A refusal closes the channel, so the answer tells nothing more.

  std::vector<std::string> requests;
  if (login) requests.push_back(client::auth_frame(*login));
  // The ping makes the member refuse a missing login now, before a write has opened a session.
  if (!site_.config.settings.required_schemes.empty()) requests.push_back(client::request_frame(wire::OpCode::ping));
  for (const std::string& request : requests) {
    const Frame reply = co_await exchange(request);
    if (reply.header.error != Error::ok) throw Exception(reply.header.error);
  }
  co_return Done{};
}

Coroutine<Channel::Frame> Channel::exchange(std::string_view request, bool is_write) {
  if (request.size() - wire::length_bytes > site_.config.settings.max_request_bytes)
    throw Exception(Error::request_too_large);
  if (session_ == nullptr) throw Exception(Error::connection_loss);
  post(request);
  for (;;) {
    if (const auto reply = take_frame(is_write ? Error::outcome_unknown : Error::connection_loss)) co_return *reply;
    co_await waiter_.sleep();
  }
}

void Channel::post(std::string_view request) {
  unsent_.append(request);
  deliver();
}

void Channel::deliver() {
  if (session_ == nullptr || !is_asked_for_input_ || unsent_.empty()) return;
  is_asked_for_input_ = false;
  site_.member->on_received(*session_, std::move(unsent_));
}

Coroutine<Channel::Frame> Channel::next_batch() {
  for (;;) {
    while (const auto frame = take_frame(Error::connection_loss)) {
      if (frame->header.xid == wire::xid::stream) co_return *frame;
    }
    co_await waiter_.sleep();
  }
}

bool Channel::take_event() {
  take_frame(Error::connection_loss);
  return std::exchange(has_event_, false);
}

std::optional<Channel::Frame> Channel::take_frame(Error loss) {
  deliver();
  if (has_refused_output_ && session_ != nullptr && waiter_.has_room_for_large_reply()) {
    has_refused_output_ = false;
    site_.member->on_writable(*session_);
  }
  for (;;) {
    const wire::Frame frame = first_frame(inbox_);
    if (frame.status != wire::Frame::Status::whole) break;
    inbox_.consume(frame.size);
    wire::Reader reader(frame.body);
    auto header = reader.read<wire::ReplyHeader>();
    header.error = client::exact_error(header.error, reader.rest());
    if (header.xid != wire::xid::event) return Frame{header, reader.rest(), frame.size};
    has_event_ = true;
  }
  if (session_ == nullptr) throw Exception(loss);
  return std::nullopt;
}

bool Channel::is_super_user() const { return member::is_super_user(session_->caller); }

void Channel::tidy() {
  if (inbox_.empty()) inbox_.shrink();
}

void Channel::receive(member::LentInput input) {
  ROOKERY_CHECK(input.bytes.empty());  // The channel delivers only whole frames, so no part of one is left over.
  is_asked_for_input_ = true;
  // The member must not be given input from inside this call, so the waiting request delivers it.
  if (!unsent_.empty()) waiter_.wake();
}

/// While HTTP is short of buffers, a large reply stays in the member. Once its first bytes are taken, it gets all its
/// room, so that half-taken replies cannot fill the buffers and block each other.
void Channel::send(Buffer output, Instant /*deadline*/) {
  const bool is_large = std::max(output.size(), first_frame(output).size) > limits::small_message_bytes;
  has_refused_output_ = inbox_.empty() && is_large && !waiter_.has_room_for_large_reply();
  if (has_refused_output_) return site_.member->on_sent(*session_, std::move(output));

  inbox_.append(output.view());
  if (const std::size_t size = first_frame(inbox_).size; size > inbox_.size()) inbox_.reserve(size - inbox_.size());
  output.clear();
  site_.member->on_sent(*session_, std::move(output));
  waiter_.wake();
}

void Channel::close() {
  session_ = nullptr;
  waiter_.wake();
}

}  // namespace rookery::http
