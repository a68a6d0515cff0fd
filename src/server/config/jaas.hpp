#pragma once

// Java's login configuration, from which ZooKeeper takes its SASL users or its keytab.

#include <string>
#include <string_view>

#include "security/settings.hpp"

namespace rookery::config {

/// Adds the passwords or the keytab of that section to `settings`. Throws Failure, which quotes nothing of the file.
void parse_jaas(std::string_view text, const std::string& source, std::string_view section,
                security::SaslSettings& settings);

}  // namespace rookery::config
