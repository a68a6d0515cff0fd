#pragma once

// Every key that Rookery or ZooKeeper 3.9 knows, and what Rookery does with it.

#include <optional>
#include <string_view>
#include <vector>

#include "server/config/load.hpp"

namespace rookery::config {

/// A configuration that is still being read. A setting whose default or meaning depends on other keys is kept here
/// until all keys have been applied. A field of type Property remembers where the key was set, for error messages.
struct Draft {
  Warn warn;
  Config config;

  std::optional<Millis> min_session_timeout;
  std::optional<Millis> max_session_timeout;
  std::optional<std::size_t> max_reply_bytes;
  std::optional<std::size_t> max_buffer_bytes;

  std::optional<Property> client_port;
  std::optional<Property> client_address;
  std::optional<Property> dynamic_file;
  std::optional<Property> peer_type;
  std::vector<Property> member_lines;

  std::optional<Property> jaas_file;
  std::string jaas_section = "Server";
  std::string sasl_super_password;
  /// A key that has no effect unless clients can log in with SASL, kept for a warning.
  std::optional<Property> expects_sasl;
  std::optional<Property> expects_x509;  ///< A key that has no effect unless clients can log in with a certificate.
  std::optional<Property> requires_sasl;
  std::optional<Property> enforces_login;
  std::optional<Property> enforced_schemes;

  bool serves_http = true;
  std::optional<Property> forces_https;
  std::optional<Property> offers_https;
  std::optional<Property> needs_http_certificates;
};

/// Returns `key` without the prefix "zookeeper.", which it has when it is written as a Java system property.
std::string_view plain_key(std::string_view key);

/// Applies one property to `draft`, or warns if its key is unknown. Throws Failure.
void apply(const Property& property, Draft& draft);

}  // namespace rookery::config
