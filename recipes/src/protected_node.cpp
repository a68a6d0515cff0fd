#include "protected_node.hpp"

#include <algorithm>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <vector>

#include "nodes.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {

ProtectedNode::ProtectedNode(const Job& job, std::string directory, std::string_view kind)
    : client_(job.client()),
      node_{std::move(directory), ("_c_" + to_string(boost::uuids::random_generator()()) + "-").append(kind)} {}

ProtectedNode::ProtectedNode(ProtectedNode&& other) noexcept
    : client_(std::move(other.client_)), node_(std::exchange(other.node_, {})) {}

ProtectedNode::~ProtectedNode() {
  if (!node_.may_exist || client_.status().state == State::closed) return;
  in_background(client_, [node = std::move(node_)](Job& job) mutable { return node.remove(job); });
}

std::string ProtectedNode::path() const { return child_path(node_.directory, node_.name); }

Co<Zxid> ProtectedNode::create(Job& job, const std::string& data, const std::optional<Acl>& acl) {
  const op::Create request(child_path(node_.directory, node_.prefix), data, CreateMode::ephemeral_sequential, acl);
  while (true) {
    const auto created = co_await create_with_parents(job, request);
    node_.may_exist = created || created.error == Error::outcome_unknown;
    if (!node_.may_exist) co_return {created.error};
    if (created) {
      node_.name = base_name(created->path);
      co_return {.payload = created->stat.czxid};
    }

    const auto found = co_await node_.find(job);
    if (found.error == Error::no_node) continue;
    if (!found) co_return {found.error};
    const auto node = co_await job.call(op::Get(path()));
    co_return {node.error, node.payload.stat.czxid};
  }
}

Co<Done> ProtectedNode::set_with_receipt(Job& job, const op::Set& change, const std::optional<Acl>& acl) {
  const op::Multi both({change, op::Create(child_path(node_.directory, node_.prefix), {}, CreateMode::ephemeral, acl)});
  const auto done = co_await job.call(both);
  node_.may_exist = done || done.error == Error::outcome_unknown;
  if (done) node_.name = node_.prefix;
  if (done.error != Error::outcome_unknown) co_return {done.error};

  const auto found = co_await node_.find(job);
  if (found.error == Error::no_node) co_return {Error::connection_loss};
  co_return {found ? Error::ok : Error::outcome_unknown};
}

/// Looks for the node by its prefix, after the reply to its creation was lost. Returns `no_node` if it was not created.
Co<Done> ProtectedNode::OwnNode::find(Job& job) {
  // The create may have gone through another server, so the server that answers now must sync first.
  const auto children = co_await read_latest(job, op::GetChildren(directory));
  if (!children && children.error != Error::no_node) co_return {children.error};

  const std::vector<std::string>& names = children.payload.names;
  const auto ours = std::ranges::find_if(names, [&](const std::string& child) { return child.starts_with(prefix); });
  may_exist = ours != names.end();
  if (!may_exist) co_return {Error::no_node};
  name = *ours;
  co_return {};
}

Co<Done> ProtectedNode::OwnNode::remove(Job& job) {
  if (name.empty()) {
    const auto found = co_await find(job);
    if (!found) co_return found;
  }
  for (bool lost_a_reply = false;; lost_a_reply = true) {
    const auto removed = co_await job.call(op::Remove(child_path(directory, name)));
    if (removed.error == Error::outcome_unknown) continue;
    if (removed || removed.error == Error::no_node) may_exist = false;
    co_return {lost_a_reply && !may_exist ? Error::ok : removed.error};
  }
}

}  // namespace rookery::recipes
