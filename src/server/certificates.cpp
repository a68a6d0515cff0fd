#include "server/certificates.hpp"

#include <sys/stat.h>

#include <utility>

#include "base/check.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"

namespace rookery::server {

Certificates::Certificates(security::TlsSettings settings, std::string port_key, Load load)
    : settings_(std::move(settings)), port_key_(std::move(port_key)), load_(load), context_(load_(settings_)) {}

const security::TlsContext& Certificates::current() { return *(current_ = refresh()); }

security::TlsContext Certificates::refresh() {
  const std::scoped_lock lock(mutex_);
  const Versions before = std::exchange(versions_, read_versions());
  const Instant now = current_time();
  if (versions_ == before && now < retry_at_) return context_;
  retry_at_ = Instant::max();
  try {
    context_ = load_(settings_);
    log::info("{} has taken up its changed certificates", port_key_);
  } catch (const Failure& failure) {
    if (versions_ != before) log::warning("{} keeps its earlier certificates: {}", port_key_, failure.what());
    retry_at_ = now + std::chrono::seconds(1);
  }
  return context_;
}

Certificates::Versions Certificates::read_versions() const {
  Versions versions;
  for (const security::KeyStore* store : {&settings_.key_store, &settings_.trust_store}) {
    for (const std::filesystem::path* file : {&store->location, &store->password_file}) {
      struct stat status{};
      ::stat(file->c_str(), &status);  // A missing file leaves zeros, which count as a version too.
      versions.emplace_back(status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
  }
  return versions;
}

}  // namespace rookery::server
