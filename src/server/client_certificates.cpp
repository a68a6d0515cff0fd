#include "server/client_certificates.hpp"

#include <utility>

#include "base/check.hpp"
#include "base/log.hpp"

namespace rookery::server {

ClientCertificates::ClientCertificates(security::TlsSettings settings, std::string port_key)
    : settings_(std::move(settings)),
      port_key_(std::move(port_key)),
      context_(security::TlsContext::for_client_port(settings_)) {}

const security::TlsContext& ClientCertificates::current() {
  const Versions before = std::exchange(versions_, look());
  if (versions_ == before) return context_;
  try {
    context_ = security::TlsContext::for_client_port(settings_);
    log::info("{} has taken up its changed certificates", port_key_);
  } catch (const Failure& failure) {
    log::warning("{} keeps its earlier certificates: {}", port_key_, failure.what());
  }
  return context_;
}

ClientCertificates::Versions ClientCertificates::look() const {
  Versions versions;
  for (const security::KeyStore* store : {&settings_.key_store, &settings_.trust_store}) {
    for (const std::filesystem::path* file : {&store->location, &store->password_file}) {
      std::error_code missing;  // That is one more version.
      versions.emplace_back(std::filesystem::last_write_time(*file, missing),
                            std::filesystem::file_size(*file, missing));
    }
  }
  return versions;
}

}  // namespace rookery::server
