#include "member/requests/audit.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/utf8.hpp"
#include "member/requests/login.hpp"
#include "wire/multi.hpp"

namespace rookery::member {
namespace {

using wire::OpCode;

/// The id of a digest holds a hash that passwords can be tested against.
std::string name_for(std::string_view scheme, std::string_view id) {
  return fmt::format("{}:{}", scheme, scheme == "digest" ? digest_user_safe_to_log(id) : id);
}

std::string actor_of(const ClientSession* connection) {
  if (connection == nullptr) return "user=server";
  std::string text = fmt::format("session={:#x} ip={}", static_cast<std::uint64_t>(connection->caller.session),
                                 connection->peer.address);
  for (const auto& [scheme, id] : connection->caller.identities) {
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

void write_line(const ClientSession* connection, std::string_view operation, std::string_view details, Error result) {
  log::info("audit: {} operation={}{} result={}", actor_of(connection), operation, details,
            result == Error::ok ? "success" : fmt::format("failure error={}", name_of(result)));
}

std::string_view operation_of(ChangeType type) {
  if (type == ChangeType::added) return "create";
  if (type == ChangeType::removed) return "delete";
  return type == ChangeType::data_changed ? "setData" : "setAcl";
}

/// Empty unless it writes one node.
std::string_view operation_of(OpCode op) {
  switch (op) {
    case OpCode::create:
    case OpCode::create2:
    case OpCode::create_container:
    case OpCode::create_ttl:
      return operation_of(ChangeType::added);
    case OpCode::remove:
      return operation_of(ChangeType::removed);
    case OpCode::set_data:
      return operation_of(ChangeType::data_changed);
    case OpCode::set_acl:
      return operation_of(ChangeType::acl_changed);
    default:
      return "";
  }
}

}  // namespace

void audit(const ClientSession* connection, std::string_view operation, Error result) {
  write_line(connection, operation, "", result);
}

void audit_expiry(const ClientSession& connection, SessionId session, Error result) {
  const std::string target = fmt::format(" target={:#x}", static_cast<std::uint64_t>(session));
  write_line(&connection, "expireSession", session == SessionId{} ? "" : target, result);
}

void audit(const ClientSession* connection, const state::Command& command, Error result, std::string_view reply,
           std::span<const state::Change> changes) {
  if (command.op == OpCode::reconfig) return audit(connection, "reconfig", result);
  for (const state::Change& change : changes) {
    std::string details = fmt::format(" znode={}", in_quotes(change.path));
    if (change.type == ChangeType::added || change.type == ChangeType::acl_changed)
      details += fmt::format(" acl={}", in_quotes(text_of(change.acl->list())));
    write_line(connection, operation_of(change.type), details, Error::ok);
  }
  if (command.op == OpCode::multi && result == Error::ok) result = wire::failure_of_multi(reply);
  if (result == Error::ok) return;
  if (command.op == OpCode::multi) return audit(connection, "multiOperation", result);
  if (const std::string_view operation = operation_of(command.op); !operation.empty()) {
    const auto path = wire::Reader(command.body).read<std::string_view>();  // Each of them starts with it.
    write_line(connection, operation, fmt::format(" znode={}", in_quotes(path)), result);
  }
}

}  // namespace rookery::member
