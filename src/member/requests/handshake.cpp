#include "member/requests/handshake.hpp"

#include <fmt/core.h>

namespace rookery::member {
namespace {

using Step = Greeting::Step;

/// Serving such a client would take it back in time.
std::string if_ahead(const Connection& connection, const Service& service) {
  if (connection.zxid_seen <= service.machine.last_zxid()) return {};
  return fmt::format("it has seen zxid {:#x}, and this server is at {:#x}", to_int(connection.zxid_seen),
                     to_int(service.machine.last_zxid()));
}

void answer(Connection& connection, SessionId session, std::string_view password) {
  const bool has_session = session != SessionId{};
  const wire::ConnectReply reply{0, has_session ? static_cast<std::int32_t>(connection.timeout.count()) : 0, session,
                                 password};
  if (connection.knows_read_only) {
    wire::write_frame(connection.output, reply, connection.is_local);
  } else {
    wire::write_frame(connection.output, reply);
  }
  connection.caller.session = session;
  connection.phase = has_session || connection.is_sessionless ? Connection::Phase::open : Connection::Phase::finishing;
}

}  // namespace

bool serves_read_only(const Service& service, const replica::Replica& replica) {
  return service.settings.read_only_enabled && service.machine.ensemble() != 0 &&
         replica.condition().readiness == replica::Readiness::no_quorum;
}

Greeting greet(Connection& connection, std::string_view frame, const Service& service, const replica::Replica& replica,
               Host& host) {
  wire::Reader reader(frame);
  const auto request = reader.read<wire::ConnectRequest>();
  if (!reader.ok()) return {.text = "its handshake is malformed"};
  const Settings& settings = service.settings;
  const bool is_new = request.session == SessionId{};
  connection.knows_read_only = !reader.rest().empty();
  connection.timeout =
      std::clamp(Millis(request.timeout_ms), settings.min_session_timeout, settings.max_session_timeout);
  connection.zxid_seen = request.last_zxid_seen;
  connection.confirmed = service.now.steady;  // The leader's lease will start later than this.

  // A member that may only be behind does not judge yet: the way through the log brings it up to date.
  std::string ahead = if_ahead(connection, service);
  if (!ahead.empty() && (replica.is_alone() || !replica.is_serving())) return {.text = std::move(ahead)};
  if (replica.is_serving()) {
    if (connection.is_sessionless) {
      answer(connection, {}, {});
      return {Step::answered};
    }
    if (!is_new) {
      const state::Session* session = service.machine.find_session(request.session);
      const bool is_owner = session != nullptr && session->has_password(request.password);
      return {.step = Step::propose,
              .command = state::command::attach_session,
              .text = state::command::attach_session_body(request.session, request.password, connection.timeout),
              .resumes = is_owner ? request.session : SessionId{}};
    }
    if (service.machine.sessions().size() >= limits::sessions)
      return {.text = "there are too many sessions", .bound = Bound::sessions};
    return {Step::propose, state::command::open_session,
            state::command::open_session_body(host.random_bytes(wire::password_bytes), connection.timeout)};
  }

  if (!serves_read_only(service, replica) || !is_new || !reader.read<bool>())
    return {.text = fmt::format("this member does not serve ({})", describe(replica.condition()))};
  connection.is_local = true;
  const SessionId local{static_cast<std::int64_t>(settings.member << 56 | host.random_id() >> 8)};
  answer(connection, connection.is_sessionless ? SessionId{} : local, host.random_bytes(wire::password_bytes));
  return {Step::answered};
}

std::string finish_greeting(Connection& connection, const state::Outcome& outcome, const Service& service) {
  connection.caller.session = outcome.session;  // It is listed under that by now, even if it is refused.
  if (std::string ahead = if_ahead(connection, service); !ahead.empty()) return ahead;
  if (const state::Session* session = service.machine.find_session(outcome.session)) {
    connection.caller.attach = session->attach;
    answer(connection, outcome.session, session->password);
  } else {
    answer(connection, {}, std::string(wire::password_bytes, '\0'));
  }
  return {};
}

}  // namespace rookery::member
