#include "nodes.hpp"

#include <stdexcept>

namespace rookery::recipes {

std::string checked_path(std::string path) {
  if (!path.starts_with('/') || (path.size() > 1 && path.ends_with('/'))) {
    throw std::invalid_argument("a recipe's path must start with a slash and not end with one: \"" + path + "\"");
  }
  return path;
}

std::string child_of(std::string_view directory, std::string_view name) {
  return std::string(directory == "/" ? "" : directory).append("/").append(name);
}

Co<Created> create_with_parents(Job& job, op::Create create) {
  // A loop, because the server may reap a container before its child has arrived.
  while (true) {
    auto created = co_await job.call(create);
    const std::string parent = create.path.substr(0, create.path.rfind('/'));
    if (created.error != Error::no_node || parent.empty()) co_return std::move(created);
    const op::Create container(parent, {}, CreateMode::container, create.acl);
    const auto ensured = co_await ensure_node(job, container);
    if (!ensured) co_return {ensured.error};
  }
}

Co<Done> ensure_node(Job& job, op::Create create) {
  while (true) {
    const auto created = co_await create_with_parents(job, create);
    if (created.error == Error::node_exists) co_return {};
    if (created.error != Error::outcome_unknown) co_return {created.error};
  }
}

}  // namespace rookery::recipes
