#include "cli/security.hpp"

#include <cstdlib>

#include "base/check.hpp"
#include "base/file.hpp"

namespace rookery::cli {
namespace {

std::optional<std::string> secret_from(const std::optional<std::string>& file, const char* variable) {
  if (file) return read_secret(*file);
  const char* value = secure_getenv(variable);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

SaslOptions password_login(const std::string& login) {
  const std::size_t colon = login.find(':');
  if (colon == std::string::npos) throw Failure("--sasl-file or ROOKERY_SASL must hold USER:PASSWORD");
  return {.user = login.substr(0, colon), .password = login.substr(colon + 1)};
}

}  // namespace

Options Security::client_options() const {
  Options options;
  options.server_name = server_name;
  if (const auto digest = secret_from(digest_file, "ROOKERY_DIGEST")) {
    // Without a colon, a server would take the password or token for the user's name and write it to its audit log.
    if (digest->find(':') == std::string::npos)
      throw Failure("--digest-file or ROOKERY_DIGEST must hold USER:PASSWORD");
    options.credentials = {{"digest", *digest}};
  }
  if (kerberos && sasl_file) throw Failure("give --kerberos or --sasl-file, not both");
  if (kerberos) {
    options.sasl = {.mechanism = SaslOptions::Mechanism::kerberos, .service = *kerberos};
  } else if (const auto login = secret_from(sasl_file, "ROOKERY_SASL")) {
    options.sasl = password_login(*login);
  }
  if (tls || !trust_store.empty() || !key_store.empty()) {
    options.tls = {trust_store, secret_from({}, "ROOKERY_TRUST_STORE_PASSWORD").value_or(""), key_store,
                   secret_from({}, "ROOKERY_KEY_STORE_PASSWORD").value_or("")};
  }
  return options;
}

std::vector<Option> with_security_options(std::vector<Option> own, Security& security) {
  own.insert(own.end(),
             {
                 {"--digest-file", "FILE", &security.digest_file,
                  "Log in with the USER:PASSWORD in this file; ROOKERY_DIGEST may hold it instead"},
                 {"--sasl-file", "FILE", &security.sasl_file, "The same by SASL DIGEST-MD5, or with ROOKERY_SASL"},
                 {"--kerberos", "SERVICE", &security.kerberos, "Log in with your ticket; SERVICE is usually zookeeper"},
                 {"--tls", "", &security.tls, "Use TLS, as either store implies"},
                 {"--trust-store", "FILE", &security.trust_store,
                  "PEM or PKCS12, opened with ROOKERY_TRUST_STORE_PASSWORD; by default the system's authorities"},
                 {"--key-store", "FILE", &security.key_store,
                  "Your key and certificate, opened with ROOKERY_KEY_STORE_PASSWORD"},
                 {"--server-name", "HOST", &security.server_name,
                  "The host in the server's certificate and principal, if not the one that is dialled"},
             });
  return own;
}

}  // namespace rookery::cli
