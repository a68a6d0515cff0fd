// The rare requests that are taken only when all before them are answered: logins and operators' requests.

#include "member/inspect/inspector.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/backup.hpp"
#include "member/requests/ensemble_requests.hpp"
#include "member/requests/login.hpp"
#include "member/requests/pipeline.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::member {
namespace {

using wire::OpCode;

/// Slows the guessing of passwords. It also lets kazoo, which reports a session before it logs in, see the two apart.
constexpr Millis failed_login_delay{250};

}  // namespace

Pipeline::Refusal Pipeline::take_about_members(Connection& connection, wire::RequestHeader header,
                                               std::string_view body) {
  const Verdict verdict = consider(header.op, body, connection.caller, service_, replica_, host_.network());
  if (verdict.is_command) return take_write(connection, header, OpCode::reconfig, verdict.body);
  if (service_.settings.audit && verdict.error != Error::ok) audit(&connection, "reconfig", verdict.error);
  reply(connection, header, verdict.error, verdict.body);
  return {};
}

void Pipeline::take_exclusive(Connection& connection, wire::RequestHeader header, std::string_view body) {
  if (header.op == OpCode::auth) {
    const auto request = wire::decode<wire::AuthRequest>(body);
    connection.seat = {};
    const Error error = request && log_in(connection, *request, service_.settings) ? Error::ok : Error::auth_failed;
    if (service_.settings.audit) audit(&connection, "login", error);
    if (request && error != Error::ok && lacks_room(*request))
      service_.bounds.note(Bound::identity_bytes, service_.now.steady);
    if (request && error != Error::ok && closings_.allows(service_.now.steady))
      log::warning("a login from {} has failed: {}", connection.peer.address, why_login_failed(*request));
    reply_outside_order(connection, header, {}, error);
  } else if (header.op == OpCode::sasl) {
    take_sasl(connection, header, body);
  } else if (is_inquiry(header.op)) {
    defer(connection, header, body);
  } else if (header.op == OpCode::read_checkpoint) {
    Buffer page;
    const Error error = read_checkpoint(connection, body, replica_.driver().applied().index, service_, host_, page);
    reply(connection, header, error, page.view());
  } else {
    reply_outside_order(connection, header, Zxid{-1}, Error::unimplemented);
  }
}

void Pipeline::defer(Connection& connection, wire::RequestHeader header, std::string_view body) {
  if (!is_super_user(connection.caller)) {
    if (service_.settings.audit && header.op == OpCode::expire_session) audit_expiry(connection, {}, Error::no_auth);
    return reply(connection, header, Error::no_auth);
  }
  connection.has_deferred = true;
  deferred_.push_back({connection.serial, header, std::string(body)});
}

Pipeline::Deferred Pipeline::take_deferred() {
  Deferred request = std::move(deferred_.front());
  deferred_.pop_front();
  return request;
}

void Pipeline::answer_deferred(Connection& connection, wire::RequestHeader header, Error error, std::string_view body) {
  connection.has_deferred = false;
  reply(connection, header, error, body, service_.now.steady - connection.input_arrived);
  service_.outbox.note(connection, body.size());
}

void Pipeline::take_sasl(Connection& connection, wire::RequestHeader header, std::string_view body) {
  using Status = SaslExchange::Step::Status;
  const auto answer = [&](Error error, wire::Bytes token = {}) {
    reply_outside_order(connection, header, {}, error, wire::encode(token));
  };
  if (!connection.sasl) connection.sasl = host_.start_sasl();
  if (!connection.sasl) {
    if (closings_.allows(service_.now.steady))
      log::warning("a SASL login from {} has failed: java.security.auth.login.config is not set",
                   connection.peer.address);
    if (service_.settings.audit) audit(&connection, "login", Error::auth_failed);
    return answer(Error::ok);  // As ZooKeeper answers without a JAAS file.
  }

  const auto step = connection.sasl->step(wire::Reader(body).read<wire::Bytes>().value_or(""));
  if (step.status == Status::more) return answer(Error::ok, step.token);
  connection.sasl.reset();
  connection.seat = {};
  const Settings& settings = service_.settings;
  const bool is_in = step.status == Status::done && log_in_as(connection.caller, {"sasl", step.name}, settings);
  if (settings.audit) audit(&connection, "login", is_in ? Error::ok : Error::auth_failed);
  // Java's client knows the end of a Kerberos login by the null token.
  if (is_in) return answer(Error::ok, step.token.empty() ? wire::Bytes() : wire::Bytes(step.token));
  if (closings_.allows(service_.now.steady))
    log::warning("a SASL login from {} has failed: {}", connection.peer.address, step.problem);
  connection.hold = {service_.now.steady + failed_login_delay};
  const bool is_required = std::ranges::count(settings.required_schemes, "sasl") > 0;
  answer(is_required ? Error::session_closed_require_auth : Error::auth_failed);
}

}  // namespace rookery::member
