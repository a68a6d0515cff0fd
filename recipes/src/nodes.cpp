#include "nodes.hpp"

#include <stdexcept>

#include "rookery/path.hpp"

namespace rookery::recipes {

std::string checked_path(std::string path) {
  if (!is_valid_path(path)) throw std::invalid_argument("a recipe needs a valid path, and not \"" + path + "\"");
  return path;
}

Co<Created> create_with_parents(Job& job, op::Create create) {
  // This loops because the server may delete an empty container before its child is created.
  while (true) {
    auto created = co_await job.call(create);
    const std::string parent(parent_of(create.path));
    if (created.error != Error::no_node || parent == "/") co_return std::move(created);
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
