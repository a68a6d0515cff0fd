#pragma once

#include <optional>
#include <string>

#include "rookery/recipes/service_registry.hpp"

namespace rookery::recipes::cache {

/// Registers an instance under `directory`, with an id that is new each time that this is started.
Start<Registration> registering(const Client& client, const std::string& directory, const std::string& address,
                                std::string data, std::optional<Acl> acl, Millis timeout);

/// A node that someone made by other means has its name for an address, and its czxid for an id.
Instance instance_of(const CachedNode& node);

}  // namespace rookery::recipes::cache
