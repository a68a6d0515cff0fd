#include "server/config/security.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/file.hpp"
#include "server/config/jaas.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

void read_jaas(const Property& file, Draft& draft) {
  security::SaslSettings& sasl = draft.config.sasl;
  parse_jaas(read_small_file(file.value), file.value, draft.jaas_section, sasl);
  const auto super = sasl.passwords.find("super");
  if (super != sasl.passwords.end() && !draft.sasl_super_password.empty()) super->second = draft.sasl_super_password;
}

/// Returns why nobody can log in with `scheme`, or an empty string if logins are possible.
std::string_view why_no_login(std::string_view scheme, const Config& config) {
  if (scheme == "sasl") return config.sasl.is_on() ? "" : "nobody can log in without java.security.auth.login.config";
  if (scheme == "x509") {
    const bool asks = config.secure_port && config.client_tls.client_auth != security::ClientAuth::none;
    return asks ? "" : "nobody can log in without a secureClientPort that asks for certificates";
  }
  return scheme == "digest" || scheme == "ip" ? "" : "expected sasl, x509, digest or ip, with commas between";
}

void require_login(const Property& property, std::string_view schemes, Config& config) {
  for (const std::string_view scheme : split(schemes, ',')) {
    if (const std::string_view reason = why_no_login(scheme, config); !reason.empty()) reject(property, reason);
    config.settings.required_schemes.emplace_back(scheme);
  }
}

/// Warns of keys that need SASL or certificates when those are not set up. ZooKeeper usually gets its JAAS file and its
/// stores from JVM flags, which are easily forgotten in a migration.
void warn_of_impossible_logins(const Draft& draft) {
  if (draft.expects_sasl && !draft.config.sasl.is_on()) {
    draft.warn(message_about(
        *draft.expects_sasl,
        "SASL is off, because java.security.auth.login.config is not set; name the JAAS file with that key"));
  }
  const std::string_view reason = why_no_login("x509", draft.config);
  const bool has_https = draft.forces_https || draft.offers_https;
  if (draft.expects_x509 && !reason.empty() && !has_https) draft.warn(message_about(*draft.expects_x509, reason));
}

}  // namespace

void set_client_auth(const Property& property, Draft& draft) {
  using enum security::ClientAuth;
  const std::string word = lower_case(property.value);
  if (word != "need" && word != "want" && word != "none") reject(property, "expected need, want or none");
  if (word != "need") draft.config.client_tls.client_auth = word == "want" ? want : none;
}

void set_protocols(const Property& property, Draft& draft) {
  const auto names = split(property.value, ',');
  draft.config.client_tls.allows_tls12 = std::ranges::count(names, "TLSv1.2") > 0;
  if (!draft.config.client_tls.allows_tls12 && std::ranges::count(names, "TLSv1.3") == 0)
    reject(property, "expected TLSv1.2 or TLSv1.3 among them");
}

void add_super_user(const Property& property, Draft& draft) {
  draft.config.settings.sasl_super_users.push_back(property.value);
  draft.expects_sasl = property;
}

void set_x509_super_user(const Property& property, Draft& draft) {
  draft.config.settings.x509_super_user = property.value;
  draft.expects_x509 = property;
}

void set_skip_acl(const Property& property, Draft& draft) {
  draft.config.settings.skip_acl = as_switch(property, "yes", "no");
  if (draft.config.settings.skip_acl)
    draft.warn(message_about(property, "every client may read and change every node"));
}

void set_super_digest(const Property& property, Draft& draft) {
  constexpr std::size_t base64_sha1_length = 28;
  const auto parts = split(property.value, ':');
  const bool well_formed = parts.size() == 2 && parts[1].size() == base64_sha1_length && parts[1].ends_with('=');
  if (!well_formed && !property.value.empty()) {
    reject(property, "expected USER:DIGEST, where DIGEST is the SHA-1 of USER:PASSWORD in base64");
  }
  draft.config.settings.super_digest = property.value;
}

void add_auth_provider(const Property& property, Draft& draft) {
  const auto is = [&](std::string_view kind) {
    return property.value == fmt::format("org.apache.zookeeper.server.auth.{}AuthenticationProvider", kind);
  };
  if (is("Digest") || is("IP")) return;
  if (!is("SASL") && !is("X509")) {
    return draft.warn(
        message_about(property, "Rookery runs no Java class, so logins and ACLs with its scheme are refused"));
  }
  allow_scheme(is("SASL") ? "sasl" : "x509", draft);
  (is("SASL") ? draft.expects_sasl : draft.expects_x509) = property;
}

void allow_scheme(const std::string& scheme, Draft& draft) {
  auto& schemes = draft.config.settings.extra_schemes;
  if (std::ranges::count(schemes, scheme) == 0) schemes.push_back(scheme);
}

void finish_client_security(Draft& draft) {
  Config& config = draft.config;
  if (draft.jaas_file) {
    read_jaas(*draft.jaas_file, draft);
    allow_scheme("sasl", draft);
  }
  if (config.secure_port) allow_scheme("x509", draft);
  warn_of_impossible_logins(draft);

  if (draft.requires_sasl) {
    require_login(*draft.requires_sasl, "sasl", config);
  } else if (draft.enforces_login) {
    if (!draft.enforced_schemes) reject(*draft.enforces_login, "enforce.auth.schemes must name a scheme");
    require_login(*draft.enforced_schemes, draft.enforced_schemes->value, config);
  }
}

}  // namespace rookery::config
