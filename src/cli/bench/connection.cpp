#include "cli/bench/connection.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/check.hpp"
#include "client/requests.hpp"

namespace rookery::bench {
namespace {

constexpr std::size_t read_bytes = 256 << 10;
constexpr std::size_t max_frame_bytes = 64 << 20;
constexpr std::size_t max_handshake_bytes = 1 << 10;
constexpr std::int32_t session_timeout_ms = 30'000;

/// Returns zero on success, and otherwise an errno value.
int connect_within(int socket, const addrinfo& address, Millis timeout) {
  if (connect(socket, address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
  pollfd writable{.fd = socket, .events = POLLOUT};
  const int ready = poll(&writable, 1, static_cast<int>(timeout.count()));
  if (ready <= 0) return ready == 0 ? ETIMEDOUT : errno;
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

std::string_view name_of(wire::OpCode op) {
  switch (op) {
    case wire::OpCode::create:
    case wire::OpCode::create2:
      return "create";
    case wire::OpCode::remove:
      return "delete";
    case wire::OpCode::get_data:
      return "getData";
    case wire::OpCode::set_data:
      return "setData";
    case wire::OpCode::get_children:
    case wire::OpCode::get_children2:
      return "getChildren";
    case wire::OpCode::add_watch:
      return "addWatch";
    case wire::OpCode::open_stream:
      return "request for a stream, which only Rookery has,";
    default:
      return "request";
  }
}

}  // namespace

void Traffic::on_reply(Connection& connection, const Request& request, Error error, std::string_view /*body*/) {
  if (error != Error::ok) {
    note_fault(connection, fmt::format("answered a {} with {}", name_of(request.op), rookery::name_of(error)));
  }
}

void Traffic::note_fault(const Connection& connection, std::string_view what) {
  if (!fault_) fault_ = fmt::format("{} {}", connection.server(), what);
}

void Descriptor::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

Connection::Connection(const Address& server, std::size_t index, std::size_t depth, const Plan& plan,
                       const security::TlsContext* tls)
    : address_(server),
      server_(server.host.find(':') == std::string::npos ? server.host : fmt::format("[{}]", server.host)),
      index_(index),
      depth_(depth),
      timeout_(std::chrono::ceil<Millis>(plan.timeout)),
      client_(plan.client),
      tls_context_(tls),
      server_name_(client_.server_name.empty() ? server.host : client_.server_name),
      requests_(std::bit_ceil(depth + 1)) {  // The extra slot is for `close_session`.
  server_ += ":" + server.port;
  dial();
}

void Connection::dial() {
  out_.clear();
  partial_.clear();
  session_timeout_ = {};
  is_ready_ = false;
  connect();
  if (tls_context_ != nullptr) {
    tls_ = std::make_unique<security::TlsStream>(*tls_context_, true,
                                                 [this](std::string_view bytes) { return write(bytes); });
    tls_->session().ask_for(server_name_);
    decrypt(partial_, 0);  // Decrypting no bytes makes TLS send its first handshake message.
  }
  const std::string no_password(wire::password_bytes, '\0');
  wire::write_frame(out_, wire::ConnectRequest{.timeout_ms = session_timeout_ms, .password = no_password}, false);
  read_clock();
  last_ping_ = now_;
}

void Connection::connect() {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address_.host.c_str(), address_.port.c_str(), &hints, &found); error != 0) {
    throw Failure(fmt::format("cannot look up {}: {}", address_.host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int error = 0;
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    socket_.reset(::socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    error = is_open() ? connect_within(socket(), *address, timeout_) : errno;
    // A server at its connection limit accepts and then closes at once. The handshake fails next, with a better
    // message.
    if (error == EPIPE || error == ECONNRESET) error = 0;
    if (error == 0) break;
  }
  if (error != 0) {
    throw Failure(fmt::format("cannot connect to {}: {}{}", server_, std::strerror(error),
                              error == EMFILE ? "; raise ulimit -n" : ""));
  }
  const int on = 1;
  setsockopt(socket(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void Connection::keep_alive(SteadyTime time) {
  // Ping even while a request is in flight. Its reply may be slow, and only new requests renew the session.
  if (!is_ready_ || closing_ || time - last_ping_ < session_timeout_ / 4) return;
  wire::write_frame(out_, wire::RequestHeader{wire::xid::ping, wire::OpCode::ping});
  last_ping_ = time;
}

void Connection::close_session() {
  if (!is_ready_) socket_.reset();
  if (is_open() && !closing_) send(wire::OpCode::close_session, 0);
  closing_ = true;
}

void Connection::flush() {
  if (!has_unsent() || !is_open()) return;
  out_.consume(tls_ ? tls_->send(out_.view()) : write(out_.view()));
  if (out_.empty()) out_.clear();
}

std::size_t Connection::write(std::string_view bytes) {
  const ssize_t written = ::send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (written < 0 && errno != EAGAIN) on_hang_up();
  return std::max<ssize_t>(written, 0);
}

/// The socket has written `arrived` encrypted bytes just past the end of `in`. This appends their plain text to `in`.
void Connection::decrypt(Buffer& in, std::size_t arrived) {
  const security::TlsSession& session = tls_->session();
  const bool was_established = session.is_established();
  // The server may end TLS right after it answers close_session. If that reply is missing, `on_hang_up` reports it.
  const bool may_end = closing_ || (!is_idle() && request_numbered(sent_ - 1).op == wire::OpCode::close_session);
  if (!tls_->receive({in.data() + in.size(), arrived}, in) && !may_end) fail("ended TLS: " + session.failure());
  if (!was_established && session.is_established() && !session.certifies(server_name_))
    fail("has a certificate that is not for " + server_name_);
}

std::size_t Connection::receive(Buffer& scratch, Traffic& traffic) {
  scratch.clear();
  Buffer& in = partial_.empty() ? scratch : partial_;
  const ssize_t got = recv(socket(), in.reserve(read_bytes).data(), read_bytes, 0);
  if (got == 0 || (got < 0 && errno != EAGAIN)) on_hang_up();
  read_clock();
  if (got <= 0) return 0;
  if (tls_) {
    decrypt(in, got);
  } else {
    in.commit(got);
  }

  std::size_t answers = 0;
  std::string_view rest = in.view();
  while (true) {
    const wire::Frame frame = wire::peek_frame(rest, has_session() ? max_frame_bytes : max_handshake_bytes);
    if (frame.status == wire::Frame::Status::too_long) fail("does not speak ZooKeeper's protocol");
    if (frame.status == wire::Frame::Status::incomplete) break;
    rest.remove_prefix(frame.size);
    if (is_ready_) [[likely]] {
      answers += take_answer(frame.body, traffic) ? 1 : 0;
    } else if (has_session()) {
      take_login_reply(frame.body);
    } else {
      take_handshake(frame.body);
    }
  }

  if (&in == &scratch) {
    partial_.clear();
    partial_.append(rest);
  } else {
    partial_.consume(partial_.size() - rest.size());
  }
  return answers;
}

void Connection::take_handshake(std::string_view frame) {
  const auto reply = wire::decode<wire::ConnectReply>(frame);
  if (!reply || reply->timeout_ms <= 0) fail("gave no session");
  session_timeout_ = Millis(reply->timeout_ms);
  login_ = std::make_unique<client::Login>(client_.sasl, server_name_, client::auth_frames(client_.credentials));
  continue_login(login_->start(), Error::ok);
}

void Connection::take_login_reply(std::string_view frame) {
  ROOKERY_CHECK(login_ != nullptr);
  wire::Reader reader(frame);
  const Error error = reader.read<wire::ReplyHeader>().error;
  continue_login(login_->on_reply(error, reader.rest()), error);
}

void Connection::continue_login(const client::Login::Step& step, Error error) {
  using Status = client::Login::Step::Status;
  if (step.status == Status::refused) fail(fmt::format("did not accept the credentials: {}", rookery::name_of(error)));
  if (step.status == Status::no_sasl) fail("offers no SASL login");
  if (step.status == Status::sasl_failed) fail("cannot be logged in to: " + step.problem);

  constexpr std::int32_t sasl_xid = 1;
  for (const std::string& request : step.requests) {
    client::append_request(out_, request, client::reserved_xid(request).value_or(sasl_xid));
  }
  is_ready_ = login_->is_done();
  if (is_ready_) login_.reset();
}

[[gnu::flatten]] bool Connection::take_answer(std::string_view frame, Traffic& traffic) {
  wire::Reader reader(frame);
  const auto header = reader.read<wire::ReplyHeader>();
  if (!reader.ok()) fail("sent a reply that is too short");
  if (header.xid == wire::xid::ping) return false;
  if (closing_) [[unlikely]] {
    // While closing, wait only for the reply to close_session, and do not check the replies before it.
    if (header.xid == xid_of(sent_ - 1)) socket_.reset();
  } else if (header.xid == wire::xid::event) {
    traffic.on_event(*this, reader.rest());
  } else if (header.xid == wire::xid::stream) {
    traffic.on_batch(*this, header.error, reader.rest());
  } else {
    if (is_idle() || header.xid != xid_of(answered_)) fail("answered out of order");
    traffic.on_reply(*this, request_numbered(answered_++), header.error, reader.rest());
  }
  return true;
}

void Connection::on_hang_up() {
  if (closing_) return socket_.reset();
  if (has_session()) {
    fail("closed a connection: it may have stopped, or met a limit such as jute.maxbuffer; its log should say");
  }
  fail(
      fmt::format("refused connection number {}: it is not serving, or its maxClientCnxns (60 unless set) or "
                  "maxCnxns is reached",
                  index_ + 1));
}

[[gnu::noinline]] void Connection::fail(std::string_view what) {
  socket_.reset();
  throw Failure(fmt::format("{} {}", server_, what));
}

}  // namespace rookery::bench
