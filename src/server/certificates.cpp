#include "server/certificates.hpp"

#include <sys/stat.h>

#include <condition_variable>
#include <utility>

#include "base/check.hpp"
#include "base/clock.hpp"
#include "base/log.hpp"

namespace rookery::server {

Certificates::Certificates(security::TlsSettings settings, std::string port_key, Load load)
    : settings_(std::move(settings)), port_key_(std::move(port_key)), load_(load), context_(load_(settings_)) {}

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

WatchedCertificates::WatchedCertificates(security::TlsSettings settings, std::string port_key, Certificates::Load load)
    : certificates_(std::move(settings), std::move(port_key), load),
      watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

const security::TlsContext& WatchedCertificates::current() {
  const std::scoped_lock lock(mutex_);
  current_ = latest_;
  return current_;
}

void WatchedCertificates::watch(const std::stop_token& stop) {
  constexpr Millis interval{250};
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex_);
  while (!sleep.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    lock.unlock();
    security::TlsContext context = certificates_.refresh();
    lock.lock();
    latest_ = std::move(context);
  }
}

}  // namespace rookery::server
