#include "member/state/transaction.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "member/state/quota.hpp"
#include "rookery/path.hpp"
#include "wire/stream.hpp"

namespace rookery::state {
namespace {

using wire::OpCode;

constexpr std::int64_t longest_ttl_ms = (std::int64_t{1} << 40) - 1;

/// All that create and delete ask of a path before they look for its parent.
bool has_parent(std::string_view path) {
  return path.find('/') != std::string_view::npos && path.find('\0') == std::string_view::npos;
}

bool is_built_in(std::string_view path) {
  return path == "/" || path == "/zookeeper" || path == quota_root_path || path == config_path;
}

bool is_sequential(CreateMode mode) {
  return mode == CreateMode::persistent_sequential || mode == CreateMode::ephemeral_sequential ||
         mode == CreateMode::ttl_sequential;
}

bool matches(std::int32_t expected, std::int32_t version) { return expected == any_version || expected == version; }

std::int64_t size_of(wire::Bytes data) { return std::ssize(data.value_or("")); }

OpCode result_type(OpCode op) {
  return op == OpCode::create_container || op == OpCode::create_ttl ? OpCode::create2 : op;
}

}  // namespace

Error Transaction::run(const wire::Operation& operation, Buffer& reply) {
  switch (operation.op) {
    case OpCode::set_data:
      return set_data(std::get<wire::SetDataRequest>(operation.request), reply);
    case OpCode::set_acl:
      return set_acl(std::get<wire::SetAclRequest>(operation.request), reply);
    case OpCode::remove:
      return remove(std::get<wire::VersionRequest>(operation.request));
    case OpCode::check:
      return check(std::get<wire::VersionRequest>(operation.request));
    default:
      return create(operation.op, std::get<wire::CreateTtlRequest>(operation.request), reply);
  }
}

void Transaction::run_multi(const std::vector<wire::Operation>& parts, Buffer& reply) {
  const std::size_t start = reply.size();
  Error error = Error::ok;
  std::size_t succeeded = 0;
  tree_.begin();
  for (; succeeded < parts.size(); ++succeeded) {
    wire::write(reply, wire::MultiHeader{result_type(parts[succeeded].op), false, Error::ok});
    error = run(parts[succeeded], reply);
    if (error != Error::ok) break;
  }

  if (error == Error::ok) {
    tree_.commit();
  } else {
    tree_.rollback();
    changes_.clear();
    reply.truncate(start);
    for (std::size_t part = 0; part < succeeded; ++part) wire::write_error_part(reply, Error::ok);
    wire::write_error_part(reply, error);
    for (std::size_t part = succeeded + 1; part < parts.size(); ++part) {
      wire::write_error_part(reply, Error::runtime_inconsistency);
    }
  }
  wire::write(reply, wire::end_of_multi);
}

Error Transaction::create(OpCode op, const wire::CreateTtlRequest& request, Buffer& reply) {
  const auto& [given_path, data, requested_acl, mode] = request.create;
  auto kind = kind_for(op, mode, request.ttl_ms);
  if (!kind) return kind.error();
  if (!has_parent(given_path)) return Error::bad_arguments;
  auto acl = acl_for(requested_acl);
  if (!acl) return acl.error();
  auto found = open(parent_of(given_path), permission::create);
  if (!found) return found.error();
  Node& parent = **found;

  std::string_view path = given_path;
  if (is_sequential(mode)) {
    const std::int64_t number = parent.family ? parent.family->created : 0;
    if (number > limits::sequence_number) return Error::sequence_exhausted;
    path = keep(fmt::format("{}{:010}", given_path, number));
  }
  if (!is_valid_path(path) || path == wire::extensions_path) return Error::bad_arguments;
  if (tree_.find(path) != nullptr) return Error::node_exists;
  if (parent.kind == NodeKind::ephemeral) return Error::no_children_for_ephemerals;
  const Growth growth{1, size_of(data)};
  Quota quota(tree_, path);
  if (rules_.enforce_quota && !quota.allows(growth)) return Error::quota_exceeded;
  if (!has_room(std::int64_t{limits::record_overhead_bytes} + std::ssize(path) + growth.data_bytes))
    return Error::tree_full;

  Node::Owner made =
      Node::make(base_name(path), *kind, *kind == NodeKind::ttl ? request.ttl_ms : to_int(caller_.session));
  made->data.assign(data);
  made->acl = *acl;
  Node& node = tree_.add(parent, std::move(made), path, stamp_);
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::added, path, stat, data, node.acl, parent.acl});
  start_counting(tree_, node, path);
  quota.charge(growth);

  wire::write(reply, path);
  if (op != OpCode::create) wire::write(reply, stat);
  return Error::ok;
}

