#pragma once

// Reads a JAAS file: Java's login configuration, from which ZooKeeper takes its SASL users or its keytab.

#include <string>
#include <string_view>

#include "security/settings.hpp"

namespace rookery::config {

/// Adds the passwords or the keytab in the named `section` to `settings`. Throws Failure. The message never quotes the
/// file, which holds passwords.
void parse_jaas(std::string_view text, const std::string& source, std::string_view section,
                security::SaslSettings& settings);

}  // namespace rookery::config
