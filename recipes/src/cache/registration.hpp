#pragma once

#include <optional>
#include <string>

#include "rookery/recipes/service_registry.hpp"

namespace rookery::recipes::cache {

/// Returns a function that registers an instance under `directory`. Each call of that function picks a new id.
Start<Registration> registering(const Client& client, const std::string& directory, const std::string& address,
                                std::string data, std::optional<Acl> acl, Millis timeout);

/// Parses a node's name. If another program made the node, its name is used as the address, and its czxid as the id.
Instance instance_of(const CachedNode& node);

}  // namespace rookery::recipes::cache
