#pragma once

// Runs a command for only as long as its lease is renewed.
//
// A process that is killed or frozen cannot stop anything. So a second one, the warden, is the command's parent. It
// adopts all that the command leaves behind, and ends them when the lease runs out or its owner is gone. The owner in
// turn ends them if the warden is killed.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace rookery::cli {

/// By `current_time`, which runs on while the machine is suspended, as the session's lease on the server does.
struct Lease {
  Instant terminate_at;  ///< SIGTERM.
  Instant kill_at;       ///< SIGKILL.
};

class Warden {
 public:
  struct Ending {
    int status = 0;            ///< As a shell gives it: 126 or 127 if it could not start, and 128 plus a signal.
    bool was_stopped = false;  ///< Because the lease ran out.
  };

  /// Forks, so there must be no other thread yet. Throws Failure.
  explicit Warden(std::vector<std::string> command);
  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;
  ~Warden();

  /// `variables` are NAME=VALUE. From here on, the signals that ask this process to end go to the command instead.
  void start(Lease lease, const std::vector<std::string>& variables) const;
  void renew(Lease lease) const;

  /// Empty until the command and all that it started have ended. Throws Failure if the warden was killed.
  std::optional<Ending> wait(Millis patience) const;

 private:
  pid_t process_ = 0;
  int socket_ = -1;
};

}  // namespace rookery::cli
