#pragma once

// Handlers for the admin.* keys, which configure HTTP.

#include "server/config/keys.hpp"

namespace rookery::config {

void set_http_port(const Property& property, Draft& draft);
void set_command_path(const Property& property, Draft& draft);
void set_idle_time(const Property& property, Draft& draft);
void set_allowed_hosts(const Property& property, Draft& draft);
void set_remote_node_access(const Property& property, Draft& draft);

/// Completes and checks the HTTP settings. Call this after all keys have been applied. Throws Failure.
void finish_http(Draft& draft);

}  // namespace rookery::config
