#pragma once

#include "config/keys.hpp"

namespace rookery::config {

/// Lets ACLs name "sasl" or "x509".
void allow_scheme(const std::string& scheme, Draft& draft);

/// Once all keys are in: reads the JAAS file, and checks that a client could log in as is demanded. Throws Failure.
void settle_client_security(Draft& draft);

}  // namespace rookery::config
