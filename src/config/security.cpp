#include "config/security.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.hpp"
#include "config/jaas.hpp"
#include "config/values.hpp"

namespace rookery::config {
namespace {

void read_jaas(const Property& file, Draft& draft) {
  security::SaslSettings& sasl = draft.config.sasl;
  parse_jaas(read_small_file(file.value), file.value, draft.jaas_section, sasl);
  const auto super = sasl.passwords.find("super");
  if (super != sasl.passwords.end() && !draft.sasl_super_password.empty()) super->second = draft.sasl_super_password;
}

/// What is missing for anyone to log in with the scheme, or nothing.
std::string_view obstacle_to(std::string_view scheme, const server::Config& config) {
  if (scheme == "sasl") return config.sasl.is_on() ? "" : "nobody can log in without java.security.auth.login.config";
  if (scheme == "x509") {
    const bool asks = config.secure_port && config.client_tls.client_auth != security::ClientAuth::none;
    return asks ? "" : "nobody can log in without a secureClientPort that asks for certificates";
  }
  return scheme == "digest" || scheme == "ip" ? "" : "expected sasl, x509, digest or ip, with commas between";
}

void require_login(const Property& property, std::string_view schemes, server::Config& config) {
  for (const std::string_view scheme : split(schemes, ',')) {
    if (const std::string_view obstacle = obstacle_to(scheme, config); !obstacle.empty()) reject(property, obstacle);
    config.settings.required_schemes.emplace_back(scheme);
  }
}

}  // namespace

void allow_scheme(const std::string& scheme, Draft& draft) {
  auto& schemes = draft.config.settings.extra_schemes;
  if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
}

void settle_client_security(Draft& draft) {
  server::Config& config = draft.config;
  if (draft.jaas_file) {
    read_jaas(*draft.jaas_file, draft);
    allow_scheme("sasl", draft);
  }
  if (config.secure_port) allow_scheme("x509", draft);

  if (draft.requires_sasl) {
    require_login(*draft.requires_sasl, "sasl", config);
  } else if (draft.enforces_login) {
    if (!draft.enforced_schemes) reject(*draft.enforces_login, "enforce.auth.schemes must name a scheme");
    require_login(*draft.enforced_schemes, draft.enforced_schemes->value, config);
  }
}

}  // namespace rookery::config
