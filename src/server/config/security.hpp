#pragma once

// Handlers for the keys that configure the authentication and authorization of clients.

#include "server/config/keys.hpp"

namespace rookery::config {

void set_client_auth(const Property& property, Draft& draft);
void set_protocols(const Property& property, Draft& draft);
void add_super_user(const Property& property, Draft& draft);
void set_x509_super_user(const Property& property, Draft& draft);
void set_skip_acl(const Property& property, Draft& draft);
void set_super_digest(const Property& property, Draft& draft);
void add_auth_provider(const Property& property, Draft& draft);

/// Allows ACLs to use `scheme`, which is "sasl" or "x509".
void allow_scheme(const std::string& scheme, Draft& draft);

/// Reads the JAAS file, and checks that clients can log in with every scheme that the settings require. Call this after
/// all keys have been applied. Throws Failure.
void finish_client_security(Draft& draft);

}  // namespace rookery::config
