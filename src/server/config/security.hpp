#pragma once

// The keys that say who clients are and what they may do.

#include "server/config/keys.hpp"

namespace rookery::config {

void set_client_auth(const Property& property, Draft& draft);
void set_protocols(const Property& property, Draft& draft);
void add_super_user(const Property& property, Draft& draft);
void set_x509_super_user(const Property& property, Draft& draft);
void set_skip_acl(const Property& property, Draft& draft);
void set_super_digest(const Property& property, Draft& draft);
void add_auth_provider(const Property& property, Draft& draft);

/// Lets ACLs name "sasl" or "x509".
void allow_scheme(const std::string& scheme, Draft& draft);

/// Once all keys are in: reads the JAAS file, and checks that a client could log in as is demanded. Throws Failure.
void settle_client_security(Draft& draft);

}  // namespace rookery::config
