#include "member/requests/audit.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/utf8.hpp"
#include "member/requests/login.hpp"
#include "member/state/proposal.hpp"
#include "wire/multi.hpp"
#include "wire/operations.hpp"

namespace rookery::member {
namespace {

using wire::OpCode;

/// Leaves out the hash in a digest id, because a reader of the log could test passwords against it.
std::string name_for(std::string_view scheme, std::string_view id) {
  return fmt::format("{}:{}", scheme, scheme == "digest" ? digest_user_safe_to_log(id) : id);
}

std::string actor_of(const ClientSession* client) {
  if (client == nullptr) return "user=server";
  std::string text =
      fmt::format("session={:#x} ip={}", static_cast<std::uint64_t>(client->caller.session), client->peer.address);
  for (const auto& [scheme, id] : client->caller.identities) {
    if (scheme != "ip") text += fmt::format(" user={}", in_quotes(scheme == "super" ? scheme : name_for(scheme, id)));
  }
  return text;
}

std::string text_of(wire::AclList acl) {
  constexpr std::string_view letters = "rwcda";  // In the order of their bits.
  std::string text;
  for (const wire::AclEntryView& entry : acl) {
    text += fmt::format("{}{}:", text.empty() ? "" : ",", name_for(entry.scheme, entry.id));
    for (std::size_t bit = 0; bit < letters.size(); ++bit) {
      if ((entry.permissions >> bit & 1) != 0) text += letters[bit];
    }
  }
  return text;
}

void write_line(const ClientSession* client, std::string_view operation, std::string_view details, Error result) {
  log::info("audit: {} operation={}{} result={}", actor_of(client), operation, details,
            result == Error::ok ? "success" : fmt::format("failure error={}", name_of(result)));
}

/// A change is logged under the name of the request that makes such a change.
std::string_view operation_of(ChangeType type) {
  if (type == ChangeType::added) return wire::row::create.audit_name;
  if (type == ChangeType::removed) return wire::row::remove.audit_name;
  return type == ChangeType::data_changed ? wire::row::set_data.audit_name : wire::row::set_acl.audit_name;
}

void write_failure(const ClientSession* client, OpCode op, std::string_view body, Error error) {
  const wire::Operation& operation = wire::describe(op);
  if (operation.audit_name.empty()) return;
  const std::string details =
      operation.starts_with_path ? fmt::format(" znode={}", in_quotes(wire::path_of(op, body))) : "";
  write_line(client, operation.audit_name, details, error);
}

}  // namespace

void audit(const ClientSession* client, std::string_view operation, Error result) {
  write_line(client, operation, "", result);
}

void audit_refusal(const ClientSession& client, OpCode op, std::string_view body, Error error) {
  write_failure(&client, op, body, error);
}

void audit_expiry(const ClientSession& client, SessionId session, Error result) {
  const std::string target = fmt::format(" target={:#x}", static_cast<std::uint64_t>(session));
  write_line(&client, wire::row::expire_session.audit_name, session == SessionId{} ? "" : target, result);
}

void audit_change(const ClientSession* client, const state::Command& command, const state::Change& change) {
  if (command.op == OpCode::reconfig) return;
  std::string details = fmt::format(" znode={}", in_quotes(change.path));
  if (change.type == ChangeType::added || change.type == ChangeType::acl_changed)
    details += fmt::format(" acl={}", in_quotes(text_of(change.acl->list())));
  write_line(client, operation_of(change.type), details, Error::ok);
}

void audit_outcome(const ClientSession* client, const state::Command& command, Error result, std::string_view reply) {
  if (command.op == OpCode::reconfig) return audit(client, wire::row::reconfig.audit_name, result);
  if (command.op == OpCode::multi && result == Error::ok) result = wire::failure_of_multi(reply);
  if (result == Error::ok) return;
  // HTTP sends a conditional write as a multi. If it fails, log the write inside it, so that the line names the node.
  const auto guarded = command.op == OpCode::multi ? state::as_guarded_write(command.body) : std::nullopt;
  if (guarded) return write_failure(client, guarded->op, guarded->body, result);
  write_failure(client, command.op, command.body, result);
}

}  // namespace rookery::member
