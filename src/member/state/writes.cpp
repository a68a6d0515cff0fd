// The handlers of the writes all have the same shape: a context, the decoded request and the reply buffer.
//
// A handler makes ZooKeeper's checks in ZooKeeper's order, because the order decides which error a client gets. If a
// check fails, the handler returns the error and has changed neither the nodes nor the reply. Otherwise the checks
// yield a mutation. The handler gives that mutation to the applier, and appends the body of the reply.

#include "member/state/writes.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "rookery/path.hpp"
#include "wire/body.hpp"

namespace rookery::state {
namespace writes {
namespace {

using wire::OpCode;

/// ZooKeeper stores a time to live in 40 bits.
constexpr std::int64_t longest_ttl_ms = (std::int64_t{1} << 40) - 1;
constexpr std::int64_t no_ttl = -1;

/// The only check that ZooKeeper's create and delete make on a path before they look for its parent.
bool has_parent(std::string_view path) {
  return path.find('/') != std::string_view::npos && path.find('\0') == std::string_view::npos;
}

bool is_sequential(CreateMode mode) {
  return mode == CreateMode::persistent_sequential || mode == CreateMode::ephemeral_sequential ||
         mode == CreateMode::ttl_sequential;
}

bool matches(std::int32_t expected, std::int32_t version) { return expected == any_version || expected == version; }

/// Versions wrap around. They skip -1, which in a request means "any version".
std::int32_t next_version(std::int32_t version) {
  const auto next = static_cast<std::int32_t>(static_cast<std::uint32_t>(version) + 1);
  return next == any_version ? 0 : next;
}

/// The mode decides the kind of node. createContainer and createTTL accept only their own modes.
Result<NodeKind> kind_for(const Rules& rules, OpCode op, CreateMode mode, std::int64_t ttl_ms) {
  if (mode < CreateMode::persistent || mode > CreateMode::ttl_sequential) return Error::bad_arguments;
  if (mode == CreateMode::ttl || mode == CreateMode::ttl_sequential) {
    if (!rules.extended_types) return Error::unimplemented;
    if (ttl_ms < 1 || ttl_ms > longest_ttl_ms) return Error::bad_arguments;
    return NodeKind::ttl;
  }
  if (op == OpCode::create_ttl) return Error::bad_arguments;
  if (mode == CreateMode::container) return NodeKind::container;
  if (op == OpCode::create_container) return Error::bad_arguments;
  const bool is_ephemeral = mode == CreateMode::ephemeral || mode == CreateMode::ephemeral_sequential;
  return is_ephemeral ? NodeKind::ephemeral : NodeKind::persistent;
}

/// Validates the ACL that a client sent, and adds it to the table. From then on it counts against maxTreeBytes.
Result<SharedAcl*> intern_acl(const WriteContext& context, wire::AclList requested) {
  auto encoded = resolve_acl(requested, context.caller, context.rules.extra_schemes);
  if (!encoded) return encoded.error();
  return &context.acls.intern(*encoded);
}

/// The node at `path`, provided that its ACL gives the caller one of `permissions`.
Result<Node*> find_permitted(const WriteContext& context, std::string_view path, std::int32_t permissions) {
  Node* node = context.tree.find(path);
  if (node == nullptr) return Error::no_node;
  if (!node->acl->permits(context.caller, permissions)) return Error::no_auth;
  return node;
}

bool quota_allows(const WriteContext& context, std::string_view path, Growth growth) {
  return !context.rules.enforce_quota || Quota(context.tree, path).allows(growth);
}

/// Whether the tree stays within maxTreeBytes if it grows by `bytes`.
bool has_room(const WriteContext& context, std::int64_t bytes) {
  return context.tree.bytes() + bytes <= context.rules.max_tree_bytes;
}

Result<mutation::Create> check_create(const WriteContext& context, OpCode op, const wire::CreateRequest& request,
                                      std::int64_t ttl_ms) {
  auto kind = kind_for(context.rules, op, request.mode, ttl_ms);
  if (!kind) return kind.error();
  if (!has_parent(request.path)) return Error::bad_arguments;
  auto acl = intern_acl(context, request.acl);
  if (!acl) return acl.error();
  auto found = find_permitted(context, parent_of(request.path), permission::create);
  if (!found) return found.error();
  Node& parent = **found;

  std::string_view path = request.path;
  if (is_sequential(request.mode)) {
    const std::int64_t number = parent.child_counters().created;
    if (number > limits::sequence_number) return Error::sequence_exhausted;
    path = context.applier.keep(fmt::format("{}{:010}", request.path, number));
  }
  if (!is_valid_path(path) || path == wire::extensions_path) return Error::bad_arguments;
  if (context.tree.find(path) != nullptr) return Error::node_exists;
  if (parent.kind == NodeKind::ephemeral) return Error::no_children_for_ephemerals;
  const Growth growth = growth_of_create(request.data);
  if (!quota_allows(context, path, growth)) return Error::quota_exceeded;
  if (!has_room(context, std::int64_t{limits::record_overhead_bytes} + std::ssize(path) + growth.data_bytes))
    return Error::tree_full;

  const std::int64_t owner_or_ttl = *kind == NodeKind::ttl ? ttl_ms : to_int(context.caller.session);
  return mutation::Create{&parent, path, request.data, *acl, *kind, owner_or_ttl};
}

Result<mutation::Remove> check_remove(const WriteContext& context, const wire::VersionRequest& request) {
  if (!has_parent(request.path) || is_built_in(request.path)) return Error::bad_arguments;
  Node* node = context.tree.find(request.path);
  const Node* parent = node != nullptr ? node->parent : context.tree.find(parent_of(request.path));
  if (parent == nullptr) return Error::no_node;
  if (!parent->acl->permits(context.caller, permission::remove)) return Error::no_auth;
  if (node == nullptr) return Error::no_node;
  if (!matches(request.version, node->version)) return Error::bad_version;
  if (node->child_count() > 0) return Error::not_empty;
  return mutation::Remove{node, request.path};
}

Result<mutation::SetData> check_set_data(const WriteContext& context, const wire::SetDataRequest& request) {
  auto found = find_permitted(context, request.path, permission::write);
  // ZooKeeper validates the path first. A path that leads to a node is valid, so a write that succeeds can skip that.
  if (!found) return is_valid_path(request.path) ? found.error() : Error::bad_arguments;
  Node& node = **found;
  const Growth growth = growth_of_set_data(node, request.data);
  if (!quota_allows(context, request.path, growth)) return Error::quota_exceeded;
  if (!matches(request.version, node.version)) return Error::bad_version;
  if (growth.data_bytes > 0 && !has_room(context, growth.data_bytes)) return Error::tree_full;
  return mutation::SetData{&node, request.path, request.data, next_version(node.version)};
}

Result<mutation::SetAcl> check_set_acl(const WriteContext& context, const wire::SetAclRequest& request) {
  if (!is_valid_path(request.path)) return Error::bad_arguments;
  auto acl = intern_acl(context, request.acl);
  if (!acl) return acl.error();
  auto found = find_permitted(context, request.path, permission::admin);
  if (!found) return found.error();
  Node& node = **found;
  if (!matches(request.version, node.aversion)) return Error::bad_version;
  // The tree grows only if no node uses this ACL yet. intern_acl has already counted the ACL's bytes.
  if ((*acl)->users == 0 && !has_room(context, 0)) return Error::tree_full;
  return mutation::SetAcl{&node, request.path, *acl, next_version(node.aversion)};
}

/// Serves all four opcodes that create a node. Only the oldest, `create`, has no Stat in its reply.
Error create_node(const WriteContext& context, OpCode op, const wire::CreateRequest& request, std::int64_t ttl_ms,
                  Buffer& reply) {
  auto mutation = check_create(context, op, request, ttl_ms);
  if (!mutation) return mutation.error();
  const Stat stat = context.applier.apply(*mutation);
  wire::write(reply, mutation->path);
  if (op != OpCode::create) wire::write(reply, stat);
  return Error::ok;
}

// The handlers.

Error create(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply) {
  return create_node(context, OpCode::create, request, no_ttl, reply);
}

Error create2(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply) {
  return create_node(context, OpCode::create2, request, no_ttl, reply);
}

Error create_container(const WriteContext& context, const wire::CreateRequest& request, Buffer& reply) {
  return create_node(context, OpCode::create_container, request, no_ttl, reply);
}

Error create_ttl(const WriteContext& context, const wire::CreateTtlRequest& request, Buffer& reply) {
  return create_node(context, OpCode::create_ttl, request.create, request.ttl_ms, reply);
}

Error remove(const WriteContext& context, const wire::VersionRequest& request, Buffer& /*reply*/) {
  auto mutation = check_remove(context, request);
  if (!mutation) return mutation.error();
  context.applier.apply(*mutation);
  return Error::ok;
}

Error check(const WriteContext& context, const wire::VersionRequest& request, Buffer& /*reply*/) {
  auto node = find_permitted(context, request.path, permission::read);
  if (!node) return is_valid_path(request.path) ? node.error() : Error::bad_arguments;
  return matches(request.version, (*node)->version) ? Error::ok : Error::bad_version;
}

/// Unlike a version, a czxid also tells a node from one that was deleted and created again at the same path.
Error check_czxid(const WriteContext& context, const wire::CzxidRequest& request, Buffer& /*reply*/) {
  auto node = find_permitted(context, request.path, permission::read);
  if (!node) return is_valid_path(request.path) ? node.error() : Error::bad_arguments;
  return (*node)->czxid == request.czxid ? Error::ok : Error::bad_version;
}

Error set_data(const WriteContext& context, const wire::SetDataRequest& request, Buffer& reply) {
  auto mutation = check_set_data(context, request);
  if (!mutation) return mutation.error();
  wire::write(reply, context.applier.apply(*mutation));
  return Error::ok;
}

Error set_acl(const WriteContext& context, const wire::SetAclRequest& request, Buffer& reply) {
  auto mutation = check_set_acl(context, request);
  if (!mutation) return mutation.error();
  wire::write(reply, context.applier.apply(*mutation));
  return Error::ok;
}

// Some bodies that are well formed alone are malformed as a part of a multi.

template <class Body>
bool is_valid_part(const Body& /*request*/) {
  return true;
}

/// ZooKeeper's decoder of multis rejects a create that has a null ACL, an unknown mode, or a mode with a time to live.
bool is_valid_part(const wire::CreateRequest& request) {
  return request.mode >= CreateMode::persistent && request.mode <= CreateMode::container && !request.acl.is_null();
}

template <class Body>
std::string_view data_of(const Body& request) {
  if constexpr (requires { request.create; }) {
    return data_of(request.create);
  } else if constexpr (requires { request.data; }) {
    return request.data.value_or("");
  } else {
    return {};
  }
}

/// Checking and storing an ACL takes far longer than copying as many bytes of data.
template <class Body>
void add_work(Slice& slice, const Body& request) {
  if constexpr (requires { request.create; }) {
    add_work(slice, request.create);
  } else {
    slice.add_node(request.path.size());
    slice.add_copy(data_of(request).size());
    if constexpr (requires { request.acl; }) slice.add(request.acl.size() / 2);
  }
}

}  // namespace
}  // namespace writes

Error run_write(const WriteContext& context, wire::OpCode op, wire::Reader& body, Buffer& reply, Slice& slice) {
  const std::size_t dirty_bytes = context.tree.dirty().bytes();
  slice.add_acl_check(context.caller.identities.size());
  Error error = Error::ok;
  switch (op) {
#define ROOKERY_WRITE(name, opcode, privilege, Body, handler, since, ...) \
  case wire::OpCode::name: {                                              \
    using namespace writes;                                               \
    const auto request = wire::read_body<Body>(body);                     \
    ROOKERY_CHECK(body.ok() && context.behaviour >= (since));             \
    add_work(slice, request);                                             \
    error = writes::handler(context, request, reply);                     \
    break;                                                                \
  }
#include "wire/operations.def"
    default:
      wire::wrong_kind(op);
  }
  // Before a node changes, a checkpoint that is under way may have to copy its old data.
  slice.add_copy(context.tree.dirty().bytes() - dirty_bytes);
  return error;
}

std::string_view data_of_write(wire::OpCode op, std::string_view body) {
  wire::Reader reader(body);
  switch (op) {
#define ROOKERY_WRITE(name, opcode, privilege, Body, ...) \
  case wire::OpCode::name: {                              \
    using namespace writes;                               \
    return data_of(wire::read_body<Body>(reader));        \
  }
#include "wire/operations.def"  // NOLINT(readability-duplicate-include)
    default:
      return {};
  }
}

void skip_write(wire::OpCode op, wire::Reader& body, bool is_in_multi) {
  switch (op) {
#define ROOKERY_WRITE(name, opcode, privilege, Body, ...)    \
  case wire::OpCode::name: {                                 \
    using namespace writes;                                  \
    const auto request = wire::read_body<Body>(body);        \
    if (is_in_multi && !is_valid_part(request)) body.fail(); \
    return;                                                  \
  }
#include "wire/operations.def"  // NOLINT(readability-duplicate-include)
    default:
      wire::wrong_kind(op);
  }
}

}  // namespace rookery::state