Error Transaction::remove(const wire::VersionRequest& request) {
  if (!has_parent(request.path) || is_built_in(request.path)) return Error::bad_arguments;
  Node* node = tree_.find(request.path);
  const Node* parent = node != nullptr ? node->parent : tree_.find(parent_of(request.path));
  if (parent == nullptr) return Error::no_node;
  if (!parent->acl->permits(caller_, permission::remove)) return Error::no_auth;
  if (node == nullptr) return Error::no_node;
  if (!matches(request.version, node->version)) return Error::bad_version;
  if (node->child_count() > 0) return Error::not_empty;
  erase(*node, request.path);
  return Error::ok;
}

void Transaction::erase(Node& node, std::string_view path) {
  const Growth growth{-1, -size_of(node.data.bytes())};
  changes_.list.push_back({ChangeType::removed, path, {.czxid = node.czxid}, std::nullopt, node.acl, node.parent->acl});
  tree_.remove(node, path, stamp_.zxid);
  Quota(tree_, path).charge(growth);
}

Error Transaction::check(const wire::VersionRequest& request) const {
  auto node = open(request.path, permission::read);
  if (!node) return is_valid_path(request.path) ? node.error() : Error::bad_arguments;
  return matches(request.version, (*node)->version) ? Error::ok : Error::bad_version;
}

Error Transaction::set_data(const wire::SetDataRequest& request, Buffer& reply) {
  auto found = open(request.path, permission::write);
  // A path that leads to a node is valid, so only one that does not needs checking.
  if (!found) return is_valid_path(request.path) ? found.error() : Error::bad_arguments;
  Node& node = **found;
  const Growth growth{0, size_of(request.data) - size_of(node.data.bytes())};
  Quota quota(tree_, request.path);
  if (rules_.enforce_quota && !quota.allows(growth)) return Error::quota_exceeded;
  if (!matches(request.version, node.version)) return Error::bad_version;
  if (growth.data_bytes > 0 && !has_room(growth.data_bytes)) return Error::tree_full;

  tree_.set_data(node, request.data, stamp_);
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::data_changed, request.path, stat, request.data, node.acl});
  quota.charge(growth);
  wire::write(reply, stat);
  return Error::ok;
}

Error Transaction::set_acl(const wire::SetAclRequest& request, Buffer& reply) {
  if (!is_valid_path(request.path)) return Error::bad_arguments;
  auto acl = acl_for(request.acl);
  if (!acl) return acl.error();
  auto found = open(request.path, permission::admin);
  if (!found) return found.error();
  Node& node = **found;
  if (!matches(request.version, node.aversion)) return Error::bad_version;
  if ((*acl)->users == 0 && !has_room(0)) return Error::tree_full;  // A new ACL is already counted.

  const SharedAcl* old_acl = node.acl;
  tree_.set_acl(node, **acl, stamp_.zxid);
  const Stat stat = node.stat();
  changes_.list.push_back({ChangeType::acl_changed, request.path, stat, node.data.bytes(), node.acl, nullptr, old_acl});
  wire::write(reply, stat);
  return Error::ok;
}

/// The mode picks the kind. The opcodes for containers and times to live take only their own modes.
Result<NodeKind> Transaction::kind_for(OpCode op, CreateMode mode, std::int64_t ttl_ms) const {
  if (mode < CreateMode::persistent || mode > CreateMode::ttl_sequential) return Error::bad_arguments;
  if (mode == CreateMode::ttl || mode == CreateMode::ttl_sequential) {
    if (!rules_.extended_types) return Error::unimplemented;
    if (ttl_ms < 1 || ttl_ms > longest_ttl_ms) return Error::bad_arguments;
    return NodeKind::ttl;
  }
  if (op == OpCode::create_ttl) return Error::bad_arguments;
  if (mode == CreateMode::container) return NodeKind::container;
  if (op == OpCode::create_container) return Error::bad_arguments;
  const bool ephemeral = mode == CreateMode::ephemeral || mode == CreateMode::ephemeral_sequential;
  return ephemeral ? NodeKind::ephemeral : NodeKind::persistent;
}

Result<SharedAcl*> Transaction::acl_for(wire::AclList requested) {
  auto encoded = resolve_acl(requested, caller_, rules_.extra_schemes);
  if (!encoded) return encoded.error();
  return &tree_.acls().intern(*encoded);
}

Result<Node*> Transaction::open(std::string_view path, std::int32_t permissions) const {
  Node* node = tree_.find(path);
  if (node == nullptr) return Error::no_node;
  if (!node->acl->permits(caller_, permissions)) return Error::no_auth;
  return node;
}

bool Transaction::has_room(std::int64_t bytes) const { return tree_.bytes() + bytes <= rules_.max_tree_bytes; }

}  // namespace rookery::state
