#pragma once

// The admin.* keys.

#include "server/config/keys.hpp"

namespace rookery::config {

void set_http_port(const Property& property, Draft& draft);
void set_command_path(const Property& property, Draft& draft);
void set_idle_time(const Property& property, Draft& draft);
void set_allowed_hosts(const Property& property, Draft& draft);
void set_remote_node_access(const Property& property, Draft& draft);

/// Once all keys are in. Throws Failure.
void settle_http(Draft& draft);

}  // namespace rookery::config
