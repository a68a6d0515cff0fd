#include "member/requests/handshake.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace rookery::member {
namespace {

/// Serving a client that has seen a later zxid than this member's would take the client back in time.
bool is_ahead(const ClientSession& client, const Service& service) {
  return client.handshake().last_zxid_seen > service.visible_zxid();
}

void close_as_ahead(ClientSession& client, const Service& service) {
  client.close(fmt::format("it has seen zxid {:#x}, and this server is at {:#x}",
                           to_int(client.handshake().last_zxid_seen), to_int(service.visible_zxid())));
}

void propose_attach(ClientSession& client, wire::OpCode command, std::string_view body, Proposals& proposals) {
  client.begin_attach();
  const replica::Ticket ticket = proposals.propose(command, body, &client);
  client.queue.push_write({0, state::command::open_session}, ticket, 0, client.opened.steady);
}

}  // namespace

bool serves_read_only(const Service& service, const replica::Replica& replica) {
  return service.settings.read_only_enabled && service.machine.ensemble() != 0 &&
         replica.condition().readiness == replica::Readiness::no_quorum;
}

void take_handshake(ClientSession& client, std::string_view frame, const Service& service, replica::Replica& replica,
                    Proposals& proposals, Host& host) {
  const Settings& settings = service.settings;
  if (!log_in_with_certificate(client, settings))
    return client.close_at(Bound::identity_bytes, "the subject of its certificate is too long");

  wire::Reader reader(frame);
  const auto request = reader.read<wire::ConnectRequest>();
  if (!reader.ok()) return client.close("its handshake is malformed");
  const Millis timeout =
      std::clamp(Millis(request.timeout_ms), settings.min_session_timeout, settings.max_session_timeout);
  client.on_handshake({timeout, request.last_zxid_seen, !reader.rest().empty()});
  const bool is_new = request.session == SessionId{};

  // A serving member of an ensemble does not refuse the client yet, because the member might be just a little behind.
  // It will have caught up once the handshake's command has come through the log, so `finish_handshake` checks again.
  if (is_ahead(client, service) && (replica.is_alone() || !replica.is_serving()))
    return close_as_ahead(client, service);

  if (!replica.is_serving()) {
    const bool accepts_read_only = reader.read<bool>();
    if (!serves_read_only(service, replica) || !is_new || !accepts_read_only)
      return client.close(fmt::format("this member does not serve ({})", describe(replica.condition())));
    const SessionId local{static_cast<std::int64_t>(settings.member << 56 | host.random_id() >> 8)};
    return client.answer_handshake(client.is_sessionless ? SessionId{} : local, host.random_bytes(wire::password_bytes),
                                   /*is_local=*/true);
  }

  if (client.is_sessionless) return client.answer_handshake({}, {});
  if (is_new) {
    const std::size_t left = settings.max_sessions - std::min(service.machine.sessions().size(), settings.max_sessions);
    if (left == 0) return client.close_at(Bound::sessions, "there are too many sessions");
    // A member knows only the sessions that have connected to it, so it assumes as many again on each other member.
    const std::size_t members = std::max<std::size_t>(service.machine.roster().size(), 1);
    if (!watch::is_within_share(client.address->sessions * members, left - 1))
      return client.close_at(Bound::sessions, "its address has too many sessions");
    return propose_attach(client, state::command::open_session,
                          state::command::open_session_body(host.random_bytes(wire::password_bytes), timeout),
                          proposals);
  }

  // On slow disks the attach_session command can take long to commit, and the session must not expire meanwhile.
  const state::Session* session = service.machine.find_session(request.session);
  if (session != nullptr && session->has_password(request.password))
    replica.session_tracker().touch(request.session, service.now.steady);
  propose_attach(client, state::command::attach_session,
                 state::command::attach_session_body(request.session, request.password, timeout), proposals);
}

void finish_handshake(ClientSession& client, const state::Outcome& outcome, const Service& service) {
  // ClientSessions already lists the client under this id, and needs the id to remove a client that is refused here.
  client.caller.session = outcome.session;
  if (is_ahead(client, service)) return close_as_ahead(client, service);
  if (const state::Session* session = service.machine.find_session(outcome.session)) {
    client.caller.attach = session->attach;
    client.answer_handshake(outcome.session, session->password);
  } else {
    client.answer_handshake({}, std::string(wire::password_bytes, '\0'));
  }
  client.note_reply({0, state::command::open_session}, service.now.steady - client.opened.steady);
}

}  // namespace rookery::member
