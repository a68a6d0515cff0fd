#include "cli/commands/service_manager.hpp"

#include <systemd/sd-daemon.h>

#include <cstring>

#include "base/log.hpp"

namespace rookery::cli {
namespace {

const char* notice_of(server::Phase phase) {
  switch (phase) {
    case server::Phase::loading:
      return "STATUS=Loading the data";
    // The service counts as ready even without a quorum. The operator may start the other members only after this
    // member's `systemctl start` has returned.
    case server::Phase::without_quorum:
      return "READY=1\nSTATUS=Waiting for a quorum";
    case server::Phase::stepped_aside:
      return "READY=1\nSTATUS=Sick, and stepped aside";
    case server::Phase::serving:
      return "READY=1\nSTATUS=Serving";
    case server::Phase::stopping:
      break;
  }
  return "STOPPING=1\nSTATUS=Stopping";
}

}  // namespace

void tell_service_manager(server::Phase phase) {
  const int result = sd_notify(0, notice_of(phase));
  if (result < 0) log::warning("cannot notify the service manager at NOTIFY_SOCKET: {}", std::strerror(-result));
}

}  // namespace rookery::cli
